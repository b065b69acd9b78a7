//! Whether a connection may make a folder its root.

use std::path::{Path, PathBuf};

use cairn_operation::{Connection, Error, Reach, Result, rules::RuleKind};
use cairn_repo::Roots;

/// `folder` is absolute, with no links in it.
pub(crate) fn check_reach(connection: &Connection, folder: &Path) -> Result<()> {
    let start = connection.start.iter().flat_map(Roots::folders);
    let start: Vec<&Path> = start.collect();
    let in_start = start.iter().copied().find(|root| folder.starts_with(root));
    let (outer, rule) = match &connection.reach {
        Reach::Anywhere => return Ok(()),
        Reach::Start => {
            let names: Vec<_> = start.iter().map(|root| root.to_string_lossy()).collect();
            (in_start, format!("the user confined it to {}", names.join(" and ")))
        }
        Reach::Repositories { home, consented } => (
            match in_start.or(consented
                .iter()
                .map(PathBuf::as_path)
                .find(|it| folder.starts_with(it) && is_project(it, home.as_deref())))
            {
                Some(outer) => Some(outer),
                None => repository_around(folder, home.as_deref())
                    .map(|it| check_consent(connection, it))
                    .transpose()?,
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

fn check_consent<'a>(connection: &Connection, repository: &'a Path) -> Result<&'a Path> {
    let rules =
        connection.engine.store()?.read(|it| it.rules(repository, RuleKind::Clients.name()))?;
    if rules.is_empty() { Err(Error::NeedsConsent(repository.to_owned())) } else { Ok(repository) }
}

fn repository_around<'a>(folder: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    folder.ancestors().filter(|top| is_project(top, home) && top.join(".git").exists()).last()
}

fn is_project(top: &Path, home: Option<&Path>) -> bool {
    top.parent().is_some() && home.is_none_or(|home| !home.starts_with(top))
}
