//! The messages of one turn: the prompt, the updates, and the requests for permission.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    List, Request, or_default,
    tool_call::{ContentBlock, ToolCallUpdate},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prompt<'a> {
    pub(crate) session_id: &'a str,
    pub(crate) prompt: Vec<PromptBlock<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum PromptBlock<'a> {
    #[serde(rename_all = "camelCase")]
    Image {
        mime_type: &'static str,
        data: String,
    },
    Text {
        text: &'a str,
    },
}

impl Request for Prompt<'_> {
    const METHOD: &'static str = "session/prompt";
    type Response = PromptResponse;
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PromptResponse {
    pub(crate) stop_reason: StopReason,
    pub(crate) usage: PromptUsage,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StopReason {
    #[default]
    EndTurn,
    Cancelled,
    Refusal,
    /// Such as `max_tokens`.
    #[serde(untagged)]
    Limit(String),
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PromptUsage {
    pub(crate) input_tokens: usize,
    pub(crate) output_tokens: usize,
    pub(crate) cached_read_tokens: usize,
    pub(crate) total_tokens: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cancel<'a> {
    pub(crate) session_id: &'a str,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct SessionNotification {
    pub(crate) update: SessionUpdate,
}

#[derive(Default, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub(crate) enum SessionUpdate {
    AgentMessageChunk(MessageChunk),
    ToolCall(ToolCallUpdate),
    ToolCallUpdate(ToolCallUpdate),
    UsageUpdate(WindowUsage),
    #[default]
    #[serde(other)]
    Other,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MessageChunk {
    pub(crate) message_id: Value,
    pub(crate) content: ContentBlock,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct WindowUsage {
    /// The tokens that are in the agent's context window.
    pub(crate) used: usize,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PermissionRequest {
    pub(crate) tool_call: ToolCallUpdate,
    pub(crate) options: List<PermissionOption>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PermissionOption {
    pub(crate) option_id: Value,
    pub(crate) kind: Option<PermissionKind>,
}

/// Cairn never chooses `allow_always`: a standing permission would get past its later checks.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PermissionKind {
    AllowOnce,
    RejectOnce,
    RejectAlways,
}

#[derive(Serialize)]
pub(crate) struct PermissionResponse {
    pub(crate) outcome: PermissionOutcome,
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum PermissionOutcome {
    Selected { option_id: Value },
    Cancelled,
}
