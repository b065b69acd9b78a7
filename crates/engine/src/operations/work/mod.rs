//! What the steps of `work` call: choosing its items, and settling them afterwards.

mod completing;
mod picking;
mod rechecking;
mod settling;

use serde::{Deserialize, Serialize};

pub(crate) use completing::Completion;
pub(crate) use picking::PickWork;
pub(crate) use settling::SettleWork;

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
