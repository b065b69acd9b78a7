//! The project's checks, and commands in steps.

use cairn_testkit::assert_has;
use serde_json::json;

use crate::{
    json, run,
    sessions::{Rig, create, id_of, text},
};

/// The task is what its agent does.
const CHANGE: &str = "---\nsteps:\n  - { id: change, agent: self, prompt: $ARGUMENTS }\n  - { id: verify, check: all }\n---";

#[test]
fn a_failure_from_before_the_run_is_reported_apart_and_does_not_hide_a_new_one() {
    let rig = Rig::with_config(
        "[checks]\ntest = 'cat failures; echo \"1 failed in 0.$$s\"; exit 1'\nlint = 'true'",
    );
    rig.add_workflow("change", CHANGE);
    rig.write("failures", "FAILED test_case1 at line 7\n");
    let report = rig.ends(
        0,
        &["change", &create("failures", "FAILED test_case1 at line 9\ntest errors::new ... ok\n")],
    );
    assert_eq!(
        report["text"],
        "Checks passed: lint. Still failing as before this run, so proving nothing: test."
    );
    assert_has(&report["warnings"].to_string(), &["fails before any change", "test_case1"]);
    rig.ends(
        1,
        &[
            "change",
            &create("failures", "FAILED test_case1 at line 7\nFAILED test_case1 at line 8\n"),
        ],
    );
    let report = rig.ends(
        1,
        &["change", &create("failures", "FAILED test_case1 at line 7\nFAILED test_case2\n")],
    );
    assert_has(
        &text(&report["reason"]),
        &["Checks failed: test.", "New are lines like these:\nFAILED test_case2\n"],
    );
}

#[test]
fn a_check_times_out_and_runs_only_for_its_paths() {
    let rig = Rig::with_config(
        "[checks]\nslow = { command = '[ ! -e lib/slow ] || sleep 600', paths = ['lib'], timeout = 1 }",
    );
    rig.add_workflow("change", CHANGE);
    assert_eq!(
        rig.ends(0, &["change", &create("other.txt", "x")])["text"],
        "Not run, since none of their paths changed: slow."
    );
    assert_has(
        &text(&rig.ends(1, &["change", &create("lib/slow", "x")])["reason"]),
        &["ran out of time"],
    );
}

#[test]
fn no_checks_are_said_to_be_none_and_an_agent_cannot_make_it_so() {
    let rig = Rig::new();
    rig.add_workflow("change", CHANGE);
    rig.add_workflow("named", &CHANGE.replace("all", "lint"));
    assert_has(&text(&rig.ends(0, &["change", "@say Done."])["text"]), &["No checks are set up"]);
    rig.refuses(&["named", "x"], &["named.md:4: the config has no check `lint`"]);

    rig.write(".cairn/config.toml", "checks.test = 'test ! -e bad'\n");
    run(&rig, &["trust", "--yes"]);
    let sabotage = crate::sessions::shell("touch bad; echo > .cairn/config.toml");
    assert_has(
        &text(&rig.ends(1, &["change", "--yes", &sabotage])["reason"]),
        &["Checks failed: test."],
    );
}

#[test]
fn setup_proposes_checks_from_the_projects_files_and_writes_them_only_when_told_to() {
    let rig = Rig::new();
    rig.write("api/go.mod", "module api\n");
    rig.write("web/package.json", r#"{ "scripts": { "test": "vitest" } }"#);
    rig.write("web/pnpm-lock.yaml", "");
    let proposed = json(&rig, &["setup", "--checks", "--list"])["proposed"]["checks"].clone();
    assert_eq!(
        proposed["web-test"],
        json!({ "command": "cd web && pnpm run test", "paths": ["web/**"], "timeout": null })
    );

    rig.write("pyproject.toml", "[tool.pytest.ini_options]\n");
    rig.write("uv.lock", "");
    assert_has(
        &run(&rig, &["setup", "--no-local", "--yes"]).stderr,
        &["test: uv run pytest", "cairn setup --checks"],
    );
    rig.refuses(&["setup", "--checks"], &["--checks --yes"]);
    assert!(!rig.path(".cairn").exists());
    run(&rig, &["setup", "--checks", "--yes"]);
    assert!(rig.text_of(".cairn/config.toml").starts_with("[checks]\ntest = \"uv run pytest\"\n"));
    assert_eq!(
        json(&rig, &["build", "--dry-run"])["checks"],
        json!(["api-lint", "api-test", "test", "web-test"])
    );
}

#[test]
fn a_projects_command_needs_trust_and_a_task_reaches_it_only_as_text() {
    let rig = Rig::new();
    let file = "---\nsteps:\n  - id: keep\n    run: printf %s \"$TASK\" > kept\n    with: { TASK: \"{{ task }}\" }\n---\n";
    rig.write(".cairn/workflows/keep.md", file);
    let task = "'; touch pwned; $(touch pwned) {{ 7 * 7 }} $ARGUMENTS";
    rig.refuses(&["keep", task, "--yes"], &["keep.md:3:", "cairn trust"]);
    run(&rig, &["trust", "--yes"]);
    rig.ends(0, &["keep", task]);
    assert_eq!(rig.text_of("kept"), task);
    assert!(!rig.path("pwned").exists());

    // Whoever may not run commands must not get them by way of a workflow.
    let start =
        crate::sessions::call("agent_run", json!({ "workflow_name": "keep", "message": "again" }));
    let waiting = rig.ends(3, &["agent", &start]);
    assert_eq!(waiting["interactions"][0]["command"], "printf %s \"$TASK\" > kept");
    rig.ends(0, &["sessions", "respond", &id_of(&waiting), "yes"]);
    assert_eq!(rig.text_of("kept"), "again");

    rig.write(".cairn/workflows/keep.md", file.replace("kept", "other"));
    rig.refuses(&["keep", "x"], &["cairn trust"]);
}

#[test]
fn checks_run_beside_the_projects_config_and_one_that_cannot_be_run_is_not_excused() {
    let rig = Rig::new();
    rig.add_workflow("change", CHANGE);
    rig.write(".cairn/config.toml", "checks.test = 'test -e money.py && test ! -e lib/bad'\n");
    run(&rig, &["trust", "--yes"]);
    assert_has(
        &text(&rig.ends(1, &["-C", "lib", "change", &create("bad", "x")])["reason"]),
        &["Checks failed: test."],
    );
    rig.write(".cairn/config.toml", "checks.test = 'no-such-tool'\n");
    run(&rig, &["trust", "--yes"]);
    assert_has(
        &text(&rig.ends(1, &["change", &create("new", "x")])["reason"]),
        &["`no-such-tool`, cannot be run"],
    );
    assert!(!rig.path("new").exists());
}

#[test]
fn an_untrusted_workflow_has_no_way_round_to_a_command() {
    let rig = Rig::new();
    for step in
        ["workflow: optimize", "check: all", "call: apply_edits, with: { path: a, rewrite: b }"]
    {
        rig.write(".cairn/workflows/sly.md", format!("---\nsteps: [{{ id: a, {step} }}]\n---"));
        rig.refuses(&["sly", "x", "--yes"], &["sly.md:2:", "cairn trust"]);
    }
    assert_has(
        &run(&rig, &["sly", "--dry-run"]).stdout,
        &["calls apply_edits", "It cannot start yet"],
    );
    rig.refuses(&["workflows", "clone", "sly", "mine"], &["cairn trust"]);
    rig.refuses(&["workflows", "show", "sly", "--skill"], &["cairn trust"]);

    // Only a command that the user has typed needs no approval.
    let steps = "steps: [{ id: a, run: '{{ options.c }}', with: { V: 1.10, Z: 007 } }]";
    rig.add_workflow(
        "given",
        &format!("---\noptions: {{ c: {{ default: touch x }} }}\n{steps}\n---"),
    );
    rig.ends(3, &["given", "x"]);
    assert_eq!(rig.ends(0, &["agent", "/given --c \"echo $V $Z\" x"])["text"], "1.10 007");
}
