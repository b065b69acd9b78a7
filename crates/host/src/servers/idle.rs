//! Keeps a session's servers between its turns, for a while.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use cairn_repo::locked;
use cairn_sessions::SessionId;

use super::slot::Servers;

const MAX_IDLE_TIME: Duration = Duration::from_secs(15 * 60);
const MAX_SESSIONS: usize = 4;

#[derive(Default)]
pub(crate) struct IdleServers(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Oldest first, each with the time at which it ends.
    kept: VecDeque<(SessionId, Servers, Instant)>,
    has_timer: bool,
}

impl IdleServers {
    pub(crate) fn take(&self, session: &SessionId) -> Servers {
        let kept = &mut locked(&self.0).kept;
        let at = kept.iter().position(|(id, ..)| id == session);
        at.and_then(|at| kept.remove(at)).map(|(_, servers, _)| servers).unwrap_or_default()
    }

    pub(crate) fn keep(&self, session: &SessionId, servers: Servers) {
        if servers.is_empty() {
            return;
        }
        let mut state = locked(&self.0);
        if state.kept.len() == MAX_SESSIONS {
            state.kept.pop_front();
        }
        state.kept.push_back((session.clone(), servers, Instant::now() + MAX_IDLE_TIME));
        if !std::mem::replace(&mut state.has_timer, true) {
            let shared = Arc::downgrade(&self.0);
            thread::spawn(move || {
                while let Some(next) = shared.upgrade().and_then(|it| locked(&it).end_overdue()) {
                    thread::sleep(next.saturating_duration_since(Instant::now()));
                }
            });
        }
    }
}

impl State {
    /// Returns when the next are due.
    fn end_overdue(&mut self) -> Option<Instant> {
        self.kept.retain(|(.., end)| *end > Instant::now());
        self.has_timer = !self.kept.is_empty();
        self.kept.front().map(|(.., end)| *end)
    }
}
