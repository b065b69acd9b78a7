//! Works out the commit that has a worktree's merged change, and nothing else.

use std::{collections::BTreeMap, path::Path};

use cairn_operation::{CallContext, Error, Result, notes::some_of};
use cairn_repo::{Checkout, Content, FileEdit, PlannedCommit, Step};

use super::{
    Worktree,
    history::{Merge, standing_merges, unfinished_merge},
    merge::Approval,
    preview::{PlannedMerge, plan_merge},
};

/// Plans the commit of the merge that is about to be made, or with nothing left to merge, that of
/// the last one. Also returns the working tree that gets it.
pub(crate) fn plan_merge_commit(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
    only: Option<&[String]>,
) -> Result<(Checkout, PlannedCommit)> {
    let name = &worktree.name;
    let PlannedMerge { preview, target, mut changes, .. } =
        plan_merge(cx, worktree, target, ["here", name])?;
    let approval = Approval::of("").only(only);
    let taken: Vec<_> = preview.files.iter().filter(|it| approval.takes(&it.path)).collect();
    let last = standing_merges(cx, worktree)?
        .pop()
        .filter(|it| it.target == preview.target && it.change != 0);
    if unfinished_merge(cx, worktree)?.is_some() || taken.iter().any(|it| it.change == "conflict") {
        return Err(Error::Refused(format!(
            "this merge has conflicts, so it cannot be committed yet. Merge without --commit, resolve them and run `cairn worktrees continue {name}`; `cairn worktrees apply {name} --commit` then commits it"
        )));
    }
    let mut edits = match last {
        Some(merge) if taken.is_empty() => merged_edits(cx, &target, &merge)?,
        _ => {
            approval.check_choice(&preview)?;
            changes.retain(|it| approval.takes(&it.path.to_string()));
            target.edits_of(&changes)?
        }
    };
    edits.retain(|it| approval.takes(&it.0.to_string()));
    let planned = target.plan_commit(&target.head_or_empty_commit()?, edits)?;
    let entangled = [planned.conflicts.clone(), target.staged_conflicts(&planned)?].concat();
    if !entangled.is_empty() {
        return Err(Error::Refused(format!(
            "the change to {} builds on your own uncommitted work, so it cannot be committed alone. Commit your work first, or merge without --commit",
            some_of(&entangled)
        )));
    } else if planned.files.is_empty() {
        return Err(Error::Refused(format!("{name} has no change that is yet to be committed")));
    }
    Ok((target, planned))
}

/// A file whose conflicts were resolved, or that a hook has complained of, counts as it is now.
fn merged_edits(cx: &CallContext, target: &Checkout, merge: &Merge) -> Result<Vec<FileEdit>> {
    let mut edits = BTreeMap::new();
    for step in cx.store()?.read(|tx| tx.steps(merge.change))? {
        let Step::Replace { path: native, before, after } = step else { continue };
        let Some(path) = target
            .relative(&native)
            .filter(|_| before != Content::Folder && after != Content::Folder)
        else {
            continue;
        };
        let is_revised = merge.is_commit_refused || merge.resolved.contains_key(path.as_str());
        let after = if is_revised {
            Content::file_at(&native).map_err(cairn_repo::Error::from)?
        } else {
            after
        };
        edits.insert(path, [before, after]);
    }
    Ok(edits.into_iter().collect())
}
