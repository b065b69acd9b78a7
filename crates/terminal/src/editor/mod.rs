//! The line editor, which runs on a thread of its own so that the user can type while output comes.
//!
//! From the top, the screen has what was printed, the live lines, the draft and the status line.
//! A question puts the draft aside and gets an empty line, so the draft can never answer it.

mod completion;
mod keys;
mod painting;
mod reading;

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use cairn_repo::locked;
use reedline::RepaintSignal;

pub use completion::{Completer, Completion};

/// A question waits until the user has stopped typing a draft for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(1500);

pub struct Editor {
    context: Arc<Context>,
    thread: Option<JoinHandle<()>>,
}

pub struct EditorOptions {
    /// Where messages are kept between runs. Answers never are.
    pub history_file: Option<PathBuf>,
    /// The program and arguments with which Ctrl-G opens the draft.
    pub external_editor: Vec<String>,
    pub has_colour: bool,
    pub completer: Box<dyn Completer>,
}

pub enum Input {
    Message(String),
    Answer {
        topic: String,
        text: String,
    },
    /// Ctrl-C, unless that has only cleared the line.
    Interrupt,
    /// Esc.
    Escape,
    /// Ctrl-D, or the terminal is gone.
    End,
}

#[derive(Clone, PartialEq)]
pub struct Question {
    /// Comes back with the answer.
    pub topic: String,
    /// Printed just before the answer is read, so that nothing comes between them.
    pub lines: Vec<String>,
    pub is_secret: bool,
}

struct Context {
    options: EditorOptions,
    on_input: Box<dyn Fn(Input) + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The lines that are yet to be printed.
    output: Vec<String>,
    live: Vec<String>,
    status: String,
    is_busy: bool,
    /// The question that is to be asked, and the one that is on the screen.
    wanted: Option<Question>,
    asked: Option<Question>,
    /// The draft and its cursor, while no editor has them.
    draft: (String, usize),
    has_typed_text: bool,
    last_key: Option<Instant>,
    is_stopping: bool,
    /// The editor is being wiped off the screen.
    is_hidden: bool,
    repaint: Option<RepaintSignal>,
}

impl Editor {
    /// `on_input` is called on the editor's thread.
    pub fn start(options: EditorOptions, on_input: impl Fn(Input) + Send + Sync + 'static) -> Self {
        let context = Context { options, on_input: Box::new(on_input), state: Mutex::default() };
        let mut editor = Self { context: Arc::new(context), thread: None };
        editor.resume();
        editor
    }

    /// Prints painted lines above the draft. While a question is on the screen, they wait.
    pub fn print(&self, lines: Vec<String>) {
        locked(&self.context.state).output.extend(lines);
    }

    /// Replaces the live lines and the status line. While `is_busy`, Ctrl-C leaves the draft alone.
    pub fn show(&self, live: Vec<String>, status: String, is_busy: bool) {
        let mut state = locked(&self.context.state);
        state.is_busy = is_busy;
        if (&state.live, &state.status) != (&live, &status) {
            (state.live, state.status) = (live, status);
            state.request_repaint();
        }
    }

    /// Asks a question once, or with `None` withdraws it.
    pub fn ask(&self, question: Option<Question>) {
        locked(&self.context.state).wanted = question;
    }

    /// Gives the terminal to `work`. The draft comes back afterwards.
    pub fn suspend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.stop();
        let result = work();
        self.resume();
        result
    }

    fn resume(&mut self) {
        locked(&self.context.state).is_stopping = false;
        let context = self.context.clone();
        self.thread = Some(thread::spawn(move || reading::read_until_stopped(&context)));
    }

    fn stop(&mut self) {
        locked(&self.context.state).is_stopping = true;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
        write_lines(&std::mem::take(&mut locked(&self.context.state).output));
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.stop();
    }
}

impl State {
    fn request_repaint(&self) {
        if let Some(signal) = &self.repaint {
            signal.request_repaint();
        }
    }

    /// Whether the line that is being read has to make way.
    fn wants_switch(&self) -> bool {
        let is_typing = self.asked.is_none()
            && self.has_typed_text
            && self.last_key.is_some_and(|it| it.elapsed() < TYPING_PAUSE);
        self.is_stopping || self.wanted != self.asked && !is_typing
    }
}

/// If the terminal is gone, there is nobody left to tell.
fn write_lines(lines: &[String]) {
    let text: String = lines.iter().map(|it| format!("{it}\n")).collect();
    let _ = io::stderr().write_all(text.as_bytes());
}
