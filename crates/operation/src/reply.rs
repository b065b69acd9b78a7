//! A reply whose text is written as the operation runs, and not from its data.

use std::{fmt, fmt::Display};

use cairn_repo::Warning;
use serde::{Deserialize, Serialize};

use crate::notes::Notes;

/// Typed data for programs, with the text that a model or a person reads in its place.
#[derive(Serialize)]
pub struct TextReply<T> {
    #[serde(skip)]
    pub text: String,
    #[serde(flatten)]
    pub data: T,
    /// A model reads these after the text, and a command prints them apart from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<String>>,
}

/// The data of a reply that is one sentence.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub summary: String,
}

impl<T> TextReply<T> {
    pub fn new(text: impl Into<String>, data: T) -> Self {
        Self { text: text.into(), data, warnings: None }
    }

    /// Takes the text from the data's own `Display`.
    pub fn of(data: T) -> Self
    where
        T: Display,
    {
        Self::new(data.to_string(), data)
    }

    pub fn with_warnings(self, warnings: &[String]) -> Self {
        Self { warnings: Some(warnings.to_vec()), ..self }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> TextReply<U> {
        TextReply { text: self.text, data: convert(self.data), warnings: self.warnings }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.iter().flatten().map(Warning::general).collect()
    }
}

impl<T: From<Summary>> TextReply<T> {
    pub fn saying(summary: String) -> Self {
        Self::new(format!("{summary}\n"), Summary { summary }.into())
    }
}

impl<T> Display for TextReply<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.text, Notes { warnings: self.warnings(), skipped: Vec::new() })
    }
}
