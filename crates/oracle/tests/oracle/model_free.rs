//! The `context_builder` tool with no model set up.

use cairn_repo::Roots;
use cairn_testkit::{Project, assert_has};
use serde_json::json;

use crate::agent::{Agent, shop};

#[test]
fn the_context_builder_replaces_the_selection_unless_it_finds_nothing() {
    let (project, agent) = shop();
    agent.select("add", &["lib/notes.txt"]);
    assert_has(
        &agent.text("context_builder", json!({ "instructions": "zzyzx" })),
        &["Your selection is unchanged"],
    );
    assert_eq!(agent.selected(), ["lib/notes.txt"]);
    let request =
        json!({ "instructions": "round_up is off by one", "response_type": "plan", "budget": 900 });
    let reply = agent.text("context_builder", request);
    assert_has(&reply, &["Best matches: money.py", "No model was asked", "return x + 1"]);
    assert_eq!(agent.selected()[0], "money.py");
    assert_eq!(
        agent.json("prompt", json!({})),
        json!({ "prompt": "round_up is off by one", "preset": "plan" })
    );

    let stored = &agent.json("bind_context", json!({ "op": "status" }))["results"][0]["path"];
    assert_eq!(agent.text("read_file", json!({ "path": stored })), reply);
    let built = agent
        .json("context_builder", json!({ "instructions": "tax rate", "export_response": true }));
    assert_eq!(
        project.read(built["export_path"].as_str().unwrap()),
        built["text"].as_str().unwrap().as_bytes()
    );
}

#[test]
fn an_empty_task_or_a_cancelled_call_leaves_the_selection_alone() {
    let (_project, agent) = shop();
    agent.select("add", &["lib/notes.txt"]);
    assert_has(
        &agent.refusal("context_builder", json!({ "instructions": " " })),
        &["the task is empty"],
    );
    agent.cancel_under_way("context_builder", json!({ "instructions": "round_up" }));
    assert_eq!(agent.selected(), ["lib/notes.txt"]);
}

#[test]
fn the_context_builder_looks_in_every_root() {
    let (project, mut agent) = shop();
    let web = Project::in_git(&[("money.py", "def cents():\n    pass\n")]);
    agent.0.start = Roots::open(&[project.root(), web.root()]).ok();
    assert_has(
        &agent.text("context_builder", json!({ "instructions": "cents" })),
        &["project-2/money.py"],
    );
}

#[test]
fn a_build_keeps_the_users_diff_and_preset_and_leaves_no_old_files_under_a_new_task() {
    let (project, _) = shop();
    let user = Agent::user(&project);
    project.write("lib/notes.txt", "changed\n");
    user.text("git", json!({ "op": "diff", "artifacts": true }));
    user.text("prompt", json!({ "op": "select_preset", "preset": "plan" }));
    let build = |task, keeps| {
        user.text("context_builder", json!({ "instructions": task, "keep_selection": keeps }))
    };
    assert_has(&build("round_up is off by one", true), &["+changed"]);
    assert_eq!(user.json("prompt", json!({}))["preset"], "plan");
    assert_has(&build("zzyzx", false), &["Nothing is selected"]);
    assert!(user.selected().is_empty());
}
