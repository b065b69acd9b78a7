//! Which files a command sees. A path has the access of the nearest place at or above it, and what
//! is below no place is hidden.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use cairn_repo::real_path;

/// The kernel follows no more links in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    Hidden,
    /// This other folder is mounted at the path, and can be written.
    Own(PathBuf),
    /// This other folder is mounted at the path, read-only.
    View(PathBuf),
    /// The path can be read, and writes go into this other folder.
    Layered(PathBuf),
    /// A read-only file with this text is mounted at the path.
    Text(Vec<u8>),
    /// A link on the way to a place.
    Link(PathBuf),
}

#[derive(Default)]
pub(crate) struct Places {
    /// These paths have no links in them. A folder comes before what is in it.
    pub(crate) all: BTreeMap<PathBuf, Access>,
    /// Folders that must not be renamed, since a later command would not know what is in them.
    pub(crate) pinned: Vec<PathBuf>,
    /// Where agents can write, so that a link there may lead anywhere.
    pub(crate) untrusted: Vec<PathBuf>,
}

/// A file that a command does not see as it is.
pub(crate) struct Secret {
    pub(crate) path: PathBuf,
    pub(crate) is_tracked: bool,
}

impl Access {
    /// Whether the command sees the real files below a path with this access.
    pub(crate) fn shows(&self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Layered(_))
    }
}

impl Places {
    pub(crate) fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        self.all.insert(path.into(), access);
    }

    pub(crate) fn access_to(&self, path: &Path) -> &Access {
        path.ancestors().find_map(|it| self.all.get(it)).unwrap_or(&Access::Hidden)
    }

    /// Makes `path` readable if it exists, and takes no access away.
    pub(crate) fn show(&mut self, path: &Path) {
        if path.exists()
            && let Some(real) = self.follow(path)
            && !self.access_to(&real).shows()
        {
            self.set(real, Access::Read);
        }
    }

    /// Resolves `path`, and adds the links on the way to the sandbox. Returns `None` if one of those
    /// links is in a folder that agents can write.
    pub(crate) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let mut path = path.to_owned();
        let mut links = Vec::new();
        'start: while links.len() <= MAX_LINKS {
            let mut real = PathBuf::new();
            let mut parts = path.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    _ => real.push(part),
                }
                let Ok(target) = fs::read_link(&real) else { continue };
                if self.is_untrusted(&real) {
                    return None;
                }
                path = real.parent()?.join(&target).join(parts.as_path());
                links.push((real, Access::Link(target)));
                continue 'start;
            }
            self.all.extend(links);
            return Some(real);
        }
        None
    }

    pub(crate) fn is_untrusted(&self, path: &Path) -> bool {
        self.untrusted.iter().any(|it| path.starts_with(it))
    }

    /// Keeps the folders between `top` and `path` from being renamed.
    pub(crate) fn pin(&mut self, top: &Path, path: &Path) {
        for folder in path.ancestors().skip(1).take_while(|it| *it != top && it.starts_with(top)) {
            if !self.pinned.iter().any(|it| it == folder) {
                self.pinned.push(folder.to_owned());
            }
        }
    }

    /// Makes `path` read-only. If it is a link, neither the link nor its target can be changed.
    pub(crate) fn protect(&mut self, top: &Path, path: &Path) {
        let real = real_path(path);
        if real != top && real.exists() && *self.access_to(&real) == Access::Write {
            self.pin(top, &real);
            self.set(real, Access::Read);
        }
        if let Ok(target) = fs::read_link(path).map(Access::Link) {
            self.pin(top, path);
            self.set(path, target);
        }
    }
}
