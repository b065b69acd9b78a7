//! Findings as comments on the lines of a pull request's diff.

use cairn_knowledge::{Finding, markdown::fenced};
use cairn_repo::{DiffLineKind, REDACTION_MARKER, parse_diff, redact};
use serde::{Deserialize, Serialize};

use super::{
    gh::{MAX_BODY_BYTES, fitted},
    threads::Thread,
};
use crate::review::escape_for_comment;

/// Each of Cairn's comments on a line starts with this marker.
const MARKER: &str = "<!-- cairn:finding -->";
const MAX_SUGGESTED_LINES: usize = 12;
const MAX_SUGGESTED_BYTES: usize = 4000;

#[derive(Deserialize)]
pub(super) struct ChangedFile {
    filename: String,
    /// GitHub gives none for a binary or a very large file.
    #[serde(default)]
    patch: String,
}

#[derive(Serialize)]
pub(super) struct LineComment {
    path: String,
    body: String,
    line: usize,
    side: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_side: Option<&'static str>,
}

impl LineComment {
    /// `None` unless the diff has some of the quoted lines, at their place. GitHub refuses a whole
    /// review for one comment that is outside the diff, or across two hunks.
    pub(super) fn of(finding: &Finding, files: &[ChangedFile]) -> Option<Self> {
        let place = &finding.place;
        let file = files.iter().find(|it| it.filename == place.path)?;
        let quoted: Vec<&str> = place.quote.lines().collect();
        let mut found: Vec<usize> = Vec::new();
        for line in parse_diff(&file.patch).iter().flat_map(|it| &it.lines) {
            let number = if place.is_deleted { line.old } else { line.new }.map(|it| it as usize);
            let wanted = number.and_then(|it| quoted.get(it.checked_sub(place.line)?));
            match wanted {
                _ if line.kind == DiffLineKind::Hunk && !found.is_empty() => break,
                Some(text) if text.trim() == line.text.trim() => found.extend(number),
                _ => {}
            }
        }
        let (first, last) = (*found.first()?, *found.last()?);
        let [title, problem, advice] = [&finding.title, &finding.problem, &finding.suggestion]
            .map(|it| escape_for_comment(it));
        let words =
            format!("**{}: {title}**\n\n{problem}\n\nSuggested: {advice}", finding.priority);
        let is_whole = found.len() == quoted.len() && !place.is_deleted;
        let suggestion = suggestion(finding).filter(|_| is_whole).unwrap_or_default();
        let side = if place.is_deleted { "LEFT" } else { "RIGHT" };
        Some(Self {
            path: place.path.clone(),
            body: format!(
                "{MARKER}\n{}{suggestion}",
                fitted(&words, MAX_BODY_BYTES - suggestion.len())
            ),
            line: last,
            side,
            start_line: (first < last).then_some(first),
            start_side: (first < last).then_some(side),
        })
    }

    /// Whether Cairn has said this before: in the same words, or on the same lines as they still are.
    pub(super) fn repeats(&self, thread: &Thread) -> bool {
        let own = thread
            .comments
            .nodes
            .first()
            .filter(|it| it.viewer_did_author && it.body.starts_with(MARKER));
        let Some(own) = own.filter(|_| thread.path == self.path) else { return false };
        let overlaps = |last| {
            thread.start_line.unwrap_or(last) <= self.line
                && self.start_line.unwrap_or(self.line) <= last
        };
        own.body.lines().nth(1) == self.body.lines().nth(1) || thread.line.is_some_and(overlaps)
    }
}

/// A suggestion replaces whole lines, and the reviewer may have quoted only a part of them.
fn suggestion(finding: &Finding) -> Option<String> {
    let [old, new] = finding.fix.as_ref()?;
    let lines = finding.place.quote.replace("\r\n", "\n");
    let code = if old.trim_end() == lines.trim_end()
        && old.starts_with(char::is_whitespace) == new.starts_with(char::is_whitespace)
    {
        new.clone()
    } else if lines.matches(old.trim()).count() == 1 {
        lines.replacen(old.trim(), new.trim(), 1)
    } else {
        return None;
    };
    let is_small = code.lines().count() <= MAX_SUGGESTED_LINES && code.len() <= MAX_SUGGESTED_BYTES;
    // Committing it would put the marker in place of a secret.
    let is_exact = !redact(&code).0.contains(REDACTION_MARKER);
    let block = fenced(&code).replacen('\n', "suggestion\n", 1);
    (is_small && is_exact && code.trim_end() != lines.trim_end()).then(|| format!("\n\n{block}"))
}
