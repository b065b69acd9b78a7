//! One workspace's folder in the cache. Everything in it can be made again, so a file that fails its
//! checksum, or that other code wrote, simply counts as absent.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use cairn_repo::{Roots, TemporaryFolder};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const LOCK: &str = "lock";
const MAX_IDLE_TIME: Duration = Duration::from_secs(60 * 24 * 60 * 60);

pub(crate) struct Cache {
    folder: PathBuf,
    _temporary: Option<TemporaryFolder>,
}

impl Cache {
    pub(crate) fn for_roots(caches: &Path, roots: &Roots) -> Self {
        Self::for_folders(caches, roots.folders())
    }

    pub(crate) fn for_folders<'a>(
        caches: &Path,
        folders: impl IntoIterator<Item = &'a Path>,
    ) -> Self {
        let folders: Vec<_> =
            folders.into_iter().map(|it| it.as_os_str().as_encoded_bytes()).collect();
        let key = xxh3_64(&folders.join(&0));
        Self { folder: caches.join("roots").join(format!("{key:016x}")), _temporary: None }
    }

    /// Creates a cache for a run that cannot write the real one. It is removed when dropped.
    pub(crate) fn temporary() -> io::Result<Self> {
        let temporary = TemporaryFolder::new()?;
        Ok(Self { folder: temporary.path().join("root"), _temporary: Some(temporary) })
    }

    /// Returns the cache of other roots, under the same cache folder as this one.
    pub(crate) fn beside(&self, roots: &Roots) -> Self {
        Self::for_roots(self.folder.ancestors().nth(2).unwrap_or(&self.folder), roots)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Locks the cache, waiting for any other process. The lock lasts until the file is dropped or
    /// the process dies.
    pub(crate) fn lock(&self, on_wait: impl FnOnce()) -> io::Result<fs_err::File> {
        if !self.path(LOCK).exists() {
            self.remove_unused_neighbours();
            fs_err::create_dir_all(&self.folder)?;
        }
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .read(true)
            .open(self.path(LOCK))?;
        if file.file().try_lock().is_err() {
            on_wait();
            file.file().lock()?;
        }
        // The lock file's modification time records when the folder was last used.
        let _ = file.file().set_modified(std::time::SystemTime::now());
        Ok(file)
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        postcard::from_bytes(verify_checksum(&fs_err::read(self.path(name)).ok()?)?).ok()
    }

    pub(crate) fn store<T: Serialize>(&self, name: &str, value: &T) -> io::Result<()> {
        let mut bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
        append_checksum(&mut bytes, 0);
        self.write(name, &bytes)
    }

    /// Writes a file atomically. There is no `fsync`, since checksums catch a torn write.
    pub(crate) fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.path(name);
        let folder = path.parent().unwrap_or(&self.folder);
        let mut file = NamedTempFile::new_in(folder).or_else(|_| {
            fs_err::create_dir_all(folder)?;
            NamedTempFile::new_in(folder)
        })?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }

    /// Hard-links the files of `other` into this cache. Cache files are replaced and never changed
    /// in place, so the two caches stay independent.
    pub(crate) fn share(&self, other: &Self) -> io::Result<()> {
        if !other.folder.is_dir() {
            return Ok(());
        }
        let _locks = (other.lock(|| {})?, self.lock(|| {})?);
        link_all(&other.folder, &self.folder)
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        std::fs::remove_dir_all(&self.folder)
    }

    /// Removes the files directly in `subfolder` that `keep` does not want, as far as it can.
    pub(crate) fn sweep(&self, subfolder: &str, keep: impl Fn(&str) -> bool) {
        for entry in std::fs::read_dir(self.path(subfolder)).into_iter().flatten().flatten() {
            if !keep(&entry.file_name().to_string_lossy()) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    fn remove_unused_neighbours(&self) {
        let neighbours = self.folder.parent().and_then(|roots| std::fs::read_dir(roots).ok());
        for folder in neighbours.into_iter().flatten().flatten().map(|entry| entry.path()) {
            let last_use = folder.join(LOCK).metadata().or_else(|_| folder.metadata());
            let idle = last_use.and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
            if idle.is_ok_and(|idle| idle.is_ok_and(|idle| idle > MAX_IDLE_TIME)) {
                let _ = std::fs::remove_dir_all(folder);
            }
        }
    }
}

fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    fs_err::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)?.flatten().filter(|it| it.file_name() != LOCK) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            link_all(&from, &to)?;
        } else if std::fs::hard_link(&from, &to).is_err() && !to.exists() {
            // A file that cannot be copied is rebuilt later.
            let _ = std::fs::copy(&from, &to);
        }
    }
    Ok(())
}

/// Appends a checksum of `bytes[start..]`.
pub(crate) fn append_checksum(bytes: &mut Vec<u8>, start: usize) {
    let sum = checksum(&bytes[start..]);
    bytes.extend(sum);
}

/// Returns `bytes` without their checksum, or `None` if it does not match.
pub(crate) fn verify_checksum(bytes: &[u8]) -> Option<&[u8]> {
    let (content, sum) = bytes.split_last_chunk()?;
    (*sum == checksum(content)).then_some(content)
}

/// A hash of the code and the dependencies that decide what a cache holds, [`crate::keywords`]
/// included. `build.rs` lists them.
pub const CACHE_FINGERPRINT: u64 = match u64::from_str_radix(env!("CACHE_FINGERPRINT"), 16) {
    Ok(seed) => seed,
    Err(_) => panic!("the build script writes hexadecimal"),
};

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, CACHE_FINGERPRINT).to_le_bytes()
}
