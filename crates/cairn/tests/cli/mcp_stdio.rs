use cairn_testkit::Project;
use serde_json::{Value, json};

use crate::{
    cairn, json,
    mcp_client::{Client, outcome, request, tool_call},
    run, shop,
};

fn tools(client: &mut Client) -> Vec<Value> {
    client.ask(request("tools/list", json!({})))["result"]["tools"]
        .as_array()
        .expect("tools")
        .clone()
}

#[test]
fn the_tool_list_is_small_and_says_which_tools_write() {
    let shop = shop();
    let all = tools(&mut Client::connect(cairn(&shop, &["mcp"])));
    let tokens = cairn_context::count_tokens(&json!(all).to_string());
    assert!(all.len() == 21 && tokens < 7000, "{tokens} tokens");
    let having = |hint: &str| {
        all.iter()
            .filter(|it| it["annotations"][hint] == true)
            .map(|it| &it["name"])
            .collect::<Vec<_>>()
    };
    assert_eq!(
        having("readOnlyHint"),
        [
            "get_file_tree",
            "file_search",
            "read_file",
            "get_code_structure",
            "git",
            "oracle_utils",
            "history"
        ]
    );
    assert_eq!(
        having("destructiveHint"),
        ["apply_edits", "file_actions", "agent_run", "manage_worktree", "todos", "lessons"]
    );

    let mut reader = Client::connect(cairn(&shop, &["mcp", "--read-only"]));
    assert_eq!(tools(&mut reader).len(), 18);
    let refusal =
        outcome(&reader.ask(tool_call("apply_edits", json!({ "path": "cart.py", "rewrite": "" }))));
    assert!(refusal.unwrap_err().contains("may not write files"));
}

#[test]
fn the_server_outlives_every_bad_message() {
    let shop = shop();
    let mut client = Client::connect(cairn(&shop, &["mcp"]));
    for (tool, arguments, advice) in [
        ("read_file", json!({}), "`path` is missing"),
        ("read_file", json!({ "path": ["a"] }), "must be a string"),
        ("read_file", json!({ "path": "x".repeat(1 << 20) }), "no such file"),
        ("teleport", json!({}), "The tools are: context_builder"),
    ] {
        let refusal = outcome(&client.ask(tool_call(tool, arguments))).unwrap_err();
        assert!(refusal.contains(advice) && refusal.len() < 10_000, "{refusal}");
    }
    client.send("not JSON\n");
    for message in [
        request("no/such/method", json!({})),
        tool_call("read_file", json!([1])),
        json!({ "id": 1 }),
    ] {
        assert!(client.ask(message)["error"].is_object());
    }
    assert!(client.call("read_file", json!({ "path": "money.py" })).starts_with("def round_up"));
    client.input = None;
    assert_eq!((client.line(), client.server.wait().unwrap().code()), (String::new(), Some(0)));
}

#[test]
fn a_client_may_ask_what_the_server_is_before_it_greets_it() {
    let shop = shop();
    let mut client = Client::spawn(cairn(&shop, &["mcp"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    assert!(client.ask(request("server/discover", json!({ "_meta": meta })))["result"].is_object());
    assert_eq!(tools(&mut client.greet(json!({}))).len(), 21);
}

#[cfg(unix)]
#[test]
fn started_in_the_home_folder_it_works_in_the_clients_roots_or_in_none() {
    let shop = shop();
    let in_home = || cairn(&shop, &["-C", "../home", "mcp"]);
    let read = || tool_call("read_file", json!({ "path": "money.py" }));
    assert!(
        outcome(&Client::connect(in_home()).ask(read())).unwrap_err().contains("call bind_context")
    );

    let mut editor = Client::spawn(in_home()).greet(json!({ "roots": {} }));
    for (root, expected) in [(shop.root(), "def round_up"), (shop.path("lib"), "no such file")] {
        let question = editor.ask(read());
        assert_eq!(question["method"], "roots/list");
        let roots = json!({ "roots": [{ "uri": format!("file://{}", root.display()) }] });
        let reply = editor.ask(json!({ "jsonrpc": "2.0", "id": question["id"], "result": roots }));
        assert!(reply.to_string().contains(expected), "{reply}");
        editor.send(json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" }));
        editor.ask(request("ping", json!({})));
    }
}

#[test]
fn four_processes_that_edit_and_select_at_once_lose_nothing() {
    const ROUNDS: usize = 15;
    let project = Project::with(&[("log.txt", "END\n")]);
    let context = json(&project, &["call", "bind_context"])["context_id"].clone();
    std::thread::scope(|scope| {
        for worker in 0..4 {
            let (project, context) = (&project, &context);
            scope.spawn(move || {
                let mut client = Client::connect(cairn(project, &["mcp"]));
                client.call("bind_context", json!({ "context_id": context }));
                for round in 0..ROUNDS {
                    let name = format!("{worker}-{round}.txt");
                    client.call("apply_edits", json!({ "path": "log.txt", "search": "END", "replace": format!("{name}\nEND") }));
                    client.call("file_actions", json!({ "action": "create", "path": name, "content": "x" }));
                    client.call("manage_selection", json!({ "op": "remove", "paths": [name] }));
                    client.call("manage_selection", json!({ "op": "add", "paths": [name] }));
                    client.call("prompt", json!({ "op": "append", "text": name }));
                }
            });
        }
    });
    let count = |reply: Value, list: &str| reply[list].as_array().unwrap().len();
    let counts = [
        String::from_utf8(project.read("log.txt")).unwrap().matches(".txt").count(),
        run(&project, &["select", "prompt"]).stdout.matches(".txt").count(),
        count(json(&project, &["select", "remove", "log.txt"]), "files"),
        count(json(&project, &["undo", "--list", "999"]), "changes") / 2,
    ];
    assert_eq!(counts, [4 * ROUNDS; 4]);
}

#[cfg(unix)]
mod with_a_git_that_hangs {
    use std::{fs, os::unix::fs::PermissionsExt, process::Stdio, time::Duration};

    use super::*;

    /// Starts a call and waits for two notices of progress. Gives the id of git's process.
    fn start_call(project: &Project, mut command: std::process::Command) -> (Client, String) {
        let (git, note) = (project.home().join("git"), project.home().join("pid"));
        project.write(&git, format!("#!/bin/sh\necho $$ > '{}'\nexec sleep 600\n", note.display()));
        fs::set_permissions(&git, PermissionsExt::from_mode(0o755)).expect("a mode");
        command.env("PATH", format!("{}:/usr/bin:/bin", project.home().display()));
        let mut client = Client::connect(command);
        let call = json!({ "name": "git", "arguments": { "op": "status" }, "_meta": { "progressToken": "p" } });
        let [first, second] = [client.ask(request("tools/call", call)), client.receive()]
            .map(|it| it["params"].clone());
        assert!(
            first["progressToken"] == "p"
                && first["progress"].as_f64() < second["progress"].as_f64()
        );
        (client, fs::read_to_string(note).expect("git has started").trim().to_owned())
    }

    fn assert_ends(project: &Project, process: &str) {
        let is_there = || {
            project
                .command("sh")
                .args(["-c", &format!("kill -0 {process}")])
                .output()
                .expect("sh")
                .status
                .success()
        };
        let mut waits = (0..600).map(|_| std::thread::sleep(Duration::from_millis(50)));
        assert!(waits.any(|()| !is_there()), "process {process} was left behind");
    }

    #[test]
    fn progress_is_reported_and_cancelling_ends_the_work() {
        let shop = shop();
        let (mut client, git) = start_call(&shop, cairn(&shop, &["mcp"]));
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }));
        assert_ends(&shop, &git);
        client.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "ping" }));
        let answer =
            std::iter::repeat_with(|| client.receive()).find(|message| message.get("id").is_some());
        assert_eq!(answer.unwrap()["id"], 2);
    }

    #[test]
    fn closing_stdin_ends_the_server_and_its_children() {
        let shop = shop();
        let (mut client, git) = start_call(&shop, cairn(&shop, &["mcp"]));
        client.input = None;
        assert_eq!(client.server.wait().unwrap().code(), Some(0));
        assert_ends(&shop, &git);
    }

    #[test]
    fn killing_the_parent_ends_them_too_though_stdin_stays_open() {
        let shop = shop();
        let mut parent = shop.command("sh");
        parent
            .args(["-c", "\"$0\" mcp; exit", env!("CARGO_BIN_EXE_cairn")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let (mut client, git) = start_call(&shop, parent);
        client.server.kill().unwrap();
        assert_ends(&shop, &git);
        assert!((0..60).any(|_| client.line().is_empty()));
    }
}

#[test]
fn a_client_opens_another_repository_only_as_its_root_or_with_the_users_consent() {
    let (project, other) = (shop(), shop());
    let opening = tool_call("bind_context", json!({ "working_dirs": [other.root()] }));
    let answer = |client: &mut Client, method: &str, result: serde_json::Value| {
        let question = client.ask(opening.clone());
        assert_eq!(question["method"], method);
        outcome(&client.ask(json!({ "jsonrpc": "2.0", "id": question["id"], "result": result })))
    };
    let start = |capabilities| Client::spawn(cairn(&project, &["mcp"])).greet(capabilities);
    let roots = |folder: std::path::PathBuf| json!({ "roots": [{ "uri": format!("file://{}", folder.display()) }] });
    assert!(
        answer(&mut start(json!({ "roots": {} })), "roots/list", roots(project.root())).is_err()
    );
    assert!(answer(&mut start(json!({ "roots": {} })), "roots/list", roots(other.root())).is_ok());
    let mut asking = start(json!({ "elicitation": {} }));
    assert!(answer(&mut asking, "elicitation/create", json!({ "action": "decline" })).is_err());
    assert!(
        answer(&mut asking, "elicitation/create", json!({ "action": "accept", "content": {} }))
            .is_ok()
    );

    let mut plain = start(json!({}));
    cairn_testkit::assert_has(
        &outcome(&plain.ask(opening.clone())).unwrap_err(),
        &["cairn mcp allow"],
    );
    let there = other.root().display().to_string();
    crate::run(&project, &["-C", &there, "mcp", "allow"]);
    assert!(outcome(&plain.ask(opening.clone())).is_ok());
    crate::run(&project, &["-C", &there, "rules", "remove", "MCP"]);
    assert!(outcome(&start(json!({})).ask(opening)).is_err());
}

#[test]
fn a_client_of_the_newest_protocol_is_asked_for_consent_in_the_reply() {
    let (project, other) = (shop(), shop());
    let mut client = Client::spawn(cairn(&project, &["mcp"]));
    let mut opening = tool_call("bind_context", json!({ "working_dirs": [other.root()] }));
    opening["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "tester", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
    });
    let reply = client.ask(opening.clone());
    let (key, question) = reply["result"]["inputRequests"]
        .as_object()
        .and_then(|it| it.iter().next())
        .expect("a question");
    assert_eq!(question["method"], "elicitation/create");
    opening["params"]["inputResponses"] = json!({ key: { "action": "accept", "content": {} } });
    assert!(outcome(&client.ask(opening)).is_ok());
}
