//! The files that have the task's words, in the order of a plain sum of their scores.

use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    Evidence, Role,
    mentions::Mention,
    model::{largest, share},
    task::Score,
};
use crate::index::FileId;

/// A file, with the plain sum of its fields.
#[derive(Clone, Copy)]
pub(super) struct WordMatch {
    pub(super) id: FileId,
    pub(super) role: Role,
    pub(super) prior: f32,
    pub(super) score: f32,
}

impl WordMatch {
    pub(super) fn new(
        evidence: &Evidence,
        id: FileId,
        mentions: &HashMap<FileId, Mention>,
    ) -> Self {
        let role = evidence.index.role(id);
        let is_named = mentions.get(&id).is_some_and(|mention| mention.is_path);
        Self { id, role, prior: role.prior(evidence.task, is_named), score: 0.0 }
    }
}

/// Every file that has any of the task's words, best first. The weights only decide which files
/// the model sees, and where it starts.
pub(super) fn by_words(evidence: &Evidence, mentions: &HashMap<FileId, Mention>) -> Vec<WordMatch> {
    const FIELD_WEIGHTS: [f32; 4] = [1.0, 0.3, 0.4, 0.5];
    let fields = |id: FileId| evidence.matches.scores[id].fields().map(|score| score.all);
    let is_match = |id: &FileId| fields(*id) != [0.0; 4] || mentions.contains_key(id);
    let matching = evidence.index.ids().into_par_iter().filter(is_match);
    let mut files: Vec<WordMatch> =
        matching.map(|id| WordMatch::new(evidence, id, mentions)).collect();
    let best = [0, 1, 2, 3].map(|at| largest(files.iter().map(|it| fields(it.id)[at] * it.prior)));
    // A short request names a file because it means it.
    let mention_weight = 0.4 + 1.5 * evidence.task.directness().powi(2);
    for file in &mut files {
        let fields = fields(file.id);
        let sum: f32 = (0..4).map(|at| FIELD_WEIGHTS[at] * share(fields[at], best[at])).sum();
        let mention = mentions.get(&file.id).map_or(0.0, |mention| mention.certainty);
        file.score = file.prior * (sum + mention_weight * mention);
    }
    files.retain(|file| file.score > 0.0);
    files.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)));
    files
}

/// Returns a function that makes a file's score relative to the best, with files weighed by role.
pub(super) fn relative_to_best<'a>(
    files: &[WordMatch],
    score: impl Fn(FileId) -> Score + 'a,
) -> impl Fn(FileId) -> Score + 'a {
    let weighed = |file: &WordMatch| score(file.id).times(file.prior);
    let best = files.iter().map(weighed).fold(Score::default(), Score::max);
    move |id| score(id).share_of(best)
}
