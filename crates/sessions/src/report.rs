//! How sessions stand, and waiting for that to change.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use cairn_models::Effort;
use cairn_repo::Cancellation;
use cairn_store::{Among, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Event, Interaction, Logged, Request, Result, Role, Session, Sessions, Status,
    keeper::locked,
};

pub(crate) const ANY_END: &str = "any end";
const MAX_EVENTS_AT_ONCE: u32 = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub session_id: String,
    pub name: String,
    pub status: Status,
    /// What it said last.
    pub text: String,
    /// Why it failed, paused or was interrupted.
    pub reason: Option<String>,
    pub warnings: Vec<String>,
    /// What it waits for, and what sessions below it wait for that it cannot give them.
    pub interactions: Vec<Interaction>,
    /// How long it has been silent, if that is past the limit.
    pub stalled_seconds: Option<u64>,
    /// Messages that it has yet to read.
    pub queued: Vec<String>,
    pub role: Role,
    pub model: String,
    pub effort: Option<Effort>,
    pub parent_id: Option<String>,
    pub folder: PathBuf,
    pub worktree: Option<String>,
    /// The latest that it has run.
    #[serde(default)]
    pub workflow: Option<String>,
    /// The files that that run has written, the last written last.
    #[serde(default)]
    pub artifacts: Vec<String>,
    /// What that run gives to scripts, once it has finished.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output: Value,
    /// For a run, with those of the sessions below it.
    pub tokens: usize,
    pub cost: Option<f64>,
    pub created_at: i64,
    pub updated_at: i64,
    pub last_event_id: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub events: Vec<Logged>,
    /// More of the reply that is coming.
    pub draft: String,
    pub session: Report,
}

impl Report {
    /// The exit status, if its run has come to its end and counts as failed. Its text is a result then.
    pub fn shortfall(&self) -> Option<u8> {
        let is_so = self.status == Status::Failed
            && self.output["failure"].as_str() == self.reason.as_deref();
        let chosen = self.output["exit_status"].as_u64().and_then(|it| u8::try_from(it).ok());
        (is_so && self.reason.is_some()).then(|| chosen.unwrap_or(1).max(1))
    }

    /// It changes when what the session waits for does.
    pub fn standing(&self) -> String {
        self.interactions
            .iter()
            .fold(self.status.to_string(), |text, it| text + " " + &it.interaction_id)
    }
}

impl Sessions {
    pub fn report(&self, id: &str) -> Result<Report> {
        let _steady = self.while_steady();
        self.store.read(|it| self.describe(it, Session::load(it, id)?))
    }

    /// The last changed comes first.
    pub fn list(&self, among: &Among, count: u32) -> Result<Vec<Report>> {
        let _steady = self.while_steady();
        self.store.read(|it| {
            it.sessions(among, count)?
                .iter()
                .map(|one| self.describe(it, serde_json::from_str(one)?))
                .collect()
        })
    }

    /// Until `is_over` says so of their reports, one of them stalls, or the time is up.
    pub fn wait(
        &self,
        sessions: &[Session],
        timeout: Duration,
        cancellation: &Cancellation,
        is_over: impl Fn(&[Report]) -> bool,
    ) -> Result<Vec<Report>> {
        let news = self.signals.subscribe(sessions.iter().map(|it| it.tree().to_owned()).collect());
        let (start, mut reports) = (Instant::now(), Vec::new());
        loop {
            cancellation.check().and(self.closing.check()).map_err(|_| Error::Cancelled)?;
            reports.clear();
            sessions.iter().try_for_each(|it| self.report(&it.id).map(|it| reports.push(it)))?;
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
        let news = self.signals.subscribe(vec![session.tree().to_owned(), draft_topic(id)]);
        let start = Instant::now();
        loop {
            cancellation.check().map_err(|_| Error::Cancelled)?;
            // In this order, a draft is never ahead of the events, nor a halt.
            let session = self.report(id)?;
            let draft = self.run_of(id).map(|run| run.draft()).unwrap_or_default();
            let events = self.events(id, after, MAX_EVENTS_AT_ONCE)?;
            let draft =
                draft.get(shown..).filter(|_| events.is_empty()).unwrap_or_default().to_owned();
            let deadline = self.deadline(std::slice::from_ref(&session), start, timeout);
            if !events.is_empty()
                || !draft.is_empty()
                || known != Some(&session.standing())
                || Instant::now() >= deadline
            {
                return Ok(Update { events, draft, session });
            }
            news.wait(Some(deadline));
        }
    }

    /// Returns once no session is at work.
    pub fn await_rest(&self) {
        let news = self.signals.subscribe(vec![ANY_END.to_owned()]);
        while !self.live().is_empty() {
            news.wait(None);
        }
    }

    pub fn events(&self, id: &str, after: i64, count: u32) -> Result<Vec<Logged>> {
        self.store.read(|it| it.events(id, after, count))?.into_iter().map(Logged::parse).collect()
    }

    /// A stall that began before `start` has been reported already.
    fn deadline(&self, reports: &[Report], start: Instant, timeout: Duration) -> Instant {
        let running = reports.iter().filter(|it| it.status == Status::Running);
        let stalls = running.filter_map(|it| Some(self.run_of(&it.session_id)?.silence().1));
        stalls.filter(|at| *at > start).fold(start + timeout, Instant::min)
    }

    pub(crate) fn describe(&self, it: &Transaction, session: Session) -> Result<Report> {
        let (run, interactions) = (self.run_of(&session.id), self.surfaced(it, &session)?);
        // One that was interrupted has to be resumed, whatever those below it are told.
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
        let silence = run.filter(|_| status == Status::Running).map(|run| run.silence());
        let queued =
            it.inbox(&session.id, false)?.into_iter().filter_map(
                |body| match serde_json::from_str(&body) {
                    Ok(Event::Message { text, .. }) => Some(text),
                    _ => None,
                },
            );
        let (tokens, cost) = match session.workflow {
            Some(_) => it.family_spending(&session.lineage())?,
            None => (session.tokens, session.cost),
        };
        Ok(Report {
            status,
            reason,
            interactions,
            stalled_seconds: silence
                .filter(|(_, limit)| *limit <= Instant::now())
                .map(|(since, _)| since.elapsed().as_secs()),
            queued: queued.collect(),
            parent_id: session.parent().map(str::to_owned),
            last_event_id: it.last_event(&session.id, false)?,
            session_id: session.id,
            name: session.name,
            text: session.text,
            warnings: session.warnings,
            role: session.role,
            model: session.model,
            effort: session.effort,
            folder: session.folder,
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

    /// A child's question is its parent's to answer, for as long as that is at work. A workflow
    /// answers none.
    fn surfaced(&self, it: &Transaction, session: &Session) -> Result<Vec<Interaction>> {
        let mut surfaced = Vec::new();
        for stored in
            it.interactions(&session.lineage())?.into_iter().filter(|it| it.answer.is_none())
        {
            let request: Request = serde_json::from_str(&stored.request)?;
            let is_parents = stored.session != session.id
                && request.is_for_agents()
                && Some(Session::load(it, &stored.session)?)
                    .filter(|asker| asker.bounds.is_none())
                    .is_some_and(|asker| {
                        asker.parent().is_some_and(|id| self.run_of(id).is_some())
                    });
            let is_granted =
                self.run_of(&stored.session).is_some_and(|run| run.is_granted(&request));
            surfaced.extend((!is_parents && !is_granted).then_some(Interaction {
                interaction_id: stored.id,
                session_id: stored.session,
                request,
            }));
        }
        Ok(surfaced)
    }
}

pub(crate) fn draft_topic(id: &str) -> String {
    format!("draft {id}")
}
