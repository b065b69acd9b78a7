//! What every operation is built on. Internal to Cairn: no public API.
//!
//! An [`Operation`] is a typed request with a typed reply. One that is also a [`Tool`] takes JSON
//! from a model and answers it in text.
//!
//! A frontend makes a [`Connection`] for whoever it serves, and runs operations through a [`Call`].
//! The call checks the caller's authority, and gives the operation a [`CallContext`]. A call that
//! needs sessions is relayed to the one process that runs them, and is checked there. Only the
//! engine's own work skips the check, through [`Call::trusted_context`].
//!
//! The modules are what several features share: the config, a caller's selection, the journal of
//! file changes, and lessons. This crate knows no operation by its type. It gets them as a
//! [`Registry`], and reaches running sessions only through [`SessionHost`].

pub mod arguments;
mod authority;
pub mod call;
mod client_limits;
pub mod clock;
pub mod config;
pub mod contexts;
pub mod entries;
mod environment;
mod error;
pub mod export;
pub mod folders;
pub mod home;
pub mod ids;
pub mod images;
pub mod journal;
pub mod knowledge;
pub mod logging;
pub mod notes;
mod reach;
pub mod replay;
pub mod reply;
pub mod results;
pub mod roles;
pub mod rules;
pub mod run_journal;
pub mod schema;
pub mod seen;
mod slots;
pub mod spending;
pub mod workspace;

pub use authority::{Audience, Authority, Caller};
pub use call::{
    Call, CallContext, Connection,
    engine::Engine,
    operation::{Effect, Hosted, Operation, ReplyForm, Tool, ToolFailure},
    registry::{OperationEntry, Registry, ToolEntry, ToolOutput},
    relay::{Relay, SESSION_VARIABLE},
    session_host::SessionHost,
};
pub use client_limits::ClientLimits;
pub use environment::Environment;
pub use error::{Error, Result};
pub use reach::Reach;
pub use reply::TextReply;
