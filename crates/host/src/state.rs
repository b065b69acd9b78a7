//! The background engine's state, and finding it from a call.

use std::{
    any::Any,
    collections::HashMap,
    fs::File,
    sync::{Arc, Mutex, MutexGuard},
};

use cairn_operation::{
    Call, CallContext, Caller, Connection, Engine, Environment, Error, Reach, Result,
    call::engine::DATABASE, ids::random_id,
};
use cairn_repo::{Cancellation, NoProgress, Roots, locked};
use cairn_sessions::{Run, SessionId, Sessions};
use cairn_store::Store;

use crate::{
    hooks::Hooks,
    servers::IdleServers,
    sessions::{
        active::ActiveSession,
        watch::{Watch, Watches},
    },
};

pub struct Host {
    pub sessions: Arc<Sessions>,
    pub user_token: String,
    pub(crate) port: u16,
    /// The sessions that are taking a turn, by id.
    active: Mutex<HashMap<SessionId, Arc<ActiveSession>>>,
    pub(crate) watches: Arc<Watches>,
    pub(crate) hooks: Hooks,
    pub(crate) idle_servers: IdleServers,
    /// Held while a worktree's record is read, acted on and stored.
    pub(crate) worktrees_lock: Mutex<()>,
    /// The environment for each overseer's automatic turns, by its id.
    pub(crate) overseer_environments: Mutex<HashMap<SessionId, Environment>>,
    /// Caches whether each worktree has anything to merge, with its state at the time. Finding out
    /// takes snapshots.
    pub(crate) unmerged: Mutex<HashMap<String, (String, bool)>>,
    _format_lock: File,
}

impl Host {
    pub(crate) fn new(engine: &Engine, port: u16, hooks: Hooks) -> Result<Self> {
        Ok(Self {
            sessions: Sessions::new(engine.store()?.clone(), engine.data_file("scratch")?),
            user_token: random_id(32)?,
            port,
            active: Mutex::default(),
            watches: Arc::default(),
            hooks,
            idle_servers: IdleServers::default(),
            worktrees_lock: Mutex::default(),
            overseer_environments: Mutex::default(),
            unmerged: Mutex::default(),
            _format_lock: Store::hold_format(&engine.data_file(DATABASE)?)
                .map_err(|cause| Error::Io { action: "lock the database's format", cause })?,
        })
    }

    pub(crate) fn active(&self) -> MutexGuard<'_, HashMap<SessionId, Arc<ActiveSession>>> {
        locked(&self.active)
    }
}

/// While the guard lives, the session's token is accepted.
pub(crate) struct ActiveGuard<'a> {
    host: &'a Host,
    pub(crate) session: Arc<ActiveSession>,
}

impl<'a> ActiveGuard<'a> {
    pub(crate) fn new(engine: &'a Arc<Engine>, run: &Arc<Run>, roots: Roots) -> Result<Self> {
        let host = host_of(engine)?;
        let session = Arc::new(ActiveSession::new(engine, run, roots, host.port)?);
        *locked(&session.servers) = host.idle_servers.take(&run.id);
        host.active().insert(run.id.clone(), session.clone());
        Ok(Self { host, session })
    }
}

impl Drop for ActiveGuard<'_> {
    fn drop(&mut self) {
        let run = &self.session.run;
        self.host.active().remove(&run.id);
        // A session that another has started rarely has a second turn.
        let servers = std::mem::take(&mut *locked(&self.session.servers));
        if !servers.is_empty()
            && run.cancellation.check().is_ok()
            && run.session().is_ok_and(|it| it.ancestors.is_empty())
        {
            self.host.idle_servers.keep(&run.id, servers);
        }
    }
}

/// Fails unless this process is the background engine.
pub(crate) fn host_of(engine: &Engine) -> Result<&Host> {
    let host = engine.session_host().and_then(|it| (it as &dyn Any).downcast_ref());
    host.ok_or_else(|| Error::Relayed("this needs the background engine".into()))
}

/// Runs the engine's own work, which no caller has asked for.
pub(crate) fn with_own_context<T>(
    engine: &Arc<Engine>,
    name: &str,
    work: impl FnOnce(&CallContext) -> T,
) -> T {
    let connection = &Connection {
        engine: engine.clone(),
        name: name.to_owned(),
        caller: Caller::User,
        start: None,
        reach: Reach::Start,
        context: None,
        limits: Default::default(),
    };
    let cancellation = &Cancellation::default();
    work(&Call { connection, progress: &NoProgress, cancellation }.trusted_context())
}

pub fn hooks<'a>(cx: &CallContext<'a>) -> Result<&'a Hooks> {
    Ok(&host_of(&cx.connection.engine)?.hooks)
}

pub fn host_sessions<'a>(cx: &CallContext<'a>) -> Result<&'a Arc<Sessions>> {
    Ok(&host_of(&cx.connection.engine)?.sessions)
}

/// Returns the calling session, for a tool that only sessions have.
pub fn active_session(cx: &CallContext) -> Result<Arc<ActiveSession>> {
    let active = match &cx.connection.caller {
        Caller::Session { id, .. } => host_of(&cx.connection.engine)?.active().get(id).cloned(),
        _ => None,
    };
    active.ok_or_else(|| Error::bad_call("only a session at work can do this"))
}

/// Hold this lock while a worktree's record is read, acted on and stored.
pub fn lock_worktrees<'a>(cx: &'a CallContext) -> Result<MutexGuard<'a, ()>> {
    Ok(locked(&host_of(&cx.connection.engine)?.worktrees_lock))
}

/// Returns the watch of the calling session, if a session is calling during its turn.
pub fn own_watch(cx: &CallContext) -> Option<Arc<Watch>> {
    let active = active_session(cx).ok()?;
    let host = host_of(&cx.connection.engine).ok()?;
    locked(&host.watches.all).iter().find(|it| it.run.id == active.run.id).cloned()
}
