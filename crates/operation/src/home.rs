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
    #[serde(default)]
    is_remote_item: bool,
}

/// The same place in the user's checkout, if `folder` is in a worktree of Cairn's.
pub fn home_of(cx: &CallContext, folder: &Path) -> Result<PathBuf> {
    Ok(worktree_of(cx, folder)?.map_or(folder.to_owned(), |it| it.home_of(folder)))
}

/// Where the todos and lessons of `folder` are. An item from another machine has brought that
/// machine's, and what it adds to them goes back with its work.
pub fn notes_home_of(cx: &CallContext, folder: &Path) -> Result<PathBuf> {
    let worktree = worktree_of(cx, folder)?.filter(|it| !it.is_remote_item);
    Ok(worktree.map_or(folder.to_owned(), |it| it.home_of(folder)))
}

/// The top of the user's checkout that `roots` belong to.
pub fn project_top(cx: &CallContext, roots: &Roots) -> Result<PathBuf> {
    Ok(workspace_of(&home_of(cx, roots.first_folder())?).to_owned())
}

fn worktree_of(cx: &CallContext, folder: &Path) -> Result<Option<WorktreeFolders>> {
    if cx.connection.engine.is_in_worktrees_folder(folder) {
        for record in cx.store()?.read(|tx| tx.worktrees())? {
            let worktree: WorktreeFolders = serde_json::from_str(&record)?;
            if folder.starts_with(&worktree.folder) {
                return Ok(Some(worktree));
            }
        }
    }
    Ok(None)
}

impl WorktreeFolders {
    fn home_of(&self, folder: &Path) -> PathBuf {
        let inner = folder.strip_prefix(&self.folder).unwrap_or(Path::new(""));
        self.home.components().chain(inner.components()).collect()
    }
}
