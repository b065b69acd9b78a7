//! The background engine's HTTP server with the web UI, and the way to it. Internal to Cairn: no
//! public API.
//!
//! There is one engine for each data folder. It holds a lock there for as long as it lives, and
//! leaves a card with its port and the user's token. A [`Client`] reads the card, or starts an
//! engine if nobody holds the lock.

mod activity;
mod client;
mod info;
mod platform;
mod server;
mod ui;

use std::io;

pub use client::{BACKGROUND_ARGUMENTS, Client, SessionClient};
pub use info::{DaemonDir, DaemonInfo};
pub use platform::detach;
pub use server::Server;
pub use ui::Invitation;

/// Takes a relayed call.
const CALL: &str = "/call";
const INVITE: &str = "/invite";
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
    NotInvited(String),
    #[error("this runs as a session whose turn is over; outside an agent, unset CAIRN_SESSION")]
    TurnOver,
    #[error("cannot reach or run the background engine: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Engine(#[from] cairn_operation::Error),
}
