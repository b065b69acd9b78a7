//! What clients send to a hook, and what they take back. All follow Claude Code, more or less.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

/// The arguments in which the clients' tools name a file.
const PATH_ARGUMENTS: [&str; 7] =
    ["file_path", "filePath", "notebook_path", "path", "new_path", "files", "target_file"];
/// How a patch in Codex's format names a file.
const PATCH_HEADINGS: [&str; 3] = ["*** Update File: ", "*** Add File: ", "*** Move to: "];

pub struct HookInput {
    event: String,
    /// A subagent has a conversation of its own.
    pub conversation: String,
    /// Where the agent works. It is empty if the client does not say.
    pub folder: PathBuf,
    pub prompt: String,
    /// The files that the tool is called with.
    pub paths: Vec<PathBuf>,
}

/// When a hook's text can reach the model.
#[derive(PartialEq)]
pub enum Delivery {
    Now,
    /// Cursor takes no text at a prompt, so it gets that with its next tool's result.
    Later,
    Never,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Output<'a> {
    #[serde(rename_all = "camelCase")]
    HookSpecificOutput { hook_event_name: &'a str, additional_context: &'a str },
    #[serde(rename = "additional_context")]
    ForCursor(&'a str),
}

impl HookInput {
    /// `default_event` is for an input that names none.
    pub fn parse(text: &str, default_event: &str) -> serde_json::Result<Self> {
        let input: Value = serde_json::from_str(text)?;
        let first = |keys: &[&str]| {
            keys.iter().find_map(|key| input[key].as_str().filter(|it| !it.is_empty()))
        };
        let session = first(&["session_id", "sessionId", "conversation_id"]).unwrap_or_default();
        let folder = first(&["cwd"]).or(input["workspace_roots"][0].as_str()).unwrap_or_default();
        let folder = PathBuf::from(folder);
        Ok(Self {
            event: first(&["hook_event_name", "hookEventName"]).unwrap_or(default_event).to_owned(),
            conversation: [session, first(&["agent_id"]).unwrap_or_default()].concat(),
            prompt: first(&["prompt"]).unwrap_or_default().to_owned(),
            paths: paths_in(&input["tool_input"]).into_iter().map(|it| folder.join(it)).collect(),
            folder,
        })
    }

    pub fn delivery(&self) -> Delivery {
        match self.event.as_str() {
            "beforeSubmitPrompt" => Delivery::Later,
            // Cursor also runs Claude Code's hooks, under its own names for the events.
            "preToolUse" => Delivery::Never,
            _ => Delivery::Now,
        }
    }

    /// What to print so that the model reads `text`. It decides nothing about the prompt or the call.
    pub fn output<'a>(&'a self, text: &'a str) -> impl Serialize {
        match self.event.as_str() {
            "postToolUse" => Output::ForCursor(text),
            event => {
                Output::HookSpecificOutput { hook_event_name: event, additional_context: text }
            }
        }
    }
}

fn paths_in(arguments: &Value) -> Vec<&str> {
    let mut paths = Vec::new();
    for value in PATH_ARGUMENTS.iter().map(|name| &arguments[name]) {
        paths.extend(value.as_str());
        paths.extend(value.as_array().into_iter().flatten().filter_map(Value::as_str));
    }
    let texts = arguments.as_object().into_iter().flat_map(|it| it.values()).chain([arguments]);
    for patch in texts.filter_map(Value::as_str).filter(|it| it.contains("*** Begin Patch")) {
        for line in patch.lines() {
            paths.extend(PATCH_HEADINGS.iter().find_map(|it| line.strip_prefix(it)).map(str::trim));
        }
    }
    paths
}
