//! A working tree as a whole: snapshots of it, merges between them, and linked worktrees.
//!
//! A snapshot is a git tree of the bytes on disk. It is kept in a repository of Cairn's own, so no
//! filter changes it, no push sends it, and the user's index, branches and stash stay as they are.

mod command;
mod commits;
mod committing;
mod merge;
mod remotes;
mod rewriting;
mod seed;
mod snapshot;
mod store;
mod transfer;
mod trees;
mod worktree;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Error, RepoPath, Result, Roots, Tracker,
    git::{self, common_git_folder, git_folder, process},
    path_from_bytes,
    root::Root,
};
pub use command::fields;
pub use committing::{AsUser, FileEdit, PlannedCommit};
pub use merge::Merged;
pub use remotes::Remote;
pub use rewriting::{Rewritten, UncommittedWork};
pub use transfer::Exported;
pub use trees::FileChange;
pub use worktree::{disk_usage, ignore_pattern, remove_folder};

pub struct Checkout {
    top: Root,
    /// This working tree's own git folder. It is `None` for a folder that is in no repository.
    git_folder: Option<PathBuf>,
    /// The snapshot store, a repository that all working trees of a project share.
    store: PathBuf,
    tracker: Option<Arc<Tracker>>,
}

impl Roots {
    /// The working tree around the first root.
    pub fn checkout(&self) -> Result<Checkout> {
        let root = &self.all[0];
        if !git::is_in_repository(root) || git::is_ignored(root) {
            return Err(Error::NoRepository);
        }
        let top = process::run(root, &["rev-parse", "--show-toplevel"])?;
        let mut top = Root::open(&path_from_bytes(top.strip_suffix(b"\n").unwrap_or(&top)))?;
        top.cancellation = root.cancellation.clone();
        let git_folder =
            root.folder().ancestors().find_map(git_folder).ok_or(Error::NoRepository)?;
        let store = common_git_folder(&git_folder).join("cairn");
        Ok(Checkout { top, git_folder: Some(git_folder), store, tracker: self.tracker.clone() })
    }

    /// Treats the first root as a working tree when it is in no repository. Its snapshots are kept
    /// below `shadows`.
    pub fn shadow(&self, shadows: &Path) -> Result<Checkout> {
        let key = xxh3_64(self.first_folder().as_os_str().as_encoded_bytes());
        fs::create_dir_all(shadows).map_err(failed(shadows))?;
        let store = shadows.join(format!("{key:016x}"));
        Ok(Checkout { top: self.all[0].clone(), git_folder: None, store, tracker: None })
    }
}

impl Checkout {
    pub fn folder(&self) -> &Path {
        self.top.folder()
    }

    /// Makes `path` absolute. It is relative to the top of the working tree.
    pub fn native(&self, path: &RepoPath) -> PathBuf {
        self.top.native(path)
    }

    /// The reverse of [`Self::native`]. Returns `None` for a path outside the working tree.
    pub fn relative(&self, native: &Path) -> Option<RepoPath> {
        self.top.relative(native)
    }

    /// The merge base of two commits.
    pub fn common_ancestor(&self, one: &str, other: &str) -> Option<String> {
        self.git("merge-base").args([one, other]).line().ok()
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let found = self.git("rev-parse").args(["--verify", "--end-of-options", &commit]).line();
        self.top.cancellation.check()?;
        found.map_err(|_| Error::BadRevision(revision.to_owned()))
    }

    /// Whether the user's repository has `refs/cairn/NAME`.
    pub fn keeps(&self, name: &str) -> bool {
        self.git("show-ref").args(["--verify", &format!("refs/cairn/{name}")]).bytes().is_ok()
    }

    /// The branch that is checked out, if there is one.
    pub fn branch(&self) -> Option<String> {
        self.git("symbolic-ref").args(["--quiet", "--short", "HEAD"]).line().ok()
    }

    /// The branch that is checked out, or else the branch of a rebase in progress.
    pub fn current_or_rebasing_branch(&self) -> Option<String> {
        let rebased = |folder: &str| {
            let name = fs::read_to_string(self.git_folder.as_ref()?.join(folder).join("head-name"))
                .ok()?;
            let name = name.trim().strip_prefix("refs/heads/")?;
            self.git("show-ref").args(["--verify", &format!("refs/heads/{name}")]).bytes().ok()?;
            Some(name.to_owned())
        };
        self.branch().or_else(|| ["rebase-merge", "rebase-apply"].into_iter().find_map(rebased))
    }

    /// Whether a branch has that name, here or on a remote.
    pub fn is_branch(&self, name: &str) -> bool {
        ["heads", "remotes"].iter().any(|it| self.resolve(&format!("refs/{it}/{name}")).is_ok())
    }

    /// The regular files that a commit has at or below `path`, each with its text. Paths are
    /// relative to the top of the working tree.
    pub fn files_at(&self, commit: &str, path: &Path) -> Result<Vec<(PathBuf, String)>> {
        let listing = self.git("ls-tree").args(["-rz", commit, "--"]).args([path]).bytes()?;
        let file = |record: &[u8]| {
            let (head, name) = record.split_at(record.iter().position(|it| *it == b'\t')?);
            let object = str::from_utf8(head).ok()?.strip_prefix("100")?.rsplit(' ').next()?;
            let bytes = self.git("cat-file").args(["blob", object]).bytes();
            Some(bytes.map(|it| (path_from_bytes(&name[1..]), crate::decode_text(it))))
        };
        fields(&listing).filter_map(file).collect()
    }

    /// The commit at the tip of the trunk, whatever this repository calls that.
    pub fn trunk(&self) -> Option<String> {
        git::find_commit(&self.top, "main").ok().flatten()
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Open { path: path.to_owned(), cause }
}
