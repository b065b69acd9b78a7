//! What each kind of caller gets of the whole list of operations.

use cairn_engine::tokens::IssueToken;
use cairn_operation::Caller;
use cairn_testkit::assert_has;
use cairn_tools::undo::Undo;
use serde_json::json;

use crate::{Agent, shop};

#[test]
fn a_read_only_client_may_curate_but_not_write_and_no_client_may_act_as_the_user() {
    let (project, writer) = shop();
    let mut reader = Agent::new(&project, "reader");
    reader.0.caller = Caller::Client { name: "reader".into(), is_read_only: true };
    reader.select("add", &["cart.py"]);
    let before = project.files();
    for (tool, arguments) in [
        ("apply_edits", json!({ "path": "cart.py", "rewrite": "x" })),
        ("file_actions", json!({ "action": "delete", "path": "cart.py" })),
        ("prompt", json!({ "op": "export" })),
        ("workspace_context", json!({ "op": "export" })),
        ("context_builder", json!({ "instructions": "cart", "export_response": true })),
    ] {
        assert_has(
            &reader.refusal(tool, arguments),
            &["read-only client reader may not write files"],
        );
    }
    assert_eq!(project.files(), before);
    let token = IssueToken { name: "mine".into(), is_read_only: false };
    for refusal in [writer.run(token).map(drop), writer.run(Undo { id: None }).map(drop)] {
        assert_has(&refusal.unwrap_err().to_string(), &["may not act as the user"]);
    }
    assert_has(&writer.refusal("undo", json!({})), &["there is no tool"]);
}

#[test]
fn discovery_is_offered_only_the_tools_that_read_and_select() {
    let (_project, mut agent) = shop();
    agent.0.caller = Caller::Discovery { budget: 1000, is_numbered: false };
    let tools = agent.with_call(|call| call.tools()).unwrap();
    assert_eq!(
        tools.iter().map(|tool| tool.name).collect::<Vec<_>>(),
        [
            "get_file_tree",
            "file_search",
            "read_file",
            "get_code_structure",
            "manage_selection",
            "git"
        ]
    );
}
