//! One request to a provider: streamed, retried within bounds, and given up when asked to.

mod reasoning_details;
mod translation;

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use genai::chat::ChatStreamEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    End, Event, Failure, Model, Provider, Reply, Request, Response, Usage,
    network::{block_on, cancelled},
};
use reasoning_details::ReasoningDetails;
use translation::CUT_OFF;

const MAX_RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// If the provider asks for a longer wait, the request fails, so that the user is told.
const MAX_WAIT: Duration = Duration::from_secs(65);
/// No model writes this much; a server that does is stuck in a loop.
const MAX_TEXT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone)]
pub struct Remote {
    pub provider: Provider,
    /// The provider's name for the model.
    pub name: String,
    pub effort: Option<Effort>,
    pub max_output_tokens: Option<usize>,
}

impl Model for Remote {
    fn respond(
        &self,
        request: &Request,
        on_event: &dyn Fn(Event),
        is_cancelled: &dyn Fn() -> bool,
    ) -> Response {
        let mut text = String::new();
        let outcome = block_on(async {
            tokio::select! {
                biased;
                () = cancelled(is_cancelled) => Ok(None),
                outcome = self.with_retries(request, on_event, &mut text) => outcome.map(Some),
            }
        });
        let end = match outcome {
            Ok(Some(response)) => return response,
            Ok(None) => End::Cancelled,
            Err(failure) if text.is_empty() => End::Failed(failure),
            Err(failure) => End::Incomplete(failure.to_string()),
        };
        unfinished(text, end)
    }
}

impl Remote {
    /// Once text has been shown, starting again would show a second answer after half of the first.
    async fn with_retries(
        &self,
        request: &Request<'_>,
        on_event: &dyn Fn(Event),
        text: &mut String,
    ) -> Result<Response, Failure> {
        let mut retries = 0;
        loop {
            let failure = match self.attempt(request, on_event, text).await {
                Err(failure) if text.is_empty() && retries < MAX_RETRIES => failure,
                outcome => return outcome,
            };
            let after = match *failure.kind() {
                Failure::Busy { wait: Some(wait), .. } if wait <= MAX_WAIT => wait,
                Failure::Busy { wait: None, .. } => back_off(retries),
                // A local server that is down will still be down in a second.
                Failure::Unreachable { .. } if retries == 0 && !self.provider.is_local() => {
                    back_off(retries)
                }
                _ => return Err(failure),
            };
            on_event(Event::Retrying { after, failure: &failure });
            tokio::time::sleep(after).await;
            retries += 1;
        }
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        on_event: &dyn Fn(Event),
        text: &mut String,
    ) -> Result<Response, Failure> {
        let explain = |error| self.provider.explain(&error);
        let client = genai::Client::builder()
            .with_reqwest(self.provider.http()?)
            .build()
            .map_err(explain)?;
        let details = Arc::new(ReasoningDetails::default());
        let options = self.options(request).with_raw_frame_sink_arc(details.clone());
        let started =
            client.exec_chat_stream(self.target(), self.chat_request(request), Some(&options));
        let mut stream = started.await.map_err(explain)?.stream;
        while let Some(event) = stream.next().await {
            match event.map_err(explain)? {
                ChatStreamEvent::Chunk(_) if text.len() > MAX_TEXT_BYTES => {
                    return Err(Failure::Other(format!(
                        "the answer went past {} MiB",
                        MAX_TEXT_BYTES >> 20
                    )));
                }
                ChatStreamEvent::Chunk(chunk) => {
                    text.push_str(&chunk.content);
                    on_event(Event::Text(&chunk.content));
                }
                ChatStreamEvent::End(end) => {
                    return Ok(self.finished(end, std::mem::take(text), details.take().collect()));
                }
                _ => {}
            }
        }
        Ok(unfinished(std::mem::take(text), End::Incomplete(CUT_OFF.to_owned())))
    }
}

fn unfinished(text: String, end: End) -> Response {
    Response { reply: Reply { text, ..Reply::default() }, usage: Usage::default(), end }
}

/// Up to a quarter is added at random, so that the models of a roster do not all retry at once.
fn back_off(retries: u32) -> Duration {
    let jitter = RandomState::new().hash_one(retries) % 250;
    (FIRST_WAIT * 2u32.pow(retries)).mul_f64(1.0 + jitter as f64 / 1000.0)
}
