//! The first stage: gathers the files that any signal points at, and describes each for the model
//! without reading it.

use foldhash::HashSet;

use super::{
    Candidate, Evidence, Role,
    commits::changing_with,
    history_features, mentions,
    model::{largest, share},
    word_features::{self, Leaders},
    word_match::{WordMatch, by_words},
};
use crate::index::FileId;

/// How many files each signal may put forward.
const BY_WORDS: usize = 90;
const BY_OTHER_SIGNAL: usize = 15;
const TESTS: usize = 6;
/// How many of the best source files, tests and other files point at what changes with them.
const LEADERS: usize = 3;

/// Returns the files that are worth the model's judgement, in the order of their words' score.
pub(super) fn candidates(evidence: &Evidence) -> Vec<Candidate> {
    let mut mentions =
        mentions::find(&evidence.task.text, evidence.question.nearby, evidence.index);
    let matching = by_words(evidence, &mentions);
    let leaders = |roles: &[Role]| -> Vec<(FileId, f32)> {
        let of_kind = matching.iter().filter(|file| roles.contains(&file.role)).take(LEADERS);
        let best = largest(of_kind.clone().map(|file| file.score));
        of_kind.map(|file| (file.id, share(file.score, best).powi(3))).collect()
    };
    let leaders: Leaders =
        [leaders(&[Role::Source]), leaders(&[Role::Test]), leaders(&[Role::Doc, Role::Example])];
    let together = leaders.each_ref().map(|it| changing_with(it.iter().copied(), evidence.history));

    let mut chosen: HashSet<FileId> = mentions.keys().copied().collect();
    chosen.extend(matching.iter().take(BY_WORDS).map(|file| file.id));
    let tests = matching.iter().filter(|file| evidence.is_parsed_test(file.id, file.role));
    chosen.extend(tests.take(TESTS).map(|file| file.id));
    let history = &evidence.commits.files;
    chosen.extend(best_by(evidence, history.iter().map(|it| it.votes).enumerate()));
    chosen.extend(best_by(evidence, history.iter().map(|it| it.association.all).enumerate()));
    for shares in &together {
        chosen.extend(best_by(evidence, shares.iter().map(|(id, share)| (*id, *share))));
    }
    let mut files: Vec<WordMatch> =
        matching.iter().filter(|file| chosen.remove(&file.id)).copied().collect();
    let mut without_words: Vec<FileId> = chosen.into_iter().collect();
    without_words.sort_unstable();
    files.extend(without_words.into_iter().map(|id| WordMatch::new(evidence, id, &mentions)));
    files.retain(|file| file.prior > 0.0);

    let words = word_features::describe(evidence, &files, &mentions, &leaders);
    let history = history_features::describe(evidence, &files, &together);
    let described = files.iter().zip(words).zip(history);
    let candidate = |((file, words), history): ((&WordMatch, _), _)| {
        let mention = mentions.remove(&file.id).unwrap_or_default();
        Candidate::new(file.id, file.role, mention, words, history)
    };
    described.map(candidate).collect()
}

/// The source files with the highest values.
fn best_by(evidence: &Evidence, values: impl Iterator<Item = (FileId, f32)>) -> Vec<FileId> {
    let mut values: Vec<(FileId, f32)> = values.filter(|(_, value)| *value > 0.0).collect();
    values.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    let is_source = |id: &FileId| evidence.index.role(*id) == Role::Source;
    values.into_iter().map(|(id, _)| id).filter(is_source).take(BY_OTHER_SIGNAL).collect()
}
