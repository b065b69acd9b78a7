use std::{thread, time::Instant};

use cairn_host::operations::sessions::managing::DeleteSession;

use crate::*;

fn server(rig: &Rig, name: &str, mode: &str, rest: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_server.py");
    // A version manager's shim needs the real home folder.
    let python = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output();
    let python = String::from_utf8(python.expect("Python").stdout).expect("a path");
    let command = json!([python.trim(), script, rig.home().join("log"), mode]);
    format!("[mcp_servers.{name}]\ncommand = {command}\n{rest}\n")
}

fn rig_with(rest: &str) -> Rig {
    let rig = Rig::new();
    rig.configure(&server(&rig, "own", "", rest));
    rig
}

fn tool(name: &str) -> String {
    call(&format!("mcp__own__{name}"), json!({}))
}

fn log(rig: &Rig) -> String {
    fs::read_to_string(rig.home().join("log")).unwrap_or_default()
}

fn offered(rig: &Rig) -> String {
    rig.server.requests().last().expect("a request").body["tools"].to_string()
}

#[test]
fn each_call_asks_even_with_yes_unless_the_config_allows_its_tool() {
    let rig = rig_with("allow = ['look']");
    let change = call("mcp__own__change", json!({ "path": rig.path("made.txt") }));
    let asked = rig.yes().attend(task(&(tool("look") + &change + &change)));
    let id = asked.session_id.clone();
    assert!(
        matches!(asked.request(), Request::ServerTool { server, tool, arguments } if server == "own" && tool == "change" && arguments.contains("made.txt"))
    );
    assert_lacks(&log(&rig), &["change"]);
    rig.yes().respond(&id, "yes").waiting();
    rig.yes().respond(&id, "no").completed();
    assert_eq!(log(&rig).matches("change").count(), 1);
    rig.run(undo_all(&id));
    assert!(!rig.path("made.txt").exists());
    assert_has(&offered(&rig), &[r#""items":{"type":"array","items":{}}"#, "mcp__own__odd_name_"]);
    assert_lacks(&offered(&rig), &["anyOf"]);
}

#[test]
fn a_role_that_cannot_write_has_only_tools_that_are_allowed_and_only_read() {
    let explore = |rig: &Rig| {
        let script = tool("look") + &tool("change") + &tool("peek");
        rig.yes()
            .attend(StartSession { role: Role::Explore, ..task(&script) })
            .completed()
            .session_id
    };
    let rig = rig_with("allow = ['look', 'change']");
    let results = rig.results(&explore(&rig));
    assert_has(&results[0], &["call 1"]);
    assert!(results[1..].iter().all(|it| it.contains("you have no tool")), "{results:?}");
    assert_eq!(offered(&rig).matches("mcp__own__").count(), 1);
    let rig = rig_with("");
    explore(&rig);
    assert_eq!(log(&rig), "");
}

#[test]
fn a_server_that_hangs_dies_or_cannot_start_does_not_stop_the_session() {
    let rig = Rig::new();
    let lacking = "[mcp_servers.lacking]\nurl = 'http://127.0.0.1:1/${NOT_SET}'\n[mcp_servers.far]\nurl = 'http://127.0.0.1:1/k3y'\n";
    rig.configure(
        &(server(&rig, "own", "", "allow = ['*']\ntimeout = 3")
            + &server(&rig, "bad", "broken", "")
            + lacking),
    );
    let report = rig.user().agent(&(tool("hang") + &tool("die") + &tool("look")));
    let results = rig.results(&report.session_id);
    assert_has(&results[0], &["did not answer within 3 s"]);
    assert_has(&results[1], &["ended during the call", "out of luck"]);
    assert_has(&results[2], &["call 1"]);
    let warnings = report.warnings.concat();
    assert_has(
        &warnings,
        &["server bad", "no such database", "variable NOT_SET", "far, which cannot be reached"],
    );
    assert_lacks(&warnings, &["k3y"]);
}

#[test]
fn a_server_keeps_its_state_between_turns_and_ends_with_its_session() {
    let rig = rig_with("allow = ['*']\nenv.OWN_TOKEN = '${GIVEN}'");
    let user = rig.user().with_environment(|it| {
        it.variables.extend(
            [("GIVEN", "quince-jelly"), ("OPENAI_API_KEY", "sk-mine")]
                .map(|it| (it.0.into(), it.1.into())),
        );
    });
    let id = user.agent(&tool("look")).session_id;
    let text = user.send(&id, &tool("look")).completed().text;
    assert_has(&text, &["call 2", "cache/servers", "', None]"]);
    assert_lacks(&text, &["quince-jelly"]);
    user.send(&id, &tool("picture")).completed();
    assert_has(
        &rig.server.requests().last().unwrap().body.to_string(),
        &["data:image/png;base64,"],
    );
    let pid = log(&rig).lines().next().unwrap().replace("started ", "");
    assert!(rig.is_alive(&pid));
    rig.run(DeleteSession { id: id.to_string() });
    let deleted = Instant::now();
    while rig.is_alive(&pid) {
        assert!(deleted.elapsed() < cairn_testkit::WAIT_TIMEOUT, "the server is still running");
        thread::yield_now();
    }
}

#[test]
fn a_projects_server_needs_trust_and_gets_nothing_of_the_users_entry() {
    let rig = Rig::new();
    rig.configure("[mcp_servers.own]\nenabled = false\nenv.OWN_TOKEN = 'short'");
    rig.write(".cairn/config.toml", server(&rig, "own", "", "allow = ['look']"));
    assert_has(&rig.user().agent(&tool("look")).text, &["you have no tool"]);
    assert_eq!(log(&rig), "");
    rig.trust().unwrap();
    assert_has(
        &rig.user().agent(&tool("look")).text,
        &[&format!("in {} with [None", rig.root().display())],
    );
}

#[test]
fn a_large_servers_tools_are_described_only_when_they_are_asked_for() {
    let rig = Rig::new();
    rig.configure(&server(&rig, "own", "large", "allow = ['*']"));
    let more = call("more_tools", json!({ "names": ["mcp__own__more_7"] }));
    assert_has(&rig.user().agent(&(more + &tool("more_7"))).text, &["call 1"]);
    assert_eq!(offered(&rig).matches("\"name\":\"mcp__own__").count(), 1);
    assert_has(&offered(&rig), &["more_6 more_8"]);
}

#[test]
fn no_call_reaches_a_secret_file_or_a_tool_that_is_turned_off() {
    let rig =
        rig_with("allow = ['*']\nenabled_tools = ['change', 'look']\ndisabled_tools = ['look']");
    rig.write(".env", "TOKEN=quince\n");
    let change = |arguments| call("mcp__own__change", arguments);
    let script = change(json!({ "path": rig.path(".env") }))
        + &change(json!({ "paths": [".env"] }))
        + &tool("look");
    let results = rig.results(&rig.agent(&script));
    assert!(results[..2].iter().all(|it| it.contains("is a secret file")), "{results:?}");
    assert_has(&results[2], &["you have no tool"]);
    assert_eq!(rig.text_of(".env"), "TOKEN=quince\n");
    assert_eq!(offered(&rig).matches("mcp__own__").count(), 1);
}
