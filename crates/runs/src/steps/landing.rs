//! Lands the work of remote items in batches. One run of the checks covers a whole batch, and a
//! batch that fails is split in halves.

use std::{
    sync::{Mutex, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use cairn_host::{
    snapshots::{checkout_of, snapshot_ref_name},
    worktrees::{
        Worktree, find_worktree, removing::discard_worktree, save_worktree, worktree_around,
    },
};
use cairn_operation::{CallContext, Result, journal::Author, notes::some_of};
use cairn_repo::{Checkout, locked};
use cairn_workflows::{
    CheckResult, Checking, Executor, Landing, Progress, Request, State, Work, label_in, to_json,
};
use serde_json::Value;

use super::{Outcome, StepExecutor};
use crate::{batching::Batcher, remote::write_snapshot};

/// The id under which the worktree for checking batches is opened.
const STAGING: &str = ":landing";
/// A batch waits for one more item for this share of the time that the checks take.
const PATIENCE: f64 = 0.1;
const MAX_WAITS: u32 = 3;
const POLL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Landings {
    /// An answer of `None` sends the item to the next batch.
    batches: Batcher<Arrival, Outcome<Option<Landing>>>,
    /// The worktree in which batches are checked, so that their target is never broken.
    staging: Mutex<Option<Worktree>>,
    /// How long the checks took when they last ran.
    pub(super) check_time: Mutex<Duration>,
}

#[derive(Clone)]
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
    is_checked: bool,
    arrivals: &'a [Arrival],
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
        let gather = || {
            if is_checked {
                self.wait_for_more();
            }
        };
        let land_all = |arrivals: Vec<Arrival>| {
            let mut landings = vec![None; arrivals.len()];
            let outcome = self.with_context(request, self.active.engine(), |cx| {
                let target = checkout_of(cx, cx.roots()?)?;
                let (arrivals, landings) = (&arrivals[..], &mut landings[..]);
                let all = Vec::from_iter(0..arrivals.len());
                self.land_some(
                    &mut Batch { cx, request, target, is_checked, arrivals, landings },
                    &all,
                )
            });
            let answer = |it: Option<Landing>| match it {
                None => outcome.clone().map(|()| None),
                settled => Ok(settled),
            };
            landings.into_iter().map(answer).collect()
        };
        loop {
            cx.cancellation.check()?;
            let answer = self.landings.batches.submit(arrival.clone(), gather, land_all);
            if let Some(landing) = answer.ok_or("a fault in Cairn stopped it".to_owned())?? {
                return Ok(landing);
            }
        }
    }

    /// Workers that started together finish together, and the first must not be checked alone.
    fn wait_for_more(&self) {
        let patience = locked(&self.landings.check_time).mul_f64(PATIENCE);
        let start = Instant::now();
        let (mut count, mut since) = (self.landings.batches.waiting(), start);
        while self.remote.away.load(Relaxed) > 0
            && since.elapsed() < patience
            && start.elapsed() < patience * MAX_WAITS
            && self.run.cancellation.check().is_ok()
        {
            thread::sleep(POLL);
            let now = self.landings.batches.waiting();
            if now > count {
                (count, since) = (now, Instant::now());
            }
        }
    }

    /// `chosen` are positions in the batch. The first of them is always settled.
    fn land_some(&self, batch: &mut Batch, chosen: &[usize]) -> Outcome<()> {
        let before = batch.target.snapshot()?.tree;
        let merges = self.merge_in_turn(batch, chosen, &before)?;
        let Some((_, after)) = merges.last() else { return Ok(()) };
        let check = || self.as_step(batch, &merges, || self.check_files(batch, after));
        let checks = batch.is_checked.then(check).transpose()?;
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

    /// Shows the check of the `merges` as a step of the list that their items belong to.
    fn as_step(
        &self,
        batch: &Batch,
        merges: &[(usize, String)],
        check: impl FnOnce() -> Outcome<CheckResult>,
    ) -> Outcome<CheckResult> {
        let keys: Vec<&str> = merges.iter().map(|(at, _)| &*batch.arrivals[*at].key).collect();
        let list = keys.first().and_then(|it| it.rsplit_once('[')).unwrap_or_default().0;
        let labels: Vec<&str> = keys.iter().map(|it| label_in(it)).collect();
        let start = Instant::now();
        let tell = |state, checks: Option<&CheckResult>| {
            self.tell(Progress {
                step: format!("{list}.landing"),
                title: Some(format!("Check the merge of {}", some_of(&labels))),
                state,
                took: start.elapsed(),
                tokens: 0,
                error: checks.and_then(|it| it.error.clone()),
                proves_nothing: checks.is_some_and(|it| it.ok && it.passed.is_empty()),
            });
        };
        tell(State::Started, None);
        let checks = check()?;
        tell(if checks.ok { State::Done } else { State::Failed }, Some(&checks));
        Ok(checks)
    }

    fn check_files(&self, batch: &Batch, tree: &str) -> Outcome<CheckResult> {
        let Batch { cx, request, .. } = *batch;
        let mut staging = locked(&self.landings.staging);
        let worktree = match staging.take() {
            Some(worktree) => worktree,
            None => self.open_worktree_as(cx, STAGING, "landing", Default::default())?,
        };
        let worktree = staging.insert(worktree);
        let inside = Request { worktree: Some(worktree.name.clone()), ..request.clone() };
        self.with_context(&inside, self.active.engine(), |cx| {
            let checkout = checkout_of(cx, cx.roots()?)?;
            let now = checkout.snapshot()?.tree;
            write_snapshot(cx, &checkout, [&now, tree], "Merged a batch", Author::Nobody)?;
            self.check(cx, &Checking { is_strict: true, ..Checking::default() })
        })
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

    /// Nothing in that worktree is work, since each item's is kept as a snapshot.
    pub(super) fn remove_staging(&self, cx: &CallContext) -> Result<()> {
        *locked(&self.landings.staging) = None;
        let name: Option<String> = self.journal.get(&format!("{STAGING}:name"))?;
        match name.map(|it| find_worktree(cx, Some(&it))) {
            Some(Ok(worktree)) => discard_worktree(cx, &worktree).map(drop),
            _ => Ok(()),
        }
    }
}
