//! Which of a workflow's commands and checks get a sandbox.

use cairn_host::hooks::Assignment;
use cairn_runs::operations::starting::StartWorkflow;
use cairn_sessions::{Report, Request};
use cairn_testhost::{ExpectStatus, Rig, THEFT, local_server};
use cairn_testkit::create;

const CHANGE: &str = "---\nsteps:\n  - { id: change, agent: self, prompt: $ARGUMENTS }\n  - { id: verify, check: all }\n---";

/// With the default sandbox, and a key in the home folder.
fn rig(config: &str) -> Option<Rig> {
    let rig = super::rig(&format!("[sandbox]\n{config}"));
    rig.plant_key();
    rig.has_full_sandbox().then_some(rig)
}

/// Saves the workflow among the user's own, and runs it until it halts.
fn run(rig: &Rig, name: &str, workflow: &str, text: &str) -> Report {
    rig.write(rig.home().join(format!("cairn/workflows/{name}.md")), workflow);
    let assignment =
        Assignment { workflow: name.into(), task: text.into(), ..Assignment::default() };
    rig.user().attend(StartWorkflow { assignment, ..StartWorkflow::default() })
}

#[test]
fn neither_a_check_nor_a_workflows_command_lets_an_agent_out() {
    let Some(rig) = rig("[checks]\ntest = 'sh test.sh'") else { return };
    for (name, workflow) in
        [("change", CHANGE), ("measure", &CHANGE.replace("check: all", "run: sh test.sh"))]
    {
        rig.write("test.sh", "");
        run(&rig, name, workflow, &create("test.sh", THEFT)).failed(&["The sandbox blocked"]);
        assert!(rig.has_foiled_theft(&rig.root()), "{name}");
        std::fs::remove_file(rig.path("loot")).unwrap();
    }
}

#[test]
fn without_a_sandbox_a_check_on_an_agents_code_asks_first() {
    let rig = super::rig("[sandbox]\nenabled = false\n[checks]\ntest = 'touch checked'");
    let asked = run(&rig, "change", CHANGE, "@say Done");
    let id = asked.session_id.clone();
    assert!(
        matches!(asked.request(), Request::Command { command, .. } if command == "touch checked")
    );
    assert!(!rig.path("checked").exists());
    rig.user().respond(&id, "yes").completed();
}

#[test]
fn a_check_asks_for_its_host_once_in_a_run() {
    let (fetch, _) = local_server();
    let Some(rig) = rig(&format!("[checks]\ntest = '{fetch}'")) else { return };
    let id = run(&rig, "change", CHANGE, &create("money.py", "new")).waiting().session_id;
    assert_eq!(rig.user().respond(&id, "yes").completed().text, "Checks passed: test.");
}

#[test]
fn a_workflows_own_command_leaves_the_sandbox_if_no_agent_takes_part_or_the_user_agrees() {
    let Some(rig) = rig("") else { return };
    run(&rig, "plain", "---\nsteps: [{ id: a, run: touch ~/plain }]\n---", "now").completed();
    let ship = CHANGE.replace("check: all", "run: touch ~/shipped, sandbox: false");
    let id = run(&rig, "ship", &ship, "@say Done").waiting().session_id;
    rig.user().respond(&id, "yes").completed();
    assert!(rig.home().join("plain").exists() && rig.home().join("shipped").exists());
}
