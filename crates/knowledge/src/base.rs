//! Where a project keeps what it knows.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use cairn_repo::{Roots, decode_text, real_path};

use crate::{Error, Result};

pub(crate) const KNOWLEDGE: &str = ".knowledge";
pub(crate) const TODOS: &str = "todos";
/// For a todo or a lesson.
pub(crate) const MAX_NOTE_BYTES: u64 = 1 << 20;
/// For the ledger and the logs, as for any file that Cairn edits.
const MAX_LIST_BYTES: u64 = 32 << 20;

/// All paths in its files are from its folder.
pub struct Base {
    pub(crate) roots: Roots,
}

impl Base {
    /// From `folder` up to the top of its repository, the first that has any knowledge; else the top.
    pub fn around(folder: &Path) -> Result<Self> {
        let top = top_of(folder).unwrap_or(folder);
        let has_todos = |folder: &Path| {
            let mut files = folder.join(TODOS).read_dir().into_iter().flatten().flatten();
            files.any(|it| crate::todos::is_named_as_todo(&it.file_name().to_string_lossy()))
        };
        let mut inner = folder.ancestors().take_while(|it| *it != top);
        Self::at(inner.find(|it| it.join(KNOWLEDGE).is_dir() || has_todos(it)).unwrap_or(top))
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

    /// Keeps out a Cairn with another data folder, where there is git and the system can lock a
    /// folder. It is on `.git`, since each edit locks the folder that it is in.
    pub fn lock(&self) -> Option<fs::File> {
        let git = fs::File::open(top_of(self.folder())?.join(".git")).ok()?;
        git.lock().ok().map(|()| git)
    }

    /// A todo, a plan or a lesson, with its secrets: it is to be written back.
    pub fn read(&self, path: &str) -> Result<String> {
        self.read_bytes(path, MAX_NOTE_BYTES)?
            .map(decode_text)
            .ok_or_else(|| Error::Refused(format!("there is no file {path}")))
    }

    /// Empty if there is no such file.
    pub(crate) fn read_list(&self, path: &str) -> Result<String> {
        Ok(self.read_bytes(path, MAX_LIST_BYTES)?.map(decode_text).unwrap_or_default())
    }

    pub(crate) fn read_bytes(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let native = real_path(&self.folder().join(path));
        let read = match native.starts_with(self.folder()) {
            true => read_file(&native, limit),
            false => Err("it leads out of the project".to_owned()),
        };
        read.map_err(|why| Error::Refused(format!("cannot read {path}: {why}")))
    }

    /// In a linked worktree, the same place in the main one: notes are often not committed.
    pub(crate) fn twin(&self) -> Option<PathBuf> {
        let top = top_of(self.folder())?;
        let link = fs::read_to_string(top.join(".git")).ok()?;
        let own = top.join(link.strip_prefix("gitdir:")?.trim());
        let common = real_path(&own.join(fs::read_to_string(own.join("commondir")).ok()?.trim()));
        let main = common.parent().filter(|_| common.ends_with(".git"))?;
        Some(real_path(&main.join(self.folder().strip_prefix(top).ok()?)))
    }
}

/// A link in a clone could make any file of the user's a prompt, so none is followed out of `base`.
pub(crate) fn entries(base: &Path, folder: &str) -> Vec<fs::DirEntry> {
    let native = base.join(folder);
    let listing = native.read_dir().ok().filter(|_| real_path(&native).starts_with(base));
    let is_shown = |it: &fs::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
    listing.into_iter().flatten().flatten().filter(is_shown).collect()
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

pub(crate) fn without_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    name.rsplit_once('.').filter(|it| it.1.eq_ignore_ascii_case(extension)).map(|it| it.0)
}

fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}
