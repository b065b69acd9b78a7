//! The repository's recent commits: what their messages say, and which files and lines they changed.

mod patches;
mod stored;

use std::sync::{Arc, Mutex};

use cairn_repo::{Repository, Roots, locked};
use foldhash::HashSet;
use rayon::prelude::*;

use crate::{
    cache::Cache,
    index::{FileId, Index},
    terms::Term,
};
use patches::Patch;
pub(crate) use patches::line_key;
pub(crate) use stored::{Commit, MAX_COMMITS, Timeline};

/// A commit's position in the history, where the newest has 0.
pub(crate) type CommitId = usize;

/// The commits as they are stored, which can be loaded before the files are known.
pub(crate) struct Log<'a> {
    repositories: Vec<Repository<'a>>,
    timeline: Arc<Timeline>,
    cache: &'a Cache,
}

/// The commits, tied to the indexed files.
pub(crate) struct History<'a> {
    log: &'a Log<'a>,
    pub(crate) commits: &'a [Commit],
    /// The file that each of the timeline's paths is today, if it still exists.
    files: Vec<Option<FileId>>,
    /// The commits that changed each file, newest first.
    by_file: Vec<Vec<u32>>,
}

pub(crate) struct Edit {
    pub(crate) commit: CommitId,
    pub(crate) file: FileId,
    pub(crate) patch: Patch,
}

impl<'a> Log<'a> {
    /// Loads the commits, and reads any new ones from git. Without git there are none.
    pub(crate) fn refresh(
        roots: &'a Roots,
        cache: &'a Cache,
        recent: &Mutex<Arc<Timeline>>,
    ) -> Self {
        let repositories = roots.repositories(&[] as &[&str]).unwrap_or_default();
        let known = locked(recent).clone();
        let timeline = known.refreshed(&repositories, cache);
        *locked(recent) = timeline.clone();
        Self { timeline, repositories, cache }
    }
}

impl<'a> History<'a> {
    /// Takes at most the newest `count` commits of `log`.
    pub(crate) fn new(log: &'a Log<'a>, index: &Index, count: usize) -> Self {
        let Timeline { commits, paths, .. } = &*log.timeline;
        let mut history = Self {
            log,
            commits: &commits[..count.min(commits.len())],
            files: paths.par_iter().map(|(_, today)| index.find(today)).collect(),
            by_file: Vec::new(),
        };
        let mut by_file = vec![Vec::new(); index.ids().len()];
        for commit in 0..history.commits.len() {
            for file in history.files_of(commit) {
                by_file[file].push(commit as u32);
            }
        }
        history.by_file = by_file;
        history
    }

    /// The files of `commit` that still exist.
    pub(crate) fn files_of(&self, commit: CommitId) -> impl Iterator<Item = FileId> {
        self.commits[commit].paths.iter().filter_map(|path| self.files[*path as usize])
    }

    /// How many files `commit` changed.
    pub(crate) fn size_of(&self, commit: CommitId) -> f32 {
        self.commits[commit].paths.len() as f32
    }

    /// The commits that changed `file`, newest first.
    pub(crate) fn commits_of(
        &self,
        file: FileId,
    ) -> impl DoubleEndedIterator<Item = CommitId> + ExactSizeIterator {
        self.by_file[file].iter().map(|commit| *commit as CommitId)
    }

    /// The commits whose messages have `term`, and how often they do.
    pub(crate) fn with_term(&self, term: Term) -> impl ExactSizeIterator<Item = (CommitId, f32)> {
        let postings = self.log.timeline.postings(term.0 as u32);
        let taken = postings.partition_point(|(commit, _)| (*commit as usize) < self.commits.len());
        postings[..taken].iter().map(|(commit, count)| (*commit as CommitId, f32::from(*count)))
    }

    /// What `commits` did to `files`.
    pub(crate) fn edits(&self, commits: &[CommitId], files: &HashSet<FileId>) -> Vec<Edit> {
        let changed = |commit: CommitId| {
            self.commits[commit].paths.iter().filter_map(|path| {
                let file = self.files[*path as usize].filter(|file| files.contains(file))?;
                Some((self.log.timeline.paths[*path as usize].0.as_str(), file))
            })
        };
        let mut edits = Vec::new();
        for (at, repository) in self.log.repositories.iter().enumerate() {
            let own = commits.iter().copied().filter(|it| self.commits[*it].repository == at);
            let paths_of = |commit| changed(commit).map(|(path, _)| path).collect();
            let wanted: Vec<_> =
                own.clone().map(|it| (&*self.commits[it].id, paths_of(it))).collect();
            for (commit, patches) in own.zip(patches::read(repository, &wanted, self.log.cache)) {
                for patch in patches {
                    let file = changed(commit).find(|(path, _)| *path == patch.path);
                    edits.extend(file.map(|(_, file)| Edit { commit, file, patch }));
                }
            }
        }
        edits
    }
}
