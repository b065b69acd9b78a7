//! Markdown, code and diffs as HTML. Whatever is in them stays text.

mod code;
mod diff;
mod markdown;

pub(super) use code::highlighted_lines;
pub(super) use diff::{diff_files, diff_of};
pub(super) use markdown::markdown;

/// With nothing in it that could hide or reorder a part.
pub(super) fn visible(text: &str) -> String {
    cairn_repo::escape_controls(&text.replace("\r\n", "\n"), &['\n', '\t']).into_owned()
}
