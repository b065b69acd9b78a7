//! Folders in the system's temporary directory that a crash does not leave there for good.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use tempfile::TempDir;

const PREFIX: &str = "cairn-temporary-";
const LOCK: &str = "in-use";
/// A folder that has just been made is not locked yet.
const YOUNG: Duration = Duration::from_secs(10);

/// It is removed when dropped. After a crash, the next one that is made removes it.
pub struct TemporaryFolder {
    _lock: File,
    folder: TempDir,
}

impl TemporaryFolder {
    pub fn new() -> io::Result<Self> {
        Self::inside(&tempfile::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> io::Result<Self> {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
                // It may be another user's.
                let _ = remove_if_abandoned(&entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_if_abandoned(folder: &Path) -> io::Result<()> {
    let lock = folder.join(LOCK);
    let facts = fs::symlink_metadata(&lock)?;
    if facts.is_file() && facts.modified()?.elapsed().is_ok_and(|age| age > YOUNG) {
        File::open(lock)?.try_lock()?;
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
