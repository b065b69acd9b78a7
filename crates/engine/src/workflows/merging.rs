//! The worktrees of a run's steps. Their work goes into the run's own worktrees unasked, and into
//! the user's checkout only with their approval.

use cairn_sessions::Answer;
use serde_json::{Value, json};

use super::executor::StepExecutor;
use crate::{
    CallContext, Error, NewWorktree, Result, Worktree,
    engine::random_id,
    hosting::locked,
    notes::some_of,
    worktrees::{Approval, Preview},
};

const MAX_TOPIC_BYTES: usize = 24;

impl StepExecutor<'_> {
    pub(super) fn open_worktree(
        &self,
        scope: &CallContext,
        id: &str,
        topic: &str,
    ) -> Result<String> {
        scope.check_role(cairn_sessions::Role::Engineer)?;
        let topic = cairn_workflows::slug(cairn_repo::truncate(topic, MAX_TOPIC_BYTES));
        let name = self
            .journal
            .once(&format!("{id}:name"), || Ok(format!("{topic}-{}", random_id(3)?)))?;
        let _one_at_a_time = locked(&self.merging);
        // An attempt that was cut off has left one that nothing has worked in.
        if let Ok(half_made) = scope.worktree(Some(&name)) {
            scope.discard_worktree(&half_made)?;
        }
        Ok(scope
            .create_named_worktree(scope.roots()?.first_folder(), name, NewWorktree::default())?
            .name)
    }

    pub(super) fn merge(&self, scope: &CallContext, name: &str) -> Result<Value> {
        let _one_at_a_time = locked(&self.merging);
        // The user may have merged and removed it while the run waited.
        let Ok(worktree) = scope.worktree(Some(name)) else {
            return Ok(json!({ "merged": false }));
        };
        self.merge_in_turn(scope, name, worktree, None)
    }

    /// The caller holds `merging`, and has done so since it made any `preview`.
    fn merge_in_turn(
        &self,
        scope: &CallContext,
        name: &str,
        worktree: Worktree,
        preview: Option<Preview>,
    ) -> Result<Value> {
        if let Some((_, conflicts)) = scope.unfinished_merge(&worktree)? {
            return Ok(json!({ "merged": true, "conflicts": conflicts }));
        }
        let preview = preview.map_or_else(|| scope.preview_merge(&worktree, None), Ok)?;
        let unresolved = worktree.unresolved();
        if !unresolved.is_empty() {
            return Ok(json!({ "unresolved": unresolved }));
        } else if preview.files.is_empty() {
            return Ok(json!({ "merged": true }));
        } else if preview.target == worktree.home {
            let request = preview.request();
            // One that was asked about before a restart may no longer be the merge that there is.
            self.run.withdraw_questions_but(name, &request)?;
            if let Answer::Refused(_) = scope.ask(name, &request)? {
                return Ok(json!({ "merged": false }));
            }
        } else if preview.has_conflicts() {
            return Ok(json!({ "unresolved": scope.catch_up(worktree)? }));
        }
        let _turn = scope.worktree_turn()?;
        let worktree = scope.worktree(Some(name))?;
        if scope.preview_merge(&worktree, None)?.files.is_empty() {
            return Ok(json!({ "merged": true }));
        }
        let applied = scope.apply_merge(worktree, None, Approval::of(&preview.preview_id))?;
        applied.changed.warnings.iter().for_each(|it| self.run.warn(it));
        Ok(
            json!({ "merged": true, "conflicts": applied.conflicts, "left_out": preview.left_out, "change_id": applied.changed.change_id }),
        )
    }

    pub(super) fn catch_up(&self, scope: &CallContext, name: &str) -> Result<Value> {
        let _one_at_a_time = locked(&self.merging);
        let (worktree, tree) =
            (scope.worktree(Some(name))?, scope.checkout(scope.roots()?)?.snapshot()?.tree);
        let unresolved = match worktree.unresolved() {
            none if none.is_empty() => scope.catch_up(worktree)?,
            paths => paths.into_iter().cloned().collect(),
        };
        Ok(if unresolved.is_empty() {
            json!({ "tree": tree })
        } else {
            json!({ "unresolved": unresolved })
        })
    }

    /// In a worktree, each landing is a commit, so that its branch tells the items apart.
    pub(super) fn land(
        &self,
        scope: &CallContext,
        name: &str,
        tree: &str,
        message: &str,
    ) -> Result<Value> {
        let target = scope.checkout(scope.roots()?)?;
        if target.snapshot()?.tree != tree {
            return Ok(json!({ "is_behind": true }));
        }
        let one_at_a_time = locked(&self.merging);
        let worktree = scope.worktree(Some(name))?;
        let preview = scope.preview_merge(&worktree, None)?;
        // A command may well have changed the worktree's copy of a database, which is no part of the work.
        let written = scope.written_through_cairn(&worktree)?;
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
        let merge = self.merge_in_turn(scope, name, worktree, Some(preview))?;
        drop(one_at_a_time);
        if let Some(own) =
            scope.worktree_around(target.folder())?.filter(|_| merge["merged"] == true)
        {
            let landed = target.commit_changes(tree, &target.snapshot()?.tree, message)?;
            scope.save_worktree(&Worktree { landed: Some(landed), ..own })?;
        }
        Ok(merge)
    }

    /// Only if nothing would be lost with it.
    pub(super) fn close_worktree(&self, scope: &CallContext, name: &str) -> Result<()> {
        let _one_at_a_time = locked(&self.merging);
        let Ok(worktree) = scope.worktree(Some(name)) else { return Ok(()) };
        // Its removal may have been cut off.
        if worktree.is_incomplete
            || scope.unfinished_merge(&worktree)?.is_none()
                && scope.preview_merge(&worktree, None)?.unmerged().is_empty()
        {
            scope.discard_worktree(&worktree)?;
        }
        Ok(())
    }
}
