//! Keeps two runs from taking the same piece of work.

use std::path::Path;

use cairn_host::state::{active_session, hooks, host_sessions};
use cairn_operation::{CallContext, Result, logging::log_failure};
use cairn_sessions::{SessionId, Status};

/// The journal key for the session that has taken over a run's work.
pub(super) const SUPERSEDED: &str = ":superseded";

/// Another session that has claimed `work`, and is running or waiting for the user.
pub fn rival_for(cx: &CallContext, work: &Path) -> Result<Option<SessionId>> {
    let own = active_session(cx)?;
    let claimant = cx.store()?.read(|it| it.claimant(work))?;
    let Some(other) = claimant.map(SessionId::new).filter(|it| *it != own.run.id) else {
        return Ok(None);
    };
    let status = host_sessions(cx)?.report(&other)?.status;
    Ok(matches!(status, Status::Running | Status::WaitingForInput).then_some(other))
}

/// The caller has made sure that there is no rival. A halted run that had claimed `work` can no
/// longer be resumed.
pub fn claim_work(cx: &CallContext, work: &Path) -> Result<()> {
    let own = active_session(cx)?.run.id.clone();
    let store = cx.store()?;
    let earlier = match store.read(|it| it.claimant(work))? {
        Some(id) => Some(host_sessions(cx)?.get(&id)?),
        None => None,
    };
    if let Some(earlier) = earlier.as_ref().filter(|it| it.id != own) {
        let withdrawn = hooks(cx)?.workflows.withdraw(cx, earlier);
        log_failure("take back the remote items of a run that is superseded", withdrawn);
    }
    Ok(store.write(|transaction| {
        if let Some(earlier) = earlier {
            if earlier.id == own {
                return Ok(());
            }
            let run = earlier.workflow.unwrap_or_default().id;
            transaction.release_claims(&earlier.id)?;
            transaction.save_run_entry(&earlier.id, &run, SUPERSEDED, &format!("{own:?}"))?;
        }
        transaction.claim(work, &own)
    })?)
}
