//! What a session does in a turn. Its log and its lifecycle are in the `sessions` crate.

pub(crate) mod access;
pub(crate) mod active;
pub(crate) mod agent_files;
mod agent_tools;
mod compaction;
mod instructions;
mod listening;
pub(crate) mod messages;
pub(crate) mod past;
mod permits;
pub(crate) mod questions;
pub(crate) mod request;
pub(crate) mod step_limits;
pub(crate) mod turn;
pub(crate) mod waker;
pub(crate) mod watch;
pub(crate) mod words;
