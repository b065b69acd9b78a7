//! A run in its session: the journal, and the way from each request to what carries it out.

mod advice;
mod artifacts;
mod calls;
mod checks;
mod commands;
mod failures;
mod fixes;
mod merging;
mod prompting;
mod questions;
mod trial;

use std::sync::{Arc, Mutex};

use cairn_host::{
    sessions::{
        active::{ActiveSession, connection_to},
        turn::ending_of,
        watch::Watch,
    },
    state::active_session,
    worktrees::find_worktree,
};
use cairn_operation::{
    Call, CallContext, Engine, Error, Result,
    config::{checks::Checks, config_of, load_config},
    run_journal::RunJournal,
};
use cairn_repo::{NoProgress, Roots, locked};
use cairn_sessions::{Ending, Event, RUN_RECORD, Run, StepNews, StepState};
use cairn_workflows::{Action, Conclusion, Done, Performer, Progress, Request, State, Stop};
use serde_json::{Value, json};

use crate::{catalogue::library_of, claims::SUPERSEDED, starting::RunRecord};
use trial::CheckNeeds;

pub(super) struct StepExecutor<'a> {
    pub(super) working: &'a ActiveSession,
    pub(super) run: &'a Run,
    pub(super) watch: &'a Watch,
    pub(super) journal: RunJournal,
    pub(super) record: RunRecord,
    /// Worktrees are made and merged one at a time, so that each starts from a whole state.
    pub(super) merging: Mutex<()>,
    /// Steps that run side by side must not ask for the same approval twice.
    pub(super) approving: Mutex<()>,
    pub(super) needs: CheckNeeds,
    /// Steps that run side by side all wait for one trial of the checks.
    pub(super) trying: Mutex<()>,
    width: usize,
}

pub(super) type Outcome<T> = std::result::Result<T, StepStop>;

/// Why a step ends the run. It wraps `Stop`, so that `?` can make one from an operation's error.
pub(super) struct StepStop(Stop);

/// Runs what is left of the session's workflow.
pub(crate) fn drive(cx: &CallContext, working: &ActiveSession, watch: &Watch) -> Result<Ending> {
    let (run, session) = (&*working.run, working.run.session()?);
    let own = session.workflow.clone().unwrap_or_default();
    let journal = RunJournal::new(cx.connection.engine.store()?.clone(), run.id.clone(), own.id);
    let mut record: RunRecord =
        journal.get(RUN_RECORD)?.ok_or(Error::Refused("its run is not stored".into()))?;
    if let Some(other) = journal.get::<String>(SUPERSEDED)? {
        return Ok(Ending::Failed(format!(
            "session {other} has taken over its work, so it cannot go on"
        )));
    }
    let untrusted = record.take_present_checks(cx)?;
    journal.put(RUN_RECORD, &record)?;
    untrusted.into_iter().for_each(|it| run.warn(it));
    record.warnings.iter().filter(|it| !session.warnings.contains(it)).for_each(|it| run.warn(it));
    // The run's own session is one of them.
    let width = config_of(cx, &session)?.file.limits.parallel_sessions - 1;
    let library = library_of(&record.sources)?;
    let ((merging, approving, trying), needs) = (Default::default(), CheckNeeds::of(&library));
    let executor = StepExecutor {
        working,
        run,
        watch,
        journal,
        record,
        merging,
        approving,
        needs,
        trying,
        width,
    };
    Ok(match cairn_workflows::run(&library, &own.name, &executor.record.inputs, &executor) {
        Ok(Conclusion { text, output }) => {
            if text.trim() != run.session()?.text.trim() && !text.is_empty() {
                run.record(Event::Outcome { text });
            }
            run.finish_workflow(output);
            ending_of(&run.session()?)
        }
        Err(Stop::Failed { why, .. } | Stop::Broke(why) | Stop::Blocked(why)) => {
            Ending::Failed(why)
        }
        Err(Stop::Paused(why)) => Ending::Paused(why),
        Err(Stop::Cancelled) => Ending::Cancelled,
    })
}

/// Those of the run that is calling, with what the config has gained meanwhile.
pub fn checks_of_run(cx: &CallContext) -> Result<Checks> {
    let session = active_session(cx)?.run.session()?;
    let run = session.workflow.unwrap_or_default().id;
    let journal = RunJournal::new(cx.connection.engine.store()?.clone(), session.id, run);
    let mut all = journal.get::<RunRecord>(RUN_RECORD)?.unwrap_or_default().checks;
    all.checks.extend(load_config(cx, cx.roots()?)?.file.checks);
    Ok(all)
}

impl Performer for StepExecutor<'_> {
    fn perform(&self, request: &Request) -> std::result::Result<Done, Stop> {
        self.check_cancellation()?;
        let (id, free) = (request.id.as_str(), |result| Done { result, tokens: 0 });
        let may_spend = match &request.action {
            Action::Call { tool, .. } => self
                .working
                .engine()
                .operations
                .find_for_step(tool)
                .is_some_and(|it| it.uses_models),
            action => matches!(action, Action::Prompt(_)),
        };
        if may_spend {
            self.try_checks_first(request)?;
        }
        let outcome = self.in_place(request, self.working.engine(), |cx| match &request.action {
            Action::Call { tool, arguments } => self.call(cx, request, tool, arguments),
            Action::Prompt(prompt) => self.prompt(cx, id, prompt),
            Action::Ask { questions } => self.ask(cx, id, questions).map(free),
            Action::Check(checking) => self.check(cx, checking).map(free),
            Action::Run(command) => self.command(cx, id, command).map(free),
            Action::ReserveFile { path } => Ok(free(json!({ "path": self.reserve(cx, path)? }))),
            Action::ReadFile { path } => Ok(free(json!({ "content": self.read(cx, path)? }))),
            Action::WriteFile { path, text, appends } => {
                Ok(self.write(cx, path, text, *appends).map(|()| free(Value::Null))?)
            }
            Action::OpenWorktree { topic } => {
                let (worktree, _one_at_a_time) =
                    (self.open_worktree(cx, id, topic)?, locked(&self.trying));
                self.try_checks_in(cx, request, &worktree)?;
                Ok(free(json!({ "worktree": worktree })))
            }
            Action::Merge { worktree } => Ok(free(self.merge(cx, worktree)?.into())),
            Action::CatchUp { worktree } => Ok(free(self.catch_up(cx, worktree)?.into())),
            Action::Land { worktree, tree, message } => {
                Ok(free(self.land(cx, worktree, tree, message)?.into()))
            }
            Action::CloseWorktree { worktree } => {
                Ok(self.close_worktree(cx, worktree).map(|()| free(Value::Null))?)
            }
        });
        // What was cut short has not failed, and must not be journalled as if it had.
        if !outcome.as_ref().is_ok_and(|it| it.result["ok"] != false) {
            self.check_cancellation()?;
        }
        Ok(outcome?)
    }

    fn recall(&self, key: &str) -> std::result::Result<Option<Value>, Stop> {
        Ok(self.journal.get(key).map_err(StepStop::from)?)
    }

    fn remember(&self, key: &str, value: &Value) -> std::result::Result<(), Stop> {
        let cleaned = self.run.secrets.cleaned(value).map_err(Error::from);
        Ok(cleaned.and_then(|it| self.journal.put(key, &it)).map_err(StepStop::from)?)
    }

    fn tell(&self, Progress { step, title, state, took, tokens, error }: Progress) {
        let state = match state {
            State::Started => StepState::Started,
            State::Done => StepState::Done,
            State::Skipped => StepState::Skipped,
            State::Failed => StepState::Failed,
        };
        self.run.record(Event::Step(StepNews {
            step,
            title,
            state,
            milliseconds: took.as_millis() as u64,
            tokens,
            error,
        }));
    }

    fn width(&self) -> usize {
        self.width
    }
}

impl StepExecutor<'_> {
    /// As the run's session, in the request's folder.
    pub(super) fn in_place<T>(
        &self,
        request: &Request,
        engine: &Arc<Engine>,
        work: impl FnOnce(&CallContext) -> Outcome<T>,
    ) -> Outcome<T> {
        let roots = match &request.worktree {
            None => self.working.roots.clone(),
            Some(name) => self.working.with_context(|cx| -> Result<Roots> {
                Ok(Roots::open(&[
                    find_worktree(cx, Some(name))?.place_of(&self.run.session()?.home)
                ])?)
            })?,
        };
        let engine = Arc::new(Engine { step: Some(request.id.clone()), ..Engine::clone(engine) });
        let connection = connection_to(&engine, &self.run.id, self.run.role, roots, true);
        work(
            &Call {
                connection: &connection,
                progress: &NoProgress,
                cancellation: &self.run.cancellation,
            }
            .trusted_context(),
        )
    }

    pub(super) fn check_cancellation(&self) -> Outcome<()> {
        self.run.cancellation.check().map_err(|_| Stop::Cancelled.into())
    }

    pub(super) fn check_cap(&self) -> Outcome<()> {
        let reached = self
            .run
            .session()
            .and_then(|it| self.run.sessions.reached_cap(&it))
            .map_err(Error::from)?;
        reached.map_or(Ok(()), |why| Err(Stop::Paused(why).into()))
    }

    /// Stores the intent to do what cannot safely be done twice. Gives the step's failure if there
    /// has been one already.
    pub(super) fn mark_started(&self, id: &str) -> Result<Option<Value>> {
        let key = format!("{id}:begun");
        if self.journal.get::<bool>(&key)?.is_some() {
            let why = "it was cut off, and its outcome is unknown, so it was not run again; see what it did, and resume to have it run anew";
            return Ok(Some(failure(why)));
        }
        self.journal.put_durably(&key, &true).map(|()| None)
    }
}

/// A step's result, if it has fallen short.
pub(crate) fn failure(why: impl ToString) -> Value {
    json!({ "ok": false, "error": why.to_string() })
}

impl From<Error> for StepStop {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Repo(cairn_repo::Error::Cancelled)
            | Error::Session(cairn_sessions::Error::Closing) => Stop::Cancelled,
            Error::UnusableModel { .. } => Stop::Paused(format!("{error}; then resume it")),
            _ => Stop::Broke(error.to_string()),
        })
    }
}

impl From<Stop> for StepStop {
    fn from(stop: Stop) -> Self {
        Self(stop)
    }
}

impl From<String> for StepStop {
    fn from(why: String) -> Self {
        Self(why.into())
    }
}

impl From<StepStop> for Stop {
    fn from(StepStop(stop): StepStop) -> Self {
        stop
    }
}
