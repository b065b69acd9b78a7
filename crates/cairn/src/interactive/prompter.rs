//! Reads one message after another, while nothing else goes on.

use std::{
    process::Command,
    sync::mpsc::{self, Receiver},
};

use cairn_terminal::{Input, Tone};

use super::{Completions, Console};
use crate::{cli::Cli, interrupts, terminal};

pub(crate) struct Prompter {
    /// `None` in a terminal that has no line editor.
    console: Option<(Console, Receiver<Input>)>,
}

impl Prompter {
    pub(crate) fn open(cli: &Cli, completions: impl FnOnce() -> Completions) -> Self {
        let open = || {
            let (sender, inputs) = mpsc::channel();
            (Console::open(completions(), move |it| drop(sender.send(it))), inputs)
        };
        Self { console: cli.has_console().then(open) }
    }

    /// `None` if the user leaves.
    pub(crate) fn read(&self, status: &str) -> anyhow::Result<Option<String>> {
        let Some((console, inputs)) = &self.console else {
            interrupts::reset();
            return Ok(terminal::ask("> ")?);
        };
        console.editor.show(
            Vec::new(),
            terminal::current_screen().paint(Tone::Faint, status),
            false,
        );
        match inputs.iter().find(|it| !matches!(it, Input::Escape)) {
            Some(Input::Message(text)) => Ok(Some(text.trim().to_owned())),
            _ => Ok(None),
        }
    }

    pub(crate) fn say(&self, tone: Tone, text: &str) {
        match &self.console {
            Some((console, _)) => console.say(tone, text),
            None => terminal::tell(text),
        }
    }

    pub(crate) fn show_markdown(&self, text: &str) {
        match &self.console {
            Some((console, _)) => console.editor.print(terminal::current_screen().markdown(text)),
            None => terminal::tell(&terminal::unstyled_screen().markdown(text).join("\n")),
        }
    }

    pub(crate) fn run(&mut self, mut program: Command) -> anyhow::Result<()> {
        match &mut self.console {
            Some((console, _)) => console.run(program),
            None => drop(interrupts::ignoring(|| program.status())?),
        }
        Ok(())
    }

    /// Gives the terminal to `work`.
    pub(crate) fn suspend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        match &mut self.console {
            Some((console, _)) => console.editor.suspend(work),
            None => work(),
        }
    }
}
