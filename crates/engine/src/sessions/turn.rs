//! One turn: the agent works until it has an answer. Whenever it pauses, steering, a change of
//! model, the token cap and the size of the conversation are seen to.

use std::{
    fmt::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use cairn_agents::{Agent, Event as Heard, Limits, Outside, Stop, Task, Tools, estimate_tokens};
use cairn_models::{Event as Streamed, Message};
use cairn_repo::Roots;
use cairn_sessions::{Ending, Event, OWN_VOICE, Role, Run, Session, Status};

use super::{
    Watch, Working, add_spending, compaction::compact, instructions, watch::Watching,
    working::Admitted,
};
use crate::{Engine, Error, Result, Scope, config::Chosen, oracle::Spent};

/// Of the input window. The agent's own last-turn warning comes later, at four fifths.
const COMPACTS_AT_PERCENT: usize = 75;
/// Below this share of the window, a summary would free nothing.
const WORTH_COMPACTING_PERCENT: usize = 10;
const BYTES_PER_TOKEN: usize = 3;

#[derive(Clone, Copy)]
struct Turn<'a> {
    scope: &'a Scope<'a>,
    working: &'a Working,
    run: &'a Run,
    watch: &'a Watch,
}

/// An agent, and the session as it was when that was set up.
struct Hired {
    model: Chosen,
    agent: Box<dyn Agent>,
    system: String,
    settings: Session,
}

pub(super) fn take(engine: &Arc<Engine>, run: &Arc<Run>) -> Ending {
    let attempt = || {
        let roots = Roots::open(&[&run.folder])
            .map_err(|cause| Error::FolderGone { session: run.id.clone(), cause })?;
        let admitted = Admitted::new(engine, run, roots)?;
        let working = &*admitted.0;
        working.with_scope(|scope| {
            let watching = Watching::new(scope, working)?;
            let ending = Turn { scope, working, run, watch: &watching.0 }.work();
            let stray = watching.0.end();
            Ok(match (ending, stray) {
                (Ok(Ending::Completed), Some(why)) => Ending::Failed(why),
                (ending, stray) => {
                    stray.into_iter().for_each(|why| run.warn(why));
                    ending?
                }
            })
        })
    };
    attempt().unwrap_or_else(|error: Error| Ending::Failed(error.to_string()))
}

impl Turn<'_> {
    fn work(&self) -> Result<Ending> {
        let Self { run, .. } = *self;
        self.scope
            .config(self.scope.roots()?)?
            .keys()
            .iter()
            .filter_map(|it| it.secret())
            .for_each(|it| run.secrets.add(it));
        let only_compacts =
            run.session()?.wants_compaction && run.status_before() != Status::Running;
        let has_message = !only_compacts && run.take_messages(false)?;
        let mut was_stopped = !has_message && run.status_before() == Status::Cancelled;
        run.change(|session| session.warnings.clear());
        let mut hired: Option<Hired> = None;
        loop {
            run.cancellation.check()?;
            let session = run.session()?;
            let (spent, cap) = run.sessions.spending(&session)?;
            if spent >= cap {
                let top = session.tree();
                return Ok(Ending::Paused(format!(
                    "it has used {spent} of its {cap} tokens; `cairn sessions resume {top}` allows as many again, or --max-tokens in all"
                )));
            }
            let is_current = |it: &Hired| {
                (&it.settings.model, it.settings.effort) == (&session.model, session.effort)
            };
            let current = match hired
                .take()
                .filter(is_current)
                .map_or_else(|| self.hire(&session), |it| Ok(Ok(it)))?
            {
                Ok(current) => current,
                Err(problem) => {
                    return Ok(Ending::Paused(format!(
                        "cannot use {}: {problem}; then run `cairn sessions resume {}`",
                        session.model, run.id
                    )));
                }
            };
            let mut messages = run.conversation(&session.model)?;
            if session.wants_compaction || self.is_nearly_full(&current, &session, &messages) {
                compact(run, &current.model, messages)?;
                if only_compacts {
                    return Ok(Ending::AsBefore);
                } else if current.model.is_outside() {
                    // Its process still has the long conversation.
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
            if run.role != Role::Explore || current.model.is_outside() {
                self.watch.begin();
            }
            let stop = self.let_work(&current, messages);
            let is_steered =
                matches!(stop, Stop::Paused | Stop::Completed) && run.take_messages(true)?;
            match stop {
                Stop::Completed if !is_steered => return Ok(Ending::Completed),
                Stop::Completed | Stop::Paused => hired = Some(current),
                Stop::Failed(why) => return Ok(Ending::Failed(why)),
                Stop::Incomplete(why) => {
                    return Ok(Ending::Failed(format!("its reply stopped short: {why}")));
                }
                Stop::OutOf(what) => return Ok(Ending::Failed(format!("it ran out of {what}"))),
                Stop::Cancelled => return Ok(Ending::Cancelled),
            }
        }
    }

    /// The inner error is the user's to mend, and the session can wait for that.
    fn hire(&self, session: &Session) -> Result<std::result::Result<Hired, String>> {
        let config = self.scope.config(self.scope.roots()?)?;
        config
            .warnings()
            .filter(|it| !session.warnings.contains(&it.message))
            .into_iter()
            .for_each(|it| self.run.warn(it.message));
        Ok(config.choose(&session.model).map(|model| {
            let model = model.with_effort(session.effort);
            let agent = match model.launch().cloned() {
                Some(mut launch) => {
                    launch.surroundings.folder.clone_from(&session.folder);
                    launch.surroundings.variables = self
                        .working
                        .variables()
                        .into_iter()
                        .chain(launch.profile.variables.clone())
                        .collect();
                    launch.only_reads = session.role == Role::Explore;
                    launch.conversation.clone_from(&session.conversation);
                    Box::new(Outside::new(launch))
                }
                None => model.agent(),
            };
            Hired {
                system: instructions::for_session(session, model.is_outside()),
                model,
                agent,
                settings: session.clone(),
            }
        }))
    }

    /// An outside agent looks after its own window.
    fn is_nearly_full(&self, hired: &Hired, session: &Session, messages: &[Message]) -> bool {
        let tools: usize = self
            .working
            .specs()
            .iter()
            .map(|it| it.description.len() + it.schema.to_string().len())
            .sum();
        let (said, window) = (estimate_tokens(messages), hired.model.input_window());
        let estimate = said + (tools + hired.system.len()) / (BYTES_PER_TOKEN + 1);
        // Calls that are still to be run would be lost in a summary.
        let is_mid_call = matches!(messages, [.., Message::Assistant(reply), Message::Results(results)] if results.len() < reply.calls.len());
        let is_over = |tokens: usize, percent: usize| tokens > window / 100 * percent;
        let is_full = is_over(session.context_tokens, COMPACTS_AT_PERCENT)
            || is_over(estimate, COMPACTS_AT_PERCENT);
        let is_worth_it = is_over(
            said.max(session.context_tokens.saturating_sub(estimate)),
            WORTH_COMPACTING_PERCENT,
        );
        !hired.model.is_outside() && !is_mid_call && is_full && is_worth_it
    }

    fn ask_to_carry_on(&self) -> Result<()> {
        let mut text = include_str!("../../prompts/resume.md").trim_end().to_owned();
        for (request, answer) in self.run.drop_open_questions()? {
            let _ = write!(
                text,
                "\n\nMeanwhile this was answered, and nothing has been done about it yet:\n{request}\n{answer}"
            );
        }
        self.run.record(Event::Message { from: OWN_VOICE.to_owned(), text });
        Ok(())
    }

    fn let_work(&self, hired: &Hired, messages: Vec<Message>) -> Stop {
        let (Self { run, working, watch, .. }, Hired { model, settings, .. }) = (*self, hired);
        // Of the next request, and whether the tree has reached its cap.
        let (size, is_capped) = (AtomicUsize::new(0), AtomicBool::new(false));
        let on_event = |event: Heard| match event {
            Heard::Model(Streamed::Text(text)) => run.stream(text),
            Heard::Model(Streamed::Retrying { after, failure }) => {
                run.record(Event::Notice {
                    text: format!("{failure}; trying again in {:.0} s", after.as_secs_f32()),
                });
            }
            Heard::Used(usage) => {
                size.store(usage.input + usage.output, Relaxed);
                run.change(|session| {
                    add_spending(session, Spent::on(model, usage));
                    session.context_tokens =
                        if model.is_outside() { 0 } else { size.load(Relaxed) };
                });
            }
            Heard::Replied(reply) => {
                watch.note_call(None);
                run.record(Event::Reply { model: model.name.clone(), reply: reply.clone() });
            }
            Heard::Calling { number, call } => {
                watch.note_call(Some(&call.name));
                run.record(Event::Call { number, call: call.clone() });
            }
            Heard::Called { number, result } => {
                size.fetch_add(result.len() / BYTES_PER_TOKEN, Relaxed);
                let text = if model.is_outside() {
                    cairn_repo::redact(result).0.into_owned()
                } else {
                    result.to_owned()
                };
                run.record(Event::Result { number, text });
                is_capped.store(
                    run.sessions.spending(settings).is_ok_and(|(spent, cap)| spent >= cap),
                    Relaxed,
                );
            }
            Heard::Acted(action) => working.note_action(action),
            Heard::Opened(id) => run.change(|session| session.conversation = Some(id.to_owned())),
            Heard::Warning(text) => run.warn(text),
            Heard::Alive => run.note_activity(),
        };
        let is_full = || {
            !model.is_outside()
                && size.load(Relaxed) > model.input_window() / 100 * COMPACTS_AT_PERCENT
        };
        let outcome = hired.agent.run(Task {
            system: &hired.system,
            messages,
            conversation_id: &run.id,
            tools: Some(working),
            limits: Limits { turns: usize::MAX, tokens: usize::MAX },
            should_pause: &|| run.should_pause() || is_capped.load(Relaxed) || is_full(),
            on_event: &on_event,
            is_cancelled: &|| run.cancellation.check().is_err(),
        });
        if is_full() {
            run.change(|session| session.context_tokens = size.load(Relaxed));
        }
        outcome.stop
    }
}
