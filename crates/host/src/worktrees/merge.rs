//! Brings a worktree's work into a working tree that may have uncommitted changes of its own.
//!
//! Only files change, through the journal: no commit is made, and git's index stays as it is.

use std::{fmt, path::Path};

use cairn_operation::{
    CallContext, Error, Result,
    call::engine::EditLock,
    journal::{Author, Changed, Plan, commit_change},
    notes::{counted, some_of},
};
use cairn_repo::{Checkout, Roots};
use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Worktree,
    conflicts::has_markers,
    history::{Merge, unfinished_merge},
    preview::{PlannedMerge, plan_merge},
    save_worktree,
};

/// What the user has approved.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub(crate) preview_id: &'a str,
    /// The new files that git ignores stay in the worktree.
    pub(crate) leaves_ignored: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Applied {
    pub worktree: String,
    #[serde(flatten)]
    pub changed: Changed,
    pub conflicts: Vec<String>,
}

impl<'a> Approval<'a> {
    pub fn of(preview_id: &'a str) -> Self {
        Self { preview_id, leaves_ignored: false }
    }
}

/// Merges only if the merge is still the one that was approved.
pub fn apply_merge(
    cx: &CallContext,
    worktree: Worktree,
    target: Option<&Path>,
    approval: Approval,
) -> Result<Applied> {
    let name = worktree.name.clone();
    if unfinished_merge(cx, &worktree)?.is_some() {
        return Err(Error::Refused(format!(
            "the last merge of {name} has conflicts; finish it with continue, or take it back with abort"
        )));
    }
    let lock = cx.connection.engine.lock_edits()?;
    let PlannedMerge { preview, target, sides, merged, mut changes, .. } =
        plan_merge(cx, &worktree, target, ["here", &name])?;
    if preview.preview_id != approval.preview_id {
        return Err(Error::Refused(format!(
            "{name} or the files that it would change are no longer as previewed, so nothing was merged; preview it again"
        )));
    }
    let left =
        changes.extract_if(.., |it| approval.leaves_ignored && sides.ignored.contains(&it.path));
    let left: Vec<_> = left.map(|it| it.inverse()).collect();
    let steps = target.plan_changes(&changes)?;
    let tree = target.with_changes(&sides.theirs, &left)?;
    let mut reply = Changed::saying(if steps.is_empty() {
        format!("{name} changes no file")
    } else {
        format!("Merged {name}: {}", counted(preview.files.len() - left.len(), "file"))
    });
    let unmerged: Vec<String> =
        preview.left_out.into_iter().chain(left.iter().map(|it| it.path.to_string())).collect();
    if !unmerged.is_empty() {
        reply.warnings.push(format!("not merged: {}", some_of(&unmerged)));
    }
    let conflicts: Vec<String> = merged.conflicts.iter().map(|it| it.as_str().to_owned()).collect();
    let merge = Merge {
        tree,
        target: preview.target.clone(),
        shared: sides.shared,
        conflicts: conflicts.clone(),
        had_nothing_to_write: steps.is_empty(),
        ..Merge::default()
    };
    // Undoing a session that worked in the target finds its own part of this merge, and only that.
    let is_home = preview.target == worktree.home;
    let author = if is_home || cx.is_user() { Author::Nobody } else { Author::Caller };
    let (folder, source) = (worktree.folder.clone(), worktree.folder.clone());
    let mut worktree = Worktree { previewed: None, requested_by: None, ..worktree };
    if !unmerged.is_empty() {
        for completion in &mut worktree.completes {
            completion.distrust_checks();
        }
    }
    let plan = Plan { steps, reply, author: author.clone(), ..Plan::default() };
    let mut changed =
        commit_merge(cx, &lock, &target, plan, worktree, merge, move |tx, merge, change| {
            merge.change = change;
            match author {
                Author::Nobody => Ok(tx.add_merge(change, &source, &merge.target)?),
                _ => Ok(()),
            }
        })?;
    let unmarked: Vec<_> =
        conflicts.iter().filter(|it| !has_markers(&preview.target.join(it))).collect();
    if !unmarked.is_empty() {
        changed.warnings.push(format!(
        "there are no markers in {}: it is binary, or one side deleted or moved it. Compare it with that in {}",
        some_of(&unmarked), folder.display()));
    }
    Ok(Applied { worktree: name, changed, conflicts })
}

/// Merges the other way, so that conflicts are resolved in the worktree while its origin stays
/// whole. Returns the files that have them.
pub fn catch_up_worktree(cx: &CallContext, mut worktree: Worktree) -> Result<Vec<String>> {
    let lock = cx.connection.engine.lock_edits()?;
    let PlannedMerge { preview, source, sides, merged, .. } =
        plan_merge(cx, &worktree, None, ["merged work", &worktree.name])?;
    let mut changes = source.changes(&sides.on_disk, &merged.tree)?;
    changes.retain(|it| !sides.left_out.contains(&it.path));
    let reply = Changed::saying(format!("Brought {} up to date", worktree.name));
    let plan = Plan {
        steps: source.plan_changes(&changes)?,
        reply,
        author: Author::Nobody,
        ..Plan::default()
    };
    // The worktree now has all that its origin has, as after a merge.
    let merge = Merge {
        tree: sides.ours,
        target: preview.target,
        shared: sides.shared,
        ..Merge::default()
    };
    let conflicts: Vec<String> = merged.conflicts.iter().map(ToString::to_string).collect();
    worktree.conflicts.clone_from(&conflicts);
    commit_merge(cx, &lock, &source, plan, worktree, merge, |_, _, _| Ok(())).map(|_| conflicts)
}

/// The files in `checkout` and the worktree's record change together, or after a crash not at all.
fn commit_merge(
    cx: &CallContext,
    lock: &EditLock,
    checkout: &Checkout,
    plan: Plan,
    mut worktree: Worktree,
    mut merge: Merge,
    on_done: impl FnOnce(&Transaction, &mut Merge, i64) -> Result<()> + 'static,
) -> Result<Changed> {
    checkout.keep(&worktree.snapshot_ref_name(), &[&merge.tree])?;
    if plan.steps.is_empty() {
        worktree.merges.push(merge);
        return save_worktree(cx, &worktree).map(|()| plan.reply);
    }
    let record = move |tx: &Transaction, change| {
        on_done(tx, &mut merge, change)?;
        worktree.merges.push(merge);
        worktree.save(tx)
    };
    let plan = Plan { is_atomic: true, on_done: Some(Box::new(record)), ..plan };
    commit_change(cx, lock, &Roots::open(&[checkout.folder()])?, plan, None)
}

impl fmt::Display for Applied {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changed.fmt(out)?;
        if self.conflicts.is_empty() {
            Ok(())
        } else {
            writeln!(
                out,
                "Conflicts in {}. Resolve them and continue, or abort.",
                some_of(&self.conflicts)
            )
        }
    }
}
