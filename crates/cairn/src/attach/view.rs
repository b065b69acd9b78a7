//! How an attached session is shown.

use std::process::Command;

use cairn_sessions::{Report, Status, Update};
use cairn_terminal::Tone;

/// A question for the user, of which an interaction may have several.
pub(super) struct Prompt {
    pub(super) topic: String,
    /// The session that asks, and its place.
    pub(super) asker: String,
    /// The session that asks is the attached one.
    pub(super) is_own: bool,
    pub(super) question: String,
    pub(super) choices: String,
    pub(super) is_secret: bool,
}

/// What the user has sent from this terminal, and so has seen already.
pub(super) enum Sent {
    Message,
    Steer,
    Answer,
}

pub(super) trait View {
    fn show(&mut self, update: &Update);
    /// Redraws what changes between events.
    fn refresh(&mut self, _report: &Report) {}
    fn ask(&mut self, prompt: &Prompt);
    /// The question has been answered, here or elsewhere.
    fn end_question(&mut self);
    /// The user can type the next message. `has_news` if a turn has ended since the last time.
    fn await_message(&mut self, report: &Report, has_news: bool);
    /// Output is about to come, although a message was awaited.
    fn end_waiting(&mut self) {}
    fn note_sent(&mut self, sent: Sent);
    /// Prints the text even with `--quiet`.
    fn tell(&mut self, tone: Tone, text: &str);
    fn show_markdown(&mut self, text: &str);
    fn show_diff(&mut self, diff: &str);
    /// Gives the terminal to a program.
    fn run(&mut self, program: Command) -> anyhow::Result<()>;
    /// Prints the last lines, and gives the terminal back.
    fn finish(self: Box<Self>, report: &Report) -> anyhow::Result<()>;
}

/// An overseer's turn ends long before its work does.
pub(super) fn status_in_words(report: &Report) -> String {
    match (report.status, report.oversight.as_ref().map(|it| it.at_work)) {
        (Status::Completed, Some(0)) => "idle".to_owned(),
        (Status::Completed, Some(count)) => format!("idle, with {count} at work for it"),
        (status, _) => status.to_string(),
    }
}
