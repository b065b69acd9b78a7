//! Turns what a model or a person wrote into values that fit a schema, or says how to fix it.

use cairn_repo::{escape_controls, truncate};
use serde_json::{Map, Value};

type Schema = Map<String, Value>;

const MAX_QUOTED_BYTES: usize = 80;
const MAX_LIST_ITEMS: usize = 10_000;

/// The kind of input that is being validated.
#[derive(Clone, Copy, PartialEq)]
pub enum SchemaValidator {
    Arguments,
    Config,
}

impl SchemaValidator {
    pub fn validate(self, value: Value, schema: &Schema) -> Result<Value, String> {
        let value = if value.is_null() { Value::Object(Map::new()) } else { value };
        validate_value(self, value, schema, "")
    }
}

/// Treats an empty argument as left out, since models often send one in place of none.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Names something unknown, the known name that is nearest, and all the known ones.
pub fn suggestion(unknown: &str, kind: &str, known: &[&str]) -> String {
    let unknown = escape_controls(truncate(unknown, MAX_QUOTED_BYTES), &[]);
    let nearest = nearest(&unknown, known);
    let guess = nearest.map_or(".".to_owned(), |name| format!("; did you mean `{name}`?"));
    format!("`{unknown}`{guess} The {kind} are: {}", known.join(", "))
}

pub fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let likeness = |name: &&str| {
        let is_part = unknown.contains(name) || name.contains(unknown);
        strsim::normalized_damerau_levenshtein(name, unknown) + if is_part { 0.3 } else { 0.0 }
    };
    known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) > 0.6)
}

fn validate_value(
    what: SchemaValidator,
    value: Value,
    schema: &Schema,
    at: &str,
) -> Result<Value, String> {
    let kind = schema.get("type").and_then(Value::as_str).unwrap_or_default();
    let wrong = |value: &Value, wanted: &str| {
        let name = if at.is_empty() { "the arguments".to_owned() } else { format!("`{at}`") };
        format!("{name} must be {wanted}, not {}", truncate(&value.to_string(), MAX_QUOTED_BYTES))
    };
    match (kind, unquoted(value, kind)) {
        ("string", Value::String(text)) => match_choice(text, schema, at),
        ("string", other) => Err(wrong(&other, "a string")),
        ("boolean", value @ Value::Bool(_)) => Ok(value),
        ("boolean", other) => Err(wrong(&other, "true or false")),
        ("number", value) if value.as_f64().is_some_and(|number| number >= 0.0) => Ok(value),
        ("number", other) => Err(wrong(&other, "a number, 0 or more")),
        ("integer", value) => {
            let [least, most] = ["minimum", "maximum"].map(|key| schema.get(key)?.as_i64());
            let is_allowed = |number: &i64| {
                (least.unwrap_or(i64::MIN)..=most.unwrap_or(i64::MAX)).contains(number)
            };
            let whole = value.as_f64().filter(|number| number.fract() == 0.0);
            let number = whole.map(|number| number as i64).filter(is_allowed);
            number.map(Value::from).ok_or_else(|| match (least, most) {
                (Some(least), Some(most)) => {
                    wrong(&value, &format!("a whole number from {least} to {most}"))
                }
                (Some(least), None) => wrong(&value, &format!("a whole number, {least} or more")),
                _ => wrong(&value, "a whole number"),
            })
        }
        ("array", Value::Array(items)) if items.len() > MAX_LIST_ITEMS => {
            Err(format!("`{at}` may have at most {MAX_LIST_ITEMS} items"))
        }
        ("array", Value::Array(items)) => {
            let item = |(index, item)| {
                validate_value(what, item, &subschema(schema, "items"), &format!("{at}[{index}]"))
            };
            items.into_iter().enumerate().map(item).collect()
        }
        ("array", single) => validate_value(what, Value::Array(vec![single]), schema, at),
        // A field with no type takes another step's result as it is.
        ("", value) if !at.is_empty() => Ok(without_nulls(value)),
        (_, Value::Object(fields)) => validate_object(what, fields, schema, at).map(Value::Object),
        (_, other) => Err(wrong(&other, "an object")),
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(all) => all.into_iter().map(without_nulls).collect(),
        Value::Object(all) => all
            .into_iter()
            .filter(|it| !it.1.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        other => other,
    }
}

/// Some clients send every value as a string. Where a string is wanted, it stays exactly as it is.
fn unquoted(value: Value, kind: &str) -> Value {
    let parsed = match (&value, kind) {
        (Value::String(text), "boolean") => serde_json::from_str(&text.to_lowercase()).ok(),
        (Value::String(text), "integer" | "number" | "object") => serde_json::from_str(text).ok(),
        // A lone path may be called `2024`.
        (Value::String(text), "array") => {
            serde_json::from_str(text).ok().filter(|it: &Value| it.is_array() || it.is_object())
        }
        _ => None,
    };
    parsed.unwrap_or(value)
}

fn match_choice(text: String, schema: &Schema, at: &str) -> Result<Value, String> {
    let Some(Value::Array(choices)) = schema.get("enum") else { return Ok(text.into()) };
    let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
    let choice = choices.iter().find(|choice| plain(choice) == plain(&text));
    choice
        .map(|choice| Value::from(*choice))
        .ok_or_else(|| format!("`{at}` cannot be {}", suggestion(&text, "choices", &choices)))
}

fn validate_object(
    what: SchemaValidator,
    fields: Schema,
    schema: &Schema,
    at: &str,
) -> Result<Schema, String> {
    let properties = subschema(schema, "properties");
    let inside = |name: &str| if at.is_empty() { name.to_owned() } else { format!("{at}.{name}") };
    let mut validated = Map::new();
    for (written, value) in fields {
        // The writer chooses the keys of such a table.
        if let Some(Value::Object(entry)) = schema.get("additionalProperties") {
            // A model may answer a question with a list of choices.
            let items = value.as_array().filter(|_| what == SchemaValidator::Arguments);
            let words =
                items.and_then(|it| it.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
            let value = words.map(|it| it.join("; ").into()).unwrap_or(value);
            validated
                .insert(written.clone(), validate_value(what, value, entry, &inside(&written))?);
            continue;
        }
        let known = properties.keys().find(|name| plain(name) == plain(&written));
        let Some(name) = known else {
            if value.is_null()
                || what == SchemaValidator::Arguments && names_a_window_or_tab(&written)
            {
                continue;
            }
            let names: Vec<&str> = properties.keys().map(String::as_str).collect();
            let advice = suggestion(&written, "known ones", &names);
            let noun = if what == SchemaValidator::Config { "key" } else { "argument" };
            let place = if at.is_empty() { String::new() } else { format!("in `{at}`, ") };
            return Err(format!("{place}unknown {noun} {advice}"));
        };
        let property = subschema(&properties, name);
        let is_text = property.get("type").is_some_and(|kind| kind == "string")
            && !property.contains_key("enum");
        if !(value.is_null() || !is_text && (value == "" || value == "null")) {
            validated.insert(name.clone(), validate_value(what, value, &property, &inside(name))?);
        }
    }
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    match required.filter_map(Value::as_str).find(|name| !validated.contains_key(*name)) {
        Some(name) => Err(format!("`{}` is missing{}", inside(name), hint(&properties[name]))),
        None => Ok(validated),
    }
}

fn hint(property: &Value) -> String {
    match (&property["enum"], property["description"].as_str()) {
        (choices @ Value::Array(_), _) => format!("; give one of {choices}"),
        (_, Some(description)) => format!(": {description}"),
        _ => String::new(),
    }
}

/// RepoPrompt's skills send these, and clients' own additions start with an underscore.
fn names_a_window_or_tab(name: &str) -> bool {
    let plain = plain(name);
    let noun = plain.strip_suffix("id").or(plain.strip_suffix("name")).unwrap_or(&plain);
    name.starts_with('_') || noun.ends_with("window") || noun.ends_with("tab")
}

fn subschema(schema: &Schema, key: &str) -> Schema {
    schema.get(key).and_then(Value::as_object).cloned().unwrap_or_default()
}

/// Normalises a name for comparison: lower case, with no hyphens, underscores or spaces.
pub fn plain(name: &str) -> String {
    truncate(name, MAX_QUOTED_BYTES).replace(['-', '_', ' '], "").to_lowercase()
}
