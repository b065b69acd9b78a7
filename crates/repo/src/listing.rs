//! The files of some roots, and what was left out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{RepoPath, SkipReason, Skipped, Stamp, Warning};

/// The stamp of each file of a listing, or `None` for one that is gone.
pub type Stamps = Arc<[Option<Stamp>]>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Listing {
    /// Regular files, sorted.
    pub files: Vec<RepoPath>,
    /// The subfolders, sorted. This is filled only when a single folder is listed.
    pub folders: Vec<RepoPath>,
    /// Links, special files and what `.cairnignore` hides. What git ignores is not mentioned.
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
    /// Known only while the files are watched. As long as none changes, each listing has the very
    /// same `Arc`.
    pub stamps: Option<Stamps>,
    /// The files and folders that the root's own commits cannot have changed: untracked files,
    /// submodules, and a root without git.
    pub(crate) without_history: Vec<RepoPath>,
}

/// A listing in the cache, whose format cannot leave out a field as JSON does.
#[derive(Serialize, Deserialize)]
struct Stored {
    files: Vec<RepoPath>,
    skipped: Vec<(RepoPath, SkipReason, Option<String>)>,
    warnings: Vec<(Option<RepoPath>, String)>,
    without_history: Vec<RepoPath>,
}

impl Listing {
    pub fn has_history(&self, path: &RepoPath) -> bool {
        let ends = memchr::memchr_iter(b'/', path.as_bytes()).chain([0, path.as_bytes().len()]);
        let mut places = ends.map(|end| RepoPath::from_bytes(&path.as_bytes()[..end]));
        places.all(|place| self.without_history.binary_search(&place).is_err())
    }

    pub(crate) fn filtered(&self, keep: impl Fn(&RepoPath) -> bool) -> Self {
        let kept: Vec<usize> = (0..self.files.len()).filter(|at| keep(&self.files[*at])).collect();
        Self {
            files: kept.iter().map(|at| self.files[*at].clone()).collect(),
            stamps: self.stamps.as_ref().map(|all| kept.iter().map(|at| all[*at]).collect()),
            skipped: self.skipped.iter().filter(|skipped| keep(&skipped.path)).cloned().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.files.sort_unstable();
        self.folders.sort_unstable();
        self.without_history.sort_unstable();
        self.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        self
    }

    pub(crate) fn prefixed_with(mut self, folder: &RepoPath) -> Self {
        if !folder.as_str().is_empty() {
            let skipped = self.skipped.iter_mut().map(|skipped| &mut skipped.path);
            for path in self
                .files
                .iter_mut()
                .chain(&mut self.folders)
                .chain(&mut self.without_history)
                .chain(skipped)
            {
                *path = folder.join(path.as_bytes());
            }
        }
        self
    }

    pub(crate) fn joined(mut self, mut other: Self) -> Self {
        self.stamps = None;
        self.files.append(&mut other.files);
        self.folders.append(&mut other.folders);
        self.skipped.append(&mut other.skipped);
        self.warnings.append(&mut other.warnings);
        self.without_history.append(&mut other.without_history);
        self
    }
}

impl From<Listing> for Stored {
    fn from(Listing { files, skipped, warnings, without_history, .. }: Listing) -> Self {
        Self {
            files,
            skipped: skipped.into_iter().map(|it| (it.path, it.reason, it.detail)).collect(),
            warnings: warnings.into_iter().map(|it| (it.path, it.message)).collect(),
            without_history,
        }
    }
}

impl From<Stored> for Listing {
    fn from(Stored { files, skipped, warnings, without_history }: Stored) -> Self {
        let skip = |(path, reason, detail)| Skipped { path, reason, detail };
        Self {
            files,
            skipped: skipped.into_iter().map(skip).collect(),
            warnings: warnings
                .into_iter()
                .map(|(path, message)| Warning { path, message })
                .collect(),
            without_history,
            ..Self::default()
        }
    }
}
