//! New sessions that come from another: a fork, or one that takes over.

use cairn_operation::{Authority, CallContext, Error, Operation, Result, contexts::load_selection};
use cairn_repo::Roots;
use cairn_sessions::{Report, Role, Session};
use serde::{Deserialize, Serialize};

use super::starting::{copy_selection, place_session, session_like};
use crate::{
    sessions::{
        access::find_session,
        active::in_context_of,
        describe::handoff,
        request::{Placement, StartSession},
    },
    state::host_sessions,
    worktrees::NewWorktree,
};

/// Copies a session's conversation and selection into a new one.
#[derive(Serialize, Deserialize)]
pub struct ForkSession {
    pub id: String,
    /// The last event that the fork is to have.
    pub at: Option<i64>,
    pub in_worktree: bool,
}

/// Starts a session that takes over from another.
#[derive(Serialize, Deserialize)]
pub struct HandOff {
    pub id: String,
    pub message: Option<String>,
    pub role: Option<Role>,
    /// By default the model stays the same.
    pub model: Option<String>,
}

impl Operation for ForkSession {
    const NAME: &'static str = "sessions fork";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        let sessions = host_sessions(cx)?;
        let source = find_session(cx, &self.id)?;
        if let Some(at) = self.at.filter(|at| {
            !sessions
                .events(&source.id, at - 1, 1)
                .is_ok_and(|it| it.iter().any(|it| it.event_id == *at))
        }) {
            return Err(Error::Refused(format!(
                "session {} has no event {at}; `cairn sessions show --json` gives their ids",
                source.id
            )));
        }
        let name = format!("{} (fork)", source.name.trim_end_matches(" (fork)"));
        let mut fork = Session { name, ..session_like(cx, &source)? };
        place_session(
            cx,
            &mut fork,
            if self.in_worktree {
                Placement::NewWorktree(NewWorktree::default())
            } else {
                Placement::Here
            },
        )?;
        copy_selection(cx, &source, &fork)?;
        Ok(sessions.report(&sessions.fork(&source.id, self.at, fork)?.id)?)
    }
}

impl Operation for HandOff {
    const NAME: &'static str = "sessions handoff";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        let source = find_session(cx, &self.id)?;
        if host_sessions(cx)?.run_of(&source.id).is_some() {
            return Err(cairn_sessions::Error::Busy(source.id).into());
        }
        let message = self.message.unwrap_or("Carry on with what is left to do.".to_owned());
        let start = StartSession {
            task: format!("{}\n{message}", handoff(cx, &source)?),
            role: self.role.unwrap_or(source.role),
            model: self.model.or(self.role.is_none().then(|| source.model.clone())),
            name: Some(source.name.clone()),
            ..StartSession::default()
        };
        Roots::open(&[&source.folder])
            .map_err(|cause| Error::FolderGone { session: source.id.clone(), cause })?;
        let selection = in_context_of(cx, &source, load_selection)?;
        let successor = start.start_in(cx, source.folder.clone(), selection)?;
        let why = format!("session {} took over from it", successor.session_id);
        host_sessions(cx)?.end_overseeing(Some(&source.id), &why)?;
        Ok(successor)
    }
}
