//! Data from a model, such as a tool's arguments or a step's answer, as an outline and not as JSON.

use std::fmt::Write;

use serde_json::Value;

use super::label;

/// A plain value or a list of them takes one line. Anything else takes a line for each part.
pub(in crate::ui) fn outline(value: &Value) -> String {
    let is_plain = |it: &Value| !it.is_array() && !it.is_object();
    let indented = |it: &Value| outline(it).replace('\n', "\n  ");
    let mut text = String::new();
    match value {
        Value::Null => text += "none",
        Value::Bool(it) => text += if *it { "yes" } else { "no" },
        Value::Number(it) => text = it.to_string(),
        Value::String(it) => text += it,
        Value::Array(all) if all.is_empty() => text += "none",
        Value::Array(all) if all.iter().all(is_plain) => {
            text = all.iter().map(outline).collect::<Vec<_>>().join(", ");
        }
        Value::Array(all) => text.extend(all.iter().map(|it| format!("- {}\n", indented(it)))),
        Value::Object(fields) => {
            for (name, it) in fields {
                let is_nested =
                    it.is_object() || it.as_array().is_some_and(|all| !all.iter().all(is_plain));
                let gap = if is_nested { "\n  " } else { " " };
                let _ = writeln!(text, "{}:{gap}{}", label(name), indented(it));
            }
        }
    }
    text.trim_end().to_owned()
}
