//! The folders that Cairn works in, and the checks that keep every path inside them.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use crate::{
    Cancellation, Error, RepoPath, Result, Stamp, Tracker, lookalikes, other_tools, root::Root,
    tracking::Tracked,
};

const MAX_ROOTS: usize = 32;

/// One or more folders, seen as one tree. With several, each path starts with its folder's name.
#[derive(Clone, Debug)]
pub struct Roots {
    /// There is always at least one root.
    pub(crate) all: Vec<Root>,
    pub(crate) enforces_cairnignore: bool,
    pub(crate) current: RepoPath,
    pub(crate) tracker: Option<Arc<Tracker>>,
}

impl Roots {
    /// Opens `folders`, or the current folder if none is given.
    pub fn open(folders: &[impl AsRef<Path>]) -> Result<Self> {
        if folders.len() > MAX_ROOTS {
            return Err(Error::TooManyRoots(MAX_ROOTS));
        }
        let mut all: Vec<Root> = Vec::new();
        let current = folders.is_empty().then_some(Path::new("."));
        for folder in folders.iter().map(AsRef::as_ref).chain(current) {
            let root = Root::open(folder)?;
            // A file must have one name, so a folder inside another is no root of its own.
            if !all.iter().any(|other| root.folder().starts_with(other.folder())) {
                all.retain(|other| !other.folder().starts_with(root.folder()));
                all.push(root);
            }
        }
        if all.len() > 1 {
            for at in 0..all.len() {
                all[at].name = unused_name(all[at].folder(), &all[..at]);
            }
        }
        Ok(Self { all, enforces_cairnignore: false, current: RepoPath::default(), tracker: None })
    }

    /// Makes listings include what git ignores. `.cairnignore` still applies.
    pub fn with_ignored_files(mut self) -> Self {
        for root in &mut self.all {
            root.honours_gitignore = false;
        }
        self
    }

    /// What `.cairnignore` hides stays hidden even when it is named.
    pub fn with_cairnignore_enforced(self) -> Self {
        Self { enforces_cairnignore: true, ..self }
    }

    pub fn with_cancellation(mut self, cancellation: &Cancellation) -> Self {
        for root in &mut self.all {
            root.cancellation = cancellation.clone();
        }
        self
    }

    /// Lets listings, searches and snapshots build on earlier ones.
    pub fn with_tracker(self, tracker: &Arc<Tracker>) -> Self {
        Self { tracker: Some(tracker.clone()), ..self }
    }

    pub(crate) fn tracked(&self, root: &Root) -> Option<Tracked<'_>> {
        self.tracker.as_ref().filter(|_| root.honours_gitignore)?.track(root.folder())
    }

    /// Long work on these roots calls this between its steps.
    pub fn check_cancellation(&self) -> Result<()> {
        self.all[0].cancellation.check()
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().map(Root::folder)
    }

    pub fn first_folder(&self) -> &Path {
        self.all[0].folder()
    }

    /// The path of each root itself: its name, or the empty path if it is alone.
    pub fn names(&self) -> impl Iterator<Item = &RepoPath> {
        self.all.iter().map(|root| &root.name)
    }

    pub fn native(&self, path: &RepoPath) -> PathBuf {
        let (root, relative) = self.owner(path);
        root.native(&relative)
    }

    pub fn stamp(&self, path: &RepoPath) -> io::Result<Stamp> {
        fs::symlink_metadata(self.native(path)).map(|it| Stamp::of(&it))
    }

    /// The reverse of [`Self::native`]. `None` for a place outside the roots.
    pub fn relative(&self, native: &Path) -> Option<RepoPath> {
        self.all.iter().find_map(|root| Some(root.qualified(&root.relative(native)?)))
    }

    /// Resolves a typed path, following every link. The path need not exist.
    pub fn resolve(&self, typed: &Path) -> Result<RepoPath> {
        self.admit(typed, &real_path(&self.absolute_or_error(typed)?))
    }

    /// Like [`Self::resolve`], but a link at the end of the path is not followed. That link must
    /// still point inside the roots.
    pub fn resolve_entry(&self, typed: &Path) -> Result<RepoPath> {
        let target = self.resolve(typed)?;
        let absolute = self.absolute_or_error(typed)?;
        match (absolute.parent(), absolute.file_name()) {
            (Some(folder), Some(name)) if absolute.is_symlink() => {
                self.admit(typed, &real_path(folder).join(name))
            }
            _ => Ok(target),
        }
    }

    /// Resolves a typed path, or returns `None` if it does not exist.
    pub(crate) fn find(&self, typed: &Path) -> Result<Option<RepoPath>> {
        if typed.components().all(|part| part == Component::CurDir) {
            return Ok(Some(RepoPath::default()));
        }
        let real = self.absolute(typed)?.and_then(|absolute| dunce::canonicalize(absolute).ok());
        real.map(|real| self.admit(typed, &real)).transpose()
    }

    /// The root that holds `path`, and the path within it.
    pub(crate) fn owner(&self, path: &RepoPath) -> (&Root, RepoPath) {
        let owner = self.all.iter().find_map(|root| Some((root, path.below(&root.name)?)));
        owner.unwrap_or_else(|| (&self.all[0], path.clone()))
    }

    /// Like [`Self::owner`], but a submodule counts as a root.
    pub(crate) fn innermost_owner(&self, path: &RepoPath) -> (Root, RepoPath) {
        let (root, inner) = self.owner(path);
        let mut ends = memchr::memrchr_iter(b'/', inner.as_bytes());
        let submodule =
            ends.find_map(|end| root.submodule(&RepoPath::from_bytes(&inner.as_bytes()[..end])));
        let root = submodule.unwrap_or_else(|| root.clone());
        let inner = path.below(&root.name).unwrap_or(inner);
        (root, inner)
    }

    /// Checks that the canonical path `real` is inside a root and not hidden.
    fn admit(&self, typed: &Path, real: &Path) -> Result<RepoPath> {
        let shown = || typed.display().to_string();
        let Some(root) = self.all.iter().find(|root| real.starts_with(root.folder())) else {
            let folders: Vec<_> = self.folders().map(Path::to_string_lossy).collect();
            return Err(Error::OutsideRoots { path: shown(), roots: folders.join(" and ") });
        };
        let path = root.relative(real).ok_or_else(|| Error::InsideGit(shown()))?;
        if other_tools::is_in_git_folder(root.folder(), real) {
            return Err(Error::InsideGit(shown()));
        }
        if self.enforces_cairnignore && root.cairnignore_filter()(&path) {
            return Err(Error::Hidden(shown()));
        }
        Ok(root.qualified(&path))
    }

    /// Makes a typed path absolute. With several roots, a path may leave out its root's name if
    /// only one root has that path. A path that starts with a root's name is always in that root.
    fn absolute(&self, typed: &Path) -> Result<Option<PathBuf>> {
        Ok(self.absolute_as_typed(typed)?.map(lookalikes::as_on_disk))
    }

    fn absolute_as_typed(&self, typed: &Path) -> Result<Option<PathBuf>> {
        if self.all.len() == 1 || typed.is_absolute() {
            return Ok(Some(self.all[0].folder().join(typed)));
        }
        let typed = typed.strip_prefix(".").unwrap_or(typed);
        let exists = |place: &Path| fs::symlink_metadata(place).is_ok();
        let by_name = self.all.iter().find_map(|root| {
            Some(root.folder().join(typed.strip_prefix(root.name.to_native()).ok()?))
        });
        if by_name.is_some() {
            return Ok(by_name);
        }
        let candidates: Vec<&Root> =
            self.all.iter().filter(|root| exists(&root.folder().join(typed))).collect();
        match candidates.as_slice() {
            [] => Ok(None),
            [root] => Ok(Some(root.folder().join(typed))),
            _ => Err(which_root(typed, candidates)),
        }
    }

    fn absolute_or_error(&self, typed: &Path) -> Result<PathBuf> {
        self.absolute(typed)?.ok_or_else(|| which_root(typed, &self.all))
    }
}

fn which_root<'a>(typed: &Path, roots: impl IntoIterator<Item = &'a Root>) -> Error {
    let spelled = |root: &Root| format!("{}/{}", root.name, typed.display());
    let choices: Vec<String> = roots.into_iter().map(spelled).collect();
    Error::WhichRoot { path: typed.display().to_string(), choices: choices.join(" or ") }
}

/// Follows the links in as much of `path` as exists.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| {
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(real.pop()),
                _ => real.push(part),
            }
            if let Ok(followed) = dunce::canonicalize(&real) {
                real = followed;
            }
        }
        real
    })
}

fn unused_name(folder: &Path, others: &[Root]) -> RepoPath {
    let name = folder.file_name().map_or("root".into(), |name| name.to_string_lossy());
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut names = [name.to_string()].into_iter().chain(numbered);
    let unused = names.find(|name| others.iter().all(|root| root.name.as_str() != name));
    RepoPath::from_bytes(unused.unwrap_or_default().as_bytes())
}

/// Replaces the prefix `from` of `path` by `to`. A path outside `from` stays as it is.
pub fn rebase_path(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(inner) => to.components().chain(inner.components()).collect(),
        Err(_) => path.to_owned(),
    }
}
