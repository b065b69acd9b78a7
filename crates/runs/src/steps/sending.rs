//! Steps that send an item to another machine, and that put its work into a worktree here.

use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use cairn_host::{
    snapshots::{checkout_of, snapshot_ref_name},
    state::lock_worktrees,
    worktrees::{
        NewWorktree, Worktree, find_worktree,
        removing::{discard_worktree, remove_worktree},
        save_worktree,
    },
};
use cairn_operation::{CallContext, Result, journal::Author};
use cairn_repo::{SkipReason, locked, reason_from_name};
use cairn_workflows::{
    Done, OpenedWorktree, RemoteAction, RemoteItem, Request, Resolved, Returned, Sending, Stop,
    Work, to_json,
};
use serde_json::Value;

use super::{Outcome, StepExecutor, StepStop, checks::baseline_keys, landing::Arrival};
use crate::ordering::TurnOrder;
use crate::remote::{
    Collected, Dispatcher, ItemRequest, NOT_BUILT_IN, Start, Workers, hash_of, write_snapshot,
};

/// Why a run pauses when its cap has cut off an item, unless it has reached that cap by the end.
pub(super) const ALL_GRANTED: &str =
    "its items have been granted all that it may spend; resume it with a higher --max-tokens";
/// The journal key that says that the workers were there when the run began.
const WAS_READY: &str = ":remote:ready";

/// What a run's remote items share.
#[derive(Default)]
pub(super) struct RemoteState {
    pub(super) is_wanted: bool,
    workers: OnceLock<Outcome<Box<dyn Workers>>>,
    /// The start of items that are sent now, until the next landing. A failure is kept too, so
    /// that each item does not wait for the same one.
    pub(super) start: Mutex<Option<Outcome<Start>>>,
    order: TurnOrder,
    /// How many items are with the workers.
    pub(super) away: AtomicUsize,
}

/// An attempt at an item that the next one is to build on.
struct EarlierAttempt {
    work: Work,
    failure: String,
}

impl RemoteState {
    /// `is_wanted` says that the run is going to send items.
    pub(super) fn new(is_wanted: bool) -> Self {
        Self { is_wanted, ..Self::default() }
    }
}

impl StepExecutor<'_> {
    /// Finds out that items cannot be sent before the run has spent tokens or run its checks.
    pub(super) fn require_workers_first(&self) -> Outcome<()> {
        if self.remote.is_wanted && self.journal.get::<bool>(WAS_READY)?.is_none() {
            self.active.with_context(|cx| self.workers(cx)?.check_ready())?;
            self.journal.put(WAS_READY, &true)?;
        }
        Ok(())
    }

    pub(super) fn remote_action(
        &self,
        cx: &CallContext,
        request: &Request,
        action: &RemoteAction,
    ) -> Outcome<Done> {
        let id = request.id.as_str();
        Ok(match action.clone() {
            RemoteAction::Send(sending) => self.send(cx, request, sending)?,
            RemoteAction::Land { key, work, message, is_checked } => {
                let arrival = Arrival { id: id.to_owned(), key, work, message };
                Done::of(self.land_in_batch(cx, request, arrival, is_checked)?)
            }
            RemoteAction::Open { topic, work, conflicts, replaces } => {
                let worktree = self.open_work(cx, id, &topic, work, conflicts)?;
                if let Some(Ok(old)) = replaces.map(|it| find_worktree(cx, Some(&it))) {
                    discard_worktree(cx, &old)?;
                }
                Done::of(OpenedWorktree { worktree })
            }
            RemoteAction::Read { worktree } => {
                let worktree = find_worktree(cx, Some(&worktree))?;
                let unresolved = worktree.unresolved().into_iter().cloned().collect();
                Done::of(Resolved { work: self.work_in(&worktree)?, unresolved })
            }
            RemoteAction::Finish => {
                self.finish_remote(cx)?;
                Done::of(Value::Null)
            }
        })
    }

    fn send(&self, cx: &CallContext, request: &Request, sending: Sending) -> Outcome<Done> {
        let Sending { item, position, builds_on: all_earlier, is_checked } = sending;
        let builds_on = all_earlier.get(position).cloned().flatten();
        let turn = self.remote.order.join(position);
        let (id, workers) = (request.id.as_str(), self.workers(cx)?);
        let cut_off_key = format!("{id}:cut-off");
        if !workers.has_sent(cx, id)? {
            self.check_cap()?;
            let start = self.start(cx, workers, &item, &all_earlier)?;
            let earlier = self.earlier_attempt(cx, &cut_off_key, builds_on.as_deref())?;
            let checkout = checkout_of(cx, cx.roots()?)?;
            let mut request = self.item_request(cx, item.clone())?;
            let mut tree = None;
            if let Some(EarlierAttempt { work, failure }) = earlier {
                let merged = checkout.merge(&work.base, &start.snapshot, &work.tree, ["", ""])?;
                // Where the code has moved on too far, the item starts afresh, as a local one does.
                if merged.conflicts.is_empty() && merged.tree != start.snapshot {
                    (tree, request.earlier_failure) = (Some(merged.tree), Some(failure));
                }
            }
            workers.send(cx, id, &start, &request, tree.as_deref())?;
            turn.wait();
            workers.queue(id)?;
        }
        drop(turn);
        let preparation = self.run.cancellation.child();
        let collected = thread::scope(|threads| {
            // This machine would be idle. If this fails, the first landing tries again.
            if is_checked && self.staging.take_preparation() {
                threads.spawn(|| self.prepare_staging(request, &item.key, &preparation));
            }
            self.remote.away.fetch_add(1, Relaxed);
            let collected = workers.collect(cx, id, &item);
            self.remote.away.fetch_sub(1, Relaxed);
            if !collected.as_ref().is_ok_and(|it| it.result.is_some()) {
                preparation.cancel();
            }
            collected
        });
        let Collected { result, work, has_earlier_work, tokens } = collected?;
        let Some(result) = result else {
            if work.base != work.tree {
                self.journal.put(&cut_off_key, &work)?;
            }
            workers.forget(id)?;
            return Err(Stop::Paused(ALL_GRANTED.to_owned()).into());
        };
        if has_earlier_work && let Some(Ok(old)) = builds_on.map(|it| find_worktree(cx, Some(&it)))
        {
            let _guard = lock_worktrees(cx)?;
            remove_worktree(cx, &old, true)?;
        }
        Ok(Done { result: to_json(Returned { result, work }), tokens })
    }

    fn workers(&self, cx: &CallContext) -> Outcome<&dyn Workers> {
        let connect = |it: &dyn Dispatcher| it.connect(cx);
        let missing = || Err(Stop::Blocked(NOT_BUILT_IN.to_owned()).into());
        let workers =
            self.remote.workers.get_or_init(|| self.dispatcher.map_or_else(missing, connect));
        workers.as_deref().map_err(StepStop::clone)
    }

    /// `earlier` are the worktrees that the items of the list build on.
    fn start(
        &self,
        cx: &CallContext,
        workers: &dyn Workers,
        item: &RemoteItem,
        earlier: &[Option<String>],
    ) -> Outcome<Start> {
        let prepare = || {
            let checkout = checkout_of(cx, cx.roots()?)?;
            let mut files = Vec::new();
            for worktree in
                earlier.iter().flatten().filter_map(|it| find_worktree(cx, Some(it)).ok())
            {
                let Work { base, tree, .. } = self.work_in(&worktree)?;
                files.extend(checkout.changes(&base, &tree)?.into_iter().map(|it| it.path));
            }
            files.retain(|it| reason_from_name(it) != Some(SkipReason::Secret));
            workers.prepare(cx, item, &files)
        };
        let _guard = locked(&self.merging);
        locked(&self.remote.start).get_or_insert_with(prepare).clone()
    }

    /// What the run's cap has cut off, or else what is in the worktree `builds_on`.
    fn earlier_attempt(
        &self,
        cx: &CallContext,
        cut_off_key: &str,
        builds_on: Option<&str>,
    ) -> Result<Option<EarlierAttempt>> {
        if let Some(work) = self.journal.get(cut_off_key)? {
            return Ok(Some(EarlierAttempt { work, failure: "It ran out of tokens.".to_owned() }));
        }
        // The user may have removed it.
        let Some(Ok(worktree)) = builds_on.map(|it| find_worktree(cx, Some(it))) else {
            return Ok(None);
        };
        let work = self.work_in(&worktree)?;
        Ok(Some(EarlierAttempt { work, failure: worktree.failed.unwrap_or_default().evidence }))
    }

    fn item_request(&self, cx: &CallContext, item: RemoteItem) -> Result<ItemRequest> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let mut request = ItemRequest {
            item,
            workflow: self.session()?.workflow.unwrap_or_default().name,
            sources_hash: hash_of(&self.record.sources)?,
            folder: checkout.relative(cx.roots()?.first_folder()).unwrap_or_default().to_string(),
            ..ItemRequest::default()
        };
        for (name, check) in self.checks(cx, &[])?.checks {
            for key in baseline_keys(&name) {
                request.baseline.extend(self.journal.get(&key)?.map(|it| (key, it)));
            }
            request.checks.insert(name, hash_of(&check.command)?);
        }
        Ok(request)
    }

    /// Makes the worktree that the item would have had here.
    fn open_work(
        &self,
        cx: &CallContext,
        id: &str,
        topic: &str,
        Work { head, base, tree }: Work,
        conflicts: Vec<String>,
    ) -> Result<String> {
        let wanted =
            NewWorktree { base_ref: Some(head), files: Some(base.clone()), ..Default::default() };
        let worktree = self.open_worktree_as(cx, id, topic, wanted)?;
        let summary = format!("Received the work on {topic}");
        write_snapshot(cx, &worktree.open()?, [&base, &tree], &summary, Author::Caller)?;
        let worktree = Worktree { conflicts, ..worktree };
        save_worktree(cx, &worktree)?;
        Ok(worktree.name)
    }

    fn work_in(&self, worktree: &Worktree) -> Result<Work> {
        let checkout = worktree.open()?;
        let base = worktree.merge_base(&checkout)?;
        let tree = checkout.snapshot()?.tree;
        checkout.keep(&snapshot_ref_name(&self.run.id), &[&base, &tree])?;
        Ok(Work { head: worktree.start.clone(), base, tree })
    }

    fn finish_remote(&self, cx: &CallContext) -> Result<()> {
        *locked(&self.remote.start) = None;
        self.remove_staging(cx)?;
        let finished = match (self.remote.workers.get(), self.dispatcher) {
            (Some(Ok(workers)), _) => workers.finish(cx),
            // A resume may have found every item in the journal.
            (_, Some(dispatcher)) => dispatcher.withdraw(cx, &self.session()?),
            (_, None) => Ok(()),
        };
        if let Err(error) = finished {
            self.run.warn(error.to_string());
        }
        Ok(())
    }
}
