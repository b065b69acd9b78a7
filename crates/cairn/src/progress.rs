//! A progress bar on standard error, for work that turns out to be long.

use std::{
    io::IsTerminal,
    sync::{Arc, Mutex},
    time::Duration,
};

use cairn_repo::{Progress, escape_controls};
use cairn_terminal::Screen;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Quicker work would only flicker.
const DELAY: Duration = Duration::from_millis(400);

pub(crate) struct Bar {
    bar: ProgressBar,
    is_over: Arc<Mutex<bool>>,
}

impl Bar {
    pub(crate) fn start(is_wanted: bool) -> Self {
        let this = Self { bar: ProgressBar::hidden(), is_over: Arc::default() };
        if is_wanted && std::io::stderr().is_terminal() {
            let (bar, is_over) = (this.bar.clone(), this.is_over.clone());
            std::thread::spawn(move || {
                std::thread::sleep(DELAY);
                // Held while the bar appears, so that it cannot appear after being cleared.
                if let Ok(is_over) = is_over.lock()
                    && !*is_over
                {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        this.begin("Listing files", 0);
        this
    }

    /// Lets another thread clear the bar before it ends the process.
    pub(crate) fn clearer(&self) -> impl Fn() + Send + use<> {
        let bar = self.bar.clone();
        move || bar.finish_and_clear()
    }

    /// Shows `text` in place of the name of a stage that has no steps to count.
    pub(crate) fn describe(&self, text: &str) {
        self.bar.set_message(escape_controls(text, &[]).into_owned());
    }

    /// Shows the last of these painted lines in place of the bar.
    pub(crate) fn show_lines(&self, screen: Screen, lines: &[String]) {
        let room = usize::from(console::Term::stderr().size().0).saturating_sub(2);
        let shown = lines.iter().skip(lines.len().saturating_sub(room)).map(|it| screen.clip(it));
        self.bar.set_style(
            ProgressStyle::with_template("{msg}\n{spinner}").expect("the template is valid"),
        );
        self.bar.set_message(shown.collect::<Vec<_>>().join("\n"));
    }

    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub(crate) fn clear(&self) {
        if let Ok(mut is_over) = self.is_over.lock() {
            *is_over = true;
        }
        self.bar.finish_and_clear();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &'static str, steps: usize) {
        let template = if steps == 0 {
            "{spinner} {wide_msg}"
        } else {
            "{spinner} {msg} {bar:30} {human_pos}/{human_len} files"
        };
        self.bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.bar.set_message(stage);
        self.bar.set_length(steps as u64);
        self.bar.set_position(0);
    }

    fn step(&self) {
        self.bar.inc(1);
    }
}
