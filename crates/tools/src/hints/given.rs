//! What the hooks have told one conversation of an outside agent, so that nothing is said twice.
//!
//! Each hint is an empty file in the cache, because an agent may run several hooks at once. Losing
//! them only means that a hint is given again.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use xxhash_rust::xxh3::xxh3_128;

const MAX_IDLE_TIME: Duration = Duration::from_secs(14 * 24 * 3600);
const DEFERRED: &str = "deferred";

pub struct Given {
    /// `None` if there is no cache, or the conversation has no id.
    folder: Option<PathBuf>,
}

impl Given {
    pub fn of(cache: Option<&Path>, conversation: &str) -> Self {
        let cache = cache.filter(|_| !conversation.is_empty());
        Self { folder: cache.map(|cache| cache.join("hooks").join(file_name(conversation))) }
    }

    pub fn has(&self, hint: &str) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.join(file_name(hint)).exists())
    }

    /// Returns whether the hint is new.
    pub fn add(&self, hint: &str) -> bool {
        let Some(folder) = self.made_folder() else { return true };
        let made = File::create_new(folder.join(file_name(hint)));
        !made.is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    }

    /// Starts afresh, as when the agent's conversation is replaced by a summary.
    pub fn clear(&self) {
        if let Some(folder) = &self.folder {
            let _ = fs::remove_dir_all(folder);
        }
    }

    /// Keeps a text for the next hook, where this one cannot reach the model.
    pub fn defer(&self, text: &str) {
        if let Some(folder) = self.made_folder() {
            let _ = fs::write(folder.join(DEFERRED), text);
        }
    }

    pub fn take_deferred(&self) -> Option<String> {
        let path = self.folder.as_ref()?.join(DEFERRED);
        let text = fs::read_to_string(&path).ok()?;
        fs::remove_file(path).ok().map(|()| text)
    }

    fn made_folder(&self) -> Option<&Path> {
        let folder = self.folder.as_deref()?;
        if !folder.exists() {
            for other in folder.parent()?.read_dir().into_iter().flatten().flatten() {
                let idle = other.metadata().and_then(|it| it.modified()).map(|it| it.elapsed());
                if idle.is_ok_and(|idle| idle.is_ok_and(|idle| idle > MAX_IDLE_TIME)) {
                    let _ = fs::remove_dir_all(other.path());
                }
            }
            fs::create_dir_all(folder).ok()?;
        }
        Some(folder)
    }
}

fn file_name(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}
