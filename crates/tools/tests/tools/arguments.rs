use serde_json::json;

use crate::{assert_has, shop};

#[test]
fn values_sent_as_strings_are_coerced_but_string_fields_never_are() {
    let (project, agent) = shop();
    agent.text(
        "manage_selection",
        json!({ "op": "Add", "paths": "[\"lib/notes.txt\"]", "mode": null, "view": "" }),
    );
    agent.text(
        "manage_selection",
        json!({ "op": "add", "paths": "money.py", "_tabID": 4, "window_id": 1 }),
    );
    assert_eq!(agent.selected(), ["lib/notes.txt", "money.py"]);
    let page =
        agent.json("read_file", json!({ "path": "lib/notes.txt", "startLine": 2.0, "limit": "2" }));
    assert_eq!(page["text"], "two\nthree\n");

    project.write("a.txt", "null null [1]");
    let twice = json!({ "path": "a.txt", "search": "null", "replace": "false", "all": "false" });
    assert_has(&agent.refusal("apply_edits", twice), &["occurs 2 times"]);
    let edits = json!([{ "search": "null", "replace": "20", "all": "True" }, { "search": "[1]", "replace": "{}" }]);
    agent.text(
        "apply_edits",
        json!({ "path": "a.txt", "edits": edits.to_string(), "rewrite": "", "search": "" }),
    );
    assert_eq!(project.read("a.txt"), b"20 20 {}");
}

#[test]
fn each_bad_call_is_told_how_to_fix_it() {
    let (_project, agent) = shop();
    let cases = [
        ("read", json!({}), "no tool `read`; did you mean `read_file`?"),
        ("read_file", json!([1]), "the arguments must be an object"),
        ("read_file", json!({}), "`path` is missing: Relative to the root"),
        ("read_file", json!({ "file_path": "a" }), "`file_path`; did you mean `path`?"),
        ("read_file", json!({ "path": 7 }), "`path` must be a string, not 7"),
        ("read_file", json!({ "path": "lib" }), "get_file_tree lists `lib`"),
        ("read_file", json!({ "path": "mony.py" }), "did you mean money.py?"),
        ("read_file", json!({ "path": "money.py", "limit": -1 }), "a whole number, 1 or more"),
        ("read_file", json!({ "path": "money.py", "start_line": 9 }), "ends at line 2"),
        ("git", json!({}), "`op` is missing; give one of [\"status\""),
        ("git", json!({ "op": "commit" }), "The choices are: status, diff, log, show, blame"),
        ("git", json!({ "op": "blame" }), "blame needs one file"),
        ("get_code_structure", json!({ "depth": 9 }), "from 1 to 4"),
        ("get_code_structure", json!({}), "the selection is empty"),
        ("file_search", json!({ "pattern": "(", "regex": true }), "Set regex to false"),
        ("file_search", json!({ "pattern": "a\nb" }), "single lines"),
        ("apply_edits", json!({ "path": "money.py" }), "give `search` and `replace`"),
        ("apply_edits", json!({ "path": "money.py", "search": "x" }), "needs `replace`"),
        (
            "apply_edits",
            json!({ "path": "money.py", "search": "", "replace": "", "rewrite": "" }),
            "give `search`",
        ),
        (
            "apply_edits",
            json!({ "path": "money.py", "search": "x", "replace": "", "rewrite": "y" }),
            "only one of",
        ),
        (
            "apply_edits",
            json!({ "path": "a", "edits": [{ "search": "x" }] }),
            "`edits[0].replace` is missing",
        ),
        ("apply_edits", json!({ "path": "new.py", "rewrite": "x" }), "on_missing create"),
        ("file_actions", json!({ "action": "move", "path": "money.py" }), "needs `new_path`"),
        ("manage_selection", json!({ "op": "set" }), "clear empties the selection"),
        ("manage_selection", json!({ "paths": ["a"] }), "`op` is missing"),
        (
            "manage_selection",
            json!({ "op": "add", "slices": [{ "path": "a" }] }),
            "need `lines` or `ranges`",
        ),
        ("prompt", json!({ "op": "select_preset", "preset": "reviews" }), "did you mean `review`?"),
        ("prompt", json!({ "preset": "review" }), "needs op select_preset"),
        ("workspace_context", json!({ "path": "out.md" }), "op export"),
        ("bind_context", json!({ "op": "bind" }), "either `working_dirs` or `context_id`"),
    ];
    for (tool, arguments, advice) in cases {
        assert_has(&agent.refusal(tool, arguments), &[advice]);
    }
}
