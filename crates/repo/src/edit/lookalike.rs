//! Finds a search text that differs from the file only invisibly. What the replacement leaves as it
//! was keeps the file's own characters, such as a no-break space.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::document::Splice;
use crate::{lookalikes::push_plain, plain_form};

const DIFF_TIME: Duration = Duration::from_secs(1);

/// A text's plain form, with the way back to the text.
pub(super) struct PlainText {
    pub(super) plain: String,
    /// Each character that changed, as its bytes in the plain form and its end in the text.
    changed: Vec<(Range<usize>, usize)>,
}

impl PlainText {
    pub(super) fn new(text: &str) -> Self {
        let (mut plain, mut changed) = (String::with_capacity(text.len()), Vec::new());
        for (at, c) in text.char_indices() {
            let (start, end) = (plain.len(), at + c.len_utf8());
            push_plain(c, &mut plain);
            if plain[start..] != text[at..end] {
                changed.push((start..plain.len(), end));
            }
        }
        Self { plain, changed }
    }

    /// The offset in the text, or `None` in the middle of a character that was taken apart.
    pub(super) fn offset(&self, in_plain: usize) -> Option<usize> {
        let before = self.changed.partition_point(|(plain, _)| plain.end <= in_plain);
        if self.changed.get(before).is_some_and(|(plain, _)| plain.start < in_plain) {
            return None;
        }
        let last = before.checked_sub(1).map(|at| &self.changed[at]);
        Some(last.map_or(in_plain, |(plain, end)| end + in_plain - plain.end))
    }
}

/// Turns `old`, which starts at `start` and looks like `search`, into `replacement`.
pub(super) fn splices<'r>(
    old: &str,
    start: usize,
    search: &str,
    replacement: &'r str,
) -> Vec<Splice<'r>> {
    let ([from, to], text) = ([search, replacement].map(words), PlainText::new(old));
    let starts = |words: &[&str], length: fn(&str) -> usize| -> Vec<usize> {
        let ends = words.iter().scan(0, |end, word| {
            *end += length(word);
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    };
    let (from_starts, to_starts) =
        (starts(&from, |it| plain_form(it).len()), starts(&to, str::len));
    let deadline = Some(Instant::now() + DIFF_TIME);
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &from, &to, deadline);
    let changes = operations.iter().map(|it| it.as_tag_tuple()).filter(|it| it.0 != DiffTag::Equal);
    let splice = |(_, from, to): (_, Range<usize>, Range<usize>)| {
        let [first, end] = [from.start, from.end].map(|at| text.offset(from_starts[at]));
        let new = &replacement[to_starts[to.start]..to_starts[to.end]];
        Some((start + first?..start + end?, new.into()))
    };
    let whole = || vec![(start..start + old.len(), replacement.into())];
    changes.map(splice).collect::<Option<_>>().unwrap_or_else(whole)
}

/// Splits a text into words, and the single ASCII characters between them.
fn words(text: &str) -> Vec<&str> {
    let is_gap = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
    let pieces = text.split_inclusive(is_gap).flat_map(|piece| {
        let (word, gap) = piece.split_at(piece.len() - usize::from(piece.ends_with(is_gap)));
        [word, gap]
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}
