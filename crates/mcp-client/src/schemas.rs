//! A model API refuses a whole request for one schema that it does not like, so servers' schemas are
//! cut down to what all take. The server still checks the arguments against its own.

use serde_json::{Map, Value};

const NOT_AT_TOP: [&str; 6] = ["$schema", "oneOf", "anyOf", "allOf", "enum", "not"];

pub(crate) fn portable(mut schema: Map<String, Value>) -> Value {
    let mut properties =
        schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for key in NOT_AT_TOP {
        let alternatives = schema.shift_remove(key).unwrap_or_default();
        for own in alternatives
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it["properties"].as_object())
        {
            for (name, property) in own {
                properties.entry(name).or_insert(property.clone());
            }
        }
    }
    schema.insert("type".to_owned(), "object".into());
    schema.insert("properties".to_owned(), properties.into());
    let mut schema = Value::Object(schema);
    give_arrays_items(&mut schema);
    schema
}

/// OpenAI and Gemini refuse an array without `items`.
fn give_arrays_items(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            if fields.get("type").is_some_and(|it| it == "array") {
                fields.entry("items").or_insert(Map::new().into());
            }
            fields.values_mut().for_each(give_arrays_items);
        }
        Value::Array(items) => items.iter_mut().for_each(give_arrays_items),
        _ => {}
    }
}
