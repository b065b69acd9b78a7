//! `cairn mcp` as a process. The protocol is tested in the `mcp` crate.

use cairn_testkit::{Project, assert_has};
use serde_json::{Value, json};

use crate::{
    cairn, json,
    mcp_client::{Client, outcome, request, tool_call},
    run, shop,
};

#[test]
fn the_folder_the_flags_and_the_users_rules_decide_what_a_client_may_do() {
    let shop = shop();
    let mut client = Client::connect(cairn(&shop, &["-C", "../home", "mcp", "--read-only"]));
    let mut refusal =
        |tool, arguments| outcome(&client.ask(tool_call(tool, arguments))).unwrap_err();
    assert_has(&refusal("read_file", json!({ "path": "money.py" })), &["call bind_context"]);
    assert_has(
        &refusal("apply_edits", json!({ "path": "cart.py", "rewrite": "" })),
        &["may not write"],
    );

    let other = crate::shop();
    let mut client = Client::connect(cairn(&shop, &["mcp"]));
    let opening = tool_call("bind_context", json!({ "working_dirs": [other.root()] }));
    assert!(outcome(&client.ask(opening.clone())).is_err());
    run(&shop, &["-C", &other.root().display().to_string(), "mcp", "allow"]);
    assert!(outcome(&client.ask(opening)).is_ok());
    client.input = None;
    assert_eq!((client.line(), client.server.wait().unwrap().code()), (String::new(), Some(0)));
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
