//! The project's checks, and commands in steps.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use cairn_testkit::{assert_has, assert_lacks};
use serde_json::json;

use crate::{
    cairn, finish, json, run,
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
    rig.refuses(1, &["named", "x"], &["named.md:4: the config has no check `lint`"]);

    rig.write(".cairn/config.toml", "checks.test = 'test ! -e bad'\n");
    run(&rig, &["trust", "--yes"]);
    let sabotage = crate::sessions::shell("touch bad; echo > .cairn/config.toml");
    assert_has(
        &text(&rig.ends(1, &["change", "--yes", &sabotage])["reason"]),
        &["Checks failed: test."],
    );
}

#[test]
fn setup_proposes_checks_that_run_here_and_change_nothing_and_writes_them_only_when_told_to() {
    let rig = Rig::new();
    let bin = rig.home().join("bin");
    let install = |path: PathBuf| {
        rig.write(&path, "#!/bin/sh");
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    };
    let attempt = |arguments: &[&str]| {
        let mut command = cairn(&rig, arguments);
        command.env("PATH", &bin);
        finish(command, b"")
    };
    let proposed = || {
        let listed = attempt(&["--json", "setup", "--checks", "--list"]).stdout;
        serde_json::from_str::<serde_json::Value>(&listed).unwrap()["proposed"].take()
    };
    rig.write("api/go.mod", "module api\n");
    let scripts = json!({ "test": "vitest", "typecheck": "tsc", "lint": "pnpm run lint:js", "lint:js": "eslint --fix ." });
    rig.write("web/package.json", json!({ "scripts": scripts }).to_string());
    rig.write("web/pnpm-lock.yaml", "");
    [bin.join("go"), bin.join("pnpm"), rig.path("web/node_modules/.bin/vitest")]
        .into_iter()
        .for_each(install);
    assert_eq!(
        proposed()["checks"]["web-test"],
        json!({ "command": "cd web && pnpm run test", "paths": ["web/**"], "timeout": null })
    );
    assert_has(
        &proposed()["left_out"].to_string(),
        &["lint: its script has --fix", "`tsc` is not on PATH"],
    );

    rig.write("pyproject.toml", "[tool.pytest.ini_options]\n[tool.ruff]\nfix = true\n");
    rig.write("uv.lock", "");
    assert!(proposed()["checks"]["test"].is_null());
    [rig.path(".venv/bin/pytest"), bin.join("ruff")].into_iter().for_each(install);
    assert_eq!(
        ["test", "lint"].map(|it| text(&proposed()["checks"][it]["command"])),
        [".venv/bin/pytest", "ruff check --no-fix"]
    );
    install(bin.join("uv"));
    assert_has(
        &attempt(&["setup", "--no-local", "--yes"]).stderr,
        &["test: uv run --frozen pytest", "cairn setup --checks"],
    );
    assert_has(&attempt(&["setup", "--checks"]).stderr, &["--checks --yes"]);
    assert!(!rig.path(".cairn").exists());
    assert_eq!(attempt(&["setup", "--checks", "--yes"]).status, Some(0));
    assert_has(
        &rig.text_of(".cairn/config.toml"),
        &["[checks]\n", "\ntest = \"uv run --frozen pytest\"\n"],
    );
    assert_eq!(
        json(&rig, &["build", "--dry-run"])["checks"],
        json!(["api-lint", "api-test", "lint", "test", "web-test"])
    );
}

#[test]
fn a_projects_command_needs_trust_and_a_task_reaches_it_only_as_text() {
    let rig = Rig::new();
    let file = "---\nsteps:\n  - id: keep\n    run: printf %s \"$TASK\" > kept\n    with: { TASK: \"{{ task }}\" }\n---\n";
    rig.write(".cairn/workflows/keep.md", file);
    let task = "'; touch pwned; $(touch pwned) {{ 7 * 7 }} $ARGUMENTS";
    rig.refuses(1, &["keep", task, "--yes"], &["keep.md:3:", "cairn trust"]);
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
    rig.refuses(1, &["keep", "x"], &["cairn trust"]);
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
        rig.refuses(1, &["sly", "x", "--yes"], &["sly.md:2:", "cairn trust"]);
    }
    assert_has(
        &run(&rig, &["sly", "--dry-run"]).stdout,
        &["calls apply_edits", "It cannot start yet"],
    );
    rig.refuses(1, &["workflows", "clone", "sly", "mine"], &["cairn trust"]);
    rig.refuses(1, &["workflows", "show", "sly", "--skill"], &["cairn trust"]);

    // Only a command that the user has typed needs no approval.
    let steps = "steps: [{ id: a, run: '{{ options.c }}', with: { V: 1.10, Z: 007 } }]";
    rig.add_workflow(
        "given",
        &format!("---\noptions: {{ c: {{ default: touch x }} }}\n{steps}\n---"),
    );
    rig.ends(3, &["given", "x"]);
    assert_eq!(rig.ends(0, &["agent", "/given --c \"echo $V $Z\" x"])["text"], "1.10 007");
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
        let rig = Rig::with_config("[checks]\nlint = 'cat output; exit 1'");
        rig.add_workflow("change", CHANGE);
        rig.write("output", &before);
        rig.write("next", &after);
        let moving = crate::sessions::shell("mv next output");
        let report = rig.ends(i32::from(quoted.is_some()), &["change", "--yes", &moving]);
        quoted.inspect(|it| {
            assert_has(&text(&report["reason"]), &[&format!("like these:\n{it}\nAll of")])
        });
    }
}

#[test]
fn what_a_check_writes_is_no_part_of_the_work() {
    let summary =
        CHANGE.replace("steps:\n", "steps:\n  - { id: start, call: snapshot }\n").replace(
            "all }\n",
            "all }\n  - { id: changed, call: changes, with: { since: '{{ start.tree }}' } }\n",
        );
    let rig = Rig::with_config(
        "[checks]\nlint = 'echo fixed >> cart.py; echo r > report.txt; echo c > cache.local'\ntest = '! test -e report.txt -a -f .git'",
    );
    rig.add_workflow("change", &summary);
    rig.write(".gitignore", "*.local\n");
    let report = rig.ends(0, &["change", "--worktree", &create("own.py", "x")]);
    assert_eq!(report["text"], "own.py");
    assert_eq!(
        json(&rig, &["worktrees", "preview"])["files"],
        json!([{ "path": "own.py", "change": "added" }])
    );

    // In the user's checkout it could be their own edit, so it stays, and is named.
    let outcome = run(&rig, &["change", &create("own.py", "x")]);
    assert_eq!(outcome.stdout, "own.py\n");
    assert_has(&outcome.stderr, &["cart.py, report.txt changed while a check ran"]);
}

#[test]
fn a_check_that_passes_by_mending_the_work_has_not_passed() {
    let rig = Rig::with_config("[checks]\nlint = 'sed /unused/d a.py > b; mv b a.py'");
    rig.add_workflow("change", CHANGE);
    rig.write("a.py", "import unused_of_old\n");
    rig.ends(0, &["change", "--worktree", &create("a.py", "import unused_of_old\nx = 1\n")]);
    let sloppy = create("a.py", "import unused_of_old\nimport unused_anew\n");
    let reason = text(&rig.ends(1, &["change", "--worktree", &sloppy])["reason"]);
    assert_has(&reason, &["passed only after it had edited a.py", "a.py: -import unused_anew"]);
    assert_lacks(&reason, &["unused_of_old"]);
}

#[test]
fn a_check_that_cannot_start_stops_every_workflow_before_its_first_request() {
    let rig = Rig::with_config("[checks]\ntest = 'no-such-runner run pytest'");
    rig.write("todos/001-ready-p2-x.md", "# X\n");
    for arguments in [
        &["build", "x"][..],
        &["build", "x", "--interview"],
        &["refactor", "x"],
        &["optimize", "x"],
        &["orchestrate", "x"],
        &["work"],
        &["work", "--worktree"],
    ] {
        assert_has(
            &text(&rig.ends(1, arguments)["reason"]),
            &["`no-such-runner run pytest`, cannot be run"],
        );
    }
    assert!(rig.server.requests().is_empty());
    assert_eq!(json(&rig, &["worktrees"])["worktrees"], json!([]));
    assert_has(
        &rig.attempt(&["doctor"]).stdout,
        &["check test", "`no-such-runner` is not on PATH"],
    );
}

#[test]
fn a_resume_has_the_checks_as_they_are_now_once_they_are_trusted() {
    let rig = Rig::new();
    rig.add_workflow("change", CHANGE);
    rig.write(".cairn/config.toml", "checks.old = 'no-such-tool'\n");
    run(&rig, &["trust", "--yes"]);
    let id = id_of(&rig.ends(1, &["change", &create("new", "x")]));
    rig.write(".cairn/config.toml", "checks.new = 'true'\n");
    assert_has(
        &rig.ends(1, &["sessions", "resume", &id])["warnings"].to_string(),
        &["waiting for `cairn trust`"],
    );
    run(&rig, &["trust", "--yes"]);
    assert_eq!(rig.ends(0, &["sessions", "resume", &id])["text"], "Checks passed: new.");
}

#[test]
fn a_check_in_a_worktree_loads_its_code_or_the_run_stops_before_it_spends_a_token() {
    let rig = Rig::with_config("[checks]\ntest = 'python -c \"import shop\"'");
    rig.add_workflow("change", CHANGE);
    rig.write("src/shop/__init__.py", "");
    rig.write(".gitignore", "__pycache__/\n.venv/\n");
    let environment = rig.editable_python(".venv", "src");
    let active = |arguments: &[&str]| {
        let mut command = cairn(&rig, arguments);
        command.envs(environment.clone());
        finish(command, b"")
    };
    let broken = create("src/shop/__init__.py", "import nothing_of_that_name\n");
    for included in ["", ".venv/\n"] {
        rig.write(".worktreeinclude", included);
        assert_has(&active(&["change", "--worktree", &broken]).stderr, &["Checks failed: test."]);
    }
    let python = rig.path(".venv/bin/python");
    for check in [
        "env -u PYTHONPATH python -c \"import shop\"".to_owned(),
        format!("PYTHONPATH=lib {} -c \"import shop\"", python.display()),
    ] {
        rig.write(".cairn/config.toml", format!("checks.test = '{check}'\n"));
        run(&rig, &["trust", "--yes"]);
        assert_has(&active(&["change", "--worktree", &broken]).stderr, &["Checks failed: test."]);
    }
    let requests = rig.server.requests().len();
    rig.write(
        ".cairn/config.toml",
        format!("checks.test = 'cd {} && true'\n", rig.root().canonicalize().unwrap().display()),
    );
    run(&rig, &["trust", "--yes"]);
    let stopped = active(&["change", "--worktree", &broken]).stderr;
    assert_has(&stopped, &["which is in your checkout", "under [checks]"]);
    assert_lacks(&stopped, &["Checks passed"]);
    assert_eq!(rig.server.requests().len(), requests);
}
