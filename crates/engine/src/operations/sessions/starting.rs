//! New sessions: from a task, as a fork, or to take over from another.

use cairn_repo::{NoProgress, Roots, truncate};
use cairn_sessions::{Input, Report, Role, Session};
use serde::{Deserialize, Serialize};

use crate::{
    Authority, Call, Error, Operation, Result, Scope,
    engine::random_id,
    sessions::{connection_to, handoff},
    worktrees::NewWorktree,
};

const MAX_NAME_BYTES: usize = 60;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartSession {
    pub task: String,
    pub role: Role,
    /// In place of the role's.
    pub model: Option<String>,
    pub name: Option<String>,
    pub place: Place,
    pub max_tokens: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Where the caller works.
    #[default]
    Here,
    Worktree(String),
    NewWorktree(NewWorktree),
}

#[derive(Serialize, Deserialize)]
pub struct ForkSession {
    pub id: String,
    /// The last event that the fork is to have.
    pub at: Option<i64>,
    pub in_worktree: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HandOff {
    pub id: String,
    pub message: Option<String>,
    pub role: Option<Role>,
    /// Otherwise the same as before.
    pub model: Option<String>,
}

impl Operation for StartSession {
    const NAME: &'static str = "agent";
    const DESCRIPTION: &'static str = "Starts a session.";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Report;

    fn authority(&self) -> Authority {
        match (&self.place, self.max_tokens) {
            (_, Some(_)) => Authority::User,
            (Place::NewWorktree(_), _) => Authority::Edit,
            _ => Self::AUTHORITY,
        }
    }

    fn run(self, scope: &Scope) -> Result<Report> {
        let folder = scope.roots()?.first_folder().to_owned();
        self.start_in(scope, folder, None)
    }
}

impl StartSession {
    fn start_in(
        self,
        scope: &Scope,
        folder: std::path::PathBuf,
        takes_after: Option<&Session>,
    ) -> Result<Report> {
        scope.check_role(self.role)?;
        let (parent, environment) = (scope.own_session()?, &scope.connection.engine.environment);
        let mut session = Session {
            id: random_id(4)?,
            ancestors: parent
                .iter()
                .flat_map(|it| it.ancestors.iter().chain([&it.id]))
                .cloned()
                .collect(),
            starter: scope.starter()?,
            role: self.role,
            models: environment.models.clone(),
            effort: environment.effort,
            home: scope.home_of(&folder)?,
            worktree: scope.worktree_around(&folder)?.map(|it| it.name),
            folder,
            ..Session::default()
        };
        let (config, task) =
            (scope.config_of(&session)?, scope.checked_message(&session, &self.task)?);
        let limits = &config.file.limits;
        if session.ancestors.len() > limits.session_depth {
            return Err(Error::Refused(format!(
                "sessions may start sessions only {} deep; do this yourself",
                limits.session_depth
            )));
        }
        if let Some((spent, cap)) = parent
            .as_ref()
            .map(|it| scope.sessions().and_then(|all| Ok(all.spending(it)?)))
            .transpose()?
            && spent >= cap
        {
            return Err(Error::Refused(format!(
                "these sessions have used all of their {cap} tokens"
            )));
        }
        session.model = match &self.model {
            Some(model) => {
                config.checked_name(model, scope.is_user(), &Role::ALL.map(Role::name))?
            }
            None => config
                .model_for(self.role)
                .or(parent.map(|it| it.model))
                .ok_or_else(|| config.no_model())?,
        };
        config
            .choose(&session.model)
            .map_err(|problem| Error::UnusableModel { model: session.model.clone(), problem })?;
        session.name =
            title(self.name.as_deref().filter(|it| !it.trim().is_empty()).unwrap_or(&task));
        session.token_cap = self.max_tokens.unwrap_or(limits.session_tokens);
        let is_new = matches!(self.place, Place::NewWorktree(_));
        let worktree = scope.place_session(&mut session, self.place)?;
        takes_after.map(|earlier| copy_selection(scope, earlier, &session)).transpose()?;
        let input =
            Input::Message { from: scope.connection.caller.to_string(), text: task, steers: false };
        let (sessions, start) = (scope.sessions()?, scope.waking(&session, &config));
        let session = sessions.create(session, input, start).inspect_err(|_| {
            worktree
                .iter()
                .filter(|_| is_new)
                .for_each(|it| drop(scope.remove_worktree(it, false)));
        })?;
        Ok(Report { last_event_id: 0, ..sessions.report(&session.id)? })
    }
}

impl Operation for ForkSession {
    const NAME: &'static str = "sessions fork";
    const DESCRIPTION: &'static str =
        "Copies a session's conversation and selection into a new one.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, scope: &Scope) -> Result<Report> {
        let (sessions, source) = (scope.sessions()?, scope.reach_session(&self.id)?);
        if let Some(at) = self.at.filter(|at| {
            !sessions
                .events(&source.id, at - 1, 1)
                .is_ok_and(|it| it.iter().any(|it| it.event_id == *at))
        }) {
            return Err(Error::Refused(format!(
                "session {} has no event {at}; `cairn sessions show --json` gives their ids",
                source.id
            )));
        }
        let Session { role, model, models, effort, home, folder, worktree, .. } = source.clone();
        // What the user allowed one session is not allowed to another.
        let mut fork = Session {
            id: random_id(4)?,
            starter: scope.starter()?,
            name: format!("{} (fork)", source.name.trim_end_matches(" (fork)")),
            token_cap: scope.config_of(&source)?.file.limits.session_tokens,
            role,
            model,
            models,
            effort,
            home,
            folder,
            worktree,
            ..Session::default()
        };
        scope.place_session(
            &mut fork,
            if self.in_worktree { Place::NewWorktree(NewWorktree::default()) } else { Place::Here },
        )?;
        copy_selection(scope, &source, &fork)?;
        Ok(sessions.report(&sessions.fork(&source.id, self.at, fork)?.id)?)
    }
}

impl Operation for HandOff {
    const NAME: &'static str = "sessions handoff";
    const DESCRIPTION: &'static str = "Starts a session that takes over from another.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Report;

    fn run(self, scope: &Scope) -> Result<Report> {
        let source = scope.reach_session(&self.id)?;
        if scope.sessions()?.run_of(&source.id).is_some() {
            return Err(cairn_sessions::Error::Busy(source.id).into());
        }
        let message = self.message.unwrap_or("Carry on with what is left to do.".to_owned());
        let start = StartSession {
            task: format!("{}\n{message}", handoff(scope, &source)?),
            role: self.role.unwrap_or(source.role),
            model: self.model.or(self.role.is_none().then(|| source.model.clone())),
            name: Some(source.name.clone()),
            ..StartSession::default()
        };
        Roots::open(&[&source.folder])
            .map_err(|cause| Error::FolderGone { session: source.id.clone(), cause })?;
        start.start_in(scope, source.folder.clone(), Some(&source))
    }
}

impl Scope<'_> {
    fn place_session(
        &self,
        session: &mut Session,
        place: Place,
    ) -> Result<Option<crate::Worktree>> {
        let worktree = match place {
            Place::Here => return Ok(None),
            Place::Worktree(name) => self.worktree(Some(&name))?,
            Place::NewWorktree(wanted) => {
                self.create_worktree(&session.folder, &session.name, wanted)?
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
}

/// A folder that is gone has no selection to copy.
pub(super) fn copy_selection(scope: &Scope, from: &Session, to: &Session) -> Result<()> {
    let connect = |it: &Session| {
        Some(connection_to(
            &scope.connection.engine,
            &it.id,
            it.role,
            Roots::open(&[&it.folder]).ok()?,
            false,
        ))
    };
    let (Some(from), Some(to)) = (connect(from), connect(to)) else { return Ok(()) };
    let [from, to] = [&from, &to].map(|connection| Call {
        connection,
        progress: &NoProgress,
        cancellation: scope.cancellation,
    });
    to.scope().replace_selection(from.scope().selection()?)
}

pub(super) fn title(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default().replace(char::is_control, " ");
    match truncate(&line, MAX_NAME_BYTES) {
        whole if whole.len() == line.len() => line,
        start => format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)),
    }
}
