//! How close a task is to a lesson that is a whole document. Such a lesson has so many words that
//! some are in every task, so it matters where a word stands and how often. The scoring is a form
//! of BM25F.

use std::collections::{BTreeMap, BTreeSet};

use cairn_context::word_starts;
use serde::{Deserialize, Serialize};

use crate::front_matter::FrontMatter;

/// A term in the heading, or among the first terms of the prose, counts as so many lines more.
const HEADING_LINES: f32 = 2.0;
const LEAD_LINES: f32 = 3.0;
const LEAD_TERMS: usize = 80;
/// A term that is on this many lines has half of its greatest worth.
const HALF_WORTH_LINES: f32 = 8.0;
/// The weight of a term that no document has, beside one that a single document has.
const UNKNOWN_WEIGHT: f32 = 0.3;
/// A text with more weight than a typed task, such as a diff, gains nothing by its length.
const TASK_WEIGHT: f32 = 16.0;
/// With fewer documents, their mean says too little about how much any would match by chance.
const MIN_DOCUMENTS_IN_MEAN: usize = 10;
const MIN_SCORE: f32 = 0.33;
const MIN_SHARE_OF_BEST: f32 = 0.5;

#[derive(Serialize, Deserialize)]
pub(super) struct Document {
    /// The terms of its title, symptoms, tags and file name.
    heading: BTreeSet<u32>,
    lead: BTreeSet<u32>,
    /// On how many lines each term is.
    lines: BTreeMap<u32, u32>,
    length: u32,
}

impl Document {
    pub(super) fn of(heading: &str, body: &str) -> Self {
        let mut lines = BTreeMap::new();
        for term in body.lines().flat_map(distinct_terms) {
            *lines.entry(term).or_insert(0) += 1;
        }
        let prose = FrontMatter::of(body).body();
        let lead = prose.split("```").step_by(2).flat_map(str::lines).flat_map(word_starts);
        Self {
            heading: distinct_terms(heading),
            lead: lead.take(LEAD_TERMS).collect(),
            length: lines.values().sum(),
            lines,
        }
    }

    /// From 0 to 1.
    fn worth(&self, term: u32, mean_length: f32) -> f32 {
        let own = self.lines.get(&term).map_or(0.0, |it| *it as f32 / self.length as f32);
        let bonus = |terms: &BTreeSet<u32>, lines| if terms.contains(&term) { lines } else { 0.0 };
        let lines =
            own * mean_length + bonus(&self.heading, HEADING_LINES) + bonus(&self.lead, LEAD_LINES);
        lines / (lines + HALF_WORTH_LINES)
    }
}

/// How much better each document matches `text` than the mean one. A document that shares fewer
/// than `least` terms with it has the lowest score that there is.
pub(super) fn scores(documents: &[&Document], text: &str, least: usize) -> Vec<f32> {
    let count = documents.len() as f32;
    let rarity = |holders: usize| (1.0 + count / holders as f32).ln();
    let mean_length = documents.iter().map(|it| it.length as f32).sum::<f32>() / count;
    let mut sums = vec![(0.0, 0); documents.len()];
    let (mut total, query) = (0.0, distinct_terms(text));
    for term in &query {
        let worths: Vec<f32> = documents.iter().map(|it| it.worth(*term, mean_length)).collect();
        let weight = match worths.iter().filter(|it| **it > 0.0).count() {
            0 => UNKNOWN_WEIGHT,
            holders => (rarity(holders) / rarity(1)).sqrt(),
        };
        total += weight;
        for ((sum, shared), worth) in sums.iter_mut().zip(worths).filter(|it| it.1 > 0.0) {
            (*sum, *shared) = (*sum + weight * worth, *shared + 1);
        }
    }
    let mean =
        sums.iter().map(|it| it.0).sum::<f32>() / documents.len().max(MIN_DOCUMENTS_IN_MEAN) as f32;
    let scale = total.sqrt().max(total / TASK_WEIGHT.sqrt());
    let least = least.min(query.len()).max(1);
    let score = |(sum, shared)| if shared < least { f32::MIN } else { (sum - mean) / scale };
    sums.into_iter().map(score).collect()
}

/// Sets the score of each document to 0 unless it is close, and not far behind the best.
pub(super) fn only_close(scores: Vec<f32>) -> Vec<f32> {
    let floor = MIN_SCORE.max(MIN_SHARE_OF_BEST * scores.iter().copied().fold(0.0, f32::max));
    scores.into_iter().map(|it| if it < floor { 0.0 } else { it.min(1.0) }).collect()
}

fn distinct_terms(text: &str) -> BTreeSet<u32> {
    word_starts(text).into_iter().collect()
}
