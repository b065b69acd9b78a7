//! Each API's form of a request, and of the events that answer it.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Api, Effort, End, Failure, Image, Message, Remote, Reply, Request, Response, ToolCall, Usage,
    catalogue::Traits,
    remote::{history::History, search::Source},
};

/// A request, fitted to what its model accepts.
pub(crate) struct Prompt<'a> {
    pub(crate) model: &'a Remote,
    pub(crate) request: &'a Request<'a>,
    pub(crate) history: History,
    pub(crate) traits: Traits,
    pub(crate) effort: Option<Effort>,
    pub(crate) image_count: usize,
    /// The provider is to search the web.
    pub(crate) searches: bool,
}

pub(crate) struct Outgoing {
    pub(crate) path: String,
    pub(crate) header: Option<(&'static str, &'static str)>,
    pub(crate) body: Value,
}

pub(crate) trait Decoder {
    /// Adds one event's data to the reply.
    fn take(&mut self, data: &str, received: &mut Received) -> Result<(), Fault>;
    /// Adds the calls and the content, once the reply is whole.
    fn finish(self: Box<Self>, received: &mut Received);
}

/// A reply, as far as it has come.
#[derive(Default)]
pub(crate) struct Received {
    pub(crate) text: String,
    pub(crate) calls: Vec<ToolCall>,
    /// The reply in the form in which its API takes it back.
    pub(crate) content: Value,
    pub(crate) usage: Usage,
    pub(crate) finish: Option<Finish>,
    /// No further event is needed.
    pub(crate) is_closed: bool,
    /// The size of all that is held of the reply, here and in the decoder.
    pub(crate) bytes: usize,
    /// How many calls and other blocks the decoder holds.
    pub(crate) parts: usize,
    /// For a web search, the pages that the provider has named.
    pub(crate) sources: Option<Vec<Source>>,
}

/// Why the model stopped.
pub(crate) enum Finish {
    Done,
    AtLimit,
    /// The provider stopped it, for this reason.
    Stopped(String),
}

pub(crate) enum Fault {
    /// The event is the provider's report of an error.
    Reported,
    Unreadable,
    Failed(Failure),
}

/// Tells a provider to cache a request up to and including the block that has this.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheControl {
    Ephemeral,
}

pub(crate) fn encode(prompt: &Prompt) -> (Outgoing, Box<dyn Decoder>) {
    match prompt.model.provider.api {
        Api::Anthropic => (anthropic::request(prompt), Box::new(anthropic::Events::new(prompt))),
        Api::OpenaiResponses => (responses::request(prompt), Box::<responses::Events>::default()),
        Api::OpenaiChat => (chat::request(prompt), Box::<chat::Events>::default()),
        Api::Gemini => (gemini::request(prompt), Box::<gemini::Events>::default()),
    }
}

impl Prompt<'_> {
    /// Whether a next request will start with all of this one.
    fn has_sequel(&self) -> bool {
        !self.request.tools.is_empty()
    }

    /// Splits the text of the message at `index` into what other conversations share and the rest.
    fn split_shared<'t>(&self, index: usize, text: &'t str) -> (&'t str, &'t str) {
        let shared_bytes = if index == 0 { self.request.shared_bytes } else { 0 };
        text.split_at_checked(shared_bytes).unwrap_or(("", text))
    }

    fn images_in(&self, text: &str) -> Vec<Image> {
        self.model.images.images_in(text)
    }

    /// OpenAI looks for a cached prefix only among requests with the same key.
    fn cache_key(&self) -> String {
        let shared = match self.history.messages.first() {
            Some(Message::User(text)) => self.split_shared(0, text).0,
            _ => "",
        };
        if shared.is_empty() {
            return self.request.conversation_id.to_owned();
        }
        Sha256::digest(shared)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Received {
    pub(crate) fn unfinished(self, end: End) -> Response {
        Response { reply: Reply { text: self.text, ..Reply::default() }, usage: self.usage, end }
    }

    /// Adds text that the user is to see.
    fn show(&mut self, text: &str) {
        self.text.push_str(text);
        self.bytes += text.len();
    }

    /// Keeps the text of a new block apart from that of the last.
    fn start_paragraph(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.show("\n\n");
        }
    }

    /// Appends `more` to a string that the decoder holds.
    fn extend(&mut self, held: &mut String, more: &str) {
        held.push_str(more);
        self.bytes += more.len();
    }

    /// Adds a call whose arguments came as JSON text. Returns them as a provider takes them back.
    fn add_call(&mut self, id: &str, name: &str, arguments: &str) -> Value {
        let empty = Value::Object(Default::default());
        let arguments = match arguments.trim() {
            "" => empty.clone(),
            text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        };
        let replayed = if arguments.is_object() { arguments.clone() } else { empty };
        self.calls.push(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments });
        replayed
    }
}

impl From<serde_json::Error> for Fault {
    fn from(_: serde_json::Error) -> Self {
        Self::Unreadable
    }
}

/// Serialises a request's body without the fields that are `None`, which most servers refuse.
fn body_of(body: impl Serialize) -> Value {
    let mut body = to_json(body);
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null());
    }
    body
}

fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("a request is plain data")
}

/// Servers refuse an empty list of tools.
fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

/// Appends `more` to the string in one of a block's fields.
fn append(block: &mut Value, field: &str, more: &str) {
    let Some(fields) = block.as_object_mut() else { return };
    match fields.get_mut(field) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(field.to_owned(), more.into())),
    }
}
