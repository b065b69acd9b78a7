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

#[test]
fn an_installed_server_does_not_start_below_an_agent_that_cairn_has_started() {
    let rig = Rig::new();
    let program = env!("CARGO_BIN_EXE_cairn");
    let task = format!("@run env -i HOME=$HOME PATH=$PATH {program} mcp </dev/null 2>~/said");
    rig.agent(&["--model", "agent:fake", "--yes"], &task);
    assert_has(
        &String::from_utf8_lossy(&rig.read(rig.home().join("said"))),
        &["session's own server"],
    );
}
