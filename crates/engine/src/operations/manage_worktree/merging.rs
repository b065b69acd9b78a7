//! Previewing, applying and finishing a merge, and whose approval that takes.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{ManageWorktree, Op};
use crate::{
    CallContext, Caller, Error, Operation, Result, Worktree, arguments::given, worded::Worded,
    worktrees::Approval,
};

impl ManageWorktree {
    pub(super) fn preview(&self, scope: &CallContext, mut worktree: Worktree) -> Result<Worded> {
        let target = self.target(scope, &worktree)?;
        // A diff knows nothing of `.cairnignore`, or of which files hold secrets.
        let preview = match self.include_diff && scope.is_user() {
            true => scope.preview_with_diff(&worktree, target.as_deref())?,
            false => scope.preview_merge(&worktree, target.as_deref())?,
        };
        if scope.is_user() {
            worktree.previewed = Some(preview.preview_id.clone());
            scope.save_worktree(&worktree)?;
        }
        let mut reply = Worded::of(preview)?;
        if self.include_diff && !scope.is_user() {
            reply.text +=
                "Only the user is shown the diff here; the git tool has it without secrets.\n";
        }
        Ok(reply)
    }

    /// Continues or aborts a merge that has conflicts.
    pub(super) fn finish(&self, scope: &CallContext, worktree: &Worktree) -> Result<Worded> {
        let turn = scope.worktree_turn()?;
        let worktree = scope.reloaded(worktree)?;
        if scope
            .unfinished_merge(&worktree)?
            .is_some_and(|(target, _)| !is_own(scope, &worktree, &target))
        {
            return Err(Error::Refused(format!(
                "that merge is the user's to finish, with `cairn worktrees continue {}`",
                worktree.name
            )));
        } else if self.op == Op::Continue {
            let summary = scope.continue_merge(worktree.clone())?;
            drop(turn);
            return Ok(Worded::saying(
                [vec![summary], scope.complete_merged(&worktree)?].concat().join("\n"),
            ));
        }
        Worded::of(scope.abort_merge(worktree, self.discard_edits)?)
    }

    pub(super) fn apply(&self, scope: &CallContext, worktree: Worktree) -> Result<Worded> {
        let (target, name) = (self.target(scope, &worktree)?, worktree.name.clone());
        let preview = scope.preview_merge(&worktree, target.as_deref())?;
        let named = given(&self.preview_id);
        let approved = match &scope.connection.caller {
            _ if preview.files.is_empty() => {
                // A merge may have been cut off before its todos were completed.
                let completed = if scope.is_user() && preview.target == worktree.home {
                    scope.complete_merged(&worktree)?
                } else {
                    Vec::new()
                };
                let mut reply = Worded::of(preview)?;
                completed.iter().for_each(|line| reply.text += &format!("{line}\n"));
                return Ok(reply);
            }
            Caller::User => named.or(worktree.previewed.as_deref()).ok_or_else(|| {
                Error::NeedsUser(format!(
                    "{preview}To merge that, run `cairn worktrees apply {name} --preview {}`",
                    preview.preview_id
                ))
            })?,
            _ if is_own(scope, &worktree, &preview.target) => named.unwrap_or(&preview.preview_id),
            Caller::Session { .. } => {
                scope.get_approval(Self::NAME, preview.request())?;
                &preview.preview_id
            }
            caller => {
                let _turn = scope.worktree_turn()?;
                scope.save_worktree(&Worktree {
                    requested_by: Some(caller.to_string()),
                    ..scope.worktree(Some(&name))?
                })?;
                let text = format!(
                    "{preview}Nothing is merged yet. Only the user can do that: ask them to run `cairn worktrees apply {name} --preview {}`\n",
                    preview.preview_id
                );
                return Ok(Worded {
                    text,
                    json: json!({ "status": "waiting_for_input", "preview": preview }),
                });
            }
        };
        let approval = Approval { preview_id: approved, leaves_ignored: self.without_ignored };
        scope.merge_approved(&worktree, target.as_deref(), approval)
    }

    fn target(&self, scope: &CallContext, worktree: &Worktree) -> Result<Option<PathBuf>> {
        Ok(match given(&self.target) {
            None => None,
            Some("checkout" | "main" | "@main") => Some(worktree.home.clone()),
            Some(name) => match scope.worktree(Some(name))? {
                other if other.home == worktree.home => Some(other.folder),
                other => {
                    return Err(Error::Refused(format!(
                        "{} is a worktree of another project",
                        other.name
                    )));
                }
            },
        })
    }
}

impl CallContext<'_> {
    pub(crate) fn merge_approved(
        &self,
        worktree: &Worktree,
        target: Option<&Path>,
        approval: Approval,
    ) -> Result<Worded> {
        let turn = self.worktree_turn()?;
        let mut applied = self.apply_merge(self.reloaded(worktree)?, target, approval)?;
        drop(turn);
        if self.is_merged_home(&self.reloaded(worktree)?)? {
            match self.complete_merged(worktree) {
                Ok(lines) => {
                    lines.iter().for_each(|it| applied.changed.summary += &format!(". {it}"))
                }
                Err(error) => applied.changed.warnings.push(format!(
                    "its todos are not complete yet ({error}); merge it again to complete them"
                )),
            }
        }
        Worded::of(applied)
    }
}

/// Whether the caller may merge into `target` unasked: it is the user, or that is its own worktree.
fn is_own(scope: &CallContext, worktree: &Worktree, target: &Path) -> bool {
    let works_there =
        || scope.working().is_ok_and(|it| !it.is_restricted() && it.run.folder.starts_with(target));
    scope.is_user() || target != worktree.home && works_there()
}
