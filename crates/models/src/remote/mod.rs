//! One request to a provider: streamed, retried within bounds, and given up when asked to.

mod cache_order;
pub(crate) mod history;
mod image_limits;
mod retry;
pub(crate) mod search;
mod stream;

use std::{cell::Cell, time::Duration};

use reqwest::Method;

use crate::{
    Credential, Effort, End, Event, Failure, ImageStore, Message, Model, Provider, Reply, Request,
    Response,
    catalogue::traits_of,
    ends_with_image,
    failure::has_sign,
    network::block_on_unless,
    provider::Endpoint,
    wire::{self, Finish, Outgoing, Prompt, Received},
};
use history::History;
use image_limits::limit_images;
use retry::Retries;

#[derive(Clone)]
pub struct Remote {
    pub provider: Provider,
    /// The provider's name for the model.
    pub name: String,
    pub effort: Option<Effort>,
    pub max_output_tokens: Option<usize>,
    /// How long to go on retrying a passing failure, even one in the middle of a reply. With `None`
    /// there are only a few retries, since someone is waiting for the answer.
    pub patience: Option<Duration>,
    /// Where the images are that messages refer to.
    pub images: ImageStore,
}

/// What is left out of a request because the server has refused it.
#[derive(Clone, Copy, Default)]
struct Omissions {
    earlier_reasoning: bool,
    notes: bool,
    images: bool,
}

impl Model for Remote {
    fn respond(
        &self,
        request: &Request,
        on_event: &dyn Fn(Event),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Response {
        self.send(request, false, on_event, is_cancelled)
    }
}

impl Remote {
    /// With `searches`, the provider searches the web, and the reply ends with its sources.
    fn send(
        &self,
        request: &Request,
        searches: bool,
        on_event: &dyn Fn(Event),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Response {
        let mut retries = Retries::new(self, request);
        let mut omissions =
            Omissions { notes: self.provider.experience().refuses_notes, ..Omissions::default() };
        let first = Cell::new(cache_order::take_turn(self, request, is_cancelled));
        let on_event = &|event: Event| {
            first.take();
            on_event(event);
        };
        let mut refused_key = None;
        loop {
            let endpoint = match self.provider.endpoint(refused_key.as_ref(), is_cancelled) {
                Ok(endpoint) => endpoint,
                Err(_) if is_cancelled() => return Received::default().unfinished(End::Cancelled),
                Err(failure) => return Received::default().unfinished(End::Failed(failure)),
            };
            let prompt = self.prompt(request, omissions, searches);
            let mut received = Received { sources: searches.then(Vec::new), ..Received::default() };
            let attempt = attempt(&endpoint, &prompt, &mut received, on_event);
            let failure = match block_on_unless(is_cancelled, attempt) {
                Some(Ok(finish)) => return finished(&prompt, received, finish),
                Some(Err(failure)) => failure,
                None => return received.unfinished(End::Cancelled),
            };
            let has_text = !received.text.is_empty();
            let can_renew = matches!(self.provider.credential, Credential::Expiring(_));
            if !has_text && can_renew && refused_key.is_none() && matches!(failure, Failure::Key(_))
            {
                refused_key = endpoint.key;
                continue;
            } else if !has_text && prompt.image_count > 0 && blames_images(&failure) {
                let failure = Failure::Blind(said_by_server(&failure));
                if matches!(request.messages.last(), Some(Message::User(it)) if ends_with_image(it))
                {
                    let advice =
                        "choose another --model, or send another message to go on without them";
                    return received
                        .unfinished(End::Failed(Failure::Other(format!("{failure}; {advice}"))));
                }
                on_event(Event::Retrying {
                    after: Duration::ZERO,
                    failure: &failure,
                    usage: received.usage,
                });
                omissions.images = true;
                continue;
            } else if !has_text && omissions.add(&failure, &prompt) {
                continue;
            }
            let Some(after) = retries.wait_after(&failure, has_text) else {
                return self.given_up(received, failure);
            };
            on_event(Event::Retrying { after, failure: &failure, usage: received.usage });
            let waiting = async {
                tokio::time::sleep(after).await;
                Ok(())
            };
            if block_on_unless(is_cancelled, waiting).is_none() {
                return Received::default().unfinished(End::Cancelled);
            }
        }
    }

    fn prompt<'a>(
        &'a self,
        request: &'a Request,
        omissions: Omissions,
        searches: bool,
    ) -> Prompt<'a> {
        let mut traits = traits_of(&self.name);
        traits.writes_notes &= !omissions.notes && !request.tools.is_empty();
        let effort = match &traits.efforts {
            Some(accepted) => self.effort.and_then(|it| it.nearest_in(accepted)),
            None => self.effort,
        };
        let mut messages = request.messages.to_vec();
        let image_count = limit_images(&mut messages, &self.images, omissions.images);
        let history =
            History::of(request, messages, self.provider.api, &traits, omissions.earlier_reasoning);
        Prompt { model: self, request, history, traits, effort, image_count, searches }
    }

    fn given_up(&self, mut received: Received, failure: Failure) -> Response {
        // The request will be made again, so half of a reply would only mislead.
        if self.patience.is_some() && (failure.is_passing() || failure.is_too_long()) {
            received.text.clear();
        }
        if received.text.is_empty() {
            received.unfinished(End::Failed(failure))
        } else {
            received.unfinished(End::Incomplete(failure.to_string()))
        }
    }
}

impl Omissions {
    /// Returns whether `failure` blames something that `prompt` has and can do without.
    fn add(&mut self, failure: &Failure, prompt: &Prompt) -> bool {
        let Failure::Other(message) = failure else { return false };
        let blames = |signs: &[&str]| has_sign(message, signs);
        // Reasoning is also bound to the account, and a gateway may change what comes before it.
        if prompt.history.has_reasoning && blames(&["signature", "encrypted", "thinking` block"]) {
            self.earlier_reasoning = true;
        } else if prompt.traits.writes_notes && blames(&["anthropic-beta", "beta flag", "display"])
        {
            self.notes = true;
            prompt.model.provider.learn(|it| it.refuses_notes = true);
        } else {
            return false;
        }
        true
    }
}

/// Local servers refuse an image with status 500, and OpenRouter with 404.
fn blames_images(failure: &Failure) -> bool {
    let is_refusal =
        matches!(failure, Failure::Other(_) | Failure::Unknown(_) | Failure::Busy { .. });
    is_refusal
        && has_sign(&said_by_server(failure), &["image", "vision", "multimodal", "multi-modal"])
}

fn said_by_server(failure: &Failure) -> String {
    match failure {
        Failure::Unknown(message) | Failure::Busy { message, .. } => message.clone(),
        other => other.to_string(),
    }
}

async fn attempt(
    endpoint: &Endpoint<'_>,
    prompt: &Prompt<'_>,
    received: &mut Received,
    on_event: &dyn Fn(Event),
) -> Result<Finish, Failure> {
    let (Outgoing { path, header, body }, decoder) = wire::encode(prompt);
    let mut request = endpoint.request(Method::POST, &path)?.json(&body);
    if let Some((name, value)) = header {
        request = request.header(name, value);
    }
    let response = endpoint.send(request, endpoint.provider.idle_timeout).await?;
    stream::read(endpoint, response, decoder, received, on_event).await
}

fn finished(prompt: &Prompt, mut received: Received, finish: Finish) -> Response {
    if let Some(sources) = received.sources.take() {
        received.text += &search::list(&sources);
    }
    // llama.cpp's Responses API calls an answer completed that has used up its limit.
    let is_used_up = prompt.model.max_output_tokens.is_some_and(|it| received.usage.output >= it);
    let why_short = match finish {
        Finish::Stopped(reason) => format!("the provider stopped it ({reason})"),
        Finish::Done if !is_used_up => {
            let Received { text, calls, content, usage, .. } = received;
            let verbatim = (!calls.is_empty()).then(|| prompt.history.verbatim(content));
            return Response { reply: Reply { text, calls, verbatim }, usage, end: End::Done };
        }
        Finish::Done | Finish::AtLimit => "it reached the limit on its length".to_owned(),
    };
    received.unfinished(End::Incomplete(why_short))
}
