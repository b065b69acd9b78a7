//! What the `manage_worktree` tool answers.

use std::{fmt, path::PathBuf};

use cairn_operation::{TextReply, clock::ago, journal::Changed, reply::Summary};
use cairn_sessions::{SessionId, Status};
use serde::{Deserialize, Serialize};

use crate::worktrees::{merge::Applied, preview::Preview};

pub type WorktreeReply = TextReply<WorktreeData>;

/// A variant is told from those after it by a field that only it has.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum WorktreeData {
    List {
        worktrees: Vec<WorktreeStatus>,
    },
    Status(Box<WorktreeStatus>),
    Preview(Preview),
    /// A client has asked for a merge, which only the user can approve.
    Requested {
        status: Status,
        preview: Preview,
    },
    Merged(Applied),
    Summary(Summary),
    Aborted(Changed),
}

#[derive(Serialize, Deserialize)]
pub struct WorktreeStatus {
    /// The overseer that has left it for the user to clean up.
    pub released_by: Option<String>,
    pub name: String,
    pub path: PathBuf,
    pub branch: String,
    pub bytes: u64,
    pub created_at: i64,
    pub state: String,
    /// `None` if the merge cannot be worked out.
    pub unmerged_files: Option<usize>,
    /// What would be lost with the worktree.
    #[serde(skip)]
    pub unmerged: Vec<String>,
    pub conflicts: Vec<String>,
    pub running_sessions: Vec<SessionId>,
    pub requested_by: Option<String>,
}

impl From<Summary> for WorktreeData {
    fn from(summary: Summary) -> Self {
        Self::Summary(summary)
    }
}

impl fmt::Display for WorktreeStatus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, state, branch, .. } = self;
        writeln!(out, "{name}: {state}\n  {}", self.path.display())?;
        writeln!(
            out,
            "  branch {branch}, {:.1} MB, made {}",
            self.bytes as f64 / 1e6,
            ago(self.created_at)
        )?;
        for id in &self.running_sessions {
            writeln!(out, "  session {id} is at work in it")?;
        }
        if let Some(caller) = &self.requested_by {
            writeln!(out, "  {caller} asks for it to be merged")?;
        }
        if let Some(id) = &self.released_by {
            writeln!(out, "  overseer {id} has left it for you to clean up")?;
        }
        Ok(())
    }
}
