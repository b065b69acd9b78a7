//! The reply of a tool that needs no type of its own.

use std::{fmt, fmt::Display};

use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;

/// A reply whose text is ready, beside its JSON.
#[derive(Serialize)]
pub struct Worded {
    #[serde(skip)]
    pub text: String,
    #[serde(flatten)]
    pub json: Value,
}

impl Worded {
    pub fn of(reply: impl Display + Serialize) -> Result<Self> {
        Ok(Self { text: reply.to_string(), json: serde_json::to_value(reply)? })
    }

    pub fn saying(summary: String) -> Self {
        Self { json: json!({ "summary": summary }), text: summary + "\n" }
    }
}

impl Display for Worded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
