//! The Context Builder and the Oracle. Internal to Cairn: no public API.
//!
//! The builder ranks the files for a task, and may let a model improve that selection, which is
//! called discovery. The Oracle puts a question and a package to each model of a roster, and keeps
//! the answers as a chat.

pub mod answer;
pub mod builder;
mod chat;
mod citations;
pub mod commands;
pub mod consult;
pub mod context_builder;
pub mod discovery;
pub mod explorer;
mod follow_up;
mod history;
mod opening;
pub mod oracle_send;
pub mod oracle_utils;
pub mod reply;
mod shortlist;
