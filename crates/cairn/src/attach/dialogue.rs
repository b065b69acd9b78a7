//! What the user types to a session: an answer if it has asked, else a command or a message.

use std::{io, iter, path::Path, sync::mpsc, thread, time::Duration};

use anyhow::bail;
use cairn_host::operations::sessions::{
    SessionInput, StopSession, TellSession, managing::SetSession,
};
use cairn_operation::{Call, Connection};
use cairn_repo::{Cancellation, NoProgress, Roots};
use cairn_runs::operations::managing::ListWorkflows;
use cairn_sessions::{
    Interaction, InteractionId, Question, Report, Request, Response, Status, Update,
};

use super::{run, view::View};
use crate::{
    arguments::parse_effort,
    platform::{HiddenInput, discard_typing},
    terminal,
    terms::split_answer,
};

const PASTE_GAP: Duration = Duration::from_millis(20);
/// A Linux terminal cuts a typed line at this length.
const MAX_LINE_BYTES: usize = 4095;

#[derive(Default)]
pub(super) struct Dialogue {
    /// What the prompt on the screen is for: an interaction's id, or nothing for a message.
    prompted: Option<InteractionId>,
    /// The answers so far to that interaction's questions.
    response: Response,
    hidden: Option<HiddenInput>,
    /// The last event when the turn was summed up.
    summed_up: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Stay,
    /// The session has been told something.
    Follow,
    Leave,
}

impl Dialogue {
    pub(super) fn prompt(&mut self, report: &Report, view: &mut View) {
        let interaction = report.interactions.first();
        let subject = interaction.map(|it| it.interaction_id.clone()).unwrap_or_default();
        if self.prompted.replace(subject.clone()) == Some(subject) {
            return;
        }
        let Some(asked @ Interaction { request, .. }) = interaction else {
            if std::mem::replace(&mut self.summed_up, report.last_event_id) != report.last_event_id
            {
                view.sum_up(report);
            }
            return terminal::prompt("\n> ");
        };
        discard_typing();
        let always = asked
            .rules_in_words()
            .map(|it| format!("[y]es, [a]lways {it}, or [n]o and what to do instead"));
        let (question, choices) = match request {
            Request::Questions { questions } => {
                let Some(question) = questions.get(self.response.answers.len()) else { return };
                self.hidden = question.secret.then(HiddenInput::begin);
                (question.to_string(), "")
            }
            Request::Scope { .. } => (
                request.to_string(),
                "[y]es, [a]lso for later requests, or [n]o; narrow it as in `y --capabilities observe`, or see `y --help`",
            ),
            _ if let Some(choices) = &always => (request.to_string(), choices.as_str()),
            _ => (request.to_string(), "[y]es, or [n]o and what to do instead"),
        };
        view.tell(&format!("{} asks: {question}", asked.whence()));
        terminal::prompt(&format!("{choices}> "));
    }

    /// Drops the prompt if the session was sent a message, or the awaited answer, from elsewhere.
    pub(super) fn on_update(&mut self, Update { events, draft, session: report }: &Update) {
        let has_news = !events.is_empty() || !draft.is_empty() || !report.interactions.is_empty();
        if self.prompted.take_if(|id| id.is_empty() && has_news).is_some() {
            terminal::tell("");
        }
        let is_open = |id: &InteractionId| {
            report.interactions.first().is_some_and(|it| it.interaction_id == *id)
        };
        if self.prompted.take_if(|id| !id.is_empty() && !is_open(id)).is_some() {
            (self.response, self.hidden) = Default::default();
            discard_typing();
            terminal::tell("(no longer asked)");
        }
    }

    pub(super) fn on_line(
        &mut self,
        line: &str,
        report: &Report,
        connection: &Connection,
    ) -> anyhow::Result<Next> {
        let line = line.trim();
        let id = report.session_id.clone();
        // What was typed before a question was shown is no answer to it.
        let asked = self
            .prompted
            .take()
            .and_then(|id| report.interactions.iter().find(|it| it.interaction_id == id));
        let is_secret = self.hidden.is_some();
        if is_secret {
            terminal::tell("");
            self.hidden = None;
        }
        let (word, rest) =
            line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let set = |model, effort| {
            run(
                connection,
                SetSession { id: id.to_string(), model, effort, ..SetSession::default() },
            )
        };
        let what = match (if is_secret { "" } else { word }, asked) {
            _ if line.is_empty() => return Ok(Next::Stay),
            _ if line.len() >= MAX_LINE_BYTES && !line.contains('\n') => {
                bail!(
                    "the terminal has cut that line, so it was not sent; `cairn sessions send {id} -` reads any length from a pipe"
                )
            }
            ("/model" | "/effort", _) if rest.is_empty() => bail!("{word} needs a value"),
            ("/quit" | "/exit" | "/detach", _) => return Ok(Next::Leave),
            ("/help", _) => {
                terminal::tell(include_str!("../help/talking.txt").trim_end());
                return Ok(Next::Stay);
            }
            ("/stop", _) => {
                return Ok(run(connection, StopSession { id: id.into() }).map(|_| Next::Follow)?);
            }
            ("/model", _) => return Ok(set(Some(rest.to_owned()), None).map(|_| Next::Follow)?),
            ("/effort", _) => {
                return Ok(set(None, Some(parse_effort(rest).map_err(anyhow::Error::msg)?))
                    .map(|_| Next::Follow)?);
            }
            ("/compact", _) => SessionInput::Compact,
            ("/resume", _) => SessionInput::Resume { max_tokens: None, max_cost: None },
            (word, None)
                if word.strip_prefix('/').is_some_and(|it| {
                    it.chars().all(char::is_alphabetic) && !is_workflow(it, connection)
                }) =>
            {
                bail!("there is no command {word}; /help lists them")
            }
            (_, Some(interaction)) => match self.answer(interaction, line, connection)? {
                Some(response) => SessionInput::Response {
                    interaction_id: Some(interaction.interaction_id.to_string()),
                    response,
                },
                None => return Ok(Next::Stay),
            },
            (_, None) => SessionInput::Message {
                text: line.to_owned(),
                steers: report.status == Status::Running,
            },
        };
        run(connection, TellSession { id: id.into(), what })?;
        Ok(Next::Follow)
    }

    /// `None` while there are more questions.
    fn answer(
        &mut self,
        interaction: &Interaction,
        line: &str,
        connection: &Connection,
    ) -> anyhow::Result<Option<Response>> {
        let (text, narrowing) = match &interaction.request {
            Request::Questions { questions } => return Ok(self.answer_next(questions, line)),
            Request::Scope { .. } => {
                let folder = connection.start.as_ref().map(Roots::first_folder);
                split_answer(line, folder.unwrap_or(Path::new("")))?
            }
            _ => (line, Default::default()),
        };
        Ok(Some(Response {
            text: Some(text.to_owned()),
            narrowing: Box::new(narrowing),
            ..Response::default()
        }))
    }

    fn answer_next(&mut self, questions: &[Question], line: &str) -> Option<Response> {
        let question = questions.get(self.response.answers.len())?;
        self.response.answers.insert(question.id.clone(), line.to_owned());
        (self.response.answers.len() == questions.len()).then(|| std::mem::take(&mut self.response))
    }
}

/// Yields `None` at the end of the input. Lines that come together were pasted, and are one message.
pub(super) fn typed_messages() -> impl Iterator<Item = Option<String>> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    let next = move || {
        let first = lines.recv().ok()?;
        Some(
            iter::from_fn(|| lines.recv_timeout(PASTE_GAP).ok())
                .fold(first, |all, it| all + "\n" + &it),
        )
    };
    iter::from_fn(next).map(Some).chain([None])
}

fn is_workflow(name: &str, connection: &Connection) -> bool {
    let call = Call { connection, progress: &NoProgress, cancellation: &Cancellation::default() };
    call.run(ListWorkflows).is_ok_and(|all| all.workflows.iter().any(|it| it.name == name))
}
