//! Finds the files in a working tree that a command must not read or write. It looks again before
//! each command, but only in the folders that have changed.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use cairn_repo::{Stamp, locked, may_hold_credentials};
use rayon::prelude::*;

/// Agents, editors, git and shells run what is in these, outside the sandbox.
pub(crate) const RUN_BY_OTHERS: [&str; 12] = [
    ".cairn",
    ".husky",
    ".githooks",
    ".envrc",
    ".claude",
    ".mcp.json",
    ".codex",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".vscode",
];
/// These can be run too. A new one is not renamed, since git or the user's editor may have made it.
const PROTECTED: [&str; 2] = [".git", ".idea"];
/// Installed packages and tools' output, which are large and hold nothing of the user's.
pub(crate) const TOOL_FOLDERS: [&str; 14] = [
    "node_modules",
    "site-packages",
    "__pycache__",
    "target",
    ".next",
    ".tox",
    ".nox",
    ".gradle",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".turbo",
    ".pnpm-store",
];

#[derive(Default)]
pub(crate) struct Scan {
    /// The files whose names suggest credentials.
    pub(crate) secret: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    /// Python's virtual environments.
    pub(crate) environments: Vec<PathBuf>,
}

/// The last scan of each working tree, by the path of its top.
#[derive(Default)]
pub(crate) struct ScanCache(Mutex<HashMap<PathBuf, Arc<Mutex<Folder>>>>);

#[derive(Default)]
struct Folder {
    path: PathBuf,
    /// `None` if the folder is so new that it could change and keep the same stamp.
    stamp: Option<Stamp>,
    found: Scan,
    subfolders: Vec<Folder>,
}

impl ScanCache {
    pub(crate) fn of(&self, top: &Path) -> Scan {
        let known = {
            let mut all = locked(&self.0);
            all.retain(|top, _| top.exists());
            all.entry(top.to_owned())
                .or_insert_with(|| Arc::new(Folder::at(top.to_owned()).into()))
                .clone()
        };
        let mut known = locked(&known);
        let mut scan = Scan::default();
        known.refresh(SystemTime::now());
        known.add_to(&mut scan);
        scan
    }
}

impl Folder {
    fn at(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    fn refresh(&mut self, now: SystemTime) {
        let stamp = fs::symlink_metadata(&self.path).ok().map(|it| Stamp::of(&it));
        if stamp.is_none() || stamp != self.stamp {
            self.read();
            self.stamp = stamp.filter(|it| it.is_settled_precisely(now));
        }
        self.subfolders.par_iter_mut().for_each(|it| it.refresh(now));
    }

    fn read(&mut self) {
        let mut known: HashMap<_, _> =
            self.subfolders.drain(..).map(|it| (it.path.clone(), it)).collect();
        self.found = Scan::default();
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            if PROTECTED.iter().chain(&RUN_BY_OTHERS).any(|it| name == *it) {
                self.found.protected.push(path.clone());
            } else if name == "pyvenv.cfg" {
                self.found.environments.push(self.path.clone());
            }
            if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                if may_hold_credentials(&path) {
                    self.found.secret.push(path);
                }
            } else if name != ".git" && TOOL_FOLDERS.iter().all(|it| name != *it) {
                self.subfolders.push(known.remove(&path).unwrap_or_else(|| Self::at(path)));
            }
        }
    }

    fn add_to(&self, scan: &mut Scan) {
        scan.secret.extend_from_slice(&self.found.secret);
        scan.protected.extend_from_slice(&self.found.protected);
        scan.environments.extend_from_slice(&self.found.environments);
        for folder in &self.subfolders {
            folder.add_to(scan);
        }
    }
}
