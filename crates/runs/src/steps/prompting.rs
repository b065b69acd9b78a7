//! Steps that prompt an agent: the run's own, or one in a session below it.

use std::time::Duration;

use cairn_context::end_of_code;
use cairn_host::{
    operations::sessions::starting::Opening,
    sessions::{
        messages::checked_text,
        request::StartSession,
        step_limits::StepLimits,
        turn::{Turn, start_as_caller},
    },
    snapshots::checkout_of,
    worktrees::worktree_around,
};
use cairn_operation::{
    CallContext, Error, Result,
    config::{config_here, config_of, load_config, outside::AGENT_PREFIX},
    contexts::load_selection,
    notes::some_of,
};
use cairn_sessions::{
    Bounds, Ending, Event, Input, Role, Session, SessionId, Status, WORKFLOW_SENDER, step_in_words,
};
use cairn_workflows::{AgentReply, Done, Prompt, Stop, failure, to_json};

use super::{Outcome, StepExecutor};

const LONG_WAIT: Duration = Duration::from_secs(3600);
/// The pause between attempts to start a session while the limit on sessions is reached.
const RETRY_WAIT: Duration = Duration::from_millis(200);

impl StepExecutor<'_> {
    pub(super) fn prompt(&self, cx: &CallContext, id: &str, prompt: &Prompt) -> Outcome<Done> {
        let config = load_config(cx, cx.roots()?)?;
        let (lessons, lesson_ids) = self.lessons_for(cx, id, prompt)?;
        // Agents that share a package get different lessons, which must not come before it in the cache.
        let (code, rest) = prompt.text.split_at(end_of_code(&prompt.text));
        let text = checked_text(&config, &[code, &lessons, rest].concat())?;
        let role = match &prompt.role {
            Some(name) => Some(Role::named(name).ok_or(format!("there is no role `{name}`"))?),
            None => None,
        };
        let model = prompt
            .model
            .clone()
            .or(role.and_then(|it| config.model_for(it)))
            .unwrap_or(self.session()?.model);
        // Only an outside agent, or a command without a sandbox, can write where it may not.
        let is_watched = prompt.bounds.writes.is_some()
            && (model.starts_with(AGENT_PREFIX) || !config.mechanism().exists());
        let snapshot = || Some(checkout_of(cx, cx.roots().ok()?).ok()?.snapshot().ok()?.tree);
        let before = if is_watched {
            self.journal.once(&format!("{id}:tree"), || Ok(snapshot()))?
        } else {
            None
        };
        let prompt = &Prompt { text, model: Some(model), ..prompt.clone() };
        let (mut reply, tokens) = match role {
            None => self.prompt_own(cx, id, prompt)?,
            Some(role) => self.prompt_child(cx, id, role, prompt)?,
        };
        self.note_lessons_given(prompt, lesson_ids)?;
        let session = SessionId::new(&reply.session_id);
        reply.calls = self.run.sessions.calls_in_step(&session).map_err(Error::from)?;
        if let Some(before) = before
            && let Some(why) = self.stray_changes(cx, &before, bounds_of(prompt))?
        {
            return Ok(Done::of(failure(why)));
        }
        Ok(Done { result: to_json(reply), tokens })
    }

    /// Returns the reply, and the tokens that it took.
    fn prompt_own(
        &self,
        cx: &CallContext,
        id: &str,
        prompt: &Prompt,
    ) -> Outcome<(AgentReply, usize)> {
        let run = self.run;
        let before = self.session()?;
        if !self.was_prompted(id, &before.id)? {
            self.check_cap()?;
            run.record(Event::message(WORKFLOW_SENDER, prompt.text.clone()));
            run.change(|session| session.text.clear());
        }
        if run.sessions.unclosed_answer(&run.id).map_err(Error::from)?.is_none() {
            self.active.confine(bounds_of(prompt))?;
            let ending = Turn { cx, active: self.active, run, watch: self.watch }.take_step();
            *self.active.step_limits() = StepLimits::default();
            match ending? {
                Ending::Completed | Ending::AsBefore => {}
                Ending::Failed(why) => return Err(Stop::Broke(why).into()),
                Ending::Paused(why) => return Err(Stop::Paused(why).into()),
                Ending::Cancelled => return Err(Stop::Cancelled.into()),
            }
        }
        let after = self.session()?;
        let reply = AgentReply { text: after.text, session_id: after.id.into(), calls: 0 };
        Ok((reply, after.tokens - before.tokens))
    }

    fn prompt_child(
        &self,
        cx: &CallContext,
        id: &str,
        role: Role,
        prompt: &Prompt,
    ) -> Outcome<(AgentReply, usize)> {
        let sessions = &self.run.sessions;
        let child = match &prompt.follows {
            Some(earlier) => SessionId::new(earlier),
            None => self
                .journal
                .once(&format!("{id}:session"), || Ok::<_, Error>(SessionId::random()?))?,
        };
        let spent =
            || sessions.get(&child).and_then(|it| sessions.spending(&it)).map_or(0, |it| it.0);
        let before = spent();
        while let Err(stop) = self.start_child(cx, id, &child, role, prompt) {
            self.check_cancellation()?;
            self.check_cap()?;
            match stop {
                Error::Session(cairn_sessions::Error::TooMany(2..)) => {
                    std::thread::sleep(RETRY_WAIT)
                }
                other => return Err(other.into()),
            }
        }
        let ended = self.await_child(&child)?;
        for warning in ended.warnings.iter().filter(|it| !self.record.warnings.contains(it)) {
            self.run.warn(format!("{}: {warning}", ended.name));
        }
        let reason = ended.reason.unwrap_or(format!("it was {}", ended.status));
        match ended.status {
            Status::Completed => {
                let tokens = spent() - before;
                Ok((AgentReply { text: ended.text, session_id: child.into(), calls: 0 }, tokens))
            }
            Status::WaitingForInput => Err(Stop::Paused(reason).into()),
            _ => Err(Stop::Broke(format!("session {child} did not finish: {reason}")).into()),
        }
    }

    /// Starts or resumes the child session, however far an earlier attempt got.
    fn start_child(
        &self,
        cx: &CallContext,
        id: &str,
        child: &SessionId,
        role: Role,
        prompt: &Prompt,
    ) -> Result<()> {
        let sessions = &self.run.sessions;
        let message = Input::Message {
            from: WORKFLOW_SENDER.to_owned(),
            text: prompt.text.clone(),
            steers: false,
        };
        let (session, input) = match sessions.get(child) {
            Err(cairn_sessions::Error::NoSession(_)) => {
                // The config does not name a model that the user gave the run itself.
                let model = prompt.model.clone().filter(|it| {
                    self.session().is_ok_and(|own| own.model != *it)
                        || config_here(cx)
                            .is_ok_and(|config| config.chosen_names().contains(&it.as_str()))
                });
                let start = StartSession {
                    role,
                    model,
                    name: Some(step_in_words(&prompt.name, prompt.title.as_deref())),
                    ..StartSession::default()
                };
                let opening = Opening {
                    id: Some(child.to_owned()),
                    bounds: Some(bounds_of(prompt)),
                    selection: Some(load_selection(cx)?),
                    ..Opening::with(message)
                };
                return start.open(cx, cx.roots()?.first_folder().to_owned(), opening).map(drop);
            }
            Ok(_) if prompt.follows.is_some() && !self.was_prompted(id, child)? => {
                let confine = |it: &mut Session| it.bounds = Some(bounds_of(prompt));
                (sessions.change(child, "Its step is not finished".to_owned(), confine)?, message)
            }
            Ok(session)
                if session.status == Status::Completed || sessions.run_of(child).is_some() =>
            {
                return Ok(());
            }
            // The user may have resumed the run with another model, as after a usage limit.
            Ok(session) => match prompt.model.clone().filter(|it| *it != session.model) {
                Some(model) => {
                    let switch =
                        |it: &mut Session| (it.model, it.conversation) = (model.clone(), None);
                    let note = format!("Now with model {model}");
                    (sessions.change(child, note, switch)?, Input::Resume)
                }
                None => (session, Input::Resume),
            },
            Err(error) => return Err(error.into()),
        };
        let config = config_of(cx, &session)?;
        Ok(sessions.deliver(child, input, start_as_caller(cx, &session, &config))?)
    }

    fn await_child(&self, id: &SessionId) -> Result<Session> {
        let sessions = &self.run.sessions;
        let child = [sessions.get(id)?];
        while sessions.run_of(id).is_some() {
            sessions.wait(&child, LONG_WAIT, &self.run.cancellation, |_| {
                sessions.run_of(id).is_none()
            })?;
        }
        Ok(sessions.get(id)?)
    }

    /// Whether the request's prompt has reached that session already.
    fn was_prompted(&self, id: &str, session: &SessionId) -> Result<bool> {
        let sessions = &self.run.sessions;
        let report = sessions.report(session)?;
        let since = self.journal.once(&format!("{id}:since"), || Ok(report.last_event_id))?;
        let is_prompt =
            |event: &Event| matches!(event, Event::Message { from, .. } if from == WORKFLOW_SENDER);
        let is_queued = *session != self.run.id && !report.queued.is_empty();
        Ok(is_queued
            || sessions.events(session, since, u32::MAX)?.iter().any(|it| is_prompt(&it.event)))
    }

    /// Returns a reason to fail the step if files changed that it may not write. In the user's
    /// checkout they may be the user's work, so there it only warns.
    fn stray_changes(
        &self,
        cx: &CallContext,
        before: &str,
        bounds: Bounds,
    ) -> Result<Option<String>> {
        let step_limits = StepLimits::new(bounds, 0);
        let checkout = checkout_of(cx, cx.roots()?)?;
        let folder = cx.roots()?.first_folder();
        let changes =
            checkout.changes(&checkout.as_snapshot(before)?, &checkout.snapshot()?.tree)?;
        let is_stray = |path: &String| {
            step_limits.check_write(folder, &checkout.folder().join(path), false).is_err()
        };
        let stray: Vec<String> =
            changes.iter().map(|it| it.path.to_string()).filter(is_stray).collect();
        if stray.is_empty() {
            return Ok(None);
        }
        let fact = format!("{} changed during a step that may not write there", some_of(&stray));
        if worktree_around(cx, folder)?.is_some() {
            return Ok(Some(fact));
        }
        self.run.warn(format!("{fact}; it may have been someone else, since the folder is shared"));
        Ok(None)
    }

    pub(super) fn session(&self) -> Result<Session> {
        Ok(self.run.session()?)
    }
}

fn bounds_of(prompt: &Prompt) -> Bounds {
    let cairn_workflows::Bounds { max_tool_calls, writes, without } = prompt.bounds.clone();
    Bounds { max_tool_calls, writes, without }
}
