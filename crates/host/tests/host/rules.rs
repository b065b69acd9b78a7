//! Rules for commands.

use cairn_host::operations::rules::{ListRules, RemoveRule};

use crate::*;

impl Rig {
    /// Each rule that allows something, as its kind and its text.
    pub(crate) fn rules(&self) -> Vec<String> {
        let allowing = self.run(ListRules).into_iter().filter(|it| it.allows);
        allowing.map(|it| format!("{} {}", it.kind.name(), it.text)).collect()
    }
}

#[test]
fn always_allows_those_leading_words_in_this_project_until_the_rule_is_removed() {
    let rig = Rig::new();
    let script = shell("git log -1 | cat") + &shell("git log -2") + &shell("git status");
    let asked = rig.user().attend(task(&script)).waiting();
    assert_eq!(asked.interactions[0].always, ["git log", "cat"]);
    let next = rig.respond(&asked.session_id, "always").request();
    assert!(matches!(next, Request::Command { command, .. } if command == "git status"));
    assert_eq!(rig.rules(), ["command cat", "command git log"]);
    rig.user().in_folder(rig.path("lib")).agent(&shell("git log && cat notes.txt"));
    for command in ["git log > log", "cat $(git log)", "git log; touch x"] {
        rig.waiting_agent(&shell(command));
    }
    let other = shop();
    rig.user().in_folder(other.root()).attend(task(&shell("git log"))).waiting();
    rig.try_run(RemoveRule { text: "git lg".into() }).refused(&["git log"]);
    rig.run(RemoveRule { text: "git log".into() });
    rig.waiting_agent(&shell("git log"));
}

#[test]
fn the_configs_rules_answer_every_agent_and_a_denial_wins_over_all() {
    let rig = Rig::with_config("[commands]\nallow = ['touch', 'git']\ndeny = ['git tag']");
    rig.write(".cairn/config.toml", "[commands]\nallow = ['mkdir']\ndeny = ['rm']");
    rig.waiting_agent(&shell("mkdir d"));
    rig.trust().unwrap();
    rig.agent(&shell("mkdir d && touch d/a"));
    rig.outside().agent("@run touch d/b\n@run git tag outside");
    assert!(rig.path("d/a").exists() && rig.path("d/b").exists() && rig.git(&["tag"]).is_empty());
    let script = shell("true; git -C . tag x")
        + &call("shell", json!({ "command": "rm cart.py", "outside_sandbox": "x" }));
    for id in [rig.approved_agent(&script), rig.user().complete(apart(&script)).session_id] {
        assert_has(&rig.results(&id).concat(), &["denies `git tag`", "denies `rm`"]);
    }
    rig.try_run(RemoveRule { text: "touch".into() }).refused(&["in the config"]);
    rig.write(".cairn/config.toml", "commands.allow = ['make; make install']");
    rig.trust().refused(&["commands.allow", "leading words"]);
}

#[test]
fn a_commit_in_a_worktree_is_not_pushed_before_the_users_work_is_out_of_it() {
    let rig = Rig::new();
    rig.write("money.py", "uncommitted\n");
    let (id, ..) = rig.work_apart(&shell("git commit -am x && git push"));
    assert_has(&rig.results(&id)[0], &["push in a command of its own"]);
}
