//! A change to many files, worked out in memory from what is on disk now.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{Content, EditError, OnConflict, Step, merge_contents};
use crate::real_path;

/// The planned content of several files. All paths are absolute.
#[derive(Default)]
pub struct Rewrite {
    files: BTreeMap<PathBuf, Planned>,
    /// These folders are removed if they end up empty.
    removable_folders: BTreeSet<PathBuf>,
    wanted_folders: BTreeSet<PathBuf>,
    clashes: BTreeSet<PathBuf>,
}

struct Planned {
    found: Content,
    wanted: Content,
}

impl Rewrite {
    /// Plans the undoing of all of a change's steps, which are given oldest first.
    pub fn taking_back(steps: &[Step]) -> Result<Self, EditError> {
        let mut rewrite = Self::default();
        for step in steps.iter().rev() {
            rewrite.take_back(step)?;
        }
        Ok(rewrite)
    }

    /// Undoes one step, and keeps what has been written since. Pass the newest step first. A step
    /// that never ran, or is already undone, has no effect.
    pub fn take_back(&mut self, step: &Step) -> Result<(), EditError> {
        match step {
            Step::Replace { path, after: Content::Folder, .. } => {
                self.wanted_folders.remove(path);
                self.removable_folders.insert(path.clone());
            }
            Step::Replace { path, before: Content::Folder, .. } => {
                self.wanted_folders.insert(path.clone());
            }
            Step::Replace { path, before, after } => {
                let now = &mut self.file(path)?.wanted;
                // A file that someone has deleted since stays deleted.
                if *now == Content::Absent && *after != Content::Absent {
                    return Ok(());
                }
                let merged = merge_contents(after, now, before, OnConflict::KeepOurs);
                if merged.has_conflict {
                    self.clashes.insert(path.clone());
                } else {
                    *now = merged.content;
                }
            }
            Step::Move { from, to, .. } => self.move_back(from, to)?,
        }
        Ok(())
    }

    /// The files in which later work conflicts with a step that is to be undone.
    pub fn clashes(&self) -> &BTreeSet<PathBuf> {
        &self.clashes
    }

    /// The files that this rewrite would change.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|(_, it)| it.found != it.wanted).map(|(path, _)| path.as_path())
    }

    /// What this rewrite would write at `path`, if anything.
    pub fn outcome(&self, path: &Path) -> Option<&Content> {
        self.files.get(path).filter(|it| it.found != it.wanted).map(|it| &it.wanted)
    }

    /// Plans to write `content` at `path`, whatever is there.
    pub fn set(&mut self, path: &Path, content: Content) -> Result<(), EditError> {
        self.clashes.remove(path);
        *self.slot(path)? = content;
        Ok(())
    }

    /// Leaves that file as it is on disk.
    pub fn leave(&mut self, path: &Path) {
        self.files.remove(path);
        self.clashes.remove(path);
    }

    /// Plans to remove the folders between `top` and `path` if they end up empty, as git does.
    pub fn drop_empty_folders(&mut self, top: &Path, path: &Path) {
        let folders = path.ancestors().skip(1).take_while(|it| *it != top);
        self.removable_folders.extend(folders.map(PathBuf::from));
    }

    pub fn into_steps(self) -> Vec<Step> {
        let replace =
            |path: &PathBuf, before, after| Step::Replace { path: path.clone(), before, after };
        let mut steps = Vec::new();
        let mut writes = Vec::new();
        let mut needed = self.wanted_folders;
        let mut removable = self.removable_folders;
        for (path, Planned { mut found, wanted }) in self.files {
            if found == wanted {
                continue;
            }
            // Only a file takes a file's place in one step.
            if found != Content::Absent && (found.bytes().is_none() || wanted.bytes().is_none()) {
                let found = std::mem::replace(&mut found, Content::Absent);
                steps.push(replace(&path, found, Content::Absent));
            }
            if wanted != Content::Absent {
                needed.extend(path.parent().map(PathBuf::from));
                removable.insert(path.clone());
                writes.push(replace(&path, found, wanted));
            }
        }
        let needed: BTreeSet<PathBuf> =
            needed.iter().flat_map(|it| it.ancestors()).map(PathBuf::from).collect();
        let is_folder = |path: &PathBuf| path.is_dir() && real_path(path) == *path;
        let removed: BTreeSet<&Path> = steps.iter().map(Step::path).collect();
        let mut emptied: BTreeSet<PathBuf> = BTreeSet::new();
        for folder in removable.iter().rev().filter(|it| !needed.contains(*it) && is_folder(it)) {
            let mut entries = folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
            if entries.all(|it| removed.contains(it.as_path()) || emptied.contains(&it)) {
                emptied.insert(folder.clone());
            }
        }
        steps.extend(emptied.iter().rev().map(|it| replace(it, Content::Folder, Content::Absent)));
        let missing = needed.iter().filter(|it| !is_folder(it));
        steps.extend(missing.map(|it| replace(it, Content::Absent, Content::Folder)));
        steps.extend(writes);
        steps
    }

    /// Returns the planned content of `path`, to be read or changed. At first it is what is on
    /// disk.
    pub(crate) fn slot(&mut self, path: &Path) -> Result<&mut Content, EditError> {
        Ok(&mut self.file(path)?.wanted)
    }

    fn file(&mut self, path: &Path) -> Result<&mut Planned, EditError> {
        use std::collections::btree_map::Entry;
        Ok(match self.files.entry(path.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let found = Content::file_at(path)?;
                new.insert(Planned { wanted: found.clone(), found })
            }
        })
    }

    /// Undoes a move. A folder goes back with whatever it holds now.
    fn move_back(&mut self, from: &Path, to: &Path) -> Result<(), EditError> {
        if to.is_dir() && !to.is_symlink() {
            for entry in ignore::WalkBuilder::new(to).standard_filters(false).build().flatten() {
                if entry.file_type().is_some_and(|it| it.is_dir()) {
                    self.removable_folders.insert(entry.into_path());
                } else {
                    self.file(entry.path())?;
                }
            }
        }
        self.file(to)?;
        let inside = self.files.range(to.to_owned()..).take_while(|(it, _)| it.starts_with(to));
        let present = inside.filter(|(_, it)| it.wanted != Content::Absent);
        for path in present.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let old_path = crate::rebase_path(&path, to, from);
            if *self.slot(&old_path)? == Content::Absent {
                *self.slot(&old_path)? = std::mem::replace(self.slot(&path)?, Content::Absent);
            } else {
                self.clashes.insert(path);
            }
        }
        Ok(())
    }
}
