//! The lines that an edit has changed.

use std::{fmt::Write, ops::Range, time::Duration};

use cairn_repo::truncate;
use similar::{DiffOp, DiffTag, TextDiff, udiff::UnifiedHunkHeader};

/// Past this, a diff is less tidy but still right.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// Of the text that is the same at the start and at the end, this much is compared.
const MARGIN_BYTES: usize = 64 << 10;
const MAX_SHOWN_LINE_BYTES: usize = 20_000;
const CONTEXT_LINES: usize = 2;

pub(crate) struct LineDiff<'a> {
    diff: TextDiff<'a, 'a, str>,
    /// How many lines come before those that were compared.
    skipped: usize,
}

impl<'a> LineDiff<'a> {
    pub(crate) fn new(old: &'a str, new: &'a str) -> Self {
        let same = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let head = &old[..old.floor_char_boundary(same.saturating_sub(MARGIN_BYTES))];
        let start = head.rfind('\n').map_or(0, |at| at + 1);
        let ends = old.as_bytes()[same..].iter().rev().zip(new.as_bytes()[same..].iter().rev());
        let same_at_end = ends.take_while(|(a, b)| a == b).count();
        let tail =
            &old[old.ceil_char_boundary(old.len() - same_at_end.saturating_sub(MARGIN_BYTES))..];
        let after = tail.split_once('\n').map_or(0, |(_, lines)| lines.len());
        let [old_part, new_part] = [old, new].map(|text| &text[start..text.len() - after]);
        Self {
            diff: TextDiff::configure().timeout(DIFF_TIME).diff_lines(old_part, new_part),
            skipped: old[..start].lines().count(),
        }
    }

    /// For each change, its lines in the old and in the new text, counted from 0.
    pub(crate) fn changes(&self) -> Vec<[Range<usize>; 2]> {
        let changes = self.diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        let shifted = |lines: Range<usize>| lines.start + self.skipped..lines.end + self.skipped;
        changes.map(|op| [op.old_range(), op.new_range()].map(shifted)).collect()
    }

    pub(crate) fn unified(&self) -> String {
        let mut text = String::new();
        for hunk in self.diff.grouped_ops(CONTEXT_LINES) {
            let shifted = |op: &DiffOp| DiffOp::Replace {
                old_index: op.old_range().start + self.skipped,
                old_len: op.old_range().len(),
                new_index: op.new_range().start + self.skipped,
                new_len: op.new_range().len(),
            };
            let _ = writeln!(
                text,
                "{}",
                UnifiedHunkHeader::new(&Vec::from_iter(hunk.iter().map(shifted)))
            );
            for change in hunk.iter().flat_map(|op| self.diff.iter_changes(op)) {
                let shown = truncate(change.value(), MAX_SHOWN_LINE_BYTES);
                let _ = match change.value().len() - shown.len() {
                    0 if change.missing_newline() => {
                        writeln!(text, "{}{shown}\n\\ No newline at end of file", change.tag())
                    }
                    0 => write!(text, "{}{shown}", change.tag()),
                    cut => writeln!(text, "{}{shown}[…{cut} bytes…]", change.tag()),
                };
            }
        }
        text
    }
}
