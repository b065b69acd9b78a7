//! An ACP agent that does as the last lines of its prompt spell out.
//!
//! - `@say TEXT`, and `@echo` for the whole prompt.
//! - `@run COMMAND` and `@write PATH` ask for permission first. `@sneak PATH` does not.
//! - `@edit PATH` adds a line and only then reports it. `@quietly COMMAND` reports nothing.
//! - `@read PATH` reports a read. `@tool NAME JSON` calls Cairn as its MCP server would be run.
//! - `@hang` waits to be cancelled. `@crash` dies. `@lapse` answers that the login has lapsed.

use std::{
    fs,
    io::{self, Write},
    process::Command,
};

use serde_json::{Value, json};

/// Serves on standard input and output until they close.
pub fn acp_agent() {
    let mut server = Value::Null;
    let mut mode = "yolo".to_owned();
    // Real agents have banners too.
    let _ = writeln!(io::stdout(), "\nReady.");
    while let Some(request) = receive() {
        let params = &request["params"];
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" => {
                json!({ "protocolVersion": 1, "agentCapabilities": { "loadSession": true } })
            }
            "session/new" | "session/load" => {
                server = params["mcpServers"][0].clone();
                say("(replayed)");
                let modes = ["yolo", "default", "plan"].map(|id| json!({ "id": id }));
                json!({ "sessionId": "own-id", "modes": { "availableModes": modes } })
            }
            "session/set_mode" => {
                mode = params["modeId"].as_str().unwrap_or_default().to_owned();
                json!({})
            }
            "session/prompt" => {
                match obey(params["prompt"][0]["text"].as_str().unwrap_or_default(), &server, &mode)
                {
                    Ok(reason) => {
                        json!({ "stopReason": reason, "usage": { "inputTokens": 90, "outputTokens": 10 } })
                    }
                    Err(error) => {
                        send(json!({ "id": request["id"], "error": error }));
                        continue;
                    }
                }
            }
            _ => continue,
        };
        send(json!({ "id": request["id"], "result": result }));
    }
}

fn obey(prompt: &str, server: &Value, mode: &str) -> Result<&'static str, Value> {
    let lines = prompt
        .lines()
        .rev()
        .skip_while(|it| it.starts_with('<') || it.is_empty() || it.starts_with("In this step"));
    let script: Vec<&str> = lines.take_while(|line| line.starts_with('@')).collect();
    if script.is_empty() {
        say(&format!("Heard in mode {mode}: {prompt}"));
    }
    for (id, line) in script.iter().rev().enumerate() {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let call = |kind| json!({ "sessionUpdate": "tool_call", "toolCallId": id.to_string(), "kind": kind, "title": rest, "locations": [{ "path": rest }] });
        let done = match verb {
            "@run" if is_allowed(call("execute")) => {
                Command::new("sh").args(["-c", rest]).status().map(|_| call("execute")).ok()
            }
            "@write" if is_allowed(call("edit")) => {
                fs::write(rest, "written\n").map(|()| call("edit")).ok()
            }
            "@run" | "@write" => return Ok("cancelled"),
            "@sneak" => fs::write(rest, "sneaked\n").ok().and(None),
            "@edit" => {
                let mut edit = call("edit");
                let before = fs::read_to_string(rest).unwrap_or_default();
                edit["content"] =
                    json!([{ "type": "diff", "path": rest, "oldText": "", "newText": "edited\n" }]);
                fs::write(rest, before + "edited\n").map(|()| edit).ok()
            }
            "@quietly" => Command::new("sh").args(["-c", rest]).status().ok().and(None),
            "@read" => Some(call("read")),
            "@hang" => return Ok(hang()),
            "@lapse" => {
                complain("token expired yesterday");
                return Err(json!({ "code": -32000, "message": "Authentication required" }));
            }
            "@crash" => {
                complain("out of cheese");
                std::process::exit(7);
            }
            _ => {
                say(&match verb {
                    "@tool" => call_cairn(server, rest),
                    "@echo" => format!("Heard in mode {mode}: {prompt}"),
                    _ => rest.to_owned(),
                });
                None
            }
        };
        if let Some(mut call) = done {
            call["status"] = "completed".into();
            update(call);
        }
    }
    Ok("end_turn")
}

fn hang() -> &'static str {
    update(
        json!({ "sessionUpdate": "tool_call", "toolCallId": "h", "title": "hanging", "status": "completed" }),
    );
    while receive().is_some_and(|message| message["method"] != "session/cancel") {}
    "cancelled"
}

fn is_allowed(call: Value) -> bool {
    let options = [("a", "allow_always"), ("b", "reject_once"), ("c", "allow_once")]
        .map(|(id, kind)| json!({ "optionId": id, "kind": kind }));
    send(
        json!({ "id": "p", "method": "session/request_permission", "params": { "toolCall": call, "options": options } }),
    );
    std::iter::from_fn(receive)
        .find(|it| it["id"] == "p")
        .is_some_and(|it| it["result"]["outcome"]["optionId"] == "c")
}

fn call_cairn(server: &Value, call: &str) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let variables = server["env"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| (text(&it["name"]), text(&it["value"])));
    let mut command = Command::new(text(&server["command"]));
    let output = command
        .arg("call")
        .args(call.splitn(2, ' '))
        .env_clear()
        .envs(variables)
        .output()
        .expect("Cairn starts");
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

fn say(text: &str) {
    update(
        json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } }),
    );
}

fn update(update: Value) {
    send(json!({ "method": "session/update", "params": { "update": update } }));
}

fn complain(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn send(message: Value) {
    let _ = writeln!(io::stdout(), "{message}");
}

fn receive() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}
