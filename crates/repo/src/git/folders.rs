//! Finds git's own folders without running git.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{path_from_bytes, real_path};

/// The git folder of the working tree at `top`. That of a linked worktree is inside the common git
/// folder.
pub fn git_folder(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    let folder = match fs::read(&entry) {
        Ok(link) => {
            real_path(&top.join(path_from_bytes(link.strip_prefix(b"gitdir:")?.trim_ascii())))
        }
        Err(_) => entry,
    };
    folder.join("HEAD").is_file().then_some(folder)
}

/// The folder that all working trees of a repository share.
pub fn common_git_folder(git_folder: &Path) -> PathBuf {
    let link = fs::read(git_folder.join("commondir")).unwrap_or_default();
    real_path(&git_folder.join(path_from_bytes(link.trim_ascii())))
}
