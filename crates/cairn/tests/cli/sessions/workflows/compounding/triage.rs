use cairn_testkit::assert_has;
use serde_json::json;

use super::Loop;
use crate::sessions::text;

#[test]
fn a_rejected_todo_comes_back_whole_and_only_the_user_decides() {
    let rig = Loop::new("");
    let foreign = "\u{feff}# Slow\r\n\r\n**Priority:** P2\r\nSee money.py:2.\r\n";
    rig.write("todos/4-slow.md", foreign);
    rig.ends(0, &["todos", "add", "Retry uploads", "--tag", "net"]);
    assert_has(&text(&rig.ends(0, &["todos", "show", "4"])["code"]), &[">    2      return x + 1"]);
    assert_eq!(rig.ends(3, &["triage"])["todos"].as_array().map(Vec::len), Some(2));
    assert_has(
        &rig.agent(&[], &crate::sessions::call("todos", json!({ "op": "reject", "ids": ["4"] }))).1,
        &["does not decide"],
    );
    rig.refuses(1, &["triage", "--approve", "4", "9"], &["there is no todo 9"]);

    let triaged = rig.ends(
        0,
        &[
            "triage",
            "--reject",
            "4",
            "--reason",
            "it is fast",
            "--all",
            "--priority",
            "p1",
            "--description",
            "On 503 too.",
        ],
    );
    assert_eq!(
        (rig.todos(), &triaged["next"][1]),
        (vec!["005 ready".to_owned()], &json!("cairn work"))
    );
    assert_has(
        &rig.text_of("todos/005-ready-p1-retry-uploads.md"),
        &["priority: p1", "On 503 too.", "Approved in triage"],
    );
    assert_has(
        &rig.text_of("todos/.work_log"),
        &["todo 004 rejected: Slow (it is fast)", "todo 005 approved as p1"],
    );
    assert_has(&rig.text_of(".knowledge/AI.md"), &["## dismissed", "it is fast", "## confirmed"]);
    assert_eq!(rig.ends(0, &["todos", "--rejected"])["rejected"][0]["reason"], "it is fast");

    rig.ends(0, &["triage", "--restore", "4"]);
    assert_eq!(rig.text_of("todos/4-slow.md"), foreign);
    assert!(!rig.text_of(".knowledge/AI.md").contains("it is fast"));
    for (filter, id) in [
        (&["--status", "pending"][..], "004"),
        (&["--priority", "P1"], "005"),
        (&["--tag", "net"], "005"),
        (&["upload"], "005"),
    ] {
        let listed = rig.ends(0, &[&["todos"], filter].concat())["todos"].take();
        assert!(listed[0]["id"] == id && listed[1].is_null(), "{listed}");
    }
}

#[test]
fn a_triage_that_is_killed_at_any_moment_loses_no_todo() {
    let rig = Loop::new("");
    let ids: Vec<String> = (1..=40).map(|it| it.to_string()).collect();
    ids.iter().for_each(|id| {
        rig.write(format!("todos/{id}-pending-p2-x.md"), format!("# Fault f{id}f\n"))
    });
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
    assert_eq!(rig.todos().len(), 40);
    assert_has(&rig.todo("40"), &["Fault f40f"]);
}
