//! Stays with a session: shows its work, and in a terminal lets the user answer, steer and go on.

mod dialogue;
mod view;

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use anyhow::{anyhow, bail};
use cairn_engine::{Call, Connection, FollowSession, Hosted, StopSession};
use cairn_repo::{Cancellation, NoProgress};
use cairn_sessions::{Report, Request, Status, Update};

use crate::{
    cli::Cli,
    failure::{Shortfall, Waiting},
    interrupts, terminal,
};
use dialogue::{Dialogue, Next, typed_messages};
use view::View;

/// Between requests while a reply streams, so that they come in words and not in letters.
const STREAMING_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stake {
    /// This command set it to work, so Ctrl-C stops it.
    Owner,
    Onlooker,
}

enum News {
    Update(Box<cairn_engine::Result<Update>>),
    /// `None` at the end of the input.
    Line(Option<String>),
    Interrupt,
}

struct Attendance<'a> {
    cli: &'a Cli,
    connection: Connection,
    report: Report,
    view: View<'a>,
    dialogue: Option<Dialogue>,
    sender: Sender<News>,
    is_following: bool,
    /// It has been told something that `report` does not show yet.
    is_stale: bool,
    is_engine_gone: bool,
    was_interrupted: bool,
    ends_with_run: bool,
}

impl Cli {
    /// From the event after `report.last_event_id`, until the session halts or the user leaves.
    pub(crate) fn attend(&self, report: Report, stake: Stake) -> anyhow::Result<Report> {
        let (sender, news) = mpsc::channel();
        let is_interactive = !self.json && terminal::can_ask() && !self.is_in_session();
        let on_interrupt = sender.clone();
        interrupts::react_with(move || drop(on_interrupt.send(News::Interrupt)));
        if is_interactive {
            let lines = sender.clone();
            thread::spawn(move || typed_messages().try_for_each(|it| lines.send(News::Line(it))));
        }
        let mut attendance = Attendance {
            cli: self,
            connection: self.connection()?,
            view: View::new(self, &report, is_interactive, stake),
            dialogue: is_interactive.then(Dialogue::default),
            ends_with_run: report.workflow.is_some(),
            report,
            sender,
            is_following: false,
            is_stale: true,
            is_engine_gone: false,
            was_interrupted: false,
        };
        attendance.stay(&news, stake)?;
        attendance.conclude()
    }

    /// For a command that does not stay.
    pub(crate) fn leave(&self, report: &Report) -> anyhow::Result<()> {
        self.print(&format!("{}\n", report.session_id), report)?;
        self.report.say(&format!("Follow it with: cairn sessions follow {}", report.session_id));
        Ok(())
    }
}

impl Attendance<'_> {
    fn stay(&mut self, news: &Receiver<News>, stake: Stake) -> anyhow::Result<()> {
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
                    // It may be told something from elsewhere. But an engine that was stopped stays so.
                    if !self.is_engine_gone && self.report.status != Status::Interrupted {
                        self.follow();
                    }
                }
            }
            match news.recv()? {
                News::Update(update) => {
                    (self.is_following, self.is_stale) = (false, false);
                    match *update {
                        Ok(update) => self.take(update),
                        Err(cairn_engine::Error::EngineLost(_))
                            if self.dialogue.is_some() && !self.is_open() =>
                        {
                            self.is_engine_gone = true
                        }
                        Err(cairn_engine::Error::EngineLost(_)) => {
                            self.note_loss();
                            return Ok(());
                        }
                        Err(error) => return Err(error.into()),
                    }
                }
                News::Line(None) => return Ok(()),
                News::Line(Some(line)) if self.hear(&line) == Next::Leave => return Ok(()),
                News::Line(_) => {}
                News::Interrupt => {
                    let is_open = self.is_open();
                    if !is_open
                        || stake == Stake::Onlooker
                        || std::mem::replace(&mut self.was_interrupted, true)
                    {
                        self.was_interrupted |= is_open;
                        return Ok(());
                    }
                    run(&self.connection, StopSession { id: self.report.session_id.clone() })?;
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
        let known = (!self.is_stale).then(|| self.report.standing());
        let request = FollowSession { id: self.report.session_id.clone(), after, shown, known };
        let (connection, sender) = (self.connection.clone(), self.sender.clone());
        thread::spawn(move || {
            thread::sleep(if shown > 0 { STREAMING_PAUSE } else { Duration::ZERO });
            sender.send(News::Update(run(&connection, request).into()))
        });
    }

    fn take(&mut self, update: Update) {
        if let Some(dialogue) = &mut self.dialogue {
            dialogue.notice(&update);
        }
        self.view.show(&update, &self.report);
        self.report = update.session;
    }

    fn hear(&mut self, line: &str) -> Next {
        let Some(dialogue) = &mut self.dialogue else { return Next::Stay };
        let next = dialogue.hear(line, &self.report, &self.connection).unwrap_or_else(|error| {
            terminal::tell(&format!("error: {error}"));
            Next::Stay
        });
        self.is_stale |= next == Next::Follow;
        self.is_engine_gone &= !self.is_stale;
        self.was_interrupted = false;
        next
    }

    fn note_loss(&mut self) {
        if self.report.interactions.is_empty() {
            (self.report.status, self.report.reason) =
                (Status::Interrupted, Some("the engine ended while it was at work".into()));
        }
    }

    fn conclude(self) -> anyhow::Result<Report> {
        let Self { cli, report, mut view, dialogue, was_interrupted, .. } = self;
        let has_talked = dialogue.is_some() && report.workflow.is_none();
        drop(dialogue);
        view.finish(&report)?;
        let (id, reason) = (&report.session_id, report.reason.clone().unwrap_or_default());
        let resume = format!("`cairn sessions resume {id}` goes on");
        match report.status {
            _ if let Some(status) = report.shortfall() => {
                return Err(Shortfall { status, why: reason }.into());
            }
            Status::Running => {
                cli.report.say(&format!("It goes on. Follow it with: cairn sessions follow {id}"))
            }
            Status::Completed if report.oversight.as_ref().is_some_and(|it| it.at_work > 0) => {
                cli.report.say("It is idle, and others are at work for it. See them with: cairn sessions --watch")
            }
            Status::Completed if was_interrupted && report.is_overseer() => {
                cli.report.say(&format!("Stopped, with its lanes; {resume}"))
            }
            Status::Completed if report.model.is_empty() || !report.output.is_null() => {}
            Status::Completed => {
                cli.report.say(&format!("Go on with: cairn sessions send {id} MESSAGE"))
            }
            Status::Cancelled if was_interrupted || has_talked => {
                cli.report.say(&format!("Stopped; {resume}"))
            }
            Status::WaitingForInput if report.interactions.is_empty() => {
                return Err(Waiting(format!("Session {id} is paused: {reason}")).into());
            }
            Status::WaitingForInput => {
                let queued = if report.queued.is_empty() {
                    ""
                } else {
                    "Your message is stored, and will be read after this.\n"
                };
                return Err(Waiting(queued.to_owned() + &how_to_answer(&report)).into());
            }
            Status::Cancelled => bail!("session {id} was stopped; {resume}"),
            Status::Failed if report.workflow.is_some() => {
                bail!(
                    "session {id} failed: {reason}\nAny change that it made is still there. `cairn sessions resume {id}` tries that step again, and `cairn undo --session {id}` takes all back"
                )
            }
            Status::Failed => bail!("session {id} failed: {reason}\n{resume}"),
            Status::Interrupted => bail!("session {id} was interrupted: {reason}\n{resume}"),
        }
        if was_interrupted { Err(anyhow!(cairn_repo::Error::Cancelled)) } else { Ok(report) }
    }
}

pub(crate) fn how_to_answer(report: &Report) -> String {
    let describe = |interaction: &cairn_sessions::Interaction| {
        let (asker, request) = (&interaction.session_id, &interaction.request);
        let answer = match request {
            Request::Questions { questions } if questions.len() > 1 => questions
                .iter()
                .map(|it| format!("--answer {}=ANSWER", it.id))
                .collect::<Vec<_>>()
                .join(" "),
            Request::Questions { .. } if request.is_for_agents() => "ANSWER".to_owned(),
            Request::Questions { .. } => "- < FILE".to_owned(),
            _ if request.takes_always() => "yes|always|no".to_owned(),
            _ => "yes|no".to_owned(),
        };
        let is_one_of_several = report.interactions.len() > 1;
        let which = if is_one_of_several {
            format!(" --interaction {}", interaction.interaction_id)
        } else {
            String::new()
        };
        let more = match request {
            Request::Scope { .. } => {
                "\nFlags such as --capabilities and --max-tokens narrow it; `always` also approves later requests within it"
            }
            _ => "",
        };
        format!(
            "Session {asker} asks: {request}\nAnswer with: cairn sessions respond {}{which} {answer}{more}",
            report.session_id
        )
    };
    report.interactions.iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn run<O: Hosted>(connection: &Connection, request: O) -> cairn_engine::Result<O::Reply> {
    Call { connection, progress: &NoProgress, cancellation: &Cancellation::default() }
        .run_hosted(request)
}
