//! Changing the user's config keeps what they typed.

use std::sync::Arc;

use cairn_engine::OPERATIONS;
use cairn_operation::{Connection, Engine, Environment};
use cairn_testkit::{Project, assert_has};
use serde_json::{Value, json};

use crate::Agent;

/// Gives the file afterwards, or the refusal after checking that the file is as it was.
fn changed(config: &str, operation: &str, request: Value) -> String {
    let project = Project::with(&[("config.toml", config)]);
    let environment =
        Environment { config_file: Some(project.path("config.toml")), ..Environment::default() };
    let user = Agent(Connection {
        engine: Arc::new(Engine::new(OPERATIONS, None, None, environment)),
        ..Agent::user(&project).0
    });
    let outcome =
        user.with_call(|call| call.run_served(operation, &request).expect("an operation"));
    let after = String::from_utf8(project.read("config.toml")).expect("UTF-8");
    outcome.err().inspect(|_| assert_eq!(after, config)).map_or(after, |error| error.to_string())
}

fn set(config: &str, under: &[&str], value: Value) -> String {
    changed(config, "settings change", json!({ "under": under, "value": value }))
}

#[test]
fn a_list_that_changes_keeps_every_comment_and_each_stays_with_its_item() {
    let config = "[models]\noracle = [ # mine\n    # the best\n    'a/a', # slow\n    'b/b', # cheap\n    # 'c/c',\n] # roster\n";
    assert_eq!(
        set(config, &["models", "oracle"], json!(["b/b", "d/d", "a/a"])),
        "[models]\noracle = [ # mine\n    'b/b', # cheap\n    \"d/d\",\n    # the best\n    'a/a', # slow\n    # 'c/c',\n] # roster\n"
    );
    let without_first = "[models]\noracle = [ # mine\n    # the best\n    # slow\n    'b/b', # cheap\n    # 'c/c',\n] # roster\n";
    assert_eq!(set(config, &["models", "oracle"], json!(["b/b"])), without_first);
    let windows = |text: &str| text.replace('\n', "\r\n");
    assert_eq!(
        set(&windows(config), &["models", "oracle"], json!(["b/b"])),
        windows(without_first)
    );
    assert_eq!(
        set("models.oracle = ['a/a' # last\n]\n", &["models", "oracle"], json!(["a/a", "b/b"])),
        "models.oracle = [\n  'a/a', # last\n  \"b/b\",\n]\n"
    );
    assert_eq!(
        set(config, &["models", "oracle"], json!([])),
        "[models]\n# mine\n# the best\n# slow\n# cheap\n# 'c/c',\n# roster\n"
    );
}

#[test]
fn clearing_a_key_or_removing_an_entry_keeps_the_comments_around_it() {
    let config = "# top\n[models]\n# why this one\npair = 'a/a' # for now\n\n# and this\nexplore = 'b/b'\n\n# at home\n[providers.x]\n# a # b\nbase_url = 'http://h/#no'\n";
    assert_eq!(
        set(config, &["models"], json!({ "pair": "" })),
        config.replace("pair = 'a/a' ", "")
    );
    assert_eq!(
        set(config, &["models", "explore"], Value::Null),
        config.replace("explore = 'b/b'\n", "")
    );
    assert_eq!(
        changed(config, "settings remove", json!({ "table": "providers", "name": "x" })),
        config.replace("[providers.x]\n", "").replace("base_url = 'http://h/#no'\n", "")
    );
    assert_eq!(
        set(
            "# why\nmodels.pair = 'a/a'\nmodels.design = 'b/b'\n",
            &["models", "pair"],
            Value::Null
        ),
        "# why\nmodels.design = 'b/b'\n"
    );
}

#[test]
fn saving_never_removes_or_replaces_an_entry() {
    let config = "[presets]\nquick = ['a/a']\n[providers.x]\napi = 'gemini'\n";
    for (under, value) in [
        (&["providers", "x"][..], Value::Null),
        (&["presets", "quick"], json!([" "])),
        (&["providers"], Value::Null),
    ] {
        assert_has(&set(config, under, value), &["nothing was saved"]);
    }
    let adding = json!({ "under": ["presets", "Quick"], "value": ["b/b"], "is_new": true });
    assert_has(&changed(config, "settings change", adding), &["there is one named quick already"]);
}
