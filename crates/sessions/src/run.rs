//! A running session, as its turns see it.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cairn_models::Message;
use cairn_repo::{Cancellation, locked};
use cairn_store::Transaction;

use crate::{
    CommandOutput, Error, Event, Result, Role, RunState, Secrets, Session, SessionId, Sessions,
    Status, activity::Doings, caps::add_costs, conversation::conversation, oversight::charge,
    waiting::draft_topic,
};

pub struct Run {
    pub id: SessionId,
    pub role: Role,
    pub folder: PathBuf,
    pub cancellation: Cancellation,
    pub sessions: Arc<Sessions>,
    pub secrets: Arc<Secrets>,
    pub(crate) tree: SessionId,
    pub(crate) lineage: String,
    pub(crate) starter: String,
    pub(crate) makers: Vec<SessionId>,
    stalls_after: Duration,
    state: Mutex<State>,
}

struct State {
    /// The reply that is being streamed.
    draft: String,
    last_activity: Instant,
    should_pause: bool,
    /// Set by `--yes`, which also holds for the sessions below this one.
    approves_commands: bool,
    /// The status before this turn, and its reason.
    before: (Status, Option<String>),
    /// Why something could not be stored.
    fault: Option<String>,
    doings: Doings,
}

pub enum Ending {
    Completed,
    Failed(String),
    /// The session waits until the user has done what the message says.
    Paused(String),
    Cancelled,
    /// The session was woken only to compact.
    AsBefore,
}

impl Run {
    pub(crate) fn new(sessions: Arc<Sessions>, session: &Session, stalls_after: Duration) -> Self {
        Self {
            id: session.id.clone(),
            role: session.role,
            folder: session.folder.clone(),
            cancellation: sessions.closing.child(),
            secrets: sessions.secrets_of(session),
            sessions,
            tree: session.tree().to_owned(),
            lineage: session.lineage(),
            starter: session.starter.clone(),
            makers: session.makers.clone(),
            stalls_after,
            state: Mutex::new(State {
                draft: String::new(),
                last_activity: Instant::now(),
                should_pause: false,
                approves_commands: false,
                before: (session.status, session.reason.clone()),
                fault: None,
                doings: Doings::default(),
            }),
        }
    }

    pub fn session(&self) -> Result<Session> {
        self.sessions.get(&self.id)
    }

    /// What cannot be stored must not be followed by more work, so a failure ends the run.
    pub fn record(&self, event: Event) {
        let is_intent = matches!(event, Event::Call { .. });
        if matches!(event, Event::Reply { .. }) {
            locked(&self.state).draft.clear();
        } else if is_intent {
            locked(&self.state).doings.call = event.to_string();
        }
        self.write(is_intent, |tx| {
            let event = self.secrets.cleaned(&event)?;
            match &event {
                // The call is to ask again, and go on, once the engine is back.
                Event::Result { .. }
                    if self.sessions.closing.check().is_err()
                        && !self.interactions(tx)?.is_empty() =>
                {
                    return Ok(());
                }
                Event::Reply { reply, .. }
                    if reply.text.trim().is_empty() && reply.calls.is_empty() =>
                {
                    return Ok(());
                }
                Event::Reply { reply, .. } if !reply.text.trim().is_empty() => {
                    Session::change(tx, &self.id, |it| it.text = reply.text.clone())?;
                }
                Event::Outcome { text } => {
                    Session::change(tx, &self.id, |it| it.text = text.clone())?;
                }
                Event::Warning { text } => {
                    Session::change(tx, &self.id, |it| it.warnings.push(text.clone()))?;
                }
                Event::Compacted { .. } => {
                    Session::change(tx, &self.id, |it| {
                        (it.conversation, it.context_tokens) = (None, 0)
                    })?;
                }
                _ => {}
            }
            event.append(tx, &self.id)
        });
    }

    pub fn status_before(&self) -> Status {
        locked(&self.state).before.0
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.record(Event::Warning { text: text.into() });
    }

    pub fn change(&self, change: impl FnOnce(&mut Session)) {
        self.write(false, |tx| Session::change(tx, &self.id, change).map(drop));
    }

    /// `cost` is in dollars.
    pub fn spend(&self, tokens: usize, cost: Option<f64>) {
        self.write(false, |tx| {
            let session = Session::change(tx, &self.id, |session| {
                session.tokens += tokens;
                session.cost = add_costs(session.cost, cost);
            })?;
            charge(tx, &session, tokens, cost)
        });
    }

    pub fn finish_workflow(&self, output: serde_json::Value) {
        let finish = |session: &mut Session| {
            session.move_run(RunState::Open, RunState::Finished);
            if let Some(run) = &mut session.workflow {
                run.output = output.clone();
            }
        };
        self.write(false, |tx| {
            tx.release_claims(&self.id)?;
            Session::change(tx, &self.id, finish).map(drop)
        });
    }

    /// Adds to the reply that is being streamed. Only the whole reply is stored.
    pub fn stream(&self, text: &str) {
        locked(&self.state).draft += text;
        self.note_activity();
        self.sessions.signals.notify(Some(&draft_topic(&self.id)));
    }

    pub fn begin_command(&self, command: &str) -> Arc<CommandOutput> {
        locked(&self.state).doings.begin_command(command)
    }

    /// Drops the reply that is being streamed, if there is one.
    pub fn discard_draft(&self) {
        let draft = std::mem::take(&mut locked(&self.state).draft);
        if !draft.is_empty() {
            self.record(Event::Discarded);
        }
    }

    /// A session that waits for a busy child is not stalled, so its ancestors hear of it too.
    pub fn note_activity(&self) {
        for run in self.with_ancestors() {
            locked(&run.state).last_activity = Instant::now();
        }
    }

    pub fn should_pause(&self) -> bool {
        locked(&self.state).should_pause
    }

    /// Whether a steering message waits to be read.
    pub fn is_steered(&self) -> Result<bool> {
        Ok(self.should_pause()
            && !self.sessions.store.read(|tx| tx.inbox(&self.id, true))?.is_empty())
    }

    /// Moves messages from the inbox to the conversation, and returns whether there were any. They
    /// wait while an answer has yet to be acted on, and replace a question that has none.
    pub fn take_messages(&self, only_steering: bool) -> Result<bool> {
        locked(&self.state).should_pause = false;
        let _transitions = self.sessions.pause_transitions();
        let has_taken = self.sessions.store.write(|tx| {
            let bodies = tx.inbox(&self.id, only_steering)?;
            if bodies.is_empty()
                || !only_steering && self.interactions(tx)?.iter().any(|it| it.answer.is_some())
            {
                return Ok(false);
            }
            tx.delete_interactions(&self.id, false)?;
            tx.clear_inbox(&self.id, only_steering)?;
            self.sessions.give_updates(tx, &self.id)?;
            for body in &bodies {
                serde_json::from_str::<Event>(body)?.append(tx, &self.id)?;
            }
            Ok::<_, Error>(true)
        });
        self.sessions.signals.announce(&self.tree);
        has_taken
    }

    pub fn conversation(&self, model: &str) -> Result<Vec<Message>> {
        let asking: Vec<String> = self
            .sessions
            .store
            .read(|tx| self.interactions(tx))?
            .into_iter()
            .map(|it| it.tool)
            .collect();
        Ok(conversation(self.sessions.since_checkpoint(&self.id)?, model, &asking))
    }

    /// Returns the status from before this turn. A next turn then follows a completed one.
    pub(crate) fn take_previous_status(&self) -> (Status, Option<String>) {
        std::mem::replace(&mut locked(&self.state).before, (Status::Completed, None))
    }

    pub(crate) fn approve_commands(&self, is_approved: bool) {
        locked(&self.state).approves_commands |= is_approved;
    }

    pub(crate) fn may_run_commands(&self) -> bool {
        self.with_ancestors().iter().any(|run| locked(&run.state).approves_commands)
    }

    pub(crate) fn is_at_or_below(&self, id: &SessionId) -> bool {
        self.lineage
            .split('/')
            .chain(self.makers.iter().map(SessionId::as_str))
            .any(|it| it == id.as_str())
    }

    /// This run and those of its running ancestors.
    fn with_ancestors(&self) -> Vec<Arc<Self>> {
        self.lineage
            .split_terminator('/')
            .filter_map(|id| self.sessions.run_of(&SessionId::new(id)))
            .collect()
    }

    pub(crate) fn ask_to_pause(&self) {
        locked(&self.state).should_pause = true;
    }

    /// The latest call, and the commands that are running.
    pub(crate) fn doings(&self) -> (String, Vec<Arc<CommandOutput>>) {
        let doings = &locked(&self.state).doings;
        (doings.call.clone(), doings.commands())
    }

    pub(crate) fn draft(&self) -> String {
        let draft = locked(&self.state).draft.clone();
        self.secrets.safe_start(&draft)
    }

    /// Returns the time of the last activity, and when the run counts as stalled if there is no
    /// more.
    pub(crate) fn silence(&self) -> (Instant, Instant) {
        let last_activity = locked(&self.state).last_activity;
        (last_activity, last_activity + self.stalls_after)
    }

    pub(crate) fn fault(&self) -> Option<String> {
        locked(&self.state).fault.clone()
    }

    fn write(&self, is_durable: bool, work: impl FnOnce(&Transaction) -> Result<()>) {
        let store = &self.sessions.store;
        // A log with a gap would be worse than one that ends early.
        if self.fault().is_none()
            && let Err(error) =
                if is_durable { store.write_durably(work) } else { store.write(work) }
        {
            if let Error::Store(error) = &error {
                tracing::error!(session = %self.id, %error, "could not store an event");
            }
            locked(&self.state).fault =
                Some(format!("it was stopped because nothing more could be stored: {error}"));
            self.cancellation.cancel();
        }
        self.note_activity();
        self.sessions.signals.notify(Some(&self.tree));
    }
}
