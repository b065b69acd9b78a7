//! The code that runs in the guard's process.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    process::{ChildStdin, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use super::platform;

/// How long a child has between being asked to end and being killed.
const KILL_DELAY: Duration = Duration::from_millis(500);

/// Runs the child and returns the exit status. `arguments` follow [`super::GUARD_ARGUMENT`].
pub fn guard(arguments: &[OsString]) -> io::Result<u8> {
    let [grace, program, arguments @ ..] = arguments else {
        return Err(io::Error::other("there is nothing to guard"));
    };
    let grace = grace.to_str().and_then(|it| it.parse().ok()).map(Duration::from_millis);
    platform::become_guard()?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(if grace.is_some() { Stdio::piped() } else { Stdio::null() });
    platform::in_own_group(&mut command);
    let mut child = command.spawn().map_err(|cause| {
        io::Error::new(cause.kind(), format!("cannot start {}: {cause}", program.display()))
    })?;
    let group = child.id();
    let input = child.stdin.take();
    // The channel gets the child's status, or `None` when Cairn has closed the guard's input.
    let (sender, endings) = mpsc::channel::<Option<ExitStatus>>();
    let on_close = sender.clone();
    thread::spawn(move || forward_input(input, &on_close));
    thread::spawn(move || sender.send(child.wait().ok()));
    let status = endings.recv().ok().flatten();
    let status = status.or_else(|| endings.recv_timeout(grace?).ok()?).or_else(|| {
        platform::ask_to_end(group);
        endings.recv_timeout(KILL_DELAY).ok()?
    });
    platform::kill_all(group);
    Ok(status.map_or(u8::MAX, platform::exit_code))
}

/// Another thread writes, so that a child that does not read cannot hide the end of the input.
fn forward_input(child: Option<ChildStdin>, on_close: &Sender<Option<ExitStatus>>) {
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    if let Some(mut child) = child {
        thread::spawn(move || {
            for chunk in chunks {
                if child.write_all(&chunk).is_err() {
                    break;
                }
            }
        });
    }
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        let _ = sender.send(buffer[..length].to_vec());
    }
    let _ = on_close.send(None);
}
