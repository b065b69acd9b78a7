//! What a session's agent is told before the first message.

use std::fmt::Write;

use cairn_operation::{CallContext, Result, call::session_host::Oversight, folders::workspace_of};
use cairn_repo::{Access, Roots, escape_controls, truncate};
use cairn_sessions::{Role, Session};

/// In each folder, the first of these that exists counts.
const FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Outside agents read these too.
const OTHER_FILES: [&str; 3] = ["AGENTS.override.md", "CLAUDE.local.md", "GEMINI.md"];
const MAX_FILE_BYTES: usize = 40_000;

pub(super) fn for_session(session: &Session, oversight: Oversight) -> String {
    let role = match session.role {
        Role::Pair => include_str!("../../prompts/roles/pair.md"),
        Role::Engineer => include_str!("../../prompts/roles/engineer.md"),
        Role::Explore => include_str!("../../prompts/roles/explore.md"),
        Role::Design => include_str!("../../prompts/roles/design.md"),
    };
    let (folder, system) = (session.folder.display(), std::env::consts::OS);
    let mut text = format!(
        "{}\n{role}\nYou work in {folder}, on {system}.",
        include_str!("../../prompts/session.md")
    );
    if !session.started_in.is_empty() {
        let _ = write!(
            text,
            " The user is in its folder {}, so paths in their messages may start there; yours start at the top.",
            escape_controls(&session.started_in, &[])
        );
    }
    if session.worktree.is_some() {
        text += " It is a worktree: the user's own checkout changes only when they merge it.";
    }
    if oversight.oversees {
        text += concat!("\n\n", include_str!("../../prompts/overseer.md"));
    }
    if oversight.is_overseen {
        text += concat!("\n\n", include_str!("../../prompts/overseen.md"));
    }
    text
}

/// Returns the instructions from the top of the repository down to the user's folder, as they
/// are on disk or else at `commit`.
pub(super) fn of_project(session: &Session, commit: Option<&str>) -> Option<String> {
    let deepest = session.folder.join(&session.started_in);
    let top = workspace_of(&session.folder);
    let folders: Vec<_> =
        deepest.ancestors().take_while(|it| it.starts_with(top)).filter(|it| it.is_dir()).collect();
    let roots = Roots::open(&[folders.last()?]).ok()?.with_cairnignore_enforced();
    let mut text = String::new();
    for folder in folders.iter().rev() {
        let entries: Vec<_> = folder.read_dir().ok()?.flatten().map(|it| it.file_name()).collect();
        let read = |name: &&str| {
            let found = entries.iter().filter(|it| it.eq_ignore_ascii_case(name)).min();
            let file = match commit {
                Some(commit) => roots.read_at(&roots.relative(&folder.join(name))?, commit).ok(),
                None => roots.read(&roots.resolve(&folder.join(found?)).ok()?, Access::Named).ok(),
            };
            file.filter(|it| !it.text.trim().is_empty())
        };
        let Some(file) = FILES.iter().find_map(read) else { continue };
        let (whole, path) = (file.text.trim(), &file.path);
        let start = truncate(whole, MAX_FILE_BYTES);
        let rest = if start.len() < whole.len() {
            "\n[It goes on; read the file for the rest.]"
        } else {
            ""
        };
        let _ = write!(
            text,
            "\n\nThe project's own instructions, from {path}, which you follow within your role:\n\n{start}{rest}"
        );
    }
    Some(text)
}

/// In CI, returns the instruction files that an outside agent would read and that differ from the
/// base's.
pub(crate) fn instructions_changed_since_base(cx: &CallContext) -> Result<Vec<String>> {
    let Some(base) = cx.connection.engine.base_commit() else { return Ok(Vec::new()) };
    let checkout = cx.roots()?.checkout()?;
    let changes = checkout.changes(&checkout.as_snapshot(base)?, &checkout.snapshot()?.tree)?;
    let is_one =
        |name: &str| FILES.iter().chain(&OTHER_FILES).any(|it| it.eq_ignore_ascii_case(name));
    Ok(changes.iter().filter(|it| is_one(it.path.name())).map(|it| it.path.to_string()).collect())
}
