//! Lands the work of remote items in batches. One run of the checks covers a whole batch, and a
//! batch that fails is split in halves.

use std::{
    sync::{
        atomic::Ordering::Relaxed,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use cairn_host::{
    snapshots::{checkout_of, snapshot_ref_name},
    worktrees::{Worktree, save_worktree, worktree_around},
};
use cairn_operation::{CallContext, Result, journal::Author, notes::some_of};
use cairn_repo::{Checkout, locked};
use cairn_workflows::{CheckResult, Landing, Request, Work, label_in, to_json};
use serde_json::Value;

use super::{Outcome, StepExecutor};
use crate::{batching::Batcher, remote::write_snapshot};

const POLL: Duration = Duration::from_millis(50);

pub(super) type Landings = Batcher<Arrival, Outcome<Landing>>;

pub(super) struct Arrival {
    /// The id of the request to land it.
    pub(super) id: String,
    /// The item's key.
    pub(super) key: String,
    pub(super) work: Work,
    pub(super) message: String,
}

struct Batch<'a> {
    cx: &'a CallContext<'a>,
    request: &'a Request,
    target: Checkout,
    /// The worktree to check it in, unless it lands unchecked.
    staging: Option<String>,
    arrivals: &'a [Arrival],
    /// An item that is left with `None` is in the next batch again.
    landings: &'a mut [Option<Landing>],
}

impl StepExecutor<'_> {
    pub(super) fn land_in_batch(
        &self,
        cx: &CallContext,
        request: &Request,
        arrival: Arrival,
        is_checked: bool,
    ) -> Outcome<Landing> {
        let prepare = || self.prepare_staging(request, &arrival.key, cx.cancellation);
        let staging = is_checked.then(prepare).transpose()?;
        let land_all = |arrivals: &[Arrival]| {
            let mut landings = vec![None; arrivals.len()];
            let outcome = self.with_context(request, self.active.engine(), |cx| {
                let (target, staging) = (checkout_of(cx, cx.roots()?)?, staging.clone());
                let mut batch =
                    Batch { cx, request, target, staging, arrivals, landings: &mut landings };
                self.land_some(&mut batch, &Vec::from_iter(0..arrivals.len()))
            });
            let failure = || outcome.clone().err().map(Err);
            landings.into_iter().map(|it| it.map(Ok).or_else(failure)).collect()
        };
        self.landings.submit(arrival, land_all).ok_or("a fault in Cairn stopped it".to_owned())?
    }

    /// `chosen` are positions in the batch.
    fn land_some(&self, batch: &mut Batch, chosen: &[usize]) -> Outcome<()> {
        let before = batch.target.snapshot()?.tree;
        let merges = self.merge_in_turn(batch, chosen, &before)?;
        let Some((_, after)) = merges.last() else { return Ok(()) };
        let checks = match &batch.staging {
            None => None,
            Some(staging) => match self.check_merges(batch, staging, &merges, after, chosen)? {
                None => return Ok(()),
                checks => checks,
            },
        };
        match (checks.as_ref().and_then(|it| it.error.clone()), &merges[..]) {
            (None, _) => Ok(self.apply(batch, &before, &merges, to_json(checks))?),
            (Some(why), [(only, _)]) => {
                batch.landings[*only] = Some(Landing::Failed(why));
                Ok(())
            }
            (Some(_), _) => {
                let merged: Vec<usize> = merges.iter().map(|(at, _)| *at).collect();
                let (first, second) = merged.split_at(merged.len() / 2);
                self.land_some(batch, first)?;
                self.land_some(batch, second)
            }
        }
    }

    /// Returns each item that merges cleanly, with the snapshot that has it and those before it.
    /// No file is touched.
    fn merge_in_turn(
        &self,
        batch: &mut Batch,
        chosen: &[usize],
        before: &str,
    ) -> Result<Vec<(usize, String)>> {
        let mut merges: Vec<(usize, String)> = Vec::new();
        for &at in chosen {
            let Work { base, tree, .. } = &batch.arrivals[at].work;
            let ours = merges.last().map_or(before, |(_, tree)| tree);
            let merged = batch.target.merge(base, ours, tree, ["merged work", "this item"])?;
            if merged.conflicts.is_empty() {
                merges.push((at, merged.tree));
            } else if merges.is_empty() {
                batch.target.keep(&snapshot_ref_name(&self.run.id), &[before, &merged.tree])?;
                let head = batch.target.resolve("HEAD")?;
                batch.landings[at] = Some(Landing::Conflicts {
                    work: Work { head, base: before.to_owned(), tree: merged.tree },
                    paths: merged.conflicts.iter().map(ToString::to_string).collect(),
                });
            }
        }
        Ok(merges)
    }

    /// Returns `None` if the last items have come back meanwhile. One new check of all then ends
    /// sooner than this one and a next. A half of a failed batch is checked to the end.
    fn check_merges(
        &self,
        batch: &Batch,
        staging: &str,
        merges: &[(usize, String)],
        tree: &str,
        chosen: &[usize],
    ) -> Outcome<Option<CheckResult>> {
        let keys: Vec<&str> = merges.iter().map(|(at, _)| &*batch.arrivals[*at].key).collect();
        let labels: Vec<&str> = keys.iter().map(|it| label_in(it)).collect();
        let title = format!("Check the merge of {}", some_of(&labels));
        let is_whole = chosen.len() == batch.arrivals.len();
        let is_outdated =
            || is_whole && self.remote.away.load(Relaxed) == 0 && self.landings.waiting() > 0;
        let cancellation = &self.run.cancellation.child();
        let outcome = thread::scope(|threads| {
            let (_running, has_ended) = mpsc::channel::<()>();
            threads.spawn(move || {
                while has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    if is_outdated() {
                        return cancellation.cancel();
                    }
                }
            });
            let check = || self.check_files(batch.request, staging, tree, cancellation);
            self.as_step(keys[0], "landing", title, check)
        });
        self.check_cancellation()?;
        if cancellation.check().is_err() { Ok(None) } else { outcome.map(Some) }
    }

    /// Each item becomes a commit, so that the branch tells them apart.
    fn apply(
        &self,
        batch: &mut Batch,
        before: &str,
        merges: &[(usize, String)],
        recheck: Value,
    ) -> Result<()> {
        let Batch { cx, target, arrivals, landings, .. } = batch;
        let _guard = locked(&self.merging);
        if target.snapshot()?.tree != before {
            return Ok(());
        }
        *locked(&self.remote.start) = None;
        let mut from = before;
        for (at, tree) in merges {
            let Arrival { id, message, .. } = &arrivals[*at];
            write_snapshot(cx, target, [from, tree], &format!("Merged {message}"), Author::Caller)?;
            let landing = Landing::Landed { recheck: recheck.clone() };
            // The item's own thread journals this too, but only when the whole batch has ended.
            self.journal.put(id, &landing)?;
            landings[*at] = Some(landing);
            let landed = Some(target.commit_changes(from, tree, message)?);
            if let Some(own) = worktree_around(cx, target.folder())? {
                save_worktree(cx, &Worktree { landed, ..own })?;
            }
            from = tree;
        }
        Ok(())
    }
}
