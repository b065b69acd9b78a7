//! ACP agents. `scripts/interop` runs the real ones.

use std::os::unix::fs::PermissionsExt;

use super::*;

const FAKE: [&str; 2] = ["--model", "agent:fake"];

#[test]
#[ignore = "no test: the others start this program again, to be their agent"]
fn be_the_fake_agent() {
    cairn_testkit::acp_agent();
}

#[test]
fn an_outside_agent_has_cairns_tools_as_its_session_and_its_reads_join_the_selection() {
    let rig = Rig::new();
    let (id, said) = rig.agent(
        &FAKE,
        "@read money.py\n@read ../elsewhere\n@write new.txt\n@tool manage_selection {}",
    );
    assert_has(&said, &["money.py", "new.txt"]);
    assert!(rig.show(&id)["tokens"] == 100 && !rig.show(&id).to_string().contains("replayed"));
    assert_eq!(
        run(&rig, &["sessions", "send", &id, "Again"]).stdout,
        "Heard in mode default: Again\n"
    );
    run(&rig, &["undo", "--session", &id]);
    assert!(!rig.path("new.txt").exists());
}

#[test]
fn its_commands_wait_for_the_user_and_after_a_refusal_it_goes_on() {
    let rig = Rig::new();
    let id = id_of(&rig.ends(3, &["agent", FAKE[0], FAKE[1], "@run touch a\n@run touch b"]));
    rig.ends(3, &["sessions", "respond", &id, "yes"]);
    assert_has(
        &text(&rig.ends(0, &["sessions", "respond", &id, "no", "not that"])["text"]),
        &["That was refused", "not that"],
    );
    assert!(rig.path("a").exists() && !rig.path("b").exists());
}

#[test]
fn a_role_holds_by_mode_by_permission_and_by_comparing_the_tree() {
    let rig = Rig::new();
    let as_role = |role| ["agent", FAKE[0], FAKE[1], "--yes", "--role", role];
    let end = |status, role, rest: &[&str]| rig.ends(status, &[&as_role(role)[..], rest].concat());
    assert_has(
        &text(&end(0, "explore", &["@write a.txt"])["text"]),
        &["in mode plan", "may write nothing"],
    );
    assert_has(&text(&end(0, "design", &["@write a.md"])["text"]), &["only Markdown under docs/"]);
    assert_eq!(end(3, "explore", &["@run touch a"])["interactions"][0]["breaks_role"], true);
    assert_eq!(rig.git(&["status", "--short"]), "");

    assert_has(
        &end(0, "design", &["@sneak a.txt"])["warnings"].to_string(),
        &["a.txt changed", "someone else"],
    );
    let failed = end(1, "explore", &["--worktree", "@sneak b.txt"]);
    assert_has(&text(&failed["reason"]), &["b.txt changed", "cairn undo --session"]);
    run(&rig, &["undo", "--session", &id_of(&failed)]);
}

#[test]
fn it_can_be_steered_and_stopped_and_can_change_places_with_the_built_in_agent() {
    let rig = Rig::new();
    let id = rig.detach(&FAKE, "About tea\n@hang");
    eventually(|| rig.results(&id).pop());
    run(&rig, &["sessions", "steer", &id, "@hang"]);
    eventually(|| (rig.results(&id).len() == 2).then_some(()));
    assert_eq!(rig.ends(0, &["sessions", "stop", &id])["status"], "cancelled");
    assert_eq!(
        run(&rig, &["sessions", "send", &id, "--model", "local/a", "@count tea"]).stdout,
        "Heard 1 times\n"
    );
    let back = run(&rig, &["sessions", "send", &id, FAKE[0], FAKE[1], "And now?"]).stdout;
    assert_has(&back, &["<instructions>", "About tea", "Heard 1 times", "And now?"]);
}

#[test]
fn a_missing_agent_a_lapsed_login_and_a_crash_each_name_their_cause() {
    let rig = Rig::with_config(
        "[agents.gone]\ncommand = ['no-such-agent']\n[agents.broken]\ncommand = ['sh', '-c', 'echo bad flag >&2; exit 2']",
    );
    let start = |model, task| ["agent", "--model", model, task];
    rig.refuses(1, &start("agent:gone", "x"), &["`no-such-agent` is not on PATH", "[agents.gone]"]);
    rig.refuses(1, &start("agent:claud", "x"), &["did you mean `claude`?"]);
    rig.refuses(1, &start("agent:broken", "x"), &["status 2", "  bad flag"]);
    rig.refuses(
        1,
        &start("agent:fake", "@lapse"),
        &["login has lapsed", "  token expired yesterday"],
    );
    rig.refuses(
        1,
        &start("agent:fake", "@crash"),
        &["ended unexpectedly, with status 7", "  out of cheese"],
    );
}

#[test]
fn it_can_be_the_oracle_with_no_engine_and_no_leave_to_act() {
    let rig = Rig::with_config("oracle = ['agent:fake']");
    assert_has(
        &run(&rig, &["ask", "--file", "money.py", "Why?"]).stdout,
        &["in mode plan", "def round_up", "Why?"],
    );
    assert_has(
        &run(&rig, &["ask", "--file", "money.py", "@run touch ~/x"]).stdout,
        &["That was refused"],
    );
    assert!(rig.engine().is_none() && !rig.home().join("x").exists());
}

#[test]
fn setup_offers_the_adapter_for_a_plain_claude_and_warns_of_a_key() {
    let project = shop();
    let bin = project.home().join("bin");
    let npm = "#!/bin/sh\nPATH=/usr/bin:/bin; eval \"to=\\${$(($# - 1))}/node_modules/.bin\"; mkdir -p $to; echo \"$@\" > $to/claude-agent-acp; chmod +x $to/*";
    for (name, script) in [("claude", "#!/bin/sh"), ("npm", npm)] {
        project.write(bin.join(name), script);
        std::fs::set_permissions(bin.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let attempt = |arguments: &[&str]| {
        let mut command = cairn(&project, arguments);
        command.env("PATH", &bin).env("ANTHROPIC_AUTH_TOKEN", "x");
        finish(command, b"")
    };
    assert_has(
        &attempt(&["ask", "--model", "agent:claude", "x"]).stderr,
        &["`cairn setup --model agent:claude` installs it"],
    );
    assert_eq!(attempt(&["setup", "--no-local", "--model", "agent:claude"]).status, Some(3));
    let done = attempt(&["setup", "--no-local", "--yes"]);
    assert_has(
        &(done.stdout + &done.stderr),
        &["Oracle: agent:claude", "warning: ANTHROPIC_AUTH_TOKEN is set"],
    );
    let installed =
        project.read(project.home().join("cairn/data/adapters/node_modules/.bin/claude-agent-acp"));
    assert_has(
        &String::from_utf8_lossy(&installed),
        &["--ignore-scripts", "@agentclientprotocol/claude-agent-acp@"],
    );
}

#[test]
fn the_server_that_an_agent_starts_for_discovery_has_only_discoverys_tools() {
    let mut command = cairn(&shop(), &["mcp", "--no-root"]);
    let discovery =
        json!(["discovery 1", { "Discovery": { "budget": 1000, "is_numbered": false } }]);
    command.current_dir("/").env("CAIRN_DISCOVERY", discovery.to_string());
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    let tools = crate::mcp_client::Client::connect(command).ask(list)["result"]["tools"].take();
    assert_eq!(tools.as_array().map(Vec::len), Some(6));
}
