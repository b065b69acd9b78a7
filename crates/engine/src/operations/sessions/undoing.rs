//! Takes back what changed in a session's turns, whatever changed it, and keeps what came later.

use cairn_repo::Roots;
use serde::{Deserialize, Serialize};

use crate::{
    Authority, Error, Operation, Result, Scope,
    journal::{Changed, Plan},
    notes::{counted, some_of},
};

#[derive(Serialize, Deserialize)]
pub struct UndoSession {
    pub id: String,
    pub only_last_turn: bool,
    /// Go on even if others' work may be among the changes.
    pub is_confirmed: bool,
}

impl Operation for UndoSession {
    const NAME: &'static str = "undo --session";
    const DESCRIPTION: &'static str = "Takes back all that changed during a session's turns.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Changed;

    fn run(self, scope: &Scope) -> Result<Changed> {
        let (sessions, store, session) =
            (scope.sessions()?, scope.store()?, scope.reach_session(&self.id)?);
        let id = &session.id;
        if let Some(busy) =
            sessions.family(&session)?.into_iter().find(|it| sessions.run_of(&it.id).is_some())
        {
            return Err(cairn_sessions::Error::Busy(busy.id).into());
        }
        let editing = scope.connection.engine.turn_to_edit()?;
        let mut turns = store.read(|it| it.standing_turns(&session.lineage()))?;
        turns.retain(|it| it.folder.exists());
        let nothing =
            || Error::Refused(format!("session {id} has changed nothing that can be undone"));
        // What a child did in a worktree of its own counts here only once it has been merged.
        let newest = turns.iter().find(|it| it.session == *id).ok_or_else(nothing)?.clone();
        turns.retain(|it| {
            it.folder == newest.folder && (!self.only_last_turn || it.id >= newest.id)
        });
        let roots = Roots::open(&[&newest.folder])?;
        let checkout = scope.checkout(&roots)?;
        let now = checkout.snapshot()?.tree;
        // Undoing a turn undoes the children's turns that lay within it.
        let outermost: Vec<_> = turns
            .iter()
            .filter(|it| turns.iter().all(|outer| Some(outer.id) != it.inside))
            .collect();
        let mut tree = now.clone();
        for turn in &outermost {
            let merged =
                checkout.merge(turn.after.as_ref().unwrap_or(&tree), &tree, &turn.before)?;
            if !merged.conflicts.is_empty() {
                return Err(Error::Refused(format!(
                    "cannot undo session {id}: the same lines of {} have changed since, so nothing was touched",
                    some_of(&merged.conflicts)
                )));
            }
            tree = merged.tree;
        }
        let changes = checkout.changes(&now, &tree)?;
        let paths: Vec<_> = changes.iter().map(|it| &it.path).collect();
        let steps = checkout.plan_restoring(&tree, &changes)?;
        if steps.is_empty() {
            return Err(nothing());
        } else if !self.is_confirmed
            && outermost.iter().any(|it| it.is_doubtful || it.after.is_none())
        {
            return Err(Error::NeedsUser(format!(
                "a turn of session {id} was cut off or shared its folder, so others' work may be among its changes: {}; `cairn undo --session {id} --yes` undoes them all",
                some_of(&paths)
            )));
        }
        let reply = Changed::saying(format!(
            "Undid session {id} in {}: {}",
            counted(paths.len(), "file"),
            some_of(&paths)
        ));
        let mut changed =
            scope.commit(&editing, &roots, Plan { steps, reply, ..Plan::default() }, None)?;
        let change = changed.change_id.unwrap_or_default();
        changed.mention(store.write(|it| {
            Ok(turns.iter().try_for_each(|turn| it.mark_turn_undone(turn.id, change))?)
        }));
        let text = format!(
            "The user has undone your changes to {}. Read those files again before you rely on them.",
            some_of(&paths)
        );
        changed.mention(sessions.inform(id, text).map_err(Error::from));
        Ok(changed)
    }
}
