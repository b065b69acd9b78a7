//! Answers an outside agent that asks to use one of its own tools.

use cairn_agents::{Action, ActionKind};
use cairn_operation::{CallContext, Error, Result, roles::may_write};
use cairn_sessions::Request;

use super::questions::get_approval;
use crate::{commands::approval::approve_command, state::active_session};

pub(super) fn permit_action(
    cx: &CallContext,
    Action { kind, title, paths, .. }: &Action,
) -> Result<()> {
    let active = active_session(cx)?;
    let roots = cx.roots()?;
    let role = active.run.role;
    active.check_not_steered()?;
    active.step_limits().check_count()?;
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
        for path in places.iter().flatten().chain(&unnamed) {
            active.step_limits().check_write(roots.first_folder(), path, false)?;
        }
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
