//! Which of a session's tools a request describes. Every request pays for each description, so
//! those that a step forbids are left out, and rare ones wait until the conversation calls for them.

use std::collections::BTreeMap;

use cairn_models::{Message, ToolCall, ToolSpec};
use cairn_operation::schema;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::step_limits::StepLimits;
use crate::servers;

pub(super) const MORE_TOOLS: &str = "more_tools";
/// The instructions name these tools where the user has what they need.
const OPTIONAL_TOOLS: [&str; 2] = ["skill", "web_search"];
/// The smallest servers' tools are described up to this size, which is about 3,000 tokens.
const MAX_SERVER_BYTES: usize = 12_000;
/// Each rare tool, with what it is for.
const RARE_TOOLS: [(&str, &str); 14] = [
    ("web_fetch", "read a web page"),
    ("agent_run", "start an agent or a workflow"),
    ("agent_explore", "send out read-only agents"),
    ("agent_manage", "list agents and workflows"),
    ("history", "search earlier sessions"),
    ("manage_worktree", "git worktrees"),
    ("todos", "review findings"),
    ("lessons", "what the project has learnt"),
    ("manage_selection", "choose the files that the Oracle sees"),
    ("workspace_context", "show or export them"),
    ("prompt", "their prompt"),
    ("bind_context", "switch contexts"),
    ("oracle_utils", "list models and chats"),
    ("oracle_send", "ask the Oracle"),
];

#[derive(Deserialize, JsonSchema)]
struct MoreTools {
    names: Vec<String>,
}

pub(super) fn offer(
    mut tools: Vec<ToolSpec>,
    limits: &StepLimits,
    system: &str,
    messages: &[Message],
) -> Vec<ToolSpec> {
    // Some providers refuse a conversation that has calls, if the request has no tools.
    if limits.allows_no_call() && calls_in(messages).next().is_none() {
        return Vec::new();
    }
    tools.retain(|it| limits.has_use_for(&it.name));
    tools.retain(|it| {
        !OPTIONAL_TOOLS.contains(&&*it.name) || system.contains(&format!("`{}`", it.name))
    });
    let mut waiting = Vec::new();
    for (name, purpose) in RARE_TOOLS {
        if let Some(at) = tools.iter().position(|it| it.name == name)
            && !is_called_for(name, system, messages)
        {
            tools.remove(at);
            waiting.push(format!("{name} ({purpose})"));
        }
    }
    for server in large_servers(&tools) {
        let is_waiting = |it: &mut ToolSpec| {
            it.name.starts_with(&server) && !is_called_for(&it.name, system, messages)
        };
        let names: Vec<String> =
            tools.extract_if(.., is_waiting).map(|it| it.name[server.len()..].to_owned()).collect();
        if !names.is_empty() {
            waiting.push(format!("{server}NAME (where NAME is one of: {})", names.join(" ")));
        }
    }
    if !waiting.is_empty() {
        tools.push(ToolSpec {
            name: MORE_TOOLS.to_owned(),
            description: format!("Adds any of these to your tools: {}.", waiting.join(", ")),
            schema: schema::of::<MoreTools>().clone().into(),
        });
    }
    tools
}

/// The reply to a call of `more_tools`. It is that call in the conversation which adds the tools.
pub(super) fn answer(
    tools: &[ToolSpec],
    limits: &StepLimits,
    arguments: &Value,
) -> Result<String, String> {
    let MoreTools { names } = MoreTools::deserialize(arguments).map_err(|it| it.to_string())?;
    let is_usable = |name: &str| limits.has_use_for(name) && tools.iter().any(|it| it.name == name);
    match names.iter().find(|it| !is_usable(it)) {
        Some(name) => Err(format!("you cannot have a tool {name} here")),
        None => Ok(format!("You can now call {}.", names.join(", "))),
    }
}

/// Returns what their tools' names start with.
fn large_servers(tools: &[ToolSpec]) -> Vec<String> {
    let mut sizes = BTreeMap::<String, usize>::new();
    for tool in tools {
        let Some(rest) = tool.name.strip_prefix(servers::PREFIX) else { continue };
        let length = servers::PREFIX.len() + rest.find("__").map_or(0, |at| at + 2);
        *sizes.entry(tool.name[..length].to_owned()).or_default() +=
            tool.description.len() + tool.schema.to_string().len();
    }
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|(_, size)| *size);
    let mut total = 0;
    sizes.retain(|(_, size)| {
        total += size;
        total > MAX_SERVER_BYTES
    });
    sizes.into_iter().map(|(start, _)| start).collect()
}

fn is_called_for(name: &str, system: &str, messages: &[Message]) -> bool {
    // A name such as `history` is also an ordinary word.
    let mention = if name.contains('_') { name.to_owned() } else { format!("`{name}`") };
    let asks_for_it = |call: &ToolCall| {
        call.name == MORE_TOOLS
            && call.arguments["names"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
    };
    system.contains(&mention)
        || messages.iter().any(|it| matches!(it, Message::User(text) if text.contains(&mention)))
        || calls_in(messages).any(|it| it.name == name || asks_for_it(it))
}

fn calls_in(messages: &[Message]) -> impl Iterator<Item = &ToolCall> {
    messages.iter().flat_map(|message| match message {
        Message::Assistant(reply) => &reply.calls[..],
        _ => &[],
    })
}
