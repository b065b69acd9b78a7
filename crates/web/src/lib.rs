//! The background engine's HTTP server with the web UI, and its client. Internal to Cairn: no
//! public API.
//!
//! There is one engine for each data folder. It holds a lock there for as long as it lives, and
//! writes a [`DaemonInfo`] with its port and the user's token. A [`Client`] reads that, or starts an
//! engine if nobody holds the lock.

mod activity;
mod client;
mod daemon_dir;
mod http;
mod platform;
mod server;
mod ui;

use std::io;

pub use client::{Client, SessionClient};
pub use daemon_dir::{DaemonDir, DaemonInfo};
pub use platform::{detach, start_detached};
pub use server::Server;
pub use ui::SignInRequest;

/// The path for relayed calls.
const CALL: &str = "/call";
const SIGN_IN: &str = "/invite";
const SIGN_OUT: &str = "/sign-out";
const STOP: &str = "/stop";
const STOP_IF_IDLE: &str = "/stop-if-idle";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the engine is running already; `cairn serve --stop` ends it")]
    AlreadyRunning,
    #[error("the background engine did not start: {0}")]
    NotStarted(String),
    #[error("the background engine (process {0}) does not answer; end that process, and try again")]
    Unresponsive(u32),
    #[error(
        "the background engine ended before it answered; `cairn sessions` shows how things stand"
    )]
    Lost,
    #[error("the background engine refused the request, with status {0}")]
    Refused(u16),
    #[error(
        "an earlier release's engine is at work, and has no web UI; `cairn serve --stop` ends it"
    )]
    Outdated,
    #[error("cannot listen on port {0}: {1}")]
    Port(u16, io::Error),
    #[error("{0}")]
    Relayed(String),
    #[error("this runs as a session whose turn is over; outside an agent, unset CAIRN_SESSION")]
    TurnOver,
    #[error("cannot reach or run the background engine: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Engine(#[from] cairn_operation::Error),
}
