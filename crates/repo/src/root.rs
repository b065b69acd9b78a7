use std::{
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    Cancellation, Error, RepoPath, Result,
    ignore_rules::{self, CAIRNIGNORE},
};

/// One of the [`crate::Roots`]. Its methods take and return paths relative to its own folder.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    folder: PathBuf,
    /// The prefix of this root's paths when there are several roots. It is empty for a single root.
    pub(crate) name: RepoPath,
    pub(crate) honours_gitignore: bool,
    pub(crate) cancellation: Cancellation,
}

impl Root {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let failed = |cause| Error::Open { path: folder.to_owned(), cause };
        let folder = dunce::canonicalize(folder).map_err(failed)?;
        fs::read_dir(&folder).map_err(failed)?;
        Ok(Self {
            folder,
            name: RepoPath::default(),
            honours_gitignore: true,
            cancellation: Cancellation::default(),
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn native(&self, path: &RepoPath) -> PathBuf {
        let mut native = self.folder.clone();
        native.extend(path.to_native().components());
        native
    }

    /// Adds this root's name to `path`.
    pub(crate) fn qualified(&self, path: &RepoPath) -> RepoPath {
        self.name.join(path.as_bytes())
    }

    /// Makes a canonical path relative to this root. Returns `None` if the path is outside the
    /// root, or inside git's own folder.
    pub(crate) fn relative(&self, real: &Path) -> Option<RepoPath> {
        let mut parts =
            real.strip_prefix(&self.folder).ok()?.components().map(Component::as_os_str);
        parts.try_fold(RepoPath::default(), |path, part| {
            (!is_git_folder(part)).then(|| path.join(part.as_encoded_bytes()))
        })
    }

    /// Returns a function that tells whether `.cairnignore` hides a path, which need not exist.
    pub(crate) fn cairnignore_filter(&self) -> impl FnMut(&RepoPath) -> bool {
        ignore_rules::path_filter(self.folder(), CAIRNIGNORE)
    }

    /// Follows the links in `path`. Returns `None` unless the target is inside this root.
    pub(crate) fn follow(&self, path: &Path) -> Option<RepoPath> {
        self.relative(&dunce::canonicalize(self.folder.join(path)).ok()?)
    }
}

/// Whether `name` is `.git`, in any spelling that some file system accepts for it.
fn is_git_folder(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
}
