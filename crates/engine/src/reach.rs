//! Which folders a connection may make its roots.

use std::path::{Path, PathBuf};

use cairn_repo::Roots;
use serde::{Deserialize, Serialize};

use crate::{Connection, Error, Result, RuleKind};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    /// What is inside the roots that it started with.
    Start,
    /// That, and with the user's consent any git repository that does not hold the home folder.
    Repositories {
        home: Option<PathBuf>,
        /// The roots that the client has announced, and what its user has agreed to.
        #[serde(default)]
        consented: Vec<PathBuf>,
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
            Reach::Repositories { home, consented } => (
                match in_start.or(consented.iter().map(PathBuf::as_path).find(|it| folder.starts_with(it) && is_project(it, home.as_deref()))) {
                    Some(outer) => Some(outer),
                    None => repository_around(folder, home.as_deref()).map(|it| self.allowed(it)).transpose()?,
                },
                "it is in no project's git repository. The user can allow it with `cairn mcp --root`"
                    .to_owned(),
            ),
        };
        let outer = outer.ok_or_else(|| Error::OutOfReach { folder: folder.to_owned(), rule })?;
        // What is hidden from outside, such as `.git`, must not be opened from within.
        Roots::open(&[outer])?.with_cairnignore_enforced().resolve(folder)?;
        Ok(())
    }

    fn allowed<'a>(&self, repository: &'a Path) -> Result<&'a Path> {
        let rules =
            self.engine.store()?.read(|it| it.rules(repository, RuleKind::Clients.name()))?;
        if rules.is_empty() {
            Err(Error::NeedsConsent(repository.to_owned()))
        } else {
            Ok(repository)
        }
    }
}

fn repository_around<'a>(folder: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    folder.ancestors().filter(|top| is_project(top, home) && top.join(".git").exists()).last()
}

fn is_project(top: &Path, home: Option<&Path>) -> bool {
    top.parent().is_some() && home.is_none_or(|home| !home.starts_with(top))
}
