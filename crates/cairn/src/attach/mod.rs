//! Attaches to a session: shows its work, and in a terminal lets the user answer, steer and go on.

mod dialogue;
mod ending;
mod view;

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use cairn_host::operations::sessions::{FollowSession, StopSession};
use cairn_operation::{Call, Connection, Hosted};
use cairn_repo::{Cancellation, NoProgress};
use cairn_sessions::{Report, Status, Update};

use crate::{cli::Cli, interrupts, terminal};
use dialogue::{Dialogue, Next, typed_messages};
pub(crate) use ending::how_to_answer;
use view::View;

/// The pause between requests while a reply streams, so that it comes in words and not in letters.
const STREAMING_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AttachMode {
    /// This command set the session to work, so Ctrl-C stops it.
    Owner,
    Observer,
}

enum AttachEvent {
    Update(Box<cairn_operation::Result<Update>>),
    /// `None` at the end of the input.
    Line(Option<String>),
    Interrupt,
}

struct Attachment<'a> {
    cli: &'a Cli,
    connection: Connection,
    report: Report,
    view: View<'a>,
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
    pub(crate) fn attach(&self, report: Report, attach_mode: AttachMode) -> anyhow::Result<Report> {
        let (sender, events) = mpsc::channel();
        let is_interactive = !self.json && terminal::can_ask() && !self.is_in_session();
        let on_interrupt = sender.clone();
        interrupts::react_with(move || drop(on_interrupt.send(AttachEvent::Interrupt)));
        if is_interactive {
            let lines = sender.clone();
            thread::spawn(move || {
                for message in typed_messages() {
                    if lines.send(AttachEvent::Line(message)).is_err() {
                        break;
                    }
                }
            });
        }
        let mut attachment = Attachment {
            cli: self,
            connection: self.connection()?,
            view: View::new(self, &report, is_interactive, attach_mode),
            dialogue: is_interactive.then(Dialogue::default),
            ends_with_run: report.workflow.is_some(),
            report,
            sender,
            is_following: false,
            is_stale: true,
            is_engine_gone: false,
            was_interrupted: false,
        };
        attachment.event_loop(&events, attach_mode)?;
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
    fn event_loop(
        &mut self,
        events: &Receiver<AttachEvent>,
        attach_mode: AttachMode,
    ) -> anyhow::Result<()> {
        loop {
            let is_moving = self.is_stale
                || self.report.status == Status::Running
                || self.view.is_behind(&self.report)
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
                    dialogue.prompt(&self.report, &mut self.view);
                    // Input may come from elsewhere, but following must not restart a stopped engine.
                    if !self.is_engine_gone && self.report.status != Status::Interrupted {
                        self.follow();
                    }
                }
            }
            match events.recv()? {
                AttachEvent::Update(update) => {
                    (self.is_following, self.is_stale) = (false, false);
                    match *update {
                        Ok(update) => self.on_update(update),
                        Err(cairn_operation::Error::EngineLost(_))
                            if self.dialogue.is_some() && !self.is_open() =>
                        {
                            self.is_engine_gone = true
                        }
                        Err(cairn_operation::Error::EngineLost(_)) => {
                            self.note_engine_lost();
                            return Ok(());
                        }
                        Err(error) => return Err(error.into()),
                    }
                }
                AttachEvent::Line(None) => return Ok(()),
                AttachEvent::Line(Some(line)) if self.on_line(&line) == Next::Leave => {
                    return Ok(());
                }
                AttachEvent::Line(_) => {}
                AttachEvent::Interrupt => {
                    let is_open = self.is_open();
                    if !is_open
                        || attach_mode == AttachMode::Observer
                        || std::mem::replace(&mut self.was_interrupted, true)
                    {
                        self.was_interrupted |= is_open;
                        return Ok(());
                    }
                    run(&self.connection, StopSession { id: self.report.session_id.to_string() })?;
                    self.is_stale = true;
                }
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
        let (after, shown) = self.view.position();
        let known = (!self.is_stale).then(|| self.report.status_key());
        let request = FollowSession { id: self.report.session_id.to_string(), after, shown, known };
        let (connection, sender) = (self.connection.clone(), self.sender.clone());
        thread::spawn(move || {
            thread::sleep(if shown > 0 { STREAMING_PAUSE } else { Duration::ZERO });
            sender.send(AttachEvent::Update(run(&connection, request).into()))
        });
    }

    fn on_update(&mut self, update: Update) {
        if let Some(dialogue) = &mut self.dialogue {
            dialogue.on_update(&update);
        }
        self.view.show(&update, &self.report);
        self.report = update.session;
    }

    fn on_line(&mut self, line: &str) -> Next {
        let Some(dialogue) = &mut self.dialogue else { return Next::Stay };
        let next = dialogue.on_line(line, &self.report, &self.connection).unwrap_or_else(|error| {
            terminal::tell(&format!("error: {error}"));
            Next::Stay
        });
        self.is_stale |= next == Next::Follow;
        self.is_engine_gone &= !self.is_stale;
        self.was_interrupted = false;
        next
    }

    fn note_engine_lost(&mut self) {
        if self.report.interactions.is_empty() {
            self.report.status = Status::Interrupted;
            self.report.reason = Some("the engine ended while it was at work".into());
        }
    }
}

fn run<O: Hosted>(connection: &Connection, request: O) -> cairn_operation::Result<O::Reply> {
    Call { connection, progress: &NoProgress, cancellation: &Cancellation::default() }
        .run_hosted(request)
}
