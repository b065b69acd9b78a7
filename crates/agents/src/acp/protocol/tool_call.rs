//! What an agent reports about a tool call, with the extensions of Codex and Gemini.

use serde::Deserialize;
use serde_json::Value;

use super::{List, or_default};

/// The first report of a call or a later one, which has only the fields that changed.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolCallUpdate {
    pub(crate) tool_call_id: String,
    pub(crate) name: Option<String>,
    pub(crate) title: Option<String>,
    /// Kept as text, since it names the call in the transcript even if Cairn does not know it.
    pub(crate) kind: Option<String>,
    pub(crate) status: Option<Status>,
    pub(crate) content: Option<List<Content>>,
    pub(crate) locations: List<Location>,
    /// The tool's arguments, in whatever form that tool takes.
    pub(crate) raw_input: Option<Value>,
    pub(crate) raw_output: Option<RawOutput>,
    #[serde(rename = "_meta")]
    pub(crate) meta: Meta,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Pending,
    Completed,
    Failed,
    #[serde(other)]
    InProgress,
}

/// A diff, a wrapped block of content, or a bare one as MCP has them.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Content {
    pub(crate) path: Option<String>,
    pub(crate) old_text: Option<String>,
    pub(crate) new_text: Option<String>,
    pub(crate) content: ContentBlock,
    pub(crate) text: Option<String>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct ContentBlock {
    pub(crate) text: Option<String>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct Location {
    pub(crate) path: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum RawOutput {
    Text(String),
    Mcp { result: McpResult },
    Other(serde::de::IgnoredAny),
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct McpResult {
    pub(crate) content: List<Content>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct Meta {
    /// Codex sets it, and then names the server and the tool in the raw input.
    pub(crate) is_mcp_tool_call: Option<bool>,
    /// Codex streams a command's output here.
    pub(crate) terminal_output_delta: OutputDelta,
    #[serde(rename = "gemini-cli")]
    pub(crate) gemini: Option<GeminiMeta>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct OutputDelta {
    pub(crate) data: String,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct GeminiMeta {
    pub(crate) mcp: Option<GeminiMcpCall>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct GeminiMcpCall {
    pub(crate) server_name: String,
    pub(crate) tool_name: Option<String>,
}

impl ToolCallUpdate {
    /// Takes over the fields that `later` has.
    pub(crate) fn merge(&mut self, later: Self) {
        fn overwrite<T>(field: &mut Option<T>, later: Option<T>) {
            if later.is_some() {
                *field = later;
            }
        }
        overwrite(&mut self.name, later.name);
        overwrite(&mut self.title, later.title);
        overwrite(&mut self.kind, later.kind);
        overwrite(&mut self.status, later.status);
        overwrite(&mut self.content, later.content);
        overwrite(&mut self.raw_input, later.raw_input);
        overwrite(&mut self.raw_output, later.raw_output);
        overwrite(&mut self.meta.is_mcp_tool_call, later.meta.is_mcp_tool_call);
        overwrite(&mut self.meta.gemini, later.meta.gemini);
        if !later.locations.is_empty() {
            self.locations = later.locations;
        }
    }
}
