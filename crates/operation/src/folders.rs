//! The folders around a call: its roots, and the top of their repository.

use std::path::{Path, PathBuf};

use cairn_repo::Roots;

pub fn folders(roots: &Roots) -> Vec<PathBuf> {
    roots.folders().map(PathBuf::from).collect()
}

/// The top of the repository around `home`, or else `home` itself.
pub fn workspace_of(home: &Path) -> &Path {
    top_of(home).unwrap_or(home)
}

pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
