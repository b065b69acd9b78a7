use cairn_knowledge::{Ledger, NewTodo, Priority, Revision, Status, Todos, markdown};
use cairn_testkit::{Project, assert_has, seeded};
use proptest::prelude::*;

use crate::{DATE, base, change, text, variants};

const CLEAN: &str = "---\nstatus: ready\npriority: p1\nissue_id: \"007\"\ntags: [sql, security]\ndependencies: [001, 010]\nowner: ann\n---\n\n# Quote the name\n\n## Work Log\n\n### 2025-01-01 - Found\n";

fn read(files: &[(&str, &str)]) -> Todos {
    Todos::read(&base(&Project::with(files)))
}

fn brief(todos: &Todos) -> Vec<String> {
    let line = |it: &cairn_knowledge::Todo| {
        format!(
            "{} {} {} {}",
            it.id,
            it.status,
            it.priority.map_or("-".to_owned(), |it| it.to_string()),
            it.title
        )
    };
    todos.todos.iter().map(line).collect()
}

fn approve(project: &Project, id: &str) -> String {
    let revision =
        Revision { status: Some(Status::Complete), action: "Done", ..Revision::default() };
    change(project, |base, edits| edits.revise_todo(Todos::read(base).find(id)?, DATE, &revision))
}

#[test]
fn a_todo_reads_the_same_however_it_was_saved() {
    let shouted =
        CLEAN.replace("status: ready", "Status: READY").replace("priority: p1", "PRIORITY: P1");
    for (name, content) in variants(CLEAN)
        .map(|it| ("todos/007-ready-p1-x.md", it))
        .into_iter()
        .chain([("todos/007-Ready-P1-X.MD", shouted)])
    {
        let todos = read(&[(name, &content)]);
        assert_eq!(brief(&todos), ["007 ready p1 Quote the name"], "{content:?}");
        assert_eq!(
            [&todos.todos[0].tags, &todos.todos[0].dependencies],
            [&["sql", "security"], &["001", "010"]]
        );
        assert_eq!(todos.warnings, [""; 0]);
    }
}

#[test]
fn every_untidy_form_is_read_and_disagreements_are_reported() {
    let todos = read(&[
        ("todos/000-pending-p1-TEMPLATE.md", "# Template"),
        ("todos/README.md", "About these"),
        ("todos/001-complete-p1-a.md", "---\nstatus: pending\n---\n# Named as finished"),
        ("todos/002-pending-p2-b.md", "---\nstatus: completed\n---\n# Completed"),
        ("todos/003-pending-p2-c.md", "---\nstatus: resolved\n---\n# Resolved"),
        ("todos/004-done-p2-d.md", "# No front matter"),
        ("todos/005-ready-p3-e.md", "---\nstatus: duplicate\n---\n# Duplicate"),
        ("todos/006-bold.md", "# Bold\n\n**Status:** ready\n**Priority:** P1 (critical)\n"),
        ("todos/018-audit-findings.md", "Some words."),
        ("todos/019-duplicate-rows.md", "## Problem Statement\n\n# An embedded report\n"),
        ("todos/20-pending-p2-slug 2.md", "---\nissue_id: 99\ntitle: [: broken\n---\n# A copy"),
    ]);
    assert_eq!(
        brief(&todos),
        [
            "001 complete p1 Named as finished",
            "002 complete p2 Completed",
            "003 complete p2 Resolved",
            "004 complete p2 No front matter",
            "005 complete p3 Duplicate",
            "006 ready p1 Bold",
            "018 pending - audit findings",
            "019 pending - duplicate rows",
            "020 pending p2 A copy",
        ]
    );
    assert_eq!(todos.warnings.len(), 4);
    assert_eq!(
        todos.warnings[0],
        "todos/001-complete-p1-a.md: its name says complete, and its text pending"
    );
}

#[test]
fn a_bad_file_is_named_and_the_rest_are_read() {
    let huge = "x".repeat(2 << 20);
    let todos = read(&[
        ("todos/1-a.md", "\0\0\0\u{1}"),
        ("todos/2-b.md", "# Fine"),
        ("todos/3-c.md", &huge),
        ("todos/notes.md", "x"),
    ]);
    assert_eq!(brief(&todos), ["002 pending - Fine"]);
    assert_has(
        &todos.warnings.join("\n"),
        &[
            "todos/1-a.md is skipped",
            "todos/3-c.md is skipped: it has over 1 MiB",
            "todos/notes.md is skipped",
        ],
    );
}

#[test]
fn an_id_is_a_number_and_one_that_two_files_share_is_refused_with_both_names() {
    let todos = read(&[
        ("todos/001-a.md", "# One"),
        ("todos/010-b.md", "# Ten"),
        ("todos/5-slug.md", ""),
        ("todos/005-slug 2.md", ""),
    ]);
    for (typed, title) in [("1", "One"), ("001", "One"), ("010", "Ten"), ("10", "Ten")] {
        assert_eq!(todos.find(typed).expect("a todo").title, title);
    }
    assert!(todos.find("8").is_err());
    assert_has(
        &todos.find("5").expect_err("two").to_string(),
        &["todos/5-slug.md", "todos/005-slug 2.md"],
    );
    assert_eq!(todos.find("todos/5-slug.md").expect("by its name").path, "todos/5-slug.md");
}

#[test]
fn a_new_id_is_higher_than_any_ever_used() {
    let project = Project::in_git(&[("todos/003-a.md", "a"), ("todos/041-b.md", "b")]);
    let next = || {
        Todos::new_ids(&base(&project), &Ledger::read(&base(&project)).expect("a ledger"))
            .expect("ids")
            .next()
            .expect("one")
    };
    project.git(&["rm", "-q", "todos/041-b.md"]);
    project.commit();
    assert_eq!(next(), "042");
    project.write("todos/archive/050-c.md", "");
    assert_eq!(next(), "051");
    project.write("todos/.work_log", "2026-01-01T00:00:00Z todo 999 rejected: x\n");
    assert_eq!(next(), "1000");
}

#[test]
fn a_change_keeps_unknown_keys_and_the_bodys_bytes() {
    let before =
        format!("\u{feff}{CLEAN}\n# Report\n\n## Work Log\n\n```\n## Work Log\n```\ttabs  \n")
            .replace('\n', "\r\n");
    let project = Project::with(&[("todos/7-ready-p1-x.md", &before)]);
    let path = approve(&project, "7");
    assert_eq!(path, "todos/007-complete-p1-x.md");
    let entry = format!("### {DATE} - Done\r\n\r\n### 2025");
    assert_eq!(
        text(&project, &path),
        before.replace("status: ready", "status: complete").replace("### 2025", &entry)
    );
    assert!(!project.path("todos/7-ready-p1-x.md").exists());
}

#[test]
fn dependencies_set_the_order_and_a_cycle_is_named() {
    let needs = |ids: &str| format!("---\ndependencies: [{ids}]\n---\n");
    let todos = read(&[
        ("todos/001-ready-p1-a.md", &needs("2, 7")),
        ("todos/002-ready-p3-b.md", ""),
        ("todos/003-ready-p1-c.md", &needs("004")),
        ("todos/004-ready-p1-d.md", &needs("\"003\"")),
        ("todos/005-ready-p2-e.md", &needs("6")),
        ("todos/006-pending-p2-f.md", ""),
        ("todos/007-complete-p2-g.md", ""),
        ("todos/008-ready-p2-h.md", ""),
    ]);
    let schedule = todos
        .schedule(&todos.todos.iter().filter(|it| it.status == Status::Ready).collect::<Vec<_>>());
    assert_eq!(schedule.order.iter().map(|it| &it.id).collect::<Vec<_>>(), ["008", "002", "001"]);
    assert_eq!(schedule.cycles, [["003", "004", "003"]]);
    assert_eq!(schedule.waiting[2].1, "it depends on 006, which is pending");
}

#[test]
fn no_dependency_is_dropped_in_silence() {
    let todos = read(&[
        (
            "todos/001-ready-p1-a.md",
            "---\ndependencies: [todo-002, todos/003-ready-p1-fix-404.md, login]\n---\n",
        ),
        ("todos/002-ready-p1-b.md", "#\u{a0}Pasted\n**Dependencies:** 004 and #3\n"),
        ("todos/003-ready-p1-c.md", "\0"),
        ("todos/004-ready-p1-d.md", "**Dependencies:** None.\n"),
    ]);
    assert_eq!(
        [&todos.todos[0].dependencies, &todos.todos[1].dependencies],
        [&["002", "003"], &["004", "003"]]
    );
    assert_eq!((todos.warnings.len(), todos.todos[1].title.as_str()), (2, "Pasted"));
    assert_has(&todos.warnings[0], &["`login` has no todo's number"]);
    let schedule = todos.schedule(&todos.todos.iter().collect::<Vec<_>>());
    assert_eq!(schedule.waiting[1].1, "it depends on 003, which cannot be read");
}

#[test]
fn a_todo_in_an_old_encoding_takes_any_text() {
    let project = Project::with(&[]);
    project.write("todos/001-ready-p1-a.md", b"# Caf\xe9 au lait\n");
    let revision = Revision { action: "é → e", ..Revision::default() };
    let path = change(&project, |base, edits| {
        edits.revise_todo(Todos::read(base).find("1")?, DATE, &revision)
    });
    assert!(project.read(&path).ends_with(b"\xe9 &#8594; e\n"));
}

#[test]
fn a_plan_is_ticked_off_whatever_its_headings() {
    let plan = "Steps\n\n* [ ] one\n1. [ ] two\n```\n- [ ] one\n```\n- [x] three\n";
    assert_eq!(markdown::open_boxes(plan), ["one", "two"]);
    let ticked = markdown::with_ticks(plan, &markdown::open_boxes(plan));
    assert_eq!(ticked, "Steps\n\n* [x] one\n1. [x] two\n```\n- [ ] one\n```\n- [x] three\n");
}

#[test]
fn only_fenced_code_hides_a_heading_or_a_box() {
    let plan = "<details>\n## Steps\n\n    - [ ] one\n\n- a\n  ~~~\n  - [ ] code\n  ~~~\n- ```\n  - [ ] code\n- [ ] two\n";
    assert_eq!(markdown::open_boxes(plan), ["one", "two"]);
    assert!(markdown::section(plan, &["Steps"]).is_some());
}

#[test]
fn embedded_text_leaves_no_block_open() {
    assert_eq!(markdown::embedded("# A\n```\n# b\n```\n### C"), "#### A\n```\n# b\n```\n#### C");
    for open in ["```\n# a", "~~~", "<!-- a"] {
        assert_eq!(markdown::embedded(open), markdown::fenced(open));
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn no_text_in_a_new_todo_can_change_what_it_is(title in "[a-zé/.:#\" \n-]{0,80}x", words in "(---\n|# |## Work Log\n|```|status: done\n|\\*\\*Status:\\*\\* done|\n|a){0,12}") {
        let project = Project::with(&[]);
        let new = NewTodo { title: title.clone(), priority: Priority::P3, problem: words.clone(), notes: words, origin: "Found".into(), ..NewTodo::default() };
        change(&project, |_, edits| edits.create(&new.path("001"), &new.text("001", DATE)?));
        let todos = Todos::read(&base(&project));
        prop_assert_eq!(brief(&todos), [format!("001 pending p3 {}", markdown::one_line(&title))]);
        prop_assert!(todos.warnings.is_empty() && todos.todos[0].path.len() <= "todos/001-pending-p3-.md".len() + 50);
        let done = text(&project, &approve(&project, "1"));
        let log = format!("### {DATE} - Done\n\n### {DATE} - Found");
        prop_assert_eq!(markdown::section(&done[done.find("## Acceptance Criteria").expect("a heading")..], &["Work Log"]), Some(log.as_str()));
    }
}
