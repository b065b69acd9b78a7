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
        let undone = json(&rig, &["undo", "--session", &id, "--yes"]);
        assert_eq!((without_git(&rig), git()), before);
        rig.refuses(1, &["undo", "--session", &id], &["nothing that can be undone"]);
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
    rig.refuses(1, &["undo", "--session", &id], &["lib/notes.txt", "nothing was touched"]);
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
    run(&rig, &["undo", "--session", &id, "--yes"]);
    assert_eq!(rig.git(&["status", "--short"]), "");
}

#[test]
fn two_editors_in_one_checkout_are_warned_of_and_each_is_undone_alone() {
    let rig = Rig::new();
    let first = rig.detach(&[], &(create("first.txt", "x") + "@hang"));
    rig.await_requests(2);
    rig.refuses(1, &["undo", "--session", &first], &["is at work"]);
    assert_eq!(run(&rig, &["agent", "-q", "--role", "explore", "@say ok"]).stderr, "");
    assert_has(
        &run(&rig, &["agent", "-q", &create("second.txt", "x")]).stderr,
        &["warning:", &first],
    );
    run(&rig, &["sessions", "stop", &first]);
    run(&rig, &["undo", "--session", &first]);
    assert!(!rig.path("first.txt").exists() && rig.path("second.txt").exists());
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
        run(&rig, &["undo", "--yes", "--session", &rig.agent(&["--yes"], &shell(script)).0]);
        assert_eq!(rig.text_of("f.txt"), before, "{setting} {script}");
    }
}

#[test]
fn what_git_was_not_shown_is_neither_missed_nor_deleted() {
    let rig = Rig::without_sandbox();
    [(".gitignore", ".env\n"), (".env", "e"), ("v/x", "x"), ("money.py", "local")]
        .iter()
        .for_each(|(path, text)| rig.write(path, text));
    rig.git(&["update-index", "--skip-worktree", "money.py"]);
    rig.git(&["-C", "v", "init", "-q"]);
    let (id, _) =
        rig.agent(&["--yes"], &shell("git add -f .env; rm -rf v/.git; echo lost > money.py"));
    run(&rig, &["undo", "--session", &id, "--yes"]);
    assert_eq!([".env", "v/x", "money.py"].map(|it| rig.text_of(it)), ["e", "x", "local"]);
    let (id, _) = rig.agent(&["--yes"], &shell("git rm -q --cached .env"));
    run(&rig, &["sessions", "send", &id, "--yes", &shell("mv .env env.bak")]);
    rig.refuses(
        3,
        &["undo", "--session", &id, "--last-turn"],
        &["no snapshot has .env", "env.bak"],
    );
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
    run(&rig, &["undo", "--session", &id, "--yes"]);
    assert!(
        rig.text_of("mine.txt") == "new"
            && !rig.path("early.txt").exists()
            && !rig.path("late.txt").exists()
    );
}

#[test]
fn a_note_a_stash_and_a_pull_of_the_users_outlast_the_undo_of_a_session_at_work() {
    let (rig, upstream) = (Rig::new(), shop());
    upstream.write("pulled.py", "p\n");
    upstream.commit();
    rig.write("money.py", "stashed\n");
    rig.git(&["stash", "-q"]);
    let id = rig.detach(&[], &(create("cart.py", "agent\n") + "@hang"));
    rig.await_requests(2);
    rig.write("notes.md", "mine\n");
    rig.git(&["fetch", "-q", upstream.root().to_str().unwrap()]);
    rig.git(&["cherry-pick", "FETCH_HEAD"]);
    rig.git(&["stash", "pop", "-q"]);
    run(&rig, &["sessions", "stop", &id]);
    assert_eq!(
        run(&rig, &["undo", "--session", &id]).stdout,
        format!("Undid session {id} in 1 file: cart.py\n")
    );
    assert_eq!(rig.git(&["status", "--short"]), " M money.py\n?? notes.md\n");
    assert_eq!(rig.text_of("pulled.py"), "p\n");
}

#[test]
fn what_changed_while_a_command_ran_is_listed_and_goes_only_if_the_user_says_so() {
    let rig = Rig::new();
    let (id, _) = rig.agent(&[], &create("first.txt", "x"));
    let task = create("own.txt", "x") + &shell(&format!("touch made.txt; {GATE}"));
    run(&rig, &["sessions", "send", &id, "--yes", "--detach", &task]);
    rig.at_gate(|| rig.write("notes.md", "mine\n"));
    rig.await_status(&id, "completed");
    let undo = ["undo", "--session", &id, "--last-turn"];
    let asked = rig.attempt(&undo);
    assert_eq!(asked.status, Some(3));
    assert_has(
        &asked.stderr,
        &["\n  made.txt\n  notes.md\n", "--last-turn --yes", "--last-turn --only-own"],
    );
    rig.refuses(
        2,
        &[&undo[..], &["--yes", "--keep", "note.md"]].concat(),
        &["note.md is not among"],
    );
    let present =
        || ["first.txt", "own.txt", "made.txt", "notes.md"].map(|it| rig.path(it).exists());
    assert_eq!(present(), [true; 4]);

    let undone = json(&rig, &[&undo[..], &["--only-own"]].concat());
    assert_eq!(present(), [true, false, true, true]);
    run(&rig, &["undo", &undone["change_id"].to_string()]);
    run(&rig, &[&undo[..], &["--yes", "--keep", "notes.md"]].concat());
    assert_eq!(present(), [true, false, false, true]);
}

#[test]
fn an_undo_that_changes_nothing_says_why() {
    let rig = Rig::new();
    let (id, _) = rig.agent(&["--yes"], &shell("touch made.txt"));
    assert_has(&run(&rig, &["undo", "--session", &id, "--only-own"]).stdout, &["chose to keep"]);
    std::fs::rename(rig.path("made.txt"), rig.path("moved.txt")).unwrap();
    rig.refuses(1, &["undo", "--session", &id], &["wrote to made.txt is no longer there"]);
}

#[test]
fn an_outside_agents_reported_edits_are_its_own_and_its_commands_are_asked_about() {
    let rig = Rig::new();
    let task = format!("@write asked.txt\n@edit money.py\n@run touch made.txt; {GATE}\n@hang");
    let id = id_of(&rig.ends(3, &["agent", "--model", "agent:fake", &task]));
    rig.write("waiting.md", "mine\n");
    run(&rig, &["sessions", "respond", &id, "yes", "--detach"]);
    rig.at_gate(|| rig.write("during.md", "mine\n"));
    eventually(|| (rig.results(&id).len() == 4).then_some(()));
    rig.write("thinking.md", "mine\n");
    run(&rig, &["sessions", "stop", &id]);
    rig.refuses(3, &["undo", "--session", &id], &["yours:\n  during.md\n  made.txt\n`"]);
    run(&rig, &["undo", "--session", &id, "--yes", "--keep", "during.md"]);
    assert_eq!(rig.git(&["status", "--short"]), "?? during.md\n?? thinking.md\n?? waiting.md\n");

    // It does not ask, so the user's edit of the same file is in the same pair of snapshots.
    let id = rig.detach(&["--model", "agent:fake"], &format!("@quietly {GATE}\n@edit money.py"));
    rig.at_gate(|| rig.write("money.py", "# mine\n".to_owned() + &rig.text_of("money.py")));
    rig.await_status(&id, "completed");
    rig.refuses(3, &["undo", "--session", &id], &["yours:\n  money.py\n`"]);
}

#[test]
fn undo_covers_ignored_files_and_moves_and_keeps_a_file_that_clashes_on_request() {
    let rig = Rig::new();
    rig.write(".gitignore", "plans/\n*.local\n");
    rig.write("app.local", "old\n");
    let before = without_git(&rig);
    let moving =
        call("file_actions", json!({ "action": "move", "path": "lib", "new_path": "src/lib" }));
    let task = create("plans/a.md", "a")
        + &create("app.local", "new\n")
        + &moving
        + &create("mine.txt", "x\n");
    let (id, _) = rig.agent(&[], &task);
    rig.write("mine.txt", "x\nand more\n");
    rig.refuses(1, &["undo", "--session", &id], &["mine.txt", "--keep"]);
    run(&rig, &["undo", "--session", &id, "--keep", "mine.txt"]);
    assert_eq!(rig.text_of("mine.txt"), "x\nand more\n");
    std::fs::remove_file(rig.path("mine.txt")).unwrap();
    assert_eq!(without_git(&rig), before);
}

#[test]
fn merged_work_is_undone_in_the_checkout_also_once_its_worktree_is_gone() {
    for is_removed in [false, true] {
        let rig = Rig::new();
        let task = shell("sed s/one/ONE/ lib/notes.txt > n; mv n lib/notes.txt; rm cart.py")
            + &create("new/a.py", "a\n");
        let report = rig.ends(0, &["agent", "--worktree", "--yes", &task]);
        let (id, name) = (id_of(&report), text(&report["worktree"]));
        run(&rig, &["sessions", "send", &id, &create("last.py", "l\n")]);
        rig.write(format!("{}/by-hand.md", text(&report["folder"])), "mine\n");
        run(&rig, &["worktrees", "apply", "--yes"]);
        rig.write("lib/notes.txt", rig.text_of("lib/notes.txt").replace("five", "FIVE"));
        if is_removed {
            run(&rig, &["worktrees", "remove", &name]);
        }
        run(&rig, &["undo", "--session", &id, "--last-turn"]);
        assert!(!rig.path("last.py").exists() && rig.path("new/a.py").exists());
        run(&rig, &["undo", "--session", &id]);
        assert_eq!(rig.git(&["status", "--short"]), " M lib/notes.txt\n?? by-hand.md\n");
        assert_eq!(rig.text_of("lib/notes.txt"), "one\ntwo\nthree\nfour\nFIVE\n");
        if !is_removed {
            assert_eq!(json(&rig, &["worktrees", "preview"])["files"], json!([]));
        }
    }
}
