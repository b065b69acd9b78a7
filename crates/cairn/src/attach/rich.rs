//! A session in a full terminal: the transcript goes to the scrollback, and what is going on stays
//! above the line editor.

use std::{collections::VecDeque, process::Command, time::Instant};

use cairn_host::operations::sessions::{
    ReadActivity,
    diff::{DiffPart, DiffSession},
};
use cairn_operation::Connection;
use cairn_sessions::{Activity, Event, Report, Status, THE_USER, Update};
use cairn_terminal::{Question, Tone};

use super::{
    AttachMode, REFRESH_INTERVAL, run,
    view::{Prompt, Sent, View, status_in_words},
};
use crate::{
    interactive::Console,
    report::{counted, spending},
    terminal::current_screen,
    transcript::Transcript,
};

const MAX_LISTED_FILES: usize = 20;

pub(super) struct RichView {
    console: Console,
    connection: Connection,
    transcript: Transcript,
    mode: AttachMode,
    activity: Activity,
    /// When `activity` was read. `None` if there has been an event since.
    read_at: Option<Instant>,
    /// For each message that was typed here and is yet to be read, whether it steers.
    unread: VecDeque<bool>,
    has_answered: bool,
    /// The turn has had a call or a step, so it may have changed files.
    has_acted: bool,
}

impl RichView {
    pub(super) fn new(
        console: Console,
        connection: Connection,
        transcript: Transcript,
        mode: AttachMode,
    ) -> Self {
        let is_typed = mode == AttachMode::Conversation { is_task_shown: true };
        Self {
            console,
            connection,
            transcript,
            mode,
            activity: Activity::default(),
            read_at: None,
            unread: is_typed.then_some(false).into_iter().collect(),
            has_answered: false,
            has_acted: false,
        }
    }

    fn add(&mut self, event: &Event, report: &Report) -> Vec<String> {
        let screen = current_screen();
        self.has_acted |= matches!(event, Event::Call { .. } | Event::Step(_));
        match event {
            Event::Message { from, .. }
                if from == THE_USER
                    && let Some(steers) = self.unread.pop_front() =>
            {
                self.transcript.note_message(from);
                steers
                    .then(|| screen.paint(Tone::Faint, "  It has read your message."))
                    .into_iter()
                    .collect()
            }
            Event::Answered { by, .. }
                if by == THE_USER && std::mem::take(&mut self.has_answered) =>
            {
                Vec::new()
            }
            event => {
                let diff_of = |writes| diff(&self.connection, report, DiffPart::Call(writes));
                self.transcript.add(screen, event, &diff_of)
            }
        }
    }

    /// Lists the files that the turn has changed.
    fn end_turn(&mut self, report: &Report) {
        let screen = current_screen();
        let mut lines = self.transcript.end_turn(screen);
        let diff = if std::mem::take(&mut self.has_acted) {
            diff(&self.connection, report, DiffPart::LastTurn)
        } else {
            String::new()
        };
        let files = screen.diff_summary(&diff);
        if !files.is_empty() {
            lines.extend([
                String::new(),
                screen.paint(Tone::Faint, &format!("Changed {}:", counted(files.len(), "file"))),
            ]);
            lines.extend(files.iter().take(MAX_LISTED_FILES).map(|it| format!("  {it}")));
            let more = files.len().saturating_sub(MAX_LISTED_FILES);
            lines.extend(
                (more > 0).then(|| screen.paint(Tone::Faint, &format!("  … and {more} more"))),
            );
        }
        self.console.editor.print(lines);
        self.unread.truncate(report.queued.len());
        self.console.ring_after_long_wait();
    }

    fn status_line(&self, report: &Report) -> String {
        let is_running = report.status == Status::Running;
        let hint = match self.mode {
            _ if !is_running && report.interactions.is_empty() => "/help",
            AttachMode::Observer => "/stop stops",
            _ => "Esc stops",
        };
        let parts = [
            is_running.then(|| self.console.spinner()),
            (!is_running && report.is_overseer()).then(|| status_in_words(report)),
            Some(report.model.clone()).filter(|it| !it.is_empty()),
            Some(spending(&self.activity)),
            Some(hint.to_owned()),
        ];
        current_screen()
            .paint(Tone::Faint, &parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
    }

    fn print_block(&mut self, lines: Vec<String>) {
        self.transcript.note_gap();
        self.console.editor.print(lines);
    }
}

impl View for RichView {
    fn show(&mut self, Update { events, draft, session }: &Update) {
        let mut lines = Vec::new();
        for logged in events {
            lines.extend(self.add(&logged.event, session));
            self.read_at = None;
        }
        lines.extend(self.transcript.stream(current_screen(), draft));
        self.console.editor.print(lines);
    }

    fn refresh(&mut self, report: &Report) {
        let is_running = report.status == Status::Running;
        let is_due = self.read_at.is_none_or(|it| is_running && it.elapsed() >= REFRESH_INTERVAL);
        // Asking would start an engine that has been stopped.
        if is_due && report.status != Status::Interrupted {
            let request = ReadActivity { id: report.session_id.to_string() };
            self.activity = run(&self.connection, request).unwrap_or_default();
            self.read_at = Some(Instant::now());
        }
        let is_busy = is_running || !report.interactions.is_empty();
        let live = if is_busy {
            self.transcript.live(current_screen(), report, &self.activity)
        } else {
            Vec::new()
        };
        self.console.editor.show(live, self.status_line(report), is_running);
    }

    fn ask(&mut self, prompt: &Prompt) {
        let screen = current_screen();
        let (title, subject) = prompt.question.split_once('\n').unwrap_or((&prompt.question, ""));
        let mut lines = vec![String::new()];
        if !prompt.is_own {
            lines.extend(screen.paragraph("", Tone::Faint, &format!("{} asks:", prompt.asker)));
        }
        lines.extend(screen.paragraph("", Tone::Warning, title));
        // A command is not wrapped, since that would change what the user approves.
        lines.extend(subject.lines().map(|it| screen.paint(Tone::Strong, it)));
        lines.extend(screen.paragraph("", Tone::Faint, &prompt.choices));
        self.transcript.note_gap();
        self.console.editor.ask(Some(Question {
            topic: prompt.topic.clone(),
            lines,
            is_secret: prompt.is_secret,
        }));
        self.console.ring_after_long_wait();
    }

    fn end_question(&mut self) {
        self.console.editor.ask(None);
    }

    fn await_message(&mut self, report: &Report, has_news: bool) {
        if !has_news {
            return;
        }
        self.end_turn(report);
        let (tone, what) = match report.status {
            Status::Completed | Status::Running => return,
            Status::Cancelled => (Tone::Warning, "Stopped"),
            Status::WaitingForInput => (Tone::Warning, "Paused"),
            Status::Interrupted => (Tone::Bad, "Interrupted"),
            Status::Failed => (Tone::Bad, "Failed"),
        };
        let reason = report
            .reason
            .as_ref()
            .map(|it| format!(": {}", it.trim_end_matches('.')))
            .unwrap_or_default();
        self.print_block(vec![String::new()]);
        self.tell(tone, &format!("{what}{reason}. Send a message, or /resume to go on."));
    }

    fn note_sent(&mut self, sent: Sent) {
        match sent {
            Sent::Answer => self.has_answered = true,
            Sent::Message => self.unread.push_back(false),
            Sent::Steer => {
                self.unread.push_back(true);
                return self.tell(Tone::Faint, "  It reads that before its next tool call.");
            }
        }
        self.transcript.note_gap();
        self.console.note_input();
    }

    fn tell(&mut self, tone: Tone, text: &str) {
        self.transcript.note_gap();
        self.console.say(tone, text);
    }

    fn show_markdown(&mut self, text: &str) {
        self.print_block(current_screen().markdown(text));
    }

    fn show_diff(&mut self, diff: &str) {
        self.print_block(current_screen().diff(diff, usize::MAX));
    }

    fn run(&mut self, program: Command) -> anyhow::Result<()> {
        self.transcript.note_gap();
        self.console.run(program);
        Ok(())
    }

    fn finish(mut self: Box<Self>, report: &Report) -> anyhow::Result<()> {
        self.console.editor.ask(None);
        let is_over = report.status != Status::Running && report.interactions.is_empty();
        if is_over && self.has_acted {
            self.end_turn(report);
        }
        self.refresh(report);
        self.print_block(vec![String::new()]);
        self.tell(
            Tone::Faint,
            &format!("{} · {}", self.console.total_time(), spending(&self.activity)),
        );
        Ok(())
    }
}

/// Empty if it cannot be had, since the session's work goes on regardless.
fn diff(connection: &Connection, report: &Report, part: DiffPart) -> String {
    let request = DiffSession { id: report.session_id.to_string(), part };
    run(connection, request).map(|it| it.diff).unwrap_or_default()
}
