//! Says in words what the history has added to a file's rank.

use cairn_repo::{escape_controls, redact, truncate};

use super::{Candidate, Evidence};
use crate::{history::CommitId, index::FileId};

const MAX_SUBJECT_BYTES: usize = 72;
/// A commit is a reason if it scores this well beside the best commit, and beside the task's worth.
const MIN_SHARE_OF_BEST: f32 = 0.7;
const MIN_SHARE_OF_TASK: f32 = 0.25;

/// Names the commit that points to `file`, or else the best file if the two change together. A file
/// that the task names needs no further reason.
pub(super) fn from_history(evidence: &Evidence, file: &Candidate, best: FileId) -> Option<String> {
    let Evidence { commits, history, index, .. } = *evidence;
    if file.is_named() {
        return None;
    }
    let has_words = file.analysis.as_ref().is_some_and(|it| !it.words.is_empty());
    let is_telling = |commit: &CommitId| {
        commits.relative(*commit) >= MIN_SHARE_OF_BEST
            && commits.scores[*commit].all >= MIN_SHARE_OF_TASK * commits.worth.all
    };
    if let Some(commit) =
        commits.best_of(file.id, history).filter(|it| !has_words || is_telling(it))
    {
        let commit = &history.commits[commit];
        let subject = redact(&commit.subject).0;
        let shown = truncate(&subject, MAX_SUBJECT_BYTES);
        let ellipsis = if shown.len() < subject.len() { "…" } else { "" };
        let (id, shown) = (truncate(&commit.id, 8), escape_controls(shown, &[]));
        return Some(format!("changed by {id} ({shown}{ellipsis})"));
    }
    let is_shared = |commit: &CommitId| history.files_of(*commit).any(|other| other == file.id);
    let shared = history.commits_of(best).filter(is_shared).count();
    let is_often = shared >= 2 && shared * 5 >= history.commits_of(best).len();
    (file.id != best && is_often).then(|| format!("often changes with {}", index.path(best)))
}
