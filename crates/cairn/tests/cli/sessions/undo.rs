use super::*;

fn without_git(rig: &Rig) -> Vec<(std::path::PathBuf, String)> {
    rig.files().into_iter().filter(|(path, _)| !path.starts_with(".git")).collect()
}

#[test]
fn undo_takes_back_what_commands_did_and_leaves_git_as_it_was() {
    let files = [
        (".gitattributes", "* text=auto\n"),
        (".gitignore", ".env\n"),
        ("a.txt", "a\n"),
        ("lib/b.txt", "b\n"),
        ("run.sh", "x\n"),
    ];
    for (project, is_git) in [(Project::in_git(&files), true), (Project::with(&files), false)] {
        let rig = Rig::around(project, "");
        rig.write("a.txt", "the user's\r\nlines\r\n");
        rig.write("un tracked\n.txt", "u");
        rig.write(".env", "kept");
        let git = || {
            is_git.then(|| {
                (rig.git(&["log", "--all", "--oneline"]), rig.git(&["ls-files", "--stage"]))
            })
        };
        let before = (without_git(&rig), git());
        let script = "printf 'more\\r\\n' >> a.txt; rm -r lib un*; echo file > lib; chmod +x run.sh; mkdir -p new/deep; ln -s a.txt new/deep/link; : > .gitignore";
        let (id, _) = rig.agent(&["--yes"], &(shell(script) + &create("made.py", "x")));
        let after = without_git(&rig);
        let undone = json(&rig, &["undo", "--session", &id]);
        assert_eq!((without_git(&rig), git()), before);
        rig.refuses(&["undo", "--session", &id], &["nothing that can be undone"]);
        run(&rig, &["undo", &undone["change_id"].to_string()]);
        assert_eq!(without_git(&rig), after);
    }
}

#[test]
fn later_work_is_kept_and_a_clash_with_it_touches_nothing() {
    let rig = Rig::new();
    let (id, _) = rig.agent(&[], &create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\n"));
    run(&rig, &["sessions", "send", &id, &create("second.txt", "x")]);
    run(&rig, &["undo", "--session", &id, "--last-turn"]);
    assert!(!rig.path("second.txt").exists());
    rig.write("lib/notes.txt", "One\ntwo\nthree\nfour\nFIVE\n");
    rig.refuses(&["undo", "--session", &id], &["lib/notes.txt", "nothing was touched"]);
    rig.write("lib/notes.txt", "ONE\ntwo\nthree\nfour\nFIVE\n");
    run(&rig, &["undo", "--session", &id]);
    assert_eq!(rig.text_of("lib/notes.txt"), "one\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(run(&rig, &["sessions", "send", &id, "@say ok"]).stdout, "ok\n");
    assert_has(
        crate::models::sent_to(&rig.server, "a").last().unwrap(),
        &["has undone your changes to lib/notes.txt"],
    );
}

#[test]
fn a_parents_undo_covers_its_children_on_the_same_lines() {
    let rig = Rig::new();
    let child = call("agent_run", json!({ "message": create("money.py", "child\n") }));
    let task = create("money.py", "parent\n") + &child + &shell("echo again > money.py");
    let (id, _) = rig.agent(&["--yes"], &task);
    run(&rig, &["undo", "--session", &id]);
    assert_eq!(rig.git(&["status", "--short"]), "");
}

#[test]
fn two_editors_in_one_checkout_are_warned_of_and_undo_then_asks() {
    let rig = Rig::new();
    let first = rig.detach(&[], &(create("first.txt", "x") + "@hang"));
    rig.await_requests(2);
    rig.refuses(&["undo", "--session", &first], &["is at work"]);
    assert_eq!(run(&rig, &["agent", "-q", "--role", "explore", "@say ok"]).stderr, "");
    assert_has(
        &run(&rig, &["agent", "-q", &create("second.txt", "x")]).stderr,
        &["warning:", &first],
    );
    run(&rig, &["sessions", "stop", &first]);
    rig.refuses(&["undo", "--session", &first], &["first.txt, second.txt", "--yes"]);
    run(&rig, &["undo", "--session", &first, "--yes"]);
    assert!(!rig.path("first.txt").exists());
}

#[test]
fn line_ends_come_back_as_they_were_whatever_git_would_do() {
    for (setting, before, script) in [
        ("false", "a\nb\n", r"printf 'a\r\nb\r\n' > f.txt"),
        ("false", "a\r\nb\r\n", r"printf 'a\nb\n' > f.txt"),
        ("true", "a\nb\n", "echo c >> f.txt"),
        ("input", "a\r\nb\r\n", r"printf 'c\r\n' >> f.txt"),
    ] {
        let rig = Rig::new();
        rig.git(&["config", "core.autocrlf", setting]);
        rig.write("f.txt", before);
        run(&rig, &["undo", "--session", &rig.agent(&["--yes"], &shell(script)).0]);
        assert_eq!(rig.text_of("f.txt"), before, "{setting} {script}");
    }
}

#[test]
fn what_git_was_not_shown_is_neither_missed_nor_deleted() {
    let rig = Rig::new();
    [(".gitignore", ".env\n"), (".env", "e"), ("v/x", "x"), ("money.py", "local")]
        .iter()
        .for_each(|(path, text)| rig.write(path, text));
    rig.git(&["update-index", "--skip-worktree", "money.py"]);
    rig.git(&["-C", "v", "init", "-q"]);
    let (id, _) =
        rig.agent(&["--yes"], &shell("git add -f .env; rm -rf v/.git; echo lost > money.py"));
    run(&rig, &["undo", "--session", &id]);
    assert_eq!([".env", "v/x", "money.py"].map(|it| rig.text_of(it)), ["e", "x", "local"]);
    let (id, _) = rig.agent(&["--yes"], &shell("git rm -q --cached .env"));
    run(&rig, &["sessions", "send", &id, "--yes", &shell("mv .env env.bak")]);
    rig.refuses(&["undo", "--session", &id, "--last-turn"], &["no snapshot has .env", "env.bak"]);
}

#[test]
fn what_the_user_edits_while_a_session_waits_for_them_stays() {
    let rig = Rig::around(Project::with(&[("mine.txt", "old")]), "");
    let id =
        id_of(&rig.ends(
            3,
            &["agent", &(create("early.txt", "x") + &shell("git init -q; touch late.txt"))],
        ));
    rig.write("mine.txt", "new");
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    run(&rig, &["undo", "--session", &id]);
    assert!(
        rig.text_of("mine.txt") == "new"
            && !rig.path("early.txt").exists()
            && !rig.path("late.txt").exists()
    );
}
