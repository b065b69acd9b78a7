//! Providers' APIs, behind one trait. Internal to Cairn: no public API.
//!
//! A [`Model`] takes a conversation and streams one [`Response`], which always says how it ended.
//! [`Remote`] is a model at a [`Provider`]. Calls block, so that callers need no async runtime.
//!
//! `wire` has one module for each API's requests and events. `remote` has what they share: retries,
//! the bounds on a stream, and the rules for sending a model's reasoning back to it.

mod catalogue;
mod conversation;
mod effort;
mod failure;
mod fetch;
mod images;
mod key;
mod listing;
mod network;
mod price;
mod provider;
mod provider_errors;
mod remote;
mod wire;

pub use catalogue::{ProviderPreset, known_price, known_window, predefined};
pub use conversation::{
    End, Event, Message, Model, Reply, Request, Response, ToolCall, ToolResult, ToolSpec, Usage,
};
pub use effort::Effort;
pub use failure::{Failure, is_usage_limit};
pub use fetch::{Address, Fetched};
pub use images::{
    IMAGE_SCHEME, IMAGE_TOKENS, Image, ImageStore, MAX_IMAGE_FILE_BYTES, ends_with_image,
    has_image_extension, image_ids, is_image_line,
};
pub use key::{Credential, ExpiringKey, Key};
pub use listing::ListedModel;
pub use network::http_client;
pub use price::Price;
pub use provider::{Api, Provider};
pub use remote::Remote;
