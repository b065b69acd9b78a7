//! What file changes and model calls need from running sessions, which the `host` crate implements.

use std::{any::Any, path::Path, sync::Arc};

use cairn_repo::Step;
use cairn_sessions::{Run, SessionId};
use cairn_store::Transaction;

use crate::{CallContext, Caller, Connection, Result};

/// Whether a session oversees others, and whether it is overseen.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Oversight {
    pub oversees: bool,
    pub is_overseen: bool,
}

pub trait SessionHost: Any + Send + Sync {
    /// The session's turn, if one is under way.
    fn current_run(&self, session: &SessionId) -> Option<Arc<Run>>;

    fn oversight(&self, session: &SessionId) -> Oversight;

    /// If the repository around `folder` has been moved, moves its sessions and worktrees after it.
    fn follow_project(&self, cx: &CallContext, folder: &Path) -> Result<()>;

    /// Fails if the session's workflow step may not write `path`.
    fn check_step_limits(
        &self,
        session: &SessionId,
        folder: &Path,
        path: &Path,
        is_folder: bool,
    ) -> Result<()>;

    /// Runs `write`, so that what `steps` change is not taken for the work of a running command.
    fn while_writing(
        &self,
        cx: &CallContext,
        steps: &[Step],
        write: Box<dyn FnOnce() -> Result<()> + '_>,
    ) -> Result<()>;

    /// Notes that the calling session has changed these files, so that it can be found by them.
    fn note_touched(&self, cx: &CallContext, tx: &Transaction, paths: &[&Path]) -> Result<()>;
}

impl Connection {
    pub fn oversight(&self) -> Oversight {
        match (&self.caller, self.engine.session_host()) {
            (Caller::Session { id, .. }, Some(host)) => host.oversight(id),
            _ => Oversight::default(),
        }
    }
}

impl CallContext<'_> {
    /// The turn of the calling session, if the caller is a session at work.
    pub fn current_run(&self) -> Option<Arc<Run>> {
        let Caller::Session { id, .. } = &self.connection.caller else { return None };
        self.connection.engine.session_host()?.current_run(id)
    }
}
