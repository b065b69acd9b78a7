//! The sessions of one engine: which of them are running, and the state that is only in memory.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use cairn_repo::{Cancellation, locked};
use cairn_store::Store;

use crate::{Error, Event, Result, Run, Secrets, Session, SessionId, signals::Signals};

pub struct Sessions {
    pub(crate) store: Arc<Store>,
    /// Holds a private folder for each session, and is emptied at each start.
    scratch: PathBuf,
    /// Held for writing while a session starts or ends, so that the store and `live` agree.
    transitions: RwLock<()>,
    live: Mutex<HashMap<SessionId, Arc<Run>>>,
    /// Why a session stopped, where even that could not be stored.
    pub(crate) unrecorded: Mutex<HashMap<SessionId, String>>,
    /// The secrets of each tree, by its id.
    secrets: Mutex<HashMap<SessionId, Arc<Secrets>>>,
    pub(crate) signals: Signals,
    pub(crate) closing: Cancellation,
}

impl Sessions {
    pub fn new(store: Arc<Store>, scratch: PathBuf) -> Arc<Self> {
        let _ = fs::remove_dir_all(&scratch);
        let (transitions, live, unrecorded, secrets, signals, closing) = Default::default();
        Arc::new(Self { store, scratch, transitions, live, unrecorded, secrets, signals, closing })
    }

    /// `id` may be a prefix of the session's id.
    pub fn get(&self, id: &str) -> Result<Session> {
        self.store.read(|tx| Session::load(tx, id))
    }

    /// Returns the session and all below it, parents first.
    pub fn family(&self, session: &Session) -> Result<Vec<Session>> {
        self.store.read(|tx| {
            tx.family(&session.lineage())?.iter().map(|it| Ok(serde_json::from_str(it)?)).collect()
        })
    }

    /// A running session takes up the change at its next pause. `notice` describes the change in
    /// the log.
    pub fn change(
        &self,
        id: &SessionId,
        notice: String,
        change: impl FnOnce(&mut Session),
    ) -> Result<Session> {
        let session = self.store.write(|tx| {
            let session = Session::change(tx, id, change)?;
            Event::Notice { text: notice }.append(tx, &session.id).map(|()| session)
        })?;
        self.ask_to_pause(&session.id);
        self.signals.announce(session.tree());
        Ok(session)
    }

    /// Leaves a note for an idle session, which reads it with its next message.
    pub fn inform(&self, id: &SessionId, text: String) -> Result<()> {
        self.store.write(|tx| Event::message(crate::CAIRN_SENDER, text).append(tx, id))
    }

    pub fn run_of(&self, id: &SessionId) -> Option<Arc<Run>> {
        self.live().get(id).cloned()
    }

    pub fn runs(&self) -> Vec<Arc<Run>> {
        self.live().values().cloned().collect()
    }

    /// Wakes every waiting thread, so that it sees a cancellation that has just been requested.
    pub fn wake_all(&self) {
        self.signals.notify(None);
    }

    pub fn scratch_of(&self, id: &str) -> Result<PathBuf> {
        let folder = self.scratch.join(id);
        let made = fs::create_dir_all(&folder).map(|()| cairn_repo::real_path(&folder));
        made.map_err(|cause| Error::Io { action: "make a temporary folder", cause })
    }

    /// Makes a running session take up its new settings.
    pub(crate) fn ask_to_pause(&self, id: &SessionId) {
        if let Some(run) = self.run_of(id) {
            run.ask_to_pause();
        }
    }

    pub(crate) fn remove_scratch(&self, id: Option<&SessionId>) {
        let _ = fs::remove_dir_all(
            id.map_or(self.scratch.clone(), |id| self.scratch.join(id.as_str())),
        );
    }

    pub(crate) fn secrets_of(&self, session: &Session) -> Arc<Secrets> {
        locked(&self.secrets).entry(session.tree().to_owned()).or_default().clone()
    }

    pub(crate) fn live(&self) -> MutexGuard<'_, HashMap<SessionId, Arc<Run>>> {
        locked(&self.live)
    }

    pub(crate) fn pause_transitions(&self) -> RwLockReadGuard<'_, ()> {
        self.transitions.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn lock_transitions(&self) -> RwLockWriteGuard<'_, ()> {
        self.transitions.write().unwrap_or_else(PoisonError::into_inner)
    }
}
