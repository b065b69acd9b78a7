//! The macros that most often derail the C and C++ grammars.

use std::ops::Range;

use super::{Masked, lines};

pub(super) fn hide_macros(text: &str, masked: &mut Masked) {
    let mut previous = "";
    for line in lines(text) {
        let code = line.code;
        let next = || text[line.start + code.len()..].trim_start();
        if let Some(within) = export_macro(code)
            .or_else(|| attribute(code))
            .or_else(|| lone_macro(code, previous, next))
        {
            masked.fill(&line, within, " ");
        }
        if !code.is_empty() && !code.starts_with(['/', '*', '#']) || code.ends_with('\\') {
            previous = code;
        }
    }
}

/// Finds `API` in `class API Name : Base {`.
fn export_macro(code: &str) -> Option<Range<usize>> {
    let rest = code.strip_prefix("class ").or(code.strip_prefix("struct "))?;
    let (word, after) = rest.split_once(' ')?;
    let tail = after.trim_start_matches(is_word).trim_start();
    let has_name = after.starts_with(char::is_alphabetic) && !after.starts_with("final");
    let opens_body = tail.is_empty() || tail.starts_with([':', '{']) || tail.starts_with("final");
    let start = code.len() - rest.len();
    (is_capitals(word) && has_name && opens_body).then_some(start..start + word.len())
}

/// Finds an attribute such as `__printf(1, 2)` before a declaration.
fn attribute(code: &str) -> Option<Range<usize>> {
    let rest = ["extern ", "static ", "inline "]
        .iter()
        .fold(code, |rest, word| rest.strip_prefix(word).unwrap_or(rest));
    let (arguments, after) =
        rest.strip_prefix("__")?.trim_start_matches(is_word).strip_prefix('(')?.split_once(')')?;
    let is_positions = !arguments.is_empty()
        && arguments.chars().all(|c| c.is_ascii_digit() || c == ',' || c == ' ');
    (is_positions && !after.starts_with(';'))
        .then_some(code.len() - rest.len()..code.len() - after.len())
}

/// Finds a line such as `Q_OBJECT` or `DECLARE_THING(a)`, between declarations and with no
/// semicolon.
fn lone_macro<'t>(
    code: &str,
    previous: &str,
    next: impl FnOnce() -> &'t str,
) -> Option<Range<usize>> {
    let name = match code.split_once('(') {
        Some((name, _)) if code.ends_with(')') => name,
        _ => code,
    };
    let is_between = previous.is_empty()
        || previous.ends_with([';', '{', '}', ':'])
        || is_capitals(previous.split('(').next()?);
    let is_macro =
        name.contains('_') && is_capitals(name) && is_between && !previous.ends_with([',', '\\']);
    // Before a brace, the name heads a body, as `TEST_F(a, b)` does, or is an enum's only member.
    (is_macro && !next().starts_with(['{', '}', ')', ',', '=', ';'])).then_some(0..code.len())
}

fn is_capitals(word: &str) -> bool {
    word.len() > 1
        && word
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
