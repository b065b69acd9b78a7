//! ACP agents, and a project's own settings for them. `scripts/interop` runs the real ones.

use cairn_testhost::fake_agent_command;

use crate::*;

#[test]
fn its_commands_wait_for_the_user_and_after_a_refusal_it_goes_on() {
    let rig = Rig::new();
    let id = rig.outside().attend(task("@run touch a\n@run touch b")).waiting().session_id;
    rig.respond(&id, "yes").waiting();
    assert_has(
        &rig.respond(&id, "no not that").completed().text,
        &["That was refused", "not that"],
    );
    assert!(rig.path("a").exists() && !rig.path("b").exists());
}

#[test]
fn a_role_holds_by_mode_by_permission_and_by_comparing_the_tree() {
    let rig = Rig::new();
    let user = rig.outside().approving();
    let explored = user.complete(in_role(Role::Explore, "@write a.txt"));
    assert_has(&explored.text, &["in mode plan", "may write nothing"]);
    let designed = user.complete(in_role(Role::Design, "@write a.md"));
    assert_has(&designed.text, &["only Markdown under docs/"]);
    let request = user.attend(in_role(Role::Explore, "@run touch a")).request();
    assert!(matches!(request, Request::Command { breaks_role: true, .. }));
    assert_eq!(rig.git(&["status", "--short"]), "");

    let sneaked = user.complete(in_role(Role::Design, "@sneak a.txt"));
    assert_has(&sneaked.warnings.concat(), &["a.txt changed", "someone else"]);
    let failed = user
        .attend(StartSession { role: Role::Explore, ..apart("@sneak b.txt") })
        .failed(&["b.txt changed", "cairn undo --session"]);
    rig.run(undo(&failed.session_id));
}

#[test]
fn it_can_be_steered_and_stopped_and_can_change_places_with_the_built_in_agent() {
    let rig = Rig::new();
    let id = rig.outside().detach("About tea\n@hang");
    rig.await_results(&id, 1);
    rig.run(steering(&id, "@hang"));
    assert_eq!(rig.await_results(&id, 2).len(), 2);
    assert_eq!(rig.stop(&id).status, Status::Cancelled);
    rig.set_model(&id, "local/a");
    assert_eq!(rig.send(&id, "@count tea"), "Heard 1 times");
    rig.set_model(&id, "agent:fake");
    let back = rig.send(&id, "And now?");
    assert_has(&back, &["<instructions>", "About tea", "Heard 1 times", "And now?"]);
}

#[test]
fn a_missing_agent_a_lapsed_login_and_a_crash_each_name_their_cause() {
    let rig = Rig::with_config(
        "[agents.gone]\ncommand = ['no-such-agent']\n[agents.broken]\ncommand = ['sh', '-c', 'echo bad flag >&2; exit 2']",
    );
    let on = |model| rig.user().with_model(model);
    on("agent:gone")
        .try_run(task("x"))
        .refused(&["`no-such-agent` is not on PATH", "[agents.gone]"]);
    on("agent:claud").try_run(task("x")).refused(&["did you mean `claude`?"]);
    on("agent:broken").attend(task("x")).failed(&["status 2", "  bad flag"]);
    rig.outside().attend(task("@lapse")).failed(&["login has lapsed", "  token expired yesterday"]);
    rig.outside()
        .attend(task("@crash"))
        .failed(&["ended unexpectedly, with status 7", "  out of cheese"]);
}

#[test]
fn an_agent_that_cannot_do_without_the_projects_files_starts_only_while_they_are_trusted() {
    for (agent, path) in
        [("agent:codex", ".codex/rules/a.rules"), ("agent:opencode", ".opencode/plugin/a.js")]
    {
        let rig = with_fake_profiles();
        let user = rig.user().with_model(agent);
        user.agent("Hello");
        rig.write(path, "one");
        let below = user.clone().approving().in_folder(rig.path("lib"));
        let paused = below.attend(task("Hello")).paused(&[path, "cairn trust"]);
        rig.trust().unwrap();
        rig.user().resume(&paused.session_id).completed();
        let id = user.complete(apart(&format!("@write {path}"))).session_id;
        rig.user().send(&id, "Again").waiting();
    }
}

#[test]
fn claude_code_runs_without_files_that_came_with_the_clone_and_with_those_that_git_ignores() {
    let rig = with_fake_profiles();
    let warnings = || rig.user().with_model("agent:claude").agent("Hello").warnings;
    rig.write(".gitignore", "*.local.json\n");
    rig.write(".claude/settings.local.json", "{}");
    assert!(warnings().is_empty());
    rig.write("lib/.claude/skills/a/SKILL.md", "x");
    rig.git(&["add", "-f", "lib", ".claude"]);
    assert_has(&warnings().concat(), &["runs without", "settings.local.json", "SKILL.md"]);
    rig.trust().unwrap();
    assert!(warnings().is_empty());
}

/// The fake agent stands in for each of the real ones.
fn with_fake_profiles() -> Rig {
    let command = fake_agent_command();
    let entry = |name| format!("[agents.{name}]\ncommand = {command}\nmode = 'default'\n");
    Rig::with_config(&["claude", "codex", "opencode"].map(entry).concat())
}
