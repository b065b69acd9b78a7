//! What an agent reports of one tool call, put together from its pieces.

use cairn_models::ToolCall;
use serde_json::{Map, Value, json};

use super::opening::SERVER_NAME;
use crate::{Action, ActionKind, without_middle};

const MAX_RESULT_BYTES: usize = 16_000;

pub(super) struct Reported {
    pub(super) number: usize,
    pub(super) is_announced: bool,
    fields: Value,
    /// Codex gives it in pieces.
    output: String,
}

impl Reported {
    pub(super) fn new(number: usize) -> Self {
        Self { number, is_announced: false, fields: json!({}), output: String::new() }
    }

    pub(super) fn update(&mut self, update: &Value) {
        if self.output.len() < MAX_RESULT_BYTES {
            self.output +=
                update["_meta"]["terminal_output_delta"]["data"].as_str().unwrap_or_default();
        }
        for (key, value) in update.as_object().into_iter().flatten() {
            match value {
                Value::Null => {}
                _ if key == "_meta" && !value.is_object() => {}
                Value::Array(list) if list.is_empty() && key == "locations" => {}
                Value::Object(more) if key == "_meta" => {
                    more.iter()
                        .for_each(|(inner, value)| self.fields["_meta"][inner] = value.clone());
                }
                _ => self.fields[key] = value.clone(),
            }
        }
    }

    /// While it is pending, its arguments may still be on their way.
    pub(super) fn has_begun(&self) -> bool {
        !matches!(self.fields["status"].as_str(), None | Some("pending"))
    }

    pub(super) fn is_over(&self) -> bool {
        self.has_succeeded() || self.fields["status"] == "failed"
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.fields["status"] == "completed"
    }

    /// The name of the tool, if it is one of Cairn's. Each agent says so in its own way. A model
    /// writes the titles and arguments of other calls, so those alone prove nothing.
    pub(super) fn cairn_tool(&self) -> Option<&str> {
        let (fields, meta) = (&self.fields, &self.fields["_meta"]);
        let is_other = matches!(fields["kind"].as_str(), None | Some("other"));
        let gemini = &meta["gemini-cli"]["mcp"];
        let prefixed = |key: &str, prefix: String| fields[key].as_str()?.strip_prefix(&prefix);
        let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let name = if meta["is_mcp_tool_call"] == true {
            fields["rawInput"]["tool"]
                .as_str()
                .filter(|_| fields["rawInput"]["server"] == SERVER_NAME)
        } else if gemini.is_object() {
            gemini["tool_name"].as_str().filter(|_| gemini["server_name"] == SERVER_NAME)
        } else if fields["name"].is_string() {
            prefixed("name", format!("mcp__{SERVER_NAME}__"))
        } else {
            let spellings = [format!("mcp__{SERVER_NAME}__"), format!("{SERVER_NAME}_")];
            spellings.into_iter().find_map(|prefix| prefixed("title", prefix)).filter(|_| is_other)
        };
        name.filter(is_name)
    }

    pub(super) fn action(&self) -> Action {
        let fields = &self.fields;
        let kind = match fields["kind"].as_str().unwrap_or_default() {
            _ if fields["_meta"]["is_mcp_tool_call"] == true => ActionKind::Other,
            "read" => ActionKind::Read,
            "search" | "think" => ActionKind::Search,
            "edit" | "delete" | "move" => ActionKind::Edit,
            "execute" => ActionKind::Command,
            "switch_mode" => ActionKind::ChangeMode,
            _ => ActionKind::Other,
        };
        let command =
            fields["rawInput"]["command"].as_str().filter(|_| kind == ActionKind::Command);
        let places = ["locations", "content"].into_iter().filter_map(|key| fields[key].as_array());
        let mut paths: Vec<_> =
            places.flatten().filter_map(|it| Some(it["path"].as_str()?.into())).collect();
        paths.sort_unstable();
        paths.dedup();
        let title = command.or(fields["title"].as_str()).unwrap_or("an unnamed tool").to_owned();
        let diffs = fields["content"].as_array().into_iter().flatten();
        let texts: Vec<&str> = diffs
            .flat_map(|it| [&it["oldText"], &it["newText"]])
            .filter_map(Value::as_str)
            .collect();
        Action { kind, title, paths, edited_text: (!texts.is_empty()).then(|| texts.join("\n")) }
    }

    pub(super) fn as_call(&self) -> ToolCall {
        let (input, action) = (&self.fields["rawInput"], self.action());
        let (name, arguments) = match (self.cairn_tool(), action.kind) {
            (Some(name), _) if input.is_null() => (name, Map::new().into()),
            (Some(name), _) => (name, input.get("arguments").unwrap_or(input).clone()),
            (None, ActionKind::Command) => ("shell", json!({ "command": action.title })),
            (None, _) => {
                (self.fields["kind"].as_str().unwrap_or("other"), json!({ "title": action.title }))
            }
        };
        ToolCall { id: self.number.to_string(), name: name.to_owned(), arguments }
    }

    pub(super) fn result(&self) -> String {
        let (content, raw) = (&self.fields["content"], &self.fields["rawOutput"]);
        let blocks =
            [content, &raw["result"]["content"]].into_iter().filter_map(Value::as_array).flatten();
        let mut text: String = blocks
            .filter_map(|it| it["content"]["text"].as_str().or(it["text"].as_str()))
            .collect();
        if text.is_empty() {
            text = raw.as_str().unwrap_or(&self.output).to_owned();
        }
        let text = without_middle(&text, MAX_RESULT_BYTES);
        match text.trim() {
            _ if self.has_succeeded() => text.into_owned(),
            "" => "Error: it failed, or was refused".to_owned(),
            text => format!("Error: {text}"),
        }
    }
}
