//! A model that does as the user's message spells out. It answers by content, so any number of
//! sessions can share it, and so can real agents, which make requests of their own.
//!
//! The last block of such lines is the script. The number of tool results since says where it is.
//!
//! - `@call TOOL JSON` calls the offered tool whose name ends so, or one given as `NAMESPACE.TOOL`.
//! - `@say TEXT` ends the turn. Past the script's end it says `Done: ` and the last result.
//! - `@quote JSON` does so with a JSON string, which can have several lines.
//! - `@count WORD` says how often the conversation has the word before the script.
//! - `@find WORDS` says whether the conversation has them outside scripts, and if only after a call.
//! - `@hang` starts an answer and never finishes it.
//! - `@delay MILLISECONDS` slows each answer.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use crate::{Received, Script};

const DIRECTIVES: [&str; 7] =
    ["@call ", "@find ", "@say ", "@quote ", "@count ", "@hang", "@delay "];

/// Words, with ` && ` between several, and the script for a message that has them all.
pub type Cue = (String, String);

pub fn scripted_model(request: &Received) -> Script {
    follow(request, &[])
}

/// Like [`scripted_model`], for messages that a test does not write itself. The first cue that fits counts.
pub fn cued(cues: Vec<Cue>) -> impl Fn(&Received) -> Script + Send + Sync {
    move |request| follow(request, &cues)
}

/// The line of a script that calls a tool.
pub fn call(tool: &str, arguments: Value) -> String {
    format!("@call {tool} {arguments}\n")
}

/// The line of a script that runs a command.
pub fn shell(command: &str) -> String {
    call("shell", json!({ "command": command }))
}

/// The line of a script that writes a file.
pub fn create(path: &str, content: &str) -> String {
    let arguments =
        json!({ "action": "create", "path": path, "content": content, "if_exists": "overwrite" });
    call("file_actions", arguments)
}

fn follow(request: &Received, cues: &[Cue]) -> Script {
    let script_for = |words: String| {
        let cue = cues.iter().find(|(parts, _)| parts.split(" && ").all(|it| words.contains(it)));
        last_script(cue.map_or(&words, |(_, script)| script))
    };
    let mut script = Vec::new();
    let mut results = Vec::new();
    let mut before = String::new();
    let mut heard = String::new();
    for (message, text) in request.messages().iter().zip(request.texts()) {
        let own = if message["role"] == "user" { script_for(own_words(message)) } else { vec![] };
        if !own.is_empty() {
            (script, results, before) = (own, Vec::new(), heard.clone());
        } else if is_result(message) {
            results.push(text.clone());
        }
        heard += &text;
    }
    if let Some(delay) = script.first().and_then(|line| line.strip_prefix("@delay ")) {
        thread::sleep(Duration::from_millis(delay.parse().expect("milliseconds")));
        script.remove(0);
    }
    let line = script.get(results.len()).map_or("", String::as_str);
    match line.split_once(' ').unwrap_or((line, "")) {
        ("@say", text) => Script::text(text),
        ("@quote", text) => Script::text(serde_json::from_str::<String>(text).expect("a string")),
        ("@count", word) => Script::text(format!("Heard {} times", before.matches(word).count())),
        ("@find", words) => Script::text(find(request, words)),
        ("@hang", _) => Script { stalls: true, ..Script::text("Let me think ") },
        ("@call", call) if request.has_tools() => {
            let (name, arguments) = call.split_once(' ').unwrap_or((call, "{}"));
            let arguments = serde_json::from_str(arguments).expect("JSON arguments");
            let offered = find_tool(&request.body["tools"], name);
            let (namespace, name) = offered.unwrap_or_else(|| match name.split_once('.') {
                Some((namespace, name)) => (Some(namespace.to_owned()), name.to_owned()),
                None => (None, name.to_owned()),
            });
            Script { namespace, ..Script::calls(&[(&name, arguments)]) }
        }
        _ => Script::text(format!("Done: {}", results.last().map_or("", String::as_str))),
    }
}

/// This looks at the whole body, since agents put a hook's text in messages of any role.
fn find(request: &Received, words: &str) -> &'static str {
    let lists = ["messages", "input", "contents"].map(|key| request.body[key].as_array());
    let mut found = "Found";
    for message in lists.into_iter().flatten().flatten() {
        if message.to_string().replace(&format!("@find {words}"), "").contains(words) {
            return found;
        } else if matches!(message["role"].as_str(), Some("assistant" | "model"))
            || message["call_id"].is_string()
        {
            found = "Found after a call";
        }
    }
    "Missing"
}

fn last_script(text: &str) -> Vec<String> {
    let is_directive = |line: &&str| DIRECTIVES.iter().any(|start| line.starts_with(start));
    let from_end = text.lines().rev().skip_while(|line| !is_directive(line));
    let mut lines: Vec<String> = from_end.take_while(is_directive).map(str::to_owned).collect();
    lines.reverse();
    lines
}

fn parts(message: &Value) -> impl Iterator<Item = &Value> {
    ["content", "parts"].into_iter().filter_map(|key| message[key].as_array()).flatten()
}

/// The user's text, without the tool results that some formats put in the same message.
fn own_words(message: &Value) -> String {
    let texts = parts(message).filter_map(|part| part["text"].as_str());
    texts.chain(message["content"].as_str()).collect::<Vec<_>>().join("\n\n")
}

fn is_result(message: &Value) -> bool {
    message["role"] == "tool"
        || message["type"] == "function_call_output"
        || parts(message)
            .any(|part| part["type"] == "tool_result" || part.get("functionResponse").is_some())
}

/// Returns the tool's namespace and name. `cairn_read_file` finds that tool however an agent spells
/// it.
fn find_tool(tools: &Value, wanted: &str) -> Option<(Option<String>, String)> {
    let mut offered = Vec::new();
    for tool in tools.as_array()? {
        match tool["tools"].as_array().or(tool["functionDeclarations"].as_array()) {
            Some(all) => offered.extend(all.iter().map(|it| (tool["name"].as_str(), &it["name"]))),
            None => offered.push((None, &tool.get("function").unwrap_or(tool)["name"])),
        }
    }
    offered.into_iter().find_map(|(namespace, name)| {
        let name = name.as_str()?;
        let whole = format!("{}_{name}", namespace.unwrap_or_default()).replace("__", "_");
        let is_wanted = name == wanted || whole.ends_with(&format!("mcp_{wanted}"));
        is_wanted.then(|| (namespace.map(str::to_owned), name.to_owned()))
    })
}
