//! The folder in which a project keeps its todos, findings and lessons.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use cairn_repo::{Roots, decode_text, real_path};

use crate::{Error, Result, todo_id::is_named_as_todo};

pub(crate) const KNOWLEDGE: &str = ".knowledge";
pub(crate) const TODOS: &str = "todos";
pub(crate) const WORK_LOG: &str = "todos/.work_log";
/// The largest todo or lesson.
pub(crate) const MAX_NOTE_BYTES: u64 = 1 << 20;
/// The largest ledger or log, which is the limit on any file that Cairn edits.
const MAX_LIST_BYTES: u64 = 32 << 20;

/// The folder that has `todos/` and `.knowledge/`. The paths in those files are relative to it.
pub struct KnowledgeBase {
    pub(crate) roots: Roots,
}

impl KnowledgeBase {
    /// Finds the nearest folder with todos or `.knowledge/`, or else the top of the repository.
    pub fn around(folder: &Path) -> Result<Self> {
        let top = repository_top(folder).unwrap_or(folder);
        let mut inner = folder.ancestors().take_while(|it| *it != top);
        Self::at(inner.find(|it| Self::is_in(it)).unwrap_or(top))
    }

    /// Whether `folder` itself has todos or `.knowledge/`.
    pub fn is_in(folder: &Path) -> bool {
        let mut todos = folder.join(TODOS).read_dir().into_iter().flatten().flatten();
        folder.join(KNOWLEDGE).is_dir()
            || todos.any(|it| is_named_as_todo(&it.file_name().to_string_lossy()))
    }

    pub fn at(folder: &Path) -> Result<Self> {
        Ok(Self { roots: Roots::open(&[folder])? })
    }

    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    pub fn folder(&self) -> &Path {
        self.roots.first_folder()
    }

    /// Locks out a Cairn that has another data folder, if there is git and the system can lock a
    /// folder. The lock is on `.git`, since each edit locks its own file's folder.
    pub fn lock(&self) -> Option<fs::File> {
        let git = fs::File::open(repository_top(self.folder())?.join(".git")).ok()?;
        git.lock().ok().map(|()| git)
    }

    /// Reads a todo, a plan or a lesson. Secrets are not redacted, since the text is written back.
    pub fn read(&self, path: &str) -> Result<String> {
        self.read_bytes(path, MAX_NOTE_BYTES)?
            .map(decode_text)
            .ok_or_else(|| Error::Refused(format!("there is no file {path}")))
    }

    /// Reads the ledger or a log. A missing file counts as empty.
    pub(crate) fn read_list(&self, path: &str) -> Result<String> {
        Ok(self.read_bytes(path, MAX_LIST_BYTES)?.map(decode_text).unwrap_or_default())
    }

    pub(crate) fn read_bytes(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let native = real_path(&self.folder().join(path));
        let read = if native.starts_with(self.folder()) {
            read_file(&native, limit)
        } else {
            Err("it leads out of the project".to_owned())
        };
        read.map_err(|why| Error::Refused(format!("cannot read {path}: {why}")))
    }

    /// In a linked worktree, the same folder in the main worktree. Notes are often not committed.
    pub(crate) fn in_main_worktree(&self) -> Option<PathBuf> {
        let top = repository_top(self.folder())?;
        let link = fs::read_to_string(top.join(".git")).ok()?;
        let own = top.join(link.strip_prefix("gitdir:")?.trim());
        let common = real_path(&own.join(fs::read_to_string(own.join("commondir")).ok()?.trim()));
        if !common.ends_with(".git") {
            return None;
        }
        let main = common.parent()?;
        Some(real_path(&main.join(self.folder().strip_prefix(top).ok()?)))
    }
}

/// A link in a clone could make any file of the user's a prompt, so none is followed out of `base`.
pub(crate) fn entries(base: &Path, folder: &str) -> Vec<fs::DirEntry> {
    let native = base.join(folder);
    if !real_path(&native).starts_with(base) {
        return Vec::new();
    }
    let is_shown = |it: &fs::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
    native.read_dir().into_iter().flatten().flatten().filter(is_shown).collect()
}

pub(crate) fn read_file(path: &Path, limit: u64) -> std::result::Result<Option<Vec<u8>>, String> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Ok(it) if !it.is_file() => Err("it is no plain file".to_owned()),
        Ok(it) if it.len() > limit => Err(format!("it has over {} MiB", limit >> 20)),
        _ => fs::read(path).map(Some).map_err(|it| it.to_string()),
    }
}

fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
