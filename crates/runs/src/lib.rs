//! Finds workflows and carries out their steps. Internal to Cairn: no public API.
//!
//! The `workflows` crate has the file format and decides the order of steps. This crate does what
//! each step asks for (`steps`), and journals the result, so that a run can resume after a crash.

pub mod batching;
pub mod catalogue;
pub mod claims;
pub mod operations;
mod ordering;
pub mod outcome;
mod preparing;
pub mod record;
pub mod remote;
pub mod runner;
pub mod serving;
mod slash;
mod steps;
mod tool_names;
mod validation;
