//! Reads a todo's id from a file name, or from what a user typed.

use crate::text::without_extension;

pub(crate) fn is_named_as_todo(name: &str) -> bool {
    without_extension(name, "md").and_then(leading_id).is_some()
}

pub(crate) fn leading_id(text: &str) -> Option<String> {
    let text = text.trim_start_matches(['#', ' ']);
    normalise_id(text.split(|c: char| !c.is_ascii_digit()).next()?)
}

/// `1`, `#1` and `0001` are all `001`.
pub(crate) fn normalise_id(typed: &str) -> Option<String> {
    let digits = typed.trim().trim_start_matches('#');
    let is_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    is_number.then(|| format!("{:0>3}", digits.trim_start_matches('0')))
}
