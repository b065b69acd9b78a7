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
use cairn_repo::{Checkout, RepoPath, Roots};
use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{
    Worktree,
    conflicts::has_markers,
    history::{Merge, unfinished_merge},
    preview::{PlannedMerge, Preview, plan_merge},
    save_worktree,
};
use crate::snapshots::is_within;

/// What the user has approved.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub(crate) preview_id: &'a str,
    /// The new files that git ignores stay in the worktree.
    pub(crate) leaves_ignored: bool,
    /// The files and folders to merge, if not all.
    pub(crate) only: Option<&'a [String]>,
}

#[derive(Serialize, Deserialize)]
pub struct Applied {
    pub worktree: String,
    #[serde(flatten)]
    pub changed: Changed,
    pub conflicts: Vec<String>,
    /// Some work that could have been merged was not chosen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl<'a> Approval<'a> {
    pub fn of(preview_id: &'a str) -> Self {
        Self { preview_id, leaves_ignored: false, only: None }
    }

    pub fn only(self, only: Option<&'a [String]>) -> Self {
        Self { only, ..self }
    }

    pub(super) fn takes(&self, path: &str) -> bool {
        self.only.is_none_or(|only| only.iter().any(|it| is_within(path, it)))
    }

    /// A typo must not pass for a choice.
    pub(super) fn check_choice(&self, preview: &Preview) -> Result<()> {
        let files: Vec<&str> = preview.files.iter().map(|it| it.path.as_str()).collect();
        let is_unknown = |it: &&String| !files.iter().any(|path| is_within(path, it));
        match self.only.map(|only| (only.is_empty(), only.iter().find(is_unknown))) {
            Some((true, _)) => Err(Error::bad_call("choose at least one file to merge")),
            Some((_, Some(unknown))) => Err(Error::bad_call(format!(
                "{unknown} is not among the files of the merge, which are {}",
                some_of(&files)
            ))),
            _ => Ok(()),
        }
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
    approval.check_choice(&preview)?;
    let is_left = |path: &RepoPath| {
        !approval.takes(&path.to_string())
            || approval.leaves_ignored && sides.ignored.contains(path)
    };
    let is_partial = preview.files.iter().any(|it| !it.ignored && !approval.takes(&it.path));
    let left: Vec<_> = changes.extract_if(.., |it| is_left(&it.path)).collect();
    let steps = target.plan_changes(&changes)?;
    // The next merge starts from this tree, so what is left must be as it was before the work.
    let mut tree = sides.theirs.clone();
    if is_partial || !left.is_empty() {
        let mut back = target.changes(&sides.theirs, &sides.base)?;
        back.retain(|it| is_left(&it.path));
        tree = target.with_changes(&tree, &back)?;
    }
    let conflicts = merged.conflicts.iter().filter(|it| !is_left(it));
    let conflicts: Vec<String> = conflicts.map(|it| it.as_str().to_owned()).collect();
    let (taken, left): (Vec<_>, Vec<_>) = preview
        .files
        .iter()
        .partition(|it| approval.takes(&it.path) && !(approval.leaves_ignored && it.ignored));
    let mut reply = Changed::saying(if steps.is_empty() {
        format!("{name} changes no file")
    } else {
        format!("Merged {name}: {}", counted(taken.len(), "file"))
    });
    reply.warnings.extend(preview.reset_note());
    let unmerged: Vec<String> =
        preview.left_out.into_iter().chain(left.iter().map(|it| it.path.clone())).collect();
    if !unmerged.is_empty() {
        reply.warnings.push(format!("not merged: {}", some_of(&unmerged)));
    }
    let merge = Merge {
        is_partial,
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
    if !unmerged.is_empty() && !is_partial {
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
    Ok(Applied { worktree: name, changed, conflicts, is_partial })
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
