//! What a session may do at once, what needs an approval, and what its role forbids.

use std::path::Path;

use cairn_agents::{Action, ActionKind};
use cairn_repo::{Content, Step};
use cairn_sessions::{Answer, Request, Role};

use super::active_session;
use crate::{
    CallContext, Caller, Error, Result,
    commands::{approval::approve_command, policy::current_project},
    worktrees::worktree_around,
};

const DESIGN_FOLDER: &str = "docs";

/// `path` has no links in it.
pub(super) fn may_write(role: Role, folder: &Path, path: &Path, is_folder: bool) -> bool {
    let is_markdown = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"));
    match role {
        Role::Explore => false,
        Role::Design => path.starts_with(folder.join(DESIGN_FOLDER)) && (is_folder || is_markdown),
        Role::Engineer | Role::Pair => true,
    }
}

/// `note` is what to do instead.
pub(crate) fn refusal(note: &str) -> Error {
    let words = if note.is_empty() { "" } else { ", with these words: " };
    Error::Refused(format!("it was not allowed{words}{note}"))
}

/// Every change that goes through an operation comes past here.
pub(crate) fn check_role_allows(cx: &CallContext, steps: &[Step]) -> Result<()> {
    let Caller::Session { role, .. } = cx.connection.caller else { return Ok(()) };
    let roots = cx.start()?;
    let places = steps.iter().flat_map(|step| match step {
        Step::Replace { path, before, after } => {
            vec![(path, [before, after].contains(&&Content::Folder))]
        }
        Step::Move { from, to, .. } => vec![(from, false), (to, false)],
    });
    let working = active_session(cx).ok();
    if let Some(step_limits) = working.as_ref().map(|it| it.step_limits()) {
        places.clone().rev().try_for_each(|(path, is_folder)| {
            step_limits.check_write(roots.first_folder(), path, is_folder)
        })?;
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

/// Waits for the answer.
pub(crate) fn ask_and_wait(cx: &CallContext, tool: &str, request: &Request) -> Result<Answer> {
    if cx.connection.engine.environment.ci_base.is_some() {
        return Ok(Answer::Refused("this runs in CI, where nobody can be asked".to_owned()));
    }
    Ok(active_session(cx)?.run.ask(tool, request, describe_origin(cx)?, cx.cancellation)?)
}

/// The project, the worktree and the step that a question comes from.
fn describe_origin(cx: &CallContext) -> Result<String> {
    let (project, session) = (current_project(cx)?, active_session(cx)?.run.session()?);
    let mut parts = vec![project.file_name().unwrap_or(project.as_os_str()).display().to_string()];
    let worktree = worktree_around(cx, cx.roots()?.first_folder())?;
    parts.extend(worktree.map(|it| format!("worktree {}", it.name)));
    let step = cx.connection.engine.step.clone().or(session.bounds.map(|_| session.name));
    parts.extend(step.map(|it| format!("step {it}")));
    Ok(parts.join(", "))
}

/// A refusal is an error.
pub(crate) fn get_approval(cx: &CallContext, tool: &str, request: Request) -> Result<Answer> {
    match ask_and_wait(cx, tool, &request)? {
        Answer::Refused(note) => Err(refusal(&note)),
        answer => Ok(cx.cancellation.check().map(|()| answer)?),
    }
}

/// Answers an outside agent that asks to use a tool of its own.
pub(super) fn permit_action(
    cx: &CallContext,
    Action { kind, title, paths, .. }: &Action,
) -> Result<()> {
    let (working, roots) = (active_session(cx)?, cx.roots()?);
    let role = working.run.role;
    working.step_limits().check_count()?;
    let places = paths.iter().map(|path| match roots.resolve(path) {
        Err(error @ cairn_repo::Error::Hidden(_)) if *kind != ActionKind::Command => Err(error),
        place => Ok(place.ok().map(|path| roots.native(&path))),
    });
    let places: Vec<_> = places.collect::<cairn_repo::Result<_>>()?;
    let is_inside = places.iter().all(Option::is_some);
    let is_writable = !places.is_empty()
        && is_inside
        && places.iter().flatten().all(|it| may_write(role, roots.first_folder(), it, false));
    if *kind == ActionKind::Edit {
        let unnamed = (!is_inside || places.is_empty())
            .then(|| paths.first().cloned().unwrap_or(title.into()));
        let mut all = places.iter().flatten().chain(&unnamed);
        all.try_for_each(|it| working.step_limits().check_write(roots.first_folder(), it, false))?;
    }
    match kind {
        ActionKind::Command => approve_command(cx, title, false),
        ActionKind::Read | ActionKind::Search if is_inside => Ok(()),
        ActionKind::Edit if is_writable => Ok(()),
        ActionKind::Edit if role.is_restricted() => Err(Error::OutsideRole {
            role,
            folder: roots.first_folder().to_owned(),
            path: paths.first().map_or(title.clone(), |it| it.display().to_string()),
        }),
        ActionKind::ChangeMode => Err(Error::Refused("the session's role sets the mode".into())),
        _ => {
            let unsaid =
                paths.iter().map(|it| it.to_string_lossy()).filter(|it| !title.contains(&**it));
            get_approval(
                cx,
                "",
                Request::Action {
                    title: unsaid.fold(title.clone(), |all, it| format!("{all}\n{it}")),
                },
            )
            .map(drop)
        }
    }
}
