//! Attaches to a session: shows its work, and in a terminal lets the user answer, steer and go on.

mod dialogue;
mod ending;
mod lines;
mod plain;
pub(crate) mod questions;
mod rich;
mod view;

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use cairn_host::operations::sessions::{FollowSession, StopSession};
use cairn_operation::{Connection, Hosted};
use cairn_repo::Roots;
use cairn_sessions::{Event, Report, Status, Update};
use cairn_terminal::{Input, Tone};

use crate::{
    cli::{Cli, call_quietly},
    interactive::{Completions, Console, workflows_of},
    interrupts, terminal,
    transcript::Transcript,
};
use dialogue::{Dialogue, Next};
pub(crate) use ending::how_to_answer;
use plain::PlainView;
use rich::RichView;
use view::View;

const REFRESH_INTERVAL: Duration = Duration::from_millis(150);
/// The pause between requests while a reply streams, so that it comes in words and not in letters.
const STREAMING_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AttachMode {
    /// This command set the session to work, so Ctrl-C stops it.
    Owner,
    /// As an owner, and the user stays when a run ends.
    Conversation {
        is_task_shown: bool,
    },
    Observer,
}

enum AttachEvent {
    Update(Box<cairn_operation::Result<Update>>),
    Input(Input),
    /// From a terminal without the editor.
    Line(String),
}

struct Attachment<'a> {
    cli: &'a Cli,
    connection: Connection,
    report: Report,
    view: Box<dyn View + 'a>,
    mode: AttachMode,
    /// The last event that has been shown.
    after: i64,
    /// How many bytes of the streaming reply have been shown.
    shown: usize,
    dialogue: Option<Dialogue>,
    sender: Sender<AttachEvent>,
    is_following: bool,
    /// The session has been sent something that `report` does not show yet.
    is_stale: bool,
    is_engine_gone: bool,
    was_interrupted: bool,
    ends_with_run: bool,
}

impl Cli {
    /// Follows from the event after `report.last_event_id`, until the session halts or the user leaves.
    pub(crate) fn attach(&self, report: Report, mode: AttachMode) -> anyhow::Result<Report> {
        let (sender, events) = mpsc::channel();
        let connection = self.connection()?;
        let is_interactive = !self.json && terminal::can_ask() && !self.is_in_session();
        let on_interrupt = sender.clone();
        interrupts::react_with(move || {
            drop(on_interrupt.send(AttachEvent::Input(Input::Interrupt)))
        });
        let inputs = sender.clone();
        let view: Box<dyn View> = if self.has_console() {
            let completions = Completions::for_session(
                Roots::open(&[&report.folder]).ok(),
                &workflows_of(&connection),
            );
            let console =
                Console::open(completions, move |it| drop(inputs.send(AttachEvent::Input(it))));
            Box::new(RichView::new(
                console,
                connection.clone(),
                Transcript::new(self.report.is_verbose),
                mode,
            ))
        } else {
            if is_interactive {
                thread::spawn(move || {
                    let end = AttachEvent::Input(Input::End);
                    lines::typed_messages()
                        .map(AttachEvent::Line)
                        .chain([end])
                        .try_for_each(|it| inputs.send(it))
                });
            }
            Box::new(PlainView::new(self, is_interactive, mode))
        };
        let stays = matches!(mode, AttachMode::Conversation { .. }) && self.has_console();
        let mut attachment = Attachment {
            cli: self,
            dialogue: is_interactive.then(|| Dialogue::new(connection.clone())),
            connection,
            view,
            mode,
            after: report.last_event_id,
            shown: 0,
            ends_with_run: report.workflow.is_some() && !stays,
            report,
            sender,
            is_following: false,
            is_stale: true,
            is_engine_gone: false,
            was_interrupted: false,
        };
        attachment.event_loop(&events)?;
        attachment.conclude()
    }

    /// Prints the session's id, for a command that does not attach.
    pub(crate) fn leave(&self, report: &Report) -> anyhow::Result<()> {
        self.print(&format!("{}\n", report.session_id), report)?;
        self.report.say(&format!("Follow it with: cairn sessions follow {}", report.session_id));
        Ok(())
    }
}

impl Attachment<'_> {
    fn event_loop(&mut self, events: &Receiver<AttachEvent>) -> anyhow::Result<()> {
        loop {
            let is_moving = self.is_stale
                || self.report.status == Status::Running
                || self.after < self.report.last_event_id
                || self.dialogue.is_none()
                    && self.report.expects_more()
                    && self.report.interactions.is_empty();
            match &mut self.dialogue {
                _ if is_moving => self.follow(),
                None => return Ok(()),
                // A run is one job, not a conversation.
                Some(_) if self.ends_with_run && self.report.interactions.is_empty() => {
                    return Ok(());
                }
                Some(dialogue) => {
                    dialogue.prompt(&self.report, &mut *self.view);
                    // Input may come from elsewhere, but following must not restart a stopped engine.
                    if !self.is_engine_gone && self.report.status != Status::Interrupted {
                        self.follow();
                    }
                }
            }
            self.view.refresh(&self.report);
            let next =
                match events.recv_timeout(if is_moving { REFRESH_INTERVAL } else { Duration::MAX })
                {
                    Ok(AttachEvent::Update(update)) => self.on_reply(*update)?,
                    Ok(AttachEvent::Input(input)) => self.on_input(input)?,
                    Ok(AttachEvent::Line(line)) => self.on_line(line)?,
                    Err(RecvTimeoutError::Timeout) => Next::Stay,
                    Err(RecvTimeoutError::Disconnected) => Next::Leave,
                };
            match next {
                Next::Stay => {}
                Next::Follow => (self.is_stale, self.is_engine_gone) = (true, false),
                Next::Leave => return Ok(()),
            }
        }
    }

    fn is_open(&self) -> bool {
        self.report.status == Status::Running
            || !self.report.interactions.is_empty()
            || self.report.expects_more()
    }

    /// One request is open at a time.
    fn follow(&mut self) {
        if std::mem::replace(&mut self.is_following, true) {
            return;
        }
        let (after, shown) = (self.after, self.shown);
        let known = (!self.is_stale).then(|| self.report.status_key());
        let request = FollowSession { id: self.report.session_id.to_string(), after, shown, known };
        let (connection, sender) = (self.connection.clone(), self.sender.clone());
        thread::spawn(move || {
            thread::sleep(if shown > 0 { STREAMING_PAUSE } else { Duration::ZERO });
            sender.send(AttachEvent::Update(run(&connection, request).into()))
        });
    }

    fn on_reply(&mut self, reply: cairn_operation::Result<Update>) -> anyhow::Result<Next> {
        (self.is_following, self.is_stale) = (false, false);
        match reply {
            Ok(update) => self.on_update(update),
            Err(cairn_operation::Error::EngineLost(_))
                if self.dialogue.is_some() && !self.is_open() =>
            {
                self.is_engine_gone = true
            }
            Err(cairn_operation::Error::EngineLost(_)) => {
                self.note_engine_lost();
                return Ok(Next::Leave);
            }
            Err(error) => return Err(error.into()),
        }
        Ok(Next::Stay)
    }

    fn on_update(&mut self, update: Update) {
        if let Some(dialogue) = &mut self.dialogue {
            dialogue.on_update(&update, &mut *self.view);
        }
        self.view.show(&update);
        for logged in &update.events {
            self.after = logged.event_id;
            if matches!(logged.event, Event::Reply { .. } | Event::Discarded) {
                self.shown = 0;
            }
        }
        self.shown += update.draft.len();
        if let (Some(seconds), None) = (update.session.stalled_seconds, self.report.stalled_seconds)
        {
            let id = &self.report.session_id;
            self.view.tell(Tone::Warning, &format!("warning: it seems stalled, with no sign of life for {seconds} s; `cairn sessions stop {id}` ends it"));
        }
        self.report = update.session;
    }

    fn on_line(&mut self, line: String) -> anyhow::Result<Next> {
        let Some(dialogue) = &self.dialogue else { return Ok(Next::Stay) };
        let is_whole = lines::check_whole(&line, &self.report.session_id);
        if let Err(error) = &is_whole {
            self.view.tell(Tone::Bad, &format!("error: {error}"));
        }
        self.on_input(dialogue.input_from(if is_whole.is_ok() { line } else { String::new() }))
    }

    fn on_input(&mut self, input: Input) -> anyhow::Result<Next> {
        let can_stop = self.is_open() && self.mode != AttachMode::Observer;
        let outcome = match (input, &mut self.dialogue) {
            (Input::End, _) => return Ok(Next::Leave),
            (Input::Escape, _) if !can_stop => return Ok(Next::Stay),
            (Input::Escape, _) => {
                self.was_interrupted |= self.ends_with_run;
                return self.stop();
            }
            (Input::Interrupt, _) => {
                let is_first = !self.was_interrupted;
                self.was_interrupted |= self.is_open();
                return if can_stop && is_first { self.stop() } else { Ok(Next::Leave) };
            }
            (_, None) => return Ok(Next::Stay),
            (Input::Message(text), Some(dialogue)) => {
                dialogue.on_message(text.trim(), &self.report, &mut *self.view)
            }
            (Input::Answer { topic, text }, Some(dialogue)) => {
                dialogue.on_answer(&topic, text.trim(), &self.report, &mut *self.view)
            }
        };
        self.was_interrupted = false;
        Ok(outcome.unwrap_or_else(|error| {
            self.view.tell(Tone::Bad, &format!("error: {error}"));
            Next::Stay
        }))
    }

    fn stop(&self) -> anyhow::Result<Next> {
        run(&self.connection, StopSession { id: self.report.session_id.to_string() })?;
        Ok(Next::Follow)
    }

    fn note_engine_lost(&mut self) {
        if self.report.interactions.is_empty() {
            self.report.status = Status::Interrupted;
            self.report.reason = Some("the engine ended while it was at work".into());
        }
    }
}

fn run<O: Hosted>(connection: &Connection, request: O) -> cairn_operation::Result<O::Reply> {
    call_quietly(connection, |call| call.run_hosted(request))
}
