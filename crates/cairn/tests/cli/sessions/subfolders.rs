//! Commands that are run in a subfolder work on the whole repository.

use cairn_testkit::{Project, assert_has, assert_lacks, call};
use serde_json::{Value, json};

use super::Rig;
use crate::{cairn, finish, json, run};

const TASK: &str = "round_up is off by one";

fn project() -> Project {
    Project::in_git(&[
        ("src/money.py", "def round_up(x):\n    return x + 1\n"),
        (
            "tests/test_money.py",
            "from money import round_up\n\ndef test_round_up():\n    round_up(1)\n",
        ),
        ("tests/AGENTS.md", "Never skip a test.\n"),
        ("a/limits.py", "retry_limit = 3\n"),
        ("b/limits.py", "retry_limit = 3\n"),
        (".gitignore", "unpacked/\n"),
    ])
}

fn paths(list: &Value) -> Vec<&str> {
    list.as_array().expect("a list").iter().filter_map(|it| it["path"].as_str()).collect()
}

fn best(project: &Project, arguments: &[&str]) -> String {
    paths(&json(project, &[&["context"], arguments].concat())["ranking"])[0].to_owned()
}

#[test]
fn context_sees_the_repository_and_prefers_the_current_folder() {
    let project = project();
    assert_eq!(best(&project, &["-C", "tests", TASK]), "src/money.py");
    assert_eq!(best(&project, &["-C", "tests", "--root", ".", TASK]), "test_money.py");
    for folder in ["a", "b"] {
        assert_eq!(
            best(&project, &["-C", folder, "raise retry_limit"]),
            format!("{folder}/limits.py")
        );
    }
    assert_eq!(best(&project, &["-C", "a", "tidy ../b/limits.py"]), "b/limits.py");
    assert_eq!(
        run(&project, &["-C", "a", "search", "retry"]).stdout,
        "limits.py:1:retry_limit = 3\n"
    );
    assert_eq!(paths(&json(&project, &["-C", "a", "pack"])["files"]), ["limits.py"]);
}

#[test]
fn an_ignored_folder_one_with_its_own_config_and_one_in_a_repository_of_dotfiles_stay_the_root() {
    let project = project();
    project.write("unpacked/limits.py", "retry_limit = 3\n");
    project.write("a/.cairn/config.toml", "");
    for folder in ["unpacked", "a"] {
        assert_eq!(best(&project, &["-C", folder, "raise retry_limit"]), "limits.py");
    }
    let mut in_home = cairn(&project, &["--json", "-C", "b", "context", "raise retry_limit"]);
    in_home.env("HOME", project.path("src"));
    let found: Value = serde_json::from_str(&finish(in_home, b"").stdout).unwrap();
    assert_eq!(paths(&found["ranking"]), ["limits.py"]);
}

#[test]
fn typed_paths_start_in_the_current_folder_and_the_selection_is_the_projects() {
    let project = project();
    run(&project, &["-C", "tests", "select", "add", "*.py", "../src/money.py:1", "b/limits.py"]);
    run(&project, &["-C", "a", "select", "add", "."]);
    run(&project, &["-C", "b", "select", "remove", "limits.py"]);
    let packed = json(&project, &["select", "pack"]);
    assert_eq!(paths(&packed["files"]), ["tests/test_money.py", "src/money.py", "a/limits.py"]);
}

#[test]
fn a_selection_and_a_chat_of_a_subfolder_still_open() {
    let rig = Rig::around(project(), "");
    run(&rig, &["-C", "a", "select", "--root", ".", "add", "limits.py"]);
    assert_eq!(paths(&json(&rig, &["-C", "a", "select", "pack"])["files"]), ["limits.py"]);
    assert_eq!(
        paths(&json(&rig, &["-C", "a", "ask", "--selection", "Why?"])["files"]),
        ["limits.py"]
    );

    let chat = json(&rig, &["-C", "tests", "ask", "--root", ".", "-f", "test_money.py", "First?"]);
    for folder in ["tests", "."] {
        assert_has(&run(&rig, &["-C", folder, "chats"]).stdout, &["First?"]);
    }
    let next =
        json(&rig, &["-C", "tests", "ask", "--continue", "-f", "../src/money.py", "Second?"]);
    assert_eq!(next["chat_id"], chat["chat_id"]);
    assert_eq!(paths(&next["files"]), ["tests/test_money.py", "src/money.py"]);
}

#[test]
fn an_agent_reads_the_whole_repository_and_is_told_where_the_user_is() {
    let rig = Rig::around(project(), "");
    let task =
        format!("See @test_money.py\n{}", call("read_file", json!({"path": "src/money.py"})));
    let report = rig.ends(0, &["-C", "tests", "agent", &task]);
    assert_has(report["text"].as_str().unwrap(), &["return x + 1"]);
    let sent = rig.server.requests()[0].body.to_string();
    assert_has(&sent, &["The user is in its folder tests", "Never skip a test."]);
    let selected = rig.ends(
        0,
        &["-C", "tests", "agent", "--continue", &call("manage_selection", json!({"op": "get"}))],
    );
    assert_has(selected["text"].as_str().unwrap(), &["tests/test_money.py"]);

    let narrowed = rig.ends(
        0,
        &[
            "-C",
            "tests",
            "agent",
            "--root",
            ".",
            &call("read_file", json!({"path": "../src/money.py"})),
        ],
    );
    assert_lacks(narrowed["text"].as_str().unwrap(), &["return x + 1"]);
}

#[test]
fn a_workflow_runs_at_the_top_and_finds_a_typed_file_in_the_current_folder() {
    let rig = Rig::around(project(), "");
    rig.write("tests/plan.md", "Round half to even.\n");
    for arguments in [&["--plan", "plan.md"][..], &["plan.md"]] {
        run(&rig, &[&["-C", "tests", "build", "--dry-run"], arguments].concat());
    }
    let report = rig.ends(0, &["-C", "tests", "export", "--no-interview", TASK]);
    let exported = rig.text_of(report["artifacts"][0].as_str().unwrap());
    assert_has(&exported, &["## src/money.py"]);
}
