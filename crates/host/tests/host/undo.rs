use crate::*;

fn last_turn(id: &str) -> UndoSession {
    UndoSession { only_last_turn: true, ..undo(id) }
}

fn keeping(path: &str, request: UndoSession) -> UndoSession {
    UndoSession { keep: vec![path.into()], ..request }
}

fn only_own(request: UndoSession) -> UndoSession {
    UndoSession { take_back: Some(Vec::new()), ..request }
}

fn without_git(rig: &Rig) -> Vec<(PathBuf, String)> {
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
        let id = rig.approved_agent(&(shell(script) + &create("made.py", "x")));
        let after = without_git(&rig);
        let undone = rig.run(undo_all(&id));
        assert_eq!((without_git(&rig), git()), before);
        rig.try_run(undo(&id)).refused(&["nothing that can be undone"]);
        rig.undo_change(undone.change_id);
        assert_eq!(without_git(&rig), after);
    }
}

#[test]
fn later_work_is_kept_and_a_clash_with_it_touches_nothing() {
    let rig = Rig::new();
    let id = rig.agent(&create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\n"));
    rig.send(&id, &create("second.txt", "x"));
    rig.run(last_turn(&id));
    assert!(!rig.path("second.txt").exists());
    rig.write("lib/notes.txt", "One\ntwo\nthree\nfour\nFIVE\n");
    rig.try_run(undo(&id)).refused(&["lib/notes.txt", "nothing was touched"]);
    rig.write("lib/notes.txt", "ONE\ntwo\nthree\nfour\nFIVE\n");
    rig.run(undo(&id));
    assert_eq!(rig.text_of("lib/notes.txt"), "one\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(rig.send(&id, "@say ok"), "ok");
    assert_has(
        rig.server.sent_to("a").last().unwrap(),
        &["has undone your changes to lib/notes.txt"],
    );
}

#[test]
fn a_parents_undo_covers_its_children_on_the_same_lines() {
    let rig = Rig::new();
    let child = child(Role::Pair, &create("money.py", "child\n"));
    let task = create("money.py", "parent\n") + &child + &shell("echo again > money.py");
    let id = rig.approved_agent(&task);
    rig.run(undo_all(&id));
    assert_eq!(rig.git(&["status", "--short"]), "");
}

#[test]
fn two_editors_in_one_checkout_are_warned_of_and_each_is_undone_alone() {
    let rig = Rig::new();
    let first = rig.user().detach(&(create("first.txt", "x") + "@hang"));
    rig.server.await_requests(2);
    rig.try_run(undo(&first)).refused(&["is at work"]);
    assert!(rig.user().complete(in_role(Role::Explore, "@say ok")).warnings.is_empty());
    assert_has(&rig.user().agent(&create("second.txt", "x")).warnings.concat(), &[&first]);
    rig.stop(&first);
    rig.run(undo(&first));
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
        rig.run(undo_all(&rig.approved_agent(&shell(script))));
        assert_eq!(rig.text_of("f.txt"), before, "{setting} {script}");
    }
}

#[test]
fn what_git_was_not_shown_is_neither_missed_nor_deleted() {
    let rig = Rig::without_sandbox();
    for (path, text) in
        [(".gitignore", ".env\n"), (".env", "e"), ("v/x", "x"), ("money.py", "local")]
    {
        rig.write(path, text);
    }
    rig.git(&["update-index", "--skip-worktree", "money.py"]);
    rig.git(&["-C", "v", "init", "-q"]);
    let id = rig.approved_agent(&shell("git add -f .env; rm -rf v/.git; echo lost > money.py"));
    rig.run(undo_all(&id));
    assert_eq!([".env", "v/x", "money.py"].map(|it| rig.text_of(it)), ["e", "x", "local"]);
    let id = rig.approved_agent(&shell("git rm -q --cached .env"));
    rig.yes().send(&id, &shell("mv .env env.bak")).completed();
    rig.try_run(last_turn(&id)).needs_user(&["no snapshot has .env", "env.bak"]);
}

#[test]
fn what_the_user_edits_while_a_session_waits_for_them_stays() {
    let rig = Rig::around(Project::with(&[("mine.txt", "old")]), "");
    let id = rig.waiting_agent(&(create("early.txt", "x") + &shell("git init -q; touch late.txt")));
    rig.write("mine.txt", "new");
    rig.respond(&id, "yes").completed();
    rig.run(undo_all(&id));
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
    let id = rig.user().detach(&(create("cart.py", "agent\n") + "@hang"));
    rig.server.await_requests(2);
    rig.write("notes.md", "mine\n");
    rig.git(&["fetch", "-q", upstream.root().to_str().unwrap()]);
    rig.git(&["cherry-pick", "FETCH_HEAD"]);
    rig.git(&["stash", "pop", "-q"]);
    rig.stop(&id);
    assert_eq!(rig.run(undo(&id)).summary, format!("Undid session {id} in 1 file: cart.py"));
    assert_eq!(rig.git(&["status", "--short"]), " M money.py\n?? notes.md\n");
    assert_eq!(rig.text_of("pulled.py"), "p\n");
}

#[test]
fn what_changed_while_a_command_ran_is_listed_and_goes_only_if_the_user_says_so() {
    let rig = Rig::new();
    let id = rig.agent(&create("first.txt", "x"));
    let task = create("own.txt", "x") + &shell(&format!("touch made.txt; {GATE}"));
    rig.yes().run(message(&id, &task));
    rig.at_gate(|| rig.write("notes.md", "mine\n"));
    rig.await_halt(&id).completed();
    let confirmed = UndoSession { is_confirmed: true, ..last_turn(&id) };
    rig.try_run(last_turn(&id)).needs_user(&[
        "\n  made.txt\n  notes.md\n",
        "--last-turn --yes",
        "--last-turn --only-own",
    ]);
    rig.try_run(keeping("note.md", confirmed.clone())).bad_call(&["note.md is not among"]);
    let present =
        || ["first.txt", "own.txt", "made.txt", "notes.md"].map(|it| rig.path(it).exists());
    assert_eq!(present(), [true; 4]);

    let undone = rig.run(only_own(last_turn(&id)));
    assert_eq!(present(), [true, false, true, true]);
    rig.undo_change(undone.change_id);
    rig.run(keeping("notes.md", confirmed));
    assert_eq!(present(), [true, false, false, true]);
}

#[test]
fn an_undo_that_changes_nothing_says_why() {
    let rig = Rig::new();
    let id = rig.approved_agent(&shell("touch made.txt"));
    assert_has(&rig.run(only_own(undo(&id))).summary, &["chose to keep"]);
    fs::rename(rig.path("made.txt"), rig.path("moved.txt")).unwrap();
    rig.try_run(undo(&id)).refused(&["wrote to made.txt is no longer there"]);
}

#[test]
fn an_outside_agents_reported_edits_are_its_own_and_its_commands_are_asked_about() {
    let rig = Rig::new();
    let script = format!("@write asked.txt\n@edit money.py\n@run touch made.txt; {GATE}\n@hang");
    let id = rig.outside().attend(task(&script)).waiting().session_id;
    rig.write("waiting.md", "mine\n");
    rig.run(answer(&id, "yes"));
    rig.at_gate(|| rig.write("during.md", "mine\n"));
    rig.await_results(&id, 4);
    rig.write("thinking.md", "mine\n");
    rig.stop(&id);
    rig.try_run(undo(&id)).needs_user(&["yours:\n  during.md\n  made.txt\n`"]);
    rig.run(keeping("during.md", undo_all(&id)));
    assert_eq!(rig.git(&["status", "--short"]), "?? during.md\n?? thinking.md\n?? waiting.md\n");

    // It does not ask, so the user's edit of the same file is in the same pair of snapshots.
    let id = rig.outside().detach(&format!("@quietly {GATE}\n@edit money.py"));
    rig.at_gate(|| rig.write("money.py", "# mine\n".to_owned() + &rig.text_of("money.py")));
    rig.await_halt(&id).completed();
    rig.try_run(undo(&id)).needs_user(&["yours:\n  money.py\n`"]);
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
    let id = rig.agent(&task);
    rig.write("mine.txt", "x\nand more\n");
    rig.try_run(undo(&id)).refused(&["mine.txt", "--keep"]);
    rig.run(keeping("mine.txt", undo(&id)));
    assert_eq!(rig.text_of("mine.txt"), "x\nand more\n");
    fs::remove_file(rig.path("mine.txt")).unwrap();
    assert_eq!(without_git(&rig), before);
}

#[test]
fn merged_work_is_undone_in_the_checkout_also_once_its_worktree_is_gone() {
    for is_removed in [false, true] {
        let rig = Rig::new();
        let task = shell("sed s/one/ONE/ lib/notes.txt > n; mv n lib/notes.txt; rm cart.py")
            + &create("new/a.py", "a\n");
        let (id, name, folder) = rig.work_apart(&task);
        rig.send(&id, &create("last.py", "l\n"));
        rig.write(folder.join("by-hand.md"), "mine\n");
        rig.merge();
        rig.write("lib/notes.txt", rig.text_of("lib/notes.txt").replace("five", "FIVE"));
        if is_removed {
            rig.remove(&name).unwrap();
        }
        rig.run(last_turn(&id));
        assert!(!rig.path("last.py").exists() && rig.path("new/a.py").exists());
        rig.run(undo(&id));
        assert_eq!(rig.git(&["status", "--short"]), " M lib/notes.txt\n?? by-hand.md\n");
        assert_eq!(rig.text_of("lib/notes.txt"), "one\ntwo\nthree\nfour\nFIVE\n");
        if !is_removed {
            assert_eq!(json!(rig.preview().files), json!([]));
        }
    }
}
