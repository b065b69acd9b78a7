//! Starts git, and ends it if the work is cancelled.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    process::{Child, Command, Output, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use crate::{Error, Result, root::Root};

const CANCELLATION_POLL: Duration = Duration::from_millis(50);

/// These variables may be set by a git hook or by the user, and would change which repository or
/// paths are meant.
const MISLEADING_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

pub(crate) fn is_safe_to_pass(variable: &str) -> bool {
    variable != "LC_ALL" && !MISLEADING_VARIABLES.contains(&variable)
}

pub(crate) fn run(root: &Root, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    run_up_to(root, arguments, usize::MAX - 1)
}

/// Runs git and returns at most `limit + 1` bytes of output. The extra byte shows that there was
/// more.
pub(super) fn run_up_to(
    root: &Root,
    arguments: &[impl AsRef<OsStr>],
    limit: usize,
) -> Result<Vec<u8>> {
    let mut git = command(root);
    git.args(arguments);
    let Output { status, stdout, stderr } = finish(root, git, Vec::new(), limit)?;
    if status.success() || stdout.len() > limit {
        return Ok(stdout);
    }
    let message = String::from_utf8_lossy(&stderr).lines().next().unwrap_or_default().to_owned();
    Err(Error::Git { command: arguments[0].as_ref().to_string_lossy().into_owned(), message })
}

pub(crate) fn finish(
    root: &Root,
    mut git: Command,
    input: Vec<u8>,
    limit: usize,
) -> Result<Output> {
    root.cancellation.check()?;
    #[cfg(fuzzing)]
    if let Some(output) = super::fuzzing::next_answer() {
        return Ok(output);
    }
    git.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    crate::platform::join_process_group(&mut git);
    let mut child = git.spawn().map_err(Error::GitMissing)?;
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(&input));
    }
    let stdout = read_in_background(child.stdout.take(), limit + 1);
    let stderr = read_in_background(child.stderr.take(), usize::MAX);
    let stdout = receive(root, &mut child, &stdout)?;
    let stderr = receive(root, &mut child, &stderr)?;
    Ok(Output { status: child.wait().map_err(Error::GitMissing)?, stdout, stderr })
}

/// Reads a pipe on another thread. Dropping the pipe at `limit` ends a git that has more to print.
fn read_in_background(
    pipe: Option<impl Read + Send + 'static>,
    limit: usize,
) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = match pipe {
            Some(pipe) => pipe.take(limit as u64).read_to_end(&mut bytes),
            None => Ok(0),
        };
        sender.send(read.map(|_| bytes))
    });
    receiver
}

fn receive(
    root: &Root,
    child: &mut Child,
    pipe: &Receiver<io::Result<Vec<u8>>>,
) -> Result<Vec<u8>> {
    let outcome = loop {
        match pipe.recv_timeout(CANCELLATION_POLL) {
            Ok(read) => break read.map_err(Error::GitMissing),
            Err(RecvTimeoutError::Timeout) if root.cancellation.check().is_ok() => {}
            Err(_) => break Err(Error::Cancelled),
        }
    };
    if outcome.is_err() && child.kill().is_ok() {
        let _ = child.wait();
    }
    outcome
}

pub(crate) fn command(root: &Root) -> Command {
    let mut command = Command::new("git");
    // `core.fsmonitor` names a program to run, and a folder from elsewhere can bring its own config.
    let settings =
        ["core.fsmonitor=false", "core.quotePath=false", "diff.suppressBlankEmpty=false"];
    command.arg("--no-optional-locks").args(settings.iter().flat_map(|setting| ["-c", setting]));
    command.current_dir(root.folder()).env("LC_ALL", "C");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    for variable in MISLEADING_VARIABLES {
        command.env_remove(variable);
    }
    command
}
