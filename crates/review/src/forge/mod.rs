//! Pull requests on GitHub, which Cairn reaches only through `gh` and git.

pub mod feedback;
mod gh;
mod inline;
pub mod posting;
pub mod preparing;
pub mod publishing;
pub(crate) mod pull_request;
pub(crate) mod review_state;
mod threads;
