//! Schemas in the plain form that every client takes: no references, no unions, one type each.

use std::{any::TypeId, collections::BTreeMap, sync::Mutex};

use cairn_repo::locked;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value};

type Schema = Map<String, Value>;

const KEPT_KEYWORDS: [&str; 9] = [
    "type",
    "description",
    "enum",
    "minimum",
    "maximum",
    "items",
    "properties",
    "additionalProperties",
    "required",
];

/// Every call needs a schema, so each is made only once.
pub fn of<T: JsonSchema + 'static>() -> &'static Schema {
    static MADE: Mutex<BTreeMap<TypeId, &Schema>> = Mutex::new(BTreeMap::new());
    locked(&MADE).entry(TypeId::of::<T>()).or_insert_with(|| Box::leak(Box::new(make::<T>())))
}

fn make<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let Value::Object(mut schema) = settings.into_generator().root_schema_for::<T>().to_value()
    else {
        return Map::new();
    };
    simplify(&mut schema);
    schema.shift_remove("description");
    schema
}

fn simplify(schema: &mut Schema) {
    schema.retain(|keyword, _| KEPT_KEYWORDS.contains(&keyword.as_str()));
    for (keyword, value) in schema {
        match (keyword.as_str(), &mut *value) {
            // An optional argument is left out; `null` is accepted without being announced.
            ("type", Value::Array(types)) => {
                *value = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
            }
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("items" | "additionalProperties", Value::Object(item)) => simplify(item),
            ("properties", Value::Object(properties)) => {
                for property in properties.values_mut().filter_map(Value::as_object_mut) {
                    simplify(property);
                }
            }
            _ => {}
        }
    }
}
