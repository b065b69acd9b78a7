//! Changing, deleting and moving sessions. An overseer needs a scope for these.

use std::collections::BTreeSet;

use cairn_models::Effort;
use std::collections::HashSet;

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    clock::KEPT_SECONDS,
    config::config_of,
    images::{images_in_use, remove_unused_images},
    logging::log_failure,
};
use cairn_repo::Roots;
use cairn_sessions::{Move, Report, Reshelving, RunState, Session, SessionId, now};
use serde::{Deserialize, Serialize};

use super::starting::copy_selection;
use crate::{
    sessions::access::{calling_session, find_session},
    snapshots::{checkout_of, release_snapshots},
    state::host_sessions,
    state::{hooks, host_of},
    worktrees::{Worktree, all_worktrees},
};

const MAX_NAME_CHARS: usize = 200;

/// Changes a session's model, effort, name or place in lists.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SetSession {
    pub id: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub name: Option<String>,
    pub shelving: Reshelving,
}

/// Deletes a session and those below it, with their snapshots.
#[derive(Serialize, Deserialize)]
pub struct DeleteSession {
    pub id: String,
}

#[derive(Serialize, Deserialize)]
pub struct Deleted {
    pub deleted: Vec<SessionId>,
    /// The deleted sessions' worktrees, which stay with their work.
    pub worktrees: BTreeSet<String>,
}

impl Operation for SetSession {
    const NAME: &'static str = "sessions set";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, cx: &CallContext) -> Result<Report> {
        self.apply(cx, &find_session(cx, &self.id)?)
    }
}

impl SetSession {
    pub(crate) fn apply(&self, cx: &CallContext, session: &Session) -> Result<Report> {
        let sessions = host_sessions(cx)?;
        let config = config_of(cx, session)?;
        let name = self.name.as_deref().map(typed_name).transpose()?.filter(|it| !it.is_empty());
        if let Some(model) = &self.model {
            config
                .choose(model)
                .map_err(|problem| Error::UnusableModel { model: model.clone(), problem })?;
        }
        let effort = self.effort.map(|it| format!("{it:?}").to_lowercase());
        let changes = [("model", &self.model), ("effort", &effort), ("name", &name)];
        let changes: Vec<String> = changes
            .iter()
            .filter_map(|(what, new)| Some(format!("{what} {}", new.as_ref()?)))
            .collect();
        if self.shelving != Reshelving::default() {
            let group = self.shelving.group.as_deref().map(typed_name).transpose()?;
            sessions.reshelve(&session.id, Reshelving { group, ..self.shelving })?;
        } else if changes.is_empty() {
            return Err(Error::bad_call(
                "give --model, --effort, --name, --pin, --group or --archive",
            ));
        }
        if changes.is_empty() {
            return Ok(sessions.report(&session.id)?);
        }
        sessions.change(&session.id, format!("Now with {}", changes.join(", ")), |session| {
            if let Some(model) = self.model.clone() {
                // An outside agent's own record would lack what another agent does meanwhile.
                if model.split('/').next() != session.model.split('/').next() {
                    session.conversation = None;
                }
                if let Some(first) = session.models.first_mut() {
                    first.clone_from(&model);
                }
                // A run's steps and its Oracle change with it.
                if session.models.is_empty() && session.has_run(RunState::Open) {
                    session.models.push(model.clone());
                }
                session.model = model;
            }
            session.effort = self.effort.or(session.effort);
            if let Some(name) = name {
                session.name = name;
            }
        })?;
        Ok(sessions.report(&session.id)?)
    }
}

fn typed_name(text: &str) -> Result<String> {
    let name = text.trim().replace(char::is_control, " ");
    if name.chars().count() > MAX_NAME_CHARS {
        return Err(Error::bad_call(format!(
            "a name or a group may have {MAX_NAME_CHARS} characters"
        )));
    }
    Ok(name)
}

impl Operation for DeleteSession {
    const NAME: &'static str = "sessions delete";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Deleted;

    fn run(self, cx: &CallContext) -> Result<Deleted> {
        delete_session(cx, &find_session(cx, &self.id)?)
    }
}

pub(crate) fn delete_session(cx: &CallContext, session: &Session) -> Result<Deleted> {
    let mut images = HashSet::new();
    for member in host_sessions(cx)?.family(session)? {
        images.extend(images_in_use(cx, Some(&member.id))?);
        if host_sessions(cx)?.run_of(&member.id).is_none() {
            let withdrawn = hooks(cx)?.workflows.withdraw(cx, &member);
            log_failure("take back the session's remote items", withdrawn);
        }
    }
    let family = host_sessions(cx)?.delete(session)?;
    log_failure("remove the session's images", remove_unused_images(cx, &images));
    let checkout =
        Roots::open(&[&family[0].home]).ok().and_then(|home| checkout_of(cx, &home).ok());
    for member in &family {
        host_of(&cx.connection.engine)?.idle_servers.take(&member.id);
        cx.store()?.write(|tx| tx.delete_contexts_of(&format!("session {}", member.id)))?;
        if let Some(checkout) = &checkout {
            release_snapshots(checkout, &member.id)?;
        }
    }
    cx.store()?.write(|tx| tx.delete_changes_made(0..now() - KEPT_SECONDS))?;
    log_failure("shrink the database", cx.store()?.shrink());
    let known = all_worktrees(cx)?;
    let worktrees = family
        .iter()
        .filter_map(|it| it.worktree.clone())
        .filter(|name| known.iter().any(|it| it.name == *name))
        .collect();
    Ok(Deleted { deleted: family.into_iter().map(|it| it.id).collect(), worktrees })
}

/// Moves a session into a worktree, or with `None` back to the user's folder.
pub(crate) fn move_session(
    cx: &CallContext,
    id: &str,
    worktree: Option<&Worktree>,
) -> Result<String> {
    let session = find_session(cx, id)?;
    // A session that has been given a worktree must not reach the checkout through a child.
    if calling_session(cx)?.is_some_and(|own| own.worktree.is_some() && worktree.is_none()) {
        return Err(Error::Refused(
            "a session in a worktree cannot move another into the user's checkout".into(),
        ));
    }
    move_to_worktree(cx, &session, worktree, None)
}

/// Under a `scope`, the move waits until the session is idle.
pub(crate) fn move_to_worktree(
    cx: &CallContext,
    before: &Session,
    worktree: Option<&Worktree>,
    scope: Option<&String>,
) -> Result<String> {
    if let Some(other) = worktree.filter(|it| !it.is_for(&before.home)) {
        return Err(Error::Refused(format!("{} is a worktree of another project", other.name)));
    }
    let folder = worktree.map_or(before.home.clone(), |it| it.place_of(&before.home));
    let wanted = Move {
        folder: folder.clone(),
        worktree: worktree.map(|it| it.name.clone()),
        scope: scope.cloned(),
    };
    let when = if host_sessions(cx)?.relocate(&before.id, wanted)? {
        "now works"
    } else {
        "is not idle. Once it is, it will work"
    };
    let said = format!("Session {} {when} in {}", before.id, folder.display());
    copy_selection(cx, before, &Session { folder, ..before.clone() }).map(|()| said)
}
