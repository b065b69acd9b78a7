//! Temporary folders that are cleaned up even after a crash.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use tempfile::TempDir;

const PREFIX: &str = "cairn-temporary-";
const LOCK: &str = "in-use";
/// A younger folder is never removed, since its creator may not have locked it yet.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(10);

/// A folder that is removed when dropped. After a crash, creating the next one removes it.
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
                // Removal can fail, since the folder may be another user's.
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
    let metadata = fs::symlink_metadata(&lock)?;
    if metadata.is_file() && metadata.modified()?.elapsed().is_ok_and(|age| age > MIN_ABANDONED_AGE)
    {
        File::open(lock)?.try_lock()?;
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
