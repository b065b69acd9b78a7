//! Previewing, applying and finishing a merge, and whose approval that takes.

use std::path::{Path, PathBuf};

use cairn_operation::{CallContext, Caller, Error, Operation, Result, TextReply, arguments::given};

use super::{
    ManageWorktree, WorktreeOp,
    reply::{WorktreeData, WorktreeReply},
};
use crate::{
    checks::check_worktree,
    sessions::questions::get_approval,
    state::{active_session, hooks, lock_worktrees},
    worktrees::{
        Worktree,
        choosing::{ask_for_merge, check_choice},
        conflicts::{abort_merge, continue_merge},
        find_worktree,
        history::{is_merged_home, unfinished_merge},
        merge::{Applied, Approval, apply_merge},
        preview::{preview_merge, preview_with_diff},
        reload_worktree, save_worktree,
    },
};

impl ManageWorktree {
    pub(super) fn preview(
        &self,
        cx: &CallContext,
        mut worktree: Worktree,
    ) -> Result<WorktreeReply> {
        let target = self.target(cx, &worktree)?;
        // A diff knows nothing of `.cairnignore`, or of which files hold secrets.
        let mut preview = if self.include_diff && cx.is_user() {
            preview_with_diff(cx, &worktree, target.as_deref())?
        } else {
            preview_merge(cx, &worktree, target.as_deref())?
        };
        if cx.is_user() {
            worktree.previewed = Some(preview.preview_id.clone());
            save_worktree(cx, &worktree)?;
        }
        preview.unfinished = unfinished_merge(cx, &worktree)?.map(|it| it.1).unwrap_or_default();
        let mut reply = TextReply::of(preview).map(WorktreeData::Preview);
        if self.include_diff && !cx.is_user() {
            reply.text +=
                "Only the user is shown the diff here; the git tool has it without secrets.\n";
        }
        Ok(reply)
    }

    /// Continues or aborts a merge that has conflicts.
    pub(super) fn finish(&self, cx: &CallContext, worktree: &Worktree) -> Result<WorktreeReply> {
        let lock = lock_worktrees(cx)?;
        let worktree = reload_worktree(cx, worktree)?;
        if unfinished_merge(cx, &worktree)?
            .is_some_and(|(target, _)| !is_own(cx, &worktree, &target))
        {
            return Err(Error::Refused(format!(
                "that merge is the user's to finish, with `cairn worktrees continue {}`",
                worktree.name
            )));
        } else if self.op == WorktreeOp::Continue {
            let summary = continue_merge(cx, worktree.clone())?;
            drop(lock);
            return Ok(TextReply::saying(
                [vec![summary], (hooks(cx)?.complete_merged)(cx, &worktree)?].concat().join("\n"),
            ));
        }
        Ok(TextReply::of(abort_merge(cx, worktree, self.discard_edits)?).map(WorktreeData::Aborted))
    }

    pub(super) fn apply(&self, cx: &CallContext, worktree: Worktree) -> Result<WorktreeReply> {
        let target = self.target(cx, &worktree)?;
        let name = worktree.name.clone();
        let mut preview = preview_merge(cx, &worktree, target.as_deref())?;
        let named = given(&self.preview_id);
        let mut only = self.only.clone();
        let approved = match &cx.connection.caller {
            _ if preview.files.is_empty() => {
                // A merge may have been cut off before its todos were completed.
                let completed = if cx.is_user() && preview.target == worktree.home {
                    (hooks(cx)?.complete_merged)(cx, &worktree)?
                } else {
                    Vec::new()
                };
                let mut reply = TextReply::of(preview).map(WorktreeData::Preview);
                reply.text.extend(completed.iter().map(|line| format!("{line}\n")));
                return Ok(reply);
            }
            Caller::User => named.or(worktree.previewed.as_deref()).ok_or_else(|| {
                Error::NeedsUser(format!(
                    "{preview}To merge that, run `cairn worktrees apply {name} --preview {}`",
                    preview.preview_id
                ))
            })?,
            _ if is_own(cx, &worktree, &preview.target) => named.unwrap_or(&preview.preview_id),
            Caller::Session { .. } => {
                let checked = check_worktree(cx, &worktree, cx.roots()?.first_folder())?;
                // A check may have written files.
                preview = preview_merge(cx, &worktree, target.as_deref())?;
                let checked = checked.in_a_sentence("in the worktree");
                let answer = ask_for_merge(cx, &worktree, &preview, checked, |it| {
                    get_approval(cx, Self::NAME, it)
                })?;
                only = answer.chosen_files().map(<[_]>::to_vec).or(only);
                &preview.preview_id
            }
            caller => {
                let _lock = lock_worktrees(cx)?;
                save_worktree(
                    cx,
                    &Worktree {
                        requested_by: Some(caller.to_string()),
                        ..find_worktree(cx, Some(&name))?
                    },
                )?;
                let text = format!(
                    "{preview}Nothing is merged yet. Only the user can do that: ask them to run `cairn worktrees apply {name} --preview {}`\n",
                    preview.preview_id
                );
                return Ok(TextReply::new(
                    text,
                    WorktreeData::Requested {
                        status: cairn_sessions::Status::WaitingForInput,
                        preview,
                    },
                ));
            }
        };
        let approval = Approval {
            preview_id: approved,
            leaves_ignored: self.without_ignored,
            only: only.as_deref(),
        };
        let mut checked = None;
        if let Some(files) = only.as_ref().filter(|_| cx.is_user() && !self.without_checks) {
            let results = check_choice(cx, &worktree, target.as_deref(), files)?;
            checked = results.with_output("with only those files");
            if let Some(text) = checked.as_ref().filter(|_| results.has_failure()) {
                return Err(Error::NeedsUser(format!(
                    "{text}\nNothing is merged yet; --no-checks merges those files all the same"
                )));
            }
        }
        let mut applied = merge_approved(cx, &worktree, target.as_deref(), approval)?;
        applied.changed.summary.extend(checked.map(|it| format!(". {}", it.trim_end_matches('.'))));
        Ok(TextReply::of(applied).map(WorktreeData::Merged))
    }

    pub(super) fn target(&self, cx: &CallContext, worktree: &Worktree) -> Result<Option<PathBuf>> {
        Ok(match given(&self.target) {
            None => None,
            Some("checkout" | "main" | "@main") => Some(worktree.home.clone()),
            Some(name) => match find_worktree(cx, Some(name))? {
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

pub(crate) fn merge_approved(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
    approval: Approval,
) -> Result<Applied> {
    let lock = lock_worktrees(cx)?;
    let mut applied = apply_merge(cx, reload_worktree(cx, worktree)?, target, approval)?;
    drop(lock);
    if is_merged_home(cx, &reload_worktree(cx, worktree)?)? {
        match (hooks(cx)?.complete_merged)(cx, worktree) {
            Ok(lines) => applied.changed.summary.extend(lines.iter().map(|it| format!(". {it}"))),
            Err(error) => applied.changed.warnings.push(format!(
                "its todos are not complete yet ({error}); merge it again to complete them"
            )),
        }
    }
    Ok(applied)
}

/// Whether the caller may merge into `target` unasked: it is the user, or that is its own worktree.
fn is_own(cx: &CallContext, worktree: &Worktree, target: &Path) -> bool {
    let works_there = || {
        active_session(cx).is_ok_and(|it| !it.is_restricted() && it.run.folder.starts_with(target))
    };
    cx.is_user() || target != worktree.home && works_there()
}
