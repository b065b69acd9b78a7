//! How commands and MCP servers reach the background engine.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use cairn_operation::Relay;
use cairn_repo::Cancellation;
use serde::de::DeserializeOwned;

use crate::{
    CALL, DaemonDir, DaemonInfo, Error, Result, SIGN_IN, SIGN_OUT, STOP, STOP_IF_IDLE,
    SignInRequest,
    http::{Outcome, post},
    platform,
};

/// With these arguments, Cairn prints a line once it serves.
const BACKGROUND_ARGUMENTS: [&str; 2] = ["serve", "--background"];
/// How long to wait for an engine that is stopping.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Calls the engine as the user, and starts it when it is needed.
pub struct Client(pub DaemonDir);

/// Calls the engine as one of the sessions that it runs.
pub struct SessionClient {
    token: String,
    port: u16,
}

impl Client {
    /// Stops the engine and waits until it has gone. Returns whether one was running.
    pub fn stop(&self) -> Result<bool> {
        let Some(info) = self.0.running()? else { return Ok(false) };
        // The engine may exit before its reply has gone out.
        if let Err(error) = post(info.port, &info.token, STOP, &[], &Cancellation::default()) {
            tracing::debug!(%error, "the engine did not confirm that it stops");
        }
        let start = Instant::now();
        while self.0.running()?.is_some_and(|it| it.pid == info.pid) {
            pause_before_retry(start, &info)?;
        }
        Ok(true)
    }

    /// Returns an address of the web UI, which signs one browser in.
    pub fn sign_in_url(&self, request: &SignInRequest) -> Result<String> {
        self.call_ui(SIGN_IN, &serde_json::to_vec(request).map_err(io::Error::from)?)
    }

    /// Signs every browser out.
    pub fn sign_out(&self) -> Result<()> {
        self.call_ui(SIGN_OUT, &[])
    }

    fn call_ui<T: DeserializeOwned>(&self, path: &str, request: &[u8]) -> Result<T> {
        let reply = match self.call(path, request, &Cancellation::default()) {
            Err(Error::Refused(404)) => return Err(Error::Outdated),
            reply => serde_json::from_slice::<std::result::Result<T, String>>(&reply?),
        };
        reply.map_err(io::Error::from)?.map_err(Error::Relayed)
    }

    fn call(&self, path: &str, request: &[u8], cancellation: &Cancellation) -> Result<Vec<u8>> {
        let start = Instant::now();
        loop {
            let (info, is_new) = self.find_or_start()?;
            let post = |path, body| post(info.port, &info.token, path, body, cancellation);
            // An engine of another build is replaced, unless it is busy.
            let is_outdated = !is_new && info.build != self.0.build_stamp();
            if !is_outdated || matches!(post(STOP_IF_IDLE, &[]), Ok(Outcome::Refused(_))) {
                match post(path, request)? {
                    Outcome::Reply(reply) => return Ok(reply),
                    // The engine is stopping, or another has just taken its port.
                    Outcome::NotListening
                    | Outcome::Refused(
                        StatusCode::SERVICE_UNAVAILABLE | StatusCode::UNAUTHORIZED,
                    ) => {}
                    Outcome::Refused(status) => return Err(Error::Refused(status.as_u16())),
                }
            }
            pause_before_retry(start, &info)?;
        }
    }

    /// Also returns whether the engine has just been started.
    fn find_or_start(&self) -> Result<(DaemonInfo, bool)> {
        let Self(daemon_dir) = self;
        let _startup_lock = daemon_dir.lock_startup()?;
        if let Some(info) = daemon_dir.running_while_locked()? {
            return Ok((info, false));
        }
        let log = daemon_dir.folder.join("engine.log");
        let mut command = Command::new(&daemon_dir.program);
        command
            .args(BACKGROUND_ARGUMENTS)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log)?);
        platform::start_detached(&mut command);
        let mut child = command.spawn()?;
        let is_ready =
            child.stdout.take().is_some_and(|it| BufReader::new(it).lines().next().is_some());
        thread::spawn(move || child.wait());
        if !is_ready {
            let reason = fs::read_to_string(log)?;
            return Err(Error::NotStarted(reason.trim().trim_start_matches("error: ").to_owned()));
        }
        Ok((daemon_dir.read_info()?, true))
    }
}

impl Relay for Client {
    fn send(
        &self,
        request: Vec<u8>,
        cancellation: &Cancellation,
    ) -> std::result::Result<Vec<u8>, String> {
        self.call(CALL, &request, cancellation).map_err(|error| error.to_string())
    }
}

impl SessionClient {
    /// `identity` is the value of [`cairn_operation::SESSION_VARIABLE`]. A bad one reaches nothing.
    pub fn new(identity: &str) -> Self {
        let (token, port) = identity.split_once('@').unwrap_or_default();
        Self { token: token.to_owned(), port: port.parse().unwrap_or(0) }
    }

    pub fn session_id(&self) -> &str {
        self.token.split('.').next().unwrap_or_default()
    }
}

impl Relay for SessionClient {
    fn send(
        &self,
        request: Vec<u8>,
        cancellation: &Cancellation,
    ) -> std::result::Result<Vec<u8>, String> {
        let error = match post(self.port, &self.token, CALL, &request, cancellation) {
            Ok(Outcome::Reply(reply)) => return Ok(reply),
            Ok(Outcome::NotListening | Outcome::Refused(StatusCode::UNAUTHORIZED)) => {
                Error::TurnOver
            }
            Ok(Outcome::Refused(status)) => Error::Refused(status.as_u16()),
            Err(error) => error,
        };
        Err(error.to_string())
    }
}

fn pause_before_retry(start: Instant, info: &DaemonInfo) -> Result<()> {
    thread::sleep(RETRY_INTERVAL);
    if start.elapsed() > STOP_TIMEOUT { Err(Error::Unresponsive(info.pid)) } else { Ok(()) }
}
