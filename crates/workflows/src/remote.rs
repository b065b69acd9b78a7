//! What the runner asks of the engine for an item that another machine works on. All of it is
//! journalled, so its JSON must stay the same.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteAction {
    /// Has a worker run the item's steps on the request's files. The result is `Returned`.
    Send(Sending),
    /// Merges `work` into the request's folder, as one commit. `key` is the item's. The result is a
    /// `Landing`.
    Land { key: String, work: Work, message: String, is_checked: bool },
    /// Puts `work` into a new worktree. The result is an `OpenedWorktree`.
    Open { topic: String, work: Work, conflicts: Vec<String>, replaces: Option<String> },
    /// The result is the worktree's `Resolved` work.
    Read { worktree: String },
    /// Clears away what the list's items have needed.
    Finish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sending {
    pub item: RemoteItem,
    /// The item's place in its list. Items that are sent together are queued in that order.
    pub position: usize,
    /// For each item of the list, the worktree with an earlier attempt at it.
    pub builds_on: Vec<Option<String>>,
    /// The item's work is going to be checked before it lands.
    pub is_checked: bool,
}

/// All that a worker needs to run the steps of one item, given the same workflow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RemoteItem {
    pub workflow: String,
    /// The id of the step that has the list.
    pub step: String,
    /// The item's key, as in `work.todo[002]`.
    pub key: String,
    pub variables: Map<String, Value>,
}

/// A change that is in no working tree: the difference between the snapshots `base` and `tree`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    /// The commit that was checked out when `base` was taken.
    pub head: String,
    pub base: String,
    pub tree: String,
}

#[derive(Serialize, Deserialize)]
pub struct Returned {
    /// The results of the item's steps, which may be a failure.
    pub result: Value,
    pub work: Work,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    /// `recheck` is the result of the checks, if they were wanted.
    Landed { recheck: Value },
    /// The checks fail with this work, for this reason.
    Failed(String),
    /// `work` is the merge, with conflict markers in `paths`.
    Conflicts { work: Work, paths: Vec<String> },
}

#[derive(Serialize, Deserialize)]
pub struct Resolved {
    pub work: Work,
    /// The files that still have conflict markers.
    pub unresolved: Vec<String>,
}

impl RemoteItem {
    /// The item's id, or else its number.
    pub fn label(&self) -> &str {
        label_in(&self.key)
    }
}

/// The label in an item's key.
pub fn label_in(key: &str) -> &str {
    key.rsplit_once('[').map_or(key, |(_, label)| label.trim_end_matches(']'))
}
