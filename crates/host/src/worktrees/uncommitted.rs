//! The user's uncommitted work is uncommitted in a worktree too, where an agent's `git checkout .`,
//! `git stash` or `git clean -x` drops it. No merge may drop it as well.

use std::collections::HashSet;

use cairn_operation::{CallContext, Result};
use cairn_repo::{Checkout, Content, FileChange, OnConflict, RepoPath, merge_contents};

use super::{
    Worktree,
    tools::{was_edited_to, written_through_cairn},
};

/// A worktree's files with the user's work put back.
#[derive(Default)]
pub(super) struct Restored {
    pub(super) tree: String,
    /// The files in which that has cost the agent's change.
    pub(super) left_out: Vec<RepoPath>,
    /// The files that a command had put back as they are committed.
    pub(super) reset: Vec<RepoPath>,
}

/// `now` is the worktree's snapshot. `first` is the worktree as it began, and `last` as it was last merged.
pub(super) fn with_users_work(
    cx: &CallContext,
    worktree: &Worktree,
    source: &Checkout,
    [first, last, now]: [&str; 3],
) -> Result<Restored> {
    let Some(uncommitted) = &worktree.uncommitted else {
        return Ok(Restored { tree: now.to_owned(), ..Restored::default() });
    };
    let mut changes = source.changes(now, first)?;
    let gone: HashSet<RepoPath> = added(&changes);
    let mut back = cleaned_away(cx, worktree, source, &gone, [first, last, now])?;
    changes.retain(|it| {
        uncommitted.binary_search_by(|path| path.as_str().cmp(it.path.as_str())).is_ok()
    });
    let paths: Vec<RepoPath> = changes.iter().map(|it| it.path.clone()).collect();
    let found =
        source.committed(&worktree.start, &paths)?.into_iter().zip(source.contents(&changes)?);
    let mut restored = Vec::new();
    let mut left_out = Vec::new();
    let mut reset = Vec::new();
    for (change, (committed, [now, users])) in changes.into_iter().zip(found) {
        if committed != Content::Absent && committed.has_same_data(&now) {
            // The fix for a mistake in the user's work may well be the committed text.
            if !was_edited_to(cx, worktree, source, &change.path, &now)? {
                reset.push(change.path.clone());
                back.push(change);
            }
        } else if let Some(stripped) = stripped_of(source, &change.path, &users, &now) {
            let merged = merge_contents(&stripped, &users, &now, OnConflict::KeepOurs);
            if merged.has_conflict {
                left_out.push(change.path.clone());
                back.push(change);
            } else {
                restored.push((change.path, merged.content));
            }
        }
    }
    let tree = source.with_contents(&source.with_changes(now, &back)?, restored)?;
    Ok(Restored { tree, left_out, reset })
}

/// If every one of the user's untracked files is gone, the changes that bring them back. One that
/// was deleted by name, with Cairn's tools, stays deleted.
fn cleaned_away(
    cx: &CallContext,
    worktree: &Worktree,
    source: &Checkout,
    gone: &HashSet<RepoPath>,
    [first, last, now]: [&str; 3],
) -> Result<Vec<FileChange>> {
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    let untracked = added(&source.changes(&worktree.start, first)?);
    if untracked.is_empty() || !untracked.is_subset(gone) {
        return Ok(Vec::new());
    }
    let mut changes = source.changes(now, last)?;
    let named = written_through_cairn(cx, worktree)?;
    changes.retain(|it| untracked.contains(&it.path) && !named.contains(&source.native(&it.path)));
    Ok(changes)
}

fn added(changes: &[FileChange]) -> HashSet<RepoPath> {
    changes.iter().filter(|it| it.is_addition()).map(|it| it.path.clone()).collect()
}

/// What a filter such as nbstripout leaves of the user's file, if `now` has been through that filter.
fn stripped_of(
    source: &Checkout,
    path: &RepoPath,
    users: &Content,
    now: &Content,
) -> Option<Content> {
    let stripped = source.through_filters(path, users).ok().filter(|it| it != users)?;
    (*now != Content::Absent && source.through_filters(path, now).ok()? == *now).then_some(stripped)
}
