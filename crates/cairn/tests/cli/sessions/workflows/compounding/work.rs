use cairn_testkit::assert_has;
use serde_json::json;

use super::{AUDITOR, CHECK, Loop, edit, say};
use crate::sessions::{create, id_of, shell, text, workflows::changes};

/// Each is ready, and its agent creates a file that is named after it.
fn with_todos(config: &str, dependencies: &[&str]) -> Loop {
    let rig = Loop::new(config);
    for (id, needs) in (1..).zip(dependencies) {
        rig.write(
            format!("todos/00{id}-ready-p2-x.md"),
            format!("---\ndependencies: [{needs}]\n---\n# Thing{id}\n\n- [ ] It is there\n"),
        );
        rig.on(
            &format!("Resolve todo 00{id}"),
            create(&format!("f{id}.py"), "x = 1\n") + &format!("@say Made f{id}."),
        );
    }
    rig
}

fn worktrees(rig: &Loop) -> Vec<String> {
    rig.ends(0, &["worktrees"])["worktrees"]
        .as_array()
        .expect("a list")
        .iter()
        .map(|it| text(&it["name"]))
        .collect()
}

#[test]
fn a_dry_run_shows_the_order_and_writes_nothing_and_only_ready_todos_are_taken() {
    let rig = with_todos(CHECK, &["2", "", "4", "3"]);
    rig.write("todos/005-pending-p1-y.md", "# Undecided\n");
    let before = rig.files();
    let dry = rig.ends(1, &["work", "--dry-run"]);
    assert_has(
        &text(&dry["text"]),
        &[
            "in worktrees, 3 at a time:\n- 002: Thing2\n- 001: Thing1 (after 002)",
            "1 todo left pending",
        ],
    );
    assert_eq!(dry["reason"], "the dependencies form a cycle: 003 → 004 → 003");
    for pattern in ["2", "thing2", "002-ready-p2-x.md", "todos/002-ready-p2-x.md"] {
        assert_has(
            &text(&rig.ends(0, &["work", pattern, "--dry-run"])["text"]),
            &["1 item, in place:\n- 002"],
        );
    }
    assert_has(&text(&rig.ends(0, &["work", "p1"])["text"]), &["Nothing is ready"]);
    assert_eq!(
        rig.ends(1, &["work", "p1", "P2", "--dry-run"])["output"]["order"],
        json!(["002", "001"])
    );
    rig.refuses(1, &["work", "5"], &["005 is pending"]);
    rig.refuses(1, &["work", "1"], &["it depends on 002"]);
    rig.refuses(1, &["work", "--parallel", "--in-place"], &["do not go together"]);
    assert_eq!((rig.files(), rig.server.requests().len()), (before, 0));
}

#[test]
fn parallel_work_lands_in_turn_and_is_complete_only_after_the_merge_review() {
    let rig = with_todos(CHECK, &["", "1", "", "3"]);
    rig.on("Resolve todo 003", create("f3.py", "BROKEN\n"));
    rig.write("cart.py", "uncommitted = True\n");
    let waiting = rig.ends(3, &["work"]);
    assert_eq!(rig.todos(), ["001 ready", "002 ready", "003 ready", "004 ready"]);
    assert!(!rig.path("f1.py").exists());
    assert_has(
        &text(&rig.ends(0, &["work", "--dry-run"])["text"]),
        &[&format!("001: session {} has taken it", id_of(&waiting))],
    );
    assert_has(&rig.git(&["log", "--format=%s", "--branches=cairn/work*"]), &["Thing2\nThing1\n"]);

    let ended = rig.ends(1, &["sessions", "respond", &id_of(&waiting), "yes"]);
    assert_eq!(rig.todos(), ["001 complete", "002 complete", "003 ready", "004 ready"]);
    assert_eq!(
        ["f1.py", "f2.py", "f3.py", "f4.py"].map(|it| rig.path(it).exists()),
        [true, true, false, false]
    );
    assert_eq!(rig.text_of("cart.py"), "uncommitted = True\n");
    assert_has(
        &rig.todo("2"),
        &["- [x] It is there", "After merging: Checks passed: test.", "Changed: f2.py", "Made f2."],
    );
    assert_has(&text(&ended["text"]), &["004 Thing4: not started"]);
    assert_eq!(worktrees(&rig), [text(&ended["output"]["items"][2]["worktree"])]);
    assert_eq!(rig.git(&["branch", "--list", "cairn/*"]).lines().count(), 1);
    assert_eq!(rig.ends(0, &["lessons"])["total"], 2);
}

#[test]
fn work_that_passes_alone_and_fails_after_merging_does_not_land() {
    let rig = with_todos("[checks]\ntest = '! (test -e f1.py && test -e f2.py)'\n", &["", ""]);
    // Neither may land before the other has its worktree.
    let meeting = "[ -e f1.py ] && touch ~/one; [ -e f2.py ] && touch ~/two; until [ -e ~/one -a -e ~/two ]; do sleep 0.05; done";
    rig.write(".cairn/config.toml", format!("checks.meet = '{meeting}'"));
    rig.ends(0, &["trust", "--yes"]);
    let id = id_of(&rig.ends(3, &["work"]));
    assert_has(
        &text(&rig.ends(1, &["sessions", "respond", &id, "yes"])["text"]),
        &["after merging: Checks passed: meet. Checks failed: test"],
    );
    assert_ne!(rig.path("f1.py").exists(), rig.path("f2.py").exists());
    assert_eq!(rig.todos().iter().filter(|it| it.ends_with("complete")).count(), 1);
}

#[test]
fn a_merge_that_is_put_off_completes_its_todos_when_the_user_makes_it() {
    let rig = with_todos("", &[""]);
    let id = id_of(&rig.ends(3, &["work", "1", "--worktree"]));
    assert_has(
        &text(&rig.ends(0, &["sessions", "respond", &id, "no"])["text"]),
        &["complete once you merge it"],
    );
    assert_has(
        &text(&rig.ends(0, &["work"])["text"]),
        &["001: its work waits for your merge review"],
    );
    assert_eq!(rig.todos(), ["001 ready"]);
    assert_has(
        &text(&rig.ends(0, &["worktrees", "apply", &worktrees(&rig)[0], "--yes"])["summary"]),
        &["001 is complete but unverified"],
    );
    assert_has(&rig.attempt(&["todos"]).stdout, &["001  complete  p2  Thing1 (unverified)"]);
    assert_has(&rig.todo("1"), &["verification: unverified", "No checks are set up"]);
}

#[test]
fn work_that_is_altered_after_its_checks_is_not_complete_until_it_is_checked_again() {
    for is_put_off in [true, false] {
        let rig = with_todos(CHECK, &[""]);
        let id = id_of(&rig.ends(3, &["work", "--worktree"]));
        let worktree = rig.ends(0, &["worktrees"])["worktrees"][0].take();
        rig.write(format!("{}/f1.py", text(&worktree["path"])), "BROKEN\n");
        rig.ends(0, &["sessions", "stop", &id]);
        let said = match is_put_off {
            true => rig.ends(0, &["worktrees", "apply", &text(&worktree["name"]), "--yes"]),
            false => {
                rig.ends(3, &["sessions", "resume", &id]);
                rig.ends(1, &["sessions", "respond", &id, "yes"])
            }
        };
        assert_has(&said.to_string(), &["what was merged is not what was checked"]);
        assert_eq!(rig.todos(), ["001 ready"]);
    }
}

#[test]
fn work_on_a_file_that_git_ignores_is_merged_too_unless_the_user_has_their_own() {
    let rig = with_todos(CHECK, &["", ""]);
    rig.write(".gitignore", "f?.py\n");
    rig.write("f2.py", "the user's\n");
    let waiting = rig.ends(3, &["work"]);
    assert_has(&waiting.to_string(), &["f1.py (git ignores it)"]);
    let ended = rig.ends(1, &["sessions", "respond", &id_of(&waiting), "yes"]);
    assert_has(&text(&ended["text"]), &["f2.py"]);
    assert_eq!([rig.text_of("f1.py"), rig.text_of("f2.py")], ["x = 1\n", "the user's\n"]);
    assert_eq!(
        (rig.todos(), worktrees(&rig).len()),
        (["001 complete", "002 ready"].map(String::from).into(), 1)
    );
}

#[test]
fn a_checkout_that_has_changed_since_the_checks_is_checked_before_a_todo_is_complete() {
    let counting = "[checks]\ntest = 'echo >> ~/runs; ! (test -e f1.py && test -e clash.py)'\n";
    for (is_put_off, file, runs, status) in [
        (false, "", 0, "complete"),
        (false, "other.py", 1, "complete"),
        (false, "clash.py", 1, "ready"),
        (true, "other.py", 1, "complete"),
        (true, "clash.py", 1, "ready"),
    ] {
        let rig = with_todos(counting, &[""]);
        let id = id_of(&rig.ends(3, &["work", "--worktree"]));
        let before = rig.read(rig.home().join("runs")).len();
        if !file.is_empty() {
            rig.write(file, "mine\n");
        }
        let ending = i32::from(!is_put_off && status == "ready");
        rig.ends(ending, &["sessions", "respond", &id, if is_put_off { "no" } else { "yes" }]);
        if is_put_off {
            rig.ends(0, &["worktrees", "apply", "--yes"]);
        }
        assert_eq!(
            (rig.todos(), rig.read(rig.home().join("runs")).len() - before),
            (vec![format!("001 {status}")], runs)
        );
    }
}

#[test]
fn checks_that_pass_only_by_an_ignored_file_that_is_not_merged_complete_no_todo() {
    let rig = with_todos("[checks]\ntest = 'test ! -e f1.py || test -e build/table.py'\n", &[""]);
    rig.write(".gitignore", "build/\n");
    rig.on("Resolve todo 001", shell("mkdir build; echo x > build/table.py; echo x > f1.py"));
    let id = id_of(&rig.ends(3, &["work", "--worktree", "--yes"]));
    assert_has(
        &text(&rig.ends(1, &["sessions", "respond", &id, "yes"])["text"]),
        &["the check test now"],
    );
    assert_eq!(rig.todos(), ["001 ready"]);
}

#[test]
fn undoing_a_merge_or_its_session_reopens_the_todos_that_it_completed() {
    for is_put_off in [false, true] {
        let rig = with_todos(CHECK, &[""]);
        let before = changes(&rig);
        let id = id_of(&rig.ends(3, &["work", "--worktree"]));
        rig.ends(0, &["sessions", "respond", &id, if is_put_off { "no" } else { "yes" }]);
        let merge = || rig.ends(0, &["worktrees", "apply", "--yes"]);
        is_put_off.then(merge);
        assert_eq!(rig.todos(), ["001 complete"]);
        let undone = rig.ends(0, &["undo"]);
        assert_eq!((rig.todos(), changes(&rig)), (vec!["001 ready".to_owned()], before.clone()));
        if is_put_off {
            merge();
            rig.ends(0, &["worktrees", "remove", &worktrees(&rig)[0]]);
        } else {
            rig.ends(0, &["undo", &undone["change_id"].to_string()]);
        }
        assert_eq!(rig.todos(), ["001 complete"]);
        rig.ends(0, &["undo", "--session", &id]);
        assert_eq!((rig.todos(), changes(&rig)), (vec!["001 ready".to_owned()], before));
    }
}

#[test]
fn a_todo_that_an_agents_command_marks_complete_is_not_complete() {
    let script =
        "for id in 001 002; do mv todos/$id-ready-p2-x.md todos/$id-complete-p2-x.md; done";
    let rig = with_todos(CHECK, &["", ""]);
    rig.on("Resolve todo 001", shell(script) + "@hang");
    let id = id_of(&rig.ends(0, &["work", "1", "--yes", "--detach"]));
    rig.await_requests(2);
    rig.ends(0, &["sessions", "stop", &id]);
    assert_eq!(rig.todos(), ["001 ready", "002 ready"]);

    rig.on("Resolve todo 001", shell(script) + &create("f1.py", "x = 1\n"));
    let id = id_of(&rig.ends(3, &["work", "1", "--worktree", "--yes"]));
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert_eq!(rig.todos(), ["001 complete", "002 ready"]);
    assert_has(&rig.todo("1"), &["Checks passed: test."]);
}

#[test]
fn neither_an_old_failure_nor_the_agents_word_nor_idleness_completes_a_todo() {
    let rig = with_todos(CHECK, &[""]);
    rig.write("old.py", "BROKEN\n");
    rig.on(
        "Resolve todo 001",
        edit("todos/001-ready-p2-x.md", "dependencies", "status: complete\nneeds"),
    );
    rig.on("Resolve todo 001 && sent back", "@say It is done.");
    rig.ends(1, &["work"]);
    assert_eq!(rig.todos(), ["001 ready"]);
    assert!(!rig.todo("1").contains("needs"));

    rig.write("old.py", "");
    rig.on("Resolve todo 001", "@say It is done.");
    rig.on(AUDITOR, say(json!({ "resolved": false, "reason": "nothing is there" })));
    assert_has(
        &text(&rig.ends(1, &["work"])["text"]),
        &["the audit finds it unresolved: nothing is there"],
    );
    rig.on(AUDITOR, "@say No, it is a stub.");
    rig.ends(1, &["work"]);
    assert_eq!(
        (rig.todos(), &rig.ends(0, &["lessons"])["total"]),
        (vec!["001 ready".to_owned()], &json!(0))
    );
}

#[test]
fn two_runs_never_take_one_todo_and_a_killed_one_loses_none() {
    let rig = with_todos(CHECK, &["", ""]);
    rig.on("Resolve todo 002", "@hang");
    let first = id_of(&rig.ends(0, &["work", "--in-place", "--detach"]));
    crate::sessions::eventually(|| rig.prompts_with("Resolve todo 002").pop());
    assert_has(
        &text(&rig.ends(1, &["work", "2"])["reason"]),
        &[&format!("session {first} has taken it")],
    );

    rig.kill_engine();
    assert_eq!(rig.todos(), ["001 complete", "002 ready"]);
    rig.on("Resolve todo 002", create("f2.py", "x = 2\n"));
    rig.ends(0, &["work"]);
    assert_eq!(rig.todos(), ["001 complete", "002 complete"]);
    assert_has(
        &text(&rig.ends(1, &["sessions", "resume", &first])["reason"]),
        &["has taken over its work"],
    );
}

#[test]
fn todos_that_are_added_at_once_get_different_ids() {
    let rig = Loop::new("");
    let adding: Vec<_> = (0..6)
        .map(|it| {
            crate::cairn(&rig, &["todos", "add", &format!("Number {it}")])
                .spawn()
                .expect("it starts")
        })
        .collect();
    adding.into_iter().for_each(|mut it| assert!(it.wait().expect("it ends").success()));
    assert_eq!(rig.todos(), (1..=6).map(|it| format!("00{it} pending")).collect::<Vec<_>>());
}

#[test]
fn a_plan_has_the_project_and_its_lessons_and_work_ticks_it_off() {
    let rig = Loop::new(CHECK);
    rig.write("README.md", "A shop for teapots.\n");
    rig.write(
        ".knowledge/learnings/a.json",
        r#"{"action": "Give a discount before rounding, never after"}"#,
    );
    rig.commit();
    let components = json!([{ "name": "Money", "changes": [{ "path": "money.py", "change": "Add `discount`." }] }]);
    let plan = json!({ "title": "Discounts", "context": "None yet.", "components": components, "verification": ["It has a discount", "Ann likes it"] });
    rig.on("Turn the draft into the plan", say(plan));
    rig.ends(0, &["plan", "discount before rounding"]);
    assert_has(
        &rig.prompts_with("Turn the draft")[0],
        &["A shop for teapots.", "cart.py", "never after"],
    );
    let path = "plans/discount-before-rounding.md";
    assert_has(
        &rig.text_of(path),
        &[
            "# Feature: Discounts\n\n## Context",
            "## Proposed Changes\n\n### Money\n\n- `money.py`: Add `discount`.\n\n## Verification Plan\n\n- [ ] It",
        ],
    );
    assert_eq!(
        rig.ends(0, &["plan", "discount before rounding"])["artifacts"][0],
        "plans/discount-before-rounding-2.md"
    );

    rig.on("Carry out the plan", edit("money.py", "x + 1", "discount(x) + 1"));
    assert_has(
        &text(&rig.ends(0, &["-C", "lib", "work", &format!("../{path}")])["text"]),
        &["1 of its checkboxes not ticked"],
    );
    assert_has(
        &rig.text_of(path),
        &["- [x] It has a discount\n- [ ] Ann likes it", "Checks passed: test."],
    );
    assert_has(&changes(&rig), &[" M money.py"]);
    rig.write("plans/other.md", "- [x] Design approved\n\n1. Do it.\n");
    rig.on("Carry out the plan", create("other.py", ""));
    let said = [(); 2].map(|()| text(&rig.ends(0, &["work", "plans/other.md"])["text"]));
    assert_has(&said[0], &["complete, and the checks pass"]);
    assert_has(&said[1], &["its Work Log says that it is completed"]);
    rig.refuses(1, &["work", "plans/nope.md"], &["there is no file plans/nope.md"]);
}
