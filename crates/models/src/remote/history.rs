//! A conversation as one model may be sent it: with only the reasoning that it will accept back.
//!
//! Claude refuses a thinking block if the system prompt, the tools or an earlier message has changed
//! since it wrote that block. Leaving blocks out is allowed. So each reply is stored with a hash of
//! all that came before it, and goes back with its reasoning only while that hash still holds.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Api, Message, Reply, Request,
    catalogue::{Thinking, Traits},
};

/// OpenAI's limit, which is the lowest.
const MAX_ID_BYTES: usize = 40;

pub(crate) struct History {
    /// A reply's `verbatim` is the API's own content here, and its calls' arguments are objects.
    pub(crate) messages: Vec<Message>,
    pub(crate) has_reasoning: bool,
    /// What the reply to this history is stored with.
    origin: Origin,
}

/// The stored form of [`Reply::verbatim`]. A reply with any other form goes back as plain text and
/// calls.
#[derive(Serialize, Deserialize)]
struct Verbatim {
    #[serde(flatten)]
    origin: Origin,
    content: Value,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Origin {
    api: Api,
    /// The hash of the request that this reply answers.
    prefix: u32,
    /// The server had refused the reasoning of earlier replies.
    starts_afresh: bool,
}

impl History {
    /// `messages` take the place of the request's own.
    pub(super) fn of(
        request: &Request,
        mut messages: Vec<Message>,
        api: Api,
        traits: &Traits,
        starts_afresh: bool,
    ) -> Self {
        let mut stored: Vec<Option<Verbatim>> = messages.iter_mut().map(take_verbatim).collect();
        let is_fresh_start =
            |it: &Option<Verbatim>| it.as_ref().is_some_and(|it| it.origin.starts_afresh);
        let refused = match starts_afresh {
            true => stored.len(),
            false => stored.iter().rposition(is_fresh_start).unwrap_or(0),
        };
        stored[..refused].fill_with(|| None);

        let is_bound = traits.thinking == Some(Thinking::Adaptive);
        let mut hash = Sha256::new();
        add(&mut hash, &request.system);
        for tool in request.tools {
            add(&mut hash, &(&tool.name, &tool.description, &tool.schema));
        }
        let mut ids = CallIds::default();
        let mut has_reasoning = false;
        for (message, verbatim) in messages.iter_mut().zip(stored) {
            match message {
                Message::Assistant(reply) => {
                    let holds = |it: &Verbatim| {
                        it.origin.api == api && (!is_bound || it.origin.prefix == prefix_of(&hash))
                    };
                    reply.verbatim = verbatim.filter(holds).map(|it| it.content);
                    has_reasoning |= reply.verbatim.is_some();
                    ids.fix_calls(reply);
                }
                Message::Results(results) => {
                    for (result, id) in results.iter_mut().zip(ids.of_last_reply.drain(..)) {
                        result.id = id;
                    }
                }
                Message::User(_) => {}
            }
            add(&mut hash, message);
        }
        let origin = Origin { api, prefix: prefix_of(&hash), starts_afresh };
        Self { messages, has_reasoning, origin }
    }

    /// What to store with the reply to this history, given its content in the API's own form.
    pub(super) fn verbatim(&self, content: Value) -> Value {
        serde_json::to_value(Verbatim { origin: self.origin, content }).unwrap_or_default()
    }
}

#[derive(Default)]
struct CallIds {
    used: HashSet<String>,
    of_last_reply: Vec<String>,
}

impl CallIds {
    /// Providers refuse a history with arguments that are broken JSON, and one with the ids that
    /// some other providers make: empty, repeated, long or with punctuation.
    fn fix_calls(&mut self, reply: &mut Reply) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        self.of_last_reply.clear();
        for call in &mut reply.calls {
            if !call.arguments.is_object() {
                call.arguments = Value::Object(Default::default());
            }
            let is_valid = (1..=MAX_ID_BYTES).contains(&call.id.len())
                && call.id.chars().all(is_plain)
                && !self.used.contains(&call.id);
            if !is_valid && reply.verbatim.is_none() {
                call.id = format!("renamed_{}", self.used.len());
            }
            self.used.insert(call.id.clone());
            self.of_last_reply.push(call.id.clone());
        }
    }
}

fn take_verbatim(message: &mut Message) -> Option<Verbatim> {
    let Message::Assistant(reply) = message else { return None };
    serde_json::from_value(reply.verbatim.take()?).ok()
}

fn add(hash: &mut Sha256, part: &impl Serialize) {
    hash.update(serde_json::to_vec(part).unwrap_or_default());
}

/// 32 bits are enough, since a collision only costs one refused request.
fn prefix_of(hash: &Sha256) -> u32 {
    let digest = hash.clone().finalize();
    u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])
}
