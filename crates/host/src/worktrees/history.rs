//! The merges that a worktree has had, and which of them still stand.

use std::{collections::BTreeMap, path::PathBuf};

use cairn_operation::{CallContext, Result};
use cairn_store::ChangeState;
use serde::{Deserialize, Serialize};

use super::{Worktree, completion::Completion};

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Merge {
    /// The worktree's files, as they were merged.
    pub(super) tree: String,
    pub(super) target: PathBuf,
    /// The newest commit that both sides had.
    pub(super) shared: Option<String>,
    /// The merge's change in the journal, or 0 if it wrote nothing in its target.
    pub change: i64,
    /// Empty once the merge is finished.
    pub(super) conflicts: Vec<String>,
    /// The files whose conflicts the user has settled.
    pub(super) resolved: BTreeMap<String, Resolution>,
    /// The merge brought work that its target had already. Otherwise, a merge with no change went
    /// the other way.
    pub(crate) had_nothing_to_write: bool,
    /// The user chose only some of the files.
    pub is_partial: bool,
    /// `git commit` has refused the merged change, so edits to its files since then are fixes to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_commit_refused: bool,
    /// The todos and plans that wait for a merge again if this one is undone.
    pub completed: Vec<Completion>,
}

impl Merge {
    pub(super) fn has_brought_work(&self) -> bool {
        self.change != 0 || self.had_nothing_to_write
    }
}

/// Whether the worktree's last merge took all into the user's checkout, and has no conflict left.
pub(crate) fn is_merged_home(cx: &CallContext, worktree: &Worktree) -> Result<bool> {
    let last = standing_merges(cx, worktree)?.pop();
    Ok(last
        .is_some_and(|it| it.target == worktree.home && it.conflicts.is_empty() && !it.is_partial))
}

/// The todos that the undone merges completed wait for a merge again.
pub fn forget_undone_merges(cx: &CallContext, worktree: &mut Worktree) -> Result<()> {
    let standing = standing_merges(cx, worktree)?;
    let all = std::mem::replace(&mut worktree.merges, standing);
    let undone =
        all.into_iter().filter(|old| worktree.merges.iter().all(|it| it.change != old.change));
    worktree.completes.extend(undone.flat_map(|it| it.completed));
    Ok(())
}

/// Leaves out the merges that the user has undone, since their work is unmerged again.
pub(crate) fn standing_merges(cx: &CallContext, worktree: &Worktree) -> Result<Vec<Merge>> {
    cx.store()?.read(|tx| {
        let mut standing = Vec::new();
        for merge in &worktree.merges {
            if tx.change(merge.change)?.is_none_or(|change| change.state != ChangeState::Undone) {
                standing.push(merge.clone());
            }
        }
        Ok(standing)
    })
}

/// A file's versions before the merge, and once its conflicts were settled.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Resolution {
    pub(super) before: u64,
    pub(super) after: u64,
}

/// The target of a merge that has conflicts, and the files that had them.
pub fn unfinished_merge(
    cx: &CallContext,
    worktree: &Worktree,
) -> Result<Option<(PathBuf, Vec<String>)>> {
    let last = standing_merges(cx, worktree)?.pop().filter(|it| !it.conflicts.is_empty());
    Ok(last.map(|it| (it.target, it.conflicts)))
}
