//! The log, as the command line and the background engine write it.

use cairn_testkit::assert_lacks;

use super::*;

#[test]
fn the_log_names_what_happened_and_holds_no_key_prompt_or_file_content() {
    let rig = Rig::with_config("[providers.other]\napi_key_env = 'MY_KEY'");
    rig.write("notes.txt", "canary-content\n");
    let failing_edit = json!({ "path": "notes.txt", "search": "canary-contents", "replace": "x" });
    let task = call("read_file", json!({ "path": "notes.txt" }))
        + &call("apply_edits", failing_edit)
        + &shell("cat notes.txt; false")
        + "@say canary-prompt";
    let mut command = cairn(&rig, &["agent", "--yes", &task]);
    command.env("CAIRN_LOG", "trace").env("MY_KEY", "canary-key-0123456789");
    assert_eq!(finish(command, b"").status, Some(0));

    let path = rig.home().join("cairn/data/cairn.log");
    let log = std::fs::read_to_string(&path).unwrap();
    assert_has(
        &log,
        &[
            "engine started",
            "turn ended",
            r#"operation="read_file""#,
            r#"refused operation="apply_edits""#,
        ],
    );
    assert_lacks(&log, &["canary"]);
    assert!(log.lines().all(|line| line.contains(" cairn")), "{log}");
    assert_has(&rig.attempt(&["doctor"]).stdout, &[&format!("log: {}", path.display())]);
}

#[test]
fn a_full_log_is_set_aside_and_the_default_level_leaves_calls_out() {
    let rig = Rig::new();
    run(&rig, &["select", "add", "cart.py"]);
    let path = rig.home().join("cairn/data/cairn.log");
    assert!(!path.exists());
    rig.write(&path, "x".repeat(2 << 20));
    rig.write(path.with_added_extension("1"), "older");
    run(&rig, &["sessions"]);
    let log = std::fs::read_to_string(&path).unwrap();
    assert!(
        log.contains("engine started") && !log.contains("operation=") && log.len() < 1000,
        "{log}"
    );
    assert_eq!(path.with_added_extension("1").metadata().unwrap().len(), 2 << 20);
}
