//! Taking changes back. An undo is a change too, so it can be undone in turn.

use std::path::PathBuf;

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    clock::ago,
    journal::{Changed, Plan, commit_change},
};
use cairn_repo::{EditError, Roots, Step};
use cairn_store::{Change, ChangeState, Transaction};
use serde::{Deserialize, Serialize};

/// Takes back a change, unless its files have changed since.
#[derive(Deserialize)]
pub struct Undo {
    /// `None` for the newest change here that is not undone.
    pub id: Option<i64>,
}

/// Lists the newest changes here.
pub struct ListChanges {
    pub count: usize,
}

#[derive(Serialize)]
pub struct ListedChange {
    pub id: i64,
    pub state: &'static str,
    pub summary: String,
    pub caller: String,
    /// In seconds since 1970.
    made_at: i64,
    #[serde(skip)]
    pub age: String,
}

impl Operation for Undo {
    const NAME: &'static str = "undo";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let here = cx.start()?;
        let store = cx.store()?;
        let edit_lock = cx.connection.engine.lock_edits()?;
        let change = store.read(|tx| self.find(tx, &here))?;
        let id = change.id;
        let mut steps = store.read(|tx| tx.steps(id))?;
        if change.state == ChangeState::Pending {
            // The change was cut off, so only the steps whose start is no longer there have run.
            steps.truncate(steps.iter().take_while(|step| step.obstacle().is_some()).count());
        }
        let mut parts = store.read(|tx| tx.parts_of(id))?;
        parts.retain(|it| it.state == ChangeState::Done);
        for part in &parts {
            steps.extend(store.read(|tx| tx.steps(part.id))?);
        }
        let summaries = [&change].into_iter().chain(&parts).map(|it| it.details.summary.as_str());
        let summaries = summaries.collect::<Vec<_>>().join("; ");
        let summary = if steps.is_empty() {
            format!("Change {id} was cut off before it touched anything")
        } else {
            format!("Undid change {id}: {summaries}")
        };
        let steps = steps.iter().rev().map(Step::inverse).collect();
        let plan =
            Plan { steps, reply: Changed::saying(summary), undoes: Some(id), ..Plan::default() };
        let roots = Roots::open(&change.details.roots).map_or(here, |roots| cx.confine(roots));
        let mut reply =
            commit_change(cx, &edit_lock, &roots, plan, None).map_err(|error| match error {
                Error::Repo(cairn_repo::Error::Edit(EditError::Changed(path))) => {
                    Error::ChangedSince { id, path }
                }
                other => other,
            })?;
        reply.mention(store.write(|tx| mark_undone(tx, change)));
        Ok(reply)
    }
}

impl Operation for ListChanges {
    const NAME: &'static str = "undo --list";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<ListedChange>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let here = cx.start()?;
        let changes =
            cx.store()?.read(|tx| tx.changes(self.count, |change| is_in(change, &here)))?;
        let summarize = |Change { id, state, details }| ListedChange {
            id,
            state: state.name(),
            summary: details.summary,
            caller: details.caller,
            made_at: details.made_at,
            age: ago(details.made_at),
        };
        Ok(changes.into_iter().map(summarize).collect())
    }
}

impl Undo {
    fn find(&self, tx: &Transaction, here: &Roots) -> Result<Change> {
        let Some(id) = self.id else {
            let is_undoable = |change: &Change| {
                change.state != ChangeState::Undone
                    && change.details.undoes.is_none()
                    && is_in(change, here)
            };
            let newest = tx.changes(1, is_undoable)?.pop().ok_or(Error::NothingToUndo)?;
            let whole = newest.details.part_of.map(|id| tx.change(id)).transpose()?.flatten();
            return Ok(whole.filter(is_undoable).unwrap_or(newest));
        };
        match tx.change(id)?.ok_or(Error::NoChange(id))? {
            Change { state: ChangeState::Undone, .. } => Err(Error::AlreadyUndone(id)),
            change => Ok(change),
        }
    }
}

/// Undoing an undo makes the change before it stand again, and so on down.
fn mark_undone(tx: &Transaction, change: Change) -> Result<()> {
    let mut next = Some(change);
    for state in [ChangeState::Undone, ChangeState::Done].into_iter().cycle() {
        let Some(change) = next else { break };
        tx.set_change_state(change.id, state)?;
        for part in tx.parts_of(change.id)? {
            tx.set_change_state(part.id, state)?;
        }
        next = change.details.undoes.map(|id| tx.change(id)).transpose()?.flatten();
    }
    Ok(())
}

/// From the top of a repository, changes made in its folders count too. From a home folder they
/// do not, or a stray `cairn undo` there would reach into any project.
fn is_in(change: &Change, here: &Roots) -> bool {
    let is_here = |root: &PathBuf| {
        here.folders().any(|folder| {
            folder.starts_with(root) || root.starts_with(folder) && folder.join(".git").exists()
        })
    };
    change.details.roots.iter().any(is_here)
}
