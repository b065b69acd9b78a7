//! Providers' APIs, behind one trait. Internal to Cairn: no public API.
//!
//! A [`Model`] takes a conversation and streams one [`Response`], which always says how it ended.
//! [`Remote`] is a model at a [`Provider`]. Calls block, so that callers need no async runtime.

mod catalogue;
mod conversation;
mod failure;
mod fetch;
mod listing;
mod network;
mod provider;
mod provider_errors;
mod remote;

pub use catalogue::{ProviderPreset, known_window, predefined};
pub use conversation::{
    End, Event, Message, Model, Reply, Request, Response, ToolCall, ToolResult, ToolSpec, Usage,
};
pub use failure::{Failure, is_usage_limit};
pub use fetch::{Address, Fetched};
pub use listing::ListedModel;
pub use provider::{Api, Key, Provider};
pub use remote::{Effort, Remote};
