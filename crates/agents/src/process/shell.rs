//! One shell command, with a time-out and a cap on what is kept of its output.

use std::{
    collections::VecDeque,
    fmt,
    fs::File,
    io::{self, Read, Seek},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use cairn_sandbox::{Denial, Sandbox};

use super::{Guarded, ProcessEnv, guard_arguments, platform};

const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct ShellLimits {
    pub time: Duration,
    /// Past this, the middle of the output is left out.
    pub output_bytes: usize,
}

pub struct ShellOutput {
    /// Standard output and standard error, in the order in which they came.
    pub output: String,
    pub ending: Ending,
    pub denials: Vec<Denial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    TimedOut,
    Cancelled,
}

#[derive(Default)]
struct Output {
    max_bytes: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

/// `on_output` is called with each piece of output. When this returns, every process that the
/// command started has ended.
pub fn run_shell(
    script: &str,
    process_env: &ProcessEnv,
    sandbox: Option<Sandbox>,
    limits: ShellLimits,
    on_output: &dyn Fn(&[u8]),
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<ShellOutput> {
    run(script, process_env, sandbox, None, limits, on_output, is_cancelled)
}

/// Runs a command of the user's whose output is data. Its standard error is returned apart.
pub fn capture_shell(
    script: &str,
    process_env: &ProcessEnv,
    limits: ShellLimits,
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<(ShellOutput, String)> {
    let mut file = tempfile::tempfile()?;
    let ran =
        run(script, process_env, None, Some(file.try_clone()?), limits, &|_| {}, is_cancelled)?;
    let mut errors = Vec::new();
    file.rewind()?;
    file.take(limits.output_bytes as u64).read_to_end(&mut errors)?;
    Ok((ran, String::from_utf8_lossy(&errors).into_owned()))
}

fn run(
    script: &str,
    process_env: &ProcessEnv,
    mut sandbox: Option<Sandbox>,
    errors: Option<File>,
    limits: ShellLimits,
    on_output: &dyn Fn(&[u8]),
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<ShellOutput> {
    let program = platform::shell(script);
    let (mut pipe, writer) = io::pipe()?;
    let mut command = match &sandbox {
        Some(sandbox) => {
            process_env.own_program(&sandbox.arguments(&guard_arguments(None), &program))
        }
        None => process_env.command(&program, None),
    };
    command.stdout(writer.try_clone()?).stderr(writer);
    if let Some(file) = errors {
        command.stderr(file);
    }
    let mut guard = Guarded(match &mut sandbox {
        Some(sandbox) => sandbox.spawn(&mut command),
        None => command.spawn(),
    }?);
    // `command` holds the pipe open.
    drop(command);
    let (sender, pieces) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if sender.send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    let start = Instant::now();
    let mut output = Output { max_bytes: limits.output_bytes, ..Output::default() };
    let cut_short = loop {
        match pieces.recv_timeout(POLL) {
            Ok(piece) => {
                output.add(&piece);
                on_output(&piece);
            }
            Err(RecvTimeoutError::Timeout) if guard.0.try_wait()?.is_none() => {}
            // A process that escaped the guard may hold the pipe for ever.
            Err(_) => break None,
        }
        if is_cancelled() {
            break Some(Ending::Cancelled);
        } else if start.elapsed() > limits.time {
            break Some(Ending::TimedOut);
        }
    };
    let status = guard.end()?;
    for piece in pieces.try_iter().take(32) {
        output.add(&piece);
    }
    let ending = cut_short.unwrap_or(Ending::Exited(status.code().unwrap_or(-1)));
    let output = output.into_text();
    let denials = match sandbox {
        Some(sandbox) => sandbox.finish(script, &output, ending != Ending::Exited(0))?,
        None => Vec::new(),
    };
    Ok(ShellOutput { output, ending, denials })
}

impl ShellLimits {
    /// Allows that much time, and as much output as a model should be shown.
    pub fn of(time: Duration) -> Self {
        Self { time, output_bytes: 32 << 10 }
    }
}

/// Completes a sentence that starts with "the command".
impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(out, "exited with status {status}"),
            Self::TimedOut => out.write_str("ran out of time, and was ended"),
            Self::Cancelled => out.write_str("was stopped before it finished"),
        }
    }
}

impl Output {
    fn add(&mut self, piece: &[u8]) {
        // The cause of a failure is usually at the end.
        let (start, rest) = piece.split_at(piece.len().min(self.max_bytes / 4 - self.start.len()));
        self.start.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(self.max_bytes - self.max_bytes / 4);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    /// The gap is between whole lines where it can be, so that no half of a secret is left.
    fn into_text(mut self) -> String {
        if self.left_out > 0 {
            let is_break = |byte: &u8| *byte == b'\n';
            let kept = self.start.iter().rposition(is_break).unwrap_or(self.start.len());
            let skipped = self
                .end
                .iter()
                .position(is_break)
                .filter(|at| at + 1 < self.end.len())
                .map_or(0, |at| at + 1);
            let bytes = self.left_out + self.start.len() - kept + skipped;
            self.start.truncate(kept);
            self.end.drain(..skipped);
            self.start.extend(
                format!("\n[{bytes} bytes left out; send the output to a file, or filter it]\n")
                    .bytes(),
            );
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
