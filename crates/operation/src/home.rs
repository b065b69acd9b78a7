//! From a place in a worktree to the user's own checkout, whose config, rules and lessons apply there.

use std::path::{Path, PathBuf};

use cairn_repo::Roots;
use serde::Deserialize;

use crate::{CallContext, Result, folders::workspace_of};

/// The part of a worktree's stored record that says where it is.
#[derive(Deserialize)]
struct WorktreeFolders {
    folder: PathBuf,
    home: PathBuf,
}

/// The same place in the user's checkout, if `folder` is in a worktree of Cairn's.
pub fn home_of(cx: &CallContext, folder: &Path) -> Result<PathBuf> {
    if cx.connection.engine.is_in_worktrees_folder(folder) {
        for record in cx.store()?.read(|tx| tx.worktrees())? {
            let worktree: WorktreeFolders = serde_json::from_str(&record)?;
            if let Ok(inner) = folder.strip_prefix(&worktree.folder) {
                return Ok(worktree.home.components().chain(inner.components()).collect());
            }
        }
    }
    Ok(folder.to_owned())
}

/// The top of the user's checkout that `roots` belong to.
pub fn project_top(cx: &CallContext, roots: &Roots) -> Result<PathBuf> {
    Ok(workspace_of(&home_of(cx, roots.first_folder())?).to_owned())
}
