//! A session's events as a person reads them in a terminal. What is finished becomes lines to
//! print, and what is still going on becomes live lines that are redrawn.

mod calls;
mod plain;
mod steps;

use std::collections::BTreeMap;

use cairn_models::ToolCall;
use cairn_sessions::{
    Activity, CAIRN_SENDER, Event, Report, THE_USER, WORKFLOW_SENDER, split_closing_object,
};
use cairn_terminal::{MarkdownStream, Screen, Tone};

use calls::is_command;
pub(crate) use plain::plain_log;
use steps::Steps;

/// Returns the diff of a result's `writes`.
pub(crate) type DiffSource<'a> = &'a dyn Fn([i64; 2]) -> String;

#[derive(Default)]
pub(crate) struct Transcript {
    /// Also shows the prompts of steps and of Cairn itself.
    is_verbose: bool,
    /// The calls that have no result yet, by their numbers.
    calls: BTreeMap<usize, ToolCall>,
    steps: Steps,
    markdown: MarkdownStream,
    /// The reply so far, and how many of its bytes `markdown` has.
    reply: String,
    rendered: usize,
    has_reply_begun: bool,
    /// The reply goes to a workflow, so it may end with data that is not for reading.
    is_in_step: bool,
    /// The last thing printed was a line of a list, to which the next can be added with no gap.
    is_in_list: bool,
    /// The last question, which is shown with its answer unless the user has just given that.
    question: String,
}

impl Transcript {
    pub(crate) fn new(is_verbose: bool) -> Self {
        Self { is_verbose, ..Self::default() }
    }

    /// Adds to the reply that is being streamed.
    pub(crate) fn stream(&mut self, screen: Screen, text: &str) -> Vec<String> {
        self.reply += text;
        let mut end = self.reply.len();
        if self.is_in_step {
            let is_words =
                |it: &&str| it.ends_with('\n') && !it.starts_with('{') && !it.starts_with("```");
            end = self.rendered
                + self.reply[self.rendered..]
                    .split_inclusive('\n')
                    .take_while(is_words)
                    .map(str::len)
                    .sum::<usize>();
        }
        let lines = self.markdown.push(screen, &self.reply[self.rendered..end]);
        self.rendered = end;
        self.reply_lines(lines)
    }

    pub(crate) fn add(
        &mut self,
        screen: Screen,
        event: &Event,
        diff_of: DiffSource,
    ) -> Vec<String> {
        let note = |tone, text: &str| screen.paragraph("  ", tone, text);
        match event {
            Event::Message { from, text, headlines } => {
                self.note_message(from);
                match from.as_str() {
                    WORKFLOW_SENDER | CAIRN_SENDER if !self.is_verbose => {
                        headlines.iter().flat_map(|it| note(Tone::Faint, it)).collect()
                    }
                    THE_USER => self.block(screen.paragraph(
                        &screen.paint(Tone::Accent, "> "),
                        Tone::Strong,
                        text,
                    )),
                    _ => self.block(screen.paragraph(
                        &screen.paint(Tone::Accent, "> "),
                        Tone::Plain,
                        &format!("{from}: {text}"),
                    )),
                }
            }
            Event::Reply { reply, .. } => {
                let words = split_closing_object(&reply.text)
                    .filter(|_| self.is_in_step)
                    .map_or(&*reply.text, |it| it.0);
                self.end_reply(screen, words.get(self.rendered..).unwrap_or_default())
            }
            Event::Discarded if self.reply.is_empty() => Vec::new(),
            Event::Discarded => [
                self.end_reply(screen, ""),
                note(Tone::Faint, "The unfinished reply was discarded."),
            ]
            .concat(),
            Event::Call { number, call } => {
                let replaced = self.calls.insert(*number, call.clone());
                replaced.map(|it| self.list(calls::unfinished(screen, &it))).unwrap_or_default()
            }
            Event::Result { number, text, writes, .. } => {
                let diff = writes.map(diff_of).unwrap_or_default();
                let Some(call) = self.calls.remove(number) else {
                    return note(Tone::Faint, &event.to_string());
                };
                self.list(calls::finished(screen, &call, text, event.is_failed_call(), &diff))
            }
            Event::Asked { request, .. } => {
                self.question = request.to_string();
                Vec::new()
            }
            Event::Answered { by, answer, .. } => {
                let question =
                    screen.paragraph("? ", Tone::Warning, &std::mem::take(&mut self.question));
                self.block([question, note(Tone::Faint, &format!("{by}: {answer}"))].concat())
            }
            Event::Step(news) => {
                let lines = self.steps.add(screen, news);
                self.list(lines)
            }
            Event::Outcome { text } => self.block(screen.markdown(text)),
            Event::Compacted { .. } => {
                self.list(note(Tone::Faint, "The conversation was compacted."))
            }
            Event::Notice { text } => self.list(note(Tone::Faint, text)),
            Event::Warning { text } => self.list(note(Tone::Warning, &format!("warning: {text}"))),
            Event::Consulted { .. } => Vec::new(),
            Event::Ended { .. } => self.end_turn(screen),
        }
    }

    /// For a message that is not to be shown, since the user has just typed it.
    pub(crate) fn note_message(&mut self, from: &str) {
        self.is_in_list = false;
        self.is_in_step = from == WORKFLOW_SENDER || self.is_in_step && self.steps.is_running();
    }

    /// Something else has been printed, so what comes next starts after a gap.
    pub(crate) fn note_gap(&mut self) {
        self.is_in_list = false;
    }

    /// Prints what will not be finished.
    pub(crate) fn end_turn(&mut self, screen: Screen) -> Vec<String> {
        self.steps.clear();
        let calls = std::mem::take(&mut self.calls);
        let calls = calls.values().flat_map(|it| calls::unfinished(screen, it)).collect();
        [self.end_reply(screen, ""), self.list(calls)].concat()
    }

    pub(crate) fn live(&self, screen: Screen, report: &Report, activity: &Activity) -> Vec<String> {
        let mut lines = self.markdown.preview(screen);
        if !lines.is_empty() && !self.has_reply_begun {
            lines.insert(0, String::new());
        }
        lines.extend(self.steps.live(screen));
        lines.extend(self.calls.values().map(|it| calls::running(screen, it)));
        for worker in &activity.workers {
            let is_own = worker.session_id == report.session_id;
            if !is_own && !worker.call.is_empty() {
                let call = worker.call.trim_start_matches("* ");
                lines.push(format!(
                    "  ↳ {} {}",
                    screen.paint(Tone::Plain, &worker.name),
                    screen.paint(Tone::Faint, call)
                ));
            }
            for command in &worker.commands {
                let is_named = !is_own || self.calls.values().any(is_command);
                lines.extend(calls::running_output(screen, command, is_named, is_own));
            }
        }
        lines
    }

    fn end_reply(&mut self, screen: Screen, rest: &str) -> Vec<String> {
        let lines = [self.markdown.push(screen, rest), self.markdown.finish(screen)].concat();
        let lines = self.reply_lines(lines);
        (self.reply, self.rendered, self.has_reply_begun) = Default::default();
        lines
    }

    fn reply_lines(&mut self, lines: Vec<String>) -> Vec<String> {
        if lines.is_empty() || std::mem::replace(&mut self.has_reply_begun, true) {
            lines
        } else {
            self.block(lines)
        }
    }

    fn block(&mut self, lines: Vec<String>) -> Vec<String> {
        self.is_in_list = false;
        [vec![String::new()], lines].concat()
    }

    fn list(&mut self, lines: Vec<String>) -> Vec<String> {
        if lines.is_empty() || std::mem::replace(&mut self.is_in_list, true) {
            lines
        } else {
            [vec![String::new()], lines].concat()
        }
    }
}
