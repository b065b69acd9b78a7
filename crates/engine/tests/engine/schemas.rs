//! Every tool's schema, and what the tool does with arguments that fit it.

use std::collections::HashSet;

use cairn_engine::OPERATIONS;
use cairn_operation::Effect;
use cairn_testkit::seeded;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};

use crate::shop;

const NO_SESSION: &str = "; it is for ";
const NO_HOST: &str = "this needs the background engine";

/// The tools that a client cannot use with no session, model or background engine, and why.
const REFUSED: [(&str, &str); 12] = [
    ("oracle_send", "no model is set up"),
    ("agent_run", NO_HOST),
    ("agent_explore", NO_HOST),
    ("history", NO_HOST),
    ("ask_oracle", NO_SESSION),
    ("ask_user", NO_SESSION),
    ("shell", NO_SESSION),
    ("web_fetch", NO_SESSION),
    ("web_search", NO_SESSION),
    ("skill", NO_SESSION),
    ("agent_session_link", NO_SESSION),
    ("session_admin", NO_SESSION),
];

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
    assert_eq!(OPERATIONS.tools().count(), 29);
    OPERATIONS.tools().for_each(|tool| check(&(tool.schema)().clone().into()));
}

#[test]
#[expect(clippy::print_stdout, reason = "after a panic, the last line names the call")]
fn no_arguments_make_a_tool_panic_or_fall_silent() {
    let shared = shop();
    for tool in OPERATIONS.tools() {
        let reason = REFUSED.iter().find(|(name, _)| *name == tool.name).map(|(_, why)| *why);
        let own = (reason.is_none() && tool.effect != Effect::ReadOnly).then(shop);
        let (_project, agent) = own.as_ref().unwrap_or(&shared);
        // A tool for sessions is refused before its arguments are read.
        let cases = if reason == Some(NO_SESSION) { 1 } else { 60 };
        let strategy = fitting("", &(tool.schema)().clone().into());
        let mut runner = TestRunner::new(seeded(cases));
        let mut tried = HashSet::new();
        let mut outcomes = Vec::new();
        for _ in 0..cases {
            let arguments = strategy.new_tree(&mut runner).unwrap().current();
            if !tried.insert(arguments.to_string()) {
                continue;
            }
            println!("{} {arguments}", tool.name);
            let outcome = agent
                .call(tool.name, arguments)
                .map(|it| it.text)
                .map_err(|error| error.to_string());
            let (Ok(text) | Err(text)) = &outcome;
            assert!(!text.is_empty() && !text.contains("JSON"), "{text}");
            outcomes.push(outcome);
        }
        let successes = outcomes.iter().flatten().count();
        match reason {
            None => assert!(successes > 0, "{} never succeeds: {outcomes:#?}", tool.name),
            Some(reason) => assert!(
                successes == 0
                    && outcomes
                        .iter()
                        .any(|it| it.as_ref().is_err_and(|error| error.contains(reason))),
                "{} is not refused with {reason:?}: {outcomes:#?}",
                tool.name
            ),
        }
    }
}

/// Values that fit the `schema` of the argument `name`, with the awkward ones in front.
fn fitting(name: &str, schema: &Value) -> BoxedStrategy<Value> {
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
            return prop::collection::vec(fitting(name, &schema["items"]), 0..3)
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
                    prop::option::weighted(
                        if is_required { 0.99 } else { 0.4 },
                        fitting(name, property),
                    ),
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
    let any = prop::sample::select(choices.as_array().expect("a list").clone());
    // Without a file that exists, few calls would get past their first check.
    if matches!(name, "path" | "paths") {
        prop_oneof![any, Just(json!("money.py"))].boxed()
    } else {
        any.boxed()
    }
}
