use serde_json::json;

use crate::{assert_has, shop};

#[test]
fn selected_files_bring_in_maps_of_what_they_use() {
    let (_project, agent) = shop();
    assert_has(
        &agent.select("add", &["cart.py"]),
        &["Selection: 1 file", "Automatic code maps", "money.py"],
    );
    let maps = agent.text("manage_selection", json!({ "view": "codemaps" }));
    assert!(maps.contains("def round_up(x)") && !maps.contains("x + 1"), "{maps}");
    for (op, expected) in [
        ("promote", &["cart.py", "money.py"][..]),
        ("demote", &["cart.py", "map money.py"]),
        ("remove", &["cart.py", "auto money.py"]),
        ("remove", &["cart.py"]),
        ("preview", &["cart.py"]),
        ("set", &["money.py"]),
    ] {
        agent.select(op, &["money.py"]);
        assert_eq!(agent.selected(), expected, "{op}");
    }
}

#[test]
fn folders_globs_and_lines_are_added_and_removed() {
    let (project, agent) = shop();
    agent.select("add", &["lib", "mon*.py"]);
    agent.select("remove", &["lib/notes.txt:2-3"]);
    assert_eq!(agent.selected(), ["lib/notes.txt:1-1,4-5", "lib/tax.py", "money.py"]);
    agent.text("manage_selection", json!({ "op": "add", "paths": ["."], "mode": "codemap_only" }));
    assert_eq!(
        agent.selected(),
        ["lib/notes.txt:1-1,4-5", "lib/tax.py", "money.py", "map cart.py"]
    );
    std::fs::remove_file(project.path("money.py")).unwrap();
    assert_has(&agent.select("get", &[]), &["Left out money.py: deleted"]);
    assert!(!agent.select("remove", &["*.py"]).contains(".py"));
    agent.text(
        "manage_selection",
        json!({ "op": "set", "slices": [{ "path": "lib/notes.txt", "lines": "2,4-99" }] }),
    );
    assert_eq!(agent.selected(), ["lib/notes.txt:2-2,4-5"]);
    agent.select("clear", &[]);
    assert!(agent.selected().is_empty());
}

#[test]
fn a_bad_path_is_reported_and_changes_nothing_if_strict_or_alone() {
    let (_project, agent) = shop();
    assert_has(
        &agent.select("add", &["lib/tax.py", "mony.py"]),
        &["Warning: mony.py", "did you mean money.py?"],
    );
    for arguments in [
        json!({ "op": "set", "paths": ["mony.py"] }),
        json!({ "op": "set", "paths": ["money.py", "mony.py"], "strict": true }),
        json!({ "op": "add", "paths": ["money.py:7-9"] }),
        json!({ "op": "remove", "paths": ["nowhere"] }),
        json!({ "op": "remove", "paths": ["cart.py"] }),
    ] {
        assert_has(&agent.refusal("manage_selection", arguments), &["the selection is unchanged"]);
    }
    assert_eq!(agent.selected(), ["lib/tax.py"]);
}

#[test]
fn what_is_read_joins_the_selection_and_never_shrinks_it() {
    let (_project, agent) = shop();
    for (start_line, limit, expected) in [
        (2, 1, "lib/notes.txt:2-2"),
        (-2, 9, "lib/notes.txt:2-2,4-5"),
        (1, 5, "lib/notes.txt"),
        (2, 1, "lib/notes.txt"),
    ] {
        agent.text(
            "read_file",
            json!({ "path": "lib/notes.txt", "start_line": start_line, "limit": limit }),
        );
        assert_eq!(agent.selected(), [expected]);
    }
}

#[test]
fn what_is_written_joins_the_selection_if_its_file_is_not_in_it() {
    let (_project, agent) = shop();
    agent.replace("lib/notes.txt", "two", "2\n2.5");
    agent.replace("lib/notes.txt", "five", "5");
    agent.replace("lib/tax.py", "    return 19\n", "");
    agent.text("file_actions", json!({ "action": "create", "path": "new.txt", "content": "x" }));
    assert_eq!(agent.selected(), ["lib/notes.txt:2-3", "lib/tax.py:1-1", "new.txt"]);
}

#[test]
fn the_package_has_the_selection_the_diff_the_preset_and_the_prompt() {
    let (project, agent) = shop();
    agent.select("add", &["cart.py"]);
    agent.text("prompt", json!({ "op": "set", "text": "Is it right?" }));
    agent.text("prompt", json!({ "op": "append", "text": "Be brief." }));
    agent.text("git", json!({ "op": "diff", "path": "lib", "artifacts": true }));
    project.write("lib/tax.py", "def rate():\n    return 20\n");
    let everything =
        json!({ "include": ["prompt", "code", "files", "tree", "tokens"], "copy_preset": "plan" });
    let snapshot = agent.json("workspace_context", everything);
    let text = snapshot["text"].as_str().unwrap();
    let parts = [
        "<file_map>",
        "def round_up",
        "class Cart",
        "+    return 20",
        "<instructions>",
        "Is it right?\nBe brief.",
    ];
    assert!(parts.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    assert_eq!(snapshot["tokens"], cairn_context::count_tokens(text));

    let exported = agent.json("prompt", json!({ "op": "export", "preset": "plan" }));
    let path = exported["path"].as_str().unwrap();
    assert!(path.starts_with("prompt-exports/") && project.read(path) == text.as_bytes());
    assert_ne!(
        agent.json("workspace_context", json!({ "op": "export", "copy_preset": "plan" }))["path"],
        path
    );
    assert_has(
        &agent.refusal("prompt", json!({ "op": "export", "path": "cart.py" })),
        &["exists already"],
    );

    agent.select("remove", &["cairn://diff"]);
    for (preset, has_diff, has_instructions) in [
        ("standard", false, false),
        ("plan", false, true),
        ("review", true, true),
        ("diff_follow_up", true, true),
    ] {
        agent.text("prompt", json!({ "op": "select_preset", "preset": preset }));
        let text = agent.text("workspace_context", json!({ "include": ["prompt", "files"] }));
        assert_eq!(
            (text.contains("<git_diff>"), text.contains("<instructions>")),
            (has_diff, has_instructions),
            "{preset}"
        );
    }
}
