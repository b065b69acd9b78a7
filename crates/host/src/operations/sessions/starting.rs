//! New sessions, and where they work.

use std::path::{Path, PathBuf};

use cairn_context::Selection;
use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{Config, config_of, load_config},
    contexts::{load_selection, replace_selection},
    home::home_of,
    logging::log_failure,
};
use cairn_repo::{Roots, truncate};
use cairn_sessions::{Bounds, Input, Report, Role, Session, SessionId};

use super::mentions::{select_mentioned, with_images};
use crate::{
    sessions::{
        access::{calling_session, check_role, starter_name},
        active::in_context_of,
        messages::checked_text,
        request::{Placement, StartSession},
        turn::start_as_caller,
    },
    state::{hooks, host_sessions},
    worktrees::{
        Worktree, create::create_worktree, find_worktree, removing::remove_worktree,
        worktree_around,
    },
};

const MAX_NAME_BYTES: usize = 60;

/// What a new session starts with.
pub struct Opening {
    pub input: Input,
    pub id: Option<SessionId>,
    pub bounds: Option<Bounds>,
    pub selection: Option<Selection>,
    pub max_cost: Option<f64>,
    pub needs_model: bool,
}

impl Operation for StartSession {
    const NAME: &'static str = "agent";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Report;

    fn authority(&self) -> Authority {
        match (&self.place, self.max_tokens) {
            _ if self.oversees => Authority::User,
            (_, Some(_)) => Authority::User,
            (Placement::NewWorktree(_), _) => Authority::Edit,
            _ => Self::AUTHORITY,
        }
    }

    fn run(self, cx: &CallContext) -> Result<Report> {
        let roots = cx.roots()?;
        let workflows = hooks(cx)?.workflows;
        if let Some(assignment) =
            workflows.assignment_in(cx, &load_config(cx, roots)?, &self.task)?
            && !self.role.is_restricted()
            && !self.oversees
        {
            return workflows.start(cx, assignment, self);
        }
        self.start_in(cx, roots.first_folder().to_owned(), None)
    }
}

/// Returns the model that a new session in this role would get.
pub struct ModelForRole(pub Role);

impl Operation for ModelForRole {
    const NAME: &'static str = "agent model";
    const AUTHORITY: Authority = Authority::User;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let config = load_config(cx, cx.roots()?)?;
        model_for_session(cx, &config, None, self.0, None)?.ok_or_else(|| config.no_model())
    }
}

impl Opening {
    pub fn with(input: Input) -> Self {
        Self { input, id: None, bounds: None, selection: None, max_cost: None, needs_model: true }
    }
}

impl StartSession {
    pub(super) fn start_in(
        mut self,
        cx: &CallContext,
        folder: PathBuf,
        selection: Option<Selection>,
    ) -> Result<Report> {
        let text = checked_text(&load_config(cx, &Roots::open(&[&folder])?)?, &self.task)?;
        let text = with_images(cx, &text, &folder)?;
        self.name = self.name.filter(|it| !it.trim().is_empty()).or(Some(text.clone()));
        let input = Input::Message { from: cx.connection.caller.to_string(), text, steers: false };
        self.open(cx, folder, Opening { selection, ..Opening::with(input) })
    }

    /// Starts the session with `opening` in place of its `task`.
    pub fn open(self, cx: &CallContext, folder: PathBuf, opening: Opening) -> Result<Report> {
        check_role(cx, self.role)?;
        let parent = calling_session(cx)?;
        let environment = &cx.connection.engine.environment;
        let mut session = Session {
            id: opening.id.map_or_else(SessionId::random, Ok)?,
            bounds: opening.bounds,
            cost_cap: opening.max_cost,
            ancestors: parent
                .iter()
                .flat_map(|it| it.ancestors.iter().chain([&it.id]))
                .cloned()
                .collect(),
            starter: starter_name(cx)?,
            makers: parent.iter().flat_map(|it| it.makers.clone()).collect(),
            scopes: parent.iter().flat_map(|it| it.scopes.clone()).collect(),
            role: self.role,
            models: environment.models.clone(),
            effort: environment.effort,
            home: home_of(cx, &folder)?,
            worktree: worktree_around(cx, &folder)?.map(|it| it.name),
            started_in: started_in(cx, &folder, parent.as_ref()),
            folder,
            ..Session::default()
        };
        let config = config_of(cx, &session)?;
        let limits = &config.file.limits;
        if session.ancestors.len() > limits.session_depth {
            return Err(Error::Refused(format!(
                "sessions may start sessions only {} deep; do this yourself",
                limits.session_depth
            )));
        }
        if let Some(parent) = &parent
            && let Some(why) = host_sessions(cx)?.reached_cap(parent)?
        {
            return Err(Error::Refused(format!("these sessions may spend no more: {why}")));
        }
        match model_for_session(cx, &config, self.model.as_deref(), self.role, parent.as_ref())? {
            Some(model) => session.model = model,
            None if opening.needs_model => return Err(config.no_model()),
            None => {}
        }
        session.name = title(&self.name.unwrap_or_default());
        session.token_cap = self.max_tokens.unwrap_or(limits.session_tokens);
        let is_new = matches!(self.place, Placement::NewWorktree(_));
        let worktree = place_session(cx, &mut session, self.place)?;
        if let Some(selection) = opening.selection {
            in_context_of(cx, &session, |own| replace_selection(own, selection))?;
        }
        if let Input::Message { text, .. } = &opening.input {
            select_mentioned(cx, &session, text)?;
        }
        let sessions = host_sessions(cx)?;
        let start = start_as_caller(cx, &session, &config);
        let overseeing = self.oversees.then_some(config.file.oversight.waking);
        let session =
            sessions.create(session, opening.input, start, overseeing).inspect_err(|_| {
                if is_new && let Some(made) = &worktree {
                    log_failure("remove an unused worktree", remove_worktree(cx, made, false));
                }
            })?;
        Ok(Report { last_event_id: 0, ..sessions.report(&session.id)? })
    }
}

/// The user's subfolder of `folder`. A child session has its parent's.
fn started_in(cx: &CallContext, folder: &Path, parent: Option<&Session>) -> String {
    let own = cx.connection.start.as_ref().filter(|it| it.first_folder() == folder);
    let own = own.map(|it| it.current_folder().as_str().to_owned());
    parent.map(|it| it.started_in.clone()).or(own).unwrap_or_default()
}

/// Chooses the named model, or else the role's, or else that of the session that starts this one.
pub(crate) fn model_for_session(
    cx: &CallContext,
    config: &Config,
    named: Option<&str>,
    role: Role,
    starter: Option<&Session>,
) -> Result<Option<String>> {
    let model = match named {
        Some(model) => {
            Some(config.checked_name(model, cx.is_user(), &Role::ALL.map(Role::name))?)
        }
        None => config
            .model_for(role)
            .or(starter.map(|it| it.model.clone()).filter(|it| !it.is_empty())),
    };
    let usable = |model: String| match config.choose(&model) {
        Ok(_) => Ok(model),
        Err(problem) => Err(Error::UnusableModel { model, problem }),
    };
    model.map(usable).transpose()
}

/// Returns a new top-level session, set up like `source`, but without what the user allowed
/// `source` to do.
pub(crate) fn session_like(cx: &CallContext, source: &Session) -> Result<Session> {
    let Session { role, model, models, effort, home, folder, started_in, worktree, .. } =
        source.clone();
    Ok(Session {
        id: SessionId::random()?,
        starter: starter_name(cx)?,
        token_cap: config_of(cx, source)?.file.limits.session_tokens,
        role,
        model,
        models,
        effort,
        home,
        folder,
        started_in,
        worktree,
        ..Session::default()
    })
}

pub(super) fn place_session(
    cx: &CallContext,
    session: &mut Session,
    place: Placement,
) -> Result<Option<Worktree>> {
    let worktree = match place {
        Placement::Here => return Ok(None),
        Placement::Worktree(name) => {
            find_worktree(cx, Some(&name)).and_then(|it| it.open().map(|_| it))?
        }
        Placement::NewWorktree(wanted) => {
            create_worktree(cx, &session.folder, &session.name, wanted)?
        }
    };
    if !session.home.starts_with(&worktree.home) {
        return Err(Error::Refused(format!(
            "{} is a worktree of {}",
            worktree.name,
            worktree.home.display()
        )));
    }
    (session.folder, session.worktree) =
        (worktree.place_of(&session.home), Some(worktree.name.clone()));
    Ok(Some(worktree))
}

pub(crate) fn copy_selection(cx: &CallContext, from: &Session, to: &Session) -> Result<()> {
    if let Some(selection) = in_context_of(cx, from, load_selection)? {
        in_context_of(cx, to, |it| replace_selection(it, selection))?;
    }
    Ok(())
}

pub(crate) fn title(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().replace(char::is_control, " ");
    match truncate(&line, MAX_NAME_BYTES) {
        whole if whole.len() == line.len() => line,
        start => format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)),
    }
}
