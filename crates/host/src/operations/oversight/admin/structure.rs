//! The operations that the capability `restructure` allows.

use cairn_operation::{Error, Result, TextReply};
use cairn_sessions::{Link, Request, Session, THE_USER};

use crate::operations::{
    oversight::{
        OverseerCall, denied,
        linking::link_summary,
        reply::{OverseerData, OverseerReply},
    },
    sessions::managing::delete_session,
};

impl OverseerCall<'_> {
    /// A link lets an overseer control and observe. The user confirms it, unless one scope gives
    /// both already.
    pub(super) fn link(&self, overseer: &Session, target: &Session) -> Result<OverseerReply> {
        self.sessions.check_link(overseer, target)?;
        let scope = self.sessions.scope_like_link(&self.own, target)?;
        let is_there =
            self.sessions.links_from(&overseer.id)?.iter().any(|it| it.target == target.id);
        match scope {
            _ if is_there => {}
            Some(scope) => {
                self.sessions.link((overseer, target), Some(scope), &self.own.id)?;
            }
            None => {
                let summary = link_summary(overseer, target);
                let request = Request::Link {
                    overseer: overseer.id.clone(),
                    target: target.id.clone(),
                    summary,
                };
                self.get_approval(request)?;
                self.sessions.link((overseer, target), None, THE_USER)?;
            }
        }
        Ok(TextReply::saying(format!("Session {} oversees session {}.", overseer.id, target.id)))
    }

    pub(super) fn unlink(&self, overseer: &Session, target: &Session) -> Result<OverseerReply> {
        let is_wanted = |it: &Link| it.overseer == overseer.id && it.target == target.id;
        if self.sessions.unlink(&target.id, &self.own.id, is_wanted)?.is_empty() {
            Err(Error::Refused("there is no such link".into()))
        } else {
            Ok(TextReply::saying(format!(
                "Session {} no longer oversees session {}.",
                overseer.id, target.id
            )))
        }
    }

    pub(super) fn release(&self, target: &Session) -> Result<OverseerReply> {
        let count = self.sessions.release(&self.own.id, &target.id)?.len();
        Ok(TextReply::saying(format!(
            "Session {} goes on by itself; links ended: {count}.",
            target.id
        )))
    }

    pub(super) fn check_full_access(&self, named: Option<&str>) -> Result<()> {
        let id = named.unwrap_or("ID");
        if self.has_full_access {
            Ok(())
        } else {
            Err(denied(format!(
                "only the user deletes a session, with `cairn sessions delete {id}`"
            )))
        }
    }

    pub(super) fn delete(&self, target: &Session) -> Result<OverseerReply> {
        let gone = delete_session(self.cx, target)?;
        Ok(TextReply::new(
            format!("Deleted {}.\n", gone.deleted.join(", ")),
            OverseerData::Deleted(gone),
        ))
    }
}
