//! Lists the files of the roots.
//!
//! In a repository git decides, so that every kind of exclude and every force-added file counts.
//! The folders are walked all the same, because git tells nothing of FIFOs, of files gone from the
//! disk, or of a folder that has become a link out of the root.

mod walk;

use crate::{Error, RepoPath, Roots, SkipReason, Skipped, Warning, git, root::Root};

pub(crate) use walk::describe_link;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Regular files, sorted.
    pub files: Vec<RepoPath>,
    /// The subfolders, sorted. This is filled only when a single folder is listed.
    pub folders: Vec<RepoPath>,
    /// Links, special files and what `.cairnignore` hides. What git ignores is not mentioned.
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
    /// The files and folders that the root's own commits cannot have changed: untracked files,
    /// submodules, and a root without git.
    without_history: Vec<RepoPath>,
}

impl Roots {
    /// Lists all files. The listing is incomplete if the work is cancelled meanwhile.
    pub fn list(&self) -> Listing {
        let listings = self.all.iter().map(|root| root.list(None).prefixed_with(&root.name));
        self.finish(listings.reduce(Listing::joined).unwrap_or_default())
    }

    /// Lists what is directly in `folder`, without walking below it. Outside git, this includes
    /// subfolders in which [`Self::list`] finds nothing.
    pub fn list_folder(&self, folder: &RepoPath) -> Listing {
        if folder.as_str().is_empty() && self.all.len() > 1 {
            return Listing { folders: self.names().cloned().collect(), ..Listing::default() };
        }
        let (root, inner) = self.owner(folder);
        self.finish(root.list(Some(&inner)).prefixed_with(&root.name))
    }

    pub(crate) fn list_as_own_root(&self, folder: &RepoPath) -> Listing {
        match Root::open(&self.native(folder)) {
            Ok(mut inner) => {
                inner.cancellation = self.owner(folder).0.cancellation.clone();
                self.finish(inner.list(None).prefixed_with(folder))
            }
            Err(error) => {
                let skipped = vec![Skipped::because(folder, SkipReason::Unreadable, error)];
                Listing { skipped, ..Listing::default() }
            }
        }
    }

    fn finish(&self, mut listing: Listing) -> Listing {
        if self.enforces_cairnignore {
            for skipped in &mut listing.skipped {
                if skipped.reason == SkipReason::Cairnignore {
                    skipped.detail = None;
                }
            }
        }
        listing.files.sort_unstable();
        listing.folders.sort_unstable();
        listing.without_history.sort_unstable();
        listing.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        listing
    }
}

impl Root {
    fn list(&self, only: Option<&RepoPath>) -> Listing {
        let by_git = if self.honours_gitignore { git::list_files(self, only) } else { Ok(None) };
        match by_git {
            Ok(by_git) => {
                let without_history = match &by_git {
                    Some(files) => {
                        let paths = files.untracked.iter().chain(&files.submodules);
                        paths.map(|path| RepoPath::from_bytes(path)).collect()
                    }
                    None if git::is_in_repository(self) => Vec::new(),
                    None => vec![RepoPath::default()],
                };
                Listing { without_history, ..walk::walk(self, by_git.as_ref(), only) }
            }
            Err(Error::Cancelled) => Listing::default(),
            Err(error) => {
                let mut listing = walk::walk(self, None, only);
                let message = format!("{error}; listing by .gitignore files alone");
                listing.warnings.push(Warning::general(message));
                listing
            }
        }
    }
}

impl Listing {
    pub fn has_history(&self, path: &RepoPath) -> bool {
        let ends = memchr::memchr_iter(b'/', path.as_bytes()).chain([0, path.as_bytes().len()]);
        let mut places = ends.map(|end| RepoPath::from_bytes(&path.as_bytes()[..end]));
        places.all(|place| self.without_history.binary_search(&place).is_err())
    }

    pub(crate) fn filtered(&self, keep: impl Fn(&RepoPath) -> bool) -> Self {
        Self {
            files: self.files.iter().filter(|path| keep(path)).cloned().collect(),
            skipped: self.skipped.iter().filter(|skipped| keep(&skipped.path)).cloned().collect(),
            ..Self::default()
        }
    }

    fn prefixed_with(mut self, folder: &RepoPath) -> Self {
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

    fn joined(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.folders.append(&mut other.folders);
        self.skipped.append(&mut other.skipped);
        self.warnings.append(&mut other.warnings);
        self.without_history.append(&mut other.without_history);
        self
    }
}
