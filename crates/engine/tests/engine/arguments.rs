use cairn_engine::OPERATIONS;
use cairn_testkit::seeded;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{assert_has, shop};

#[test]
fn schemas_are_flat_with_one_type_for_each_property() {
    fn check(schema: &Value) {
        let keywords: Vec<&String> = schema.as_object().unwrap().keys().collect();
        assert!(!keywords.iter().any(|it| it.ends_with("Of") || it.starts_with('$')), "{schema}");
        match schema["type"].as_str().expect("one type") {
            "array" => check(&schema["items"]),
            "object" if schema.get("properties").is_none() => {
                check(&schema["additionalProperties"])
            }
            "object" => schema["properties"].as_object().unwrap().values().for_each(check),
            kind => assert!(["string", "integer", "number", "boolean"].contains(&kind)),
        }
        assert!(schema["enum"].as_array().into_iter().flatten().all(Value::is_string));
    }
    assert_eq!(OPERATIONS.tools().count(), 27);
    OPERATIONS.tools().for_each(|tool| check(&(tool.schema)().clone().into()));
}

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
fn each_bad_call_is_told_how_to_mend_it() {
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
        ("context_builder", json!({ "instructions": " " }), "the task is empty"),
    ];
    for (tool, arguments, advice) in cases {
        assert_has(&agent.refusal(tool, arguments), &[advice]);
    }
}

/// Values that fit `schema`, with the awkward ones in front.
fn fitting(schema: &Value) -> BoxedStrategy<Value> {
    let texts = json!([
        "",
        ".",
        "money.py",
        "lib",
        "*.py",
        "cart.py:2-9",
        "é\0",
        "4294967296-",
        "HEAD",
        "x",
        "cairn://results/1"
    ]);
    let choices = match schema["type"].as_str().expect("a type") {
        "array" => {
            return prop::collection::vec(fitting(&schema["items"]), 0..3)
                .prop_map(Value::from)
                .boxed();
        }
        "object" if schema.get("properties").is_none() => json!([{}, { "a": "b" }]),
        "object" => {
            let field = |(name, property): (&String, &Value)| {
                let is_required =
                    schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
                (
                    Just(name.clone()),
                    prop::option::weighted(if is_required { 0.99 } else { 0.4 }, fitting(property)),
                )
            };
            let fields: Vec<_> =
                schema["properties"].as_object().expect("properties").iter().map(field).collect();
            return fields.prop_map(Value::from_iter).boxed();
        }
        "integer" | "number" => json!([1, 2, 0, -1, i64::MIN, i64::MAX, u64::MAX, u32::MAX]),
        "boolean" => json!([true, false]),
        _ => schema.get("enum").cloned().unwrap_or(texts),
    };
    prop::sample::select(choices.as_array().expect("a list").clone()).boxed()
}

#[test]
fn no_arguments_make_a_tool_panic_or_fall_silent() {
    for tool in OPERATIONS.tools() {
        let (_project, agent) = shop();
        proptest!(seeded(60), |(arguments in fitting(&(tool.schema)().clone().into()))| {
            let said = agent.call(tool.name, arguments).map_or_else(|error| error.to_string(), |it| it.text);
            prop_assert!(!said.is_empty() && !said.contains("JSON"), "{}", said);
        });
    }
}
