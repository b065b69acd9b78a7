//! The worktrees of a run's steps. Their work goes into the run's own worktrees unasked, and into
//! the user's checkout only with their approval.

use cairn_host::{
    sessions::{access::check_role, questions::ask_and_wait},
    snapshots::checkout_of,
    state::lock_worktrees,
    worktrees::{
        NewWorktree, Worktree,
        choosing::ask_for_merge,
        create::create_named_worktree,
        find_worktree,
        history::unfinished_merge,
        merge::{Approval, apply_merge, catch_up_worktree},
        preview::{Preview, preview_merge},
        removing::discard_worktree,
        save_worktree,
        tools::written_through_cairn,
        worktree_around,
    },
};
use cairn_operation::{CallContext, Error, Result, ids::random_id, notes::some_of};
use cairn_repo::locked;
use cairn_sessions::Answer;
use cairn_workflows::{AppliedMerge, MergeResult};

use super::StepExecutor;

const MAX_TOPIC_BYTES: usize = 24;

impl StepExecutor<'_> {
    pub(super) fn open_worktree(&self, cx: &CallContext, id: &str, topic: &str) -> Result<String> {
        Ok(self.open_worktree_as(cx, id, topic, NewWorktree::default())?.name)
    }

    pub(super) fn open_worktree_as(
        &self,
        cx: &CallContext,
        id: &str,
        topic: &str,
        wanted: NewWorktree,
    ) -> Result<Worktree> {
        check_role(cx, cairn_sessions::Role::Engineer)?;
        let topic = cairn_workflows::slug(cairn_repo::truncate(topic, MAX_TOPIC_BYTES));
        let name = self
            .journal
            .once(&format!("{id}:name"), || Ok(format!("{topic}-{}", random_id(3)?)))?;
        let _guard = locked(&self.merging);
        // An attempt that was cut off may have left a worktree, in which nothing has worked.
        if let Ok(half_made) = find_worktree(cx, Some(&name)) {
            discard_worktree(cx, &half_made)?;
        }
        create_named_worktree(cx, cx.roots()?.first_folder(), name, wanted)
    }

    pub(super) fn merge(&self, cx: &CallContext, name: &str) -> Result<MergeResult> {
        let _guard = locked(&self.merging);
        // The user may have merged and removed it while the run waited.
        let Ok(worktree) = find_worktree(cx, Some(name)) else {
            return Ok(MergeResult::settled(false));
        };
        self.merge_locked(cx, name, worktree, None)
    }

    /// The caller holds `merging`, and has done so since it made any `preview`.
    fn merge_locked(
        &self,
        cx: &CallContext,
        name: &str,
        worktree: Worktree,
        preview: Option<Preview>,
    ) -> Result<MergeResult> {
        if let Some((_, conflicts)) = unfinished_merge(cx, &worktree)? {
            let conflicts = Some(conflicts);
            return Ok(MergeResult::Settled { merged: true, conflicts, applied: None });
        }
        let mut only = None;
        let preview = preview.map_or_else(|| preview_merge(cx, &worktree, None), Ok)?;
        let unresolved = worktree.unresolved();
        if !unresolved.is_empty() {
            return Ok(MergeResult::Unresolved {
                unresolved: unresolved.into_iter().cloned().collect(),
            });
        } else if preview.files.is_empty() {
            return Ok(MergeResult::settled(true));
        } else if preview.target == worktree.home {
            let ask = |request| {
                // A merge that was asked about before a restart may have changed since.
                self.run.withdraw_questions_but(name, &request)?;
                ask_and_wait(cx, name, &request)
            };
            match ask_for_merge(cx, &worktree, &preview, None, ask)? {
                Answer::Refused(_) => return Ok(MergeResult::settled(false)),
                Answer::AllowedFiles(files) => only = Some(files),
                _ => {}
            }
        } else if preview.has_conflicts() {
            return Ok(MergeResult::Unresolved { unresolved: catch_up_worktree(cx, worktree)? });
        }
        let _worktrees_guard = lock_worktrees(cx)?;
        let worktree = find_worktree(cx, Some(name))?;
        if preview_merge(cx, &worktree, None)?.files.is_empty() {
            return Ok(MergeResult::settled(true));
        }
        let approval = Approval::of(&preview.preview_id).only(only.as_deref());
        let applied = apply_merge(cx, worktree, None, approval)?;
        for warning in &applied.changed.warnings {
            self.run.warn(warning);
        }
        Ok(MergeResult::Settled {
            merged: !applied.is_partial,
            conflicts: Some(applied.conflicts),
            applied: Some(AppliedMerge {
                left_out: preview.left_out,
                change_id: applied.changed.change_id,
            }),
        })
    }

    pub(super) fn catch_up(&self, cx: &CallContext, name: &str) -> Result<MergeResult> {
        let _guard = locked(&self.merging);
        let worktree = find_worktree(cx, Some(name))?;
        let tree = checkout_of(cx, cx.roots()?)?.snapshot()?.tree;
        let unresolved = match worktree.unresolved() {
            none if none.is_empty() => catch_up_worktree(cx, worktree)?,
            paths => paths.into_iter().cloned().collect(),
        };
        Ok(if unresolved.is_empty() {
            MergeResult::CaughtUp { tree }
        } else {
            MergeResult::Unresolved { unresolved }
        })
    }

    /// In a worktree, each landing is a commit, so that its branch tells the items apart.
    pub(super) fn land(
        &self,
        cx: &CallContext,
        name: &str,
        tree: &str,
        message: &str,
    ) -> Result<MergeResult> {
        let target = checkout_of(cx, cx.roots()?)?;
        if target.snapshot()?.tree != tree {
            return Ok(MergeResult::Behind { is_behind: true });
        }
        let guard = locked(&self.merging);
        let worktree = find_worktree(cx, Some(name))?;
        let preview = preview_merge(cx, &worktree, None)?;
        // A command may have changed the worktree's copy of a database, which is not the work.
        let written = written_through_cairn(cx, &worktree)?;
        let mut stranded = preview.left_out.clone();
        stranded.retain(|it| {
            !preview.ignored_left_out.contains(it) || written.contains(&worktree.folder.join(it))
        });
        if !stranded.is_empty() {
            return Err(Error::Refused(format!(
                "no merge can take its work on {}, which git cannot hold, or ignores and you have too; do it in place",
                some_of(&stranded)
            )));
        }
        let merge = self.merge_locked(cx, name, worktree, Some(preview))?;
        drop(guard);
        if let Some(own) = worktree_around(cx, target.folder())?
            && merge.is_merged()
        {
            let landed = target.commit_changes(tree, &target.snapshot()?.tree, message)?;
            save_worktree(cx, &Worktree { landed: Some(landed), ..own })?;
        }
        Ok(merge)
    }

    /// Removes the worktree, unless work would be lost with it.
    pub(super) fn close_worktree(&self, cx: &CallContext, name: &str) -> Result<()> {
        let _guard = locked(&self.merging);
        let Ok(worktree) = find_worktree(cx, Some(name)) else { return Ok(()) };
        // An earlier removal may have been cut off.
        if worktree.is_incomplete
            || unfinished_merge(cx, &worktree)?.is_none()
                && preview_merge(cx, &worktree, None)?.unmerged().is_empty()
        {
            discard_worktree(cx, &worktree)?;
        }
        Ok(())
    }
}
