//! Listing todos, and deciding on them.

use cairn_review::todos::{ManageTodos, TodoOp, reply::TodosData};
use cairn_testkit::{assert_has, assert_lacks, call};
use serde_json::json;

use crate::{harness::Rig, panel::about};

#[test]
fn a_rejected_todo_comes_back_whole_and_only_the_user_decides() {
    let rig = Rig::new("");
    let any = ManageTodos::default;
    let foreign = "\u{feff}# Slow\r\n\r\n**Priority:** P2\r\nSee money.py:2.\r\n";
    rig.write("todos/4-slow.md", foreign);
    let title = Some("Retry uploads".into());
    rig.ask(ManageTodos { op: TodoOp::Create, title, tags: vec!["net".into()], ..any() });
    assert_has(&rig.todo("4").code.unwrap(), &[">    2      return x + 1"]);
    let rejecting = call("todos", json!({ "op": "reject", "ids": ["4"] }));
    assert_has(&rig.user().agent(&rejecting).text, &["does not decide"]);
    let approval = ManageTodos { op: TodoOp::Approve, ids: vec!["4".into(), "9".into()], ..any() };
    assert_has(&rig.user().refusal(approval), &["there is no todo 9"]);
    assert_eq!(rig.todos(), ["004 pending", "005 pending"]);

    rig.reject("4", "it is fast");
    rig.ask(ManageTodos {
        priority: Some("p1".into()),
        text: Some("On 503 too.".into()),
        ..about(TodoOp::Approve, "5")
    });
    assert_eq!(rig.todos(), ["005 ready"]);
    assert_has(
        &rig.text_of("todos/005-ready-p1-retry-uploads.md"),
        &["priority: p1", "On 503 too.", "Approved in triage"],
    );
    assert_has(
        &rig.text_of("todos/.work_log"),
        &["todo 004 rejected: Slow (it is fast)", "todo 005 approved as p1"],
    );
    assert_has(&rig.text_of(".knowledge/AI.md"), &["## dismissed", "it is fast", "## confirmed"]);
    let listed = rig.ask(ManageTodos { status: Some("rejected".into()), ..any() });
    let TodosData::Rejected { rejected } = listed.data else { panic!("no list") };
    assert_eq!(rejected[0].reason.as_deref(), Some("it is fast"));

    rig.ask(about(TodoOp::Restore, "4"));
    assert_eq!(rig.text_of("todos/4-slow.md"), foreign);
    assert_lacks(&rig.text_of(".knowledge/AI.md"), &["it is fast"]);
    for (filter, todo) in [
        (ManageTodos { status: Some("pending".into()), ..any() }, "004 pending"),
        (ManageTodos { priority: Some("P1".into()), ..any() }, "005 ready"),
        (ManageTodos { tags: vec!["net".into()], ..any() }, "005 ready"),
        (ManageTodos { query: Some("upload".into()), ..any() }, "005 ready"),
    ] {
        assert_eq!(rig.todos_for(filter), [todo]);
    }
}
