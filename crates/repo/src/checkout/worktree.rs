//! Linked worktrees of a checkout.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{Checkout, FileChange, failed, fields, snapshot::IndexEntry};
use crate::{
    Error, RepoPath, Result, Snapshot, apply_steps, common_git_folder, make_link, path_from_bytes,
    real_path,
};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// Git-crypt and transcrypt look for their keys in the working tree's own git folder.
const KEY_FOLDERS: [&str; 2] = ["git-crypt", "crypt"];

impl Checkout {
    /// Adds a worktree on a new branch at `commit`. A filter may not work there yet, so
    /// [`Self::fill`] must follow.
    pub fn add_worktree(&self, folder: &Path, branch: &str, commit: &str) -> Result<()> {
        self.check_branch_name(branch)?;
        let required = ["-z", "--name-only", "--get-regexp", r"^filter\..*\.required$"];
        let required = self.git("config").args(required).bytes_or_no_match()?;
        let optional: Vec<String> =
            fields(&required).map(|it| format!("{}=false", String::from_utf8_lossy(it))).collect();
        let command =
            self.git_with(&optional, "worktree").args(["add", "-q", "--no-track", "-b", branch]);
        command.args([folder.as_os_str(), OsStr::new(commit)]).bytes().map(drop)
    }

    pub fn check_branch_name(&self, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        if branch.starts_with('-') || self.git("check-ref-format").args([name]).bytes().is_err() {
            return Err(Error::BadBranch(branch.to_owned()));
        }
        Ok(())
    }

    /// Writes the bytes of a snapshot to this new worktree's files, and stages nothing. Returns the
    /// worktree's resulting snapshot, and how that differs from what git checked out.
    pub fn fill(&self, wanted: &Snapshot) -> Result<(String, Vec<FileChange>)> {
        if let Some(git_folder) = &self.git_folder {
            for name in KEY_FOLDERS {
                if common_git_folder(git_folder).join(name).is_dir() {
                    make_link(&Path::new("../..").join(name), &git_folder.join(name))
                        .map_err(failed(git_folder))?;
                }
            }
        }
        let fresh = self.snapshot()?;
        let mut changes = self.changes(&fresh.tree, &wanted.tree)?;
        // Before 2.36, git makes a sparse checkout's worktree whole.
        changes.retain(|it| !wanted.outside_cone.contains(&it.path));
        if changes.is_empty() {
            return Ok((fresh.tree, Vec::new()));
        }
        apply_steps(&self.plan_changes(&changes)?)?;
        // Git takes a new size for a change, unless its index has no size for that file.
        let written: HashSet<RepoPath> = changes.iter().map(|it| it.path.clone()).collect();
        let records =
            self.tracked_among(&written)?.iter().flat_map(|it| it.entry.record(&it.path)).collect();
        self.git("update-index").args(["-z", "--index-info"]).input(records).bytes()?;
        Ok((self.with_changes(&fresh.tree, &changes)?, changes))
    }

    /// Sets `skip-worktree` on those of `paths` that `is_wanted` accepts, and clears it on the
    /// rest. Use this only in Cairn's own worktrees.
    pub fn set_skip_worktree(
        &self,
        paths: &HashSet<RepoPath>,
        is_wanted: impl Fn(&RepoPath) -> bool,
    ) -> Result<()> {
        let (shown, hidden): (Vec<_>, Vec<_>) = self
            .tracked_among(paths)?
            .into_iter()
            .filter(|it| if is_wanted(&it.path) { it.is_plain() } else { it.is_skip_worktree() })
            .partition(IndexEntry::is_skip_worktree);
        for (option, files) in [("--skip-worktree", hidden), ("--no-skip-worktree", shown)] {
            if !files.is_empty() {
                self.git("update-index")
                    .args([option])
                    .paths(files.iter().map(|it| &it.path))
                    .bytes()?;
            }
        }
        Ok(())
    }

    fn tracked_among(&self, paths: &HashSet<RepoPath>) -> Result<Vec<IndexEntry>> {
        let listing = self.git("ls-files").args(["-zv", "--stage"]).bytes()?;
        Ok(fields(&listing)
            .filter_map(IndexEntry::parse)
            .filter(|it| paths.contains(&it.path))
            .collect())
    }

    /// The untracked files that `.worktreeinclude` names.
    pub fn included(&self) -> Result<Vec<PathBuf>> {
        if !self.folder().join(INCLUDE_FILE).is_file() {
            return Ok(Vec::new());
        }
        let listing =
            self.git("ls-files").args(["-zoi", "--exclude-from", INCLUDE_FILE]).bytes()?;
        Ok(fields(&listing).map(path_from_bytes).collect())
    }

    /// The tracked files that have one of these names, in any folder.
    pub fn tracked_named(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let patterns = names.iter().map(|name| format!(":(glob)**/{name}"));
        let listing = self.git("ls-files").args(["-z", "--"]).args(patterns).bytes()?;
        Ok(fields(&listing).map(path_from_bytes).collect())
    }

    /// The user's own file of patterns to ignore, if their config names one.
    pub fn excludes_file(&self) -> Option<PathBuf> {
        let path = self.git("config").args(["-z", "--path", "core.excludesFile"]).bytes().ok()?;
        fields(&path).next().map(path_from_bytes)
    }

    /// Whether git finished checking out this worktree. Git writes the index last.
    pub fn is_checked_out(&self) -> bool {
        self.git_folder.as_ref().is_some_and(|it| it.join("index").is_file())
    }

    /// Whether this repository has a linked worktree at `folder`, even a damaged one.
    pub fn has_worktree(&self, folder: &Path) -> bool {
        self.admin_folder(folder).is_some()
    }

    /// Points a linked worktree at this repository again, after the repository has moved or the
    /// link is lost.
    pub fn repair_worktree(&self, folder: &Path) -> Result<()> {
        if !folder.is_dir() {
            return Ok(());
        }
        let Some(admin_folder) = self.admin_folder(folder) else { return Ok(()) };
        let link = [b"gitdir: ", admin_folder.as_os_str().as_encoded_bytes(), b"\n"].concat();
        fs::write(folder.join(".git"), link).map_err(failed(folder))
    }

    /// Removes a worktree and all its files, however damaged it is. Its branch is deleted too,
    /// unless that has commits beyond `start`. Returns whether the branch remains.
    pub fn remove_worktree(&self, folder: &Path, branch: &str, start: &str) -> Result<bool> {
        // `git worktree remove` refuses one that is half made, and `prune` would take the user's too.
        let admin_folder = self.admin_folder(folder);
        let index = admin_folder.as_deref().map(|it| self.index_folder(it));
        for part in [Some(folder.to_owned()), index, admin_folder].iter().flatten() {
            remove_folder(part)?;
        }
        let name = format!("refs/heads/{branch}");
        if self.resolve(&name).is_ok_and(|tip| tip == start) {
            // Git refuses if the user has checked the branch out somewhere.
            let _ = self.git("branch").args(["-qD", branch]).bytes();
        }
        Ok(self.resolve(&name).is_ok())
    }

    /// Removes the lock that a killed git left on a branch. Use this only if the branch's worktree
    /// was never finished, so that nothing else can hold the lock.
    pub fn unlock_branch(&self, branch: &str) {
        let common = self.git_folder.as_deref().map(common_git_folder).unwrap_or_default();
        let _ = fs::remove_file(common.join(format!("refs/heads/{branch}.lock")));
    }

    /// The folder in which git keeps that worktree's `HEAD` and index.
    fn admin_folder(&self, folder: &Path) -> Option<PathBuf> {
        let all = common_git_folder(self.git_folder.as_ref()?).join("worktrees");
        let is_of_folder = |admin_folder: &PathBuf| match fs::read(admin_folder.join("gitdir")) {
            Ok(link) if !link.is_empty() => {
                real_path(&admin_folder.join(path_from_bytes(link.trim_ascii()))).parent()
                    == Some(folder)
            }
            // Git was killed before it wrote the link.
            _ => admin_folder.file_name() == folder.file_name(),
        };
        all.read_dir().ok()?.flatten().map(|it| it.path()).find(is_of_folder)
    }
}

/// The total size in bytes of all files below `folder`.
pub fn disk_usage(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.filter_map(|it| it.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}

/// Removes a folder, even if a tool has made parts of it read-only, as Go does in its cache.
pub fn remove_folder(folder: &Path) -> Result<()> {
    let retry = |_| {
        crate::platform::make_writable(folder);
        fs::remove_dir_all(folder)
    };
    match fs::remove_dir_all(folder).or_else(retry) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            Err(crate::EditError::Io { path: folder.to_owned(), cause }.into())
        }
        _ => Ok(()),
    }
}

/// Returns the ignore-file line that matches only `path`, which is relative to the top of the
/// working tree.
pub fn ignore_pattern(path: &[u8]) -> Vec<u8> {
    let escaped = path.iter().flat_map(|byte| match byte {
        b'\n' | b'\r' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', *byte],
        _ => vec![*byte],
    });
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}
