//! Reviews that are posted on a pull request.

use cairn_testkit::{assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{
    harness::{Rig, Run, text},
    panel::{finding, findings, review_by},
};

/// Lines 1 to 30 of `money.py`, of which those given have a fault.
fn money(faulty: &[usize]) -> String {
    let line = |at| format!("    price_{at} = {}\n", if faulty.contains(&at) { "-1" } else { "1" });
    (1..=30).map(line).collect()
}

/// Pull request 7 changes lines 2 and 20, and three files that are listed before that one.
fn with_pull_request() -> Rig {
    let rig = Rig::with_panel("");
    rig.write("money.py", money(&[]));
    rig.commit();
    rig.add_remote();
    rig.git(&["checkout", "-qb", "change"]);
    for name in ["a.py", "b.py", "c.py"] {
        rig.write(name, "first = 1\n");
    }
    push(&rig, "money.py", &money(&[2, 20]));
    rig.change_github(|it| it["pulls"]["7"] = json!({ "headRefName": "change" }));
    rig
}

/// As in CI, the ledger does not last from one review to the next.
fn push(rig: &Rig, path: &str, content: &str) {
    let _ = std::fs::remove_dir_all(rig.path(".knowledge"));
    rig.write(path, content);
    rig.git(&["add", "-A"]);
    rig.git(&["commit", "-q", "--allow-empty", "-m."]);
    rig.git(&["push", "-qf", "origin", "change", "change:refs/pull/7/head"]);
}

fn review(rig: &Rig) -> Run {
    let run = review_by("correctness", "7").with_flag("ci");
    Run { variables: [("PATH".to_owned(), rig.path_with_gh())].into(), ..run }
}

fn fault(title: &str, quote: &str, replacement: Option<&str>) -> Value {
    let mut found = finding(title, "p1", quote);
    if let Some(replacement) = replacement {
        found["replacement"] = replacement.into();
    }
    found
}

fn threads(rig: &Rig) -> Vec<(Value, Value, String)> {
    let all = rig.github()["pulls"]["7"]["threads"].as_array().cloned().unwrap_or_default();
    let body = |it: &Value| text(&it["comments"]["nodes"][0]["body"]).to_owned();
    all.iter().map(|it| (it["startLine"].clone(), it["line"].clone(), body(it))).collect()
}

fn summaries(rig: &Rig) -> Vec<String> {
    let all = rig.github()["pulls"]["7"]["comments"].as_array().cloned().unwrap_or_default();
    all.iter().map(|it| text(&it["body"]).to_owned()).collect()
}

#[test]
fn each_finding_is_on_its_line_if_the_diff_has_that_and_only_when_asked() {
    let rig = with_pull_request();
    rig.finds(
        "correctness",
        &[
            fault("Negative", "price_2 = -1", Some("price_2 = 2")),
            fault("Outside the diff", "price_12 = 1", Some("price_12 = 2")),
            fault(
                "Ask @ann | ![x](http://a.example/x) <img> -->",
                "price_22 = 1\n    price_23 = 1\n    price_24 = 1",
                Some("x = 1"),
            ),
        ],
    );
    rig.completes(&review(&rig));
    assert!(threads(&rig).is_empty() && summaries(&rig).is_empty());

    let url = "https://github.com/acme/shop/pull/7#issuecomment-1";
    let forged = "<!-- cairn:review -->\nBy someone else";
    rig.change_github(|it| {
        it["pulls"]["7"]["comments"] =
            json!([{ "url": url, "body": forged, "viewerDidAuthor": false }])
    });
    push(&rig, "a.py", "first = 1\n");
    assert_has(
        &rig.completes(&review(&rig).with_flag("comment")).text,
        &["Posted the comment", "added 2 comments"],
    );
    let [(Value::Null, line, small), (start, end, clipped)] = &threads(&rig)[..] else {
        panic!("{:?}", threads(&rig))
    };
    assert_eq!([line, start, end], [2, 22, 23]);
    assert!(small.ends_with("```suggestion\n    price_2 = 2\n```"), "{small}");
    assert_lacks(clipped, &["```suggestion", "@ann", "![x]", "http://", " <img"]);
    let [other, own] = &summaries(&rig)[..] else { panic!() };
    assert_eq!(other, forged);
    let (shown, state) = own.split_once("<!-- cairn:state").unwrap();
    assert_has(shown, &["Review of `#7`", "**Outside the diff** Any price"]);
    assert_lacks(shown, &["@ann", "![x]", "http://", " <img"]);
    assert_eq!(state.matches('>').count(), 1);
}

#[test]
fn a_second_review_reads_only_what_is_new_repeats_nothing_and_keeps_the_gate_shut() {
    let rig = with_pull_request();
    let gated = review(&rig).with_flag("comment").with("fail_on", "p1");
    rig.finds(
        "correctness",
        &[fault("First", "price_2 = -1", None), fault("Second", "price_20 = -1", None)],
    );
    rig.exits_with(1, &gated);

    std::fs::remove_dir_all(rig.path(".knowledge")).unwrap();
    let before = rig.request_count();
    let again = rig.exits_with(1, &gated);
    assert_eq!(findings(&again), ["open First", "open Second"]);
    assert_has(&again.text, &["nothing new since"]);
    assert_eq!((rig.request_count(), threads(&rig).len()), (before, 2));

    push(&rig, "money.py", &money(&[20, 28]));
    rig.finds(
        "correctness",
        &[
            fault("Second, in other words", "price_20 = -1", None),
            fault("Third", "price_28 = -1", None),
        ],
    );
    let later = rig.exits_with(1, &gated);
    assert_eq!(later.output["files"], json!(["money.py"]));
    assert_eq!(findings(&later), ["new Third", "open Second", "fixed First"]);
    assert_eq!(threads(&rig).iter().map(|it| &it.1).collect::<Vec<_>>(), [2, 20, 28]);
    let [summary] = &summaries(&rig)[..] else { panic!() };
    assert_has(summary, &["1 new, 1 still open, 1 fixed"]);

    // What a rebase brings from the base is no part of the change.
    push(&rig, "b.py", "first = 2\n");
    rig.git(&["checkout", "-q", "main"]);
    rig.write("later.py", "later = 1\n");
    rig.commit();
    rig.git(&["push", "-q", "origin", "main"]);
    rig.git(&["rebase", "-q", "main", "change"]);
    push(&rig, "b.py", "first = 2\n");
    rig.finds("correctness", &[]);
    assert_eq!(rig.exits_with(1, &gated).output["files"], json!(["b.py"]));
    assert_eq!(
        rig.exits_with(1, &gated.with_flag("full")).output["files"].as_array().unwrap().len(),
        4
    );
    assert_eq!(threads(&rig).len(), 3);
}

#[test]
fn long_findings_fit_into_github() {
    let rig = with_pull_request();
    let long = |at: usize| {
        let mut found =
            fault(&format!("{at} {}", "word ".repeat(at * 3)), &format!("price_{at} = "), None);
        (found["problem"], found["suggestion"]) =
            ("*".repeat(20_000).into(), "_".repeat(20_000).into());
        found
    };
    rig.finds("correctness", &[1, 3, 5, 18, 22].map(long));
    let report = rig.completes(&review(&rig).with_flag("comment"));
    assert_has(&report.text, &["added 5 comments"]);
    assert_has(&summaries(&rig)[0], &["too long for GitHub", "cairn:state"]);
    let columns = |row: &str| row.match_indices('|').map(|it| it.0).collect::<Vec<_>>();
    let rows: Vec<_> = report.text.lines().filter(|it| it.starts_with('|')).map(columns).collect();
    assert!(rows.len() == 7 && rows.iter().all(|it| *it == rows[0]), "{}", report.text);
}
