//! Matches what a request names against the files that are selected.

use cairn_repo::{RepoPath, Roots};
use globset::{GlobBuilder, GlobMatcher};

/// A file, folder or glob that stands for selected files, which need not be on the disk.
pub(super) struct Pattern {
    pub(super) typed: String,
    place: Option<RepoPath>,
    glob: Option<GlobMatcher>,
    /// The file that the pattern names, if that is there as an automatic code map.
    pub(super) automatic: Option<RepoPath>,
}

impl Pattern {
    pub(super) fn new(roots: &Roots, typed: &str) -> Self {
        let place = match typed {
            "" => None,
            "." | "./" => Some(RepoPath::default()),
            _ => roots.resolve(typed.as_ref()).ok(),
        };
        let is_there = place.as_ref().is_some_and(|place| roots.native(place).exists());
        let above = match (typed.contains('/'), roots.names().count()) {
            (false, _) => "**/",
            (true, 1) => "",
            (true, _) => "{,*/}",
        };
        let glob = format!("{above}{}", typed.trim_start_matches("./"));
        let glob = if !is_there && typed.contains(['*', '?', '[', '{']) {
            let glob =
                GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build();
            glob.ok().map(|glob| glob.compile_matcher())
        } else {
            None
        };
        Self { typed: typed.to_owned(), place, glob, automatic: None }
    }

    pub(super) fn matches(&self, path: &RepoPath) -> bool {
        path.as_str() == self.typed
            || self.place.as_ref().is_some_and(|place| path.is_within(place))
            || self.glob.as_ref().is_some_and(|glob| glob.is_match(path.as_str()))
    }

    pub(super) fn names(&self, path: &RepoPath) -> bool {
        self.place.as_ref() == Some(path)
    }
}
