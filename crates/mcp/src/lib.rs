//! The MCP server, and its entry in clients' settings. Internal to Cairn: no public API.
//!
//! A [`Server`] offers the engine's tools over standard input and output, or over HTTP. It knows
//! the protocol and who is calling, and nothing about what any tool does.

mod consent;
mod handler;
pub mod hooks;
mod http;
pub mod install;
mod limits;
mod platform;
mod prompts;
mod stdio;
mod tool_call;

use std::{io, sync::Arc, time::Duration};

use cairn_operation::{Caller, Engine, Reach};
use cairn_repo::{Cancellation, Roots};

pub use http::Listener;

/// Room for the largest file that can be edited, with its escapes.
const MAX_MESSAGE_BYTES: usize = 80 << 20;
/// Time for cancelled calls to end the programs that they started.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

type Request = rmcp::service::RequestContext<rmcp::RoleServer>;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot serve: {0}")]
    Io(#[from] io::Error),
    #[error("the client did not open with MCP's handshake: {0}")]
    Handshake(String),
    #[error(transparent)]
    Engine(#[from] cairn_operation::Error),
}

#[derive(Clone)]
pub struct Server {
    pub engine: Arc<Engine>,
    /// The roots. `None` takes the client's own, or waits until the client binds some.
    pub start: Option<Roots>,
    pub reach: Reach,
    pub is_read_only: bool,
    /// The size of a reply, in place of what the client is known to take.
    pub reply_bytes: Option<usize>,
    /// The connection and the caller to act as, for an outside agent that does discovery.
    pub discovery: Option<(String, Caller)>,
    /// Cancels all of the server's calls.
    pub cancellation: Cancellation,
}

/// Why a server stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Closed,
    Interrupted,
}

impl Server {
    /// Serves until `serving` ends or a signal comes. After that no file can be changed, so the
    /// process is free to exit.
    fn run(&self, serving: impl Future<Output = Result<()>>) -> Result<End> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let end = runtime.block_on(async {
            tokio::select! {
                biased;
                Ok(()) = tokio::signal::ctrl_c() => Ok(End::Interrupted),
                () = platform::terminated() => Ok(End::Closed),
                outcome = serving => outcome.map(|()| End::Closed),
            }
        });
        self.cancellation.cancel();
        runtime.shutdown_timeout(GRACE_PERIOD);
        std::mem::forget(self.engine.hold_edits());
        end
    }
}
