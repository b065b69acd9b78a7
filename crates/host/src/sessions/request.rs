//! What a new session is to be, and where it is to work.

use cairn_sessions::Role;
use serde::{Deserialize, Serialize};

use crate::worktrees::NewWorktree;

/// Starts a session.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartSession {
    pub task: String,
    pub role: Role,
    /// Overrides the role's model.
    pub model: Option<String>,
    pub name: Option<String>,
    pub place: Placement,
    pub max_tokens: Option<usize>,
    /// The session starts in overseer mode.
    pub oversees: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// Where the caller works.
    #[default]
    Here,
    Worktree(String),
    NewWorktree(NewWorktree),
}
