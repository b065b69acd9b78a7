//! Finds the files in a working tree that a command must not read or write. It looks again before
//! each command, but only in the folders that have changed.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use cairn_repo::{Stamp, may_hold_credentials};
use rayon::prelude::*;

use crate::locked;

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
pub(crate) struct Survey {
    /// By their names alone.
    pub(crate) secret: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    /// Python's virtual environments.
    pub(crate) environments: Vec<PathBuf>,
}

/// What was found last time, by the tops of working trees.
#[derive(Default)]
pub(crate) struct Surveys(Mutex<HashMap<PathBuf, Arc<Mutex<Folder>>>>);

#[derive(Default)]
struct Folder {
    path: PathBuf,
    /// `None` if it could change without getting another.
    stamp: Option<Stamp>,
    found: Survey,
    inner: Vec<Folder>,
}

impl Surveys {
    pub(crate) fn of(&self, top: &Path) -> Survey {
        let known = {
            let mut all = locked(&self.0);
            all.retain(|top, _| top.exists());
            all.entry(top.to_owned())
                .or_insert_with(|| Arc::new(Folder::at(top.to_owned()).into()))
                .clone()
        };
        let (mut known, mut survey) = (locked(&known), Survey::default());
        known.refresh(SystemTime::now());
        known.add_to(&mut survey);
        survey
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
            self.stamp = stamp.filter(|it| it.is_settled_on_its_clock(now));
        }
        self.inner.par_iter_mut().for_each(|it| it.refresh(now));
    }

    fn read(&mut self) {
        let mut known: HashMap<_, _> =
            self.inner.drain(..).map(|it| (it.path.clone(), it)).collect();
        self.found = Survey::default();
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            if PROTECTED.iter().chain(&RUN_BY_OTHERS).any(|it| name == *it) {
                self.found.protected.push(path.clone());
            } else if name == "pyvenv.cfg" {
                self.found.environments.push(self.path.clone());
            }
            if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                self.found.secret.extend(may_hold_credentials(&path).then_some(path));
            } else if name != ".git" && TOOL_FOLDERS.iter().all(|it| name != *it) {
                self.inner.push(known.remove(&path).unwrap_or_else(|| Self::at(path)));
            }
        }
    }

    fn add_to(&self, survey: &mut Survey) {
        survey.secret.extend_from_slice(&self.found.secret);
        survey.protected.extend_from_slice(&self.found.protected);
        survey.environments.extend_from_slice(&self.found.environments);
        self.inner.iter().for_each(|it| it.add_to(survey));
    }
}
