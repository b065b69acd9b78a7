//! The thread that takes a session's turns, and what is stored when it ends.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use cairn_repo::locked;
use cairn_store::Transaction;

use crate::{
    Ending, Error, Event, Move, Result, Run, Session, SessionId, Sessions, Start, Status,
    oversight::note_end,
};

/// How long runs get to end their children and take their last snapshot.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

impl Sessions {
    pub(crate) fn launch(self: &Arc<Self>, session: &Session, start: Start) -> Result<()> {
        let run = Arc::new(Run::new(self.clone(), session, start.stalls_after));
        run.approve_commands(start.approves_commands);
        locked(&self.unrecorded).remove(&run.id);
        self.live().insert(run.id.clone(), run.clone());
        tracing::info!(session = %run.id, "turn started");
        let work = move || {
            let crashed = |_| Ending::Failed("a fault in Cairn stopped it".to_owned());
            while run.sessions.end_turn(
                &run,
                catch_unwind(AssertUnwindSafe(|| (start.work)(&run))).unwrap_or_else(crashed),
            ) {}
        };
        thread::Builder::new().name("session".into()).spawn(work).map(drop).map_err(|cause| {
            self.live().remove(&session.id);
            Error::Io { action: "start a thread", cause }
        })
    }

    /// Stores the end of a turn. Returns whether the session goes on with another.
    fn end_turn(&self, run: &Run, ending: Ending) -> bool {
        let _transitions = self.lock_transitions();
        let before = run.take_previous_status();
        let (status, reason) = match (run.fault(), ending) {
            (Some(fault), _) => (Status::Interrupted, Some(fault)),
            (_, Ending::Completed) => (Status::Completed, None),
            (_, Ending::AsBefore) => before,
            (_, Ending::Paused(why)) => (Status::WaitingForInput, Some(why)),
            _ if self.closing.check().is_err() => {
                (Status::Interrupted, Some("the engine was stopped".to_owned()))
            }
            _ if run.cancellation.check().is_err() => (Status::Cancelled, None),
            (_, Ending::Failed(why)) => (Status::Failed, Some(run.secrets.remove_from(&why))),
            (_, Ending::Cancelled) => (Status::Cancelled, None),
        };
        tracing::info!(session = %run.id, %status, "turn ended");
        let goes_on = self.store.write(|tx| {
            let has_more = !tx.inbox(&run.id, false)?.is_empty()
                || Session::load(tx, &run.id)?.wants_compaction;
            if status == Status::Completed && has_more && run.cancellation.check().is_ok() {
                return Ok(true);
            }
            self.conclude(tx, &run.id, status, reason.as_deref()).map(|()| false)
        });
        let goes_on = goes_on.unwrap_or_else(|error| {
            tracing::error!(session = %run.id, "could not store the end of a turn");
            let why = run.fault().unwrap_or(format!("its end could not be stored: {error}"));
            locked(&self.unrecorded).insert(run.id.clone(), why);
            false
        });
        if !goes_on {
            self.live().remove(&run.id);
        }
        self.signals.announce(&run.tree);
        goes_on
    }

    pub(crate) fn conclude(
        &self,
        tx: &Transaction,
        id: &SessionId,
        status: Status,
        reason: Option<&str>,
    ) -> Result<()> {
        let reason = reason.map(str::to_owned);
        // After a stop, unread messages would come as a surprise. A first message stays, to be
        // resumed with.
        if status == Status::Cancelled && tx.last_event(id, false)? > 0 {
            for body in tx.inbox(id, false)? {
                let Event::Message { text, .. } = serde_json::from_str(&body)? else { continue };
                Event::Warning { text: format!("it was stopped before it read this: {text}") }
                    .append(tx, id)?;
            }
            tx.clear_inbox(id, false)?;
        }
        if !matches!(status, Status::Interrupted | Status::WaitingForInput) {
            tx.delete_interactions(id, false)?;
        }
        let session = Session::change(tx, id, |it| {
            (it.status, it.reason, it.wants_compaction) = (status, reason.clone(), false);
            it.rests += u64::from(!status.is_open());
        })?;
        Event::Ended { status, reason }.append(tx, id)?;
        note_end(tx, id, status)?;
        if status.is_open() { Ok(()) } else { Move::catch_up(tx, &session) }
    }

    /// Waits for the chosen runs of the tree to end, and returns whether they did so in time.
    pub(crate) fn await_end(&self, tree: &SessionId, is_wanted: impl Fn(&Run) -> bool) -> bool {
        let news = self.signals.subscribe(vec![tree.to_string()]);
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.runs().iter().any(|run| run.tree == *tree && is_wanted(run)) {
            if Instant::now() > deadline {
                return false;
            }
            news.wait(Some(deadline));
        }
        true
    }
}
