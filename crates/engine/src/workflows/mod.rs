//! Which workflows there are, and what their steps do. The format and the order of steps are in
//! the `workflows` crate.

mod advice;
mod artifacts;
mod calls;
pub(crate) mod catalogue;
mod checks;
pub(crate) mod claims;
mod commands;
pub(crate) mod executor;
mod failures;
mod fixes;
mod merging;
mod prompting;
mod questions;
pub(crate) mod runner;
mod slash;
pub(crate) mod starting;
mod tool_names;
mod trial;
pub(crate) mod validation;
