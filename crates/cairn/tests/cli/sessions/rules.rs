//! Rules for commands, and what a question says.

use super::*;

fn rules(rig: &Rig) -> String {
    run(rig, &["rules"]).stdout
}

#[test]
fn always_allows_those_leading_words_in_this_project_until_the_rule_is_removed() {
    let rig = Rig::new();
    let asked = rig.ends(
        3,
        &["agent", &(shell("git log -1 | cat") + &shell("git log -2") + &shell("git status"))],
    );
    assert_eq!(asked["interactions"][0]["always"], json!(["git log", "cat"]));
    let next = rig.ends(3, &["sessions", "respond", &id_of(&asked), "always"]);
    assert_eq!(next["interactions"][0]["command"], "git status");
    assert_eq!(rules(&rig), "allow  command  cat\nallow  command  git log\n");
    rig.ends(0, &["-C", "lib", "agent", &shell("git log && cat notes.txt")]);
    for command in ["git log > log", "cat $(git log)", "git log; touch x"] {
        rig.ends(3, &["agent", &shell(command)]);
    }
    let other = shop();
    rig.ends(3, &["-C", &other.root().to_string_lossy(), "agent", &shell("git log")]);
    rig.refuses(1, &["rules", "remove", "git", "lg"], &["git log"]);
    run(&rig, &["rules", "remove", "git", "log"]);
    rig.ends(3, &["agent", &shell("git log")]);
}

#[test]
fn the_configs_rules_answer_every_agent_and_a_denial_wins_over_all() {
    let rig = Rig::with_config("[commands]\nallow = ['touch', 'git']\ndeny = ['git tag']");
    rig.write(".cairn/config.toml", "[commands]\nallow = ['mkdir']\ndeny = ['rm']");
    rig.ends(3, &["agent", &shell("mkdir d")]);
    run(&rig, &["trust", "--yes"]);
    rig.agent(&[], &shell("mkdir d && touch d/a"));
    rig.agent(&["--model", "agent:fake"], "@run touch d/b\n@run git tag outside");
    assert!(rig.path("d/a").exists() && rig.path("d/b").exists() && rig.git(&["tag"]).is_empty());
    for flags in [&["--yes"][..], &["--worktree"]] {
        let escape = call("shell", json!({ "command": "rm cart.py", "outside_sandbox": "x" }));
        let (id, _) = rig.agent(flags, &(shell("true; git -C . tag x") + &escape));
        assert_has(&rig.results(&id).concat(), &["denies `git tag`", "denies `rm`"]);
    }
    rig.refuses(1, &["rules", "remove", "touch"], &["in the config"]);
    rig.write(".cairn/config.toml", "commands.allow = ['make; make install']");
    rig.refuses(1, &["trust", "--yes"], &["commands.allow", "leading words"]);
}

#[test]
fn a_commit_in_a_worktree_is_not_pushed_before_the_users_work_is_out_of_it() {
    let rig = Rig::new();
    rig.write("money.py", "uncommitted\n");
    let (id, ..) = rig.work_apart(&shell("git commit -am x && git push"));
    assert_has(&rig.results(&id)[0], &["push in a command of its own"]);
}

#[test]
fn a_question_names_its_project_worktree_and_step() {
    let rig = Rig::without_sandbox();
    rig.add_workflow(
        "fix",
        "---\nsteps: [{ id: mend, agent: engineer, worktree: true, prompt: $ARGUMENTS }]\n---",
    );
    let outcome = rig.attempt(&["fix", &shell("make all")]);
    let name = text(&json(&rig, &["worktrees"])["worktrees"][0]["name"]);
    let place = format!("(project, worktree {name}, step ");
    assert_has(&outcome.stderr, &[&place, "mend", "No full sandbox", "`always` allows `make all`"]);
}
