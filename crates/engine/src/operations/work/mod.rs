//! What the steps of `work` call: choosing its items, and settling them afterwards.

pub(crate) mod completing;
pub(crate) mod picking;
mod rechecking;
pub(crate) mod settling;
