use cairn_host::operations::manage_worktree::RemoveWorktree;

use crate::*;

#[test]
fn a_worktree_has_the_uncommitted_work_and_merges_back_beside_more_of_it() {
    let rig = Rig::with_config("[worktrees]\nsetup = 'cp $CAIRN_CHECKOUT/big.bin built.bin'");
    for (path, text) in [
        (".gitignore", ".env\n*.bin\n"),
        (".worktreeinclude", "\u{feff}.env\r\n"),
        (".env", "e"),
        ("big.bin", "b"),
        ("draft.txt", "d"),
    ] {
        rig.write(path, text);
    }
    rig.write("lib/notes.txt", "one\ntwo\nTHREE\nfour\nfive\n");
    rig.git(&["add", "draft.txt"]);
    let state = || {
        ["status --short", "log --oneline", "stash list"]
            .map(|it| rig.git(&it.split(' ').collect::<Vec<_>>()))
    };
    let before = state();
    let child = child(Role::Pair, &create("child.txt", "c"));
    let (id, name, folder) =
        rig.work_apart(&(shell("sed -i.bin s/one/ONE/ lib/notes.txt; rm cart.py") + &child));
    assert_eq!(state(), before);
    let has = ["draft.txt", ".env", "built.bin", "child.txt", "big.bin"]
        .map(|it| folder.join(it).exists());
    assert_eq!(has, [true, true, true, true, false]);
    assert!(rig.worktrees()[0].bytes > 100);

    rig.write("lib/notes.txt", "one\ntwo\nTHREE\nfour\nFIVE\n");
    rig.remove(&name).refused(&["not merged", "child.txt"]);
    rig.manage(WorktreeOp::Apply).needs_user(&["To merge that"]);
    let with_diff = ManageWorktree { include_diff: true, ..worktree_op(WorktreeOp::Preview) };
    assert_has(&rig.run(with_diff).text, &["deleted   cart.py", "+ONE"]);
    let applied = rig.apply(worktree_op(WorktreeOp::Apply)).changed;
    assert_eq!(rig.text_of("lib/notes.txt"), "ONE\ntwo\nTHREE\nfour\nFIVE\n");
    assert_eq!(
        (rig.git(&["diff", "--cached", "--name-only"]).as_str(), &state()[1]),
        ("draft.txt\n", &before[1])
    );

    rig.undo_change(applied.change_id);
    rig.remove(&name).refused(&["not merged"]);
    rig.merge();
    rig.remove(&name).unwrap();
    assert!(!folder.exists() && rig.git(&["branch"]) == "* main\n");
    rig.send(&id, &create("later.txt", "l"));
    assert!(folder.join("child.txt").exists() && !rig.path("later.txt").exists());
    assert_eq!(json!(rig.preview().files), json!([{ "path": "later.txt", "change": "added" }]));
    rig.run(ManageWorktree { session_id: Some(id.to_string()), ..worktree_op(WorktreeOp::Unbind) });
    assert_eq!(rig.send(&id, "@say here"), "here");
}

#[test]
fn conflicts_are_predicted_and_the_merge_can_be_aborted_or_finished() {
    let rig = Rig::new();
    let (id, name, _) = rig.work_apart(&(create("money.py", "theirs\n") + &create("new.txt", "n")));
    rig.write("money.py", "ours\n");
    assert_eq!(json!(rig.preview().files)[0], json!({ "path": "money.py", "change": "conflict" }));
    assert_eq!(rig.apply(worktree_op(WorktreeOp::Apply)).conflicts, ["money.py"]);
    assert_eq!(
        rig.text_of("money.py"),
        format!("<<<<<<< here\nours\n=======\ntheirs\n>>>>>>> {name}\n")
    );
    rig.manage(WorktreeOp::Continue).refused(&["markers in money.py"]);
    rig.remove(&name).refused(&["not merged"]);
    rig.write("money.py", "half resolved\n");
    rig.manage(WorktreeOp::Abort).needs_user(&["money.py", "--yes"]);
    assert!(rig.text_of("money.py") == "half resolved\n" && rig.path("new.txt").exists());
    rig.run(ManageWorktree { discard_edits: true, ..worktree_op(WorktreeOp::Abort) });
    assert!(rig.text_of("money.py") == "ours\n" && !rig.path("new.txt").exists());

    rig.merge_with_conflicts();
    rig.write("money.py", "both\n");
    rig.manage(WorktreeOp::Continue).unwrap();
    rig.send(&id, &create("later.txt", "l"));
    assert_eq!(json!(rig.preview().files), json!([{ "path": "later.txt", "change": "added" }]));
}

#[test]
fn only_the_user_approves_a_merge_and_only_the_one_that_was_shown() {
    let rig = Rig::new();
    let task = create("a.txt", "shown") + &call("manage_worktree", json!({ "op": "apply" }));
    let asked = rig.yes().attend(apart(&task)).waiting();
    let (id, folder) = (asked.session_id, asked.folder);
    rig.write(folder.join("a.txt"), "swapped");
    assert_has(&rig.respond(&id, "yes").completed().text, &["no longer as previewed"]);

    assert_has(
        &rig.client("editor").run(worktree_op(WorktreeOp::Apply)).text,
        &["Nothing is merged yet"],
    );
    assert_has(&rig.worktrees()[0].to_string(), &["asks for it to be merged"]);
    rig.preview();
    rig.write(folder.join("b.txt"), "slipped in");
    rig.manage(WorktreeOp::Apply).refused(&["no longer as previewed"]);
    assert!(!rig.path("a.txt").exists());

    rig.user().send(&id, &call("manage_worktree", json!({ "op": "apply" }))).waiting();
    rig.respond(&id, "yes").completed();
    assert_eq!(rig.text_of("b.txt"), "slipped in");
}

#[test]
fn forcing_a_removal_keeps_the_last_state_and_a_branch_with_commits() {
    let rig = Rig::new();
    let (_, name, _) = rig.work_apart(&shell(
        "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m own; echo x > lost.txt",
    ));
    assert_has(&rig.remove_by_force(&name).concat(), &["stays, since it has commits"]);
    assert_eq!(rig.git(&["show", &format!("refs/cairn/removed/{name}:lost.txt")]), "x\n");
}

#[test]
fn a_projects_set_up_command_runs_only_once_trusted_and_its_failure_leaves_nothing() {
    let rig = Rig::new();
    rig.write(".cairn/config.toml", "[worktrees]\nsetup = 'echo no compiler; exit 4'");
    let name = rig.new_worktree(Some("HEAD")).name;
    rig.trust().unwrap();
    rig.try_run(apart("x")).refused(&["status 4", "no compiler"]);
    let on = |branch: &str| ManageWorktree {
        branch: Some(branch.into()),
        ..worktree_op(WorktreeOp::Create)
    };
    rig.try_run(on("main")).refused(&["a branch main already"]);
    rig.try_run(on("-f")).refused(&["cannot be the name"]);
    rig.remove(&name).unwrap();
    assert_eq!(rig.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main\n");
    assert_eq!(rig.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_worktree_can_be_bound_by_a_client_or_to_a_session() {
    let rig = Rig::new();
    let client = rig.client("editor");
    client.tool("manage_worktree", json!({ "op": "create", "branch": "topic" }));
    let folder = rig.worktrees().remove(0).path;
    client.tool("manage_worktree", json!({ "op": "bind", "worktree": "topic" }));
    client.tool("file_actions", json!({ "action": "create", "path": "client.txt" }));
    let id = rig.agent("@say ok");
    rig.run(ManageWorktree {
        session_id: Some(id.to_string()),
        ..named_op(WorktreeOp::Bind, "topic")
    });
    rig.send(&id, &create("session.txt", ""));
    for file in ["client.txt", "session.txt"] {
        assert!(folder.join(file).exists() && !rig.path(file).exists());
    }
}

#[test]
fn commits_that_both_sides_have_gained_are_not_the_worktrees_work() {
    let rig = Rig::new();
    rig.write("draft.txt", "uncommitted");
    let (_, _, folder) = rig.work_apart(&create("own.txt", "x"));
    rig.write("old.txt", "x");
    rig.git(&["add", "old.txt"]);
    rig.git(&["commit", "-qm", "add"]);
    rig.git(&["-C", folder.to_str().unwrap(), "merge", "-q", "--no-edit", "main"]);
    rig.git(&["rm", "-q", "old.txt"]);
    rig.git(&["commit", "-qm", "remove"]);
    assert_eq!(json!(rig.preview().files), json!([{ "path": "own.txt", "change": "added" }]));
}

#[test]
fn work_in_a_submodule_blocks_a_removal_and_merged_work_outlives_one() {
    let (rig, library) = (Rig::without_sandbox(), shop());
    rig.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.root().to_str().unwrap(),
        "sub",
    ]);
    rig.commit();
    let (_, name, folder) = rig.work_apart(&shell(
        "git -c protocol.file.allow=always submodule update -q --init; touch sub/new; echo w > w",
    ));
    assert_has(&rig.merge().to_string(), &["not merged: sub"]);
    rig.remove(&name).refused(&["not merged: sub"]);
    fs::remove_file(folder.join("sub/new")).unwrap();
    rig.write("w", "worked on since\n");
    rig.remove(&name).unwrap();
    assert_eq!(rig.git(&["show", &format!("refs/cairn/removed/{name}:w")]), "w\n");
}

#[test]
fn abort_keeps_what_the_user_has_written_beside_the_merge() {
    let rig = Rig::new();
    rig.work_apart(
        &(create("money.py", "theirs\n")
            + &create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\n")),
    );
    rig.write("money.py", "ours\n");
    rig.merge_with_conflicts();
    rig.write("lib/notes.txt", rig.text_of("lib/notes.txt") + "six\n");
    rig.manage(WorktreeOp::Abort).unwrap();
    assert_eq!(
        [rig.text_of("money.py"), rig.text_of("lib/notes.txt")],
        ["ours\n", "one\ntwo\nthree\nfour\nfive\nsix\n"]
    );
}

#[test]
fn ignored_work_is_named_and_brought_over_whoever_wrote_it_and_build_output_is_not() {
    let rig = Rig::new();
    rig.write(".gitignore", "plans/\nbuild/\n__pycache__/\n*.o\n*.local\n");
    rig.write("mine.local", "the user's");
    let script = "mkdir -p plans build __pycache__; echo s > plans/shell.md; touch build/x __pycache__/a.pyc a.o";
    let (id, name, folder) = rig.work_apart(&(shell(script) + &create("build/notes.md", "n")));
    rig.write(folder.join("plans/by-hand.md"), "1\n2\n3\n");
    let preview = rig.preview().to_string();
    assert_has(
        &preview,
        &["3 files", "build/notes.md (git ignores it)", "plans/by-hand.md", "plans/shell.md"],
    );
    rig.remove(&name).refused(&["plans/shell.md"]);
    rig.apply(ManageWorktree { without_ignored: true, ..worktree_op(WorktreeOp::Apply) });
    assert!(!rig.path("plans").exists());
    rig.merge();
    assert!(rig.path("plans/shell.md").exists() && !rig.path("a.o").exists());

    rig.write("plans/by-hand.md", "ONE\n2\n3\n");
    rig.send(
        &id,
        &(create("plans/by-hand.md", "1\n2\nTHREE\n") + &create("mine.local", "the agent's")),
    );
    assert_has(&rig.merge().to_string(), &["not merged: mine.local"]);
    assert_eq!(
        [rig.text_of("plans/by-hand.md"), rig.text_of("mine.local")],
        ["ONE\n2\nTHREE\n", "the user's"]
    );
    rig.remove(&name).refused(&["mine.local"]);
    rig.remove_by_force(&name);
    assert_eq!(
        rig.read(folder.with_file_name("removed").join(name).join("mine.local")),
        b"the agent's"
    );
}

#[test]
fn a_cache_or_an_environment_that_ignores_itself_is_no_work() {
    let rig = Rig::new();
    let script = "for it in .venv .ruff_cache; do mkdir -p $it/lib; echo '*' > $it/.gitignore; touch $it/lib/a.py; done; touch .venv/pyvenv.cfg";
    let (_, name, _) = rig.work_apart(&shell(script));
    rig.remove(&name).unwrap();
}

#[test]
fn a_folder_with_a_builds_name_holds_work_unless_it_is_at_the_top_of_a_project() {
    let rig = Rig::new();
    rig.write(".gitignore", "build/\nout/\n");
    rig.write("web/package.json", "{}");
    let files = "lib/build/a.py out/report.md out/README.md out/a.js web/build/a.js";
    rig.work_apart(&shell(&format!("mkdir lib/build out web/build; touch {files}")));
    let preview = rig.preview().to_string();
    assert_has(&preview, &["2 files", "lib/build/a.py", "out/report.md"]);
}

#[test]
fn a_file_that_the_worktree_comes_to_ignore_is_not_merged_as_deleted() {
    let rig = Rig::new();
    rig.write("notes.md", "mine\n");
    rig.work_apart(&create(".gitignore", "notes.md\n"));
    rig.merge();
    assert_eq!(rig.text_of("notes.md"), "mine\n");
}

#[test]
fn the_users_uncommitted_work_is_on_no_branch_and_no_command_there_costs_it() {
    let rig = Rig::new();
    rig.write(".env", "KEY=untracked-secret\n");
    rig.write("money.py", "uncommitted\n");
    rig.write("staged.py", "uncommitted\n");
    rig.git(&["add", "staged.py"]);
    let git = "git -c user.name=a -c user.email=a@b";
    let script =
        format!("git clean -fdq && echo x > own.txt && git add -A && {git} commit -qm own");
    let (id, name, folder) = rig.work_apart(&shell(&script));
    assert!(folder.join(".env").exists());
    assert_has(&rig.git(&["-C", &folder.to_string_lossy(), "status", "-s"]), &[" M money.py"]);
    let dropping =
        create("money.py", "the agent's\n") + &shell("git checkout -q . && git clean -fdxq");
    rig.yes().send(&id, &dropping).completed();
    assert!(!folder.join(".env").exists());
    assert_eq!(rig.git(&["diff", "--name-only", "main", &format!("cairn/{name}")]), "own.txt\n");
    assert_eq!(json!(rig.preview().files), json!([{ "path": "own.txt", "change": "added" }]));
    rig.remove_by_force(&name);
    assert_lacks(&rig.all_that_git_can_push(), &["untracked-secret", "uncommitted"]);
}

#[test]
fn an_agents_commits_have_its_changes_to_a_file_and_not_the_users() {
    let rig = Rig::new();
    rig.write("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\nuncommitted\n");
    rig.write("money.py", "uncommitted\n");
    rig.write("draft.md", "untracked-secret\n");
    let commit = "git -c user.name=a -c user.email=a@b commit -qam";
    let task = create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\nuncommitted\n")
        + &create("money.py", "uncommitted, and built on\n")
        + &shell(&format!(
            "git add -f draft.md && {commit} first && echo x > own.txt && git add own.txt && {commit} second"
        ));
    let (id, name, folder) = rig.work_apart(&task);
    let branch = format!("cairn/{name}");
    assert_lacks(&rig.all_that_git_can_push(), &["untracked-secret", "uncommitted"]);
    let log = rig.git(&["log", "--format=%an %s", "--name-only", &format!("main..{branch}")]);
    assert_eq!(log, "a second\n\nown.txt\na first\n\nlib/notes.txt\n");
    assert_eq!(
        rig.git(&["show", &format!("{branch}:lib/notes.txt")]),
        "ONE\ntwo\nthree\nfour\nfive\n"
    );
    let status = rig.git(&["-C", &folder.to_string_lossy(), "status", "-s"]);
    assert_eq!(status, " M lib/notes.txt\n M money.py\n?? draft.md\n");
    assert_has(&rig.transcript(&id), &["were rewritten", "to money.py build on"]);
    rig.merge();
    assert_eq!(rig.text_of("lib/notes.txt"), "ONE\ntwo\nthree\nfour\nfive\nuncommitted\n");
    assert_eq!(rig.text_of("money.py"), "uncommitted, and built on\n");
}

#[test]
fn work_that_the_user_has_committed_since_stays_in_an_agents_commits() {
    let rig = Rig::new();
    rig.write("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\nsix\n");
    let (id, name, _) = rig.work_apart(&shell("true"));
    rig.git(&["commit", "-qam", "six"]);
    let task = shell("git reset -q main")
        + &create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\nsix\n")
        + &shell("git -c user.name=a -c user.email=a@b commit -qam own");
    rig.yes().send(&id, &task).completed();
    let branch = format!("cairn/{name}");
    assert_eq!(rig.git(&["diff", "--numstat", "main", &branch]), "1\t1\tlib/notes.txt\n");
    assert_eq!(rig.git(&["rev-parse", &format!("{branch}^")]), rig.git(&["rev-parse", "main"]));
}

#[test]
fn an_untracked_file_of_the_users_that_is_deleted_by_name_is_merged_as_deleted() {
    let by_tool = call("file_actions", json!({ "action": "delete", "path": "a.md" }));
    for (task, files) in [(by_tool, &["a.md"][..]), (shell("rm a.md"), &["a.md", "b.md"])] {
        let rig = Rig::new();
        for file in files {
            rig.write(file, "mine\n");
        }
        rig.work_apart(&task);
        assert_eq!(json!(rig.preview().files), json!([{ "path": "a.md", "change": "deleted" }]));
    }
}

#[test]
fn a_discarded_merge_is_unmerged_also_when_the_user_has_written_in_its_place() {
    let rig = Rig::new();
    let (_, name, _) = rig.work_apart(&shell("echo agent >> lib/notes.txt"));
    rig.merge();
    rig.git(&["checkout", "-q", "."]);
    rig.write("lib/notes.txt", rig.text_of("lib/notes.txt") + "user\n");
    rig.remove(&name).refused(&["not merged: lib/notes.txt"]);
}

#[test]
fn a_merge_that_the_user_has_discarded_is_unmerged_again_and_one_that_they_built_on_is_not() {
    let rig = Rig::new();
    rig.write("money.py", "def round_up(x):\n    return x + 2\n");
    let task = create("money.py", "def round_up(x):\n    return x + 3\n")
        + &create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\n")
        + &create("new.py", "n\n");
    let (id, name, _) = rig.work_apart(&task);
    rig.merge();
    rig.send(&id, &create("cart.py", "second\n"));
    rig.merge();
    rig.write("new.py", "built on\n");
    rig.git(&["checkout", "-q", "."]);
    rig.write("lib/notes.txt", "one\ntwo\nthree\nfour\nFIVE\n");
    rig.remove(&name).refused(&["not merged: money.py, cart.py, lib/notes.txt;"]);
    rig.merge_with_conflicts();
    assert_eq!(
        ["lib/notes.txt", "cart.py", "new.py"].map(|it| rig.text_of(it)),
        ["ONE\ntwo\nthree\nfour\nFIVE\n", "second\n", "built on\n"]
    );
    rig.git(&["checkout", "-q", "money.py"]);
    rig.manage(WorktreeOp::Continue).unwrap();
    rig.remove(&name).unwrap();
}

#[test]
fn a_damaged_worktree_is_repaired_or_else_removed_with_its_files_kept() {
    let rig = Rig::new();
    let (_, name, folder) = rig.work_apart(&create("work.txt", "w"));
    fs::remove_file(folder.join(".git")).unwrap();
    assert_has(&rig.preview().to_string(), &["added     work.txt"]);
    fs::remove_dir_all(rig.path(".git/worktrees")).unwrap();
    rig.manage(WorktreeOp::Preview).refused(&["is damaged"]);
    rig.remove(&name).refused(&["--force"]);
    rig.remove_by_force(&name);
    assert_eq!(rig.read(folder.with_file_name("removed").join(name).join("work.txt")), b"w");
    assert_eq!(rig.git(&["branch"]), "* main\n");
}

#[test]
fn sessions_and_worktrees_follow_a_project_that_is_renamed() {
    let rig = Rig::new();
    let (_, name, _) = rig.work_apart(&create("apart.txt", "a"));
    let script = create("early.txt", "e") + &shell(GATE) + &create("lib/late.txt", "l");
    let (user, renamed) = (rig.user(), rig.root().with_file_name("renamed"));
    let id = rig.yes().detach(&script);
    rig.at_gate(|| fs::rename(rig.root(), &renamed).unwrap());
    rig.await_halt(&id).failed(&[]);
    let there = user.in_folder(&renamed);
    assert_has(&there.run(listing()).describe(), &["failed"]);
    assert!(!rig.root().exists());
    there.resume(&id).completed();
    there.run(worktree_op(WorktreeOp::Preview));
    there.run(worktree_op(WorktreeOp::Apply));
    there.run(RemoveWorktree { name, is_forced: false });
    let present = || ["early.txt", "lib/late.txt", "apart.txt"].map(|it| renamed.join(it).exists());
    assert_eq!(present(), [true; 3]);
    there.run(undo(&id));
    assert_eq!(present(), [false, false, true]);
}

#[test]
fn a_merge_of_some_files_leaves_the_others_to_be_merged_beside_the_users_edits() {
    let rig = Rig::new();
    let notes = create("lib/notes.txt", "ONE\ntwo\nthree\nfour\nfive\n");
    let (_, name, _) = rig.work_apart(&(notes + &create("docs/a.md", "a") + &create("b.md", "b")));
    rig.write("lib/notes.txt", "one\ntwo\nthree\nfour\nFIVE\n");
    let only = |paths: &[&str]| {
        rig.preview();
        let only = Some(paths.iter().map(ToString::to_string).collect());
        ManageWorktree { only, ..worktree_op(WorktreeOp::Apply) }
    };
    rig.try_run(only(&["doc"])).bad_call(&["doc is not among", "docs/a.md"]);
    assert!(rig.apply(only(&["./docs/"])).is_partial);
    assert_eq!(rig.git(&["status", "--short"]), " M lib/notes.txt\n?? docs/\n");
    rig.remove(&name).refused(&["not merged", "b.md"]);

    assert!(!rig.apply(only(&["b.md", "lib/notes.txt"])).is_partial);
    assert_eq!(rig.text_of("lib/notes.txt"), "ONE\ntwo\nthree\nfour\nFIVE\n");
    rig.remove(&name).unwrap();
}

#[test]
fn an_edit_back_to_the_committed_text_is_merged_and_a_reset_by_a_command_is_only_named() {
    let files = [("a.txt", "right\n"), ("b.txt", "right\n"), ("c.txt", "written\n")];
    let rig = Rig::around(Project::in_git(&files), "");
    for (path, _) in files {
        rig.write(path, "the user's\n");
    }
    let script =
        create("a.txt", "right\n") + &create("b.txt", "other\n") + &shell("git checkout -q b.txt");
    let (id, ..) = rig.work_apart(&script);
    rig.set_model(&id, "agent:fake");
    rig.send(&id, "@write c.txt");
    assert_has(
        &rig.merge().changed.warnings.concat(),
        &["dropped your uncommitted changes to b.txt"],
    );
    assert_eq!(rig.git(&["status", "--short"]), " M b.txt\n");
}
