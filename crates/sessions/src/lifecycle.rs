//! Starting, waking and stopping sessions.

use std::{sync::Arc, time::Duration};

use cairn_store::Transaction;

use crate::{
    Cause, Ending, Error, Event, Overseer, RUN_RECORD, Responder, Response, Result, Run, RunId,
    RunState, Session, SessionId, Sessions, Status, THE_USER, WakeSettings, WorkflowRun, new_id,
    oversight::{Usage, reserve, scopes_behind},
    session::now,
};

/// Takes one turn of a session.
pub type Work = Box<dyn Fn(&Arc<Run>) -> Ending + Send>;

/// What a session needs if it has to be woken.
pub struct Start {
    pub work: Work,
    pub stalls_after: Duration,
    /// `--yes`, which also holds for a session that is running already.
    pub approves_commands: bool,
    /// How many sessions may run in the session's tree, or for the outside client that started it.
    pub most_at_once: usize,
    pub counts_all_of_starter: bool,
    pub cause: Cause,
}

pub enum Input {
    /// A running turn takes in a message that `steers`. Any other message gets a turn of its own.
    Message {
        from: String,
        text: String,
        steers: bool,
    },
    /// `opening` is for the log, and `record` for the run's journal.
    Workflow {
        name: String,
        opening: String,
        record: String,
    },
    Resume,
    Compact,
    /// `interaction_id` may be left out where there is only one.
    Response {
        interaction_id: Option<String>,
        response: Response,
        responder: Responder,
        by: String,
    },
}

impl Sessions {
    /// Stores the session with its first message, or not at all, and starts it. With `overseeing`,
    /// the user turns that mode on.
    pub fn create(
        self: &Arc<Self>,
        mut session: Session,
        input: Input,
        start: Start,
        overseeing: Option<WakeSettings>,
    ) -> Result<Session> {
        let _transitions = self.lock_transitions();
        self.check_room(&session, &start)?;
        session.created_at = now();
        self.store.write_durably(|tx| {
            reserve(
                tx,
                &scopes_behind(tx, &session)?,
                Usage { sessions: 1, ..Usage::default() },
                session.depth(),
            )?;
            session.save(tx)?;
            if let Some(waking) = overseeing {
                Overseer::begin(tx, &session.id, THE_USER, waking)?;
            }
            self.store_input(tx, &session, input)
        })?;
        self.launch(&session, start)?;
        self.signals.announce(session.tree());
        Ok(session)
    }

    /// Stores the input, and wakes the session unless it is running.
    pub fn deliver(self: &Arc<Self>, id: &SessionId, input: Input, start: Start) -> Result<()> {
        // What is sent to a run that is ending would lie unread.
        let session = self.get(id)?;
        self.await_end(session.tree(), |run| run.id == *id && run.cancellation.check().is_err());
        let _transitions = self.lock_transitions();
        let session = self.get(id)?;
        let run = self.run_of(id);
        self.store.read(|tx| start.cause.check_is_new(tx))?;
        let is_urgent = match &input {
            Input::Response { response, .. } => response.steering_note().is_some(),
            other => matches!(other, Input::Message { steers: true, .. } | Input::Compact),
        };
        match (&run, &input) {
            (Some(_), Input::Workflow { .. }) => return Err(Error::Busy(session.id)),
            (Some(_), _) => {}
            (None, Input::Resume)
                if session.status == Status::Completed && !session.has_run(RunState::SetAside)
                    || session.status == Status::Failed
                        && session.has_run(RunState::Finished)
                        && self.ends_with_run(id)? =>
            {
                return Err(Error::NothingToResume { id: session.id, status: session.status });
            }
            (None, _) => self.check_room(&session, &start)?,
        }
        self.store.write_durably(|tx| {
            self.note_cause(tx, &session, &start.cause, &input)?;
            self.store_input(tx, &session, input)?;
            Session::change(tx, id, |it| {
                (it.status, it.reason, it.shelving.is_archived) = (Status::Running, None, false)
            })
        })?;
        match run {
            Some(run) => {
                run.approve_commands(start.approves_commands);
                if is_urgent {
                    run.ask_to_pause();
                }
            }
            None if session.status == Status::Running => {
                self.launch(&Session { status: Status::Interrupted, ..session.clone() }, start)?
            }
            None => self.launch(&session, start)?,
        }
        self.signals.announce(session.tree());
        Ok(())
    }

    /// Stops the session and all below it. When this returns they have ended, with all that they
    /// started.
    pub fn stop(&self, session: &Session) -> Result<()> {
        let lineage = session.lineage();
        let is_below = |run: &Run| run.lineage.starts_with(&lineage);
        {
            let _transitions = self.lock_transitions();
            for run in self.runs().iter().filter(|run| is_below(run)) {
                run.cancellation.cancel();
            }
            self.wake_all();
            for member in self.family(session)? {
                if member.status.is_open() && self.run_of(&member.id).is_none() {
                    self.store
                        .write(|tx| self.conclude(tx, &member.id, Status::Cancelled, None))?;
                }
            }
        }
        self.signals.announce(session.tree());
        if self.await_end(session.tree(), is_below) {
            Ok(())
        } else {
            Err(Error::StillStopping(session.id.clone()))
        }
    }

    /// Interrupts every run, and lets none start.
    pub fn close(&self) {
        self.closing.cancel();
        self.wake_all();
        while let Some(run) = self.runs().pop() {
            if !self.await_end(&run.tree, |_| true) {
                break;
            }
        }
        self.remove_scratch(None);
    }

    pub fn is_closing(&self) -> bool {
        self.closing.check().is_err()
    }

    /// Deletes the session and all below it, and returns them.
    pub fn delete(&self, session: &Session) -> Result<Vec<Session>> {
        let _transitions = self.lock_transitions();
        let family = self.family(session)?;
        if let Some(busy) = family.iter().find(|it| self.run_of(&it.id).is_some()) {
            return Err(Error::Busy(busy.id.clone()));
        }
        self.change_oversight(|tx| {
            for member in &family {
                crate::oversight::end_oversight_of(tx, &member.id)?;
            }
            for member in &family {
                tx.delete_session(&member.id)?;
            }
            Ok(())
        })?;
        for member in &family {
            self.remove_scratch(Some(&member.id));
        }
        Ok(family)
    }

    fn check_room(&self, session: &Session, start: &Start) -> Result<()> {
        self.closing.check().map_err(|_| Error::Closing)?;
        // The session's parent may have been stopped while the session was being prepared.
        if session
            .parent()
            .and_then(|id| self.run_of(id))
            .is_some_and(|it| it.cancellation.check().is_err())
        {
            return Err(Error::Cancelled);
        }
        let is_counted = |run: &&Arc<Run>| {
            if start.counts_all_of_starter {
                run.starter == session.starter
            } else {
                run.tree == *session.tree()
            }
        };
        match self.runs().iter().filter(is_counted).count() {
            count if count >= start.most_at_once => Err(Error::TooMany(count)),
            _ => Ok(()),
        }
    }

    fn store_input(&self, tx: &Transaction, session: &Session, input: Input) -> Result<()> {
        match input {
            Input::Message { from, text, steers } => {
                let event = Event::message(from, text);
                // No call is left to take an answer, so the message stands in its place.
                if self.run_of(&session.id).is_none() {
                    tx.delete_interactions(&session.id, true)?;
                    Session::change(tx, &session.id, |it| {
                        it.move_run(RunState::Open, RunState::SetAside)
                    })?;
                }
                Ok(tx.add_to_inbox(&session.id, steers, &serde_json::to_string(&event)?)?)
            }
            Input::Workflow { name, opening, record } => {
                let run =
                    WorkflowRun { id: RunId::new(new_id(4)?), name, ..WorkflowRun::default() };
                tx.delete_interactions(&session.id, false)?;
                tx.release_claims(&session.id)?;
                tx.save_run_entry(&session.id, &run.id, RUN_RECORD, &record)?;
                Session::change(tx, &session.id, |it| {
                    (it.workflow, it.warnings) = (Some(run), Vec::new())
                })?;
                Event::Notice { text: opening }.append(tx, &session.id)
            }
            Input::Resume if self.run_of(&session.id).is_some() => Ok(()),
            Input::Resume => Session::change(tx, &session.id, |it| {
                it.move_run(RunState::SetAside, RunState::Open)
            })
            .map(drop),
            Input::Compact => {
                Session::change(tx, &session.id, |it| it.wants_compaction = true).map(drop)
            }
            Input::Response { interaction_id, response, responder, by } => self.store_response(
                tx,
                session,
                interaction_id.as_deref(),
                response,
                (responder, by),
            ),
        }
    }
}
