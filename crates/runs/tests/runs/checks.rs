//! The project's checks, and commands in steps.

use cairn_runs::operations::{
    managing::{AddWorkflow, RenderSkill, WorkflowSource},
    starting::DryRun,
};
use cairn_testhost::task;
use cairn_testkit::{assert_has, assert_lacks, call, create, shell};
use cairn_workflows::Frontend;
use serde_json::json;

use crate::harness::{Rig, Run, completed, failed, question, reason, run, waiting};

/// The task is what its agent does.
const CHANGE: &str = "---\nsteps:\n  - { id: change, agent: self, prompt: $ARGUMENTS }\n  - { id: verify, check: all }\n---";

fn with_change_workflow(config: &str) -> Rig {
    let rig = Rig::new(config);
    rig.add_workflow("change", CHANGE);
    rig
}

fn writing(path: &str, content: &str) -> Run {
    run("change", &create(path, content))
}

fn trust_config(rig: &Rig, config: &str) {
    rig.write(".cairn/config.toml", config);
    rig.trust();
}

#[test]
fn a_failure_from_before_the_run_is_reported_apart_and_does_not_hide_a_new_one() {
    let rig = with_change_workflow(
        "[checks]\ntest = 'cat failures; echo \"1 failed in 0.$$s\"; exit 1'\nlint = 'true'",
    );
    rig.write("failures", "FAILED test_case1 at line 7\n");
    let report = rig
        .completes(&writing("failures", "FAILED test_case1 at line 9\ntest errors::new ... ok\n"));
    assert_eq!(
        report.text,
        "Checks passed: lint. Still failing as before this run, so proving nothing: test."
    );
    assert_has(&report.warnings.concat(), &["fails before any change", "test_case1"]);
    rig.fails(&writing("failures", "FAILED test_case1 at line 7\nFAILED test_case1 at line 8\n"));
    rig.fails_with(
        &writing("failures", "FAILED test_case1 at line 7\nFAILED test_case2\n"),
        &["Checks failed: test.", "New are lines like these:\nFAILED test_case2\n"],
    );
}

#[test]
fn an_estimate_leaves_out_only_the_steps_that_the_task_rules_out() {
    let rig = Rig::new("");
    let steps = [
        "{ id: first, agent: explore, prompt: Look }",
        "{ id: wide, agent: explore, prompt: Look, if: task == 'all' }",
        "{ id: later, agent: explore, prompt: Look, if: first.text }",
    ];
    rig.add_workflow("look", &format!("---\nsteps: [{}]\n---", steps.join(", ")));
    let most = |task| rig.ask(DryRun(run("look", task).assignment())).estimate.tokens[1];
    assert_eq!([most("all"), most("one")], [90_000, 60_000]);
}

#[test]
fn a_check_times_out_and_runs_only_for_its_paths() {
    let rig = with_change_workflow(
        "[checks]\nslow = { command = '[ ! -e lib/slow ] || sleep 600', paths = ['lib'], timeout = 1 }",
    );
    assert_eq!(
        rig.completes(&writing("other.txt", "x")).text,
        "Not run, since none of their paths changed: slow."
    );
    rig.fails_with(&writing("lib/slow", "x"), &["ran out of time"]);
}

#[test]
fn no_checks_are_said_to_be_none_and_an_agent_cannot_make_it_so() {
    let rig = with_change_workflow("");
    rig.add_workflow("named", &CHANGE.replace("all", "lint"));
    assert_has(&rig.completes(&run("change", "@say Done.")).text, &["No checks are set up"]);
    rig.refuses(&run("named", "x"), &["named.md:4: the config has no check `lint`"]);

    trust_config(&rig, "checks.test = 'test ! -e bad'\n");
    let sabotage = shell("touch bad; echo > .cairn/config.toml");
    rig.fails_with(&run("change", &sabotage).approving(), &["Checks failed: test."]);
}

#[test]
fn a_projects_command_needs_trust_and_a_task_reaches_it_only_as_text() {
    let rig = Rig::new("");
    let file = "---\nsteps:\n  - id: keep\n    run: printf %s \"$TASK\" > kept\n    with: { TASK: \"{{ task }}\" }\n---\n";
    rig.write(".cairn/workflows/keep.md", file);
    let keep = run("keep", "'; touch pwned; $(touch pwned) {{ 7 * 7 }} $ARGUMENTS");
    rig.refuses(&keep.approving(), &["keep.md:3:", "cairn trust"]);
    rig.trust();
    rig.completes(&keep);
    assert_eq!(rig.text_of("kept"), keep.task);
    assert!(!rig.path("pwned").exists());

    // Whoever may not run commands must not get them by way of a workflow.
    let start = call("agent_run", json!({ "workflow_name": "keep", "message": "again" }));
    let asking = waiting(rig.user().attend(task(&start)));
    assert_eq!(question(&asking)["command"], "printf %s \"$TASK\" > kept");
    completed(rig.respond(&asking, "yes"));
    assert_eq!(rig.text_of("kept"), "again");

    rig.write(".cairn/workflows/keep.md", file.replace("kept", "other"));
    rig.refuses(&run("keep", "x"), &["cairn trust"]);
}

#[test]
fn checks_run_beside_the_projects_config_and_one_that_cannot_be_run_is_not_excused() {
    let rig = with_change_workflow("");
    trust_config(&rig, "checks.test = 'test -e money.py && test ! -e lib/bad'\n");
    rig.fails_with(&writing("bad", "x").in_folder("lib"), &["Checks failed: test."]);
    trust_config(&rig, "checks.test = 'no-such-tool'\n");
    rig.fails_with(&writing("new", "x"), &["`no-such-tool`, cannot be run"]);
    assert!(!rig.path("new").exists());
}

#[test]
fn an_untrusted_workflow_has_no_way_round_to_a_command() {
    let rig = Rig::new("");
    let sly = run("sly", "x").approving();
    for step in
        ["workflow: optimize", "check: all", "call: apply_edits, with: { path: a, rewrite: b }"]
    {
        rig.write(".cairn/workflows/sly.md", format!("---\nsteps: [{{ id: a, {step} }}]\n---"));
        rig.refuses(&sly, &["sly.md:2:", "cairn trust"]);
    }
    let forecast = rig.ask(DryRun(sly.assignment()));
    assert_eq!(forecast.estimate.steps[0].summary, "calls apply_edits");
    assert_has(&forecast.obstacle.unwrap(), &["cairn trust"]);
    let source = WorkflowSource::Clone("sly".into());
    let clone =
        AddWorkflow { name: Some("mine".into()), source, in_project: false, is_confirmed: false };
    assert_has(&rig.user().refusal(clone), &["cairn trust"]);
    let skill = RenderSkill { name: "sly".into(), frontend: Frontend::Mcp, task: "x".into() };
    assert_has(&rig.user().refusal(skill), &["cairn trust"]);

    // Only a command that the user has typed needs no approval.
    let steps = "steps: [{ id: a, run: '{{ options.c }}', with: { V: 1.10, Z: 007 } }]";
    rig.add_workflow(
        "given",
        &format!("---\noptions: {{ c: {{ default: touch x }} }}\n{steps}\n---"),
    );
    rig.waits(&run("given", "x"));
    assert_eq!(rig.user().agent("/given --c \"echo $V $Z\" x").text, "1.10 007");
}

#[test]
fn failures_are_compared_as_sets_and_quoted_as_the_tool_printed_them() {
    let lint = |code: &str, place: &str| {
        format!("{code} Something is wrong\n  --> {place}\n   |\n 1 | raise ValueError\n\n")
    };
    let (old, new) = (lint("B904", "src/a.py:7:1"), lint("F401", "src/b.py:12:8"));
    let moved = old.replace(":7:", ":9:");
    let traceback = |value| {
        format!(
            "E   AssertionError: {value}\nFAILED tests/t.py::test_a - Asse{value}\n1 failed, 3 passed in 0.{value}s\n"
        )
    };
    let rig = with_change_workflow("[checks]\nlint = 'cat output; exit 1'");
    for (before, after, quoted) in [
        (
            format!("{old}Found 14 errors (13 fixed, 1 remaining).\n"),
            format!("{moved}Found 1 error.\n"),
            None,
        ),
        (
            format!("{old}Found 1 error.\n"),
            format!("{new}Found 1 error.\n"),
            Some("F401 Something is wrong\n  --> src/b.py:12:8"),
        ),
        (traceback("a1"), traceback("b2"), None),
        (
            traceback("a1"),
            traceback("a1").replace("1 failed", "2 failed"),
            Some("2 failed, 3 passed in 0.a1s"),
        ),
        (
            traceback("a1"),
            format!("{}FAILED t::new\n{0}{}", "noise\n".repeat(6000), traceback("a1")),
            Some("FAILED t::new"),
        ),
    ] {
        rig.write("output", &before);
        rig.write("next", &after);
        let change = run("change", &shell("mv next output")).approving();
        match quoted {
            Some(lines) => rig.fails_with(&change, &[&format!("like these:\n{lines}\nAll of")]),
            None => rig.completes(&change),
        };
    }
}

#[test]
fn what_a_check_writes_is_no_part_of_the_work() {
    let summary =
        CHANGE.replace("steps:\n", "steps:\n  - { id: start, call: snapshot }\n").replace(
            "all }\n",
            "all }\n  - { id: changed, call: changes, with: { since: '{{ start.tree }}' } }\n",
        );
    let rig = Rig::new(
        "[checks]\nlint = 'echo fixed >> cart.py; echo r > report.txt; echo c > cache.local'\ntest = '! test -e report.txt -a -f .git'",
    );
    rig.add_workflow("change", &summary);
    rig.write(".gitignore", "*.local\n");
    assert_eq!(rig.completes(&writing("own.py", "x").in_worktree()).text, "own.py");
    assert_eq!(json!(rig.preview().0.files), json!([{ "path": "own.py", "change": "added" }]));

    // In the user's checkout it could be their own edit, so it stays, and is named.
    let report = rig.completes(&writing("own.py", "x"));
    assert_eq!(report.text, "own.py");
    assert_has(
        &rig.notices(&report.session_id),
        &["cart.py, report.txt changed while a check ran"],
    );
}

#[test]
fn a_check_that_passes_by_fixing_the_work_has_not_passed() {
    let rig = with_change_workflow("[checks]\nlint = 'sed /unused/d a.py > b; mv b a.py'");
    rig.write("a.py", "import unused_of_old\n");
    rig.completes(&writing("a.py", "import unused_of_old\nx = 1\n").in_worktree());
    let sloppy = writing("a.py", "import unused_of_old\nimport unused_anew\n").in_worktree();
    let report = rig.fails_with(
        &sloppy,
        &["passed only after it had edited a.py", "a.py: -import unused_anew"],
    );
    assert_lacks(reason(&report), &["unused_of_old"]);
}

#[test]
fn a_check_that_cannot_start_stops_every_workflow_before_its_first_request() {
    let rig = Rig::new("[checks]\ntest = 'no-such-runner run pytest'");
    let interviewed = Run { interviews: Some(true), ..run("build", "x") };
    for run in [
        run("build", "x"),
        interviewed,
        run("refactor", "x"),
        run("optimize", "x"),
        run("orchestrate", "x"),
    ] {
        rig.fails_with(&run, &["`no-such-runner run pytest`, cannot be run"]);
    }
    assert_eq!((rig.request_count(), rig.worktrees().len()), (0, 0));
}

#[test]
fn a_resume_has_the_checks_as_they_are_now_once_they_are_trusted() {
    let rig = with_change_workflow("");
    trust_config(&rig, "checks.old = 'no-such-tool'\n");
    let id = rig.fails(&writing("new", "x")).session_id;
    rig.write(".cairn/config.toml", "checks.new = 'true'\n");
    assert_has(&failed(rig.resume(&id)).warnings.concat(), &["waiting for `cairn trust`"]);
    rig.trust();
    assert_eq!(completed(rig.resume(&id)).text, "Checks passed: new.");
}

#[test]
fn a_check_in_a_worktree_loads_its_code_or_the_run_stops_before_it_spends_a_token() {
    let rig = with_change_workflow("[checks]\ntest = 'python -c \"import shop\"'");
    rig.write("src/shop/__init__.py", "");
    rig.write(".gitignore", "__pycache__/\n.venv/\n");
    let breaking = Run {
        variables: rig.editable_python(".venv", "src"),
        ..writing("src/shop/__init__.py", "import nothing_of_that_name\n").in_worktree()
    };
    for included in ["", ".venv/\n"] {
        rig.write(".worktreeinclude", included);
        rig.fails_with(&breaking, &["Checks failed: test."]);
    }
    let python = rig.path(".venv/bin/python");
    for check in [
        "env -u PYTHONPATH python -c \"import shop\"".to_owned(),
        format!("PYTHONPATH=lib {} -c \"import shop\"", python.display()),
    ] {
        trust_config(&rig, &format!("checks.test = '{check}'\n"));
        rig.fails_with(&breaking, &["Checks failed: test."]);
    }
    let requests = rig.request_count();
    let root = rig.root().canonicalize().unwrap();
    trust_config(&rig, &format!("checks.test = 'cd {} && true'\n", root.display()));
    let stopped = rig.fails_with(&breaking, &["which is in your checkout", "under [checks]"]);
    assert_lacks(&format!("{stopped:?}{:?}", rig.log(&stopped.session_id)), &["Checks passed"]);
    assert_eq!(rig.request_count(), requests);
}
