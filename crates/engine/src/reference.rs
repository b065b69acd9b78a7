//! The tool reference page, made from the list of operations.

use std::fmt::Write;

use cairn_operation::{Authority, Effect, ToolEntry};
use serde_json::Value;

use crate::OPERATIONS;

pub fn tool_reference() -> String {
    let mut page = include_str!("../descriptions/reference.md").to_owned();
    for tool @ ToolEntry { name, description, authority, .. } in OPERATIONS.tools() {
        let effect = match tool.effect {
            Effect::ReadOnly => "read-only",
            Effect::Additive => "not destructive",
            Effect::Destructive => "destructive",
        };
        let _ = write!(
            page,
            "\n## {name}\n\n{description}\n\nNeeds `{}`; annotated as {effect}; for {}.\n\n\
             | Argument | Type | Meaning |\n|---|---|---|\n",
            level(*authority),
            tool.audience
        );
        add_rows(&mut page, "", &Value::Object((tool.schema)().clone()));
    }
    page
}

fn add_rows(page: &mut String, prefix: &str, object: &Value) {
    for (name, property) in object["properties"].as_object().into_iter().flatten() {
        let is_required =
            object["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        let mark = if is_required { " (required)" } else { "" };
        let meaning = property["description"].as_str().unwrap_or_default().replace('|', "\\|");
        let _ = writeln!(page, "| `{prefix}{name}`{mark} | {} | {meaning} |", type_of(property));
        add_rows(page, &format!("{prefix}{name}."), property);
        add_rows(page, &format!("{prefix}{name}[]."), &property["items"]);
    }
}

fn type_of(property: &Value) -> String {
    match (property["enum"].as_array(), property["type"].as_str().unwrap_or_default()) {
        (Some(choices), _) => {
            let quoted = choices.iter().filter_map(Value::as_str).map(|it| format!("`{it}`"));
            quoted.collect::<Vec<_>>().join(", ")
        }
        (None, "array") => format!("list of {}", type_of(&property["items"])),
        (None, kind) => kind.to_owned(),
    }
}

fn level(authority: Authority) -> String {
    format!("{authority:?}").to_lowercase()
}
