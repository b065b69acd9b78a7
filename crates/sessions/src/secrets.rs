//! What must stay out of one tree's transcripts: keys, and secret answers. It is only in memory.

use std::sync::Mutex;

use cairn_repo::{REDACTION_MARKER, locked};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Result;

/// Redacting a shorter secret would garble everything, and give the secret away.
const MIN_BYTES: usize = 4;
/// Fields that say what an event is.
const STRUCTURE: [&str; 5] = ["kind", "type", "status", "answer", "interaction_id"];
/// The built-in agent's own words, which must go back to it unchanged. It never sees a secret.
const REPLAYED: [&str; 2] = ["calls", "verbatim"];

#[derive(Default)]
pub struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        let mut all = locked(&self.0);
        if secret.len() >= MIN_BYTES && !all.iter().any(|it| it == secret) {
            all.push(secret.to_owned());
        }
    }

    pub fn remove_from(&self, text: &str) -> String {
        locked(&self.0).iter().fold(text.to_owned(), |text, it| text.replace(it, REDACTION_MARKER))
    }

    /// Returns what can be shown of a text that is being streamed, whose end may be the start of a
    /// secret.
    pub(crate) fn safe_start(&self, text: &str) -> String {
        let mut text = self.remove_from(text);
        let begun = |secret: &String| {
            (1..secret.len()).rfind(|at| secret.get(..*at).is_some_and(|it| text.ends_with(it)))
        };
        let held = locked(&self.0).iter().filter_map(begun).max();
        text.truncate(text.len() - held.unwrap_or(0));
        text
    }

    pub fn cleaned<T: Serialize + DeserializeOwned>(&self, record: &T) -> Result<T> {
        let mut value = serde_json::to_value(record)?;
        if let Value::Object(fields) = &mut value {
            for (name, field) in fields {
                if !REPLAYED.contains(&name.as_str()) {
                    self.redact_value(name, field);
                }
            }
        }
        Ok(serde_json::from_value(value)?)
    }

    fn redact_value(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) if !STRUCTURE.contains(&name) => *text = self.remove_from(text),
            Value::Array(items) => {
                for item in items {
                    self.redact_value("", item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.redact_value(name, field);
                }
            }
            _ => {}
        }
    }
}
