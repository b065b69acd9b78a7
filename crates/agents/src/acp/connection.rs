//! JSON-RPC with an agent's process, one message on each line.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fmt,
    io::{self, BufRead, BufReader, Read, Write},
    process::Stdio,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::protocol::{
    Request, or_default, parse,
    turn::{
        Cancel, PermissionOutcome, PermissionRequest, PermissionResponse, SessionNotification,
        SessionUpdate,
    },
};
use crate::{
    process::{Guarded, ProcessEnv},
    truncate_middle,
};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_ERROR_BYTES: usize = 1000;
const KEPT_STDERR_LINES: usize = 12;
const MAX_STDERR_LINE_BYTES: u64 = 1000;
/// The agent gets this long to save its own record of the conversation.
const GRACE_MILLISECONDS: u64 = 500;
/// A process that escaped the guard may hold stderr open for ever.
const STDERR_TIMEOUT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);
const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Connection {
    guard: Guarded,
    messages: Receiver<Value>,
    stderr: Option<JoinHandle<VecDeque<String>>>,
    last_request_id: u64,
}

pub(super) enum Incoming {
    Reply { id: u64, outcome: Result<Value, RpcError> },
    Update(SessionUpdate),
    PermissionRequest { id: Value, request: PermissionRequest },
    OtherRequest { id: Value },
    Nothing,
    Closed,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(super) struct RpcError {
    pub(super) code: i64,
    message: Option<String>,
    data: Option<ErrorData>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorData {
    Text(String),
    Message { message: String },
    Details { details: String },
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Received {
    id: Value,
    method: Option<String>,
    params: Value,
    result: Value,
    error: Value,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outgoing<T> {
    Request { id: u64, method: &'static str, params: T },
    Notification { method: &'static str, params: T },
    Result { id: Value, result: T },
    Error { id: Value, error: T },
}

impl Connection {
    pub(super) fn start(program: &[OsString], process_env: &ProcessEnv) -> io::Result<Self> {
        let mut command = process_env.command(program, Some(GRACE_MILLISECONDS));
        let mut guard = Guarded(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
        let (stdout, stderr) = (guard.0.stdout.take(), guard.0.stderr.take());
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            for line in lines(stdout, MAX_MESSAGE_BYTES) {
                // Some agents print a banner or a log line among their messages.
                if let Ok(message @ Value::Object(_)) = serde_json::from_slice(&line)
                    && sender.send(message).is_err()
                {
                    break;
                }
            }
        });
        let stderr = thread::spawn(move || last_lines(stderr));
        Ok(Self { guard, messages, stderr: Some(stderr), last_request_id: 0 })
    }

    /// Sends a request, and returns the id that its reply will have.
    pub(super) fn request<R: Request>(&mut self, params: &R) -> u64 {
        self.last_request_id += 1;
        self.send(Outgoing::Request { id: self.last_request_id, method: R::METHOD, params });
        self.last_request_id
    }

    pub(super) fn cancel(&mut self, session_id: &str) {
        self.send(Outgoing::Notification {
            method: "session/cancel",
            params: Cancel { session_id },
        });
    }

    pub(super) fn answer_permission(&mut self, id: Value, outcome: PermissionOutcome) {
        self.send(Outgoing::Result { id, result: PermissionResponse { outcome } });
    }

    /// Cairn announces no file system and no terminal, but some agents ask for them all the same.
    pub(super) fn decline(&mut self, id: Value) {
        #[derive(Serialize)]
        struct Error {
            code: i64,
            message: &'static str,
        }
        let error = Error { code: METHOD_NOT_FOUND, message: "Method not found" };
        self.send(Outgoing::Error { id, error });
    }

    /// Waits only briefly, so that the caller can notice a cancellation.
    pub(super) fn next(&self) -> Incoming {
        let Received { id, method, params, result, error } = match self.messages.recv_timeout(POLL)
        {
            Ok(message) => parse(message),
            Err(RecvTimeoutError::Timeout) => return Incoming::Nothing,
            Err(RecvTimeoutError::Disconnected) => return Incoming::Closed,
        };
        match (method.as_deref(), id) {
            (Some("session/update"), Value::Null) => {
                Incoming::Update(parse::<SessionNotification>(params).update)
            }
            (Some(_), Value::Null) => Incoming::Nothing,
            (Some("session/request_permission"), id) => {
                Incoming::PermissionRequest { id, request: parse(params) }
            }
            (Some(_), id) => Incoming::OtherRequest { id },
            (None, id) => Incoming::Reply {
                id: id.as_u64().unwrap_or(0),
                outcome: if error.is_null() { Ok(result) } else { Err(parse(error)) },
            },
        }
    }

    /// Ends the agent, and returns its exit status and the last lines of its standard error.
    pub(super) fn close(&mut self) -> (Option<i32>, Vec<String>) {
        let status = self.guard.end().ok().and_then(|status| status.code());
        let Some(reader) = self.stderr.take() else { return (status, Vec::new()) };
        let start = Instant::now();
        while !reader.is_finished() {
            if start.elapsed() > STDERR_TIMEOUT {
                return (status, Vec::new());
            }
            thread::sleep(Duration::from_millis(10));
        }
        (status, reader.join().unwrap_or_default().into())
    }

    /// A failed write is ignored, since [`Self::next`] reports that the agent has gone.
    fn send(&mut self, message: Outgoing<impl Serialize>) {
        #[derive(Serialize)]
        struct Envelope<T> {
            jsonrpc: &'static str,
            #[serde(flatten)]
            message: T,
        }
        if let Some(stdin) = &mut self.guard.0.stdin
            && let Ok(line) = serde_json::to_string(&Envelope { jsonrpc: "2.0", message })
        {
            let _ = stdin.write_all((line + "\n").as_bytes());
        }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.as_deref().unwrap_or("no reason given");
        let text = match &self.data {
            Some(
                ErrorData::Text(detail)
                | ErrorData::Message { message: detail }
                | ErrorData::Details { details: detail },
            ) => format!("{message}: {detail}"),
            None => message.to_owned(),
        };
        out.write_str(&truncate_middle(&text, MAX_ERROR_BYTES))
    }
}

fn last_lines(stderr: Option<impl Read>) -> VecDeque<String> {
    let mut last = VecDeque::new();
    for line in lines(stderr, MAX_STDERR_LINE_BYTES) {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        if !line.is_empty() {
            last.push_back(line);
        }
        if last.len() > KEPT_STDERR_LINES {
            last.pop_front();
        }
    }
    last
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
