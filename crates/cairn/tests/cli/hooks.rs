use cairn_testkit::{Project, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{cairn, finish, json, run, shop};

const TASK: &str = "round_up in money.py is off by one";

/// Returns what the hook prints, which is null for nothing.
#[track_caller]
fn hook(project: &Project, event: &str, input: Value) -> Value {
    let outcome = finish(cairn(project, &["hook", event]), input.to_string().as_bytes());
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
    assert!(outcome.stdout.len() < 10_000);
    if outcome.stdout.is_empty() {
        Value::Null
    } else {
        serde_json::from_str(&outcome.stdout).expect("JSON")
    }
}

#[track_caller]
fn text(project: &Project, event: &str, input: Value) -> String {
    let output = hook(project, event, input);
    output["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().to_owned()
}

fn add_lesson(project: &Project, id: &str, action: &str, path: &str) {
    let lesson = json!({ "id": id, "category": "general", "insight": action, "action": action, "paths": [path] });
    project.write(format!(".knowledge/learnings/{id}.json"), lesson.to_string());
}

/// The first run of a debug build can take longer than a hook may.
fn indexed_shop() -> Project {
    let project = shop();
    add_lesson(&project, "1", "Amounts are whole pence.", "money.py");
    run(&project, &["context", TASK]);
    project
}

#[test]
fn a_prompt_gets_its_places_and_lessons_once_until_a_compaction() {
    let project = indexed_shop();
    let input = |session: &str| json!({ "session_id": session, "cwd": project.path("lib"), "hook_event_name": "UserPromptSubmit", "prompt": TASK });
    let first = text(&project, "prompt", input("a"));
    assert_has(&first, &["- money.py:1-2  def round_up(x)", "whole pence"]);
    assert_eq!(hook(&project, "prompt", input("a")), Value::Null);
    assert_eq!(text(&project, "prompt", input("b")), first);
    hook(&project, "compact", input("a"));
    assert_eq!(text(&project, "prompt", input("a")), first);
    for prompt in ["yes", "run the tests again", "", "what is the weather in Lisbon tomorrow"] {
        assert_eq!(hook(&project, "prompt", json!({ "prompt": prompt })), Value::Null, "{prompt}");
    }
    project.write(".cairnignore", "money.py\n");
    assert_lacks(&text(&project, "prompt", input("c")), &["- money.py"]);
}

#[test]
fn each_clients_tools_get_the_lessons_of_their_file_and_no_decision() {
    let project = indexed_shop();
    let patch = "*** Begin Patch\n*** Update File: money.py\n@@\n-a\n+b\n*** End Patch";
    for arguments in [
        json!({ "file_path": project.path("money.py") }),
        json!({ "filePath": "money.py" }),
        json!({ "files": ["cart.py", "money.py"] }),
        json!({ "command": patch }),
    ] {
        let output = hook(
            &project,
            "edit",
            json!({ "hook_event_name": "AfterTool", "tool_input": arguments }),
        );
        let text = &output["hookSpecificOutput"]["additionalContext"];
        assert_has(&text.to_string(), &["whole pence"]);
        assert_eq!(
            output,
            json!({ "hookSpecificOutput": { "hookEventName": "AfterTool", "additionalContext": text } })
        );
    }
    for path in ["cart.py", "../money.py", "lib"] {
        assert_eq!(hook(&project, "edit", json!({ "tool_input": { "path": path } })), Value::Null);
    }
    for number in 2..300 {
        add_lesson(
            &project,
            &number.to_string(),
            &format!("Rule {number}: {}", "internationalisation ".repeat(20)),
            "cart.py",
        );
    }
    let many = text(&project, "edit", json!({ "tool_input": { "path": "cart.py" } }));
    assert!((1..2000).contains(&cairn_context::count_tokens(&many)));
}

#[test]
fn cursor_gets_a_prompts_places_with_its_next_result() {
    let project = indexed_shop();
    let input = |event: &str| json!({ "conversation_id": "a", "workspace_roots": [project.root()], "hook_event_name": event, "prompt": TASK });
    assert_eq!(hook(&project, "prompt", input("beforeSubmitPrompt")), Value::Null);
    assert_eq!(hook(&project, "edit", input("preToolUse")), Value::Null);
    assert_has(
        &hook(&project, "edit", input("postToolUse"))["additional_context"].to_string(),
        &["money.py:1-2"],
    );
    assert_eq!(hook(&project, "edit", input("postToolUse")), Value::Null);
}

#[test]
fn a_hook_succeeds_in_silence_whatever_it_is_given() {
    let project = shop();
    let gone = json!({ "cwd": project.path("gone"), "prompt": TASK }).to_string();
    project.write(project.home().join("money.py"), "def round_up(x): pass\n");
    let at_home = json!({ "cwd": project.home(), "prompt": TASK }).to_string();
    for (event, input) in [
        ("prompt", ""),
        ("prompt", "[1"),
        ("edit", "7"),
        ("later", "{}"),
        ("prompt", &gone),
        ("prompt", &at_home),
    ] {
        let outcome = finish(cairn(&project, &["hook", event]), input.as_bytes());
        assert_eq!(
            (outcome.status, &*outcome.stdout, &*outcome.stderr),
            (Some(0), "", ""),
            "{input}"
        );
    }
    let mut waiting = cairn(&project, &["hook", "prompt"]).spawn().unwrap();
    let _open = waiting.stdin.take();
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn installing_and_removing_hooks_keeps_the_users_own() {
    let project = Project::with(&[]);
    let own = "{\n  // mine\n  \"hooks\": {\n    \"PreToolUse\": [\n      { \"hooks\": [{ \"command\": \"my hook edit\" }] }\n    ]\n  }\n}\n";
    for client in ["claude", "codex", "gemini", "cursor", "vscode"] {
        for place in [&[][..], &["--project"]] {
            let install =
                |more: &[&str]| json(&project, &[&["install", client], place, more].concat());
            let path =
                install(&["--hooks", "--dry-run"])["hooks"]["path"].as_str().unwrap().to_owned();
            project.write(&path, own);
            assert_eq!(install(&["--hooks"])["hooks"]["changed"], true);
            assert_eq!(install(&["--hooks"])["hooks"]["changed"], false);
            assert_has(&project.text_of(&path), &["// mine", "my hook edit", " hook prompt"]);
            assert_eq!(
                project.text_of(&path).contains("\"cairn hook edit; exit 0\""),
                !place.is_empty()
            );
            assert_eq!(install(&["--hooks", "--remove"]).get("changed"), None);
            assert_lacks(&project.text_of(&path), &["hook prompt"]);
            install(&["--hooks"]);
            assert_eq!(install(&["--remove"])["hooks"]["changed"], true);
            assert!(project.text_of(&path).starts_with(own.trim_end_matches("\n}\n")), "{client}");
            assert_lacks(&project.text_of(&path), &["cairn"]);
        }
    }
    let plugin = ".opencode/plugins/cairn.js";
    run(&project, &["install", "opencode", "--hooks", "--project"]);
    assert_has(&project.text_of(plugin), &["chat.message"]);
    run(&project, &["install", "opencode", "--remove", "--project"]);
    assert!(!project.path(plugin).exists());
    project.write(plugin, "mine");
    let refused = finish(cairn(&project, &["install", "opencode", "--hooks", "--project"]), b"");
    assert_has(&refused.stderr, &["Cairn did not write it"]);
}

#[cfg(unix)]
#[test]
fn a_program_in_a_package_cache_is_copied_and_the_copy_follows_upgrades() {
    let project = Project::with(&[]);
    let cached = project.home().join("it's/.npm/_npx/1a2b/cairn");
    std::fs::create_dir_all(cached.parent().unwrap()).unwrap();
    // A file that this process has written could not be run while another test forks.
    assert!(
        project
            .command("cp")
            .arg(env!("CARGO_BIN_EXE_cairn"))
            .arg(&cached)
            .status()
            .unwrap()
            .success()
    );
    let mut install = project.command(&cached);
    let home = project.home().join("it's");
    install.env("CAIRN_HOME", &home).env("PATH", cached.parent().unwrap());
    assert!(install.args(["install", "claude", "--hooks"]).output().unwrap().status.success());
    std::fs::remove_file(&cached).unwrap();
    let settings: Value =
        serde_json::from_slice(&project.read(project.home().join(".claude/settings.json")))
            .unwrap();
    let command = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();
    let works = || project.command("sh").args(["-c", command]).output().unwrap().status.success();
    assert!(works(), "{command}");
    project.write(home.join("bin/version"), "0.0.9");
    project.write(home.join("bin/cairn"), "#!/bin/sh\nexit 1\n");
    assert!(!works());
    cairn(&project, &["tree"]).env("CAIRN_HOME", &home).output().unwrap();
    assert!(works());
}
