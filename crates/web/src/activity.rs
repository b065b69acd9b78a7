//! Knows when the engine is idle, and when it has been told to stop.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use cairn_host::state::Host;
use cairn_operation::logging::log_failure;
use cairn_repo::locked;
use tokio::sync::Notify;

/// A page cannot start the engine, so the engine must still run when the user comes back to it.
const BROWSER_IDLE_TIME: Duration = Duration::from_secs(3600);

pub(crate) struct Activity {
    host: Arc<Host>,
    state: Mutex<State>,
    changed: Condvar,
    pub(crate) closed: Notify,
}

#[derive(Default)]
struct State {
    open_requests: usize,
    ended_requests: u64,
    is_closed: bool,
    wanted_until: Option<Instant>,
}

/// Keeps the engine from counting as idle.
pub(crate) struct OpenRequest(Arc<Activity>);

impl Activity {
    pub(crate) fn new(host: Arc<Host>) -> Arc<Self> {
        Arc::new(Self {
            host,
            state: Mutex::default(),
            changed: Condvar::new(),
            closed: Notify::new(),
        })
    }

    /// `None` once the engine is stopping.
    pub(crate) fn begin_request(self: &Arc<Self>) -> Option<OpenRequest> {
        let mut state = self.state();
        if state.is_closed {
            return None;
        }
        state.open_requests += 1;
        Some(OpenRequest(self.clone()))
    }

    pub(crate) fn keep_alive_for_browser(&self) {
        self.state().wanted_until = Some(Instant::now() + BROWSER_IDLE_TIME);
    }

    /// Tells the engine to stop, and returns whether it will.
    pub(crate) fn close(&self, only_if_idle: bool) -> bool {
        self.close_in(self.state(), only_if_idle)
    }

    /// Stops the engine once it has been idle for that long. When all sessions rest, only a request
    /// can start one, so it is enough to wait for a time without requests.
    pub(crate) fn close_after(&self, idle: Duration) {
        loop {
            self.host.sessions.await_rest();
            let state = self.changed.wait_while(self.state(), |it| it.open_requests > 0);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let seen = state.ended_requests;
            let idle = state
                .wanted_until
                .map_or(idle, |it| idle.max(it.saturating_duration_since(Instant::now())));
            let waited =
                self.changed.wait_timeout_while(state, idle, |it| it.ended_requests == seen);
            let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.ended_requests == seen && self.close_in(state, true) {
                return;
            }
        }
    }

    fn close_in(&self, mut state: MutexGuard<State>, only_if_idle: bool) -> bool {
        if !only_if_idle || state.open_requests == 0 && self.host.sessions.is_at_rest() {
            // Overseer mode outlasts a crash or an idle exit, but not a stop by the user.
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
        locked(&self.state)
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.open_requests -= 1;
        state.ended_requests += 1;
        self.0.changed.notify_all();
    }
}
