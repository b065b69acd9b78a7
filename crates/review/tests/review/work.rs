//! Which todos `work` takes, and when they count as complete.

use cairn_host::operations::manage_worktree::RemoveWorktree;
use cairn_review::todos::{ManageTodos, TodoOp};
use cairn_testkit::{assert_has, assert_lacks, create, shell};
use cairn_tools::undo::Undo;
use serde_json::json;

use crate::{
    harness::{
        CHECK, MEETING, Rig, Run, completed, edit, failed, question, reason, run, say, text,
        waiting,
    },
    panel::{AUDITOR, about},
};

/// Each todo is ready, and its agent creates a file that is named after it.
fn with_todos(config: &str, dependencies: &[&str]) -> Rig {
    let rig = Rig::with_panel(config);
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

fn work(pattern: &str) -> Run {
    run("work", pattern)
}

fn work_in_worktrees(pattern: &str) -> Run {
    work(pattern).with_flag("worktree")
}

fn dry_run(pattern: &str) -> Run {
    work(pattern).with_flag("dry_run")
}

#[test]
fn a_dry_run_shows_the_order_and_writes_nothing_and_only_ready_todos_are_taken() {
    let rig = with_todos(CHECK, &["2", "", "4", "3"]);
    rig.write("todos/005-pending-p1-y.md", "# Undecided\n");
    let before = rig.files();
    let dry = rig.fails(&dry_run(""));
    assert_has(
        &dry.text,
        &[
            "in worktrees, 3 at a time:\n- 002: Thing2\n- 001: Thing1 (after 002)",
            "1 todo left pending",
        ],
    );
    assert_eq!(reason(&dry), "the dependencies form a cycle: 003 → 004 → 003");
    for pattern in ["2", "thing2", "002-ready-p2-x.md", "todos/002-ready-p2-x.md"] {
        assert_has(&rig.completes(&dry_run(pattern)).text, &["1 item, in place:\n- 002"]);
    }
    assert_has(&rig.completes(&work("p1")).text, &["Nothing is ready"]);
    assert_eq!(rig.fails(&dry_run("p1 P2")).output["order"], json!(["002", "001"]));
    rig.fails_with(&work("5"), &["005 is pending"]);
    rig.fails_with(&work("1"), &["it depends on 002"]);
    rig.fails_with(&work("").with_flag("parallel").with_flag("in_place"), &["do not go together"]);
    assert_eq!((rig.files(), rig.request_count()), (before, 0));
}

#[test]
fn a_check_that_cannot_start_stops_the_work_before_its_first_request() {
    let rig = with_todos("[checks]\ntest = 'no-such-runner run pytest'", &[""]);
    for run in [work(""), work_in_worktrees("")] {
        rig.fails_with(&run, &["`no-such-runner run pytest`, cannot be run"]);
    }
    assert_eq!((rig.request_count(), rig.worktrees().len()), (0, 0));
}

#[test]
fn parallel_work_lands_in_turn_and_is_complete_only_after_the_merge_review() {
    let rig = with_todos(CHECK, &["", "1", "", "3"]);
    rig.on("Resolve todo 003", create("f3.py", "BROKEN\n"));
    rig.write("cart.py", "uncommitted = True\n");
    let asking = rig.waits(&work(""));
    assert_eq!(rig.todos(), ["001 ready", "002 ready", "003 ready", "004 ready"]);
    assert!(!rig.path("f1.py").exists());
    assert_has(
        &rig.completes(&dry_run("")).text,
        &[&format!("001: session {} has taken it", asking.session_id)],
    );
    assert_has(&rig.git(&["log", "--format=%s", "--branches=cairn/work*"]), &["Thing2\nThing1\n"]);

    let ended = failed(rig.respond(&asking, "yes"));
    assert_eq!(rig.todos(), ["001 complete", "002 complete", "003 ready", "004 ready"]);
    assert_eq!(
        ["f1.py", "f2.py", "f3.py", "f4.py"].map(|it| rig.path(it).exists()),
        [true, true, false, false]
    );
    assert_eq!(rig.text_of("cart.py"), "uncommitted = True\n");
    assert_has(
        &rig.todo("2").content,
        &["- [x] It is there", "After merging: Checks passed: test.", "Changed: f2.py", "Made f2."],
    );
    assert_has(&ended.text, &["004 Thing4: not started", "f3.py:1:BROKEN", "The agent said: "]);
    let worktrees = Vec::from_iter(rig.worktrees().into_iter().map(|it| it.name));
    assert_eq!(worktrees, [text(&ended.output["items"][2]["worktree"])]);
    assert_eq!(rig.git(&["branch", "--list", "cairn/*"]).lines().count(), 1);
    assert_eq!(rig.lessons().len(), 2);

    // A resume builds on the failed work, and leaves no worktree behind.
    rig.on("An earlier run failed", edit("f3.py", "BROKEN", "x = 3"));
    completed(rig.respond(&waiting(rig.resume(&ended.session_id)), "yes"));
    assert!(rig.todos().iter().all(|it| it.ends_with("complete")));
    assert_has(&rig.prompts_with("An earlier run failed")[0], &["+BROKEN", "Checks failed: test"]);
    assert_eq!((rig.text_of("f3.py"), rig.worktrees().len()), ("x = 3\n".to_owned(), 0));
}

#[test]
fn work_that_passes_alone_and_fails_after_merging_does_not_land() {
    let checks = "[checks]\nlint = 'true'\ntest = '! (test -e f1.py && test -e f2.py)'\n";
    let rig = with_todos(checks, &["", ""]);
    // Neither may land before the other has its worktree.
    rig.on("Resolve todo 001", shell(MEETING[0]) + &create("f1.py", "x = 1\n"));
    rig.on("Resolve todo 002", shell(MEETING[1]) + &create("f2.py", "x = 1\n"));
    let ended = failed(rig.respond(&rig.waits(&work("").approving()), "yes"));
    assert_has(&ended.text, &["after merging: Checks passed: lint. Checks failed: test"]);
    assert_ne!(rig.path("f1.py").exists(), rig.path("f2.py").exists());
    assert_eq!(rig.todos().iter().filter(|it| it.ends_with("complete")).count(), 1);
}

#[test]
fn a_merge_that_is_put_off_completes_its_todos_when_the_user_makes_it() {
    let rig = with_todos("", &[""]);
    let waiting = rig.waits(&work_in_worktrees("1"));
    assert_has(&completed(rig.respond(&waiting, "no")).text, &["complete once you merge it"]);
    assert_has(&rig.completes(&work("")).text, &["001: its work waits for your merge review"]);
    assert_has(&rig.ask(ManageTodos::default()).text, &["(waits for the merge of "]);
    for op in [TodoOp::Reject, TodoOp::Done] {
        assert_has(&rig.user().refusal(about(op, "1")), &["merge or remove that worktree first"]);
    }
    assert_eq!(rig.todos(), ["001 ready"]);
    assert_has(&rig.merge(), &["001 is complete but unverified"]);
    assert_has(&rig.ask(ManageTodos::default()).text, &["001  complete  p2  Thing1 (unverified)"]);
    assert_has(&rig.todo("1").content, &["verification: unverified", "No checks are set up"]);
}

#[test]
fn work_that_is_altered_after_its_checks_is_not_complete_until_it_is_checked_again() {
    for is_put_off in [true, false] {
        let rig = with_todos(CHECK, &[""]);
        let id = rig.waits(&work_in_worktrees("")).session_id;
        rig.write(rig.worktrees()[0].path.join("f1.py"), "BROKEN\n");
        rig.stop(&id);
        let said = if is_put_off {
            rig.merge()
        } else {
            failed(rig.respond(&waiting(rig.resume(&id)), "yes")).text
        };
        assert_has(&said, &["what was merged is not what was checked"]);
        assert_eq!(rig.todos(), ["001 ready"]);
    }
}

#[test]
fn work_on_a_file_that_git_ignores_is_merged_too_unless_the_user_has_their_own() {
    let rig = with_todos(CHECK, &["", ""]);
    rig.write(".gitignore", "f?.py\n");
    rig.write("f2.py", "the user's\n");
    let waiting = rig.waits(&work(""));
    assert_has(&question(&waiting).to_string(), &["f1.py (git ignores it)"]);
    assert_has(&failed(rig.respond(&waiting, "yes")).text, &["f2.py"]);
    assert_eq!([rig.text_of("f1.py"), rig.text_of("f2.py")], ["x = 1\n", "the user's\n"]);
    assert_eq!(rig.todos(), ["001 complete", "002 ready"]);
    assert_eq!(rig.worktrees().len(), 1);
}

#[test]
fn a_checkout_that_has_changed_since_the_checks_is_checked_before_a_todo_is_complete() {
    let counting = "[checks]\ntest = 'echo >> ~/runs; ! (test -e f1.py && test -e clash.py)'\n";
    for (is_put_off, file, runs, status) in [
        (false, None, 0, "complete"),
        (false, Some("other.py"), 1, "complete"),
        (false, Some("clash.py"), 1, "ready"),
        (true, Some("other.py"), 1, "complete"),
        (true, Some("clash.py"), 1, "ready"),
    ] {
        let rig = with_todos(counting, &[""]);
        let waiting = rig.waits(&work_in_worktrees(""));
        let count_runs = || rig.read(rig.home().join("runs")).len();
        let before = count_runs();
        if let Some(file) = file {
            rig.write(file, "mine\n");
        }
        if is_put_off {
            completed(rig.respond(&waiting, "no"));
            rig.merge();
        } else if status == "ready" {
            failed(rig.respond(&waiting, "yes"));
        } else {
            completed(rig.respond(&waiting, "yes"));
        }
        assert_eq!((rig.todos(), count_runs() - before), (vec![format!("001 {status}")], runs));
    }
}

#[test]
fn checks_that_pass_only_by_an_ignored_file_that_is_not_merged_complete_no_todo() {
    let rig = with_todos("[checks]\ntest = 'test ! -e f1.py || test -e build/table.py'\n", &[""]);
    rig.write(".gitignore", "build/\n");
    rig.on("Resolve todo 001", shell("mkdir build; echo x > build/table.py; echo x > f1.py"));
    let waiting = rig.waits(&work_in_worktrees("").approving());
    assert_has(&failed(rig.respond(&waiting, "yes")).text, &["the check test now"]);
    assert_eq!(rig.todos(), ["001 ready"]);
}

#[test]
fn undoing_a_merge_or_its_session_reopens_the_todos_that_it_completed() {
    for is_put_off in [false, true] {
        let rig = with_todos(CHECK, &[""]);
        let before = (vec!["001 ready".to_owned()], rig.changes());
        let waiting = rig.waits(&work_in_worktrees(""));
        completed(rig.respond(&waiting, if is_put_off { "no" } else { "yes" }));
        if is_put_off {
            rig.merge();
        }
        assert_eq!(rig.todos(), ["001 complete"]);
        let undone = rig.ask(Undo { id: None });
        assert_eq!((rig.todos(), rig.changes()), before);
        if is_put_off {
            rig.merge();
            rig.ask(RemoveWorktree { name: rig.worktrees().remove(0).name, is_forced: false });
        } else {
            rig.ask(Undo { id: Some(undone.change_id.unwrap()) });
        }
        assert_eq!(rig.todos(), ["001 complete"]);
        rig.undo_session(&waiting.session_id);
        assert_eq!((rig.todos(), rig.changes()), before);
    }
}

#[test]
fn a_todo_that_an_agents_command_marks_complete_is_not_complete() {
    let script =
        "for id in 001 002; do mv todos/$id-ready-p2-x.md todos/$id-complete-p2-x.md; done";
    let rig = with_todos(CHECK, &["", ""]);
    rig.on("Resolve todo 001", shell(script) + "@hang");
    let id = rig.start(&work("1").approving());
    rig.server.await_requests(2);
    rig.stop(&id);
    assert_eq!(rig.todos(), ["001 ready", "002 ready"]);

    rig.on("Resolve todo 001", shell(script) + &create("f1.py", "x = 1\n"));
    completed(rig.respond(&rig.waits(&work_in_worktrees("1").approving()), "yes"));
    assert_eq!(rig.todos(), ["001 complete", "002 ready"]);
    assert_has(&rig.todo("1").content, &["Checks passed: test."]);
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
    rig.fails(&work(""));
    assert_eq!(rig.todos(), ["001 ready"]);
    assert_lacks(&rig.todo("1").content, &["needs"]);

    rig.write("old.py", "");
    rig.on("Resolve todo 001", "@say It is done.");
    rig.on(AUDITOR, say(json!({ "resolved": false, "reason": "nothing is there" })));
    assert_has(&rig.fails(&work("")).text, &["the audit finds it unresolved: nothing is there"]);
    rig.on(AUDITOR, "@say No, it is a stub.");
    rig.fails(&work(""));
    assert_eq!(rig.todos(), ["001 ready"]);
    assert!(rig.lessons().is_empty());
}

#[test]
fn the_audit_sees_what_a_failed_run_has_left_in_the_checkout() {
    let rig = with_todos(CHECK, &[""]);
    let first = create("weak.py", "SKIPPED\n") + &create("mine.py", "AGENTS\n");
    rig.on("Resolve todo 001", first + "@say Blocked: no database");
    let report = rig.fails(&work(""));
    assert_eq!(report.text.matches("no database").count(), 1, "{}", report.text);

    rig.write("mine.py", "USERS\n");
    rig.on("An earlier run failed && +SKIPPED && no database", create("f1.py", "x = 1\n"));
    rig.completes(&work(""));
    let audit = rig.prompts_with(AUDITOR).concat();
    assert_has(&audit, &["+SKIPPED", "+x = 1"]);
    assert_lacks(&audit, &["AGENTS", "USERS"]);
}

#[test]
fn two_runs_never_take_one_todo_and_one_that_crashes_loses_none() {
    let mut rig = with_todos(CHECK, &["", ""]);
    rig.on("Resolve todo 002", "@hang");
    let first = rig.start(&work("").with_flag("in_place"));
    rig.server
        .await_request(|it| it.texts().pop().is_some_and(|it| it.contains("Resolve todo 002")));
    rig.fails_with(&work("2"), &[&format!("session {first} has taken it")]);

    rig.crash();
    assert_eq!(rig.todos(), ["001 complete", "002 ready"]);
    rig.on("Resolve todo 002", create("f2.py", "x = 2\n"));
    rig.completes(&work(""));
    assert_eq!(rig.todos(), ["001 complete", "002 complete"]);
    assert_has(reason(&failed(rig.resume(&first))), &["has taken over its work"]);
}

#[test]
fn a_plan_has_the_project_and_its_lessons_and_work_ticks_it_off() {
    let rig = Rig::with_panel(CHECK);
    rig.write("README.md", "A shop for teapots.\n");
    rig.write(
        ".knowledge/learnings/a.json",
        r#"{"action": "Give a discount before rounding, never after"}"#,
    );
    rig.commit();
    let components = json!([{ "name": "Money", "changes": [{ "path": "money.py", "change": "Add `discount`." }] }]);
    let plan = json!({ "title": "Discounts", "context": "None yet.", "components": components, "verification": ["It has a discount", "Ann likes it"] });
    rig.on("Turn the draft into the plan", say(plan));
    let plan = run("plan", "discount before rounding");
    rig.completes(&plan);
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
    assert_eq!(rig.completes(&plan).artifacts[0], "plans/discount-before-rounding-2.md");

    rig.on("Carry out the plan", edit("money.py", "x + 1", "discount(x) + 1"));
    let report = rig.completes(&work(&format!("../{path}")).in_folder("lib"));
    assert_has(&report.text, &["1 of its checkboxes not ticked"]);
    assert_has(
        &rig.text_of(path),
        &["- [x] It has a discount\n- [ ] Ann likes it", "Checks passed: test."],
    );
    assert_has(&rig.changes(), &[" M money.py"]);
    rig.write("plans/other.md", "- [x] Design approved\n\n1. Do it.\n");
    rig.on("Carry out the plan", create("other.py", ""));
    assert_has(&rig.completes(&work("plans/other.md")).text, &["complete, and the checks pass"]);
    assert_has(
        &rig.completes(&work("plans/other.md")).text,
        &["its Work Log says that it is completed"],
    );
    rig.fails_with(&work("plans/nope.md"), &["there is no file plans/nope.md"]);
}
