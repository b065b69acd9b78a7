//! Makes a process the background engine, which runs every session of its data folder.

use std::{path::Path, sync::Arc};

use cairn_operation::{
    CallContext, Engine, Error, Result, SessionHost, call::session_host::Oversight,
};
use cairn_repo::Step;
use cairn_sessions::{Run, SessionId};
use cairn_store::Transaction;

use crate::{
    hooks::Hooks,
    recovery::{follow_project, recover},
    sessions::waker::start_waker,
    state::{Host, own_watch},
};

/// The caller has made sure that there is no other host for this data folder.
pub fn become_host(engine: &Engine, port: u16, hooks: Hooks) -> Result<(Arc<Engine>, Arc<Host>)> {
    let host = Arc::new(Host::new(engine, port, hooks)?);
    let engine = Arc::new(engine.with_session_host(host.clone()));
    cairn_repo::end_git_with_this_process().map_err(|cause| Error::Io {
        action: "start the process that ends git with the engine",
        cause,
    })?;
    recover(&engine)?;
    start_waker(&engine)?;
    Ok((engine, host))
}

impl SessionHost for Host {
    fn current_run(&self, session: &SessionId) -> Option<Arc<Run>> {
        Some(self.active().get(session)?.run.clone())
    }

    fn oversight(&self, session: &SessionId) -> Oversight {
        Oversight {
            oversees: self.sessions.check_overseer(session).is_ok(),
            is_overseen: self.sessions.links_to(session).is_ok_and(|it| !it.is_empty()),
        }
    }

    fn follow_project(&self, cx: &CallContext, folder: &Path) -> Result<()> {
        follow_project(cx, folder)
    }

    fn check_step_limits(
        &self,
        session: &SessionId,
        folder: &Path,
        path: &Path,
        is_folder: bool,
    ) -> Result<()> {
        let active = self.active().get(session).cloned();
        active.map_or(Ok(()), |it| it.step_limits().check_write(folder, path, is_folder))
    }

    fn while_writing(
        &self,
        cx: &CallContext,
        steps: &[Step],
        write: Box<dyn FnOnce() -> Result<()> + '_>,
    ) -> Result<()> {
        if let Some(watch) = own_watch(cx) {
            watch.begin()?;
        }
        let timelines = self.watches.timelines.around(steps.iter().map(Step::path));
        let _paused: Vec<_> = timelines.iter().map(|it| it.pause()).collect();
        write()
    }

    fn note_touched(&self, cx: &CallContext, tx: &Transaction, paths: &[&Path]) -> Result<()> {
        own_watch(cx).map_or(Ok(()), |watch| watch.note_touched(tx, paths))
    }
}
