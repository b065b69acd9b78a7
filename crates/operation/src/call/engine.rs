//! What every call in a process shares: the folders, the store and the locks.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use cairn_context::Memory;
use cairn_models::{ImageStore, Key};
use cairn_repo::locked;
use cairn_sandbox::{Mechanism, Sandboxes};
use cairn_store::Store;

use super::relay::ProcessRole;
use crate::{
    Caller, Environment, Error, Registry, Relay, Result, SessionHost,
    config::key_command::PrintedKeys, replay::Recorder, slots::Slots,
};

pub const DATABASE: &str = "cairn.db";

/// What all connections with one environment share. Nothing is opened before it is needed.
#[derive(Clone)]
pub struct Engine {
    pub operations: Registry,
    pub data_folder: Option<PathBuf>,
    pub cache_folder: Option<PathBuf>,
    pub environment: Environment,
    /// Cairn's own executable, for guards and for outside agents' MCP servers.
    pub program: Option<PathBuf>,
    pub role: ProcessRole,
    pub shared: Arc<SharedState>,
    pub memory: Arc<Memory>,
    /// Journals the models' replies during one call that a workflow's step makes.
    pub recorder: Option<Recorder>,
    /// The workflow's step that is being carried out, for questions to name.
    pub step: Option<String>,
}

#[derive(Default)]
pub struct SharedState {
    store: OnceLock<Arc<Store>>,
    opening: Mutex<()>,
    editing: Mutex<()>,
    pub(crate) reading: Slots,
    pub(crate) mechanism: OnceLock<Mechanism>,
    pub(crate) printed_keys: Arc<PrintedKeys>,
    pub sandboxes: Sandboxes,
}

/// While this lock is held, nothing else with the same data folder changes a file.
pub struct EditLock<'a> {
    _among_processes: File,
    _among_threads: MutexGuard<'a, ()>,
}

impl Engine {
    pub fn new(
        operations: Registry,
        data_folder: Option<PathBuf>,
        cache_folder: Option<PathBuf>,
        environment: Environment,
    ) -> Self {
        Self {
            memory: Arc::new(Memory::new(cache_folder.as_deref())),
            operations,
            data_folder,
            cache_folder,
            environment,
            program: None,
            role: ProcessRole::Alone,
            shared: Arc::default(),
            recorder: None,
            step: None,
        }
    }

    pub fn with_relay(self, relay: Arc<dyn Relay>, is_in_session: bool) -> Self {
        let role =
            if is_in_session { ProcessRole::InSession(relay) } else { ProcessRole::Guest(relay) };
        Self { role, ..self }
    }

    /// Makes this process the one that runs sessions.
    pub fn with_session_host(&self, host: Arc<dyn SessionHost>) -> Self {
        self.memory.tracker.start_watching();
        Self { role: ProcessRole::Host(host), ..self.clone() }
    }

    /// `None` unless this process runs the sessions.
    pub fn session_host(&self) -> Option<&dyn SessionHost> {
        if let ProcessRole::Host(host) = &self.role { Some(&**host) } else { None }
    }

    pub fn with_program(self, program: Option<PathBuf>) -> Self {
        Self { program, ..self }
    }

    /// The client that holds this bearer token, if it is still valid.
    pub fn authenticate(&self, secret: &str) -> Result<Option<Caller>> {
        let token = self.store()?.read(|tx| tx.token_for(secret))?;
        Ok(token.map(|token| Caller::Client { name: token.name, is_read_only: token.is_read_only }))
    }

    /// Waits for a change that is under way, and lets none start while the guard lives. A process
    /// takes this before it exits.
    pub fn hold_edits(&self) -> MutexGuard<'_, ()> {
        locked(&self.shared.editing)
    }

    /// The keys that providers' commands have printed so far. One may be renewed at any time.
    pub fn printed_keys(&self) -> Vec<Key> {
        self.shared.printed_keys.all()
    }

    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The same engine, as someone with another environment uses it.
    pub fn with_environment(&self, environment: Environment) -> Arc<Self> {
        Arc::new(Self { environment, recorder: None, step: None, ..self.clone() })
    }

    pub fn store(&self) -> Result<&Arc<Store>> {
        let SharedState { store, opening, .. } = &*self.shared;
        let _only_opener = locked(opening);
        if let Some(store) = store.get() {
            return Ok(store);
        }
        let opened = Store::open(&self.data_file(DATABASE)?)?;
        Ok(store.get_or_init(|| opened.into()))
    }

    pub fn lock_edits(&self) -> Result<EditLock<'_>> {
        self.store()?;
        let file = File::create(self.data_file("edits.lock")?);
        let file = file.and_then(|file| file.lock().map(|()| file));
        Ok(EditLock {
            _among_processes: file
                .map_err(|cause| Error::Io { action: "lock the journal", cause })?,
            _among_threads: self.hold_edits(),
        })
    }

    pub fn data_file(&self, name: &str) -> Result<PathBuf> {
        Ok(self.data_folder.as_ref().ok_or(Error::NoDataFolder)?.join(name))
    }

    pub fn images(&self) -> ImageStore {
        ImageStore(self.data_file("images").ok())
    }

    /// Worktrees are beside the data folder, which sandboxed commands cannot read.
    pub fn worktrees_folder(&self) -> Result<PathBuf> {
        let data = self.data_folder.as_deref().ok_or(Error::NoDataFolder)?;
        let name = if data.ends_with("data") { "worktrees" } else { "cairn-worktrees" };
        Ok(cairn_repo::real_path(&data.with_file_name(name)))
    }

    pub fn is_in_worktrees_folder(&self, folder: &Path) -> bool {
        self.worktrees_folder().is_ok_and(|all| folder.starts_with(all))
    }

    /// Whether `folder` is in someone else's repository, whose config and lessons count for nothing.
    pub fn is_fetched(&self, folder: &Path) -> bool {
        self.cache_folder.as_ref().is_some_and(|cache| cairn_repo::is_fetched(folder, cache))
    }

    pub fn program(&self) -> Result<&Path> {
        let unknown = || Error::Io {
            action: "find Cairn's own program",
            cause: io::ErrorKind::NotFound.into(),
        };
        self.program.as_deref().ok_or_else(unknown)
    }
}
