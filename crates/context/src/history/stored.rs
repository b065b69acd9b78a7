//! The history in the cache, and how it is brought up to date.
//!
//! `commits` holds each commit as git gave it, so that none is read twice. `timeline` is derived
//! from those that lead to `HEAD`, and is all that a run loads while `HEAD` stays where it is.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cairn_repo::{CommitChanges, Repository, truncate};
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::patches::PATCHES;
use crate::{
    cache::Cache,
    terms::{Term, each_term, is_stopword, words},
};

const COMMITS: &str = "commits";
const TIMELINE: &str = "timeline";
/// Older commits describe code that has mostly been rewritten.
pub(crate) const MAX_COMMITS: usize = 10_000;
const BATCH_COMMITS: usize = 500;
/// A run starts no batch after this long, and leaves the older commits to the next run.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// The message of a larger commit says little about any one of its files.
const MAX_FILES: usize = 40;
const MAX_MESSAGE_BYTES: usize = 1500;
const MAX_SUBJECT_BYTES: usize = 300;
const SUBJECT_WEIGHT: u8 = 2;

#[derive(Serialize, Deserialize)]
struct KnownCommit {
    time: i64,
    subject: String,
    /// Each term of the message, and how often it occurs.
    terms: Vec<(u32, u8)>,
    paths: Vec<String>,
    /// Each moved file's old path and its new one.
    moves: Vec<(String, String)>,
}

/// Commits, by the position of their repository and their id.
type KnownCommits = std::collections::HashMap<(usize, String), KnownCommit>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// The state of each repository's history. It is empty while commits remain to be read.
    versions: Vec<String>,
    /// The commits that changed a few files, newest first.
    pub(super) commits: Vec<Commit>,
    /// Each path that a commit changed, and the path that the file has today.
    pub(super) paths: Vec<(String, String)>,
    /// Each term of the messages, sorted, with where its postings end.
    terms: Vec<(u32, u32)>,
    postings: Vec<(u32, u8)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Commit {
    pub(super) repository: usize,
    pub(crate) id: String,
    pub(crate) time: i64,
    /// The first line of the message as it was written, so it may hold secrets.
    pub(crate) subject: String,
    /// How many terms the message has.
    pub(crate) length: u32,
    pub(crate) has_tests: bool,
    /// Positions in [`Timeline::paths`].
    pub(super) paths: Vec<u32>,
}

impl Timeline {
    pub(super) fn refreshed(
        self: Arc<Self>,
        repositories: &[Repository],
        cache: &Cache,
    ) -> Arc<Self> {
        let version = |repository: &Repository| repository.history_version().unwrap_or_default();
        let versions: Vec<String> = repositories.iter().map(version).collect();
        if versions.iter().all(String::is_empty) {
            return Arc::default();
        }
        if self.versions == versions {
            return self;
        }
        let stored = cache.load::<Self>(TIMELINE).filter(|it| it.versions == versions);
        Arc::new(stored.unwrap_or_else(|| Self::read(repositories, versions, cache)))
    }

    fn read(repositories: &[Repository], versions: Vec<String>, cache: &Cache) -> Self {
        let mut known: KnownCommits = cache.load(COMMITS).unwrap_or_default();
        let started = Instant::now();
        let mut is_complete = true;
        let mut wanted = Vec::new();
        for (at, repository) in repositories.iter().enumerate() {
            let ids = repository.newest_commits(MAX_COMMITS).unwrap_or_default();
            is_complete &= !ids.is_empty() || versions[at].is_empty();
            let is_new = |id: &&String| !known.contains_key(&(at, (*id).clone()));
            let new: Vec<String> = ids.iter().filter(is_new).cloned().collect();
            for batch in new.chunks(BATCH_COMMITS) {
                let may_start = started.elapsed() < MAX_WAIT;
                let Some(Ok(read)) = may_start.then(|| repository.changes_of(batch)) else {
                    is_complete = false;
                    break;
                };
                let digest = |it: CommitChanges| ((at, it.id.clone()), KnownCommit::of(it));
                known.extend(read.into_iter().map(digest));
            }
            wanted.extend(ids.into_iter().map(|id| (at, id)));
        }
        let mut timeline = Self::of(&wanted, &known);
        if is_complete {
            timeline.versions = versions;
        }
        // The commits of other branches are kept while they are few, since users switch back.
        if known.len() > 2 * wanted.len() {
            known = wanted.iter().filter_map(|key| known.remove_entry(key)).collect();
        }
        let ids: HashSet<&str> = known.keys().map(|(_, id)| id.as_str()).collect();
        cache.sweep(PATCHES, |id| ids.contains(id));
        // Failing to store the history only means reading it again.
        let _ = cache.store(COMMITS, &known).and_then(|()| cache.store(TIMELINE, &timeline));
        timeline
    }

    fn of(newest_first: &[(usize, String)], known: &KnownCommits) -> Self {
        let mut timeline = Self::default();
        let mut paths: IndexSet<(&str, &str), foldhash::fast::RandomState> = IndexSet::default();
        let mut moved_to: HashMap<&str, &str> = HashMap::default();
        let mut entries = Vec::new();
        for (key, commit) in newest_first.iter().filter_map(|key| known.get_key_value(key)) {
            let today = |path| moved_to.get(path).copied().unwrap_or(path);
            if !commit.paths.is_empty() {
                let at = timeline.commits.len() as u32;
                entries.extend(commit.terms.iter().map(|(term, count)| (*term, at, *count)));
                let position = |path| paths.insert_full((path, today(path))).0 as u32;
                timeline.commits.push(Commit {
                    repository: key.0,
                    id: key.1.clone(),
                    time: commit.time,
                    subject: commit.subject.clone(),
                    length: commit.terms.iter().map(|(_, count)| u32::from(*count)).sum(),
                    has_tests: commit
                        .paths
                        .iter()
                        .any(|it| it.contains("test") || it.contains("spec")),
                    paths: commit.paths.iter().map(String::as_str).map(position).collect(),
                });
            }
            let moves = commit.moves.iter().map(|(old, new)| (old.as_str(), today(new.as_str())));
            moved_to.extend(moves.collect::<Vec<_>>());
        }
        timeline.paths = paths.into_iter().map(|(then, now)| (then.into(), now.into())).collect();
        entries.par_sort_unstable();
        for of_term in entries.chunk_by(|a, b| a.0 == b.0) {
            timeline.postings.extend(of_term.iter().map(|(_, commit, count)| (*commit, *count)));
            timeline.terms.push((of_term[0].0, timeline.postings.len() as u32));
        }
        timeline
    }

    /// The positions of the commits whose messages have `term`, in order, and how often they do.
    pub(super) fn postings(&self, term: u32) -> &[(u32, u8)] {
        let Ok(at) = self.terms.binary_search_by_key(&term, |(term, _)| *term) else { return &[] };
        let start = at.checked_sub(1).map_or(0, |before| self.terms[before].1);
        &self.postings[start as usize..self.terms[at].1 as usize]
    }
}

impl KnownCommit {
    fn of(commit: CommitChanges) -> Self {
        let message = truncate(commit.message.trim(), MAX_MESSAGE_BYTES);
        let is_merge = commit.parents > 1;
        // A merge says what it brings in below its first line, if anywhere.
        let message = match message.strip_prefix("Merge ").filter(|_| is_merge) {
            Some(rest) => rest.split_once('\n').map_or("", |(_, title)| title.trim()),
            None => message,
        };
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        let mut terms: HashMap<u32, u8> = HashMap::default();
        let is_small = commit.files.len() <= MAX_FILES && !(is_merge && message.is_empty());
        for (text, weight) in [(subject, SUBJECT_WEIGHT), (body, 1)] {
            for word in words(text).filter(|word| is_small && !is_stopword(word)) {
                each_term(word, |term, _| {
                    let count = terms.entry(term.0 as u32).or_default();
                    *count = count.saturating_add(weight);
                });
            }
        }
        let title: Vec<&str> = words(subject).filter(|_| is_small).collect();
        for pair in title.windows(2).filter(|pair| !pair.iter().any(|word| is_stopword(word))) {
            terms.entry(Term::of_pair(pair[0], pair[1]).0 as u32).or_insert(1);
        }
        let mut paths = Vec::new();
        let mut moves = Vec::new();
        for file in commit.files {
            let path = file.path.as_str().to_owned();
            match file.renamed_from {
                Some(old) => moves.push((old.as_str().to_owned(), path)),
                None if is_small => paths.push(path),
                None => {}
            }
        }
        let subject = truncate(subject.trim(), MAX_SUBJECT_BYTES).to_owned();
        Self { time: commit.time, subject, terms: terms.into_iter().collect(), paths, moves }
    }
}
