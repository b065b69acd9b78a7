//! The files by which an engine is found.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use cairn_store::private_file;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Result;

const INFO_FILE: &str = "engine.json";

/// The data folder, and the program that is to serve it.
#[derive(Clone)]
pub struct DaemonDir {
    pub folder: PathBuf,
    pub program: PathBuf,
}

/// It stays when its engine has gone, so that the next one can take the same port.
#[derive(Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub port: u16,
    pub pid: u32,
    pub(crate) token: String,
    /// Tells one build of the program from another.
    pub(crate) build: String,
}

impl DaemonDir {
    /// `None` if no engine is running.
    pub fn running(&self) -> Result<Option<DaemonInfo>> {
        let _turn = self.turn()?;
        self.running_while_locked()
    }

    /// Held to start an engine or to look for one, so that the lock and the card always agree.
    pub(crate) fn turn(&self) -> io::Result<File> {
        let file = private_file(&self.folder.join("start.lock"))?;
        file.lock().map(|()| file)
    }

    /// A card counts only while the lock is held: anyone may be listening on an old port.
    pub(crate) fn running_while_locked(&self) -> Result<Option<DaemonInfo>> {
        match self.claim()? {
            Some(_) => Ok(None),
            None => Ok(Some(self.info()?)),
        }
    }

    /// `None` if another process is the engine.
    pub(crate) fn claim(&self) -> io::Result<Option<File>> {
        let file = private_file(&self.folder.join("engine.lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(crate) fn info(&self) -> io::Result<DaemonInfo> {
        self.read(INFO_FILE)
    }

    pub(crate) fn leave(&self, info: &DaemonInfo) -> io::Result<()> {
        self.write(INFO_FILE, info)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.folder.join(name))?)?)
    }

    /// For the user's eyes alone, as a temporary file is.
    pub(crate) fn write(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&file, content)?;
        Ok(file.persist(self.folder.join(name)).map(drop)?)
    }

    pub(crate) fn build(&self) -> String {
        let stamp =
            |path: &Path| path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
        format!("{} {:?}", self.program.display(), stamp(&self.program))
    }
}
