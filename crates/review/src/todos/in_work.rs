//! The todos that a run is at work on, or whose finished work waits for its merge.

use std::{collections::BTreeMap, fmt};

use cairn_host::worktrees::{history::forget_undone_merges, project_worktrees};
use cairn_knowledge::{KnowledgeBase, Status, Todo};
use cairn_operation::{CallContext, Error, Result};
use cairn_sessions::{Session, SessionId};
use serde::Serialize;

use crate::work::claims::claim_of_todo;

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InWork {
    Session(SessionId),
    Worktree(String),
}

/// By the todos' ids.
pub(super) fn in_work(
    cx: &CallContext,
    base: &KnowledgeBase,
    todos: &[&Todo],
) -> Result<BTreeMap<String, InWork>> {
    let ready: Vec<&String> =
        todos.iter().filter(|it| it.status == Status::Ready).map(|it| &it.id).collect();
    let mut found = BTreeMap::new();
    // Listing todos works without the store.
    let (Ok(store), false) = (cx.store(), ready.is_empty()) else { return Ok(found) };
    store.read(|tx| {
        for id in &ready {
            let Some(claimant) = tx.claimant(&claim_of_todo(base, id))? else { continue };
            let Session { id: session, status, .. } = Session::load(tx, &claimant)?;
            if matches!(
                status,
                cairn_sessions::Status::Running | cairn_sessions::Status::WaitingForInput
            ) {
                found.insert((*id).clone(), InWork::Session(session));
            }
        }
        Ok::<_, Error>(())
    })?;
    for mut worktree in project_worktrees(cx)? {
        forget_undone_merges(cx, &mut worktree)?;
        for done in worktree.completes.iter().filter(|it| it.base == base.folder()) {
            if ready.contains(&&done.item.id) {
                found.insert(done.item.id.clone(), InWork::Worktree(worktree.name.clone()));
            }
        }
    }
    Ok(found)
}

/// A decision would be overtaken by the fix, which completes the todo when it lands.
pub(super) fn check_not_in_work(
    cx: &CallContext,
    base: &KnowledgeBase,
    todos: &[&Todo],
) -> Result<()> {
    let Some((id, work)) = in_work(cx, base, todos)?.pop_first() else { return Ok(()) };
    let remedy = match &work {
        InWork::Session(_) => "stop that session first",
        InWork::Worktree(_) => "merge or remove that worktree first",
    };
    Err(Error::Refused(format!("{id} {work}; {remedy}")))
}

impl fmt::Display for InWork {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session(id) => write!(out, "is in work, in session {id}"),
            Self::Worktree(name) => write!(out, "waits for the merge of {name}"),
        }
    }
}
