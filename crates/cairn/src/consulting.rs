//! Shows models at work, and then what came of it.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use anyhow::bail;
use cairn_operation::Call;
use cairn_oracle::{
    answer::Consultation,
    consult::{Listener, ProgressEvent},
};

use cairn_repo::locked;
use cairn_terminal::MarkdownStream;

use crate::{cli::Cli, terminal};

impl Cli {
    /// If `streams`, the primary's answer goes to stdout as it comes.
    pub(crate) fn watch<T>(
        &self,
        streams: bool,
        work: impl FnOnce(Call, Listener) -> cairn_operation::Result<T>,
    ) -> anyhow::Result<T> {
        let is_line_open = AtomicBool::new(false);
        let report = &self.report;
        let markdown = Mutex::new(MarkdownStream::default());
        let outcome = self.call(|call, bar| {
            work(call, &|event| match event {
                ProgressEvent::Text(text) if streams && let Some(screen) = terminal::screen() => {
                    let mut markdown = locked(&markdown);
                    let lines = markdown.push(screen, text);
                    bar.show_lines(screen, &markdown.preview(screen));
                    if !lines.is_empty() {
                        bar.suspend(|| drop(terminal::print_painted(&lines)));
                    }
                }
                ProgressEvent::Text(text) if streams && !text.is_empty() => {
                    bar.clear();
                    // With nobody reading, the answer is still worth storing.
                    let _ = terminal::print(text);
                    is_line_open.store(!text.ends_with('\n'), Ordering::Relaxed);
                }
                ProgressEvent::Delay(why) => bar.suspend(|| report.say(why)),
                ProgressEvent::Step(step) if report.is_verbose => bar.suspend(|| report.say(step)),
                ProgressEvent::Step(step) => bar.describe(&format!("Exploring: {step}")),
                ProgressEvent::Text(_) => {}
            })
        });
        terminal::print_painted(&locked(&markdown).finish(terminal::current_screen()))?;
        if is_line_open.into_inner() {
            terminal::print("\n")?;
        }
        outcome
    }

    /// Prints the warnings and the cost.
    pub(crate) fn account_for(&self, consultation: &Consultation) {
        // Cautions are printed even with --quiet, since the answer on stdout does not show them.
        for caution in consultation.answers.iter().flat_map(|answer| answer.cautions()) {
            terminal::tell(&format!("warning: {caution}"));
        }
        for line in consultation.account() {
            self.report.say(&line);
        }
    }

    /// Also fails if no model gave a whole answer.
    pub(crate) fn conclude(&self, consultation: &Consultation) -> anyhow::Result<()> {
        self.account_for(consultation);
        let again = format!("cairn ask --chat {}", consultation.chat_id);
        if !consultation.has_answer() {
            bail!(
                "no model gave a whole answer; `{again} QUESTION` tries again with the same code"
            );
        }
        self.report.say(&format!("Go on with: {again} QUESTION"));
        Ok(())
    }
}
