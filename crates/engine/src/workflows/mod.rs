//! Which workflows there are, and what their steps do. The format and the order of steps are in
//! the `workflows` crate.

mod advice;
mod artifacts;
mod calls;
pub(crate) mod catalogue;
mod checks;
mod claims;
mod commands;
mod executor;
mod failures;
mod fixes;
mod merging;
mod prompting;
mod questions;
pub(crate) mod replay;
mod slash;
pub(crate) mod starting;
mod trial;
mod validation;

pub(crate) use calls::step_operation;
pub(crate) use executor::{drive, ending_of};
pub(crate) use validation::check_steps;
