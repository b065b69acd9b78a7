//! Worktrees that Cairn makes only to check or to commit some files, and then removes.

use std::path::Path;

use cairn_operation::{CallContext, Result, logging::log_failure};
use cairn_repo::{FileChange, apply_steps};

use super::{
    NewWorktree, Worktree, create::make_worktree, removing::discard_worktree, save_worktree,
    worktree_for,
};
use crate::checks::{CheckResults, check_worktree};

/// The files of a scratch worktree.
pub enum Files<'a> {
    Commit(&'a str),
    /// Those of the working tree that it is made from, with these changes.
    Changed(&'a [FileChange]),
}

/// Makes a worktree of the working tree at `top`, and runs the checks there. It replaces one of
/// that name, which a run that was cut off has left. The caller discards it.
pub fn checked_scratch(
    cx: &CallContext,
    top: &Path,
    name: &str,
    files: Files,
) -> Result<(Worktree, CheckResults)> {
    let folder = cx.roots()?.first_folder();
    if let Ok(left) = worktree_for(cx, &cairn_operation::home::home_of(cx, top)?, name) {
        discard_worktree(cx, &left)?;
    }
    let base_ref = if let Files::Commit(id) = files { Some(id.to_owned()) } else { None };
    let scratch = make_worktree(
        cx,
        top,
        name.to_owned(),
        NewWorktree { base_ref, ..NewWorktree::default() },
    )?;
    let check = || {
        if let Files::Changed(changes) = files {
            apply_steps(&scratch.open()?.plan_changes(changes)?)
                .map_err(cairn_repo::Error::from)?;
        }
        let results = check_worktree(cx, &scratch, folder)?;
        // Nothing in it is work that could be lost.
        save_worktree(cx, &Worktree { is_incomplete: true, ..scratch.clone() })?;
        Ok(results)
    };
    match check() {
        Ok(results) => Ok((scratch, results)),
        Err(error) => {
            log_failure("remove a scratch worktree", discard_worktree(cx, &scratch));
            Err(error)
        }
    }
}
