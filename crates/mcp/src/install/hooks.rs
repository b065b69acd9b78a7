//! Cairn's hooks in a client's settings. The user's other hooks stay as they are.

use std::path::PathBuf;

use jsonc_parser::cst::{CstArray, CstInputValue, CstObject};
use serde_json::Value;

use super::{
    Client, Error, Folders, Installed, SettingsFile,
    json::{last_property, object, parse, print, set, value_of},
};

const PLUGIN: &str = include_str!("../../assets/opencode_plugin.js");
/// Only a machine that is overloaded gets here, since a hook has a time limit of its own.
const TIMEOUT_SECONDS: u32 = 10;

pub struct HookInstallation {
    pub client: Client,
    /// The project whose settings to change in place of the user's.
    pub project: Option<PathBuf>,
    /// Cairn's program, or `None` to remove the hooks.
    pub program: Option<String>,
    pub is_dry_run: bool,
}

/// The client's name for an event, Cairn's name for it, and the tools that it is limited to.
type Hook = (&'static str, &'static str, Option<&'static str>);

/// A hook's text reaches the model only with the tool's result. So `edit` also runs when a file is
/// read, which is the last moment before the model writes its edit.
fn hooks_of(client: Client) -> Vec<Hook> {
    let like_claude = |tools| {
        vec![
            ("UserPromptSubmit", "prompt", None),
            ("PreToolUse", "edit", tools),
            ("PreCompact", "compact", None),
        ]
    };
    match client {
        Client::Claude => like_claude(Some(
            "^(Read|Edit|MultiEdit|Write|NotebookEdit|mcp__cairn__(read_file|apply_edits|file_actions))$",
        )),
        // Codex also takes a patch as a shell command.
        Client::Codex => like_claude(Some(
            "^(apply_patch|Bash|mcp__cairn__(read_file|apply_edits|file_actions))$",
        )),
        // Gemini CLI takes no text before a tool, and announces a compaction at every turn.
        Client::Gemini => vec![
            ("BeforeAgent", "prompt", None),
            (
                "AfterTool",
                "edit",
                Some(
                    "^(read_file|replace|write_file|mcp_cairn_(read_file|apply_edits|file_actions))$",
                ),
            ),
        ],
        Client::Cursor => {
            vec![
                ("beforeSubmitPrompt", "prompt", None),
                ("postToolUse", "edit", None),
                ("preCompact", "compact", None),
            ]
        }
        Client::Vscode => like_claude(None),
        Client::Opencode | Client::ClaudeDesktop => Vec::new(),
    }
}

impl HookInstallation {
    pub fn run(&self, folders: &Folders) -> Result<Installed, Error> {
        let path = self.client.hooks(folders, self.project.as_deref()).ok_or(Error::NoHooks)?;
        if let Some(program) = self.program.as_ref().filter(|it| it.contains(['$', '{'])) {
            return Err(Error::WouldBeExpanded(program.clone()));
        }
        let file =
            SettingsFile { path, is_private: self.project.is_none(), is_dry_run: self.is_dry_run };
        file.edit(|text| match self.client {
            Client::Opencode => self.plugin(text),
            _ => self.settings(text),
        })
    }

    fn plugin(&self, old: &str) -> Result<String, String> {
        let is_cairns = old.is_empty() || old.lines().next() == PLUGIN.lines().next();
        match &self.program {
            Some(_) if !is_cairns => Err("Cairn did not write it".to_owned()),
            Some(program) => {
                let literal = Value::from(program.as_str()).to_string();
                Ok(PLUGIN.replacen("\"cairn\"", &literal, 1))
            }
            None => Ok(if is_cairns { "" } else { old }.to_owned()),
        }
    }

    fn settings(&self, text: &str) -> Result<String, String> {
        let root = parse(text)?;
        let Some(program) = &self.program else {
            if let Some(top) = root.object_value() {
                remove_from(&top, self.client);
            }
            return Ok(print(&root));
        };
        let top = root.object_value_or_create().ok_or("it holds no JSON object")?;
        if self.client == Client::Cursor && last_property(&top, "version").is_none() {
            set(&top, "version", 1);
        }
        let events = object(&top, "hooks")?;
        for (event, name, tools) in hooks_of(self.client) {
            let list = last_property(&events, event)
                .unwrap_or_else(|| events.append(event, CstInputValue::Array(Vec::new())));
            let list = list.array_value().ok_or(format!("its `hooks.{event}` is not a list"))?;
            let command = self.command(program, name);
            match cairns_in(&list, name).first() {
                Some((handler, _)) => set(handler, "command", command),
                None => drop(list.append(self.entry(command, tools))),
            }
        }
        Ok(print(&root))
    }

    fn command(&self, program: &str, event: &str) -> String {
        // A teammate may have no Cairn, or one that takes `hook` for a mistake and so blocks the prompt.
        let ending = if self.project.is_some() { "; exit 0" } else { "" };
        format!("{} hook {event}{ending}", quoted(program, self.client))
    }

    fn entry(&self, command: String, tools: Option<&str>) -> CstInputValue {
        let unit = if self.client == Client::Gemini { 1000 } else { 1 };
        let handler = CstInputValue::Object(vec![
            ("type".into(), "command".into()),
            ("command".into(), command.into()),
            ("timeout".into(), (TIMEOUT_SECONDS * unit).into()),
        ]);
        if matches!(self.client, Client::Cursor | Client::Vscode) {
            return handler;
        }
        let matcher = tools.map(|tools| ("matcher".into(), tools.into()));
        let handlers = ("hooks".into(), CstInputValue::Array(vec![handler]));
        CstInputValue::Object(matcher.into_iter().chain([handlers]).collect())
    }
}

/// Also removes the groups and lists that held nothing else.
fn remove_from(top: &CstObject, client: Client) {
    let Some(property) = last_property(top, "hooks") else { return };
    let Some(events) = property.object_value() else { return };
    for (event, name, _) in hooks_of(client) {
        let Some(of_event) = last_property(&events, event) else { continue };
        let Some(list) = of_event.array_value() else { continue };
        let own = cairns_in(&list, name);
        if own.is_empty() {
            continue;
        }
        for (handler, group) in own {
            handler.remove();
            if let Some(group) =
                group.filter(|it| value_of(it, "hooks") == Some(Value::Array(Vec::new())))
            {
                group.remove();
            }
        }
        if list.elements().is_empty() {
            of_event.remove();
        }
        if events.properties().is_empty() {
            return property.remove();
        }
    }
}

/// The handlers that run Cairn's hook for `event`, each with the group that it is in.
fn cairns_in(list: &CstArray, event: &str) -> Vec<(CstObject, Option<CstObject>)> {
    let objects = |list: &CstArray| list.elements().into_iter().filter_map(|it| it.as_object());
    let is_cairns = |handler: &CstObject| {
        let command = value_of(handler, "command").unwrap_or_default();
        let command = command.as_str().unwrap_or_default().trim_end_matches("; exit 0");
        let program = command.strip_suffix(&format!(" hook {event}")).unwrap_or_default();
        let name = program.trim_end_matches(['\'', '"']).rsplit(['/', '\\']).next();
        matches!(name, Some("cairn" | "cairn.exe"))
    };
    let mut all = Vec::new();
    for entry in objects(list) {
        match last_property(&entry, "hooks").and_then(|it| it.array_value()) {
            Some(handlers) => all.extend(objects(&handlers).map(|it| (it, Some(entry.clone())))),
            None => all.push((entry, None)),
        }
    }
    all.retain(|(handler, _)| is_cairns(handler));
    all
}

/// On Windows, Claude Code runs a hook in Git's bash, and the others in PowerShell.
fn quoted(program: &str, client: Client) -> String {
    let program = if cfg!(windows) { program.replace('\\', "/") } else { program.to_owned() };
    if program.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c)) {
        program
    } else if cfg!(windows) && client != Client::Claude {
        format!("& '{}'", program.replace('\'', "''"))
    } else {
        format!("'{}'", program.replace('\'', r"'\''"))
    }
}
