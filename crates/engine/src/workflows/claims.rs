//! Keeps two runs from taking the same piece of work.

use std::path::Path;

use cairn_sessions::Status;

use crate::{CallContext, Result};

/// In a run's journal: the session that has taken what it had claimed.
pub(super) const SUPERSEDED: &str = ":superseded";

impl CallContext<'_> {
    /// Another session that has claimed it, and is at work or waits for the user.
    pub(crate) fn rival_for(&self, work: &Path) -> Result<Option<String>> {
        let (own, claimant) = (self.working()?, self.store()?.read(|it| it.claimant(work))?);
        let Some(other) = claimant.filter(|it| *it != own.run.id) else { return Ok(None) };
        Ok(matches!(
            self.sessions()?.report(&other)?.status,
            Status::Running | Status::WaitingForInput
        )
        .then_some(other))
    }

    /// It has no rival. A run that had claimed it, and has halted, can no longer be resumed.
    pub(crate) fn claim(&self, work: &Path) -> Result<()> {
        let (own, store) = (self.working()?.run.id.clone(), self.store()?);
        let earlier = store
            .read(|it| it.claimant(work))?
            .map(|it| self.sessions().and_then(|all| Ok(all.get(&it)?)))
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
}
