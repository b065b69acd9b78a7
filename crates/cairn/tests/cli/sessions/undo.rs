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
