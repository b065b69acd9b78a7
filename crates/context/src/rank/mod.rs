//! Which files, and which definitions in them, a task is about.
//!
//! Every signal is scaled so that the best file has about 1, and a score is their weighted sum.
//! That keeps the weights meaningful for a five-word request and a five-page report alike.

mod analysis;
mod code_stats;
mod files;
mod mentions;
mod passages;
mod role;
mod strength;
mod task;

use cairn_codemap::Language;
use rayon::prelude::*;

use crate::{
    index::{FileId, Index},
    sources::Sources,
};
pub(crate) use analysis::{Analysis, ScoredPassage};
use files::FieldScores;
use mentions::Mention;
pub(crate) use role::Role;
pub use role::is_note;
pub use strength::Strength;
pub(crate) use task::Task;

const FIELD_WEIGHTS: FieldScores = FieldScores { body: 1.0, defined: 0.3, name: 0.4, path: 0.5 };
/// The weight of a file that a long report names, among much else.
const MENTION_WEIGHT: f32 = 0.4;
/// This weight is added in full for a request of up to `SHORT_TASK_TERMS`, which names a file
/// because it means it.
const SHORT_MENTION_WEIGHT: f32 = 1.5;
const SHORT_TASK_TERMS: f32 = 10.0;
const PASSAGE_WEIGHT: f32 = 0.5;
const QUOTE_WEIGHT: f32 = 0.3;
/// Quotations of this worth, about one error message, earn half of their weight.
const HALF_QUOTE: f32 = 5.0;
/// A large file holds more of the behaviour, and so more of the faults, than BM25 allows for.
const SIZE_WEIGHT: f32 = 0.25;
/// What a file of nothing but comments keeps of its score.
const COMMENT_FACTOR: f32 = 0.65;

const RANKED_FILES: usize = 50;
/// How many of the ranked files are parsed, to rank their definitions.
const ANALYSED_FILES: usize = 24;
const ANALYSED_TESTS: usize = 6;
/// A larger file is a table or a dump, and is read only if it is named or among the very best.
const MAX_ANALYSED_TERMS: u32 = 300_000;

pub(crate) struct Ranking {
    /// The matching files, best first.
    pub(crate) files: Vec<Candidate>,
    /// The tests that match best, however low they rank among all files.
    pub(crate) tests: Vec<Candidate>,
    pub(crate) strength: Strength,
}

pub(crate) struct Candidate {
    pub(crate) id: FileId,
    pub(crate) score: f32,
    /// Only the best few files are analysed.
    pub(crate) analysis: Option<Analysis>,
    pub(crate) role: Role,
    /// The factor on this file's score, for its role and its size.
    prior: f32,
    mention: Mention,
}

pub(crate) fn rank(task: &Task, sources: &Sources) -> Ranking {
    let index = sources.index;
    let matches = files::score(task, index);
    let mut files = candidates(task, index, &matches.scores);
    let is_test = |file: &&Candidate| {
        file.role == Role::Test && Language::from_name(index.path(file.id).name()).is_some()
    };
    let copy =
        |test: &Candidate| Candidate { analysis: None, mention: test.mention.clone(), ..*test };
    let mut tests: Vec<Candidate> =
        files.iter().filter(is_test).take(ANALYSED_TESTS).map(copy).collect();
    files.truncate(RANKED_FILES);

    let analyser = analysis::Analyser::new(task, &matches);
    let best_few = files.iter_mut().enumerate().filter(|(position, file)| {
        file.is_named()
            || *position < 3
            || *position < ANALYSED_FILES && index.lengths(file.id).body < MAX_ANALYSED_TERMS
    });
    let to_analyse: Vec<&mut Candidate> =
        best_few.map(|(_, file)| file).chain(&mut tests).collect();
    to_analyse.into_par_iter().with_max_len(1).for_each(|file| {
        file.analysis =
            sources.get(file.id).map(|source| analyser.analyse_file(source, &file.mention.lines));
    });

    let best_passage =
        |file: &Candidate| Some(file.analysis.as_ref()?.best_branch_weighted * file.prior);
    let best_passage = files.iter().filter_map(best_passage).fold(f32::EPSILON, f32::max);
    for file in &mut files {
        if let Some(Analysis { best_branch_weighted, quoted, stats, .. }) = file.analysis {
            file.score += file.prior
                * (PASSAGE_WEIGHT * best_branch_weighted / best_passage
                    + QUOTE_WEIGHT * quoted / (quoted + HALF_QUOTE));
            file.score *= COMMENT_FACTOR.powf(stats.comment_share());
        }
    }
    sort(&mut files);
    Ranking { strength: Strength::of(&files, task, &matches, sources), files, tests }
}

/// Every file that matches at all, scored from the index alone, best first.
fn candidates(task: &Task, index: &Index, scores: &[FieldScores]) -> Vec<Candidate> {
    let mentions = mentions::find(&task.text, index);
    let is_match =
        |id: &FileId| scores[*id].body + scores[*id].path > 0.0 || mentions.contains_key(id);
    let candidate = |id: FileId| {
        let role = Role::of(index.path(id));
        let mention = mentions.get(&id).cloned().unwrap_or_default();
        let prior = role.prior(task, mention.is_path);
        Candidate { id, score: 0.0, analysis: None, role, prior, mention }
    };
    let mut files: Vec<Candidate> =
        index.ids().into_par_iter().filter(is_match).map(candidate).collect();
    let shortness = (SHORT_TASK_TERMS / task.terms.len() as f32).min(1.0).powi(2);
    let mention_weight = MENTION_WEIGHT + SHORT_MENTION_WEIGHT * shortness;
    let mut best = [f32::EPSILON; 4];
    for file in &files {
        for (best, score) in best.iter_mut().zip(scores[file.id].to_array()) {
            *best = best.max(score * file.prior);
        }
    }
    for file in &mut files {
        let fields = scores[file.id].to_array().into_iter().zip(best).zip(FIELD_WEIGHTS.to_array());
        let evidence: f32 = fields.map(|((score, best), weight)| weight * score / best).sum();
        // From 0 for a stub to 1 for a file a thousand times its size.
        let size = (index.lengths(file.id).body as f32 / 30.0).clamp(1.0, 1000.0).log(1000.0);
        file.prior *= 1.0 + SIZE_WEIGHT * size;
        file.score = file.prior * (evidence + mention_weight * file.mention.certainty);
    }
    files.retain(|file| file.score > 0.0);
    sort(&mut files);
    files
}

impl Candidate {
    /// Whether the task gives this file's path.
    pub(crate) fn is_named(&self) -> bool {
        self.mention.is_path
    }

    pub(crate) fn passages(&self) -> &[ScoredPassage] {
        self.analysis.as_ref().map_or(&[], |analysis| &analysis.passages)
    }
}

fn sort(files: &mut [Candidate]) {
    files.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)));
}
