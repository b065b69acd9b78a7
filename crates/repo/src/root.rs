use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    Cancellation, Error, RepoPath, Result, git_folder,
    ignore_rules::{self, CAIRNIGNORE},
    other_tools::is_store,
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

    /// The root of the checked-out submodule at `path`, whose paths are named from this root.
    pub(crate) fn submodule(&self, path: &RepoPath) -> Option<Self> {
        let folder = self.native(path);
        let is_real = self.follow(&path.to_native()).is_some_and(|real| real == *path);
        (is_real && git_folder(&folder).is_some()).then(|| Self {
            folder,
            name: self.qualified(path),
            ..self.clone()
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
    /// root, or inside the store of git or a tool like it.
    pub(crate) fn relative(&self, real: &Path) -> Option<RepoPath> {
        let mut parts =
            real.strip_prefix(&self.folder).ok()?.components().map(Component::as_os_str);
        parts.try_fold(RepoPath::default(), |path, part| {
            (!is_store(part)).then(|| path.join(part.as_encoded_bytes()))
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
