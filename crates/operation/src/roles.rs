//! What a session's role and its workflow step let it write.

use std::path::Path;

use cairn_repo::{Content, Step};
use cairn_sessions::Role;

use crate::{CallContext, Caller, Error, Result};

const DESIGN_FOLDER: &str = "docs";

/// `path` has no links in it.
pub fn may_write(role: Role, folder: &Path, path: &Path, is_folder: bool) -> bool {
    let is_markdown = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"));
    match role {
        Role::Explore => false,
        Role::Design => path.starts_with(folder.join(DESIGN_FOLDER)) && (is_folder || is_markdown),
        Role::Engineer | Role::Pair => true,
    }
}

/// Every change that goes through an operation is checked here.
pub(crate) fn check_role_allows(cx: &CallContext, steps: &[Step]) -> Result<()> {
    let Caller::Session { ref id, role, .. } = cx.connection.caller else { return Ok(()) };
    let roots = cx.start()?;
    let places = steps.iter().flat_map(|step| match step {
        Step::Replace { path, before, after } => {
            vec![(path, [before, after].contains(&&Content::Folder))]
        }
        Step::Move { from, to, .. } => vec![(from, false), (to, false)],
    });
    if let Some(host) = cx.connection.engine.session_host() {
        for (path, is_folder) in places.clone().rev() {
            host.check_step_limits(id, roots.first_folder(), path, is_folder)?;
        }
    }
    // A folder may be named like a Markdown file, and hold anything.
    let is_allowed = |path: &Path, is_folder| {
        may_write(role, roots.first_folder(), path, is_folder)
            && (is_folder || !role.is_restricted() || !path.is_dir())
    };
    match places.rev().find(|(path, is_folder)| !is_allowed(path, *is_folder)) {
        Some((path, _)) => Err(Error::OutsideRole {
            role,
            folder: roots.first_folder().to_owned(),
            path: roots.relative(path).unwrap_or_default().to_string(),
        }),
        None => Ok(()),
    }
}
