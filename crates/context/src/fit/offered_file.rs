//! One ranked file, with the cost and the worth of each of its passages.

use std::sync::OnceLock;

use cairn_repo::Lines;

use crate::{count_tokens, rank::Candidate, sources::Source};

/// Each passage counts as this much longer: many scraps read worse than a few whole functions.
const SCRAP_TOKENS: f32 = 30.0;
/// A fix needs all its lines, so more of a likely file helps more than a little of many others.
const FILE_POWER: f32 = 1.3;
/// Passages are ordered by this estimate, so that only those that are shown need be counted.
const BYTES_PER_TOKEN: f32 = 4.2;

pub(super) struct OfferedFile<'a> {
    pub(super) candidate: &'a Candidate,
    pub(super) source: &'a Source,
    /// The chance that the task needs this file.
    pub(super) chance: f32,
    /// The text of each passage, and its token count once that is known.
    passages: Vec<(&'a str, OnceLock<usize>)>,
}

impl<'a> OfferedFile<'a> {
    pub(super) fn new(candidate: &'a Candidate, source: &'a Source, chance: f32) -> Self {
        let lines = Lines::new(&source.file.text);
        let texts = candidate.passages().iter().map(|scored| lines.slice(scored.passage.range));
        Self {
            candidate,
            source,
            chance,
            passages: texts.map(|it| (it, OnceLock::new())).collect(),
        }
    }

    pub(super) fn passage_count(&self) -> usize {
        self.passages.len()
    }

    pub(super) fn tokens(&self, passage: usize) -> usize {
        let (text, count) = &self.passages[passage];
        *count.get_or_init(|| count_tokens(text))
    }

    pub(super) fn estimated_tokens(&self, passage: usize) -> f32 {
        self.passages[passage].0.len() as f32 / BYTES_PER_TOKEN
    }

    /// The positions of the passages that match at all, best first.
    pub(super) fn by_relevance(&self) -> Vec<usize> {
        let passages = self.candidate.passages();
        let mut order: Vec<usize> =
            (0..passages.len()).filter(|at| passages[*at].relevance > 0.0).collect();
        order.sort_by(|a, b| passages[*b].relevance.total_cmp(&passages[*a].relevance));
        order
    }

    /// The chance that the task needs a passage.
    pub(super) fn worth(&self, passage: usize) -> f32 {
        self.chance * self.candidate.passages()[passage].chance
    }

    /// A passage's worth for each of its tokens.
    pub(super) fn value(&self, passage: usize) -> f32 {
        self.worth(passage) * self.chance.powf(FILE_POWER - 1.0)
            / (self.estimated_tokens(passage) + SCRAP_TOKENS)
    }
}

pub(super) fn full_name(symbol: &cairn_codemap::Symbol) -> String {
    symbol.parent.as_ref().map_or(symbol.name.clone(), |parent| format!("{parent}.{}", symbol.name))
}
