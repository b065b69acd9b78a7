//! Reports on the state of sessions.

use std::{fmt, ops::ControlFlow, path::PathBuf, time::Instant};

use cairn_models::Effort;
use cairn_repo::locked;
use cairn_store::{SessionFilter, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Event, Interaction, InteractionId, Logged, OversightSummary, Result, Role, Session, SessionId,
    Sessions, Shelving, Status, interaction::Placed,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub session_id: SessionId,
    pub name: String,
    pub status: Status,
    #[serde(default)]
    pub state: State,
    /// What the session said last.
    pub text: String,
    /// Why the session failed, paused or was interrupted.
    pub reason: Option<String>,
    pub warnings: Vec<String>,
    /// The session's open questions, and those of sessions below it that it cannot answer.
    pub interactions: Vec<Interaction>,
    /// How long the session has been silent, if that is past the limit.
    pub stalled_seconds: Option<u64>,
    /// The messages that the session has yet to read.
    pub queued: Vec<String>,
    pub role: Role,
    pub model: String,
    pub effort: Option<Effort>,
    pub parent_id: Option<SessionId>,
    /// The overseer that made the session.
    #[serde(default)]
    pub made_by: Option<SessionId>,
    #[serde(default)]
    pub oversight: Option<OversightSummary>,
    #[serde(default)]
    pub is_retired: bool,
    #[serde(flatten)]
    pub shelving: Shelving,
    pub folder: PathBuf,
    /// The user's folder, also if the session works in a worktree.
    #[serde(default)]
    pub home: PathBuf,
    pub worktree: Option<String>,
    /// The latest workflow that the session has run.
    #[serde(default)]
    pub workflow: Option<String>,
    /// The files that that run has written, the last written last.
    #[serde(default)]
    pub artifacts: Vec<String>,
    /// What that run gives to scripts, once it has finished.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output: Value,
    /// For a run, this includes the tokens of the sessions below it.
    pub tokens: usize,
    pub cost: Option<f64>,
    pub created_at: i64,
    pub updated_at: i64,
    pub last_event_id: i64,
}

/// What a session is doing, whether or not its work is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Running,
    WaitingForInput,
    /// The session was interrupted, or its folder is gone.
    Unavailable,
}

impl Report {
    /// The exit status, if the session's run has reached its end and counts as failed. `text` is
    /// then the run's result.
    pub fn shortfall(&self) -> Option<u8> {
        let is_failure = self.status == Status::Failed
            && self.output["failure"].as_str() == self.reason.as_deref();
        let chosen = self.output["exit_status"].as_u64().and_then(|it| u8::try_from(it).ok());
        (is_failure && self.reason.is_some()).then(|| chosen.unwrap_or(1).max(1))
    }

    /// A key that changes whenever the session's status or its questions do.
    pub fn status_key(&self) -> String {
        let status =
            format!("{}{}", self.status, if self.expects_more() { ", for now" } else { "" });
        self.interactions.iter().fold(status, |text, it| text + " " + &it.interaction_id)
    }
}

impl Sessions {
    pub fn report(&self, id: &SessionId) -> Result<Report> {
        let _transitions = self.pause_transitions();
        self.store.read(|tx| self.describe(tx, Session::load(tx, id)?))
    }

    /// Pinned sessions come first, and then the most recently changed.
    pub fn list(
        &self,
        filter: &SessionFilter,
        with_archived: bool,
        count: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Vec<Report>> {
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let mut found: Vec<serde_json::Result<Session>> = Vec::new();
            tx.visit_sessions(filter, with_archived, |details| {
                let session = serde_json::from_str(&details);
                if session.as_ref().map_or(true, &is_wanted) {
                    found.push(session);
                }
                if found.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            found.into_iter().map(|session| self.describe(tx, session?)).collect()
        })
    }

    pub fn events(&self, id: &SessionId, after: i64, count: u32) -> Result<Vec<Logged>> {
        self.store.read(|tx| tx.events(id, after, count))?.into_iter().map(Logged::parse).collect()
    }

    /// Returns the last `count` events before that one. With `kinds`, only events of those kinds.
    pub fn events_before(
        &self,
        id: &SessionId,
        before: i64,
        count: u32,
        kinds: Option<&[&str]>,
    ) -> Result<Vec<Logged>> {
        let kinds = kinds.map(serde_json::to_string).transpose()?;
        let stored = self.store.read(|tx| tx.events_before(id, before, count, kinds.as_deref()))?;
        stored.into_iter().map(Logged::parse).collect()
    }

    /// Returns the sessions that wait for the user, each with only its own questions.
    pub fn waiting(&self) -> Result<Vec<Report>> {
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let mut reports = Vec::new();
            for details in tx.waiting_sessions()? {
                let session: Session = serde_json::from_str(&details)?;
                let mut asked = self.surfaced(tx, &Session::load(tx, session.tree())?)?;
                asked.retain(|it| it.session_id == session.id);
                reports.push(self.describe_asking(tx, session, asked)?);
            }
            reports.retain(|it| it.state == State::WaitingForInput);
            Ok(reports)
        })
    }

    /// Returns the user's own sessions that have failed or were cut off since `time`.
    pub fn failed_since(&self, time: i64) -> Result<Vec<Report>> {
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let mut reports = Vec::new();
            for details in tx.unfinished_sessions(time)? {
                let session: Session = serde_json::from_str(&details)?;
                if session.makers.is_empty() && self.run_of(&session.id).is_none() {
                    reports.push(self.describe(tx, session)?);
                }
            }
            reports.retain(|it| matches!(it.status, Status::Failed | Status::Interrupted));
            Ok(reports)
        })
    }

    /// Returns the sessions in the worktree, the most recently changed first.
    pub fn in_worktree(&self, name: &str) -> Result<Vec<Report>> {
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let describe = |details: &String| self.describe(tx, serde_json::from_str(details)?);
            tx.sessions_in_worktree(name)?.iter().map(describe).collect()
        })
    }

    pub(crate) fn describe(&self, tx: &Transaction, session: Session) -> Result<Report> {
        let asked = [self.surfaced(tx, &session)?, self.surfaced_by_lanes(tx, &session.id)?];
        self.describe_asking(tx, session, asked.concat())
    }

    pub(crate) fn describe_without_lanes(
        &self,
        tx: &Transaction,
        session: Session,
    ) -> Result<Report> {
        let asked = self.surfaced(tx, &session)?;
        self.describe_asking(tx, session, asked)
    }

    fn describe_asking(
        &self,
        tx: &Transaction,
        session: Session,
        interactions: Vec<Interaction>,
    ) -> Result<Report> {
        let run = self.run_of(&session.id);
        // An interrupted session has to be resumed, whatever answers the sessions below it get.
        let is_interrupted =
            run.is_none() && matches!(session.status, Status::Running | Status::Interrupted);
        let is_asking =
            interactions.iter().any(|it| !is_interrupted || it.session_id == session.id);
        let (status, reason) = match session.status {
            _ if is_asking => (Status::WaitingForInput, None),
            Status::Running if run.is_none() => {
                let why = locked(&self.unrecorded).get(&session.id).cloned();
                (
                    Status::Interrupted,
                    why.or(Some("the engine ended while it was at work".to_owned())),
                )
            }
            status => (status, session.reason.clone()),
        };
        let silence = if status == Status::Running { run.map(|run| run.silence()) } else { None };
        let queued =
            tx.inbox(&session.id, false)?.into_iter().filter_map(
                |body| match serde_json::from_str(&body) {
                    Ok(Event::Message { text, .. }) => Some(text),
                    _ => None,
                },
            );
        let (tokens, cost) = match session.workflow {
            Some(_) => tx.family_spending(&session.lineage())?,
            None => (session.tokens, session.cost),
        };
        let state = match status {
            Status::Running => State::Running,
            Status::WaitingForInput => State::WaitingForInput,
            _ if status == Status::Interrupted || !session.folder.exists() => State::Unavailable,
            _ => State::Idle,
        };
        Ok(Report {
            status,
            state,
            made_by: if session.ancestors.is_empty() {
                session.makers.last().cloned()
            } else {
                None
            },
            oversight: self.oversight_summary(tx, &session.id)?,
            is_retired: session.is_retired,
            reason,
            interactions,
            stalled_seconds: silence
                .filter(|(_, limit)| *limit <= Instant::now())
                .map(|(since, _)| since.elapsed().as_secs()),
            queued: queued.collect(),
            parent_id: session.parent().cloned(),
            last_event_id: tx.last_event(&session.id, false)?,
            session_id: session.id,
            shelving: session.shelving,
            name: session.name,
            text: session.text,
            warnings: session.warnings,
            role: session.role,
            model: session.model,
            effort: session.effort,
            folder: session.folder,
            home: session.home,
            worktree: session.worktree,
            workflow: session.workflow.as_ref().map(|it| it.name.clone()),
            output: session.workflow.as_ref().map(|it| it.output.clone()).unwrap_or_default(),
            artifacts: session.workflow.map(|it| it.artifacts).unwrap_or_default(),
            tokens,
            cost,
            created_at: session.created_at,
            updated_at: session.updated_at,
        })
    }

    /// Returns the open questions that reach the user through this session. A child's question is
    /// its parent's to answer while the parent is running. A workflow answers none.
    pub(crate) fn surfaced(&self, tx: &Transaction, session: &Session) -> Result<Vec<Interaction>> {
        let mut surfaced = Vec::new();
        for stored in
            tx.interactions(&session.lineage())?.into_iter().filter(|it| it.answer.is_none())
        {
            let Placed { request, place } = serde_json::from_str(&stored.request)?;
            let asker = SessionId::new(stored.session);
            let is_parents = asker != session.id
                && request.is_for_agents()
                && Some(Session::load(tx, &asker)?)
                    .filter(|asker| asker.bounds.is_none())
                    .is_some_and(|asker| {
                        asker.parent().is_some_and(|id| self.run_of(id).is_some())
                    });
            let is_granted = self.run_of(&asker).is_some_and(|run| run.is_granted(&request));
            if !is_parents && !is_granted {
                surfaced.push(Interaction {
                    interaction_id: InteractionId::new(stored.id),
                    session_id: asker,
                    always: request.rules(),
                    request,
                    place,
                });
            }
        }
        Ok(surfaced)
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Idle => "Idle",
            Self::Running => "Running",
            Self::WaitingForInput => "Waiting for input",
            Self::Unavailable => "Unavailable",
        })
    }
}
