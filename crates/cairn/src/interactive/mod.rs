//! The terminal as a place to talk in: the line editor, with this project's completions.

mod approving;
mod completion;
mod first_message;
mod prompter;
pub(crate) mod slash;

use std::{
    io::{self, Write},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use cairn_operation::Connection;
use cairn_runs::operations::managing::ListWorkflows;
use cairn_terminal::{Completer, Editor, EditorOptions, Input, Tone};

use crate::{
    cli::{Cli, call_quietly},
    environment, interrupts, platform, terminal,
};
pub(crate) use approving::approve_text;
pub(crate) use completion::Completions;
pub(crate) use prompter::Prompter;

/// The user may have turned to something else after this long.
const LONG_WAIT: Duration = Duration::from_secs(10);
/// The time for the handler of Ctrl-C to run, after that has ended a program.
const SIGNAL_DELAY: Duration = Duration::from_millis(50);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(crate) struct Console {
    pub(crate) editor: Editor,
    /// When the user last entered something.
    since: Instant,
    opened: Instant,
}

impl Cli {
    pub(crate) fn has_console(&self) -> bool {
        let is_wanted = !self.json && !self.report.is_quiet && !self.is_in_session();
        is_wanted
            && terminal::can_ask()
            && terminal::screen().is_some()
            && platform::is_in_foreground()
    }
}

impl Console {
    pub(crate) fn open(
        completer: impl Completer + 'static,
        on_input: impl Fn(Input) + Send + Sync + 'static,
    ) -> Self {
        let history_file = environment::data_folder().map(|it| it.join("history"));
        let options = EditorOptions {
            history_file: history_file.filter(|it| cairn_store::private_file(it).is_ok()),
            external_editor: environment::text_editor(),
            has_colour: environment::wants_colour(),
            completer: Box::new(completer),
        };
        Self {
            editor: Editor::start(options, on_input),
            since: Instant::now(),
            opened: Instant::now(),
        }
    }

    pub(crate) fn say(&self, tone: Tone, text: &str) {
        self.editor.print(terminal::current_screen().paragraph("", tone, text));
    }

    /// Starts the clock anew.
    pub(crate) fn note_input(&mut self) {
        self.since = Instant::now();
    }

    pub(crate) fn total_time(&self) -> String {
        in_words(self.opened.elapsed())
    }

    /// The start of the status line while work goes on.
    pub(crate) fn spinner(&self) -> String {
        let frame = self.since.elapsed().as_millis() as usize / 150 % SPINNER.len();
        format!("{} {}", SPINNER[frame], in_words(self.since.elapsed()))
    }

    pub(crate) fn ring_after_long_wait(&self) {
        if self.since.elapsed() >= LONG_WAIT {
            let _ = io::stderr().write_all(b"\x07");
        }
    }

    /// Gives the terminal to a program. Ctrl-C then ends only that.
    pub(crate) fn run(&mut self, mut program: Command) {
        let outcome = self.editor.suspend(|| {
            interrupts::ignoring(|| {
                let status = program.status();
                if status.as_ref().is_ok_and(|it| !it.success()) {
                    thread::sleep(SIGNAL_DELAY);
                }
                status
            })
        });
        match outcome {
            Ok(status) if status.success() => {}
            Ok(status) => self.say(Tone::Faint, &format!("It ended with {status}.")),
            Err(error) => self.say(
                Tone::Bad,
                &format!("error: cannot start {:?}: {error}", program.get_program()),
            ),
        }
        self.note_input();
    }
}

/// The user's own command, which runs as it would in their shell.
pub(crate) fn shell_command(line: &str, folder: &std::path::Path) -> Command {
    let (shell, option) = environment::shell();
    let mut command = Command::new(shell);
    command.args([option, line]).current_dir(folder);
    command
}

/// The name and the description of each workflow. None if the config is broken.
pub(crate) fn workflows_of(connection: &Connection) -> Vec<(String, String)> {
    let listed = call_quietly(connection, |call| call.run(ListWorkflows));
    let all = listed.map(|it| it.workflows).unwrap_or_default();
    all.into_iter().map(|it| (it.name, it.description)).collect()
}

fn in_words(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}
