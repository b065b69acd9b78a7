use std::{
    fs, io,
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::{Error, RepoPath, Result, platform};

/// The folder that Cairn works in. Nothing outside it is listed or read.
#[derive(Clone, Debug)]
pub struct Root {
    folder: PathBuf,
    pub(crate) honours_gitignore: bool,
}

/// What the file system tells of a file's version without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    modified: i64,
    changed: i64,
    inode: u64,
}

/// The coarsest timestamps in common use are FAT's, at two seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

impl Root {
    pub fn open(folder: &Path) -> Result<Self> {
        let failed = |cause| Error::Open { path: folder.to_owned(), cause };
        let folder = dunce::canonicalize(folder).map_err(failed)?;
        fs::read_dir(&folder).map_err(failed)?;
        Ok(Self { folder, honours_gitignore: true })
    }

    /// Also list what git ignores. `.cairnignore` still counts.
    pub fn with_ignored_files(self) -> Self {
        Self { honours_gitignore: false, ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn stamp(&self, path: &RepoPath) -> io::Result<Stamp> {
        let metadata = fs::symlink_metadata(self.native(path))?;
        let (inode, changed) = platform::change_marks(&metadata);
        let modified = metadata.modified().map_or(0, nanoseconds);
        Ok(Stamp { size: metadata.len(), modified, changed, inode })
    }

    pub(crate) fn native(&self, path: &RepoPath) -> PathBuf {
        self.folder.join(path.to_native())
    }

    /// Where `typed` really is, with links followed; `None` if there is nothing there.
    pub(crate) fn confine(&self, typed: &Path) -> Result<Option<RepoPath>> {
        let Ok(real) = dunce::canonicalize(self.folder.join(typed)) else { return Ok(None) };
        let shown = || typed.display().to_string();
        let inside = real
            .strip_prefix(&self.folder)
            .map_err(|_| Error::OutsideRoot { path: shown(), root: self.folder.clone() })?;
        let mut path = RepoPath::default();
        for part in inside.components().map(Component::as_os_str) {
            if part.eq_ignore_ascii_case(".git") {
                return Err(Error::InsideGit(shown()));
            }
            path = path.join(part.as_encoded_bytes());
        }
        Ok(Some(path))
    }
}

impl Stamp {
    /// Whether any write after `moment` is sure to alter the stamp. A file written within one
    /// tick of the file system's clock could be written again and keep its stamp.
    pub fn is_settled_at(&self, moment: SystemTime) -> bool {
        let grain = CLOCK_GRAIN.as_nanos() as u64;
        [self.modified, self.changed].iter().all(|time| time.abs_diff(nanoseconds(moment)) > grain)
    }
}

pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
