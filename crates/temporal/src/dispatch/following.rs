//! Follows an item while it is with the workers, and fetches its result.

use std::{
    pin::pin,
    thread,
    time::{Duration, Instant},
};

use cairn_host::snapshots::{checkout_of, snapshot_ref_name};
use cairn_operation::CallContext;
use cairn_repo::locked;
use cairn_runs::{
    outcome::{Outcome, StepStop},
    remote::{Collected, Workers},
};
use cairn_sessions::SessionId;
use cairn_workflows::{RemoteItem, Stop, Work};

use super::{RunWorkers, Sent, pause, progress::ItemProgress};
use crate::{
    budget::{Amount, merge_accounts},
    protocol::{ItemReport, Receipt, Ticket, ref_name},
    server::{Ending, Pending},
};

/// How soon a wait notices that the run has been stopped.
const TICK: Duration = Duration::from_millis(200);
const RETRY_WAIT: Duration = Duration::from_secs(1);
/// The run pauses when the server has been out of reach for this long.
const MAX_OUTAGE: Duration = Duration::from_secs(60);

/// Why following an item has ended without a result.
enum Break {
    /// The item is to be queued again, which does nothing if Temporal still has it.
    Unreachable(String),
    Stop(StepStop),
}

impl RunWorkers {
    pub(super) fn collect_item(
        &self,
        cx: &CallContext,
        id: &str,
        item: &RemoteItem,
    ) -> Outcome<Collected> {
        let Sent { ticket, start } = self.sent(id)?.ok_or("it was not sent".to_owned())?;
        let ticket = Ticket { round: self.round.clone(), ..ticket };
        let mut progress = ItemProgress::new(&self.run, item);
        let mut receipt = match self.fetched_result(&ticket) {
            Some(result) => Receipt { result, ..Receipt::default() },
            None => self.await_receipt(id, &ticket, &mut progress)?,
        };
        self.fetch_result(&ticket, &receipt.result)?;
        let checkout = checkout_of(cx, cx.roots()?)?;
        let report: ItemReport = serde_json::from_str(&checkout.message_of(&receipt.result)?)
            .map_err(|error| format!("its result cannot be read: {error}"))?;
        merge_accounts(&mut receipt.spent, &report.progress.spent);
        self.charge(&receipt.spent)?;
        progress.show_report(&report);
        let commits = [start.commit.as_str(), &receipt.result];
        let [base, tree] = checkout.import_changes(commits, &start.snapshot, &start.held_back)?;
        checkout.keep(&snapshot_ref_name(&self.run.id), &[&base, &tree])?;
        Ok(Collected {
            result: report.result,
            work: Work { head: start.head, base, tree },
            has_earlier_work: report.has_earlier_work,
            tokens: Amount::total(&receipt.spent).tokens(),
        })
    }

    /// The item's result, if a fetch has brought it already.
    pub(super) fn fetched_result(&self, ticket: &Ticket) -> Option<String> {
        let name = fetched_name(&self.run.id, &ticket.item);
        let commit = self.endpoints.home().resolve(&format!("refs/cairn/{name}")).ok()?;
        (commit != ticket.request).then_some(commit)
    }

    fn fetch_result(&self, ticket: &Ticket, commit: &str) -> Outcome<()> {
        let _guard = locked(&self.fetching);
        let start = Instant::now();
        while self.fetched_result(ticket).is_none() {
            let [all, here] = [ref_name(&ticket.run, "*"), fetched_name(&self.run.id, "*")];
            match self.endpoints.remote().fetch_own(&all, &here) {
                Ok(()) => break,
                Err(cairn_repo::Error::Git { .. }) if start.elapsed() < 3 * RETRY_WAIT => {
                    thread::sleep(RETRY_WAIT);
                }
                Err(error) => return Err(self.git_problem("fetch from", error)),
            }
        }
        if self.fetched_result(ticket).as_deref() != Some(commit) {
            return Err("its result on the git remote has been changed or deleted"
                .to_owned()
                .into());
        }
        Ok(())
    }

    fn await_receipt(
        &self,
        id: &str,
        ticket: &Ticket,
        progress: &mut ItemProgress,
    ) -> Outcome<Receipt> {
        let _counted = self.fleet.count_item();
        progress.show_queued();
        loop {
            match self.follow(id, ticket, progress) {
                Ok(Some(receipt)) => {
                    self.fleet.end_outage();
                    return Ok(receipt);
                }
                Ok(None) => {}
                Err(Break::Stop(stop)) => return Err(stop),
                Err(Break::Unreachable(why)) => {
                    if self.fleet.note_outage(&self.run, &why) > MAX_OUTAGE {
                        return Err(pause(format!(
                            "{why}. The items that were sent go on; wait until it can be reached"
                        )));
                    }
                    thread::sleep(RETRY_WAIT);
                }
            }
            // Temporal may have lost the budget too.
            locked(&self.charges).forget_caps();
            self.run.cancellation.check()?;
        }
    }

    /// Returns `None` if Temporal no longer has the item.
    fn follow(
        &self,
        id: &str,
        ticket: &Ticket,
        progress: &mut ItemProgress,
    ) -> Result<Option<Receipt>, Break> {
        self.send_caps(&ticket.run)?.map_err(Break::Unreachable)?;
        self.wait(self.server.queue_item(ticket))?.map_err(Break::Unreachable)?;
        let mut ending = pin!(self.server.ending_of(ticket));
        loop {
            let pause = async { tokio::time::timeout(self.fleet.interval(), &mut ending).await };
            if let Ok(ending) = self.wait(pause)? {
                return match ending.map_err(Break::Unreachable)? {
                    Ending::Done(receipt) => Ok(Some(receipt)),
                    Ending::Failed(why) => Err(Break::Stop(why.into())),
                    Ending::Lost => Ok(None),
                };
            }
            let pending = self.wait(self.server.look_at(ticket))?.map_err(Break::Unreachable)?;
            self.fleet.end_outage();
            self.note_pending(id, ticket, &pending, progress)?;
            self.send_caps(&ticket.run)?.map_err(Break::Unreachable)?;
        }
    }

    fn note_pending(
        &self,
        id: &str,
        ticket: &Ticket,
        pending: &Pending,
        progress: &mut ItemProgress,
    ) -> Outcome<()> {
        if let Some(heartbeat) = &pending.heartbeat {
            self.charge(&heartbeat.spent)?;
            progress.show(heartbeat);
        }
        self.fleet.note(&self.run, pending);
        if pending.is_at_work {
            self.run.note_activity();
            return Ok(());
        } else if pending.heartbeat.is_some() {
            progress.show_queued();
        }
        if pending.refusal.is_some()
            && let Some(why) = self.refusal_by_all()?
        {
            // Or the workers would go on refusing it for as long as the run is paused.
            self.wait(self.server.end_all([ticket.workflow_id()]))?.map_err(pause)?;
            let refs = self.endpoints.remote().own_refs(&ticket.ref_name());
            if refs.is_ok_and(|it| it.is_empty()) {
                self.forget(id)?;
            }
            return Err(pause(why));
        }
        self.require_workers_lately(&ticket.run)
    }

    /// Waits for a call to the server, unless the run is stopped first.
    pub(super) fn wait<T>(&self, call: impl Future<Output = T>) -> Outcome<T> {
        self.runtime.block_on(async {
            let mut call = pin!(call);
            loop {
                if self.run.cancellation.check().is_err() {
                    return Err(Stop::Cancelled.into());
                } else if let Ok(answer) = tokio::time::timeout(TICK, &mut call).await {
                    return Ok(answer);
                }
            }
        })
    }
}

/// Where results are fetched to, after `refs/cairn/`. Deleting the session deletes them too.
pub(super) fn fetched_name(session: &SessionId, item: &str) -> String {
    format!("{}/items/{item}", snapshot_ref_name(session))
}

impl From<StepStop> for Break {
    fn from(stop: StepStop) -> Self {
        Self::Stop(stop)
    }
}
