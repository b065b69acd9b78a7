//! Ends the lifetime of old sessions' snapshots.

use cairn_operation::{CallContext, Result, clock::KEPT_SECONDS};
use cairn_repo::Checkout;
use cairn_sessions::{RunState, Session, Status, now};

use crate::{snapshots::EXPIRING, state::host_sessions, worktrees::all_worktrees};

/// Releases the snapshots of the project's sessions that have been over for `KEPT_SECONDS`. This
/// looks at most once a day.
pub(crate) fn expire_snapshots(cx: &CallContext, checkout: &Checkout) -> Result<()> {
    let candidates = checkout.groups_due_for_review(EXPIRING, KEPT_SECONDS as u64);
    if candidates.is_empty() {
        return Ok(());
    }
    let (sessions, worktrees) = (host_sessions(cx)?, all_worktrees(cx)?);
    let is_over = |session: &Session| {
        session.updated_at < now() - KEPT_SECONDS
            && !matches!(session.status, Status::Running | Status::WaitingForInput)
            && !session.has_run(RunState::Open)
            && !session.has_run(RunState::SetAside)
            && !worktrees.iter().any(|it| Some(&it.name) == session.worktree.as_ref())
    };
    // Undoing or resuming a session needs the snapshots of all in its tree. One that is not known
    // may belong to another data folder.
    let has_expired = |id: &String| {
        let top =
            sessions.get(id).and_then(|it| sessions.get(it.ancestors.first().unwrap_or(&it.id)));
        top.and_then(|top| sessions.family(&top)).is_ok_and(|family| family.iter().all(is_over))
    };
    let expired = candidates.into_iter().filter(has_expired).map(|id| format!("{EXPIRING}/{id}"));
    Ok(checkout.release(&expired.collect::<Vec<_>>())?)
}
