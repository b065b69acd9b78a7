//! Moving a session between a worktree and the user's folder.

use std::path::PathBuf;

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use crate::{Delegation, Error, Event, Overseer, Result, Session, SessionId, Sessions};

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub folder: PathBuf,
    pub worktree: Option<String>,
    /// The scope of the overseer that wants the move. The move then waits until the session is
    /// idle, for as long as this scope lasts.
    pub scope: Option<String>,
}

impl Sessions {
    /// Returns whether the session has moved already, as opposed to later.
    pub fn relocate(&self, id: &SessionId, wanted: Move) -> Result<bool> {
        let _transitions = self.lock_transitions();
        self.change_oversight(|tx| {
            let is_open = Session::load(tx, id)?.status.is_open();
            match wanted.scope {
                None if self.run_of(id).is_some() => Err(Error::Busy(id.clone())),
                Some(_) if is_open => {
                    Session::change(tx, id, |it| it.next_move = Some(wanted)).map(|_| false)
                }
                _ => wanted.apply(tx, id).map(|()| true),
            }
        })
    }
}

impl Move {
    /// Makes the move that was waiting for a session that has just become idle.
    pub(crate) fn catch_up(tx: &Transaction, session: &Session) -> Result<()> {
        let Some(wanted) = session.next_move.clone() else { return Ok(()) };
        let scope = wanted.scope.as_ref().map(|id| Delegation::load(tx, id)).transpose()?;
        if scope.is_none_or(|it| !it.is_released) {
            return wanted.apply(tx, &session.id);
        }
        Session::change(tx, &session.id, |it| it.next_move = None)?;
        let text = format!("It is not moved to {}: that scope has ended", wanted.folder.display());
        Event::Notice { text }.append(tx, &session.id)
    }

    fn apply(self, tx: &Transaction, id: &SessionId) -> Result<()> {
        if Session::load(tx, id)?.folder != self.folder {
            Overseer::end(tx, id, "it was moved to another folder")?;
        }
        let text = format!("Session {id} now works in {}", self.folder.display());
        Session::change(tx, id, |it| {
            (it.folder, it.worktree) = (self.folder, self.worktree);
            (it.conversation, it.next_move) = (None, None);
        })?;
        Event::Notice { text }.append(tx, id)
    }
}
