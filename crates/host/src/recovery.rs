//! Repairs stored state after a crash, and after a project has been renamed.

use std::{path::Path, sync::Arc};

use cairn_operation::{CallContext, Engine, Result, logging::log_failure};
use cairn_repo::{
    Rewrite, Roots, apply_steps, common_git_folder, folder_identity, git_folder, rebase_path,
    remove_staged,
};
use cairn_store::{Change, ChangeState};

use crate::{
    snapshots::{checkout_with, snapshot_ref_name},
    state::with_own_context,
    worktrees::{all_worktrees, save_worktree},
};
use cairn_sessions::SessionId;

/// Runs before any session does. A change that cannot be repaired stays listed for `cairn undo`.
pub(crate) fn recover(engine: &Arc<Engine>) -> Result<()> {
    with_own_context(engine, "recovery", |cx| {
        take_back_cut_off_changes(cx)?;
        finish_cut_off_writes(cx, None)
    })
}

/// Closes the records of commands whose end was never seen, for one session or for all, so that
/// later changes do not count as theirs.
pub(crate) fn finish_cut_off_writes(cx: &CallContext, session: Option<&SessionId>) -> Result<()> {
    let writes = cx.store()?.read(|tx| tx.unfinished_writes())?;
    for write in writes.iter().filter(|it| session.is_none_or(|id| it.session == id.as_str())) {
        let before = write.before.as_deref().unwrap_or_default();
        let finish = || -> Result<()> {
            let Some(checkout) = checkout_with(cx, &write.folder, before)? else {
                return Ok(());
            };
            let after = checkout.snapshot()?.tree;
            checkout
                .keep(&snapshot_ref_name(&SessionId::new(&write.session)), &[before, &after])?;
            Ok(cx.store()?.write(|tx| tx.finish_write(write.id, &after))?)
        };
        // The command's folder may be gone.
        log_failure("record a command that was cut off", finish());
    }
    Ok(())
}

fn take_back_cut_off_changes(cx: &CallContext) -> Result<()> {
    let store = cx.store()?;
    if store.read(|tx| tx.pending_changes())?.is_empty() {
        return Ok(());
    }
    // With this lock, a change that is pending is not being made.
    let _lock = cx.connection.engine.lock_edits()?;
    for Change { id, details, .. } in store.read(|tx| tx.pending_changes())? {
        let steps = store.read(|tx| tx.steps(id))?;
        for step in &steps {
            remove_staged(step.path());
        }
        if details.is_atomic && details.roots.iter().all(|it| it.is_dir()) {
            // The undo is tried only once, since the same files may be merged again afterwards.
            let is_undone =
                Rewrite::taking_back(&steps).is_ok_and(|it| apply_steps(&it.into_steps()).is_ok());
            store.write_durably(|tx| {
                if is_undone {
                    tx.set_change_state(id, ChangeState::Undone)
                } else {
                    tx.leave_pending(id)
                }
            })?;
        }
    }
    Ok(())
}

/// If the repository around `folder` used to be elsewhere, its sessions, worktrees and changes
/// follow it here.
pub(crate) fn follow_project(cx: &CallContext, folder: &Path) -> Result<()> {
    let Some(common) = folder.ancestors().find_map(git_folder).map(|it| common_git_folder(&it))
    else {
        return Ok(());
    };
    let Some(top) = common.parent() else { return Ok(()) };
    if !common.ends_with(".git") {
        return Ok(());
    }
    let store = cx.store()?;
    let identity = folder_identity(&common);
    let known =
        identity.as_ref().map(|id| store.read(|tx| tx.project_top(id))).transpose()?.flatten();
    // One folder may be mounted in two places.
    if known.as_ref().is_some_and(|it| it == top || folder_identity(&it.join(".git")) == identity) {
        return Ok(());
    }
    // A move to another disk leaves only git's list of worktrees to go by. A copy of the
    // repository has that list too, but the first is then still there.
    let mut lost = all_worktrees(cx)?;
    lost.retain(|it| git_folder(&it.home).is_none() || Some(&it.home) == known.as_ref());
    let checkout = lost.first().and_then(|_| Roots::open(&[top]).and_then(|it| it.checkout()).ok());
    lost.retain(|it| checkout.as_ref().is_some_and(|checkout| checkout.has_worktree(&it.folder)));
    if let Some(checkout) = &checkout {
        for worktree in &lost {
            checkout.repair_worktree(&worktree.folder)?;
        }
    }
    if let Some(old) = known.or(lost.first().map(|it| it.home.clone())) {
        store.write_durably(|tx| tx.move_project(&old, top))?;
        for mut worktree in all_worktrees(cx)?.into_iter().filter(|it| it.home.starts_with(&old)) {
            worktree.change_paths(|it| rebase_path(it, &old, top));
            save_worktree(cx, &worktree)?;
        }
    }
    Ok(identity.map_or(Ok(()), |id| store.write(|tx| tx.save_project(&id, top)))?)
}
