//! One server of one session. It starts in the background, and again after it has been lost.

use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Instant,
};

use cairn_mcp_client::{CallError, Launch, Reply, Server, ServerTool};
use cairn_operation::config::servers::ServerEntry;
use cairn_repo::locked;
use serde_json::{Map, Value};

/// One session's servers. Each ends when it is dropped.
pub(crate) type Servers = Vec<Arc<Slot>>;

pub(crate) struct Slot {
    pub(super) name: String,
    pub(super) entry: ServerEntry,
    pub(super) started: Instant,
    launch: Result<Launch, String>,
    /// The tools of its first start, which stay the same so that the provider's cache holds.
    tools: OnceLock<Result<Vec<ServerTool>, String>>,
    server: Mutex<Option<Arc<Server>>>,
    was_problem_taken: AtomicBool,
}

impl Slot {
    pub(super) fn start(
        name: &str,
        entry: &ServerEntry,
        launch: Result<Launch, String>,
    ) -> Arc<Self> {
        let slot = Arc::new(Self {
            name: name.to_owned(),
            entry: entry.clone(),
            started: Instant::now(),
            launch: launch.clone(),
            tools: OnceLock::new(),
            server: Mutex::default(),
            was_problem_taken: false.into(),
        });
        let (weak, limit) = (Arc::downgrade(&slot), entry.timeout());
        thread::spawn(move || {
            let launch = launch.map_err(|why| format!("cannot start: {why}"));
            let server =
                launch.and_then(|it| Server::start(&it, limit, &|| weak.strong_count() == 0));
            let Some(slot) = weak.upgrade() else { return };
            let tools =
                server.map(|server| locked(&slot.server).insert(Arc::new(server)).tools.clone());
            let _ = slot.tools.set(tools);
        });
        slot
    }

    /// One that could not start does not count, so that the next turn tries again.
    pub(super) fn is_for(
        &self,
        name: &str,
        entry: &ServerEntry,
        launch: &Result<Launch, String>,
    ) -> bool {
        let has_failed = matches!(self.tools.get(), Some(Err(_)));
        self.name == name && self.entry == *entry && is_same(&self.launch, launch) && !has_failed
    }

    pub(super) fn is_starting(&self) -> bool {
        self.tools.get().is_none()
    }

    pub(super) fn tools(&self) -> &[ServerTool] {
        self.tools.get().and_then(|it| it.as_deref().ok()).unwrap_or_default()
    }

    /// Says once why the server has no tools.
    pub(super) fn take_problem(&self) -> Option<String> {
        let why = self.tools.get()?.as_ref().err()?;
        let is_new = !self.was_problem_taken.swap(true, Ordering::Relaxed);
        is_new.then(|| format!("the agent works without the MCP server {}, which {why}", self.name))
    }

    /// A call is never repeated, since it may have had its effect. The error is a sentence.
    pub(super) fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Reply, String> {
        let sentence = |why: &str| format!("the MCP server {} {why}", self.name);
        let server = self.running(is_cancelled).map_err(|why| sentence(&why))?;
        let why = match server.call(tool, arguments, self.entry.timeout(), is_cancelled) {
            Ok(reply) => return Ok(reply),
            Err(CallError::Refused(why)) => return Err(sentence(&why)),
            Err(CallError::Lost(why)) => why,
            Err(CallError::Cancelled) => "was stopped".to_owned(),
        };
        // Ending the server is the one sure way to stop what it is doing.
        locked(&self.server).take_if(|it| Arc::ptr_eq(it, &server));
        Err(sentence(&why)
            + "\nThe call may have had its effect. Another call starts the server anew.")
    }

    fn running(&self, is_cancelled: &dyn Fn() -> bool) -> Result<Arc<Server>, String> {
        let mut current = locked(&self.server);
        if let Some(server) = current.as_ref().filter(|it| !it.has_ended()) {
            return Ok(server.clone());
        }
        let server = Server::start(self.launch.as_ref()?, self.entry.timeout(), is_cancelled)?;
        Ok(current.insert(Arc::new(server)).clone())
    }
}

/// Variables are left out, since those of two terminals always differ.
fn is_same(one: &Result<Launch, String>, other: &Result<Launch, String>) -> bool {
    match (one, other) {
        (
            Ok(Launch::Program { command, process_env }),
            Ok(Launch::Program { command: new, process_env: new_env }),
        ) => command == new && process_env.folder == new_env.folder,
        _ => one == other,
    }
}
