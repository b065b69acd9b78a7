//! What a session's report says of oversight, from both ends of its links.

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{Link, Overseer};
use crate::{Interaction, Report, Responder, Result, Session, SessionId, Sessions};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OversightSummary {
    pub is_overseer: bool,
    pub oversees: Vec<SessionId>,
    pub overseen_by: Vec<SessionId>,
    /// The session's name as a lane.
    pub lane: Option<String>,
    /// The updates from overseen sessions that this one has yet to handle.
    pub pending_updates: u64,
    /// This session's own updates that an overseer has yet to handle.
    pub new_updates: u64,
    /// How many sessions are running work that this one gave them.
    pub at_work: usize,
    /// The session is idle, and news of those sessions will wake it.
    pub expects_more: bool,
    /// What those sessions have spent.
    pub delegated_tokens: usize,
}

impl Report {
    pub fn is_overseer(&self) -> bool {
        self.oversight.as_ref().is_some_and(|it| it.is_overseer)
    }

    pub fn expects_more(&self) -> bool {
        self.oversight.as_ref().is_some_and(|it| it.expects_more)
    }

    /// Short notes for a list of sessions.
    pub fn oversight_notes(&self) -> Vec<String> {
        let summary = self.oversight.clone().unwrap_or_default();
        let above = summary.overseen_by.iter().map(|id| {
            if self.made_by.as_ref() == Some(id) && summary.lane.is_some() {
                format!("lane of {id}")
            } else {
                format!("overseen by {id}")
            }
        });
        let own = [
            summary.is_overseer.then(|| "overseer".to_owned()),
            self.is_retired.then(|| "retired".to_owned()),
            (summary.at_work > 0).then(|| format!("{} at work for it", summary.at_work)),
            (summary.pending_updates > 0)
                .then(|| format!("pending updates: {}", summary.pending_updates)),
            (summary.new_updates > 0).then(|| "new".to_owned()),
        ];
        above.chain(own.into_iter().flatten()).chain(self.shelving.notes()).collect()
    }
}

impl Sessions {
    pub(crate) fn oversight_summary(
        &self,
        tx: &Transaction,
        id: &SessionId,
    ) -> Result<Option<OversightSummary>> {
        let overseer = Overseer::load(tx, id)?;
        let incoming = Link::to(tx, id)?;
        let outgoing = if overseer.is_some() { Link::from(tx, id)? } else { Vec::new() };
        let overseer = overseer.unwrap_or_default();
        if !overseer.is_on && incoming.is_empty() && outgoing.is_empty() {
            return Ok(None);
        }
        let mut at_work = 0;
        let mut has_more = false;
        for link in &outgoing {
            let is_at_work = self.is_running_for(tx, link)?;
            at_work += usize::from(is_at_work);
            has_more |=
                is_at_work && overseer.is_woken_by(link) || overseer.wake_time(link).is_some();
        }
        Ok(Some(OversightSummary {
            is_overseer: overseer.is_on,
            lane: incoming.iter().find_map(|it| it.lane.clone()),
            pending_updates: outgoing.iter().map(Link::new_updates).sum(),
            new_updates: incoming.iter().map(Link::new_updates).max().unwrap_or(0),
            oversees: outgoing.into_iter().map(|it| it.target).collect(),
            overseen_by: incoming.into_iter().map(|it| it.overseer).collect(),
            at_work,
            expects_more: has_more && self.can_be_woken(tx, &overseer)?,
            delegated_tokens: overseer.delegated_tokens,
        }))
    }

    /// Returns the questions of the overseer's lanes that it may not answer, or is not about to. So
    /// the user needs to attend only the overseer.
    pub(crate) fn surfaced_by_lanes(
        &self,
        tx: &Transaction,
        id: &SessionId,
    ) -> Result<Vec<Interaction>> {
        let Some(overseer) = Overseer::load(tx, id)?.filter(|it| it.is_on) else {
            return Ok(Vec::new());
        };
        let mut surfaced = Vec::new();
        let can_be_woken = self.can_be_woken(tx, &overseer)?;
        for link in Link::from(tx, id)?.into_iter().filter(|it| it.lane.is_some()) {
            let is_attended =
                self.run_of(id).is_some() || can_be_woken && overseer.wakes_soon_for(&link);
            let own = self.surfaced(tx, &Session::load(tx, &link.target)?)?;
            let is_left =
                |it: &Interaction| !is_attended || it.request.allowed_by() > Responder::Overseer;
            surfaced.extend(own.into_iter().filter(is_left));
            surfaced.extend(self.surfaced_by_lanes(tx, &link.target)?);
        }
        Ok(surfaced)
    }

    fn is_running_for(&self, tx: &Transaction, link: &Link) -> Result<bool> {
        Ok(match (self.run_of(&link.target), &link.lane) {
            (Some(_), Some(_)) => true,
            (Some(_), None) => {
                let target = Session::load(tx, &link.target)?;
                target.backing.overseers.contains(&link.overseer)
                    && self.surfaced(tx, &target)?.is_empty()
            }
            (None, Some(_)) => {
                self.oversight_summary(tx, &link.target)?.is_some_and(|it| it.expects_more)
            }
            (None, None) => false,
        })
    }
}
