//! Runs sessions in the background engine. Internal to Cairn: no public API.
//!
//! One process for each data folder is the host. It takes sessions' turns (`sessions`), runs their
//! commands in a sandbox (`commands`), and makes and merges their worktrees (`worktrees`). It knows
//! workflows and todos only through the functions in `hooks`.

pub mod callers;
pub mod checks;
pub mod commands;
pub mod commit_message;
mod expiry;
pub mod hooks;
pub mod operations;
mod recovery;
pub mod servers;
pub mod sessions;
pub mod snapshots;
pub mod startup;
pub mod state;
pub mod worktrees;
