//! Waits for sessions and for their commands, without polling.

use std::{
    fs::{self, File},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Instant,
};

use cairn_repo::Cancellation;
use cairn_sessions::{Error, Report, SessionId, Sessions, Status};
use cairn_testkit::WAIT_TIMEOUT;

use crate::Rig;

/// A command that waits until [`Rig::at_gate`] lets it go on. It prints nothing.
pub const GATE: &str = "mkfifo ~/gate 2>/dev/null; cat ~/gate";

impl Rig {
    /// Waits for as long as a command without a terminal would stay with the session.
    #[track_caller]
    pub fn await_halt(&self, id: &SessionId) -> Report {
        await_halt(&self.host.sessions, id)
    }

    #[track_caller]
    pub fn await_status(&self, id: &SessionId, status: Status) -> Report {
        self.until(|| Some(self.report(id)).filter(|it| it.status == status))
    }

    /// Calls `look` again whenever a session starts, asks or ends, until it finds something.
    #[track_caller]
    pub fn until<T>(&self, look: impl FnMut() -> Option<T>) -> T {
        until(&self.host.sessions, look)
    }

    /// Calls `is_done` again at each event of the session, or of another in its tree.
    #[track_caller]
    pub fn until_logged(&self, id: &SessionId, is_done: impl Fn() -> bool) {
        let sessions = &self.host.sessions;
        let watched = [sessions.get(id).expect("a session")];
        let start = Instant::now();
        // A wait also ends when the session stalls.
        while !is_done() {
            let left = WAIT_TIMEOUT.checked_sub(start.elapsed()).expect("it happens in time");
            sessions.wait(&watched, left, &Cancellation::default(), |_| is_done()).expect("a wait");
        }
    }

    /// Does something while a command waits at its [`GATE`].
    #[track_caller]
    pub fn at_gate<T>(&self, act: impl FnOnce() -> T) -> T {
        let gate = self.home().join("gate");
        // Whichever side comes first makes the pipe.
        self.command("mkfifo").arg(&gate).current_dir("/").output().expect("mkfifo on PATH");
        let (sender, opened) = mpsc::channel();
        let path = gate.clone();
        thread::spawn(move || sender.send(File::options().write(true).open(path)));
        let _writer =
            opened.recv_timeout(WAIT_TIMEOUT).expect("a command arrives").expect("a pipe");
        fs::remove_file(gate).expect("the pipe is there");
        act()
    }
}

#[track_caller]
pub(crate) fn await_halt(sessions: &Sessions, id: &SessionId) -> Report {
    let is_moving = |report: &Report| {
        report.status == Status::Running || report.expects_more() && report.interactions.is_empty()
    };
    until(sessions, || Some(sessions.report(id).expect("a session")).filter(|it| !is_moving(it)))
}

#[track_caller]
fn until<T>(sessions: &Sessions, mut look: impl FnMut() -> Option<T>) -> T {
    let timeout = &Cancellation::default();
    let found = thread::scope(|scope| {
        let (_waiting, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            if finished.recv_timeout(WAIT_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                timeout.cancel();
                sessions.wake_all();
            }
        });
        sessions.watch(timeout, || Ok::<_, Error>(look()))
    });
    found.expect("it happens in time")
}
