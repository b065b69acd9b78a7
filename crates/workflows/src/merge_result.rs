//! How an action that brings back a worktree's work has ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It is journalled, and a workflow's templates read its fields, so its JSON must stay the same.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum MergeResult {
    /// The work is merged, or the user has refused that.
    Settled {
        merged: bool,
        /// The files that have conflict markers in the user's checkout.
        #[serde(skip_serializing_if = "Option::is_none")]
        conflicts: Option<Vec<String>>,
        #[serde(flatten)]
        applied: Option<AppliedMerge>,
    },
    /// These files have conflicts, which an agent is to resolve in the worktree.
    Unresolved { unresolved: Vec<String> },
    /// The worktree has all that its target had in the snapshot `tree`.
    CaughtUp { tree: String },
    /// The target has changed since the worktree caught up.
    Behind { is_behind: bool },
}

#[derive(Serialize, Deserialize)]
pub struct AppliedMerge {
    pub left_out: Vec<String>,
    pub change_id: Option<i64>,
}

impl MergeResult {
    /// For a merge that has written nothing.
    pub fn settled(merged: bool) -> Self {
        Self::Settled { merged, conflicts: None, applied: None }
    }

    pub fn is_merged(&self) -> bool {
        matches!(self, Self::Settled { merged: true, .. })
    }
}

impl From<MergeResult> for Value {
    fn from(result: MergeResult) -> Self {
        serde_json::to_value(result).expect("its keys are strings")
    }
}
