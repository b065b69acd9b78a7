//! JSON-RPC with an agent's process, a line for each message.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Write},
    process::Stdio,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};

use crate::process::{Guarded, Surroundings};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const KEPT_STDERR_LINES: usize = 12;
const MAX_STDERR_LINE_BYTES: u64 = 1000;
/// For it to save its own record of the conversation.
const GRACE_MILLISECONDS: u64 = 500;
const POLL: Duration = Duration::from_millis(50);
const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Link {
    guard: Guarded,
    messages: Receiver<Value>,
    stderr: Option<JoinHandle<VecDeque<String>>>,
    requests: u64,
}

pub(super) enum Incoming {
    Reply { id: u64, outcome: Result<Value, Value> },
    Request { id: Value, method: String, params: Value },
    Notice { method: String, params: Value },
    Nothing,
    Closed,
}

impl Link {
    pub(super) fn start(program: &[OsString], surroundings: &Surroundings) -> io::Result<Self> {
        let mut command = surroundings.command(program, Some(GRACE_MILLISECONDS));
        let mut guard = Guarded(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
        let (stdout, stderr) = (guard.0.stdout.take(), guard.0.stderr.take());
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            // Some agents print a banner or a log line among their messages.
            let parsed =
                lines(stdout, MAX_MESSAGE_BYTES).filter_map(|it| serde_json::from_slice(&it).ok());
            parsed.filter(Value::is_object).try_for_each(|message| sender.send(message))
        });
        let stderr = thread::spawn(move || {
            lines(stderr, MAX_STDERR_LINE_BYTES).fold(VecDeque::new(), |mut last, line| {
                let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                last.extend((!line.is_empty()).then_some(line));
                last.drain(..last.len().saturating_sub(KEPT_STDERR_LINES));
                last
            })
        });
        Ok(Self { guard, messages, stderr: Some(stderr), requests: 0 })
    }

    /// Gives the id that the reply will have.
    pub(super) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    /// If the agent has gone, [`Self::next`] says so.
    pub(super) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ =
            self.guard.0.stdin.as_mut().map(|it| it.write_all(format!("{message}\n").as_bytes()));
    }

    /// Cairn announces no file system and no terminal, but some agents ask all the same.
    pub(super) fn decline(&mut self, id: Value) {
        let error = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
        self.send(json!({ "id": id, "error": error }));
    }

    /// Waits only briefly, so that the caller can notice a cancellation.
    pub(super) fn next(&self) -> Incoming {
        let mut message = match self.messages.recv_timeout(POLL) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => return Incoming::Nothing,
            Err(RecvTimeoutError::Disconnected) => return Incoming::Closed,
        };
        let [id, method, params, result, error] =
            ["id", "method", "params", "result", "error"].map(|key| message[key].take());
        match (method, id) {
            (Value::String(method), Value::Null) => Incoming::Notice { method, params },
            (Value::String(method), id) => Incoming::Request { id, method, params },
            (_, id) => Incoming::Reply {
                id: id.as_u64().unwrap_or(0),
                outcome: if error.is_null() { Ok(result) } else { Err(error) },
            },
        }
    }

    /// Ends the agent. Gives its exit status and the last lines of its standard error.
    pub(super) fn close(&mut self) -> (Option<i32>, Vec<String>) {
        let status = self.guard.end().ok().and_then(|status| status.code());
        // A process that got away may hold the pipe for ever.
        let is_finished = || self.stderr.as_ref().is_none_or(JoinHandle::is_finished);
        (0..100)
            .take_while(|_| !is_finished())
            .for_each(|_| thread::sleep(Duration::from_millis(10)));
        let reader = self.stderr.take().filter(JoinHandle::is_finished);
        (status, reader.and_then(|it| it.join().ok()).unwrap_or_default().into())
    }
}

/// A line that is longer than `limit` comes in pieces.
fn lines(pipe: Option<impl Read>, limit: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = pipe.map(BufReader::new);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.as_mut()?.take(limit).read_until(b'\n', &mut line).ok()?;
        (length > 0).then_some(line)
    })
}
