//! The names under which a run claims a todo or a plan, so that no other run takes it.

use std::path::PathBuf;

use cairn_host::worktrees::completion::Item;
use cairn_knowledge::KnowledgeBase;

pub(super) fn claim_of(base: &KnowledgeBase, item: &Item) -> PathBuf {
    if item.is_plan {
        base.folder().join(format!("{}#work", item.path))
    } else {
        claim_of_todo(base, &item.id)
    }
}

/// A todo's file changes its name, so it is claimed by its id.
pub(crate) fn claim_of_todo(base: &KnowledgeBase, id: &str) -> PathBuf {
    base.folder().join(format!("todos/{id}"))
}
