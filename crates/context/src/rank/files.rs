//! Scores every file from the index alone, by BM25 over four fields.

use super::task::{Score, Task, WeightedTerm};
use crate::{
    index::{FileId, Index, Posting},
    terms::Field,
};

/// How well a file matches, field by field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FieldScores {
    pub(super) body: Score,
    pub(super) defined: Score,
    pub(super) name: Score,
    pub(super) path: Score,
    /// The worth of the terms that the file has, however often.
    pub(super) present: Score,
    /// The scores for the task's pairs of words, in the body and in the names or the path.
    pub(super) pairs: Score,
    pub(super) named_pairs: Score,
    /// The worth of the most telling term in the file, and of the most telling name that it defines.
    pub(super) best_term: f32,
    pub(super) best_name: f32,
}

pub(super) struct Matches {
    /// The scores of each file, by its id.
    pub(super) scores: Vec<FieldScores>,
    /// For each of the task's terms, its weight times its rarity.
    pub(super) term_worth: Vec<f32>,
    /// For each of the task's terms, how many files have it.
    pub(super) term_files: Vec<usize>,
    /// For each of the task's terms, how many files of code have it.
    pub(super) term_code_files: Vec<usize>,
    /// For each of the task's terms, how many paths have it.
    pub(super) term_paths: Vec<usize>,
    /// For each of the task's names, its weight times its rarity.
    pub(super) name_worth: Vec<f32>,
    /// For each of the task's names, how many files define it.
    pub(super) name_files: Vec<usize>,
    /// The worth of all the task's terms.
    pub(super) worth: Score,
}

impl FieldScores {
    pub(super) fn fields(&self) -> [Score; 4] {
        [self.body, self.defined, self.name, self.path]
    }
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
    let mut term_code_files = Vec::new();
    let mut score_field = |wanted: &[WeightedTerm], field| -> (Vec<f32>, Vec<usize>) {
        let keys: Vec<u64> = wanted.iter().map(|wanted| wanted.term.key(field)).collect();
        let score_term = |(term, postings): (&WeightedTerm, Vec<Posting>)| {
            let worth = term.weight * rarity(postings.len().max(1) as f32, files.max(1.0));
            for Posting { file, count } in &postings {
                let (scores, count) = (&mut scores[*file as FileId], *count as f32);
                let lengths = index.lengths(*file as FileId);
                match field {
                    Field::Body => {
                        let length = lengths.body as f32 / mean_body;
                        scores.body.add(term, worth * saturate(count, length, 0.75));
                        scores.present.add(term, worth);
                        scores.best_term = scores.best_term.max(worth);
                    }
                    Field::Defined => {
                        let length = lengths.defined as f32 / mean_defined;
                        scores.defined.add(term, worth * saturate(count, length, 0.5));
                    }
                    Field::Path => scores.path.add(term, worth * saturate(count, 1.0, 0.0)),
                    Field::Name => {
                        scores.name.add(term, worth);
                        scores.best_name = scores.best_name.max(worth);
                    }
                }
            }
            if field == Field::Body {
                let is_code = |it: &&Posting| index.lengths(it.file as FileId).defined > 0;
                term_code_files.push(postings.iter().filter(is_code).count());
            }
            (worth, postings.len())
        };
        wanted.iter().zip(index.postings(&keys)).map(score_term).collect()
    };
    let (term_worth, term_files) = score_field(&task.terms, Field::Body);
    score_field(&task.terms, Field::Defined);
    let (_, term_paths) = score_field(&task.terms, Field::Path);
    let (name_worth, name_files) = score_field(&task.names, Field::Name);
    for field in [Field::Body, Field::Defined, Field::Path] {
        let keys: Vec<u64> = task.pairs.iter().map(|pair| pair.term.key(field)).collect();
        for (pair, postings) in task.pairs.iter().zip(index.postings(&keys)) {
            let worth = pair.weight * rarity(postings.len() as f32, files);
            for Posting { file, count } in postings {
                let FieldScores { pairs, named_pairs, .. } = &mut scores[file as FileId];
                let score = if field == Field::Body { pairs } else { named_pairs };
                score.add(pair, worth * saturate(count as f32, 1.0, 0.0));
            }
        }
    }
    let mut worth = Score::default();
    for (term, amount) in task.terms.iter().zip(&term_worth) {
        worth.add(term, *amount);
    }
    Matches {
        scores,
        term_worth,
        term_files,
        term_code_files,
        term_paths,
        name_worth,
        name_files,
        worth,
    }
}

/// BM25's inverse document frequency.
pub(super) fn rarity(files_with_term: f32, files: f32) -> f32 {
    (1.0 + (files - files_with_term + 0.5) / (files_with_term + 0.5)).ln()
}

/// BM25's term frequency: 1 for one occurrence in a text of usual length, and never above 2.2.
pub(super) fn saturate(count: f32, relative_length: f32, length_weight: f32) -> f32 {
    const K1: f32 = 1.2;
    count * (K1 + 1.0) / (count + K1 * (1.0 - length_weight + length_weight * relative_length))
}
