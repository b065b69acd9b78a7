//! Removing a worktree without losing its work.

use std::{fs, io, path::PathBuf};

use cairn_operation::{
    CallContext, Error, Result, ids::random_id, notes::some_of, workspace::in_workspace,
};
use cairn_repo::{Checkout, RepoPath, Roots};

use super::{Worktree, open_checkout, preview::preview_merge, save_worktree, tools::ignored_work};
use crate::state::host_sessions;

/// Returns notes for the user on what has been kept.
pub fn remove_worktree(
    cx: &CallContext,
    worktree: &Worktree,
    is_forced: bool,
) -> Result<Vec<String>> {
    let Worktree { name, folder, branch, .. } = worktree;
    if let Some(run) = host_sessions(cx)?.runs().iter().find(|run| run.folder.starts_with(folder)) {
        return Err(cairn_sessions::Error::Busy(run.id.clone()).into());
    }
    let mut notes = Vec::new();
    let force = "--force removes it all the same";
    if folder.exists() && !worktree.is_incomplete {
        let unmerged = preview_merge(cx, worktree, None).map(|it| it.unmerged());
        match &unmerged {
            _ if is_forced => {}
            Ok(paths) if paths.is_empty() => {}
            Ok(paths) => {
                return Err(Error::Refused(format!(
                    "{name} has work that is not merged: {}; `cairn worktrees preview {name}` shows it, and {force}",
                    some_of(paths)
                )));
            }
            Err(error) => {
                return Err(Error::Refused(format!(
                    "cannot tell whether {name} has unmerged work ({error}); {force}"
                )));
            }
        }
        match unmerged.and_then(|unmerged| keep_last_state(cx, worktree, &unmerged)) {
            Ok(kept) => notes.extend(kept),
            Err(error) if !is_forced => return Err(error),
            Err(_) => notes.push(format!(
                "it was damaged, so all of its files are kept in {}",
                set_aside(worktree, None)?.display()
            )),
        }
    }
    if discard_worktree(cx, worktree)? {
        notes.push(format!("the branch {branch} stays, since it has commits of its own"));
    }
    Ok(notes)
}

/// Removes the worktree without looking for unmerged work. Returns whether its branch stays.
pub fn discard_worktree(cx: &CallContext, worktree: &Worktree) -> Result<bool> {
    let Worktree { folder, branch, start, .. } = worktree;
    // If this is cut off, the files that are gone must not look like its work.
    save_worktree(cx, &Worktree { is_incomplete: true, ..worktree.clone() })?;
    if let Ok(roots) = Roots::open(&[folder]) {
        in_workspace(cx, &roots, |workspace| {
            workspace.remove_cache();
            Ok(())
        })?;
    }
    let mut has_branch = false;
    // The worktree's repository may be gone.
    if let Ok(home) = open_checkout(&worktree.home) {
        if worktree.is_incomplete {
            home.unlock_branch(branch);
        }
        has_branch =
            home.remove_worktree(folder, branch, worktree.landed.as_ref().unwrap_or(start))?;
        home.release(&[worktree.snapshot_ref_name()])?;
    }
    for folder in [folder, &worktree.support()].into_iter().filter(|it| it.exists()) {
        fs::remove_dir_all(folder)
            .map_err(|cause| Error::Io { action: "remove the worktree", cause })?;
    }
    cx.store()?.write(|tx| tx.delete_worktree(&worktree.name))?;
    Ok(has_branch)
}

/// Even merged work may be only here, if the user has since changed or reset their checkout.
fn keep_last_state(
    cx: &CallContext,
    worktree: &Worktree,
    unmerged: &[String],
) -> Result<Vec<String>> {
    let checkout = worktree.open()?;
    let mut name = format!("removed/{}", worktree.name);
    // A session's new worktree has the name of its last.
    if checkout.keeps(&name) {
        name += &format!("-{}", random_id(2)?);
    }
    let first = worktree.first_snapshot(&checkout)?;
    let last = checkout.snapshot()?;
    let mut notes = Vec::new();
    let mut inexact = ignored_work(cx, worktree, &checkout, &last)?;
    if first != last.tree {
        let (tree, not_in_it) = checkout.head_with_changes(&first, &last.tree)?;
        checkout.keep_in_repository(&name, &tree)?;
        notes.push(format!("its last state is kept as refs/cairn/{name}"));
        inexact.extend(not_in_it);
    }
    inexact.extend(last.left_out);
    inexact.retain(|it| unmerged.contains(&it.to_string()));
    if !inexact.is_empty() {
        let folder = set_aside(worktree, Some((&checkout, &inexact)))?;
        notes.push(format!(
            "git cannot hold {} as it is, so that is in {}",
            some_of(&inexact),
            folder.display()
        ));
    }
    Ok(notes)
}

/// Moves some of the worktree's files, or else all, to a new folder beside the worktrees.
fn set_aside(worktree: &Worktree, only: Option<(&Checkout, &[RepoPath])>) -> Result<PathBuf> {
    let mut place = worktree.folder.with_file_name("removed").join(&worktree.name);
    if place.exists() {
        place.set_file_name(format!("{}-{}", worktree.name, random_id(2)?));
    }
    let sources = only.map_or(vec![worktree.folder.clone()], |(checkout, paths)| {
        paths.iter().map(|it| checkout.native(it)).collect()
    });
    let move_over = |source: &PathBuf| -> io::Result<()> {
        let to = cairn_repo::rebase_path(source, &worktree.folder, &place);
        if let Some(folder) = to.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::rename(source, to)
    };
    for source in &sources {
        move_over(source)
            .map_err(|cause| Error::Io { action: "set the worktree's files aside", cause })?;
    }
    Ok(place)
}
