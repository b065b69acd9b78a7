//! What a session does in a turn. Its log and its lifecycle are in the `sessions` crate.

pub mod access;
pub mod active;
pub mod agent_files;
mod agent_tools;
pub mod describe;
mod instructions;
pub mod messages;
mod permissions;
pub mod questions;
pub mod request;
pub(crate) mod skills;
pub mod step_limits;
mod tool_offer;
pub mod turn;
pub(crate) mod waker;
pub mod watch;
pub mod write_history;
