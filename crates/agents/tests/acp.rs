//! What Cairn sends to an outside agent, and how it reads untidy replies.
#![cfg(unix)]

use std::sync::Mutex;

use cairn_agents::{
    AcpAgent, Action, Agent, Event, Launch, Limits, Outcome, Stop, Task, ToolServer, Tools,
    process::ProcessEnv, profiles,
};
use cairn_models::{Effort, Message, ToolSpec};
use cairn_testkit::{Project, assert_has};
use serde_json::{Value, json};

/// It refuses the command `rm`, and allows all else.
struct Gate;

impl Tools for Gate {
    fn specs(&self) -> Vec<ToolSpec> {
        vec![ToolSpec { name: "read_file".into(), description: String::new(), schema: json!({}) }]
    }

    fn only_reads(&self, _name: &str) -> bool {
        true
    }

    fn call(&self, _name: &str, _arguments: Value) -> Result<cairn_agents::ToolReply, String> {
        panic!("an outside agent calls tools through the server")
    }

    fn server(&self) -> ToolServer {
        let variables = vec![("A".into(), "b".into())];
        ToolServer { program: "/cairn".into(), arguments: vec!["mcp".into()], variables }
    }

    fn permit(&self, action: &Action) -> Result<(), String> {
        if action.title == "rm" { Err("not that".into()) } else { Ok(()) }
    }
}

struct Run {
    outcome: Outcome,
    events: Vec<String>,
    received: Vec<Value>,
}

/// A step of the agent's script that waits for Cairn's next message.
const READ: Value = Value::Null;

fn run(script: &[Value], adjust: impl FnOnce(&mut Launch)) -> Run {
    let project = Project::with(&[]);
    let step = |it: &Value| if *it == READ { "<".into() } else { it.to_string().into() };
    let mut launch = Launch {
        name: "it".into(),
        command: script.iter().map(step).collect(),
        profile: Default::default(),
        process_env: ProcessEnv {
            guard: concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripted_agent.sh").into(),
            folder: project.root(),
            variables: Default::default(),
        },
        model: None,
        effort: None,
        only_reads: false,
        images: Default::default(),
        is_without_project: false,
        conversation: None,
    };
    adjust(&mut launch);
    let events = Mutex::new(Vec::new());
    let on_event = |event: Event| {
        let line = match event {
            Event::Calling { call, .. } => format!("call {} {}", call.name, call.arguments),
            Event::Called { result, is_error, .. } => format!("result {result:?} {is_error}"),
            Event::Acted { action: Action { kind, paths, edited_text, .. }, .. } => {
                format!("acted {kind:?} {paths:?} {edited_text:?}")
            }
            Event::Warning(text) => text.to_owned(),
            _ => return,
        };
        events.lock().expect("no panic").push(line);
    };
    let outcome = AcpAgent::new(launch).run(Task {
        system: "Work.",
        messages: vec![Message::User("Go.".into())],
        conversation_id: "c",
        shared_bytes: 0,
        tools: Some(&Gate),
        limits: Limits { turns: 9, tokens: 1_000_000 },
        should_pause: &|| false,
        on_event: &on_event,
        is_cancelled: &|| false,
    });
    let received = String::from_utf8(project.read("received")).expect("UTF-8");
    let received = received.lines().map(|it| serde_json::from_str(it).expect("JSON")).collect();
    Run { outcome, events: events.into_inner().expect("no panic"), received }
}

/// Runs `steps` after the agent has read its prompt, which is request 3.
fn turn(steps: &[Value]) -> Run {
    let greeting = reply(1, json!({ "protocolVersion": 1 }));
    let opening = [READ, greeting, READ, reply(2, json!({ "sessionId": "s" })), READ];
    run(&[&opening, steps].concat(), |_| {})
}

fn reply(id: u64, result: Value) -> Value {
    json!({ "id": id, "result": result })
}

fn update(kind: &str, mut fields: Value) -> Value {
    fields["sessionUpdate"] = kind.into();
    json!({ "method": "session/update", "params": { "update": fields } })
}

fn say(id: &str, text: &str) -> Value {
    update("agent_message_chunk", json!({ "messageId": id, "content": { "text": text } }))
}

#[test]
fn a_session_is_resumed_and_configured_through_its_options() {
    let options = json!([
        7,
        { "id": "x", "category": "_custom" },
        { "id": "m", "category": "mode", "options": [{ "options": [{ "value": "default" }] }] },
        { "id": "l", "category": "model" },
    ]);
    let efforts =
        json!([{ "id": "e", "category": "thought_level", "options": [{ "value": "high" }] }]);
    let replies = [
        json!({ "protocolVersion": 1, "agentCapabilities": { "loadSession": true } }),
        json!({ "configOptions": options, "modes": "none" }),
        Value::Null,
        json!({ "configOptions": efforts }),
        json!({}),
        json!({}),
    ];
    let script: Vec<Value> =
        (1..).zip(replies).flat_map(|(id, it)| [READ, reply(id, it)]).collect();
    let Run { outcome, received, .. } = run(&script, |launch| {
        launch.profile = profiles()["claude"].clone();
        launch.only_reads = true;
        launch.is_without_project = true;
        launch.conversation = Some("s".into());
        launch.model = Some("big".into());
        launch.effort = Some(Effort::High);
    });
    let client = json!({ "name": "cairn", "version": env!("CARGO_PKG_VERSION") });
    let server = json!({ "name": "cairn", "command": "/cairn", "args": ["mcp"], "env": [{ "name": "A", "value": "b" }] });
    let settings =
        json!({ "disallowedTools": ["Edit", "Write", "NotebookEdit"], "settingSources": ["user"] });
    let cwd = received[1]["params"]["cwd"].as_str().expect("a folder");
    let set = |id, value| {
        ("session/set_config_option", json!({ "sessionId": "s", "configId": id, "value": value }))
    };
    let requests = [
        (
            "initialize",
            json!({ "protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client }),
        ),
        (
            "session/load",
            json!({ "sessionId": "s", "cwd": cwd, "mcpServers": [server], "_meta": { "claudeCode": { "options": settings } } }),
        ),
        set("m", "default"),
        set("l", "big"),
        set("e", "high"),
        (
            "session/prompt",
            json!({ "sessionId": "s", "prompt": [{ "type": "text", "text": "Go." }] }),
        ),
    ];
    let request = |(id, (method, params))| json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
    assert_eq!(received, (1..).zip(requests).map(request).collect::<Vec<_>>());
    assert_eq!(outcome.stop, Stop::Completed);
}

#[test]
fn without_options_the_mode_and_the_model_have_requests_of_their_own() {
    let state = json!({
        "sessionId": "s",
        "modes": { "availableModes": [{ "id": "yolo" }, { "id": "default" }] },
        "models": { "availableModels": [{ "modelId": "small" }] },
    });
    let refusal = json!({ "id": 4, "error": { "message": "No", "data": { "details": "never" } } });
    let greeting = reply(1, json!({ "protocolVersion": 1 }));
    let script = [READ, greeting, READ, reply(2, state), READ, reply(3, json!({})), READ, refusal];
    let Run { outcome, received, .. } = run(&script, |launch| launch.model = Some("big".into()));
    assert_eq!(received[1]["params"].get("_meta"), None);
    assert_eq!(
        [&received[2]["method"], &received[3]["method"]],
        ["session/set_mode", "session/set_model"]
    );
    assert_eq!(received[2]["params"], json!({ "sessionId": "s", "modeId": "default" }));
    assert_eq!(received[3]["params"], json!({ "sessionId": "s", "modelId": "big" }));
    let message = "it refuses the model `big` (No: never); it offers small";
    assert_eq!(outcome.stop, Stop::Failed(message.into()));
}

#[test]
fn unknown_kinds_and_malformed_fields_spoil_nothing_else() {
    let diff = json!({ "path": "b", "oldText": null, "newText": "new" });
    let Run { outcome, events, received } = turn(&[
        json!("a banner"),
        update("horoscope", json!({})),
        json!({ "method": "session/update" }),
        json!({ "id": "f", "method": "fs/read_text_file" }),
        READ,
        update("usage_update", json!({ "used": 30 })),
        update(
            "tool_call",
            json!({ "toolCallId": "1", "kind": "edit", "title": 5, "locations": [3, { "path": "a" }], "_meta": "x" }),
        ),
        update(
            "tool_call_update",
            json!({ "toolCallId": "1", "kind": null, "locations": [], "content": [false, diff], "status": "completed" }),
        ),
        update("tool_call_update", json!({ "toolCallId": "1", "status": "failed" })),
        update(
            "tool_call",
            json!({ "toolCallId": "2", "kind": "dance", "title": "t", "status": "twirling" }),
        ),
        update(
            "tool_call_update",
            json!({ "toolCallId": "2", "status": "failed", "rawOutput": "fell" }),
        ),
        say("1", "One"),
        say("2", "Two"),
        reply(
            3,
            json!({ "stopReason": "budget", "usage": { "inputTokens": 90, "outputTokens": 10, "totalTokens": "?" } }),
        ),
    ]);
    assert_eq!(
        events,
        [
            r#"call edit {"title":"an unnamed tool"}"#,
            r#"acted Edit ["a", "b"] Some("new")"#,
            r#"result "" false"#,
            r#"call dance {"title":"t"}"#,
            r#"result "Error: fell" true"#,
        ]
    );
    let error = json!({ "code": -32601, "message": "Method not found" });
    assert_eq!(received[3], json!({ "jsonrpc": "2.0", "id": "f", "error": error }));
    assert_eq!(
        (outcome.text.as_str(), outcome.usage.input, outcome.usage.output),
        ("One\n\nTwo", 90, 10)
    );
    assert_eq!(
        outcome.stop,
        Stop::Incomplete("the agent stopped at a limit of its own (budget)".into())
    );
}

#[test]
fn each_agents_way_of_naming_cairns_tools_is_recognised() {
    let codex = |server| json!({ "kind": "execute", "_meta": { "is_mcp_tool_call": true }, "rawInput": { "server": server, "tool": "read_file", "arguments": {} } });
    let gemini = |server| json!({ "title": "cairn_read_file", "_meta": { "gemini-cli": { "mcp": { "server_name": server, "tool_name": "read_file" } } } });
    for (mut call, is_cairns) in [
        (codex("cairn"), true),
        (codex("other"), false),
        (gemini("cairn"), true),
        (gemini("other"), false),
        (json!({ "name": "mcp__cairn__read_file" }), true),
        (json!({ "name": "Bash", "title": "mcp__cairn__read_file" }), false),
        (json!({ "title": "cairn_read_file" }), true),
        (json!({ "kind": "execute", "title": "cairn_read_file" }), false),
    ] {
        call["status"] = "completed".into();
        call["rawOutput"] = json!({ "result": { "content": [{ "text": "ok" }] } });
        let events = turn(&[update("tool_call", call.clone()), reply(3, json!({}))]).events;
        assert_eq!(events == ["call read_file {}", r#"result "ok" false"#], is_cairns, "{call}");
    }
}

#[test]
fn permission_is_given_once_and_a_refusal_ends_the_call() {
    let ask = |command: &str| {
        let options = ["allow_always", "allow_today", "reject_always", "allow_once"]
            .map(|kind| json!({ "optionId": kind, "kind": kind }));
        let call =
            json!({ "toolCallId": command, "kind": "execute", "rawInput": { "command": command } });
        json!({ "id": 0, "method": "session/request_permission", "params": { "toolCall": call, "options": options } })
    };
    let output = json!({ "terminal_output_delta": { "data": "a" } });
    let Run { events, received, .. } = turn(&[
        ask("ls"),
        READ,
        update("tool_call_update", json!({ "toolCallId": "ls", "_meta": output })),
        update(
            "tool_call_update",
            json!({ "toolCallId": "ls", "_meta": output, "status": "completed", "rawOutput": {} }),
        ),
        ask("rm"),
        READ,
        reply(3, json!({ "stopReason": "cancelled" })),
        READ,
        reply(4, json!({})),
    ]);
    let chosen = |id| json!({ "jsonrpc": "2.0", "id": 0, "result": { "outcome": { "outcome": "selected", "optionId": id } } });
    assert_eq!(received[3..5], [chosen("allow_once"), chosen("reject_always")]);
    assert_has(&received[5].to_string(), &["session/prompt", "not that"]);
    assert_eq!(
        [&events[2], &events[4]],
        [r#"result "aa" false"#, r#"result "Error: not that" true"#]
    );
}

#[test]
fn an_error_is_a_usage_limit_only_if_its_words_say_so() {
    let stop = |error| turn(&[json!({ "id": 3, "error": error })]).outcome.stop;
    assert_eq!(
        stop(json!({ "message": "Internal error", "data": "You've hit your limit" })),
        Stop::UsageLimit("it reported an error: Internal error: You've hit your limit".into())
    );
    assert_eq!(stop(json!("odd")), Stop::Failed("it reported an error: no reason given".into()));
}
