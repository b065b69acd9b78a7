//! One session overseeing others, within what the user has granted.
//!
//! An [`Overseer`] reaches another session in two ways only: by a [`Link`] to it, or by a
//! [`Delegation`] that covers it, which users know as a scope. Each use starts from a [`Warrant`].
//! All of it is decided from stored records, and none from what any session has said.

mod audit;
mod delegation;
mod errand;
mod glance;
mod grant;
mod lanes;
mod link;
mod overseer;
mod ties;
mod updates;
mod usage;
mod waking;
mod warrant;

use serde::de::DeserializeOwned;

use crate::Result;
pub use audit::{Entry, Verdict};
pub use delegation::{Delegation, Source};
pub(crate) use errand::{Accounts, charge, scopes_behind};
pub use errand::{Backing, Cause, Errand};
pub use glance::{Glance, quoted};
pub use grant::{Capability, Coverage, Grant, Limits, Terms};
pub use link::Link;
pub(crate) use link::untie;
pub use overseer::Overseer;
pub use ties::Ties;
pub(crate) use updates::{note_end, note_question};
pub(crate) use usage::{Usage, reserve};
pub use waking::{Snooze, WakeSettings};
pub use warrant::{Basis, Need, Warrant};

/// The actor in the audit log, and the sender of messages, that is the user.
pub const THE_USER: &str = "the user";
/// Before its id, the sender of an overseer's messages.
pub const OVERSEER_VOICE: &str = "overseer";
/// The starter of the user's sessions.
pub const USER: &str = "user";

fn parse_all<T: DeserializeOwned>(rows: Vec<String>) -> Result<Vec<T>> {
    rows.iter().map(|it| Ok(serde_json::from_str(it)?)).collect()
}

fn parse_any<T: DeserializeOwned>(row: Option<String>) -> Result<Option<T>> {
    Ok(row.map(|it| serde_json::from_str(&it)).transpose()?)
}
