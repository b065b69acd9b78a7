//! The commands for lessons and todos.

use cairn_testkit::assert_has;
use serde_json::json;

use super::changes;
use crate::sessions::{Rig, text};

/// Each as `ID STATUS`.
fn todos(rig: &Rig) -> Vec<String> {
    let all = rig.ends(0, &["todos"])["todos"].as_array().cloned().expect("a list");
    all.iter().map(|it| format!("{} {}", text(&it["id"]), text(&it["status"]))).collect()
}

#[test]
fn without_a_model_a_lesson_is_stored_as_given_and_joins_only_the_packages_that_it_bears_on() {
    let rig = Rig::new();
    rig.write(rig.home().join("cairn/config.toml"), "");
    let given = "Amounts are {{ whole }} cents";
    let kept = rig.ends(0, &["codify", given, "--source", "an outage", "--symbols", "round_up"]);
    let (id, path) = (text(&kept["output"]["id"]), text(&kept["output"]["path"]));
    assert_has(
        &rig.text_of(&path),
        &[&format!("\"action\": \"{given}\""), "\"source\": \"an outage\""],
    );
    assert_has(&rig.text_of(".knowledge/AI.md"), &[given]);
    assert_has(
        &text(&rig.ends(0, &["codify", given])["text"]),
        &["Strengthened", "learnt 2 times"],
    );
    rig.ends(0, &["-C", "lib", "codify", "Keep the list in order", "--paths", "notes.txt"]);

    let before = changes(&rig);
    let package = rig.ends(0, &["context", "change round_up", "--budget", "2000"]);
    assert_eq!(package["lessons"], json!([id]));
    assert_has(&text(&package["text"]), &["<lessons>", given]);
    assert_has(
        &text(&rig.ends(0, &["-C", "lib", "pack", "notes.txt"])["text"]),
        &["Keep the list in order"],
    );
    let tight = rig.ends(0, &["context", "change round_up", "--budget", "300"]);
    assert!(
        tight["tokens"].as_u64() <= Some(300)
            && tight["warnings"].to_string().contains("1 of 1 relevant lessons did not fit"),
        "{tight}"
    );
    assert_eq!((changes(&rig), rig.server.requests().len()), (before, 0));

    rig.write("money.py", "def round_up(x):\n    return x - 1\n");
    assert_has(
        &text(&rig.ends(0, &["pack", "money.py"])["text"]),
        &["May be out of date: round_up in money.py has changed"],
    );
    assert_has(&rig.attempt(&["lessons", "search", "cent"]).stdout, &[&id, "Flagged: round_up"]);
    rig.ends(0, &["lessons", "edit", "amounts", "--rationale", "Floats drift"]);
    let shown = rig.ends(0, &["call", "lessons", &json!({ "op": "show", "id": id }).to_string()]);
    assert_eq!([&shown["rationale"], &shown["flags"]], [&json!("Floats drift"), &json!([])]);
    assert_eq!(rig.ends(0, &["lessons", "stats"])["lessons"][0]["uses"], 2);
    rig.ends(0, &["lessons", "forget", &id]);
    assert!(!rig.path(&path).exists() && !rig.text_of(".knowledge/AI.md").contains(given));
    rig.ends(0, &["undo"]);
    assert!(rig.path(&path).exists());
}

#[test]
fn triage_waits_for_decisions_and_takes_several_at_once() {
    let rig = Rig::new();
    rig.write("todos/4-slow.md", "# Slow\n");
    rig.ends(0, &["todos", "add", "Retry uploads", "--tag", "net"]);
    assert_eq!(rig.ends(3, &["triage"])["todos"].as_array().map(Vec::len), Some(2));
    rig.refuses(1, &["triage", "--approve", "4", "9"], &["there is no todo 9"]);
    let rejecting = ["triage", "--reject", "4", "--reason", "it is fast"];
    let approving = ["--all", "--priority", "p1", "--description", "On 503 too."];
    assert_eq!(rig.ends(0, &[rejecting, approving].concat())["next"][1], "cairn work");
    assert_has(&rig.text_of("todos/005-ready-p1-retry-uploads.md"), &["On 503 too."]);
    assert_eq!(rig.ends(0, &["todos", "--rejected"])["rejected"][0]["reason"], "it is fast");
    rig.ends(0, &["triage", "--restore", "4"]);
    for filter in
        [&["--status", "ready"][..], &["--priority", "P1"], &["--tag", "net"], &["upload"]]
    {
        let listed = rig.ends(0, &[&["todos"], filter].concat())["todos"].take();
        assert!(listed[0]["id"] == "005" && listed[1].is_null(), "{listed}");
    }
}

#[test]
fn a_triage_that_is_killed_at_any_moment_loses_no_todo() {
    let rig = Rig::new();
    let ids: Vec<String> = (1..=40).map(|it| it.to_string()).collect();
    for id in &ids {
        rig.write(format!("todos/{id}-pending-p2-x.md"), format!("# Fault f{id}f\n"));
    }
    let names = || {
        rig.path("todos")
            .read_dir()
            .expect("a folder")
            .flatten()
            .map(|it| it.file_name())
            .collect::<Vec<_>>()
    };
    for (flag, ids) in [("--approve", &ids[..20]), ("--reject", &ids[20..])] {
        let before = names();
        let mut triage =
            crate::cairn(&rig, &["triage", flag, &ids.join(",")]).spawn().expect("it starts");
        while before.iter().all(|it| rig.path("todos").join(it).exists()) {
            assert!(triage.try_wait().expect("a status").is_none_or(|it| it.success()));
        }
        triage.kill().and_then(|()| triage.wait()).expect("it ends");
    }
    let rejected =
        rig.ends(0, &["todos", "--rejected"])["rejected"].as_array().cloned().expect("a list");
    assert_eq!(rejected.len(), 20);
    rig.ends(0, &["triage", "--restore", &ids[20..].join(",")]);
    assert_eq!(todos(&rig).len(), 40);
    assert_has(&text(&rig.ends(0, &["todos", "show", "40"])["content"]), &["Fault f40f"]);
}

#[test]
fn todos_that_are_added_at_once_get_different_ids() {
    let rig = Rig::new();
    let adding: Vec<_> = (0..6)
        .map(|it| {
            crate::cairn(&rig, &["todos", "add", &format!("Number {it}")])
                .spawn()
                .expect("it starts")
        })
        .collect();
    for mut child in adding {
        assert!(child.wait().expect("it ends").success());
    }
    assert_eq!(todos(&rig), (1..=6).map(|it| format!("00{it} pending")).collect::<Vec<_>>());
}
