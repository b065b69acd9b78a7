//! Which files a command sees. A path has the access of the nearest place at or above it, and what
//! is below no place is hidden.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

/// As the kernel allows.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    Hidden,
    /// This other folder stands there, and can be written.
    Own(PathBuf),
    /// This other folder stands there, and can only be read.
    View(PathBuf),
    /// It can be read, and what is written goes into this other folder.
    Layered(PathBuf),
    /// A file with this text stands there, and can only be read.
    Text(Vec<u8>),
    /// A link on the way to a place.
    Link(PathBuf),
}

#[derive(Default)]
pub(crate) struct Places {
    /// Their paths have no links in them. A folder comes before what is in it.
    pub(crate) all: BTreeMap<PathBuf, Access>,
    /// Folders that must not be renamed, since a later command would not know what is in them.
    pub(crate) pinned: Vec<PathBuf>,
    /// Where agents can write, so that a link there may lead anywhere.
    pub(crate) untrusted: Vec<PathBuf>,
}

impl Access {
    /// Whether the real files below it show.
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

    /// Makes it readable if it exists, and takes no access away.
    pub(crate) fn show(&mut self, path: &Path) {
        if path.exists()
            && let Some(real) = self.follow(path)
            && !self.access_to(&real).shows()
        {
            self.set(real, Access::Read);
        }
    }

    /// Puts the links in `path` in place, and gives where they lead. `None` if the way goes through
    /// a folder in which an agent could have laid one.
    pub(crate) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let (mut path, mut links) = (Some(path).filter(|it| it.is_absolute())?.to_owned(), vec![]);
        'start: while links.len() <= MAX_LINKS {
            let (mut real, mut parts) = (PathBuf::new(), path.components());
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

    /// Keeps the folders between `top` and `path` where they are.
    pub(crate) fn pin(&mut self, top: &Path, path: &Path) {
        for folder in path.ancestors().skip(1).take_while(|it| *it != top && it.starts_with(top)) {
            if !self.pinned.iter().any(|it| it == folder) {
                self.pinned.push(folder.to_owned());
            }
        }
    }
}
