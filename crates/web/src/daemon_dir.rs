//! The files by which an engine is found.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use cairn_repo::FileLock;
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

/// How to reach an engine. The file outlasts the engine, so that the next one can take the same port.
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
        let _startup_lock = self.lock_startup()?;
        self.running_while_locked()
    }

    /// The lock for starting an engine or looking for one. It keeps the engine's own lock and its
    /// info file in step.
    pub(crate) fn lock_startup(&self) -> io::Result<File> {
        let file = private_file(&self.folder.join("start.lock"))?;
        file.lock().map(|()| file)
    }

    /// The info counts only while an engine has its lock: anyone may be listening on an old port.
    pub(crate) fn running_while_locked(&self) -> Result<Option<DaemonInfo>> {
        match self.try_lock_engine()? {
            Some(_) => Ok(None),
            None => Ok(Some(self.read_info()?)),
        }
    }

    /// `None` if another process is the engine.
    pub(crate) fn try_lock_engine(&self) -> io::Result<Option<FileLock>> {
        FileLock::try_take(private_file(&self.folder.join("engine.lock"))?)
    }

    pub(crate) fn read_info(&self) -> io::Result<DaemonInfo> {
        self.read(INFO_FILE)
    }

    pub(crate) fn write_info(&self, info: &DaemonInfo) -> io::Result<()> {
        self.write(INFO_FILE, info)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.folder.join(name))?)?)
    }

    /// Only the user can read the file, since it starts as a temporary one.
    pub(crate) fn write(&self, name: &str, content: &impl Serialize) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&file, content)?;
        Ok(file.persist(self.folder.join(name)).map(drop)?)
    }

    pub(crate) fn build_stamp(&self) -> String {
        let stamp =
            |path: &Path| path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
        format!("{} {:?}", self.program.display(), stamp(&self.program))
    }
}
