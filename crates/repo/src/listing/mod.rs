//! Which files there are.
//!
//! In a repository git decides, so that every kind of exclude and every force-added file counts.
//! The folders are walked all the same, because git tells nothing of FIFOs, of files gone from the
//! disk, or of a folder that has become a link out of the root.

mod rules;
mod walk;

use crate::{Reason, RepoPath, Root, Skipped, Warning, git};

pub(crate) use walk::describe_link;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Regular files, sorted.
    pub files: Vec<RepoPath>,
    /// Links, special files and what `.cairnignore` hides. What git ignores is not mentioned.
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

impl Root {
    pub fn list(&self) -> Listing {
        let by_git = if self.honours_gitignore { git::list_files(self.folder()) } else { Ok(None) };
        let mut listing = walk::walk(self, by_git.as_ref().ok().and_then(Option::as_deref));
        if let Err(error) = by_git {
            let message = format!("{error}; listing by .gitignore files alone");
            listing.warnings.push(Warning::general(message));
        }
        listing.files.sort_unstable();
        listing.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        listing
    }

    pub(crate) fn list_as_own_root(&self, folder: &RepoPath) -> Listing {
        let mut listing = match Root::open(&self.native(folder)) {
            Ok(inner) => inner.list(),
            Err(error) => {
                let skipped = vec![Skipped::because(folder, Reason::Unreadable, error)];
                return Listing { skipped, ..Listing::default() };
            }
        };
        let skipped = listing.skipped.iter_mut().map(|skipped| &mut skipped.path);
        for path in listing.files.iter_mut().chain(skipped) {
            *path = folder.join(path.as_bytes());
        }
        listing
    }

    /// Tells whether `.cairnignore` hides a path, which need not exist.
    pub(crate) fn cairnignore_filter(&self) -> impl FnMut(&RepoPath) -> bool {
        rules::path_filter(self.folder(), rules::CAIRNIGNORE)
    }
}

impl Listing {
    pub(crate) fn filtered(&self, keep: impl Fn(&RepoPath) -> bool) -> Self {
        Self {
            files: self.files.iter().filter(|path| keep(path)).cloned().collect(),
            skipped: self.skipped.iter().filter(|skipped| keep(&skipped.path)).cloned().collect(),
            warnings: Vec::new(),
        }
    }

    fn joined(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.skipped.append(&mut other.skipped);
        self.warnings.append(&mut other.warnings);
        self
    }
}
