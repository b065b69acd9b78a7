//! What the history says about each file: by the messages that are like the task, and by the files
//! that change together.

use foldhash::HashMap;

use super::{
    files::{rarity, saturate},
    model::{largest, share},
    task::{Score, Task},
};
use crate::{
    history::{CommitId, History},
    index::FileId,
};

/// How many of the commits that match best vote for their files.
const VOTERS: usize = 60;
/// A term in more than this share of the messages points at no file.
const MAX_TERM_SHARE: f32 = 0.2;
/// A commit's weight halves with this many later commits.
const HALF_LIFE_COMMITS: f32 = 3000.0;
/// As if each term, and each file, had this many more commits that point nowhere.
const DOUBT: f32 = 2.0;

pub(super) struct CommitMatches {
    /// How well each commit's message matches the task, by BM25.
    pub(super) scores: Vec<Score>,
    /// The best commits, best first.
    pub(super) best: Vec<CommitId>,
    /// What the commits say about each file, by its id.
    pub(super) files: Vec<FileHistory>,
    /// The worth of the task's terms among messages, and of those that any message has.
    pub(super) worth: Score,
    pub(super) known_worth: Score,
}

#[derive(Clone, Copy, Default)]
pub(super) struct FileHistory {
    /// The votes of the best commits, each shared among its files.
    pub(super) votes: f32,
    /// BM25 of all the file's messages as one text.
    pub(super) messages: Score,
    /// Sums, over the task's terms, the share of the commits with that term that changed the file.
    pub(super) association: Score,
    pub(super) best_association: f32,
}

impl CommitMatches {
    pub(super) fn new(task: &Task, history: &History, file_count: usize) -> Self {
        let commits = history.commits;
        let count = commits.len() as f32;
        let mean_length = share(commits.iter().map(|it| it.length as f32).sum(), count).max(1.0);
        let changes = (0..file_count).map(|file| history.commits_of(file).len() as f32);
        let changed_files = changes.clone().filter(|it| *it > 0.0).count() as f32;
        let mean_changes = share(changes.sum(), changed_files);
        let mut found = Self {
            scores: vec![Score::default(); commits.len()],
            best: Vec::new(),
            files: vec![FileHistory::default(); file_count],
            worth: Score::default(),
            known_worth: Score::default(),
        };
        let mut counts: HashMap<FileId, f32> = HashMap::default();
        let known_pairs = task.pairs.iter().filter(|pair| {
            history.with_term(pair.term).len() > 0 && !task.positions.contains_key(&pair.term)
        });
        for term in task.terms.iter().chain(known_pairs) {
            let with_term = history.with_term(term.term).len() as f32;
            let worth = term.weight * rarity(with_term.max(1.0), count.max(1.0));
            found.worth.add(term, worth);
            found.known_worth.add(term, if with_term > 0.0 { worth } else { 0.0 });
            let is_common = with_term > (count * MAX_TERM_SHARE).max(VOTERS as f32);
            for (commit, repeats) in history.with_term(term.term) {
                let length = commits[commit].length as f32 / mean_length;
                found.scores[commit].add(term, worth * saturate(repeats, length, 0.6));
                for file in history.files_of(commit).filter(|_| !is_common) {
                    *counts.entry(file).or_default() += weight(history, commit);
                }
            }
            for (file, count) in counts.drain() {
                let length = history.commits_of(file).len() as f32 / mean_changes;
                let association = worth * count / (with_term + DOUBT);
                let file = &mut found.files[file];
                file.messages.add(term, worth * saturate(count, length, 0.5));
                file.association.add(term, association);
                file.best_association = file.best_association.max(association);
            }
        }
        let score = |commit: &CommitId| found.scores[*commit].all;
        let mut best: Vec<CommitId> = (0..commits.len()).filter(|it| score(it) > 0.0).collect();
        best.sort_by(|a, b| score(b).total_cmp(&score(a)));
        best.truncate(VOTERS);
        let top = largest(best.iter().map(score));
        for commit in &best {
            let vote = (score(commit) / top).powi(3) * weight(history, *commit);
            for file in history.files_of(*commit) {
                found.files[file].votes += vote;
            }
        }
        found.best = best;
        found
    }

    /// The commit whose message is most like the task, of those that changed `file`.
    pub(super) fn best_of(&self, file: FileId, history: &History) -> Option<CommitId> {
        let matching = history.commits_of(file).rev().filter(|it| self.scores[*it].all > 0.0);
        matching.max_by(|a, b| self.scores[*a].all.total_cmp(&self.scores[*b].all))
    }

    /// A commit's score, relative to the best commit's.
    pub(super) fn relative(&self, commit: CommitId) -> f32 {
        share(self.scores[commit].all, self.best.first().map_or(0.0, |it| self.scores[*it].all))
    }
}

/// How much a commit says about one of its files: less if it is large, or old.
fn weight(history: &History, commit: CommitId) -> f32 {
    0.5f32.powf(commit as f32 / HALF_LIFE_COMMITS) / history.size_of(commit).sqrt()
}

/// For each file, the share of the changes to `leaders` in which it changed too. Each leader counts
/// by its weight, and says nothing about itself.
pub(super) fn changing_with(
    leaders: impl IntoIterator<Item = (FileId, f32)>,
    history: &History,
) -> HashMap<FileId, f32> {
    let mut shares: HashMap<FileId, f32> = HashMap::default();
    for (leader, importance) in leaders {
        let total: f32 = history.commits_of(leader).map(|commit| weight(history, commit)).sum();
        for commit in history.commits_of(leader) {
            let amount = importance * weight(history, commit) / (total + DOUBT / 2.0);
            for file in history.files_of(commit).filter(|file| *file != leader) {
                *shares.entry(file).or_default() += amount;
            }
        }
    }
    shares
}
