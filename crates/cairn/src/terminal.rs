//! Standard output and standard error. No text from a file or a user reaches a terminal raw.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use cairn_repo::{escape_controls, is_unsafe_to_show};
use cairn_terminal::Screen;
use serde::Serialize;

use crate::environment;

const DEFAULT_COLUMNS: u16 = 80;
const LAYOUT: [char; 2] = ['\n', '\t'];

pub(crate) struct Stdout {
    writer: BufWriter<StdoutLock<'static>>,
    is_terminal: bool,
}

impl Stdout {
    pub(crate) fn open() -> Self {
        Self {
            writer: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            is_terminal: io::stdout().is_terminal(),
        }
    }

    /// A pipe or a file gets the text unchanged.
    pub(crate) fn write(&mut self, text: &str) -> io::Result<()> {
        if self.is_terminal {
            self.writer.write_all(escape_controls(text, &LAYOUT).as_bytes())?;
            return self.writer.flush();
        }
        self.writer.write_all(text.as_bytes())
    }

    /// Writes JSON, or a part of it, so that it has the same value on a terminal.
    pub(crate) fn write_json(&mut self, json: &str) -> io::Result<()> {
        if self.is_terminal { self.write(&escape_in_json(json)) } else { self.write(json) }
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = Stdout::open();
    stdout.write(text)?;
    stdout.finish()
}

pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = Stdout::open();
    if stdout.is_terminal {
        stdout.write_json(&serde_json::to_string(value)?)?;
    } else {
        serde_json::to_writer(&mut stdout.writer, value)?;
    }
    stdout.write("\n")?;
    stdout.finish()
}

/// JSON escapes only the first 32 controls by itself. The others can stand only in its strings.
fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unsafe_to_show(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Replaces a terminal's screen with as many rows as fit. A pipe gets one listing after another.
pub(crate) fn redraw(rows: &str, footer: &str) -> io::Result<()> {
    let screen = console::Term::stdout();
    let size = if screen.is_term() { screen.size_checked() } else { None };
    let Some((height, _)) = size else {
        return print(&format!("{rows}\n"));
    };
    screen.clear_screen()?;
    let rows: Vec<&str> = rows.lines().collect();
    let room = usize::from(height).saturating_sub(4);
    let (older, newer) = rows.split_at(rows.len().saturating_sub(room));
    let cut =
        if older.is_empty() { String::new() } else { format!("({} more above)\n", older.len()) };
    print(&format!("{cut}{}\n\n{footer}\n", newer.join("\n")))
}

/// Writes a line to standard error. If that is closed there is nobody left to tell.
pub(crate) fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", escape_controls(message, &LAYOUT));
}

/// The line that the user types. `None` if there is no terminal.
pub(crate) fn ask(question: &str) -> io::Result<Option<String>> {
    if !can_ask() {
        return Ok(None);
    }
    prompt(question);
    Ok(io::stdin().lines().next().transpose()?.map(|line| line.trim().to_owned()))
}

/// Anything but a yes is a no. `None` if nobody is there to answer.
pub(crate) fn confirm(question: &str) -> io::Result<Option<bool>> {
    let answer = ask(&format!("{question} [y/N] "))?;
    Ok(answer.map(|it| matches!(it.to_lowercase().as_str(), "y" | "yes")))
}

pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The screen on which standard output appears, unless it goes elsewhere or cannot be styled.
pub(crate) fn screen() -> Option<Screen> {
    (io::stdout().is_terminal() && !environment::is_dumb_terminal()).then(current_screen)
}

/// The window may have been resized, so this is asked for anew each time.
pub(crate) fn current_screen() -> Screen {
    let columns = console::Term::stdout().size_checked().map_or(DEFAULT_COLUMNS, |it| it.1);
    Screen {
        width: usize::from(columns).saturating_sub(1),
        has_colour: environment::wants_colour(),
    }
}

/// For text that may go to a pipe or a plain terminal.
pub(crate) fn unstyled_screen() -> Screen {
    Screen { has_colour: false, ..current_screen() }
}

/// Prints lines that a [`Screen`] has made safe.
pub(crate) fn print_painted(lines: &[String]) -> io::Result<()> {
    let mut stdout = Stdout::open();
    for line in lines {
        writeln!(stdout.writer, "{line}")?;
    }
    stdout.finish()
}

/// A terminal gets colour and line numbers. A pipe gets what `git apply` reads.
pub(crate) fn print_diff(diff: &str) -> io::Result<()> {
    match screen() {
        Some(screen) => print_painted(&screen.diff(diff, usize::MAX)),
        None => print(diff),
    }
}

/// Writes to standard error, with no line end.
pub(crate) fn prompt(text: &str) {
    let _ = write!(io::stderr(), "{}", escape_controls(text, &LAYOUT));
}
