//! What the steps of `work` call: choosing its items, and settling them afterwards.

pub(crate) mod completing;
pub(crate) mod picking;
mod rechecking;
pub(crate) mod settling;

use serde::{Deserialize, Serialize};

/// A todo or a plan. It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Item {
    id: String,
    path: String,
    title: String,
    is_plan: bool,
    /// Without its secrets.
    content: String,
    /// Those that are not ticked.
    boxes: Vec<String>,
    depends_on: Vec<String>,
}
