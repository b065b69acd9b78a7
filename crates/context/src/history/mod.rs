//! The repository's recent commits: what their messages say, and which files and lines they changed.

mod stored;

use cairn_repo::{RepoPath, Repository, Roots};
use foldhash::HashSet;

use crate::{
    cache::Cache,
    index::{FileId, Index},
    terms::Term,
};
use stored::Timeline;
pub(crate) use stored::{Commit, MAX_COMMITS};

/// A commit's position in the history, where the newest has 0.
pub(crate) type CommitId = usize;

/// The commits as they are stored, which can be loaded before the files are known.
pub(crate) struct Log<'a> {
    repositories: Vec<Repository<'a>>,
    timeline: Timeline,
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

/// What one commit did to one file.
pub(crate) struct Edit {
    pub(crate) commit: CommitId,
    pub(crate) file: FileId,
    pub(crate) added: Vec<String>,
    /// The unchanged lines next to those that were added or removed.
    pub(crate) around: Vec<String>,
}

impl<'a> Log<'a> {
    /// Loads the commits, and reads any new ones from git. Without git there are none.
    pub(crate) fn refresh(roots: &'a Roots, cache: &Cache) -> Self {
        let repositories = roots.repositories(&[] as &[&str]).unwrap_or_default();
        Self { timeline: Timeline::refresh(&repositories, cache), repositories }
    }
}

impl<'a> History<'a> {
    /// Takes at most the newest `count` commits of `log`.
    pub(crate) fn new(log: &'a Log<'a>, index: &Index, count: usize) -> Self {
        let Timeline { commits, paths, .. } = &log.timeline;
        let mut history = Self {
            log,
            commits: &commits[..count.min(commits.len())],
            files: paths.iter().map(|(_, today)| index.find(today)).collect(),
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

    /// Asks git what `commits` did to `files`.
    pub(crate) fn edits(&self, commits: &[CommitId], files: &HashSet<FileId>) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (at, repository) in self.log.repositories.iter().enumerate() {
            let mut wanted: Vec<(CommitId, &str, FileId)> = Vec::new();
            for commit in commits.iter().filter(|it| self.commits[**it].repository == at) {
                for path in self.commits[*commit].paths.iter().map(|path| *path as usize) {
                    let file = self.files[path].filter(|file| files.contains(file));
                    wanted.extend(file.map(|it| (*commit, &*self.log.timeline.paths[path].0, it)));
                }
            }
            let id = |commit: CommitId| &self.commits[commit].id;
            let mut ids: Vec<String> = wanted.iter().map(|(it, ..)| id(*it).clone()).collect();
            ids.dedup();
            let paths: HashSet<&str> = wanted.iter().map(|(_, path, _)| *path).collect();
            let paths: Vec<RepoPath> =
                paths.into_iter().map(|path| RepoPath::from_bytes(path.as_bytes())).collect();
            if ids.is_empty() {
                continue;
            }
            for lines in repository.lines_changed_by(&ids, &paths).unwrap_or_default() {
                let is_same = |(commit, path, _): &&(CommitId, &str, FileId)| {
                    *id(*commit) == lines.commit && *path == lines.path.as_str()
                };
                if let Some(&(commit, _, file)) = wanted.iter().find(is_same) {
                    edits.push(Edit { commit, file, added: lines.added, around: lines.around });
                }
            }
        }
        edits
    }
}
