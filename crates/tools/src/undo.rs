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
    /// `None` for the newest change here that still stands.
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
        let (here, store) = (cx.start()?, cx.store()?);
        let turn = cx.connection.engine.lock_edits()?;
        let change = store.read(|it| self.find(it, &here))?;
        let (id, mut steps) = (change.id, store.read(|it| it.steps(change.id))?);
        if change.state == ChangeState::Pending {
            // It was cut off, so only the steps whose start is no longer there have run.
            steps.truncate(steps.iter().take_while(|step| step.obstacle().is_some()).count());
        }
        let mut parts = store.read(|it| it.parts_of(id))?;
        parts.retain(|it| it.state == ChangeState::Done);
        for part in &parts {
            steps.extend(store.read(|it| it.steps(part.id))?);
        }
        let summaries = [&change].into_iter().chain(&parts).map(|it| it.details.summary.as_str());
        let summaries = summaries.collect::<Vec<_>>().join("; ");
        let summary = match steps.is_empty() {
            true => format!("Change {id} was cut off before it touched anything"),
            false => format!("Undid change {id}: {summaries}"),
        };
        let steps = steps.iter().rev().map(Step::inverse).collect();
        let plan =
            Plan { steps, reply: Changed::saying(summary), undoes: Some(id), ..Plan::default() };
        let roots = Roots::open(&change.details.roots).map_or(here, |roots| cx.confine(roots));
        let mut reply =
            commit_change(cx, &turn, &roots, plan, None).map_err(|error| match error {
                Error::Repo(cairn_repo::Error::Edit(EditError::Changed(path))) => {
                    Error::ChangedSince { id, path }
                }
                other => other,
            })?;
        reply.mention(store.write(|it| mark_undone(it, change)));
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
            cx.store()?.read(|it| it.changes(self.count, |change| is_in(change, &here)))?;
        let listed = |Change { id, state, details }| ListedChange {
            id,
            state: state.name(),
            summary: details.summary,
            caller: details.caller,
            made_at: details.made_at,
            age: ago(details.made_at),
        };
        Ok(changes.into_iter().map(listed).collect())
    }
}

impl Undo {
    fn find(&self, it: &Transaction, here: &Roots) -> Result<Change> {
        let Some(id) = self.id else {
            let stands = |change: &Change| {
                change.state != ChangeState::Undone
                    && change.details.undoes.is_none()
                    && is_in(change, here)
            };
            let newest = it.changes(1, stands)?.pop().ok_or(Error::NothingToUndo)?;
            let whole = newest.details.part_of.map(|id| it.change(id)).transpose()?.flatten();
            return Ok(whole.filter(stands).unwrap_or(newest));
        };
        match it.change(id)?.ok_or(Error::NoChange(id))? {
            Change { state: ChangeState::Undone, .. } => Err(Error::AlreadyUndone(id)),
            change => Ok(change),
        }
    }
}

/// Undoing an undo makes the change before it stand again, and so on down.
fn mark_undone(it: &Transaction, change: Change) -> Result<()> {
    let mut next = Some(change);
    for state in [ChangeState::Undone, ChangeState::Done].into_iter().cycle() {
        let Some(change) = next else { break };
        it.set_change_state(change.id, state)?;
        it.parts_of(change.id)?.iter().try_for_each(|part| it.set_change_state(part.id, state))?;
        next = change.details.undoes.map(|id| it.change(id)).transpose()?.flatten();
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
