//! The entry in a JSON file, which may have comments.

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Client, NAME, ServerCommand, TIMEOUT_SECONDS, clients::JsonShape, not_a_command};

const SURROGATE_MASK: &str = "\\u0000\u{f8ff}";

pub(super) fn edit(
    text: &str,
    shape: &JsonShape,
    launch: Option<&ServerCommand>,
    client: Client,
) -> Result<String, String> {
    let root = parse(text)?;
    let finished = || Ok(print(&root));
    let Some(launch) = launch else {
        let servers =
            root.object_value().and_then(|top| last_property(&top, shape.servers)?.object_value());
        while let Some(entry) = servers.as_ref().and_then(|servers| last_property(servers, NAME)) {
            entry.remove();
        }
        return finished();
    };
    let top = root.object_value_or_create().ok_or("it holds no JSON object")?;
    let entry = object(&object(&top, shape.servers)?, NAME)?;
    if ["url", "httpUrl"].iter().any(|key| last_property(&entry, key).is_some()) {
        return Err(not_a_command());
    }
    let words = ["command", "args"].into_iter().filter_map(|key| value_of(&entry, key));
    let words = words.flat_map(|value| value.as_array().cloned().unwrap_or(vec![value]));
    let present: Vec<String> = words.filter_map(|word| word.as_str().map(str::to_owned)).collect();
    let (program, arguments) = launch.command_line(&present, client.default_options());
    if let Some(kind) = shape.kind {
        set(&entry, "type", kind);
    }
    if shape.is_one_list {
        set(&entry, "command", [vec![program], arguments].concat());
    } else {
        set(&entry, "command", program);
        set(&entry, "args", arguments);
    }
    if shape.needs_timeout && last_property(&entry, "timeout").is_none() {
        set(&entry, "timeout", TIMEOUT_SECONDS * 1000);
    }
    for (name, value) in &launch.environment {
        set(&object(&entry, shape.environment)?, name, value.as_str());
    }
    finished()
}

pub(super) fn parse(text: &str) -> Result<CstRootNode, String> {
    // JavaScript writes half a surrogate pair for a string that was cut, and the parser refuses it.
    let masked = text.replace("\\ud", SURROGATE_MASK);
    CstRootNode::parse(&masked, &cairn_tools::syntax::json_with_comments())
        .map_err(|error| format!("it is not valid JSON: {error}"))
}

pub(super) fn print(root: &CstRootNode) -> String {
    root.to_string().replace(SURROGATE_MASK, "\\ud")
}

/// Of keys that repeat, the last is the one that clients read.
pub(super) fn last_property(parent: &CstObject, key: &str) -> Option<CstObjectProp> {
    parent
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(key))
}

pub(super) fn value_of(parent: &CstObject, key: &str) -> Option<Value> {
    last_property(parent, key)?.value()?.to_serde_value()
}

pub(super) fn object(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    let empty = || CstInputValue::Object(Vec::new());
    let property = last_property(parent, key).unwrap_or_else(|| parent.append(key, empty()));
    if property.value().is_some_and(|value| value.as_null_keyword().is_some()) {
        property.set_value(empty());
    }
    property.object_value().ok_or_else(|| format!("its `{key}` is not an object"))
}

/// A value that is right already keeps its layout and its comments.
pub(super) fn set<T: Clone + Into<Value> + Into<CstInputValue>>(
    parent: &CstObject,
    key: &str,
    value: T,
) {
    match last_property(parent, key) {
        _ if value_of(parent, key) == Some(value.clone().into()) => {}
        Some(property) => property.set_value(value.into()),
        None => drop(parent.append(key, value.into())),
    }
}
