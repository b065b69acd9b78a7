//! Finds the files in a working tree that a command must not read or write. It looks again before
//! each command, but only in the folders that have changed.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use cairn_repo::{Stamp, may_hold_credentials};
use rayon::prelude::*;

/// Git, Cairn, editors and other agents run what is in these, outside the sandbox.
const PROTECTED: [&str; 13] = [
    ".git",
    ".cairn",
    ".husky",
    ".githooks",
    ".claude",
    ".mcp.json",
    ".codex",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".vscode",
    ".idea",
];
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
}

/// What was found last time, by the tops of working trees.
#[derive(Default)]
pub(crate) struct Surveys(Mutex<HashMap<PathBuf, Arc<Folder>>>);

#[derive(Default)]
struct Folder {
    /// `None` if it could change without getting another.
    stamp: Option<Stamp>,
    found: Arc<Survey>,
    inner: Vec<(PathBuf, Arc<Folder>)>,
}

impl Surveys {
    pub(crate) fn of(&self, top: &Path) -> Survey {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = all().get(top).cloned().unwrap_or_default();
        let (now, mut survey) =
            (Arc::new(known.refreshed(top, SystemTime::now())), Survey::default());
        now.add_to(&mut survey);
        let mut all = all();
        all.retain(|top, _| top.exists());
        all.insert(top.to_owned(), now);
        survey
    }
}

impl Folder {
    fn refreshed(&self, path: &Path, now: SystemTime) -> Self {
        let stamp = fs::symlink_metadata(path).ok().map(|it| Stamp::of(&it));
        let (found, inner) = match stamp {
            Some(_) if stamp == self.stamp => (self.found.clone(), self.inner.clone()),
            _ => self.read(path),
        };
        let refresh = |(path, known): (PathBuf, Arc<Self>)| {
            let folder = known.refreshed(&path, now).into();
            (path, folder)
        };
        let inner = inner.into_par_iter().map(refresh).collect();
        Self { stamp: stamp.filter(|it| it.is_settled_at(now)), found, inner }
    }

    fn read(&self, path: &Path) -> (Arc<Survey>, Vec<(PathBuf, Arc<Self>)>) {
        let known: HashMap<_, _> = self.inner.iter().cloned().collect();
        let (mut found, mut inner) = (Survey::default(), Vec::new());
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            if PROTECTED.iter().any(|it| name == *it) {
                found.protected.push(path.clone());
            }
            if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                found.secret.extend(may_hold_credentials(&path).then_some(path));
            } else if name != ".git" && TOOL_FOLDERS.iter().all(|it| name != *it) {
                let known = known.get(&path).cloned().unwrap_or_default();
                inner.push((path, known));
            }
        }
        (found.into(), inner)
    }

    fn add_to(&self, survey: &mut Survey) {
        survey.secret.extend(self.found.secret.iter().cloned());
        survey.protected.extend(self.found.protected.iter().cloned());
        self.inner.iter().for_each(|(_, it)| it.add_to(survey));
    }
}
