//! A session's events as plain lines, for a pipe or a terminal that cannot move its cursor. Replies
//! stream to a terminal; a pipe gets only the last.

use std::{
    io::{self, IsTerminal},
    process::Command,
};

use anyhow::bail;
use cairn_sessions::{CAIRN_SENDER, Event, Report, Status, THE_USER, Update, WORKFLOW_SENDER};
use cairn_terminal::Tone;
use indicatif::HumanCount;

use super::{
    AttachMode,
    view::{Prompt, Sent, View, status_in_words},
};
use crate::{
    cli::Cli,
    platform::{HiddenInput, discard_typing},
    terminal,
};

pub(super) struct PlainView<'a> {
    cli: &'a Cli,
    streams: bool,
    is_interactive: bool,
    /// Only an observer is shown the user's messages, since otherwise the user has just typed them.
    shows_own_messages: bool,
    /// How many bytes of the streaming reply have been shown.
    shown: usize,
    is_line_open: bool,
    /// A reply that is the result, unless more follows.
    held: String,
    /// The last question, which is shown if someone else answers it.
    question: String,
    hidden: Option<HiddenInput>,
}

impl<'a> PlainView<'a> {
    pub(super) fn new(cli: &'a Cli, is_interactive: bool, attach_mode: AttachMode) -> Self {
        Self {
            cli,
            streams: !cli.json && io::stdout().is_terminal(),
            is_interactive,
            shows_own_messages: attach_mode == AttachMode::Observer,
            shown: 0,
            is_line_open: false,
            held: String::new(),
            question: String::new(),
            hidden: None,
        }
    }

    /// Prints the status at the end of a turn, before the user is asked for the next.
    fn sum_up(&mut self, report: &Report) {
        let cost = report.cost.map(|it| format!(", ${it:.2}")).unwrap_or_default();
        let reason = match &report.reason {
            Some(reason) if self.is_interactive => format!(": {reason}"),
            _ => String::new(),
        };
        let oversight = report.oversight.clone().unwrap_or_default();
        let status = status_in_words(report);
        let others = Some(oversight.delegated_tokens as u64).filter(|it| *it > 0);
        let others = others.map(|it| format!("; {} more by those it oversees", HumanCount(it)));
        self.say(&format!(
            "[{status}{reason}; {} tokens{cost}{}]",
            HumanCount(report.tokens as u64),
            others.unwrap_or_default()
        ));
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_line_open) {
            let _ = terminal::print("\n");
        }
    }

    fn stream(&mut self, text: &str) {
        if self.streams && !text.is_empty() {
            // With nobody reading, the session still goes on.
            let _ = terminal::print(text);
            self.is_line_open = !text.ends_with('\n');
        }
    }

    fn say(&mut self, line: &str) {
        self.end_line();
        let held = std::mem::take(&mut self.held);
        for text in [held.trim_end(), line] {
            if !text.is_empty() {
                self.cli.report.say(text);
            }
        }
    }
}

impl View for PlainView<'_> {
    fn show(&mut self, Update { events, draft, session }: &Update) {
        for logged in events {
            match &logged.event {
                // A step's prompt is in `sessions show`.
                Event::Message { from, .. }
                    if from == WORKFLOW_SENDER && !self.cli.report.is_verbose => {}
                // Of an overseer's updates, only the headlines.
                Event::Message { from, headlines, .. }
                    if from == CAIRN_SENDER
                        && session.is_overseer()
                        && !self.cli.report.is_verbose =>
                {
                    for headline in headlines {
                        self.say(&format!("[{headline}]"));
                    }
                }
                Event::Outcome { text } => {
                    self.say("");
                    self.stream(&format!("\n{text}\n"));
                }
                Event::Reply { reply, .. } => {
                    let rest =
                        reply.text.get(std::mem::take(&mut self.shown)..).unwrap_or_default();
                    self.stream(rest);
                    self.say("");
                    self.held = if self.streams { String::new() } else { reply.text.clone() };
                }
                discarded @ Event::Discarded => {
                    // Whoever saw none of the reply need not hear of it.
                    if std::mem::take(&mut self.shown) > 0 && self.streams {
                        self.say(&discarded.to_string());
                    }
                }
                Event::Message { from, .. } if from == THE_USER && !self.shows_own_messages => {}
                // The prompt or the closing message says that the turn has ended.
                Event::Ended { .. } => {}
                asked @ Event::Asked { .. } => self.question = asked.to_string(),
                answered @ Event::Answered { by, .. }
                    if by != THE_USER || self.shows_own_messages =>
                {
                    let question = std::mem::take(&mut self.question);
                    self.say(format!("{question}\n{answered}").trim_start_matches('\n'));
                }
                Event::Answered { .. } => {}
                warning @ Event::Warning { .. } => self.tell(Tone::Warning, &warning.to_string()),
                other => self.say(&other.to_string()),
            }
        }
        self.shown += draft.len();
        self.stream(draft);
    }

    fn ask(&mut self, Prompt { asker, question, choices, is_secret, .. }: &Prompt) {
        discard_typing();
        self.hidden = is_secret.then(HiddenInput::begin);
        self.tell(Tone::Plain, &format!("{asker} asks: {question}"));
        terminal::prompt(&format!("{choices}> "));
    }

    fn end_question(&mut self) {
        if self.hidden.take().is_some() {
            terminal::tell("");
        }
    }

    fn await_message(&mut self, report: &Report, has_news: bool) {
        if has_news {
            self.sum_up(report);
        }
        terminal::prompt("\n> ");
    }

    fn end_waiting(&mut self) {
        terminal::tell("");
    }

    fn note_sent(&mut self, sent: Sent) {
        if let Sent::Steer = sent {
            self.say("[It reads that before its next tool call]");
        }
    }

    fn tell(&mut self, _: Tone, text: &str) {
        self.end_line();
        terminal::tell(text);
    }

    fn show_markdown(&mut self, text: &str) {
        self.tell(Tone::Plain, &terminal::unstyled_screen().markdown(text).join("\n"));
    }

    fn show_diff(&mut self, diff: &str) {
        self.tell(Tone::Plain, diff.trim_end());
    }

    /// The thread that reads the user's lines would take those meant for the program.
    fn run(&mut self, program: Command) -> anyhow::Result<()> {
        let words = program.get_args().map(|it| it.to_string_lossy()).collect::<Vec<_>>();
        let words = shlex::try_join(words.iter().map(|it| &**it))?;
        bail!(
            "this terminal cannot be handed over; run this in another: {} {words}",
            program.get_program().display()
        )
    }

    fn finish(mut self: Box<Self>, report: &Report) -> anyhow::Result<()> {
        self.hidden = None;
        let is_result = report.status == Status::Completed || report.shortfall().is_some();
        if is_result {
            self.held.clear();
        }
        self.say("");
        if self.cli.json || is_result && !self.streams {
            self.cli.print(&format!("{}\n", report.text.trim_end()), report)?;
        }
        if is_result && (!self.is_interactive || report.workflow.is_some()) {
            self.sum_up(report);
        }
        Ok(())
    }
}
