//! Data from a model, such as a tool's arguments or a step's answer, as an outline and not as JSON.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::label;

/// How many opening braces are tried as the start of a reply's closing object.
const MAX_STARTS: usize = 20;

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

/// Splits a reply that ends with a JSON object, perhaps fenced, into its words and that object.
pub(in crate::ui) fn split_closing_object(reply: &str) -> Option<(&str, Value)> {
    let text = reply.trim_end().trim_end_matches('`').trim_end();
    let starts = text.match_indices('{').map(|it| it.0).filter(|_| text.ends_with('}'));
    let is_first_on_line = |at: &usize| *at == 0 || text[..*at].ends_with('\n');
    starts.filter(is_first_on_line).take(MAX_STARTS).find_map(|at| {
        let fields: Map<String, Value> = serde_json::from_str(&text[at..]).ok()?;
        let words = text[..at].trim_end();
        Some((
            words.strip_suffix("```json").or(words.strip_suffix("```")).unwrap_or(words),
            fields.into(),
        ))
    })
}
