//! What a snapshot of a working tree holds, and what it leaves out.

use std::collections::HashSet;

use crate::{RepoPath, Stamp};

#[derive(Clone, Default)]
pub struct Snapshot {
    pub tree: String,
    /// Files that are unreadable, or untracked and too large; repositories inside this one; and
    /// submodules with work of their own.
    pub left_out: Vec<RepoPath>,
    /// Ignored files, wholly ignored folders, and untracked virtual environments.
    pub ignored: Vec<RepoPath>,
    /// Tracked files that a sparse checkout keeps off the disk.
    pub outside_cone: HashSet<RepoPath>,
}

/// A snapshot that the next one can start from.
pub(crate) struct LastSnapshot {
    pub(crate) snapshot: Snapshot,
    /// The files that are in it.
    pub(crate) files: foldhash::HashSet<RepoPath>,
    pub(crate) has_submodules: bool,
    /// The stamp of the index that it was written from.
    pub(crate) index: Option<Stamp>,
}
