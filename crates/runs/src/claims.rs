//! Keeps two runs from taking the same piece of work.

use std::path::Path;

use cairn_host::state::{active_session, host_sessions};
use cairn_operation::{CallContext, Result};
use cairn_sessions::Status;

/// In a run's journal: the session that has taken what it had claimed.
pub(super) const SUPERSEDED: &str = ":superseded";

/// Another session that has claimed it, and is at work or waits for the user.
pub fn rival_for(cx: &CallContext, work: &Path) -> Result<Option<String>> {
    let (own, claimant) = (active_session(cx)?, cx.store()?.read(|it| it.claimant(work))?);
    let Some(other) = claimant.filter(|it| *it != own.run.id) else { return Ok(None) };
    Ok(matches!(
        host_sessions(cx)?.report(&other)?.status,
        Status::Running | Status::WaitingForInput
    )
    .then_some(other))
}

/// It has no rival. A run that had claimed it, and has halted, can no longer be resumed.
pub fn claim_work(cx: &CallContext, work: &Path) -> Result<()> {
    let (own, store) = (active_session(cx)?.run.id.clone(), cx.store()?);
    let earlier = store
        .read(|it| it.claimant(work))?
        .map(|it| host_sessions(cx).and_then(|all| Ok(all.get(&it)?)))
        .transpose()?;
    Ok(store.write(|it| {
        match earlier {
            Some(earlier) if earlier.id == own => return Ok(()),
            Some(earlier) => {
                it.release_claims(&earlier.id)?;
                it.save_run_entry(
                    &earlier.id,
                    &earlier.workflow.unwrap_or_default().id,
                    SUPERSEDED,
                    &format!("{own:?}"),
                )?;
            }
            None => {}
        }
        it.claim(work, &own)
    })?)
}
