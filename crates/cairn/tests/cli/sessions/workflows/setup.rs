//! Setting up the checks that workflows run.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use cairn_testkit::assert_has;
use serde_json::json;

use crate::{
    cairn, finish, json,
    sessions::{Rig, text},
};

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
fn doctor_names_a_check_that_cannot_start() {
    let rig = Rig::with_config("[checks]\ntest = 'no-such-runner run pytest'");
    assert_has(
        &rig.attempt(&["doctor"]).stdout,
        &["check test", "`no-such-runner` is not on PATH"],
    );
}
