//! The flags, the words and the exit statuses of the commands on sessions, worktrees and rules.

use std::os::unix::fs::MetadataExt;

use super::*;

#[test]
fn an_agent_reads_the_projects_instructions_edits_and_can_be_talked_to_again() {
    let rig = Rig::new();
    rig.write("CLAUDE.md", "Unused.");
    rig.write("agents.md", "\u{feff}Prices are in pence.\r\n");
    let outcome =
        run(&rig, &["agent", &format!("Add a file\n{}@say Added.", create("new.py", "x = 1\n"))]);
    assert_eq!((outcome.stdout.as_str(), rig.text_of("new.py").as_str()), ("Added.\n", "x = 1\n"));
    assert_has(
        &outcome.stderr,
        &["pair on local/a", "* file_actions create new.py", "[completed; "],
    );
    let first = rig.server.requests()[0].body.to_string();
    assert!(first.contains("Prices are in pence.") && !first.contains("Unused."));

    let listed = &json(&rig, &["sessions", "list"])["sessions"][0];
    assert_eq!(
        [&listed["name"], &listed["status"], &listed["text"]],
        ["Add a file", "completed", "Added."]
    );
    let id = id_of(listed);
    assert_eq!(
        run(&rig, &["sessions", "send", &id[..5], "@count new.py"]).stdout,
        "Heard 2 times\n"
    );
    rig.refuses(1, &["sessions", "resume", &id], &["nothing to resume"]);
}

#[test]
fn a_session_is_steered_stopped_changed_copied_found_and_deleted() {
    let rig = Rig::new();
    let said = |arguments: &[&str]| run(&rig, &[&["sessions"], arguments].concat()).stdout;
    let id = rig.detach(&["--yes"], &(create("tea.txt", "x") + &shell(GATE)));
    rig.at_gate(|| {
        said(&["send", &id, "--detach", "@say later"]);
        said(&["steer", &id, "@say steered"]);
        assert_eq!(rig.show(&id)["queued"], json!(["@say later", "@say steered"]));
        assert_eq!(rig.ends(0, &["sessions", "stop", &id])["status"], "cancelled");
    });
    assert_has(&said(&["show", &id]), &["stopped before it read this: @say later"]);
    let early = rig.show(&id)["last_event_id"].to_string();
    said(&["set", &id, "--model", "local/b", "--effort", "high"]);
    assert_eq!(said(&["send", &id, "Cake\n@say ok"]), "ok\n");
    let body = rig.server.requests().pop().unwrap().body;
    assert_eq!([&body["model"], &body["reasoning_effort"]], ["b", "high"]);

    let fork = id_of(&json(&rig, &["sessions", "fork", &id, "--at", &early]));
    assert_eq!(said(&["send", &fork, "--model", "local/c", "@count Cake"]), "Heard 0 times\n");
    assert_eq!(rig.show(&fork)["model"], "local/c");
    assert_eq!(json(&rig, &["sessions", "compact", &fork])["status"], "completed");
    let deleted = json(&rig, &["sessions", "delete", &fork]);
    assert_eq!(deleted["deleted"], json!([fork]));
    for finding in [&["search", "CAKE"][..], &["list", "--touched", "tea.txt"]] {
        assert!(said(finding).starts_with(&id));
    }
    said(&["set", &id, "--archive"]);
    assert!(said(&[]).is_empty() && said(&["--archived"]).starts_with(&id));
    assert_eq!(json(&rig, &["sessions", "set", &id, "--archive=off"])["is_archived"], false);
    let handoff =
        ["sessions", "handoff", &id, "--model", "local/a", "--role", "engineer", "@say Mine"];
    let next = json(&rig, &handoff);
    assert_eq!([&next["model"], &next["role"], &next["text"]], ["local/a", "engineer", "Mine"]);
}

#[test]
fn a_session_that_pauses_or_fails_says_so_by_its_exit_status() {
    let rig = Rig::new();
    let reads = call("read_file", json!({ "path": "money.py" })) + "@say finished";
    rig.refuses(3, &["agent", "--max-tokens", "1", &reads], &["is paused", "of its 1 tokens"]);
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    assert_eq!(run(&rig, &["sessions", "resume", &id, "--max-tokens", "1m"]).stdout, "finished\n");
    rig.refuses(1, &["agent", "--model", "agent:fake", "@crash"], &["failed", "  out of cheese"]);
}

#[test]
fn a_second_editor_is_warned_even_when_quiet_and_undo_asks_about_a_commands_files() {
    let rig = Rig::new();
    rig.detach(&[], &(create("first.txt", "x") + "@hang"));
    rig.server.await_requests(2);
    assert_eq!(run(&rig, &["agent", "-q", "--role", "explore", "@say ok"]).stderr, "");
    let task = create("own.txt", "x") + &shell("touch made.txt kept.txt");
    let outcome = run(&rig, &["agent", "-q", "--yes", &task]);
    assert_has(&outcome.stderr, &["warning:", "also being edited"]);
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    let undo =
        |flags: &[&str]| rig.attempt(&[&["undo", "--session", &id, "--last-turn"], flags].concat());
    assert_eq!(undo(&[]).status, Some(3));
    assert_eq!(undo(&["--yes", "--keep", "kep.txt"]).status, Some(2));
    assert_eq!(undo(&["--only-own"]).stdout, format!("Undid session {id} in 1 file: own.txt\n"));
    run(&rig, &["undo"]);
    assert_eq!(undo(&["--yes", "--keep", "kept.txt"]).status, Some(0));
    let present = ["own.txt", "made.txt", "kept.txt"].map(|it| rig.path(it).exists());
    assert_eq!(present, [false, false, true]);
}

#[test]
fn a_worktree_is_previewed_merged_aborted_continued_and_removed() {
    let rig = Rig::new();
    let said = |arguments: &[&str]| run(&rig, &[&["worktrees"], arguments].concat()).stdout;
    rig.write(".gitignore", "*.local\n");
    let (_, name, _) = rig.work_apart(&(create("money.py", "theirs\n") + &create("a.local", "")));
    rig.write("money.py", "ours\n");
    assert_eq!(rig.attempt(&["worktrees", "apply"]).status, Some(3));
    assert_has(&said(&["preview", "--diff"]), &["conflict  money.py", "+theirs"]);
    rig.refuses(1, &["worktrees", "apply"], &["not finished"]);
    rig.write("money.py", "half resolved\n");
    rig.refuses(3, &["worktrees", "abort"], &["money.py", "--yes"]);
    said(&["abort", "--yes"]);
    rig.refuses(1, &["worktrees", "apply", "--yes", "--without-ignored"], &["not finished"]);
    rig.write("money.py", "both\n");
    said(&["continue"]);
    assert!(!rig.path("a.local").exists());
    assert_has(&said(&["remove", &name, "--force"]), &[&format!("Removed {name}; its last state")]);
}

#[test]
fn a_worktree_shares_the_index_and_a_session_is_bound_to_it() {
    let rig = Rig::new();
    run(&rig, &["context", "--no-model", "round_up"]);
    run(&rig, &["worktrees", "create", "--branch", "topic", "--base", "HEAD"]);
    let folder = text(&json(&rig, &["worktrees", "show", "topic"])["path"]);
    let package = run(&rig, &["-C", &folder, "context", "--no-model", "round_up"]).stdout;
    assert_has(&package, &["def round_up"]);
    let caches = std::fs::read_dir(rig.home().join("cairn/cache/roots")).unwrap().flatten();
    let segments =
        caches.flat_map(|it| std::fs::read_dir(it.path().join("segments")).unwrap().flatten());
    assert_eq!(segments.map(|it| it.metadata().unwrap().nlink()).collect::<Vec<_>>(), [2, 2]);

    let (id, _) = rig.agent(&[], "@say ok");
    run(&rig, &["worktrees", "bind", "topic", &id]);
    assert_eq!(rig.show(&id)["folder"], folder);
    run(&rig, &["worktrees", "unbind", &id]);
    assert_eq!(rig.show(&id)["worktree"], Value::Null);
}

#[test]
fn rules_are_added_listed_and_removed_and_a_projects_own_need_trust() {
    let project = shop();
    project.write(".cairn/config.toml", "[commands]\ndeny = ['rm']");
    project.write(".codex/rules/a.rules", "");
    run(&project, &["rules", "add", "git", "log"]);
    run(&project, &["rules", "add", "--host", "example.test:80"]);
    let listed = run(&project, &["rules"]).stdout;
    assert_eq!(listed, "allow  command  git log\nallow  host     example.test:80\n");
    run(&project, &["rules", "remove", "git", "log"]);
    assert_has(&run(&project, &["trust", "--yes"]).stdout, &["config.toml", "a.rules"]);
    let listed = run(&project, &["rules"]).stdout;
    assert_eq!(listed, "deny   command  rm  (config)\nallow  host     example.test:80\n");
}
