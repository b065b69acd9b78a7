//! Carries out a run in its session: keeps the journal, and hands each request to the code for it.

mod artifacts;
mod calls;
mod checks;
mod commands;
mod failures;
mod fixes;
mod landing;
mod lessons;
mod merging;
mod prompting;
mod questions;
mod sending;
mod staging;
mod trial;

use std::sync::{Arc, Mutex};

use cairn_host::{
    sessions::{
        active::{ActiveSession, connection_to},
        turn::ending_of,
        watch::Watch,
    },
    worktrees::find_worktree,
};
use cairn_operation::{
    Call, CallContext, Engine, Error, Result, config::config_of, run_journal::RunJournal,
};
use cairn_repo::{NoProgress, Roots, locked};
use cairn_sessions::{Ending, Event, RUN_RECORD, Run, StepNews, StepState};
use cairn_workflows::{
    Action, Conclusion, Done, Executor, FileContent, OpenedWorktree, Progress, Request,
    ReservedFile, State, Stop, failure, is_failure,
};
use serde_json::Value;

use crate::{
    catalogue::library_of,
    claims::SUPERSEDED,
    outcome::{Outcome, StepStop},
    record::RunRecord,
    remote::Dispatcher,
    tool_names::uses_models,
};
pub(crate) use checks::{CHECK_OUTPUTS, briefing_of};
use landing::Landings;
use sending::{ALL_GRANTED, RemoteState};
use staging::Staging;
use trial::CheckNeeds;

struct StepExecutor<'a> {
    active: &'a ActiveSession,
    run: &'a Run,
    watch: &'a Watch,
    journal: RunJournal,
    record: RunRecord,
    /// Worktrees are made and merged one at a time, so that each starts from a whole state.
    merging: Mutex<()>,
    /// Steps that run side by side must not ask for the same approval twice.
    approving: Mutex<()>,
    needs: CheckNeeds,
    /// Steps that run side by side all wait for one trial of the checks.
    trying: Mutex<()>,
    width: usize,
    dispatcher: Option<&'static dyn Dispatcher>,
    remote: RemoteState,
    landings: Landings,
    staging: Staging,
}

/// Runs what is left of the session's workflow.
pub(crate) fn resume_run(
    cx: &CallContext,
    active: &ActiveSession,
    watch: &Watch,
    dispatcher: Option<&'static dyn Dispatcher>,
) -> Result<Ending> {
    let run = &*active.run;
    let session = run.session()?;
    let own = session.workflow.clone().unwrap_or_default();
    let journal = RunJournal::new(cx.connection.engine.store()?.clone(), run.id.clone(), own.id);
    let mut record: RunRecord =
        journal.get(RUN_RECORD)?.ok_or(Error::Refused("its run is not stored".into()))?;
    if let Some(other) = journal.get::<String>(SUPERSEDED)? {
        return Ok(Ending::Failed(format!(
            "session {other} has taken over its work, so it cannot go on"
        )));
    }
    let untrusted = record.refresh_checks(cx)?;
    journal.put(RUN_RECORD, &record)?;
    if let Some(warning) = untrusted {
        run.warn(warning);
    }
    for warning in record.warnings.iter().filter(|it| !session.warnings.contains(it)) {
        run.warn(warning);
    }
    // The run's own session counts towards the limit.
    let width = config_of(cx, &session)?.file.limits.parallel_sessions - 1;
    let library = library_of(&record.sources)?;
    let sends_items =
        record.item.is_none() && cairn_workflows::sends_items(&library, &own.name, &record.inputs);
    let executor = StepExecutor {
        active,
        run,
        watch,
        journal,
        record,
        merging: Mutex::default(),
        approving: Mutex::default(),
        needs: CheckNeeds::of(&library),
        trying: Mutex::default(),
        width,
        dispatcher,
        remote: RemoteState::new(sends_items),
        landings: Landings::default(),
        staging: Staging::default(),
    };
    let outcome = match &executor.record.item {
        None => cairn_workflows::run(&library, &own.name, &executor.record.inputs, &executor),
        Some(served) => {
            executor.adopt_baseline(served)?;
            // The item's failure is its result, and not that of this run.
            cairn_workflows::run_item(&library, &served.request.item, &executor)
                .map(|results| Conclusion { text: String::new(), output: results })
        }
    };
    // Items go on while the run is paused, and when the engine stops.
    if let Some(dispatcher) = dispatcher
        && (run.cancellation.check().is_err() || !matches!(outcome, Err(Stop::Paused(_))))
        && !run.sessions.is_closing()
    {
        let clear_up =
            |cx: &CallContext| dispatcher.withdraw(cx, &session).and(executor.remove_staging(cx));
        let caller = cx.connection.caller.clone();
        if let Err(error) = cx.on_behalf(caller, active.roots.clone(), true, clear_up) {
            run.warn(error.to_string());
        }
    }
    Ok(match outcome {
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
        Err(Stop::Paused(why)) if why == ALL_GRANTED => {
            Ending::Paused(run.sessions.reached_cap(&session)?.unwrap_or(why))
        }
        Err(Stop::Paused(why)) => Ending::Paused(why),
        Err(Stop::Cancelled) => Ending::Cancelled,
    })
}

impl Executor for StepExecutor<'_> {
    fn perform(&self, request: &Request) -> std::result::Result<Done, Stop> {
        self.check_cancellation()?;
        let may_spend = match &request.action {
            Action::Call { tool, .. } => uses_models(self.active.engine().operations, tool),
            action => matches!(action, Action::Prompt(_)),
        };
        if may_spend || matches!(request.action, Action::OpenWorktree { .. }) {
            self.require_workers_first()?;
        }
        if may_spend {
            self.try_checks_first(request)?;
        }
        let outcome =
            self.with_context(request, self.active.engine(), |cx| self.dispatch(cx, request));
        // A step that was cancelled has not failed, and must not be journalled as if it had.
        if !outcome.as_ref().is_ok_and(|done| !is_failure(&done.result)) {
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

    fn tell(&self, Progress { step, title, state, took, tokens, error, proves_nothing }: Progress) {
        let state = match state {
            State::Started => StepState::Started,
            State::Done => StepState::Done,
            State::Skipped => StepState::Skipped,
            State::Failed => StepState::Failed,
        };
        let milliseconds = took.as_millis() as u64;
        self.run.record(Event::Step(StepNews {
            step,
            title,
            state,
            milliseconds,
            tokens,
            error,
            proves_nothing,
            worker: None,
            is_queued: false,
        }));
    }

    fn width(&self) -> usize {
        self.width
    }
}

impl StepExecutor<'_> {
    fn dispatch(&self, cx: &CallContext, request: &Request) -> Outcome<Done> {
        let id = request.id.as_str();
        Ok(match &request.action {
            Action::Call { tool, arguments } => self.call(cx, request, tool, arguments)?,
            Action::Prompt(prompt) => self.prompt(cx, id, prompt)?,
            Action::Ask { questions } => Done::of(self.ask(cx, id, questions)?),
            Action::Check(checking) => Done::of(self.check(cx, checking)?),
            Action::Run(command) => Done::of(self.command(cx, id, command)?),
            Action::ReserveFile { path } => {
                Done::of(ReservedFile { path: self.reserve(cx, path)? })
            }
            Action::ReadFile { path } => Done::of(FileContent { content: self.read(cx, path)? }),
            Action::WriteFile { path, text, appends } => {
                self.write(cx, path, text, *appends)?;
                Done::of(Value::Null)
            }
            Action::OpenWorktree { topic } => {
                let worktree = self.open_worktree(cx, id, topic)?;
                // Remote items need not wait for a trial, since their workers make their own.
                if !self.remote.is_wanted {
                    let _guard = locked(&self.trying);
                    self.try_checks_in(cx, request, &worktree)?;
                }
                Done::of(OpenedWorktree { worktree })
            }
            Action::Merge { worktree } => Done::of(self.merge(cx, worktree)?),
            Action::CatchUp { worktree } => Done::of(self.catch_up(cx, worktree)?),
            Action::Land { worktree, tree, message } => {
                Done::of(self.land(cx, worktree, tree, message)?)
            }
            Action::CloseWorktree { worktree } => {
                self.close_worktree(cx, worktree)?;
                Done::of(Value::Null)
            }
            Action::Remote(action) => self.remote_action(cx, request, action)?,
        })
    }

    /// Runs `work` as the run's session, in the request's folder.
    fn with_context<T>(
        &self,
        request: &Request,
        engine: &Arc<Engine>,
        work: impl FnOnce(&CallContext) -> Outcome<T>,
    ) -> Outcome<T> {
        let roots = match &request.worktree {
            None => self.active.roots.clone(),
            Some(name) => self.active.with_context(|cx| -> Result<Roots> {
                let worktree = find_worktree(cx, Some(name))?;
                Ok(Roots::open(&[worktree.place_of(&self.session()?.home)])?)
            })?,
        };
        let engine = Arc::new(Engine { step: Some(request.id.clone()), ..Engine::clone(engine) });
        let connection = connection_to(&engine, &self.run.id, self.run.role, roots, true);
        let cancellation = &self.run.cancellation;
        work(
            &Call { connection: &connection, progress: &NoProgress, cancellation }
                .trusted_context(),
        )
    }

    fn check_cancellation(&self) -> Outcome<()> {
        self.run.cancellation.check().map_err(|_| Stop::Cancelled.into())
    }

    fn check_cap(&self) -> Outcome<()> {
        let reached = self.run.sessions.reached_cap(&self.session()?).map_err(Error::from)?;
        reached.map_or(Ok(()), |why| Err(Stop::Paused(why).into()))
    }

    /// Stores the intent to do what cannot safely be done twice. Returns the step's failure if an
    /// earlier attempt has stored it.
    fn mark_started(&self, id: &str) -> Result<Option<Value>> {
        let key = format!("{id}:begun");
        if self.journal.get::<bool>(&key)?.is_some() {
            let why = "it was cut off, and its outcome is unknown, so it was not run again; see what it did, and resume to have it run anew";
            return Ok(Some(failure(why)));
        }
        self.journal.put_durably(&key, &true)?;
        Ok(None)
    }
}
