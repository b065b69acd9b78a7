//! Removes what a run has put into Temporal and on the git remote.

use cairn_operation::{CallContext, Error, Result};
use cairn_repo::{Roots, locked};
use cairn_runs::record::journal_of;
use cairn_sessions::{Session, SessionId};

use super::{PUBLISHED, Published, RunWorkers, following::fetched_name};
use crate::{
    endpoints::Endpoints,
    protocol::{budget_id, ref_name, workflow_id},
    server::{Server, runtime},
};

/// Stops the session's items. Results that are ready are fetched first, for a resume.
pub(super) fn withdraw(cx: &CallContext, session: &Session) -> Result<()> {
    let journal = journal_of(cx, session)?;
    let published: Published = journal.get(PUBLISHED)?.unwrap_or_default();
    if published.run.is_empty() {
        return Ok(());
    }
    let Published { run, items } = &published;
    let home = Roots::open(&[&session.home])?;
    let endpoints = cx.on_behalf(cx.connection.caller.clone(), home, true, Endpoints::of)?;
    let ids = items.iter().map(|it| workflow_id(run, it)).chain([budget_id(run)]);
    let ended =
        runtime()?.block_on(async { Server::connect(&endpoints, "run").await?.end_all(ids).await });
    // Without its ref, no worker starts an item or delivers one, even if Temporal was not reached.
    if !items.is_empty() {
        let fetched =
            endpoints.remote().fetch_own(&ref_name(run, "*"), &fetched_name(&session.id, "*"));
        fetched.map_err(Error::from).and_then(|()| delete_refs(&endpoints, run)).map_err(
            |error| {
                not_cleared(&session.id, &format!("its refs are still on the git remote: {error}"))
            },
        )?;
    }
    match ended {
        Err(why) if !items.is_empty() => {
            Err(not_cleared(&session.id, &format!("its workers may still be at work: {why}")))
        }
        _ => journal.put(PUBLISHED, &Published::default()),
    }
}

impl RunWorkers {
    /// Every item has ended, so only the budget is still in Temporal.
    pub(super) fn clear_up(&self) -> Result<()> {
        let mut published = locked(&self.published);
        let id = &self.run.id;
        self.endpoints.home().release(&[fetched_name(id, "")])?;
        if published.run.is_empty() {
            return Ok(());
        }
        // A budget that stays holds only figures, and Temporal drops it in time.
        let _ = self.runtime.block_on(self.server.end_all([budget_id(&published.run)]));
        locked(&self.charges).forget_caps();
        if !published.items.is_empty() {
            delete_refs(&self.endpoints, &published.run).map_err(|error| {
                not_cleared(id, &format!("its refs are still on the git remote: {error}"))
            })?;
        }
        *published = Published::default();
        self.journal.put(PUBLISHED, &*published)
    }
}

fn delete_refs(endpoints: &Endpoints, run: &str) -> Result<()> {
    let remote = endpoints.remote();
    let names = remote.own_refs(&ref_name(run, "*"))?;
    Ok(remote.push_own(&Vec::from_iter(names.into_iter().map(|it| (it, String::new()))))?)
}

fn not_cleared(session: &SessionId, problem: &str) -> Error {
    let problem = cairn_repo::redact(problem).0;
    Error::Refused(format!("{problem}; `cairn sessions stop {session}` tries again"))
}
