//! A project's own settings for outside agents. `scripts/interop` has the real agents load them.

use super::*;

/// The fake agent stands in for each of them.
fn rig() -> Rig {
    let program = std::env::current_exe().expect("a path");
    let command = json!([
        program,
        "--exact",
        "sessions::outside::be_the_fake_agent",
        "--ignored",
        "--nocapture"
    ]);
    let entry = |name| format!("[agents.{name}]\ncommand = {command}\nmode = 'default'\n");
    Rig::with_config(&["claude", "codex", "opencode"].map(entry).concat())
}

#[test]
fn an_agent_that_cannot_do_without_the_projects_files_starts_only_while_they_are_trusted() {
    for (agent, path) in
        [("agent:codex", ".codex/rules/a.rules"), ("agent:opencode", ".opencode/plugin/a.js")]
    {
        let rig = rig();
        rig.agent(&["--model", agent], "Hello");
        rig.write(path, "one");
        let paused = rig.ends(3, &["-C", "lib", "agent", "--model", agent, "--yes", "Hello"]);
        assert_has(&text(&paused["reason"]), &[path, "cairn trust"]);
        run(&rig, &["trust", "--yes"]);
        rig.ends(0, &["sessions", "resume", &id_of(&paused)]);
        let (id, _) = rig.agent(&["--model", agent, "--worktree"], &format!("@write {path}"));
        rig.ends(3, &["sessions", "send", &id, "Again"]);
    }
}

#[test]
fn claude_code_runs_without_files_that_came_with_the_clone_and_with_those_that_git_ignores() {
    let rig = rig();
    let warnings =
        || rig.ends(0, &["agent", "--model", "agent:claude", "Hello"])["warnings"].to_string();
    rig.write(".gitignore", "*.local.json\n");
    rig.write(".claude/settings.local.json", "{}");
    assert_eq!(warnings(), "[]");
    rig.write("lib/.claude/skills/a/SKILL.md", "x");
    rig.git(&["add", "-f", "lib", ".claude"]);
    assert_has(&warnings(), &["runs without", "settings.local.json", "SKILL.md"]);
    run(&rig, &["trust", "--yes"]);
    assert_eq!(warnings(), "[]");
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
