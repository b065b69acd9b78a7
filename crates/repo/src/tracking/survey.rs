//! A listing, with what shows whether it is still right.

use std::{
    ffi::OsString,
    fs::{self, FileType},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::watcher::{device_of, reports_all_changes};
use crate::{
    Listing, RepoPath, Stamp,
    ignore_rules::{CAIRNIGNORE, GITIGNORE},
    other_tools::is_store,
};

/// The entries of a folder whose contents decide what is listed.
pub(crate) const RULE_FILES: [&str; 4] = [GITIGNORE, CAIRNIGNORE, ".gitmodules", ".git"];

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub(super) listing: Listing,
    /// False once a file has come or gone. The folders and the rules may still be right.
    pub(super) is_listing_right: bool,
    /// Every folder in which a new file could be listed, sorted.
    pub(super) folders: Vec<Folder>,
    /// Each file with rules, and its stamp if it exists.
    rule_files: Vec<(PathBuf, Option<Stamp>)>,
    pub(super) circumstances: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Folder {
    pub(super) path: RepoPath,
    /// `None` if the folder had only just changed, so that a further change might not show.
    stamp: Option<Stamp>,
    names: Names,
}

/// Hashes of a folder's entries.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Names {
    /// Of its subfolders and its files with rules.
    structure: u64,
    files: u64,
}

/// A folder that has just been read.
pub(crate) struct SeenFolder {
    pub(crate) path: RepoPath,
    pub(crate) subfolders: Vec<RepoPath>,
    rule_files: Vec<&'static str>,
    metadata: Option<fs::Metadata>,
    names: Names,
}

/// How a root differs from its survey, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Difference {
    None,
    Files,
    Structure,
}

impl Survey {
    /// `started` is when the work on `listing` began.
    pub(crate) fn new(
        root: &Path,
        listing: &Listing,
        mut seen: Vec<SeenFolder>,
        mut rule_files: Vec<PathBuf>,
        circumstances: u64,
        started: SystemTime,
    ) -> Option<Self> {
        seen.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut devices = Vec::new();
        for folder in &seen {
            let native = || root.join(folder.path.to_native());
            let device = device_of(folder.metadata.as_ref()?);
            if !devices.contains(&device) {
                reports_all_changes(&native()).then(|| devices.push(device))?;
            }
            if !folder.rule_files.is_empty() {
                rule_files.extend(rule_files_named(&native(), &folder.rule_files));
            }
        }
        rule_files.sort_unstable();
        rule_files.dedup();
        let stamped = |path: PathBuf| match stamp_of_file(&path) {
            Some(stamp) if !stamp.precedes(started) => None,
            stamp => Some((path, stamp)),
        };
        let rule_files = rule_files.into_iter().map(stamped).collect::<Option<_>>()?;
        let folder = |SeenFolder { path, metadata, names, .. }| {
            let stamp = metadata.map(|it| Stamp::of(&it)).filter(|it| it.precedes(started));
            Folder { path, stamp, names }
        };
        let folders: Vec<Folder> = seen.into_iter().map(folder).collect();
        // A file that came after git had looked is among a folder's entries, but not in the listing.
        let is_listing_right = folders.iter().all(|folder| folder.stamp.is_some());
        Some(Self {
            listing: listing.clone(),
            is_listing_right,
            folders,
            rule_files,
            circumstances,
        })
    }

    /// Compares the rules, and the folders that are `suspect`. Notes what is in those now.
    pub(super) fn compare(
        &mut self,
        root: &Path,
        is_suspect: impl Fn(&RepoPath) -> bool + Sync,
    ) -> Difference {
        if self.rule_files.iter().any(|(path, stamp)| stamp_of_file(path) != *stamp) {
            return Difference::Structure;
        }
        let suspects: Vec<_> = self.folders.iter_mut().filter(|it| is_suspect(&it.path)).collect();
        let now = SystemTime::now();
        let differences = suspects.into_par_iter().with_min_len(64).map(|it| it.compare(root, now));
        let difference = differences.max().unwrap_or(Difference::None);
        self.is_listing_right &= difference == Difference::None;
        difference
    }

    pub(super) fn has_same_structure(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|survey| {
            survey.folders.iter().map(|folder| (&folder.path, folder.names.structure))
        });
        self.rule_files == other.rule_files && own.eq(others)
    }
}

impl Folder {
    fn compare(&mut self, root: &Path, now: SystemTime) -> Difference {
        let native = root.join(self.path.to_native());
        let stamp = native.symlink_metadata().ok().map(|it| Stamp::of(&it));
        if stamp.is_some() && stamp == self.stamp {
            return Difference::None;
        }
        // Saving a file often renames another over it, which leaves the same names.
        let names = Names::of(read_entries(&native).as_deref().ok());
        self.stamp = stamp.filter(|stamp| stamp.precedes(now));
        match std::mem::replace(&mut self.names, names) {
            old if old.structure != names.structure => Difference::Structure,
            old if old.files != names.files => Difference::Files,
            _ => Difference::None,
        }
    }
}

impl Names {
    /// A folder that cannot be read has no `entries`.
    fn of(entries: Option<&[(OsString, FileType)]>) -> Self {
        let mut names = Self { structure: entries.is_some().into(), files: 0 };
        for (name, kind) in entries.unwrap_or_default() {
            let is_structure = kind.is_dir() || RULE_FILES.iter().any(|rules| name == rules);
            let hash = if is_structure { &mut names.structure } else { &mut names.files };
            let kind = [kind.is_dir(), kind.is_file(), kind.is_symlink()].iter().position(|is| *is);
            *hash = xxh3_64_with_seed(name.as_encoded_bytes(), *hash ^ kind.unwrap_or(3) as u64);
        }
        names
    }
}

impl SeenFolder {
    /// Call this after reading `entries`, which are `None` if that failed.
    pub(crate) fn new(
        root: &Path,
        path: &RepoPath,
        entries: Option<&[(OsString, FileType)]>,
    ) -> Self {
        let all = || entries.unwrap_or_default().iter();
        let subfolders = all().filter(|(name, kind)| kind.is_dir() && !is_store(name));
        let has = |wanted: &&str| all().any(|(name, _)| name == wanted);
        Self {
            path: path.clone(),
            subfolders: subfolders.map(|(name, _)| path.join(name.as_encoded_bytes())).collect(),
            rule_files: RULE_FILES.into_iter().filter(has).collect(),
            metadata: root.join(path.to_native()).symlink_metadata().ok(),
            names: Names::of(entries),
        }
    }

    pub(crate) fn is_repository(&self) -> bool {
        self.rule_files.contains(&".git")
    }
}

/// Reads a folder's entries, sorted by name.
pub(crate) fn read_entries(folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let describe = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
    let entries = fs::read_dir(folder)?.map(|entry| describe(entry?));
    let mut entries: Vec<_> = entries.collect::<io::Result<_>>()?;
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// The files to compare for these `names` in `folder`. Git's own folder changes all the time, so its
/// `HEAD` stands for it.
pub(crate) fn rule_files_named(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    let head = names.contains(&".git").then_some(&".git/HEAD");
    names.iter().chain(head).map(|name| folder.join(name)).collect()
}

/// Follows links, as git does for its config.
fn stamp_of_file(path: &Path) -> Option<Stamp> {
    path.metadata().ok().filter(|it| it.is_file()).map(|it| Stamp::of(&it))
}
