//! The operations that the steps of `work` call: choosing its items, and settling them afterwards.

pub(crate) mod claims;
pub mod completing;
pub mod picking;
mod rechecking;
pub mod settling;
pub mod taking_up;
