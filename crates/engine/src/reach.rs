//! Which folders a connection may make its roots.

use std::path::{Path, PathBuf};

use cairn_repo::Roots;
use serde::{Deserialize, Serialize};

use crate::{Connection, Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    /// What is inside the roots that it started with.
    Start,
    /// That, and any git repository that does not hold the home folder.
    Repositories {
        home: Option<PathBuf>,
    },
    Anywhere,
}

impl Connection {
    /// `folder` is absolute, with no links in it.
    pub(crate) fn check_reach(&self, folder: &Path) -> Result<()> {
        let start = self.start.iter().flat_map(Roots::folders);
        let start: Vec<&Path> = start.collect();
        let in_start = start.iter().copied().find(|root| folder.starts_with(root));
        let (outer, rule) = match &self.reach {
            Reach::Anywhere => return Ok(()),
            Reach::Start => {
                let names: Vec<_> = start.iter().map(|root| root.to_string_lossy()).collect();
                (in_start, format!("the user confined it to {}", names.join(" and ")))
            }
            Reach::Repositories { home } => (
                in_start.or_else(|| repository_around(folder, home.as_deref())),
                "it is in no project's git repository. The user can allow it with `cairn mcp --root`"
                    .to_owned(),
            ),
        };
        let outer = outer.ok_or_else(|| Error::OutOfReach { folder: folder.to_owned(), rule })?;
        // What is hidden from outside, such as `.git`, must not be opened from within.
        Roots::open(&[outer])?.with_cairnignore_enforced().resolve(folder)?;
        Ok(())
    }
}

fn repository_around<'a>(folder: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    let is_project =
        |top: &&Path| top.parent().is_some() && home.is_none_or(|home| !home.starts_with(top));
    folder.ancestors().filter(is_project).filter(|top| top.join(".git").exists()).last()
}
