//! Takes back what changed in a session's turns, whatever changed it, and keeps what came later.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use cairn_repo::{FileChange, Roots};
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
        // The folder may have become a repository since.
        let checkout = Some(scope.checkout(&roots)?)
            .filter(|it| it.has(&newest.before))
            .map_or_else(|| scope.shadow(&roots), Ok)?;
        turns.retain(|it| checkout.has(&it.before));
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
        let mut unseen: BTreeSet<PathBuf> = BTreeSet::new();
        outermost.iter().try_for_each(|it| {
            serde_json::from_str(&it.unseen).map(|paths: Vec<PathBuf>| unseen.extend(paths))
        })?;
        let mut changes = checkout.changes(&now, &tree)?;
        // It was there all along, and only out of git's sight.
        changes.retain(|it| {
            !it.is_removal()
                || !Path::new(it.path.as_str()).ancestors().any(|it| unseen.contains(it))
        });
        let vanished: Vec<_> = unseen
            .iter()
            .filter(|it| newest.folder.join(it).symlink_metadata().is_err())
            .map(|it| it.display())
            .collect();
        let doubt = match outermost.iter().any(|it| it.is_doubtful || it.after.is_none()) {
            true => Some(
                "a turn was cut off or shared its folder, so others' work may be among the changes"
                    .to_owned(),
            ),
            false if vanished.is_empty() || !changes.iter().any(FileChange::is_removal) => None,
            false => Some(format!(
                "no snapshot has {}, which is gone and may have been moved to one of these",
                some_of(&vanished)
            )),
        };
        let paths: Vec<_> = changes.iter().map(|it| &it.path).collect();
        let steps = checkout.plan_restoring(&tree, &changes)?;
        if steps.is_empty() {
            return Err(nothing());
        } else if let Some(doubt) = doubt.filter(|_| !self.is_confirmed) {
            return Err(Error::NeedsUser(format!(
                "{doubt}: {}; `cairn undo --session {id} --yes` undoes them all",
                some_of(&paths)
            )));
        }
        let place = scope
            .worktree_around(&newest.folder)?
            .map(|it| format!(" of the worktree {}", it.name))
            .unwrap_or_default();
        let reply = Changed::saying(format!(
            "Undid session {id} in {}{place}: {}",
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
