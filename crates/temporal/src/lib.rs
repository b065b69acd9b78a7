//! Runs the items of a workflow's list on other machines. Internal to Cairn: no public API.
//!
//! Git moves everything that has content: an item is one ref on the remote, which the run points at
//! a request and a worker moves to its result. Temporal queues the items, notices dead workers and
//! carries progress. `dispatch` is the side of the user's run, and `worker` the other.

#![cfg(feature = "sdk")]

pub mod budget;
mod definitions;
mod dispatch;
pub mod doctor;
mod endpoints;
mod protocol;
mod server;
pub mod worker;

pub use dispatch::TemporalDispatcher;
pub use protocol::{Receipt, Ticket};
