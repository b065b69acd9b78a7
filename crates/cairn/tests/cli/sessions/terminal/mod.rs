//! The binary in a pseudo-terminal, whose screen is kept by an emulator.

mod seeing;
mod typing;

use std::{
    io::{Read, Write},
    process::Command,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use cairn_repo::locked;
use cairn_testkit::WAIT_TIMEOUT;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Rig, eventually};

const ROWS: u16 = 24;
const ASK_FOR_CURSOR: &[u8] = b"\x1b[6n";

pub(super) struct Terminal {
    device: Box<dyn MasterPty>,
    child: Box<dyn Child>,
    keys: Arc<Mutex<Box<dyn Write + Send>>>,
    /// The screen, and every byte that was written to it.
    output: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

impl Terminal {
    pub(super) fn open(rig: &Rig, arguments: &[&str]) -> Self {
        Self::of(&rig.cairn(arguments), 100)
    }

    pub(super) fn of(command: &Command, columns: u16) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().expect("a folder"));
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }
        let pair = native_pty_system().openpty(size(columns)).expect("a terminal");
        let child = pair.slave.spawn_command(builder).expect("the binary starts");
        let keys = Arc::new(Mutex::new(pair.master.take_writer().expect("a writer")));
        let output = Arc::new(Mutex::new((
            vt100::Parser::new(count(ROWS), count(columns), 5000),
            Vec::new(),
        )));
        let (mut reader, answers, written) =
            (pair.master.try_clone_reader().expect("a reader"), keys.clone(), output.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                let (parser, bytes) = &mut *locked(&written);
                for byte in &buffer[..read] {
                    parser.process(&[*byte]);
                    bytes.push(*byte);
                    if bytes.ends_with(ASK_FOR_CURSOR) {
                        let (row, column) = parser.screen().cursor_position();
                        let _ = locked(&answers)
                            .write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
                    }
                }
            }
        });
        Self { device: pair.master, child, keys, output }
    }

    /// The scrollback and the screen.
    fn text(&self) -> String {
        let mut screen = locked(&self.output).0.screen().clone();
        screen.set_scrollback(usize::MAX);
        let mut rows = Vec::new();
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, u16::MAX));
        rows.iter().map(|it| it.trim_end()).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    fn bytes(&self) -> String {
        String::from_utf8_lossy(&locked(&self.output).1).into_owned()
    }

    #[track_caller]
    fn wait_until(&self, is_there: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let text = self.text();
            if is_there(&text) {
                return text;
            }
            assert!(start.elapsed() < WAIT_TIMEOUT, "it never came:\n{text}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn expect(&self, part: &str) -> String {
        self.wait_until(|it| it.contains(part))
    }

    /// Waits until `part` is followed by the editor of an idle session.
    #[track_caller]
    fn expect_idle(&self, part: &str) -> String {
        self.wait_until(|it| it.contains(part) && it.ends_with("/help"))
    }

    /// Waits until `part` is followed by an empty line for the answer.
    #[track_caller]
    fn expect_question(&self, part: &str) -> String {
        self.wait_until(|it| {
            it.rsplit_once(part).is_some_and(|it| it.1.lines().rev().nth(1) == Some("?"))
        })
    }

    fn press(&self, keys: &str) {
        locked(&self.keys).write_all(keys.as_bytes()).expect("the keys are taken");
    }

    /// Pastes a message, and sends it.
    fn send(&self, text: &str) {
        self.press(&format!("\x1b[200~{}\x1b[201~\r", text.trim_end()));
    }

    /// For a plain question, whose line ends with `>`.
    #[track_caller]
    pub(super) fn answer(&self, question: &str, keys: &str) {
        self.wait_until(|it| it.contains(question) && it.ends_with('>'));
        self.press(keys);
    }

    fn resize(&self, columns: u16) {
        locked(&self.output).0.screen_mut().set_size(count(ROWS), count(columns));
        self.device.resize(size(columns)).expect("a new size");
    }

    /// Also checks that the terminal is left as it was found.
    #[track_caller]
    pub(super) fn exit_status(&mut self) -> u32 {
        let status = eventually(|| self.child.try_wait().expect("a status"));
        let modes = format!("{:?}", self.device.get_termios().expect("settings").local_flags);
        assert!(modes.contains("ICANON") && modes.contains("ECHO "), "{modes}");
        eventually(|| (!locked(&self.output).0.screen().bracketed_paste()).then_some(()));
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

fn size(cols: u16) -> PtySize {
    PtySize { rows: ROWS, cols, ..PtySize::default() }
}

fn count(number: u16) -> std::num::NonZeroU16 {
    number.try_into().expect("not zero")
}
