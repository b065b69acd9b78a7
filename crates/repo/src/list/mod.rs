//! Lists the files of the roots.
//!
//! In a repository git decides, so that every kind of exclude and every force-added file counts.
//! The folders are walked all the same, because git tells nothing of FIFOs, of files gone from the
//! disk, or of a folder that has become a link out of the root.

mod rule_files;
mod surveying;
mod walk;

use rayon::prelude::*;

use crate::{
    Error, Listing, RepoPath, Roots, SkipReason, Skipped, Stamps, Warning,
    git::{self, GitFiles},
    root::Root,
};

pub(crate) use surveying::RootScanner;
use walk::Walked;
pub(crate) use walk::describe_link;

impl Roots {
    /// Lists all files. The listing is incomplete if the work is cancelled meanwhile.
    pub fn list(&self) -> Listing {
        let listings = self.all.iter().map(|root| self.list_root(root).prefixed_with(&root.name));
        let listing = listings.reduce(|one, other| one.joined(other).sorted());
        self.finish(listing.unwrap_or_default())
    }

    /// The stamp of each file of `listing`.
    pub fn stamps(&self, listing: &Listing) -> Stamps {
        let look = || listing.files.par_iter().map(|path| self.stamp(path).ok()).collect();
        listing.stamps.clone().unwrap_or_else(look)
    }

    /// Lists what is directly in `folder`, without walking below it. Outside git, this includes
    /// subfolders in which [`Self::list`] finds nothing.
    pub fn list_folder(&self, folder: &RepoPath) -> Listing {
        if folder.as_str().is_empty() && self.all.len() > 1 {
            return Listing { folders: self.names().cloned().collect(), ..Listing::default() };
        }
        let (root, inner) = self.owner(folder);
        self.finish(root.scan(Some(&inner), false).0.listing.prefixed_with(&root.name))
    }

    pub(crate) fn list_as_own_root(&self, folder: &RepoPath) -> Listing {
        match Root::open(&self.native(folder)) {
            Ok(mut inner) => {
                inner.cancellation = self.owner(folder).0.cancellation.clone();
                self.finish(inner.scan(None, false).0.listing.prefixed_with(folder))
            }
            Err(error) => {
                let skipped = vec![Skipped::because(folder, SkipReason::Unreadable, error)];
                Listing { skipped, ..Listing::default() }
            }
        }
    }

    fn list_root(&self, root: &Root) -> Listing {
        let Some(tracked) = self.tracked(root) else { return root.scan(None, false).0.listing };
        let mut listing = tracked.list(&RootScanner(root));
        // A link may lead to what is not tracked.
        for link in listing.skipped.iter_mut().filter(|it| it.reason == SkipReason::Symlink) {
            *link = describe_link(root, &link.path);
        }
        listing
    }

    fn finish(&self, mut listing: Listing) -> Listing {
        if self.enforces_cairnignore {
            for skipped in &mut listing.skipped {
                if skipped.reason == SkipReason::Cairnignore {
                    skipped.detail = None;
                }
            }
        }
        listing
    }
}

impl Root {
    /// Also returns what git lists, which is `None` where it has no say.
    fn scan(
        &self,
        only: Option<&RepoPath>,
        notes_folders: bool,
    ) -> (Walked, crate::Result<Option<GitFiles>>) {
        let by_git = if self.honours_gitignore { git::list_files(self, only) } else { Ok(None) };
        let walk = |by_git| walk::walk(self, by_git, only, notes_folders);
        let mut walked = match &by_git {
            Ok(files) => walk(files.as_ref()),
            Err(Error::Cancelled) => Walked::default(),
            Err(_) => walk(None),
        };
        let Listing { without_history, warnings, .. } = &mut walked.listing;
        match &by_git {
            Ok(Some(files)) => {
                let paths = files.untracked.iter().chain(&files.submodules);
                without_history.extend(paths.map(|path| RepoPath::from_bytes(path)));
            }
            Ok(None) if !git::is_in_repository(self) => without_history.push(RepoPath::default()),
            Ok(None) | Err(Error::Cancelled) => {}
            Err(error) => {
                warnings
                    .push(Warning::general(format!("{error}; listing by .gitignore files alone")));
            }
        }
        (Walked { listing: walked.listing.sorted(), ..walked }, by_git)
    }
}
