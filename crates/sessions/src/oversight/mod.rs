//! One session overseeing others, within what the user has granted.
//!
//! An [`Overseer`] reaches another session in two ways only: by a [`Link`] to it, or by a
//! [`Delegation`] that covers it, which users know as a scope. Each use starts from an
//! [`Authorization`], which is decided from stored records and never from what a session has said.

mod audit;
mod authorization;
mod delegation;
mod grant;
mod lanes;
mod link;
mod overseer;
mod overview;
mod request;
mod summary;
mod updates;
mod usage;
mod waking;

use serde::de::DeserializeOwned;

use crate::Result;
pub use audit::{Entry, Verdict};
pub use authorization::{Authorization, Basis, Need};
pub use delegation::{Delegation, Source};
pub use grant::{Capability, Coverage, Grant, Limits, Terms};
pub use link::Link;
pub(crate) use link::end_oversight_of;
pub use overseer::Overseer;
pub use overview::OversightSummary;
pub(crate) use request::{Accounts, charge, scopes_behind};
pub use request::{Backing, Cause, OverseerRequest};
pub use summary::{StatusSummary, quoted};
pub(crate) use updates::{note_end, note_question};
pub(crate) use usage::{Usage, reserve};
pub use waking::{Snooze, WakeSettings};

/// The actor in the audit log, and the sender of messages, that is the user.
pub const THE_USER: &str = "the user";
/// The sender of an overseer's messages, followed by its id.
pub const OVERSEER_SENDER: &str = "overseer";
/// The starter of the user's sessions.
pub const USER: &str = "user";

fn parse_all<T: DeserializeOwned>(rows: Vec<String>) -> Result<Vec<T>> {
    rows.iter().map(|it| Ok(serde_json::from_str(it)?)).collect()
}

fn parse_any<T: DeserializeOwned>(row: Option<String>) -> Result<Option<T>> {
    Ok(row.map(|it| serde_json::from_str(&it)).transpose()?)
}
