//! Linked worktrees of a checkout.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use super::{Checkout, failed, fields};
use crate::{Error, Result, path_from_bytes};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// A command line is short on Windows.
const PATHS_AT_ONCE: usize = 100;

impl Checkout {
    /// `HEAD` if nothing is uncommitted, else a new commit on top of it that has that too.
    pub fn commit_of(&self, tree: &str) -> Result<String> {
        match self.resolve("HEAD").ok() {
            Some(head) if self.changes(&head, tree)?.is_empty() => Ok(head),
            head => self.commit(
                tree,
                head.as_deref(),
                "Work that was uncommitted when this branch began",
            ),
        }
    }

    /// For a worktree of Cairn's own: puts all of its files on its branch, and gives the new tip.
    pub fn commit_all(&self, message: &str) -> Result<String> {
        let (head, tree) = (self.resolve("HEAD")?, self.snapshot()?.tree);
        if self.changes(&head, &tree)?.is_empty() {
            return Ok(head);
        }
        let commit = self.commit(&tree, Some(&head), message)?;
        self.git("reset").args(["-q", &commit]).bytes().map(|_| commit)
    }

    /// On a new branch.
    pub fn add_worktree(&self, folder: &Path, branch: &str, commit: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        if branch.starts_with('-') || self.git("check-ref-format").args([name]).bytes().is_err() {
            return Err(Error::BadBranch(branch.to_owned()));
        }
        let adding = self.git("worktree").args(["add", "-q", "--no-track", "-b", branch]);
        adding.args([folder.as_os_str(), OsStr::new(commit)]).bytes().map(drop)
    }

    /// Copies the untracked files that `.worktreeinclude` names, unless they are there already.
    pub fn copy_included(&self, worktree: &Path) -> Result<()> {
        if !self.folder().join(INCLUDE_FILE).is_file() {
            return Ok(());
        }
        let listing =
            self.git("ls-files").args(["-zoi", "--exclude-from", INCLUDE_FILE]).bytes()?;
        for path in fields(&listing).map(path_from_bytes) {
            self.top.cancellation.check()?;
            let (from, to) = (self.folder().join(&path), worktree.join(&path));
            let folder = to.parent().unwrap_or(worktree);
            // A tracked link in the worktree could lead anywhere.
            if to.symlink_metadata().is_ok()
                || from.is_dir() && !from.is_symlink()
                || crate::real_path(folder) != folder
            {
                continue;
            }
            let copy = || match fs::read_link(&from) {
                Ok(leads_to) => crate::platform::make_link(&leads_to, &to),
                Err(_) => fs::copy(&from, &to).map(drop),
            };
            fs::create_dir_all(folder).and_then(|()| copy()).map_err(failed(&from))?;
        }
        Ok(())
    }

    /// Those of `files` that are here, and that no snapshot has because git ignores them.
    pub fn ignored_among(&self, files: &[PathBuf]) -> Result<Vec<String>> {
        let literal = |file: &PathBuf| {
            let mut pathspec = OsString::from(":(literal)");
            pathspec.push(file.strip_prefix(self.folder()).ok()?);
            Some(pathspec)
        };
        let inner: Vec<_> = files.iter().filter_map(literal).collect();
        let mut ignored = Vec::new();
        for some in inner.chunks(PATHS_AT_ONCE) {
            let listing = self
                .git("ls-files")
                .args(["-zoi", "--exclude-standard", "--"])
                .args(some)
                .bytes()?;
            ignored.extend(fields(&listing).map(|it| String::from_utf8_lossy(it).into_owned()));
        }
        Ok(ignored)
    }

    /// With all that is in it. Its branch goes too, unless that has commits beyond `start`; this
    /// says whether it stays.
    pub fn remove_worktree(&self, folder: &Path, branch: &str, start: &str) -> Result<bool> {
        let removal = self.git("worktree").args(["remove", "--force"]).args([folder]).bytes();
        if folder.exists() {
            removal?;
        }
        let name = format!("refs/heads/{branch}");
        if self.resolve(&name).is_ok_and(|tip| tip == start) {
            // Git refuses if the user has checked it out somewhere.
            let _ = self.git("branch").args(["-qD", branch]).bytes();
        }
        Ok(self.resolve(&name).is_ok())
    }
}

/// The bytes of all files below `folder`.
pub fn disk_use(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.filter_map(|it| it.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}
