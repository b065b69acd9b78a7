//! The worktree in which the work of remote items is checked, so that its target is never broken.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use cairn_host::{
    snapshots::checkout_of,
    worktrees::{find_worktree, removing::discard_worktree},
};
use cairn_operation::{Call, CallContext, Result, journal::Author};
use cairn_repo::{Cancellation, locked};
use cairn_workflows::{CheckResult, Checking, Executor, Progress, Request, State, Stop};

use super::{Outcome, StepExecutor, StepStop};
use crate::remote::write_snapshot;

/// The id under which the worktree is opened.
const STAGING: &str = ":landing";

#[derive(Default)]
pub(super) struct Staging {
    /// The worktree's name, once the checks have run there before any change.
    worktree: Mutex<Option<String>>,
    has_begun: AtomicBool,
}

impl Staging {
    /// True for the first caller, who is to call `prepare_staging`.
    pub(super) fn take_preparation(&self) -> bool {
        !self.has_begun.swap(true, Relaxed)
    }
}

impl StepExecutor<'_> {
    /// Makes the worktree, and runs the checks there before any change, unless that has been done.
    /// `request` is one for the item `key`. Returns the worktree's name.
    pub(super) fn prepare_staging(
        &self,
        request: &Request,
        key: &str,
        cancellation: &Cancellation,
    ) -> Outcome<String> {
        let mut ready = locked(&self.staging.worktree);
        if let Some(name) = &*ready {
            return Ok(name.clone());
        }
        let open = |cx: &CallContext| Ok(self.open_worktree(cx, STAGING, "landing")?);
        let name = self.with_context(request, self.active.engine(), open)?;
        let checking = Checking { is_baseline: true, ..Checking::default() };
        self.as_step(key, "before", "See what fails already".to_owned(), || {
            self.in_staging(request, &name, cancellation, |cx| self.check(cx, &checking))
        })?;
        Ok(ready.insert(name).clone())
    }

    /// Runs all checks on the snapshot `tree`, in the worktree that `prepare_staging` has named.
    pub(super) fn check_files(
        &self,
        request: &Request,
        worktree: &str,
        tree: &str,
        cancellation: &Cancellation,
    ) -> Outcome<CheckResult> {
        // The files are written whole, even if only this check is cancelled.
        self.in_staging(request, worktree, &self.run.cancellation, |cx| {
            let checkout = checkout_of(cx, cx.roots()?)?;
            let now = checkout.snapshot()?.tree;
            Ok(write_snapshot(cx, &checkout, [&now, tree], "Merged a batch", Author::Nobody)?)
        })?;
        let checking = Checking { is_strict: true, ..Checking::default() };
        self.in_staging(request, worktree, cancellation, |cx| self.check(cx, &checking))
    }

    /// Shows a run of the checks as the step `name` of the list that has the item `key`.
    pub(super) fn as_step(
        &self,
        key: &str,
        name: &str,
        title: String,
        check: impl FnOnce() -> Outcome<CheckResult>,
    ) -> Outcome<CheckResult> {
        let list = key.rsplit_once('[').unwrap_or_default().0;
        let start = Instant::now();
        let tell = |state, error, proves_nothing| {
            let (step, title) = (format!("{list}.{name}"), Some(title.clone()));
            let took = start.elapsed();
            self.tell(Progress { step, title, state, took, tokens: 0, error, proves_nothing });
        };
        tell(State::Started, None, false);
        let outcome = check();
        match &outcome {
            Ok(checks) if checks.ok => tell(State::Done, None, checks.passed.is_empty()),
            Ok(checks) => tell(State::Failed, checks.error.clone(), false),
            Err(StepStop(Stop::Blocked(why) | Stop::Broke(why))) => {
                tell(State::Failed, Some(why.clone()), false);
            }
            Err(_) => tell(State::Skipped, None, false),
        }
        outcome
    }

    /// Nothing in that worktree is work, since each item's is kept as a snapshot.
    pub(super) fn remove_staging(&self, cx: &CallContext) -> Result<()> {
        *locked(&self.staging.worktree) = None;
        self.staging.has_begun.store(false, Relaxed);
        let name: Option<String> = self.journal.get(&format!("{STAGING}:name"))?;
        match name.map(|it| find_worktree(cx, Some(&it))) {
            Some(Ok(worktree)) => discard_worktree(cx, &worktree).map(drop),
            _ => Ok(()),
        }
    }

    fn in_staging<T>(
        &self,
        request: &Request,
        worktree: &str,
        cancellation: &Cancellation,
        work: impl FnOnce(&CallContext) -> Outcome<T>,
    ) -> Outcome<T> {
        let inside = Request { worktree: Some(worktree.to_owned()), ..request.clone() };
        self.with_context(&inside, self.active.engine(), |cx| {
            let CallContext { connection, progress, .. } = *cx;
            work(&Call { connection, progress, cancellation }.trusted_context())
        })
    }
}
