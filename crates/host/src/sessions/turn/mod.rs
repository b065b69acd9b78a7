//! One turn, in which the agent works until it has an answer. Steering, a change of model, the
//! token cap and compaction are handled whenever the agent pauses.

mod agent_events;
mod compaction;

use std::{fmt::Write, sync::Arc, time::Duration};

use cairn_agents::{AcpAgent, Agent, Launch, Outcome, Stop};
use cairn_models::{Failure, Message};
use cairn_operation::{
    CallContext, Engine, Environment, Error, Result,
    call::session_host::Oversight,
    config::{Config, chosen::Chosen, file::Limits, load_config},
    logging::describe_for_log,
};
use cairn_repo::{Roots, locked};
use cairn_sessions::{
    CAIRN_SENDER, Cause, Ending, Event, Role, Run, RunState, Session, Start, Status, USER,
};

use super::{
    access::apply_full_access_setting,
    active::ActiveSession,
    agent_files::keep_out_untrusted,
    instructions, skills,
    watch::{Watch, WatchGuard},
};
use crate::{
    recovery::finish_cut_off_writes,
    state::{ActiveGuard, hooks, host_of},
    worktrees::{create::renew_worktree, tools::redirect_to_worktree},
};
use compaction::compact;

/// How often in one turn a conversation is compacted because the model has found it too long.
const MAX_REFUSALS: usize = 5;
const MAX_EMPTY_REPLIES: usize = 2;

#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub cx: &'a CallContext<'a>,
    pub active: &'a ActiveSession,
    pub run: &'a Run,
    pub watch: &'a Watch,
}

/// An agent, and the session as it was when that was set up.
pub(super) struct ConfiguredAgent {
    pub(super) model: Chosen,
    pub(super) agent: Box<dyn Agent>,
    pub(super) system: String,
    pub(super) settings: Session,
    oversight: Oversight,
}

fn take_turn(engine: &Arc<Engine>, run: &Arc<Run>) -> Ending {
    let attempt = || {
        if !run.folder.exists() {
            renew_worktree(engine, run)?;
        }
        let roots = open_folder(run)?.with_current_folder(run.session()?.started_in.as_ref());
        let guard = ActiveGuard::new(engine, run, roots)?;
        let active = &*guard.session;
        active.with_context(|cx| {
            finish_cut_off_writes(cx, Some(&run.id))?;
            let watching = WatchGuard::new(&host_of(engine)?.watches, engine.store()?, run)?;
            let ending = Turn { cx, active, run, watch: &watching.0 }.work();
            let violation = watching.0.end();
            Ok(match (ending, violation) {
                (Ok(Ending::Completed), Some(why)) => Ending::Failed(why),
                (ending, violation) => {
                    if let Some(why) = violation {
                        run.warn(why);
                    }
                    ending?
                }
            })
        })
    };
    attempt().unwrap_or_else(|error: Error| {
        tracing::warn!(session = %run.id, error = describe_for_log(&error), "turn failed");
        Ending::Failed(error.to_string())
    })
}

impl Turn<'_> {
    fn work(&self) -> Result<Ending> {
        let Self { run, .. } = *self;
        self.hide_keys(&load_config(self.cx, self.cx.roots()?)?);
        let session = run.session()?;
        let before = run.status_before();
        let only_compacts = session.wants_compaction && before != Status::Running;
        // The run's last step may have been done, with only the end of the turn not stored.
        let was_ending = before == Status::Interrupted
            && session.has_run(RunState::Finished)
            && run.sessions.ends_with_run(&run.id)?;
        if was_ending {
            return Ok(ending_of(&session));
        } else if session.has_run(RunState::Open) && !only_compacts {
            return hooks(self.cx)?.workflows.resume(self.cx, self.active, self.watch);
        }
        if self.cx.connection.oversight().oversees {
            apply_full_access_setting(self.cx)?;
            let engine = &self.cx.connection.engine;
            locked(&host_of(engine)?.overseer_environments)
                .insert(run.id.clone(), engine.environment.clone());
            if let Some(why) = run.admit_turn()? {
                return Ok(Ending::Paused(why));
            }
        }
        let has_message = !only_compacts && run.take_messages(false)?;
        let has_answered = || run.sessions.unclosed_answer(&run.id).is_ok_and(|it| it.is_some());
        // The engine ended between the last reply and the end of the turn.
        if before == Status::Interrupted && !has_message && !only_compacts && has_answered() {
            return Ok(Ending::Completed);
        }
        run.change(|session| session.warnings.clear());
        if let Some(bounds) = session.bounds {
            self.active.confine(bounds)?;
        }
        self.run_until_answer(only_compacts, !has_message && before == Status::Cancelled)
    }

    /// Runs the agent on a workflow's step, whose prompt is in the conversation already.
    pub fn take_step(&self) -> Result<Ending> {
        self.run.take_messages(true)?;
        self.run_until_answer(false, self.run.status_before() == Status::Cancelled)
    }

    fn run_until_answer(&self, only_compacts: bool, mut was_stopped: bool) -> Result<Ending> {
        let Self { run, active, .. } = *self;
        let mut configured: Option<ConfiguredAgent> = None;
        // Why the model has refused the conversation as too long, until that is dealt with.
        let mut refusal: Option<String> = None;
        let (mut refusal_count, mut empty_count) = (0, 0);
        loop {
            run.cancellation.check()?;
            let session = run.session()?;
            open_folder(run)?;
            if let Some(why) = run.sessions.reached_cap(&session)? {
                return Ok(Ending::Paused(why));
            }
            let is_current = |it: &ConfiguredAgent| {
                (&it.settings.model, it.settings.effort) == (&session.model, session.effort)
                    && it.oversight == self.cx.connection.oversight()
            };
            let current = match configured.take().filter(is_current) {
                Some(current) => Ok(current),
                None => self.configure_agent(&session)?,
            };
            let mut current = match current {
                Ok(current) => current,
                Err(problem) => {
                    return Ok(Ending::Paused(format!(
                        "cannot use {}: {problem}; then run `cairn sessions resume {}`",
                        session.model,
                        session.resumed_by()
                    )));
                }
            };
            let mut messages = run.conversation(&session.model)?;
            let refused = refusal.take();
            if refused.is_some()
                || session.wants_compaction
                || self.is_nearly_full(&current, &session, &messages)
            {
                match (compact(run, &current.model, messages, refused.is_some())?, &refused) {
                    (Err(stop), _) => return Ok(self.ending_for(stop)),
                    (Ok(false), Some(why)) => {
                        return Ok(self.ending_for(Stop::TooLong(why.clone())));
                    }
                    (Ok(_), _) => {}
                }
                if only_compacts {
                    return Ok(Ending::AsBefore);
                } else if current.model.is_outside() {
                    // The agent's process still has the long conversation.
                    continue;
                }
                messages = run.conversation(&session.model)?;
            }
            let has_nothing_to_answer = match messages.last() {
                Some(Message::User(_)) => false,
                Some(Message::Results(_)) => current.model.is_outside() || was_stopped,
                _ => true,
            };
            if has_nothing_to_answer {
                self.ask_to_carry_on()?;
                messages = run.conversation(&session.model)?;
            }
            was_stopped = false;
            // Most of an overseer's turns write nothing, so it counts as an editor only once it does.
            if !current.oversight.oversees
                && run.role != Role::Explore
                && !active.step_limits().writes_nothing()
            {
                self.watch.begin()?;
            }
            let Outcome { stop, text, .. } = self.run_agent(&current, messages);
            if let Some(why) = active.step_limits().breach() {
                return Ok(Ending::Failed(why));
            }
            let is_steered =
                matches!(stop, Stop::Paused | Stop::Completed) && run.take_messages(true)?;
            match stop {
                // Claude and Gemini sometimes say nothing after a tool's result.
                Stop::Completed
                    if !is_steered && text.trim().is_empty() && !current.model.is_outside() =>
                {
                    empty_count += 1;
                    if empty_count > MAX_EMPTY_REPLIES {
                        return Ok(Ending::Failed("its replies were empty".to_owned()));
                    }
                    run.record(Event::message(
                        CAIRN_SENDER,
                        include_str!("../../../prompts/empty_reply.md").trim_end(),
                    ));
                    configured = Some(current);
                }
                Stop::Completed if !is_steered => return Ok(Ending::Completed),
                Stop::Completed | Stop::Paused => configured = Some(current),
                // A step that has used up its calls has a limit of its own on refused ones.
                Stop::Stuck(_) if active.step_limits().check_count().is_err() => {
                    configured = Some(current)
                }
                Stop::TooLong(why) => {
                    let messages = run.conversation(&session.model)?;
                    // No summary can help if the model has refused one with nothing after it.
                    let was_summary = refused.is_some() && messages.len() == 1;
                    refusal_count += 1;
                    if was_summary || refusal_count > MAX_REFUSALS {
                        return Ok(self.ending_for(Stop::TooLong(why)));
                    }
                    self.assume_smaller_window(&mut current, &messages);
                    run.record(Event::Notice { text: why.clone() });
                    (refusal, configured) = (Some(why), Some(current));
                }
                other => return Ok(self.ending_for(other)),
            }
        }
    }

    fn ending_for(&self, stop: Stop) -> Ending {
        match stop {
            Stop::Completed | Stop::Paused => Ending::Completed,
            Stop::UsageLimit(why) | Stop::Unavailable(why) => {
                Ending::Paused(self.active.resume_later(&why))
            }
            Stop::Stuck(why) => Ending::Paused(format!(
                "{why}\n`cairn sessions send {} MESSAGE` tells it what to do, and `cairn sessions resume {}` lets it go on",
                self.run.id,
                self.active.id_to_resume()
            )),
            Stop::TooLong(why) => Ending::Failed(format!(
                "a summary cannot make the conversation fit, so send a shorter message or use another --model: {why}"
            )),
            Stop::Incomplete(why) => Ending::Failed(format!("its reply stopped short: {why}")),
            Stop::Failed(_) | Stop::OutOf(_) => Ending::Failed(stop.to_string()),
            Stop::Cancelled => Ending::Cancelled,
        }
    }

    fn hide_keys(&self, config: &Config) {
        for secret in config.keys().iter().filter_map(|it| it.secret()) {
            self.run.secrets.add(secret);
        }
    }

    /// The inner error is one that the user can fix, and the session can wait for that.
    fn configure_agent(
        &self,
        session: &Session,
    ) -> Result<std::result::Result<ConfiguredAgent, String>> {
        let config = load_config(self.cx, self.cx.roots()?)?;
        if let Some(warning) = config.warnings() {
            self.warn_once(session, warning.message);
        }
        let model = match config.connect(&session.model) {
            Ok(model) => model.with_effort(session.effort),
            Err(problem) => return Ok(Err(problem)),
        };
        self.run.cancellation.check()?;
        // A key that comes from a command is known only now.
        self.hide_keys(&config);
        let (agent, reads_instructions): (Box<dyn Agent>, _) = match model.launch().cloned() {
            Some(launch) => match self.fit_to_session(launch, session)? {
                Ok(launch) => {
                    let reads_instructions = !launch.is_without_project;
                    (Box::new(AcpAgent::new(launch)), reads_instructions)
                }
                Err(problem) => return Ok(Err(problem)),
            },
            None => (model.agent(), false),
        };
        let (oversight, base) = (self.cx.connection.oversight(), config.engine.base_commit());
        let mut system = instructions::for_session(session, oversight);
        if !reads_instructions {
            system += &instructions::of_project(session, base).unwrap_or_default();
        }
        if !model.is_outside() {
            self.active.start_servers(&config);
            system += self.active.introduce_servers();
            system += &skills::introduce(self.active, session);
            if config.file.web_search.enabled && self.active.may_reach_out() {
                match config.search_model(&session.model) {
                    Ok(_) => {
                        system += concat!("\n\n", include_str!("../../../prompts/web_search.md"))
                            .trim_end()
                    }
                    Err(why) if !session.warnings.contains(&why) => self.active.run.warn(why),
                    Err(_) => {}
                }
            }
        }
        let configured =
            ConfiguredAgent { system, oversight, model, agent, settings: session.clone() };
        Ok(self.check_window(&configured).map(|()| configured))
    }

    /// The inner error says why the agent must not start here.
    fn fit_to_session(
        &self,
        mut launch: Launch,
        session: &Session,
    ) -> Result<std::result::Result<Launch, String>> {
        let mut variables = self.active.variables();
        redirect_to_worktree(self.cx, &session.folder, &mut variables)?;
        self.cx.connection.engine.environment.mark_as_started_by_cairn(&mut variables);
        variables.extend(launch.profile.variables.clone());
        (launch.process_env.variables, launch.process_env.folder) =
            (variables, session.folder.clone());
        launch.only_reads = session.role == Role::Explore;
        launch.conversation.clone_from(&session.conversation);
        Ok(keep_out_untrusted(self.cx, &mut launch)?.map(|warning| {
            if let Some(warning) = warning {
                self.warn_once(session, warning);
            }
            launch
        }))
    }

    fn warn_once(&self, session: &Session, warning: String) {
        if !session.warnings.contains(&warning) {
            self.run.warn(warning);
        }
    }

    fn ask_to_carry_on(&self) -> Result<()> {
        let order = self.active.step_limits().take_order_to_finish();
        let mut text =
            order.unwrap_or(include_str!("../../../prompts/resume.md").trim_end().to_owned());
        for (request, answer) in self.run.drop_open_questions()? {
            let _ = write!(
                text,
                "\n\nMeanwhile this was answered, and nothing has been done about it yet:\n{request}\n{answer}"
            );
        }
        self.run.record(Event::message(CAIRN_SENDER, text));
        Ok(())
    }
}

fn open_folder(run: &Run) -> Result<Roots> {
    Roots::open(&[&run.folder])
        .map_err(|cause| Error::FolderGone { session: run.id.clone(), cause })
}

/// Returns how the turn ends for a session whose run has finished.
pub fn ending_of(session: &Session) -> Ending {
    let failure = session.workflow.as_ref().and_then(|it| it.failure());
    failure.map_or(Ending::Completed, |why| Ending::Failed(why.to_owned()))
}

/// If the session is woken, it runs with the caller's environment.
pub fn start_as_caller(cx: &CallContext, session: &Session, config: &Config) -> Start {
    let cause = if cx.is_user() { Cause::User } else { Cause::Starter };
    start_for(&cx.connection.engine, session, &config.file.limits, cause)
}

pub(crate) fn start_for(
    engine: &Engine,
    session: &Session,
    limits: &Limits,
    cause: Cause,
) -> Start {
    let environment = Environment {
        models: session.models.clone(),
        effort: session.effort,
        ..engine.environment.clone()
    };
    let engine = engine.with_environment(environment);
    Start {
        approves_commands: engine.environment.approves_commands,
        work: Box::new(move |run| take_turn(&engine, run)),
        stalls_after: Duration::from_secs(limits.stall_seconds),
        most_at_once: limits.parallel_sessions,
        counts_all_of_starter: session.starter != USER,
        cause,
    }
}

fn note_retry(run: &Run, failure: &Failure, after: Duration) {
    let text = format!("{failure}; trying again in {:.0} s", after.as_secs_f32());
    run.record(Event::Notice { text });
}
