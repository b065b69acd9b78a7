//! Whether a connection may make a folder its root.

use std::path::{Path, PathBuf};

use cairn_operation::{Connection, Error, Reach, Result, rules::RuleKind};
use cairn_repo::Roots;

/// `folder` is absolute, with no links in it.
pub(crate) fn check_reach(connection: &Connection, folder: &Path) -> Result<()> {
    let start: Vec<&Path> = connection.start.iter().flat_map(Roots::folders).collect();
    let in_start = start.iter().copied().find(|root| folder.starts_with(root));
    let (outer, rule) = match &connection.reach {
        Reach::Anywhere => return Ok(()),
        Reach::Start => {
            let names: Vec<_> = start.iter().map(|root| root.to_string_lossy()).collect();
            (in_start, format!("the user confined it to {}", names.join(" and ")))
        }
        Reach::Repositories { home, consented } => {
            let home = home.as_deref();
            let in_consented = consented
                .iter()
                .map(PathBuf::as_path)
                .find(|root| folder.starts_with(root) && is_project(root, home));
            let mut outer = in_start.or(in_consented);
            if outer.is_none()
                && let Some(repository) = repository_around(folder, home)
            {
                check_consent(connection, repository)?;
                outer = Some(repository);
            }
            let rule = "it is in no project's git repository. The user can allow it with `cairn mcp --root`";
            (outer, rule.to_owned())
        }
    };
    let outer = outer.ok_or_else(|| Error::OutOfReach { folder: folder.to_owned(), rule })?;
    // What is hidden from outside, such as `.git`, must not be opened from within.
    Roots::open(&[outer])?.with_cairnignore_enforced().resolve(folder)?;
    Ok(())
}

fn check_consent(connection: &Connection, repository: &Path) -> Result<()> {
    let rules =
        connection.engine.store()?.read(|tx| tx.rules(repository, RuleKind::Clients.name()))?;
    if rules.is_empty() { Err(Error::NeedsConsent(repository.to_owned())) } else { Ok(()) }
}

fn repository_around<'a>(folder: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    folder.ancestors().filter(|top| is_project(top, home) && top.join(".git").exists()).last()
}

fn is_project(top: &Path, home: Option<&Path>) -> bool {
    top.parent().is_some() && home.is_none_or(|home| !home.starts_with(top))
}
