//! A command gets a copy of the git folder, and what it may change is brought back when it ends.
//!
//! Git changes a file by making another beside it, so allowing one file would allow the folder. A
//! command could then plant a setting that runs code, or delete the history.

mod write_back;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use cairn_repo::rebase_path;

use super::{Repository, git, output_of};
use crate::{
    Policy,
    places::{Access, Places, Secret},
};

/// The folder in the copy at which the real objects are mounted.
const OBJECTS: &str = "objects-read-only";
/// The state of a rebase or a cherry-pick that has stopped.
const STATE_FOLDERS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];

pub(crate) struct GitCopy {
    repository: Repository,
    folder: PathBuf,
    may_write: bool,
    /// The file of the branch that may be moved, and its log.
    branch: Vec<PathBuf>,
    /// What each file of the copy held at first, by the real files' paths.
    copied: BTreeMap<PathBuf, Vec<u8>>,
    /// Tracked files that git is told to skip, since it would see their stand-ins.
    skipped: Vec<PathBuf>,
}

impl GitCopy {
    /// `hidden` are files in the workspace that git must not take for changes.
    pub(crate) fn new(
        repository: Repository,
        folder: PathBuf,
        policy: &Policy,
        hidden: &[&Secret],
        places: &mut Places,
    ) -> io::Result<Self> {
        let (own, common) = (repository.own.clone(), repository.common.clone());
        let file_in = |folder: &str| policy.branch.as_ref().map(|it| common.join(folder).join(it));
        let branch = ["refs/heads", "logs/refs/heads"].into_iter().filter_map(file_in).collect();
        let skipped = hidden.iter().filter(|it| it.is_tracked).map(|it| it.path.clone()).collect();
        let may_write = policy.may_write;
        let mut copy =
            Self { repository, folder, may_write, branch, copied: BTreeMap::new(), skipped };
        copy.mirror(&common, places)?;
        if own != common {
            copy.mirror(&own, places)?;
        }
        // With the rest of `refs` read-only, `git stash` and `git tag` fail before they do anything.
        if let Some(branches) = file_in("refs/heads").as_deref().and_then(Path::parent) {
            fs_err::create_dir_all(branches)?;
            copy.mirror(branches, places)?;
        }
        let logs = [own.join("logs/HEAD"), common.join("logs/refs/stash")];
        let state = STATE_FOLDERS.iter().flat_map(|it| files_below(&own.join(it)));
        for file in logs.into_iter().chain(file_in("logs/refs/heads")).chain(state) {
            copy.add(&file)?;
        }
        let objects = copy.path_in_copy(&common.join("objects"));
        for name in ["info", "pack"] {
            fs_err::create_dir_all(objects.join(name))?;
        }
        fs_err::write(objects.join("info/alternates"), format!("../{OBJECTS}\n"))?;
        places.set(common.join(OBJECTS), Access::View(common.join("objects")));
        copy.hide_from_git(hidden, places)?;
        Ok(copy)
    }

    fn mirror(&mut self, real: &Path, places: &mut Places) -> io::Result<()> {
        let is_top = [&self.repository.own, &self.repository.common].contains(&&real.to_owned());
        fs_err::create_dir_all(self.path_in_copy(real))?;
        places.set(real, Access::Own(self.path_in_copy(real)));
        for entry in fs_err::read_dir(real)?.flatten() {
            let (path, name, kind) = (entry.path(), entry.file_name(), entry.file_type()?);
            match name.to_string_lossy().as_ref() {
                _ if places.all.contains_key(&path) => {}
                name if name.ends_with(".lock") => {}
                "objects" | "logs" if is_top => {}
                name if is_top && STATE_FOLDERS.contains(&name) => {}
                "lfs" if is_top && self.may_write => places.set(path, Access::Write),
                _ if kind.is_symlink() => places.set(&path, Access::Link(fs::read_link(&path)?)),
                _ if kind.is_file() && (!is_top || self.is_state(&path)) => self.add(&path)?,
                _ if kind.is_file() || kind.is_dir() => places.set(path, Access::Read),
                _ => {}
            }
        }
        Ok(())
    }

    /// Copies a file with its modification time, by which git tells whether to trust its index.
    fn add(&mut self, real: &Path) -> io::Result<()> {
        let (Ok(metadata), Ok(bytes)) = (fs::metadata(real), fs::read(real)) else { return Ok(()) };
        let place = self.path_in_copy(real);
        if let Some(folder) = place.parent() {
            fs_err::create_dir_all(folder)?;
        }
        let mut file = File::create(place)?;
        file.write_all(&bytes)?;
        file.set_modified(metadata.modified()?)?;
        self.copied.insert(real.to_owned(), bytes);
        Ok(())
    }

    fn hide_from_git(&mut self, hidden: &[&Secret], places: &mut Places) -> io::Result<()> {
        let Repository { top, own, common } = &self.repository;
        let list = common.join("info/exclude");
        let mut patterns = [fs::read(&list).unwrap_or_default(), b"\n".into()].concat();
        for path in hidden.iter().filter_map(|it| it.path.strip_prefix(top).ok()) {
            patterns.extend(cairn_repo::ignore_pattern(path.as_os_str().as_encoded_bytes()));
        }
        places.set(list, Access::Text(patterns));
        if !self.skipped.is_empty() {
            self.mark_skipped("--skip-worktree");
            let index = own.join("index");
            let bytes = fs::read(self.path_in_copy(&index))?;
            self.copied.insert(index, bytes);
        }
        Ok(())
    }

    fn mark_skipped(&self, option: &str) {
        let mut git = git(&self.repository.top);
        git.env("GIT_INDEX_FILE", self.path_in_copy(&self.repository.own.join("index")));
        output_of(git.args(["update-index", option, "--"]).args(&self.skipped));
    }

    /// Whether the file is this working tree's index, its HEAD, or part of an unfinished operation.
    fn is_state(&self, real: &Path) -> bool {
        let Ok(inner) = real.strip_prefix(&self.repository.own) else { return false };
        let name = inner.to_string_lossy();
        matches!(&*name, "index" | "logs/HEAD")
            || name.starts_with("sharedindex.")
            || name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_')
            || STATE_FOLDERS.iter().any(|it| inner.starts_with(it))
    }

    pub(crate) fn holds(&self, real: &Path) -> bool {
        real.starts_with(&self.repository.common)
    }

    fn path_in_copy(&self, real: &Path) -> PathBuf {
        rebase_path(real, &self.repository.common, &self.folder)
    }
}

/// Lists only plain files, since a link may lead to what the command cannot read.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_below(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    entries.flat_map(files).collect()
}
