//! Scores every file from the index alone, by BM25 over four fields.

use super::task::{Task, WeightedTerm};
use crate::{
    index::{FileId, Index, Posting},
    terms::Field,
};

/// How well a file matches, field by field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FieldScores {
    pub(super) body: f32,
    pub(super) defined: f32,
    pub(super) name: f32,
    pub(super) path: f32,
}

impl FieldScores {
    pub(super) fn to_array(self) -> [f32; 4] {
        [self.body, self.defined, self.name, self.path]
    }
}

pub(super) struct Matches {
    /// The scores of each file, by its id.
    pub(super) scores: Vec<FieldScores>,
    /// For each of the task's terms, its weight times its rarity.
    pub(super) term_worth: Vec<f32>,
    /// For each of the task's terms, whether any file has it.
    pub(super) is_known: Vec<bool>,
    /// For each of the task's names, its weight times its rarity.
    pub(super) name_worth: Vec<f32>,
}

pub(super) fn score(task: &Task, index: &Index) -> Matches {
    let files = index.ids().len() as f32;
    let mean = |length: &dyn Fn(FileId) -> u32| {
        let lengths = index.ids().map(length).filter(|length| *length > 0);
        let (sum, count) =
            lengths.fold((0.0, 0.0), |(sum, count), length| (sum + f64::from(length), count + 1.0));
        (sum / f64::max(count, 1.0)).max(1.0) as f32
    };
    let mean_body = mean(&|id| index.lengths(id).body);
    let mean_defined = mean(&|id| index.lengths(id).defined);
    let mut scores = vec![FieldScores::default(); index.ids().len()];
    let mut score_field =
        |wanted: &[WeightedTerm], field, add: &dyn Fn(&mut FieldScores, FileId, f32, f32)| {
            let keys: Vec<u64> = wanted.iter().map(|wanted| wanted.term.key(field)).collect();
            let score_term = |(wanted, postings): (&WeightedTerm, Vec<Posting>)| {
                let worth = wanted.weight * rarity(postings.len().max(1) as f32, files.max(1.0));
                let is_known = !postings.is_empty();
                for Posting { file, count } in postings {
                    add(&mut scores[file as FileId], file as FileId, worth, count as f32);
                }
                (worth, is_known)
            };
            wanted
                .iter()
                .zip(index.postings(&keys))
                .map(score_term)
                .collect::<(Vec<f32>, Vec<bool>)>()
        };
    let (term_worth, is_known) =
        score_field(&task.terms, Field::Body, &|scores, id, worth, count| {
            scores.body += worth * saturate(count, index.lengths(id).body as f32 / mean_body, 0.75);
        });
    score_field(&task.terms, Field::Defined, &|scores, id, worth, count| {
        scores.defined +=
            worth * saturate(count, index.lengths(id).defined as f32 / mean_defined, 0.5);
    });
    score_field(&task.terms, Field::Path, &|scores, _, worth, count| {
        scores.path += worth * saturate(count, 1.0, 0.0)
    });
    let (name_worth, _) =
        score_field(&task.names, Field::Name, &|scores, _, worth, _| scores.name += worth);
    Matches { scores, term_worth, is_known, name_worth }
}

/// BM25's inverse document frequency.
fn rarity(files_with_term: f32, files: f32) -> f32 {
    (1.0 + (files - files_with_term + 0.5) / (files_with_term + 0.5)).ln()
}

/// BM25's term frequency: 1 for one occurrence in a text of usual length, and never above 2.2.
pub(super) fn saturate(count: f32, relative_length: f32, length_weight: f32) -> f32 {
    const K1: f32 = 1.2;
    count * (K1 + 1.0) / (count + K1 * (1.0 - length_weight + length_weight * relative_length))
}
