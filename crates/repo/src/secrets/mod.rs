//! Finds credentials and blanks them, keeping every line in its place.

mod keys;
mod settings;
mod shapes;
mod values;

use std::{borrow::Cow, ops::Range, sync::Once, thread};

use regex::bytes::Regex;

use crate::RepoPath;
pub(crate) use keys::holds_private_key;
use values::Origin;

pub const MARKER: &str = "[REDACTED]";
/// Other than for a private key, what makes a value secret is on its line or this few above it.
const DECIDING_LINES_BEFORE: usize = 2;

/// Returns the text with each secret replaced by a marker, and the line on which each secret
/// starts.
pub fn redact(text: &str) -> (Cow<'_, str>, Vec<u32>) {
    replace(text, find(text, Origin::Unknown))
}

/// Like [`redact`], for a file's text. The path decides how much a value must look like a secret.
pub fn redact_file<'a>(path: &RepoPath, text: &'a str) -> (Cow<'a, str>, Vec<u32>) {
    replace(text, spans(path, text))
}

/// Starts compiling the patterns, which takes some milliseconds.
pub(crate) fn compile_in_background() {
    static STARTED: Once = Once::new();
    // Without a thread, their first use compiles them.
    STARTED.call_once(|| drop(thread::Builder::new().spawn(|| find("", Origin::Unknown))));
}

/// The byte ranges of the secrets in a file's text, in order.
pub(crate) fn spans(path: &RepoPath, text: &str) -> Vec<Range<usize>> {
    find(text, Origin::of(path.as_str()))
}

/// Whether any of `lines` may have a secret, which is far quicker to tell than where all secrets
/// are. `lines` are the bytes of whole lines, in order.
pub(crate) fn may_be_in_lines(path: &RepoPath, text: &str, lines: &[Range<usize>]) -> bool {
    let mut parts: Vec<Range<usize>> = Vec::new();
    for line in lines {
        let mut earlier_ends = memchr::memrchr_iter(b'\n', &text.as_bytes()[..line.start]);
        let start = earlier_ends.nth(DECIDING_LINES_BEFORE).map_or(0, |end| end + 1);
        match parts.last_mut() {
            Some(last) if last.end >= start => last.end = line.end,
            _ => parts.push(start..line.end),
        }
    }
    if parts.is_empty() {
        return false;
    }
    let origin = Origin::of(path.as_str());
    holds_private_key(text) || parts.into_iter().any(|part| !find(&text[part], origin).is_empty())
}

pub(crate) fn redact_patch<'a>(path: &RepoPath, patch: &'a str) -> Cow<'a, str> {
    // The `+` that marks an added line is also a base64 digit.
    let after_mark = |secret: Range<usize>| {
        secret.start + usize::from(patch[..secret.start].ends_with('\n'))..secret.end
    };
    let secrets = spans(path, patch).into_iter().chain(keys::fragments(patch));
    replace(patch, secrets.map(after_mark).collect()).0
}

/// Finds the byte ranges of the secrets. They are sorted and do not overlap.
fn find(text: &str, origin: Origin) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = shapes::tokens(text).chain(keys::bodies(text)).collect();
    spans.extend(
        settings::values(text, origin).chain(settings::passwords_in_addresses(text, origin)),
    );
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

fn replace(text: &str, mut secrets: Vec<Range<usize>>) -> (Cow<'_, str>, Vec<u32>) {
    if secrets.is_empty() {
        return (text.into(), Vec::new());
    }
    secrets.sort_by_key(|secret| secret.start);
    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    let mut line = 1;
    let mut lines = Vec::new();
    for secret in secrets {
        if secret.end <= copied {
            continue;
        }
        let start = secret.start.max(copied);
        clean.push_str(&text[copied..start]);
        line += count_line_ends(&text[copied..start]);
        lines.push(line);
        blank(&text[start..secret.end], &mut clean);
        line += count_line_ends(&text[start..secret.end]);
        copied = secret.end;
    }
    clean.push_str(&text[copied..]);
    (clean.into(), lines)
}

pub(crate) fn describe(lines: &[u32]) -> String {
    match lines {
        [line] => format!("a secret on line {line} was replaced by {MARKER}"),
        _ => {
            format!("{} secrets, from line {} on, were replaced by {MARKER}", lines.len(), lines[0])
        }
    }
}

/// Writes a marker for each line of `secret`. A diff's `+`, `-` or space before a line stays.
fn blank(secret: &str, output: &mut String) {
    for (index, line) in secret.split('\n').enumerate() {
        if index > 0 {
            output.push('\n');
            output.extend(line.chars().next().filter(|first| "+- ".contains(*first)));
        }
        output.push_str(MARKER);
    }
}

fn count_line_ends(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}
