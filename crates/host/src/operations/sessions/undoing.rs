//! Takes back a session's own work, and keeps the user's and all that came later.

use std::path::PathBuf;

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    journal::{Changed, Plan, commit_change},
    notes::{counted, some_of},
};
use cairn_repo::Roots;
use cairn_sessions::Session;
use cairn_store::{Write, WriteKind};
use serde::{Deserialize, Serialize};

use crate::{
    sessions::{
        access::find_session,
        write_history::{WriteHistory, history_of_session},
    },
    snapshots::is_within,
    state::host_sessions,
    worktrees::worktree_around,
};

/// Takes back a session's own changes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoSession {
    pub id: String,
    pub only_last_turn: bool,
    /// Take back every change that may be someone else's too.
    pub is_confirmed: bool,
    /// The user's answer: of the changes that may be someone else's, take back those to these files.
    pub take_back: Option<Vec<String>>,
    /// Files to leave as they are, from the top of the checkout.
    pub keep: Vec<String>,
}

/// Names the files that undoing a session would change, and those that it must ask about.
#[derive(Serialize, Deserialize)]
pub struct PreviewUndo(pub UndoSession);

/// Each file is named from the top of the checkout.
#[derive(Serialize, Deserialize)]
pub struct UndoPreview {
    /// The files in which the session's own changes would be taken back.
    pub own: Vec<String>,
    /// The files that changed while one of the session's commands ran.
    pub uncertain: Vec<String>,
    /// The files in which later work is on the same lines as the session's.
    pub clashes: Vec<String>,
    /// Why `uncertain` needs an answer.
    pub doubt: String,
}

impl Operation for PreviewUndo {
    const NAME: &'static str = "undo --session --list";
    const AUTHORITY: Authority = Authority::User;
    type Reply = UndoPreview;

    fn run(self, cx: &CallContext) -> Result<UndoPreview> {
        let (_, history) = self.0.history(cx, &find_session(cx, &self.0.id)?)?;
        self.0.preview(&history)
    }
}

impl Operation for UndoSession {
    const NAME: &'static str = "undo --session";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Changed;

    fn run(self, cx: &CallContext) -> Result<Changed> {
        let session = find_session(cx, &self.id)?;
        let id = &session.id;
        let editing = cx.connection.engine.lock_edits()?;
        let (writes, history) = self.history(cx, &session)?;
        let command = format!(
            "cairn undo --session {id}{}",
            if self.only_last_turn { " --last-turn" } else { "" }
        );
        if !self.is_confirmed && self.take_back.is_none() {
            let UndoPreview { uncertain, doubt, .. } = self.preview(&history)?;
            if !uncertain.is_empty() {
                return Err(Error::NeedsUser(format!(
                    "Nothing is undone yet. {doubt}:\n  {}\n`{command} --yes` takes these back too, except each that you name with --keep; `{command} --only-own` leaves them",
                    uncertain.join("\n  ")
                )));
            }
        }
        let is_chosen = |name: &str| {
            self.take_back.as_ref().map_or(self.is_confirmed, |it| it.iter().any(|it| it == name))
        };
        let (mut rewrite, spared) = history.take_back(is_chosen)?;
        let touched = rewrite.paths().map(PathBuf::from).chain(rewrite.clashes().clone());
        let kept: Vec<PathBuf> = touched.filter(|it| self.keeps(&history.name_of(it))).collect();
        for path in &kept {
            rewrite.leave(path);
        }
        let clashes = history.clashes_in(&rewrite);
        if !clashes.is_empty() {
            return Err(Error::Refused(format!(
                "cannot undo session {id}: the same lines of {} have changed since, so nothing was touched; `{command} --keep PATH` leaves such a file and undoes the rest",
                some_of(&clashes)
            )));
        }
        self.check_kept_are_known(&history)?;
        let (paths, folders) =
            (history.names_of(rewrite.paths()), Vec::from_iter(&history.folders));
        if paths.is_empty() {
            let is_all_kept = !kept.is_empty() || !history.uncertain()?.is_empty();
            return match history.all_names() {
                _ if is_all_kept => Ok(Changed::saying(format!(
                    "Undid nothing: all that session {id} changed is in files that you chose to keep"
                ))),
                all if all.is_empty() => Err(Error::Refused(format!(
                    "session {id} has changed nothing that can be undone"
                ))),
                all => Err(Error::Refused(format!(
                    "there is nothing to undo: what session {id} wrote to {} is no longer there",
                    some_of(&all)
                ))),
            };
        }
        let place = match &folders[..] {
            [only] => worktree_around(cx, only)?.map(|it| format!(" of the worktree {}", it.name)),
            _ => None,
        };
        let mut reply = Changed::saying(format!(
            "Undid session {id} in {}{}: {}",
            counted(paths.len(), "file"),
            place.unwrap_or_default(),
            some_of(&paths)
        ));
        if !spared.is_empty() {
            reply.warnings.push(format!(
                "the session's edits stay in {}, since changes that you kept are on the same lines",
                some_of(&spared)
            ));
        }
        let plan = Plan {
            steps: rewrite.into_steps(),
            reply,
            is_atomic: true,
            on_done: Some(Box::new(move |tx, change| {
                for write in &writes {
                    tx.mark_write_undone(write.id, change)?;
                }
                Ok(())
            })),
            ..Plan::default()
        };
        let mut changed = commit_change(cx, &editing, &Roots::open(&folders)?, plan, None)?;
        let text = format!(
            "The user has undone your changes to {}. Read those files again before you rely on them.",
            some_of(&paths)
        );
        changed.mention(host_sessions(cx)?.inform(id, text).map_err(Error::from));
        Ok(changed)
    }
}

impl UndoSession {
    fn history(&self, cx: &CallContext, session: &Session) -> Result<(Vec<Write>, WriteHistory)> {
        let sessions = host_sessions(cx)?;
        if let Some(busy) =
            sessions.family(session)?.into_iter().find(|it| sessions.run_of(&it.id).is_some())
        {
            return Err(cairn_sessions::Error::Busy(busy.id).into());
        }
        let mut writes = cx.store()?.read(|tx| tx.standing_writes(&session.lineage()))?;
        if !self.only_last_turn {
            let history = history_of_session(cx, session, &writes)?;
            return Ok((writes, history));
        }
        loop {
            let start = writes
                .iter()
                .rposition(|it| it.kind == WriteKind::Start && it.session == *session.id);
            let turn = writes.split_off(start.unwrap_or(0));
            let history = history_of_session(cx, session, &turn)?;
            if writes.is_empty() || !history.folders.is_empty() {
                return Ok((turn, history));
            }
        }
    }

    fn preview(&self, history: &WriteHistory) -> Result<UndoPreview> {
        let own = history.take_back(|_| false)?.0;
        let mut uncertain = history.uncertain()?;
        uncertain.retain(|it| !self.keeps(it));
        let when = if history.is_coarse {
            "the session was at work or was cut off"
        } else {
            "one of the session's commands ran"
        };
        let mut doubt = format!("These files changed while {when}, so the changes may be yours");
        if !history.vanished.is_empty() {
            let vanished = some_of(&Vec::from_iter(&history.vanished));
            doubt += &format!(
                "; and no snapshot has {vanished}, which is gone and may have been moved to one of them"
            );
        }
        let clashes = history.clashes_in(&own);
        Ok(UndoPreview { own: history.names_of(own.paths()), uncertain, clashes, doubt })
    }

    fn keeps(&self, name: &str) -> bool {
        self.keep.iter().any(|it| is_within(name, it))
    }

    /// A typo in a name must not cost the user the file that they meant to keep.
    fn check_kept_are_known(&self, history: &WriteHistory) -> Result<()> {
        let known = history.all_names();
        match self.keep.iter().find(|kept| !known.iter().any(|it| is_within(it, kept))) {
            Some(unknown) => Err(Error::bad_call(format!(
                "{unknown} is not among the session's changes, which are to {}; give its path from the top of the checkout",
                some_of(&known)
            ))),
            None => Ok(()),
        }
    }
}
