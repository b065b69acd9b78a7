//! Waiting for sessions to change, without polling.

use std::time::{Duration, Instant};

use cairn_repo::Cancellation;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Logged, Report, Result, Session, SessionId, Sessions, Status, signals::STATUS_CHANGES,
};

const MAX_EVENTS_AT_ONCE: u32 = 500;

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub events: Vec<Logged>,
    /// More of the reply that is being streamed.
    pub draft: String,
    pub session: Report,
}

impl Sessions {
    /// Waits until `is_over` accepts the sessions' reports, one of them stalls, or the time is up.
    pub fn wait(
        &self,
        sessions: &[Session],
        timeout: Duration,
        cancellation: &Cancellation,
        is_over: impl Fn(&[Report]) -> bool,
    ) -> Result<Vec<Report>> {
        let news =
            self.signals.subscribe(sessions.iter().map(|it| it.tree().to_string()).collect());
        let start = Instant::now();
        loop {
            cancellation.check().and(self.closing.check()).map_err(|_| Error::Cancelled)?;
            let reports =
                sessions.iter().map(|it| self.report(&it.id)).collect::<Result<Vec<_>>>()?;
            let deadline = self.deadline(&reports, start, timeout);
            if is_over(&reports) || Instant::now() >= deadline {
                return Ok(reports);
            }
            news.wait(Some(deadline));
        }
    }

    /// Waits for events after `after`, for more than `shown` bytes of a reply, or for its
    /// [`Report::standing`] to be other than `known`.
    pub fn follow(
        &self,
        session: &Session,
        (after, shown, known): (i64, usize, Option<&str>),
        timeout: Duration,
        cancellation: &Cancellation,
    ) -> Result<Update> {
        let id = &session.id;
        // An overseer's status depends on sessions in other trees.
        let others = self.overseer(id)?.map(|_| STATUS_CHANGES.to_owned());
        let topics = [session.tree().to_string(), draft_topic(id)].into_iter().chain(others);
        let news = self.signals.subscribe(topics.collect());
        let start = Instant::now();
        loop {
            cancellation.check().map_err(|_| Error::Cancelled)?;
            // In this order, a draft is never ahead of the events, nor a halt.
            let session = self.report(id)?;
            let draft = self.run_of(id).map(|run| run.draft()).unwrap_or_default();
            let events = self.events(id, after, MAX_EVENTS_AT_ONCE)?;
            let draft = if events.is_empty() { draft.get(shown..) } else { None };
            let draft = draft.unwrap_or_default().to_owned();
            let deadline = self.deadline(std::slice::from_ref(&session), start, timeout);
            if !events.is_empty()
                || !draft.is_empty()
                || known != Some(&session.status_key())
                || Instant::now() >= deadline
            {
                return Ok(Update { events, draft, session });
            }
            news.wait(Some(deadline));
        }
    }

    /// Calls `look` again at each change in any session's status, until it finds something.
    pub fn watch<T, E: From<Error>>(
        &self,
        cancellation: &Cancellation,
        mut look: impl FnMut() -> std::result::Result<Option<T>, E>,
    ) -> std::result::Result<T, E> {
        let news = self.signals.subscribe(vec![STATUS_CHANGES.to_owned()]);
        loop {
            self.closing.check().map_err(|_| Error::Closing)?;
            cancellation.check().map_err(|_| Error::Cancelled)?;
            match look()? {
                Some(found) => return Ok(found),
                None => news.wait(None),
            }
        }
    }

    /// Whether no session is running, and none is going to be woken.
    pub fn is_at_rest(&self) -> bool {
        let _transitions = self.pause_transitions();
        let will_wake = self.schedule().is_ok_and(|it| !it.due.is_empty() || it.next.is_some());
        !will_wake && self.live().is_empty()
    }

    pub fn await_rest(&self) {
        let news = self.signals.subscribe(vec![STATUS_CHANGES.to_owned()]);
        while !self.is_at_rest() {
            news.wait(None);
        }
    }

    /// A stall that began before `start` has been reported already.
    fn deadline(&self, reports: &[Report], start: Instant, timeout: Duration) -> Instant {
        let running = reports.iter().filter(|it| it.status == Status::Running);
        let stalls = running.filter_map(|it| Some(self.run_of(&it.session_id)?.silence().1));
        stalls.filter(|at| *at > start).fold(start + timeout, Instant::min)
    }
}

pub(crate) fn draft_topic(id: &SessionId) -> String {
    format!("draft {id}")
}
