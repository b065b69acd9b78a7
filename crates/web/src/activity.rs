//! Knows when the engine is idle, and when it has been told to stop.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use cairn_host::state::Host;
use cairn_operation::logging::log_failure;
use tokio::sync::Notify;

/// A page cannot start the engine, so it must find one when the user comes back to it.
const LINGER: Duration = Duration::from_secs(3600);

pub(crate) struct Activity {
    host: Arc<Host>,
    state: Mutex<State>,
    changed: Condvar,
    pub(crate) closed: Notify,
}

#[derive(Default)]
struct State {
    open_requests: usize,
    changes: u64,
    is_closed: bool,
    wanted_until: Option<Instant>,
}

/// An open request.
pub(crate) struct Busy(Arc<Activity>);

impl Activity {
    pub(crate) fn new(host: Arc<Host>) -> Arc<Self> {
        Arc::new(Self {
            host,
            state: Mutex::default(),
            changed: Condvar::new(),
            closed: Notify::new(),
        })
    }

    /// `None` once it is closing.
    pub(crate) fn begin(self: &Arc<Self>) -> Option<Busy> {
        let mut state = Some(self.state()).filter(|it| !it.is_closed)?;
        state.open_requests += 1;
        Some(Busy(self.clone()))
    }

    /// For a browser.
    pub(crate) fn linger(&self) {
        self.state().wanted_until = Some(Instant::now() + LINGER);
    }

    /// Says whether it did.
    pub(crate) fn close(&self, only_if_idle: bool) -> bool {
        self.close_in(self.state(), only_if_idle)
    }

    /// At rest, only a request can start a session's work, so a quiet spell after the last is idleness.
    pub(crate) fn close_after(&self, idle: Duration) {
        loop {
            self.host.sessions.await_rest();
            let state = self.changed.wait_while(self.state(), |it| it.open_requests > 0);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let (seen, wanted) = (state.changes, state.wanted_until);
            let idle =
                wanted.map_or(idle, |it| idle.max(it.saturating_duration_since(Instant::now())));
            let waited = self.changed.wait_timeout_while(state, idle, |it| it.changes == seen);
            let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.changes == seen && self.close_in(state, true) {
                return;
            }
        }
    }

    fn close_in(&self, mut state: MutexGuard<State>, only_if_idle: bool) -> bool {
        if !only_if_idle || state.open_requests == 0 && self.host.sessions.is_at_rest() {
            // The user has stopped it, where a crash or an idle spell would be none of their doing.
            if !only_if_idle && !state.is_closed {
                log_failure(
                    "end overseer mode",
                    self.host.sessions.end_overseeing(None, "the engine was stopped"),
                );
            }
            state.is_closed = true;
            self.closed.notify_one();
        }
        state.is_closed
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        (state.open_requests, state.changes) = (state.open_requests - 1, state.changes + 1);
        self.0.changed.notify_all();
    }
}
