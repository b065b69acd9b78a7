use cairn_knowledge::{Draft, KnowledgeBase, Lessons, Recorded, Subject};
use cairn_testkit::{Project, assert_has, fake_token};
use serde_json::{Value, json};

use crate::{base, change, text, variants};

const TIME: &str = "2026-03-01T10:00:00Z";
const SOLUTION: &str = "---\nmodule: Billing\nproblem_type: runtime_error\ntags: [invoice]\nsymptoms:\n  - totals drift\n---\n\n# Invoices drift\n\n## Solution\n\nSum in cents.\n";
const MONEY: &str = "def round_up(x):\n    return x + 1\n\ndef other():\n    pass\n";

fn feedback(summary: &str) -> Value {
    let improvement = json!({ "type": "rule", "title": "Close it", "description": "Use a context manager", "location": "db.py" });
    json!({ "feedback_summary": summary, "root_cause": "No close", "category": "resources", "codified_improvements": [improvement] })
}

fn draft(action: &str, paths: &[&str], symbols: &[&str]) -> Draft {
    let list = |all: &[&str]| Some(all.iter().map(|it| (*it).to_owned()).collect());
    Draft {
        action: Some(action.to_owned()),
        paths: list(paths),
        symbols: list(symbols),
        ..Draft::default()
    }
}

fn with_lessons<T>(
    project: &Project,
    work: impl FnOnce(&mut Lessons, &KnowledgeBase) -> cairn_knowledge::Result<T>,
) -> T {
    change(project, |base, edits| {
        let mut lessons = Lessons::read(base, None);
        let outcome = work(&mut lessons, base)?;
        lessons.save(edits).map(|()| outcome)
    })
}

fn record(project: &Project, draft: Draft) -> Recorded {
    with_lessons(project, |lessons, base| lessons.record(draft, "", TIME, base.roots()))
}

fn advice(base: &KnowledgeBase) -> Vec<String> {
    Lessons::read(base, None).all().map(|it| it.advice()).collect()
}

#[test]
fn all_four_formats_are_read_and_a_lesson_in_two_counts_once() {
    let project = Project::with(&[
        (
            ".knowledge/learnings/a.json",
            r#"{"id": 7, "context": "On retries", "action": "Add jitter", "tags": "net, http"}"#,
        ),
        (".knowledge/learnings/broken.json", "{\"action\": "),
        (".knowledge/20250101120000-resources.json", &feedback("Cursors leak").to_string()),
        ("docs/solutions/billing/drift.md", SOLUTION),
        ("docs/solutions/bare.md", "Never sleep in a test."),
    ]);
    let database =
        rusqlite::Connection::open(project.path(".knowledge/knowledge.db")).expect("a database");
    database.execute_batch("CREATE TABLE learnings(id, title, category, content, metadata, source, created_at, updated_at)").expect("a table");
    for (id, title, content, metadata) in [
        ("20250101120000", "Untitled", "", feedback("Cursors leak").to_string()),
        ("x2", "Untitled", "", feedback("Sockets leak").to_string()),
        ("x3", "Dates", "Store UTC", "not JSON".to_owned()),
    ] {
        database
            .execute(
                "INSERT INTO learnings VALUES (?, ?, 'resources', ?, ?, NULL, NULL, NULL)",
                [id, title, content, &metadata],
            )
            .expect("a row");
    }
    drop(database);
    let before = project.read(".knowledge/knowledge.db");
    assert_eq!(
        advice(&base(&project)),
        [
            "On retries. Add jitter.",
            "Cursors leak. Close it: Use a context manager. Why: No close.",
            "Sockets leak. Close it: Use a context manager. Why: No close.",
            "Dates. Store UTC.",
            "Never sleep in a test.",
            "Invoices drift: totals drift. Sum in cents.",
        ]
    );
    assert_has(
        &Lessons::read(&base(&project), None).warnings.join("\n"),
        &[".knowledge/learnings/broken.json is skipped"],
    );

    with_lessons(&project, |lessons, _| lessons.forget("20250101120000"));
    assert!(!advice(&base(&project)).concat().contains("Cursors"));
    assert_eq!(project.read(".knowledge/knowledge.db"), before);
}

#[test]
fn a_lesson_reads_the_same_however_it_was_saved() {
    let learning = "{\n\"Context\": \"On retries\",\n\"ACTION\": \"Add jitter\"\n}\n";
    for (json, markdown) in variants(learning).iter().zip(variants(
        &SOLUTION.replace("symptoms", "Symptoms").replace("## Solution", "## SOLUTION"),
    )) {
        let project = Project::with(&[
            (".knowledge/learnings/a.JSON", json),
            ("docs/solutions/a.MD", &markdown),
        ]);
        assert_eq!(
            advice(&base(&project)),
            ["On retries. Add jitter.", "Invoices drift: totals drift. Sum in cents."]
        );
    }
}

#[test]
fn a_near_duplicate_strengthens_but_its_opposite_does_not() {
    let project = Project::with(&[(".knowledge/AI.md", "# Mine\n\nKeep this.\n")]);
    let first = record(
        &project,
        draft("Always validate webhook signatures before parsing the payload", &[], &[]),
    );
    let again = record(
        &project,
        draft("always validate the webhook signature before parsing payloads!", &[], &[]),
    );
    assert_eq!(
        (again.is_new, again.lesson.strength(), &again.lesson.id),
        (false, 2, &first.lesson.id)
    );
    assert!(
        record(
            &project,
            draft("Never validate webhook signatures before parsing the payload", &[], &[])
        )
        .is_new
    );

    project.write(".knowledge/AI.md", text(&project, ".knowledge/AI.md") + "And this.\n");
    record(&project, draft(&format!("The key is {}", fake_token()), &[], &[]));
    let digest = text(&project, ".knowledge/AI.md");
    assert!(digest.starts_with("# Mine\n\nKeep this.\n") && digest.ends_with("And this.\n"));
    assert_eq!(
        (digest.matches("## general").count(), digest.matches("Always validate").count()),
        (1, 1)
    );
    assert!(project.files().values().all(|it| !it.contains(&fake_token())));
}

#[test]
fn a_correction_is_a_lesson_of_its_own() {
    for (rule, correction) in [
        ("Apply the discount before rounding", "Apply the discount after rounding"),
        (
            "Set the payment gateway request timeout to 30 seconds",
            "Set the payment gateway request timeout to 5 seconds",
        ),
        (
            "You should cache user permission lookups across requests",
            "You shouldn’t cache user permission lookups across requests",
        ),
        ("Indent Makefiles with tabs, never spaces", "Indent Makefiles with spaces, never tabs"),
        (
            "Store each customer order timestamp column in the database as UTC",
            "Store each customer order timestamp column in the database as CET",
        ),
    ] {
        let project = Project::with(&[]);
        let are_new =
            [rule, correction, rule].map(|it| record(&project, draft(it, &[], &[])).is_new);
        assert_eq!(are_new, [true, true, false], "{correction}");
    }
}

#[test]
fn forgetting_or_editing_one_lesson_leaves_those_that_are_like_it() {
    let project = Project::with(&[
        (
            ".knowledge/001-security.json",
            r#"{"feedback_summary": "Quote it", "category": "security"}"#,
        ),
        (".knowledge/001-speed.json", r#"{"feedback_summary": "Cache it", "category": "speed"}"#),
        (".knowledge/learnings/a.json", r#"{"action": "Retry", "rationale": "DNS"}"#),
        (".knowledge/learnings/b.json", r#"{"action": "Retry", "rationale": "TLS"}"#),
    ]);
    with_lessons(&project, |lessons, _| lessons.forget(".knowledge/001-security.json"));
    with_lessons(&project, |lessons, base| lessons.edit("a", Draft::default(), base.roots()));
    assert_eq!(advice(&base(&project)), ["Retry. Why: DNS.", "Retry. Why: TLS.", "Cache it."]);
}

#[test]
fn an_edit_keeps_unknown_keys() {
    let project = Project::with(&[(
        ".knowledge/learnings/a.json",
        r#"{"id": "a", "action": "Old", "votes": [1]}"#,
    )]);
    with_lessons(&project, |lessons, base| lessons.edit("a", draft("New", &[], &[]), base.roots()));
    let file: Value =
        serde_json::from_str(&text(&project, ".knowledge/learnings/a.json")).expect("JSON");
    assert_eq!([&file["action"], &file["votes"]], [&json!("New"), &json!([1])]);
}

#[test]
fn only_those_that_bear_on_the_words_or_the_code_are_relevant() {
    let stale = "---\nstatus: stale\n---\n# Webhook signatures need no check\n";
    let project = Project::with(&[
        ("money.py", MONEY),
        ("api/hooks.py", ""),
        ("docs/solutions/old.md", stale),
    ]);
    record(&project, draft("Validate webhook signatures before parsing", &[], &[]));
    record(&project, draft("Handlers must be idempotent", &["api"], &[]));
    record(&project, draft("It takes cents", &[], &["round_up"]));
    record(&project, draft("Migrations need a rollback", &["**/*.sql"], &[]));
    let lessons = Lessons::read(&base(&project), None);
    let relevant = |task: &str, path: &str, code: &str| -> Vec<String> {
        lessons
            .relevant(&Subject {
                chosen: None,
                texts: &[task],
                paths: &[path.to_owned()],
                code: &[code],
                is_review: false,
            })
            .iter()
            .map(|it| it.action.clone())
            .collect()
    };
    assert_eq!(
        relevant("check the signature of each webhook", "a.py", ""),
        ["Validate webhook signatures before parsing"]
    );
    assert_eq!(
        relevant("add a route", "api/hooks.py", "x = round_up(y)"),
        ["It takes cents", "Handlers must be idempotent"]
    );
    assert_eq!(relevant("add a column", "db/1.sql", ""), ["Migrations need a rollback"]);
    assert_eq!(
        relevant("make parsing of the colour theme faster", "apiary.py", "round_upper"),
        [""; 0]
    );
}

#[test]
fn one_whose_code_has_changed_or_gone_is_flagged_until_it_is_confirmed() {
    let project = Project::with(&[("money.py", MONEY)]);
    let id = record(&project, draft("It takes cents", &["money.py"], &["round_up"])).lesson.id;
    let flags = || {
        Lessons::read(&base(&project), None)
            .find(&id)
            .expect("it")
            .flags(base(&project).roots())
            .iter()
            .map(ToString::to_string)
            .collect::<String>()
    };
    project.write("money.py", format!("\n\n{}", MONEY.replace("pass", "return 2")));
    assert_eq!(flags(), "");
    project.write("money.py", MONEY.replace("+ 1", "+ 2"));
    assert_eq!(flags(), "round_up in money.py has changed since");
    with_lessons(&project, |lessons, base| lessons.edit(&id, Draft::default(), base.roots()));
    assert_eq!(flags(), "");
    std::fs::remove_file(project.path("money.py")).expect("it goes");
    assert_eq!(flags(), "money.py is gone");
}

#[test]
fn a_linked_worktree_has_the_uncommitted_lessons_of_the_main_one() {
    let project = Project::in_git(&[("src/a.py", "")]);
    record(&project, draft("Store UTC", &[], &[]));
    let other = project.home().join("other");
    project.git(&["worktree", "add", "-q", &other.to_string_lossy()]);
    assert_eq!(advice(&KnowledgeBase::around(&other.join("src")).expect("a base")), ["Store UTC."]);
}

#[test]
fn the_cache_follows_the_files_and_may_be_damaged() {
    let project = Project::with(&[(".knowledge/learnings/a.json", r#"{"action": "One"}"#)]);
    let (path, caches) = (project.path(".knowledge/learnings/a.json"), project.home());
    let age = |seconds| {
        let then = std::time::SystemTime::now() - std::time::Duration::from_secs(seconds);
        std::fs::File::options()
            .write(true)
            .open(&path)
            .and_then(|it| it.set_modified(then))
            .expect("a time");
    };
    let read = || {
        Lessons::read(&base(&project), Some(&caches))
            .all()
            .map(|it| it.action.clone())
            .collect::<String>()
    };
    age(100);
    assert_eq!([read(), read()], ["One"; 2]);
    project.write(&path, r#"{"action": "Two"}"#);
    age(50);
    assert_eq!(read(), "Two");
    for cache in caches.join("lessons").read_dir().into_iter().flatten().flatten() {
        project.write(cache.path(), "damaged, but long enough");
    }
    assert_eq!(read(), "Two");
}

#[test]
fn a_solution_gives_a_lesson_for_each_problem_and_its_front_matter_may_follow_its_title() {
    let text = "# Payments\n\n---\ncategory: money-bugs\ntags: [stripe]\n---\n\n\
        ## 1. Double charge\n### Symptom\nTwo debits\n### Solution\nSend a key.\n\
        ## 2. Open redirect\n### Solution\nAllow only our host.\n## Files\npay.py\n";
    let project = Project::with(&[("docs/solutions/pay.md", text)]);
    assert_eq!(
        advice(&base(&project)),
        [
            "Payments: Double charge: Two debits. Send a key.",
            "Payments: Open redirect. Allow only our host."
        ]
    );
    let lessons = Lessons::read(&base(&project), None);
    let second = lessons.find("pay#2").unwrap();
    assert_eq!((&*second.category, &*second.tags[0]), ("money-bugs", "stripe"));
}

#[test]
fn a_long_solution_is_not_relevant_for_words_that_it_only_mentions() {
    let passwords = "# Passwords were stored as plain text\n## Solution\nHash each password.\nThe editor shows a preview of the form.\n";
    let preview =
        "# The preview iframe is stale\n## Solution\nReload the iframe when the editor saves.\n";
    let project =
        Project::with(&[("docs/solutions/a.md", passwords), ("docs/solutions/b.md", preview)]);
    let lessons = Lessons::read(&base(&project), None);
    let relevant = |task| -> Vec<&str> {
        let found = lessons.relevant(&Subject { texts: &[task], ..Subject::default() });
        found.iter().map(|it| it.id.as_str()).collect()
    };
    assert_eq!(relevant("the preview iframe in the editor flickers"), ["b"]);
    assert_eq!(relevant("make the icon of the form bigger"), [""; 0]);
}
