//! The operations on files: reading, searching, editing, git, selections and undo. Internal to
//! Cairn: no public API.
//!
//! Each tool has a module. None of them uses a model or knows of sessions.

pub mod apply_edits;
pub mod bind_context;
pub mod code_structure;
pub mod commands;
pub mod file_actions;
pub mod file_search;
pub mod file_tree;
pub mod git;
pub mod hints;
mod line_diff;
pub mod matches;
pub mod overview;
pub mod prompt;
mod reach;
pub mod read_file;
pub mod selection;
pub mod syntax;
pub mod undo;
pub mod workspace_context;
mod writing;
