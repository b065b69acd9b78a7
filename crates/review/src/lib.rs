//! Reviews, the work on their todos, and the lessons from both. Internal to Cairn: no public API.
//!
//! These are the operations that the workflows `review` and `work` call, and the tools `todos` and
//! `lessons`. The `knowledge` crate has the formats of their files.

pub mod forge;
pub mod lessons;
pub mod review;
pub mod todos;
pub mod work;
