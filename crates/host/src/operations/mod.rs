//! The operations on sessions, oversight, worktrees and rules, and the tools that only sessions have.

pub mod ask_user;
pub mod manage_worktree;
pub mod oversight;
pub mod rules;
pub mod sessions;
pub mod shell;
pub mod skill;
pub mod web_fetch;
pub mod web_search;
