//! A todo or a plan whose work is done in a worktree, and which is complete once that is merged.

use std::path::PathBuf;

use cairn_knowledge::{Draft, KnowledgeBase, Todos, markdown};
use cairn_operation::config::checks::Checks;
use cairn_sessions::SessionId;
use serde::{Deserialize, Serialize};

/// A todo or a plan. It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: String,
    pub path: String,
    pub title: String,
    pub is_plan: bool,
    /// The item's text, without secrets.
    pub content: String,
    /// The checkboxes that are not ticked.
    pub boxes: Vec<String>,
    pub depends_on: Vec<String>,
}

/// It is stored with a worktree, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Completion {
    pub item: Item,
    pub base: PathBuf,
    /// The session of the run that did the work.
    pub session: Option<SessionId>,
    /// Identifies the run in the work log's entry.
    pub mark: String,
    pub is_verified: bool,
    pub evidence: String,
    pub resolution: String,
    pub ticks: Vec<String>,
    pub lesson: Draft,
    pub checks: Checks,
    /// The snapshots on which the checks have passed.
    pub checked: Vec<String>,
}

impl Completion {
    pub fn is_of(&self, base: &KnowledgeBase, item: &Item) -> bool {
        self.base == base.folder()
            && self.item.id == item.id
            && (!item.is_plan || self.item.path == item.path)
    }

    pub fn is_recorded(&self, base: &KnowledgeBase) -> bool {
        let todos = Todos::read(base);
        let done = todos
            .with_id(&self.item.id)
            .iter()
            .find(|it| it.path.contains("-complete"))
            .map(|it| &it.path);
        let path = if self.item.is_plan { Some(&self.item.path) } else { done };
        path.and_then(|it| base.read(it).ok()).is_some_and(|it| it.contains(&self.mark))
    }

    /// Call this when the checks may have passed because of a file that the merge has left behind.
    pub(crate) fn distrust_checks(&mut self) {
        self.checked.clear();
    }

    pub fn is_logged_in(plan: &str) -> bool {
        markdown::section(plan, &["Work Log"]).is_some_and(|it| it.contains(" - Completed"))
    }

    pub fn action(&self) -> String {
        format!(
            "{} ({})",
            if self.is_verified { "Completed" } else { "Completed, unverified" },
            self.mark
        )
    }
}
