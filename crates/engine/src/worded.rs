//! The reply of a tool that needs no type of its own.

use std::{fmt, fmt::Display};

use cairn_operation::Result;
use serde::Serialize;
use serde_json::{Value, json};

/// A reply whose text is ready, beside its JSON.
#[derive(Serialize)]
pub(crate) struct Worded {
    #[serde(skip)]
    pub(crate) text: String,
    #[serde(flatten)]
    pub(crate) json: Value,
}

impl Worded {
    pub(crate) fn of(reply: impl Display + Serialize) -> Result<Self> {
        Ok(Self { text: reply.to_string(), json: serde_json::to_value(reply)? })
    }

    pub(crate) fn saying(summary: String) -> Self {
        Self { json: json!({ "summary": summary }), text: summary + "\n" }
    }
}

impl Display for Worded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
