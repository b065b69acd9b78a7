//! Hands the work of an attempt that failed to the next run of the same item.

use cairn_host::{
    snapshots::{checkout_of, snapshot_ref_name},
    state::{active_session, lock_worktrees},
    worktrees::{Worktree, completion::Item, project_worktrees, worktree_around},
};
use cairn_knowledge::KnowledgeBase;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Operation, Result, TextReply, Tool,
    knowledge::base_of_run,
};
use cairn_repo::FileChange;
use cairn_runs::{operations::take_over::move_work, record::journal_of_run};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::claims::claim_of;

#[derive(Deserialize, JsonSchema)]
pub struct TakeUpWork {
    #[schemars(with = "Value")]
    item: Item,
}

#[derive(Default, Serialize)]
pub struct TakenUp {
    is_taken_up: bool,
    /// In the user's checkout, the files as they would be without the failed work.
    before: Option<String>,
}

/// What a failed attempt has left in the user's checkout. It is stored in the run's journal.
#[derive(Serialize, Deserialize)]
pub(super) struct FailedInPlace {
    pub(super) before: String,
    pub(super) after: String,
    pub(super) files: Vec<String>,
    pub(super) evidence: String,
}

impl Tool for TakeUpWork {
    const DESCRIPTION: &'static str = "Says whether the work of an earlier run that failed at the item `is_taken_up`, and in `text` how it failed. Work in a worktree moves into this worktree. For work in the user's checkout, `before` is the tree without it.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for TakeUpWork {
    const NAME: &'static str = "take_up_work";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<TakenUp>;

    fn run(self, cx: &CallContext) -> Result<TextReply<TakenUp>> {
        let _guard = lock_worktrees(cx)?;
        let base = &base_of_run(cx)?;
        let Some(own) = worktree_around(cx, cx.roots()?.first_folder())? else {
            return take_up_in_place(cx, base, &self.item);
        };
        let failed = match failed_worktree(cx, base, &self.item)? {
            // The step was cut off after the move.
            Some(earlier) if own.name == earlier.name => own.failed,
            Some(earlier) if move_work(cx, &earlier, &own)? => earlier.failed,
            _ => None,
        };
        let taken = TakenUp { is_taken_up: failed.is_some(), before: None };
        Ok(TextReply::new(failed.unwrap_or_default().evidence, taken))
    }
}

/// The newest worktree in which work on `item` has failed.
pub(super) fn failed_worktree(
    cx: &CallContext,
    base: &KnowledgeBase,
    item: &Item,
) -> Result<Option<Worktree>> {
    let is_its = |it: &Worktree| {
        it.folder.exists() && it.failed.as_ref().is_some_and(|failed| failed.is_of(base, item))
    };
    Ok(project_worktrees(cx)?.into_iter().filter(is_its).max_by_key(|it| it.created_at))
}

/// Stores what an attempt has left in the user's checkout, or with `None` that it has succeeded.
pub(super) fn note_attempt_in_place(
    cx: &CallContext,
    base: &KnowledgeBase,
    item: &Item,
    failed: Option<FailedInPlace>,
) -> Result<()> {
    journal_of_run(cx)?.put(&journal_key(base, item), &failed)
}

fn take_up_in_place(
    cx: &CallContext,
    base: &KnowledgeBase,
    item: &Item,
) -> Result<TextReply<TakenUp>> {
    let stored = journal_of_run(cx)?.latest_of_any_run(&journal_key(base, item))?;
    let Some(Some(FailedInPlace { before, after, files, evidence })) = stored else {
        return Ok(TextReply::new("", TakenUp::default()));
    };
    let checkout = checkout_of(cx, cx.roots()?)?;
    let now = checkout.snapshot()?.tree;
    // A file that the user has edited or restored since is theirs again.
    let edited = checkout.changes(&after, &now)?;
    let mut left = checkout.changes(&before, &after)?;
    left.retain(|it| {
        files.contains(&it.path.to_string()) && edited.iter().all(|other| other.path != it.path)
    });
    if left.is_empty() {
        return Ok(TextReply::new("", TakenUp::default()));
    }
    let before =
        checkout.with_changes(&now, &Vec::from_iter(left.iter().map(FileChange::inverse)))?;
    checkout.keep(&snapshot_ref_name(&active_session(cx)?.run.id), &[&before])?;
    Ok(TextReply::new(evidence, TakenUp { is_taken_up: true, before: Some(before) }))
}

fn journal_key(base: &KnowledgeBase, item: &Item) -> String {
    format!(":in-place:{}", claim_of(base, item).display())
}
