//! The messages of ACP version 1 that Cairn sends, and the fields of those that it reads.
//!
//! Real agents leave out required fields and add kinds of their own. So reading never fails: a
//! field that is missing or has another type gets its default, and the rest of the message stands.

pub(super) mod session;
pub(super) mod tool_call;
pub(super) mod turn;

use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The name under which an agent knows Cairn's MCP server.
pub(super) const SERVER_NAME: &str = "cairn";

pub(super) trait Request: Serialize {
    const METHOD: &'static str;
    type Response: DeserializeOwned + Default;
}

pub(super) fn parse<T: DeserializeOwned + Default>(value: Value) -> T {
    serde_json::from_value(value).unwrap_or_default()
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    input: D,
) -> Result<T, D::Error> {
    Value::deserialize(input).map(parse)
}

/// A list in which a malformed item does not spoil the others.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Value>", bound = "T: DeserializeOwned + Default")]
pub(crate) struct List<T>(pub(super) Vec<T>);

impl<T: DeserializeOwned + Default> From<Vec<Value>> for List<T> {
    fn from(items: Vec<Value>) -> Self {
        Self(items.into_iter().map(parse).collect())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
