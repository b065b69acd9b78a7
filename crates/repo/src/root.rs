use std::{
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    Cancellation, Error, RepoPath, Result,
    ignore_rules::{self, CAIRNIGNORE},
};

/// One of the [`crate::Roots`]. The paths that it takes and gives are relative to its own folder.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    folder: PathBuf,
    /// What its paths start with among several roots. Empty for a root that is alone.
    pub(crate) name: RepoPath,
    pub(crate) honours_gitignore: bool,
    pub(crate) cancellation: Cancellation,
}

impl Root {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let failed = |cause| Error::Open { path: folder.to_owned(), cause };
        let folder = dunce::canonicalize(folder).map_err(failed)?;
        fs::read_dir(&folder).map_err(failed)?;
        let (name, cancellation) = Default::default();
        Ok(Self { folder, name, honours_gitignore: true, cancellation })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn native(&self, path: &RepoPath) -> PathBuf {
        let mut native = self.folder.clone();
        native.extend(path.to_native().components());
        native
    }

    /// The path as it is known among all the roots.
    pub(crate) fn qualified(&self, path: &RepoPath) -> RepoPath {
        self.name.join(path.as_bytes())
    }

    /// `real` has no links or `..` in it. `None` if it is elsewhere, or inside git's own folder.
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

    /// Where `path` really is, with links followed, if that is inside this root.
    pub(crate) fn follow(&self, path: &Path) -> Option<RepoPath> {
        self.relative(&dunce::canonicalize(self.folder.join(path)).ok()?)
    }
}

/// In any spelling that some file system takes for `.git`.
fn is_git_folder(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("git~1")
}
