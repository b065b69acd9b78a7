//! The side of commands and MCP servers.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::Ipv4Addr,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use cairn_operation::Relay;
use cairn_repo::Cancellation;
use http_body_util::{BodyExt, Full};
use hyper::{Request, StatusCode, body::Bytes, header};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;

use crate::{
    CALL, DaemonDir, DaemonInfo, Error, INVITE, Invitation, Result, SIGN_OUT, STOP, STOP_IF_IDLE,
    platform,
};

/// So started, Cairn prints a line once it serves.
pub const BACKGROUND_ARGUMENTS: [&str; 2] = ["serve", "--background"];
/// For an engine that is closing to have gone.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(20);
const CANCELLATION_POLL: Duration = Duration::from_millis(250);

/// Speaks for the user, and starts the engine when it is needed.
pub struct Client(pub DaemonDir);

/// Speaks for a session, to the engine that runs it.
pub struct SessionClient {
    token: String,
    port: u16,
}

enum Answer {
    Reply(Vec<u8>),
    Status(StatusCode),
    /// Nothing was sent.
    NotListening,
}

impl Client {
    /// Says whether one was running. When this returns, it has gone.
    pub fn stop(&self) -> Result<bool> {
        let Some(info) = self.0.running()? else { return Ok(false) };
        // It may go before its answer does.
        let _ = post(info.port, &info.token, STOP, Bytes::new(), &Cancellation::default());
        let start = Instant::now();
        while self.0.running()?.is_some_and(|it| it.pid == info.pid) {
            wait_a_little(start, &info)?;
        }
        Ok(true)
    }

    /// Gives an address of the web UI, which works once.
    pub fn invite(&self, invitation: &Invitation) -> Result<String> {
        self.ask(INVITE, serde_json::to_vec(invitation).map_err(io::Error::from)?)
    }

    /// Every browser.
    pub fn sign_out(&self) -> Result<()> {
        self.ask(SIGN_OUT, Vec::new())
    }

    fn ask<T: DeserializeOwned>(&self, path: &str, request: Vec<u8>) -> Result<T> {
        let reply = match self.call(path, request.into(), &Cancellation::default()) {
            Err(Error::Refused(404)) => return Err(Error::Outdated),
            reply => serde_json::from_slice::<std::result::Result<T, String>>(&reply?),
        };
        reply.map_err(io::Error::from)?.map_err(Error::NotInvited)
    }

    fn call(&self, path: &str, request: Bytes, cancellation: &Cancellation) -> Result<Vec<u8>> {
        let start = Instant::now();
        loop {
            let (info, is_new) = self.find_or_start()?;
            let post = |path, body| post(info.port, &info.token, path, body, cancellation);
            let is_outdated = !is_new && info.build != self.0.build();
            if !is_outdated || matches!(post(STOP_IF_IDLE, Bytes::new()), Ok(Answer::Status(_))) {
                match post(path, request.clone())? {
                    Answer::Reply(reply) => return Ok(reply),
                    // It is on its way out, or another has just taken its port.
                    Answer::NotListening
                    | Answer::Status(StatusCode::SERVICE_UNAVAILABLE | StatusCode::UNAUTHORIZED) => {
                    }
                    Answer::Status(status) => return Err(Error::Refused(status.as_u16())),
                }
            }
            wait_a_little(start, &info)?;
        }
    }

    /// Also says whether it has just been started.
    fn find_or_start(&self) -> Result<(DaemonInfo, bool)> {
        let Self(daemon_dir) = self;
        let _turn = daemon_dir.turn()?;
        if let Some(info) = daemon_dir.running_while_locked()? {
            return Ok((info, false));
        }
        let (log, mut command) =
            (daemon_dir.folder.join("engine.log"), Command::new(&daemon_dir.program));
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
        match is_ready {
            true => Ok((daemon_dir.info()?, true)),
            false => Err(Error::NotStarted(
                fs::read_to_string(log)?.trim().trim_start_matches("error: ").to_owned(),
            )),
        }
    }
}

impl Relay for Client {
    fn send(
        &self,
        request: Vec<u8>,
        cancellation: &Cancellation,
    ) -> std::result::Result<Vec<u8>, String> {
        self.call(CALL, request.into(), cancellation).map_err(|error| error.to_string())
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
        match post(self.port, &self.token, CALL, request.into(), cancellation) {
            Ok(Answer::Reply(reply)) => Ok(reply),
            Ok(Answer::NotListening | Answer::Status(StatusCode::UNAUTHORIZED)) => {
                Err(Error::TurnOver)
            }
            Ok(Answer::Status(status)) => Err(Error::Refused(status.as_u16())),
            Err(error) => Err(error),
        }
        .map_err(|error| error.to_string())
    }
}

fn wait_a_little(start: Instant, info: &DaemonInfo) -> Result<()> {
    thread::sleep(RETRY);
    if start.elapsed() > PATIENCE { Err(Error::Unresponsive(info.pid)) } else { Ok(()) }
}

/// Cancelling closes the connection, which cancels the call in the engine.
fn post(
    port: u16,
    token: &str,
    path: &str,
    body: Bytes,
    cancellation: &Cancellation,
) -> Result<Answer> {
    let request = Request::post(path).header(header::HOST, format!("127.0.0.1:{port}"));
    let request =
        request.header(header::AUTHORIZATION, format!("Bearer {token}")).body(Full::new(body));
    let request = request.map_err(io::Error::other)?;
    let exchange = async {
        let Ok(stream) = tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await else {
            return Ok(Answer::NotListening);
        };
        let _ = stream.set_nodelay(true);
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await?;
        Ok::<_, hyper::Error>(match response.status() {
            StatusCode::OK => Answer::Reply(response.collect().await?.to_bytes().into()),
            status => Answer::Status(status),
        })
    };
    let cancelled = async {
        while cancellation.check().is_ok() {
            tokio::time::sleep(CANCELLATION_POLL).await;
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::select! {
            answer = exchange => answer.map_err(|_| Error::Lost),
            () = cancelled => Err(Error::Lost),
        }
    })
}
