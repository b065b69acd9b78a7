//! What happens in a session. Events are stored, so their serialised form must stay readable.

use std::fmt;

use cairn_models::{Reply, ToolCall};
use cairn_repo::truncate;
use cairn_store::{StoredEvent, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, InteractionId, Request, Result, SessionId, Status, StepNews, session::now};

/// The sender of messages that Cairn writes itself.
pub const CAIRN_SENDER: &str = "cairn";
const MAX_BRIEF_BYTES: usize = 160;
/// The arguments that say most about a call, in the order in which to show them.
pub const SHOWN_ARGUMENTS: [&str; 14] = [
    "op",
    "action",
    "command",
    "title",
    "url",
    "pattern",
    "query",
    "path",
    "paths",
    "new_path",
    "session_id",
    "name",
    "message",
    "instructions",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Message {
        from: String,
        text: String,
        /// In an overseer's update, a line for each session that it is about.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        headlines: Vec<String>,
    },
    Reply {
        model: String,
        #[serde(flatten)]
        reply: Reply,
        /// The agent has ended its turn with this reply.
        #[serde(default)]
        is_answer: bool,
    },
    /// A reply broke off while it was streamed, and no model will see the part that was shown.
    Discarded,
    /// Stored before the call is carried out. `number` ties its result to it.
    Call {
        number: usize,
        #[serde(flatten)]
        call: ToolCall,
    },
    Result {
        number: usize,
        text: String,
        /// `None` in events of earlier releases. See [`Event::is_failed_call`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        has_failed: Option<bool>,
        /// The ids of the first and the last write that the call has made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        writes: Option<[i64; 2]>,
    },
    Asked {
        interaction_id: InteractionId,
        request: Request,
    },
    Answered {
        interaction_id: InteractionId,
        by: String,
        answer: Answer,
    },
    /// The conversation starts afresh from `summary`. `pending` is a message that has had no reply
    /// yet.
    Compacted {
        summary: String,
        pending: Option<String>,
    },
    /// What each model of the Oracle answered. The agent reads that in a result or a prompt.
    Consulted {
        chat_id: String,
        answers: Value,
    },
    Step(StepNews),
    /// What a workflow's run ends with.
    Outcome {
        text: String,
    },
    Notice {
        text: String,
    },
    Warning {
        text: String,
    },
    Ended {
        status: Status,
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    /// Higher for each later event.
    pub event_id: i64,
    pub made_at: i64,
    #[serde(flatten)]
    pub event: Event,
}

impl Event {
    pub fn message(from: impl Into<String>, text: impl Into<String>) -> Self {
        Self::Message { from: from.into(), text: text.into(), headlines: Vec::new() }
    }

    /// Whether this is the result of a tool call that failed. Earlier releases stored that only in
    /// the words for the model.
    pub fn is_failed_call(&self) -> bool {
        matches!(self, Self::Result { text, has_failed, .. } if has_failed.unwrap_or_else(|| text.starts_with("Error: ")))
    }

    pub(crate) fn append(&self, tx: &Transaction, session: &SessionId) -> Result<()> {
        self.append_at(tx, session, now())
    }

    pub(crate) fn append_at(&self, tx: &Transaction, session: &SessionId, time: i64) -> Result<()> {
        let is_checkpoint = matches!(self, Self::Compacted { .. });
        let body = serde_json::to_string(self)?;
        tx.add_event(session, time, is_checkpoint, &body, &self.words())?;
        Ok(())
    }

    /// What a search looks in. Results are left out: they are mostly the project's own files.
    pub(crate) fn words(&self) -> String {
        match self {
            Self::Message { text, .. }
            | Self::Outcome { text }
            | Self::Notice { text }
            | Self::Reply { reply: Reply { text, .. }, .. } => text.clone(),
            Self::Call { .. } | Self::Asked { .. } | Self::Answered { .. } => self.to_string(),
            Self::Ended { reason, .. } => reason.clone().unwrap_or_default(),
            _ => String::new(),
        }
    }
}

impl Logged {
    pub(crate) fn parse(stored: StoredEvent) -> Result<Self> {
        Ok(Self {
            event_id: stored.id,
            made_at: stored.made_at,
            event: serde_json::from_str(&stored.body)?,
        })
    }
}

/// For a person: words in full, tools in a line. Empty for an event that is not worth a line.
impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message { from, text, .. } => {
                write!(out, "> {from}: {}", text.trim().replace('\n', "\n> "))
            }
            Self::Reply { reply, .. } => out.write_str(reply.text.trim_end()),
            Self::Call { call, .. } => {
                let values = SHOWN_ARGUMENTS.iter().filter_map(|name| call.arguments.get(name));
                let text =
                    |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let values: Vec<String> = values.map(text).collect();
                write!(out, "* {}", brief(&format!("{} {}", call.name, values.join(" "))))
            }
            Self::Result { text, .. } if text.trim().is_empty() => Ok(()),
            Self::Result { text, .. } => write!(out, "  {}", brief(text)),
            Self::Asked { request, .. } => write!(out, "? {request}"),
            Self::Answered { by, answer, .. } => write!(out, "  {by}: {answer}"),
            Self::Compacted { .. } => out.write_str("[The conversation was compacted]"),
            Self::Discarded => out.write_str("[The unfinished reply was discarded]"),
            Self::Consulted { .. } => Ok(()),
            Self::Step(news) => news.fmt(out),
            Self::Outcome { text } => out.write_str(text.trim_end()),
            Self::Notice { text } => write!(out, "[{text}]"),
            Self::Warning { text } => write!(out, "warning: {text}"),
            Self::Ended { status, reason: Some(reason) } => write!(out, "[{status}: {reason}]"),
            Self::Ended { status, .. } => write!(out, "[{status}]"),
        }
    }
}

/// The first line, with a sign if there is more.
pub(crate) fn brief(text: &str) -> String {
    let text = text.trim();
    let start = truncate(text.lines().next().unwrap_or_default(), MAX_BRIEF_BYTES);
    format!("{start}{}", if start.len() < text.len() { " …" } else { "" })
}
