//! The passages taken from one file, and what they cost.

use cairn_repo::{LineRange, Lines};

use super::offered_file::{OfferedFile, full_name};
use crate::{Format, package::Entry};

/// The best file is shown whole if this much is missing, plus a quarter of what is shown.
const SMALL_REST_TOKENS: f32 = 600.0;
/// About what a file's tags, its reason and its line in the tree take.
pub(super) const FILE_TOKENS: usize = 50;
/// About what a slice's heading and fences take.
pub(super) const SLICE_TOKENS: usize = 22;

/// What is shown of one file.
pub(super) struct Choice<'a> {
    pub(super) file: &'a OfferedFile<'a>,
    /// Whether each passage is taken.
    taken: Vec<bool>,
    /// An estimate of the tokens of the passages not taken.
    rest: f32,
    /// The tokens of the passages taken.
    shown: usize,
}

impl<'a> Choice<'a> {
    pub(super) fn empty(file: &'a OfferedFile<'a>) -> Self {
        Self {
            file,
            taken: vec![false; file.passage_count()],
            rest: (0..file.passage_count()).map(|at| file.estimated_tokens(at)).sum(),
            shown: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shown == 0
    }

    pub(super) fn tokens(&self) -> usize {
        self.shown
    }

    /// Adds a passage, if `room` can pay for it.
    pub(super) fn take(&mut self, passage: usize, room: &mut usize) {
        // The estimate spares counting the many passages that come after the room is spent.
        if self.taken[passage] || self.file.estimated_tokens(passage) > 3.0 * *room as f32 + 100.0 {
            return;
        }
        let is_taken = |at: Option<usize>| at.and_then(|at| self.taken.get(at)) == Some(&true);
        // A passage that joins two slices saves a heading.
        let joined = usize::from(is_taken(passage.checked_sub(1)))
            + usize::from(is_taken(Some(passage + 1)));
        let cost = self.file.tokens(passage)
            + SLICE_TOKENS
            + if self.is_empty() { FILE_TOKENS } else { 0 };
        if let Some(left) = (*room + joined * SLICE_TOKENS).checked_sub(cost) {
            *room = left;
            self.taken[passage] = true;
            self.shown += self.file.tokens(passage);
            self.rest -= self.file.estimated_tokens(passage);
        }
    }

    /// Takes the rest of a file once little is left of it: a whole file reads better than most of one.
    pub(super) fn complete(&mut self, room: &mut usize) {
        let little = self.shown as f32 / 4.0 + SMALL_REST_TOKENS * self.file.chance.sqrt();
        if self.is_empty() || self.rest == 0.0 || self.rest > little.min(2.0 * *room as f32) {
            return;
        }
        let missing = (0..self.taken.len()).filter(|at| !self.taken[*at]);
        let rest: usize = missing.map(|at| self.file.tokens(at)).sum();
        if rest > 0 && rest <= *room {
            // A whole file needs no headings for its slices.
            *room = *room - rest + self.ranges().len() * SLICE_TOKENS;
            self.taken.fill(true);
            self.shown += rest;
            self.rest = 0.0;
        }
    }

    pub(super) fn ranges(&self) -> Vec<LineRange> {
        let passages = self.file.candidate.passages().iter().zip(&self.taken);
        LineRange::merged(
            passages.filter(|(_, taken)| **taken).map(|(scored, _)| scored.passage.range).collect(),
        )
    }

    /// Renders the chosen passages. `opening` goes before the reason for showing them.
    pub(super) fn entry(&self, format: Format, opening: &str) -> Entry {
        let why = format!("{opening}{}", self.why());
        if !self.taken.contains(&false) {
            return Entry::full(format, &self.file.source.file, &why);
        }
        let lines = Lines::new(&self.file.source.file.text);
        let without_blank_end = |mut range: LineRange| {
            while range.last > range.first && lines.line(range.last).trim().is_empty() {
                range.last -= 1;
            }
            range
        };
        Entry::slices(
            format,
            self.file.source,
            self.ranges().into_iter().map(without_blank_end).collect(),
            &why,
        )
    }

    fn why(&self) -> String {
        let OfferedFile { candidate, source, .. } = self.file;
        let mut named: Vec<String> = Vec::new();
        for at in self.file.by_relevance() {
            let scored = &candidate.passages()[at];
            if self.taken[at]
                && scored.is_named
                && let Some(symbol) = scored.passage.symbol
            {
                let name = full_name(&source.outline.symbols[symbol]);
                if !named.contains(&name) {
                    named.push(name);
                }
            }
        }
        let words = candidate
            .analysis
            .iter()
            .flat_map(|analysis| &analysis.words)
            .map(|word| cairn_repo::truncate(word, 40));
        let words: Vec<&str> = words.take(4).collect();
        let mut reasons = Vec::new();
        if candidate.is_named() {
            reasons.push("named in the task".to_owned());
        }
        if !named.is_empty() {
            reasons.push(format!("defines {}", named[..named.len().min(3)].join(", ")));
        }
        if !words.is_empty() {
            reasons.push(format!("matches {}", words.join(", ")));
        }
        reasons.extend(candidate.history_reason.clone());
        if reasons.is_empty() {
            reasons.push("changes with files that match".to_owned());
        }
        reasons.join("; ")
    }
}
