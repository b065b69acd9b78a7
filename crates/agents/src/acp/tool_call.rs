//! One tool call of an outside agent, put together from the agent's reports about it.

use std::path::PathBuf;

use cairn_models::ToolCall;
use serde_json::{Map, Value, json};

use super::protocol::{
    SERVER_NAME,
    tool_call::{Content, RawOutput, Status, ToolCallUpdate},
};
use crate::{Action, ActionKind, truncate_middle};

const MAX_RESULT_BYTES: usize = 16_000;

#[derive(Default)]
pub(super) struct TrackedCall {
    pub(super) number: usize,
    pub(super) is_announced: bool,
    fields: ToolCallUpdate,
    streamed_output: String,
}

impl TrackedCall {
    pub(super) fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    pub(super) fn update(&mut self, update: ToolCallUpdate) {
        if self.streamed_output.len() < MAX_RESULT_BYTES {
            self.streamed_output += &update.meta.terminal_output_delta.data;
        }
        self.fields.merge(update);
    }

    /// While a call is pending, its arguments may still be on their way.
    pub(super) fn has_begun(&self) -> bool {
        !matches!(self.fields.status, None | Some(Status::Pending))
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.fields.status, Some(Status::Completed | Status::Failed))
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.fields.status == Some(Status::Completed)
    }

    /// The name of the tool, if it is one of Cairn's. Each agent says so in its own way. A model
    /// writes the titles and arguments of other calls, so those alone prove nothing.
    pub(super) fn cairn_tool(&self) -> Option<&str> {
        let ToolCallUpdate { name, title, kind, meta, .. } = &self.fields;
        let mcp_prefix = format!("mcp__{SERVER_NAME}__");
        let (server, tool) = if self.is_codex_mcp_call() {
            (self.argument("server")?, self.argument("tool")?)
        } else if let Some(call) = meta.gemini.as_ref().and_then(|it| it.mcp.as_ref()) {
            (call.server_name.as_str(), call.tool_name.as_deref()?)
        } else if let Some(name) = name {
            (SERVER_NAME, name.strip_prefix(&mcp_prefix)?)
        } else if matches!(kind.as_deref(), None | Some("other")) {
            let title = title.as_deref()?;
            let prefixes = [mcp_prefix, format!("{SERVER_NAME}_")];
            (SERVER_NAME, prefixes.iter().find_map(|prefix| title.strip_prefix(prefix))?)
        } else {
            return None;
        };
        let is_name = tool.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        (server == SERVER_NAME && is_name).then_some(tool)
    }

    pub(super) fn action(&self) -> Action {
        let ToolCallUpdate { kind, title, locations, .. } = &self.fields;
        let kind = match kind.as_deref().unwrap_or_default() {
            _ if self.is_codex_mcp_call() => ActionKind::Other,
            "read" => ActionKind::Read,
            "search" | "think" => ActionKind::Search,
            "edit" | "delete" | "move" => ActionKind::Edit,
            "execute" => ActionKind::Command,
            "switch_mode" => ActionKind::ChangeMode,
            _ => ActionKind::Other,
        };
        let command = if kind == ActionKind::Command { self.argument("command") } else { None };
        let title = command.or(title.as_deref()).unwrap_or("an unnamed tool").to_owned();

        let located = locations.iter().map(|location| &location.path);
        let changed = self.content().iter().map(|diff| &diff.path);
        let mut paths: Vec<PathBuf> = located.chain(changed).flatten().map(PathBuf::from).collect();
        paths.sort_unstable();
        paths.dedup();

        let sides = self.content().iter().flat_map(|diff| [&diff.old_text, &diff.new_text]);
        let texts: Vec<&str> = sides.filter_map(Option::as_deref).collect();
        Action { kind, title, paths, edited_text: (!texts.is_empty()).then(|| texts.join("\n")) }
    }

    /// The call as the transcript shows it.
    pub(super) fn as_call(&self) -> ToolCall {
        let action = self.action();
        let (name, arguments) = match (self.cairn_tool(), &self.fields.raw_input) {
            (Some(name), None) => (name, Map::new().into()),
            (Some(name), Some(input)) => (name, input.get("arguments").unwrap_or(input).clone()),
            (None, _) if action.kind == ActionKind::Command => {
                ("shell", json!({ "command": action.title }))
            }
            (None, _) => {
                (self.fields.kind.as_deref().unwrap_or("other"), json!({ "title": action.title }))
            }
        };
        ToolCall { id: self.number.to_string(), name: name.to_owned(), arguments }
    }

    pub(super) fn result(&self) -> String {
        let (mcp_content, fallback) = match &self.fields.raw_output {
            Some(RawOutput::Text(text)) => (&[][..], text),
            Some(RawOutput::Mcp { result }) => (&result.content[..], &self.streamed_output),
            _ => (&[][..], &self.streamed_output),
        };
        let blocks = self.content().iter().chain(mcp_content);
        let text: String =
            blocks.filter_map(|it| it.content.text.as_deref().or(it.text.as_deref())).collect();
        let text =
            truncate_middle(if text.is_empty() { fallback } else { &text }, MAX_RESULT_BYTES);
        match text.trim() {
            _ if self.has_succeeded() => text.into_owned(),
            "" => "Error: it failed, or was refused".to_owned(),
            text => format!("Error: {text}"),
        }
    }

    fn is_codex_mcp_call(&self) -> bool {
        self.fields.meta.is_mcp_tool_call == Some(true)
    }

    fn argument(&self, name: &str) -> Option<&str> {
        self.fields.raw_input.as_ref()?.get(name).and_then(Value::as_str)
    }

    fn content(&self) -> &[Content] {
        self.fields.content.as_deref().unwrap_or_default()
    }
}
