//! Stands for the watcher on the systems whose file events have not been shown to be complete.

use std::{collections::HashSet, fs::Metadata, path::Path};

use crate::RepoPath;

pub(super) enum Watcher {}

impl Watcher {
    pub(super) fn new() -> Option<Self> {
        None
    }

    pub(super) fn watch(self, _root: &Path, _folders: &[&RepoPath]) -> Option<Self> {
        match self {}
    }

    pub(super) fn touched(&mut self, _root: &Path) -> Option<HashSet<RepoPath>> {
        match *self {}
    }

    pub(super) fn is_quiet(&self) -> bool {
        match *self {}
    }
}

pub(super) fn reports_all_changes(_folder: &Path) -> bool {
    false
}

pub(super) fn device_of(_metadata: &Metadata) -> u64 {
    0
}

pub(super) fn has_other_names(_metadata: &Metadata) -> bool {
    true
}
