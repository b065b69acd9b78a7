//! What the user types to a session: an answer if it has asked, else a command or a message.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, bail};
use cairn_host::operations::{
    manage_worktree::{ManageWorktree, WorktreeOp, reply::WorktreeData},
    sessions::{
        ReadActivity, SessionInput, StopSession, TellSession,
        diff::{DiffPart, DiffSession},
        managing::SetSession,
    },
};
use cairn_operation::Connection;
use cairn_repo::rebase_path;
use cairn_sessions::{Report, Status, Update};
use cairn_terminal::{Input, Tone};

use super::{
    questions::{Answered, Questions},
    run,
    view::{Sent, View},
};
use crate::{
    cli::call_quietly,
    environment,
    interactive::{
        shell_command,
        slash::{self, Slash},
        workflows_of,
    },
    report::spending,
};

pub(super) struct Dialogue {
    connection: Connection,
    questions: Questions,
    awaited: Awaited,
    /// The last event when the turn was summed up.
    summed_up: i64,
}

/// What the prompt on the screen is for.
#[derive(Default, PartialEq)]
enum Awaited {
    #[default]
    Nothing,
    Message,
    Answer {
        topic: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Stay,
    /// The session has been told something.
    Follow,
    Leave,
}

impl Dialogue {
    pub(super) fn new(connection: Connection) -> Self {
        Self {
            connection,
            questions: Questions::default(),
            awaited: Awaited::Nothing,
            summed_up: 0,
        }
    }

    pub(super) fn prompt(&mut self, report: &Report, view: &mut dyn View) {
        let prompt = self.questions.next(report);
        let awaited = prompt
            .as_ref()
            .map_or(Awaited::Message, |it| Awaited::Answer { topic: it.topic.clone() });
        if self.awaited == awaited {
            return;
        }
        self.awaited = awaited;
        match prompt {
            Some(prompt) => view.ask(&prompt),
            None => {
                let last = std::mem::replace(&mut self.summed_up, report.last_event_id);
                view.await_message(report, last != report.last_event_id);
            }
        }
    }

    /// Drops the prompt if the session was sent a message, or the awaited answer, from elsewhere.
    pub(super) fn on_update(
        &mut self,
        Update { events, draft, session }: &Update,
        view: &mut dyn View,
    ) {
        let open = self.questions.next(session).map(|it| it.topic);
        match &self.awaited {
            Awaited::Message if !events.is_empty() || !draft.is_empty() || open.is_some() => {
                view.end_waiting()
            }
            Awaited::Answer { topic } if open.as_ref() != Some(topic) => {
                view.end_question();
                view.tell(Tone::Faint, "(no longer asked)");
            }
            _ => return,
        }
        self.awaited = Awaited::Nothing;
    }

    /// A terminal without the editor gives only lines. One that was typed before a question was
    /// shown is no answer to it.
    pub(super) fn input_from(&self, text: String) -> Input {
        match &self.awaited {
            Awaited::Answer { topic } => Input::Answer { topic: topic.clone(), text },
            _ => Input::Message(text),
        }
    }

    pub(super) fn on_message(
        &mut self,
        text: &str,
        report: &Report,
        view: &mut dyn View,
    ) -> anyhow::Result<Next> {
        if self.awaited == Awaited::Message {
            self.awaited = Awaited::Nothing;
        }
        let is_workflow = |name: &str| workflows_of(&self.connection).iter().any(|it| it.0 == name);
        if let Some(command) = Slash::parse(text, is_workflow)? {
            return self.on_command(command, report, view);
        } else if text.is_empty() {
            return Ok(Next::Stay);
        }
        let steers = report.status == Status::Running || !report.interactions.is_empty();
        self.tell(report, SessionInput::Message { text: text.to_owned(), steers })?;
        view.note_sent(if steers { Sent::Steer } else { Sent::Message });
        Ok(Next::Follow)
    }

    pub(super) fn on_answer(
        &mut self,
        topic: &str,
        text: &str,
        report: &Report,
        view: &mut dyn View,
    ) -> anyhow::Result<Next> {
        let prompt = self.questions.next(report).filter(|it| it.topic == topic);
        let (prompt, asked) =
            prompt.zip(report.interactions.first()).context("that is no longer asked")?;
        self.awaited = Awaited::Nothing;
        view.end_question();
        if text.is_empty() {
            return Ok(Next::Stay);
        } else if let Ok(Some(command)) = Slash::parse(text, |_| false)
            && !prompt.is_secret
            && !matches!(command, Slash::Shell(_))
        {
            return self.on_command(command, report, view);
        }
        match self.questions.answer(asked, text, &self.current_folder())? {
            Answered::Partly => {}
            Answered::WantsDiff(worktree) => view.show_diff(&self.merge_diff(worktree)?),
            Answered::Whole(response) => {
                let interaction_id = Some(asked.interaction_id.to_string());
                self.tell(report, SessionInput::Response { interaction_id, response })?;
                view.note_sent(Sent::Answer);
                return Ok(Next::Follow);
            }
        }
        Ok(Next::Stay)
    }

    fn on_command(
        &self,
        command: Slash,
        report: &Report,
        view: &mut dyn View,
    ) -> anyhow::Result<Next> {
        let id = report.session_id.to_string();
        let connection = &self.connection;
        match command {
            Slash::Quit => return Ok(Next::Leave),
            Slash::Stop => return Ok(run(connection, StopSession { id }).map(|_| Next::Follow)?),
            Slash::Compact => return self.tell(report, SessionInput::Compact),
            Slash::Resume => {
                return self
                    .tell(report, SessionInput::Resume { max_tokens: None, max_cost: None });
            }
            Slash::Model(None) => {
                view.tell(Tone::Plain, &slash::model_in_words(&report.model, report.effort))
            }
            Slash::Model(Some(model)) => {
                return self.set(
                    SetSession { id, model: Some(model.to_owned()), ..SetSession::default() },
                    view,
                );
            }
            Slash::Effort(effort) => {
                return self
                    .set(SetSession { id, effort: Some(effort), ..SetSession::default() }, view);
            }
            Slash::Help => view.show_markdown(&slash::help(&workflows_of(connection))),
            Slash::Cost => {
                view.tell(Tone::Plain, &spending(&run(connection, ReadActivity { id })?))
            }
            Slash::Diff => match run(connection, DiffSession { id, part: DiffPart::Whole })?.diff {
                none if none.is_empty() => {
                    view.tell(Tone::Faint, "This session has changed nothing.")
                }
                diff => view.show_diff(&diff),
            },
            Slash::Undo(flags) => {
                view.run(cairn(report, &["undo", "--session", &id, "--last-turn"], flags)?)?
            }
            Slash::Pr(flags) => view.run(cairn(report, &["pr", &id], flags)?)?,
            Slash::Merge(flags) => {
                let Some(name) = &report.worktree else {
                    bail!("this session works in your checkout, so there is nothing to merge")
                };
                view.run(cairn(report, &["worktrees", "apply", name], flags)?)?
            }
            Slash::Shell(line) => {
                let place = rebase_path(&self.current_folder(), &report.home, &report.folder);
                let is_inside = place.starts_with(&report.folder) && place.is_dir();
                view.run(shell_command(line, if is_inside { &place } else { &report.folder }))?;
            }
        }
        Ok(Next::Stay)
    }

    /// Where the user has run Cairn.
    fn current_folder(&self) -> PathBuf {
        self.connection.start.as_ref().map(|it| it.native(it.current_folder())).unwrap_or_default()
    }

    fn tell(&self, report: &Report, what: SessionInput) -> anyhow::Result<Next> {
        run(&self.connection, TellSession { id: report.session_id.to_string(), what })?;
        Ok(Next::Follow)
    }

    fn set(&self, request: SetSession, view: &mut dyn View) -> anyhow::Result<Next> {
        let report = run(&self.connection, request)?;
        view.tell(Tone::Faint, &slash::model_in_words(&report.model, report.effort));
        Ok(Next::Follow)
    }

    fn merge_diff(&self, worktree: String) -> anyhow::Result<String> {
        let request = ManageWorktree {
            op: WorktreeOp::Preview,
            worktree: Some(worktree),
            include_diff: true,
            ..ManageWorktree::default()
        };
        let reply = call_quietly(&self.connection, |call| call.run_typed_tool(request))?;
        let WorktreeData::Preview(preview) = reply.data else {
            bail!("the engine gave no preview")
        };
        Ok(preview.diff.unwrap_or_default())
    }
}

/// A command of Cairn's, which runs as a process of its own so that it can ask its own questions.
fn cairn(report: &Report, words: &[&str], flags: &str) -> anyhow::Result<Command> {
    let mut command =
        Command::new(environment::program().context("cannot tell where this program is")?);
    command.args(words).args(shlex::split(flags).context("a quote is not closed")?);
    command.current_dir(&report.home);
    Ok(command)
}
