//! One ranked file, with the cost and the worth of each of its passages.

use cairn_repo::Lines;

use crate::{
    count_tokens,
    rank::{Candidate, ScoredPassage},
    sources::Source,
};

/// A passage's share grows more slowly than its length, and steeply with its relevance.
const LENGTH_POWER: f32 = 0.3;
const RELEVANCE_STEEPNESS: f32 = 4.5;
const CITED_FACTOR: f32 = 5.0;
/// The weight of a passage that has nothing but comments.
const COMMENT_FACTOR: f32 = 0.1;
/// Each passage counts as this much longer: many scraps read worse than a few whole functions.
const SCRAP_TOKENS: usize = 120;

pub(super) struct OfferedFile<'a> {
    pub(super) candidate: &'a Candidate,
    pub(super) source: &'a Source,
    /// The chance that the task needs this file, relative to the best file's, which is 1.
    pub(super) chance: f32,
    /// The token count of each passage.
    pub(super) tokens: Vec<usize>,
    /// The chance that the task needs each passage.
    worth: Vec<f32>,
}

impl<'a> OfferedFile<'a> {
    pub(super) fn new(candidate: &'a Candidate, source: &'a Source, chance: f32) -> Self {
        let lines = Lines::new(&source.file.text);
        let passages = candidate.passages();
        let tokens: Vec<usize> =
            passages.iter().map(|scored| count_tokens(lines.slice(scored.passage.range))).collect();
        let weight = |(scored, tokens): (&ScoredPassage, &usize)| {
            let cited = if scored.is_cited { CITED_FACTOR } else { 1.0 };
            (*tokens as f32).powf(LENGTH_POWER)
                * (RELEVANCE_STEEPNESS * scored.relevance).exp()
                * COMMENT_FACTOR.powf(scored.stats.comment_share())
                * cited
        };
        let weights: Vec<f32> = passages.iter().zip(&tokens).map(weight).collect();
        let total = weights.iter().sum::<f32>().max(f32::EPSILON);
        let worth = weights.iter().map(|weight| chance * weight / total).collect();
        Self { candidate, source, chance, tokens, worth }
    }

    /// The positions of the passages that match at all, best first.
    pub(super) fn by_relevance(&self) -> Vec<usize> {
        let passages = self.candidate.passages();
        let mut order: Vec<usize> =
            (0..passages.len()).filter(|at| passages[*at].relevance > 0.0).collect();
        order.sort_by(|a, b| passages[*b].relevance.total_cmp(&passages[*a].relevance));
        order
    }

    pub(super) fn value(&self, passage: usize) -> f32 {
        self.worth[passage] / (self.tokens[passage] + SCRAP_TOKENS) as f32
    }
}

pub(super) fn full_name(symbol: &cairn_codemap::Symbol) -> String {
    symbol.parent.as_ref().map_or(symbol.name.clone(), |parent| format!("{parent}.{}", symbol.name))
}
