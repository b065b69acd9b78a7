//! Moves the work of an attempt that failed in one worktree to the worktree of the next attempt.

use cairn_host::{
    state::lock_worktrees,
    worktrees::{
        Worktree, find_worktree,
        merge::{Approval, apply_merge},
        preview::preview_merge,
        reload_worktree,
        removing::discard_worktree,
        save_worktree, worktree_around,
    },
};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct TakeOverWorktree {
    /// The worktree of an item that has failed
    name: String,
}

#[derive(Serialize)]
pub struct TakenOver {
    is_moved: bool,
}

impl Tool for TakeOverWorktree {
    const DESCRIPTION: &'static str = "Moves the work in another item's worktree into this one, unless it conflicts, and says whether it `is_moved`.";
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for TakeOverWorktree {
    const NAME: &'static str = "take_over_worktree";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = TextReply<TakenOver>;

    fn run(self, cx: &CallContext) -> Result<TextReply<TakenOver>> {
        let _guard = lock_worktrees(cx)?;
        let from = find_worktree(cx, Some(&self.name))?;
        // Items of one run are made from the run's own worktree, and nothing of the user's is.
        let is_sibling = |it: &Worktree| {
            it.name != from.name && it.origin == from.origin && it.origin != it.home
        };
        let own = worktree_around(cx, cx.roots()?.first_folder())?.filter(is_sibling);
        let own = own.ok_or(Error::Refused(format!(
            "{} is not the worktree of another item of this run",
            from.name
        )))?;
        Ok(TextReply::new("", TakenOver { is_moved: move_work(cx, &from, &own)? }))
    }
}

/// Returns false, and changes nothing, if the code has moved on so far that the work conflicts.
pub fn move_work(cx: &CallContext, from: &Worktree, to: &Worktree) -> Result<bool> {
    let target = Some(to.folder.as_path());
    let preview = preview_merge(cx, from, target)?;
    if preview.has_conflicts() {
        return Ok(false);
    }
    apply_merge(cx, from.clone(), target, Approval::of(&preview.preview_id))?;
    save_worktree(cx, &Worktree { failed: from.failed.clone(), ..reload_worktree(cx, to)? })?;
    let from = Worktree { failed: None, ..reload_worktree(cx, from)? };
    save_worktree(cx, &from)?;
    if preview_merge(cx, &from, target)?.unmerged().is_empty() {
        discard_worktree(cx, &from)?;
    }
    Ok(true)
}
