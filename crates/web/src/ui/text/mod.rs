//! The functions with which templates show values. Markdown, code and diffs become HTML in which
//! all of their content stays text; the rest return plain text, which the template escapes.

mod code;
mod data;
mod diff;
mod markdown;
mod messages;
mod status;

use std::{fmt::Display, path::Path};

use askama::filters::{Html, escape};
use cairn_models::{image_ids, is_image_line};
use serde::Serialize;
use serde_json::Value;

pub(super) use cairn_sessions::{split_closing_object, without_step_ids};
pub(super) use code::highlighted_lines;
pub(super) use data::outline;
pub(super) use diff::{FileDiff, diff_files, diff_of};
pub(super) use markdown::markdown;
pub(super) use messages::for_page;
pub(super) use status::{has_lost_folder, name, status};

/// A message without the lines that refer to images, and the ids of those images.
pub(super) fn split_images(message: &str) -> (String, Vec<&str>) {
    let (images, words): (Vec<&str>, Vec<&str>) = message.lines().partition(|it| is_image_line(it));
    (words.join("\n").trim_end().to_owned(), images.into_iter().flat_map(image_ids).collect())
}

/// Escapes the control characters that could hide or reorder a part of the text.
pub(super) fn visible(text: impl AsRef<str>) -> String {
    cairn_repo::escape_controls(&text.as_ref().replace("\r\n", "\n"), &['\n', '\t']).into_owned()
}

/// A value as its JSON spells it, but with no quotes around a string, and empty for `None`.
pub(super) fn plain(data: impl Serialize) -> String {
    match value(data) {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub(super) fn json(data: impl Serialize) -> String {
    value(data).to_string()
}

/// Only a path that is not UTF-8 has no JSON, and it becomes null.
pub(super) fn value(data: impl Serialize) -> Value {
    serde_json::to_value(data).unwrap_or_default()
}

/// The names and values of a struct's fields, for a form that has an input for each.
pub(super) fn fields(data: impl Serialize) -> Vec<(String, String)> {
    let Value::Object(fields) = value(data) else { return Vec::new() };
    fields.into_iter().map(|(name, it)| (name, plain(it))).collect()
}

/// The name of a field or a variant, in words: `stall_seconds` becomes "Stall seconds".
pub(super) fn label(name: impl Serialize) -> String {
    sentence(plain(name).replace('_', " "))
}

/// Capitalises the first letter, and leaves the rest as it is.
pub(super) fn sentence(text: impl Display) -> String {
    let text = text.to_string();
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub(super) fn last_name(path: impl AsRef<Path>) -> String {
    let path = path.as_ref().to_string_lossy();
    path.rsplit(['/', '\\']).find(|it| !it.is_empty()).unwrap_or(&path).to_owned()
}

/// A whole number with commas between its thousands.
pub(super) fn grouped(number: impl Display) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub(super) fn counted(count: impl Display, noun: &str) -> String {
    let count = grouped(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub(super) fn spent(tokens: impl Display, dollars: &Option<f64>) -> String {
    let cost = dollars.map(|it| format!(" · ${it:.0$}", if it < 0.1 { 4 } else { 2 }));
    format!("{} tokens{}", grouped(tokens), cost.unwrap_or_default())
}

pub(super) fn time(seconds: &i64) -> String {
    let now = jiff::ZonedDateTime::now();
    let then = jiff::Timestamp::from_second(*seconds)
        .unwrap_or_default()
        .to_zoned_datetime(now.time_zone().clone());
    then.strftime(if then.date() == now.date() { "%H:%M" } else { "%-d %b %Y, %H:%M" }).to_string()
}

fn escaped(text: &str) -> String {
    let Ok(html) = escape(text, Html);
    html.0.to_string()
}
