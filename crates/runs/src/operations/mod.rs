//! The operations on workflows, those that only their steps call, and the tools that start agents.

pub mod agent_manage;
pub mod agent_run;
pub mod editing;
pub mod evidence;
pub mod generate;
pub mod import;
pub mod learning;
pub mod managing;
pub mod project;
pub mod showing;
pub mod snapshots;
pub mod starting;
pub mod take_over;
