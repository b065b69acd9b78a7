//! Joins the features into one program. Internal to Cairn: no public API.
//!
//! [`OPERATIONS`] lists every operation that can be called by its name, and [`HOOKS`] gives sessions
//! what they need from the features above them. The operations on Cairn's own set-up are here too.

pub mod doctor;
pub mod forms;
mod list;
mod reference;
pub mod settings;
pub mod setup;
pub mod tokens;
pub mod trust;

pub use list::{HOOKS, OPERATIONS};
pub use reference::tool_reference;
