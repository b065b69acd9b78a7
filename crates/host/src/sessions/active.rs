//! A session during one turn: its token, its limits and its connection.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use cairn_agents::{Action, ActionKind};
use cairn_knowledge::FoundSkill;
use cairn_operation::{
    Call, CallContext, Caller, Connection, Engine, Error, Reach, Result, SESSION_VARIABLE,
    folders::top_of,
    ids::random_id,
    seen::{note_read, note_written},
};
use cairn_repo::{Access, NoProgress, Roots, locked};
use cairn_sandbox::Host;
use cairn_sessions::{Bounds, Role, Run, Session, SessionId};

use super::step_limits::StepLimits;
use crate::servers::slot::Servers;

pub struct ActiveSession {
    pub run: Arc<Run>,
    /// The token with which the session's commands call Cairn. It is valid for this turn.
    pub(crate) token: String,
    pub roots: Roots,
    pub(crate) servers: Mutex<Servers>,
    /// The skills that the agent has been told of.
    pub(crate) skills: Mutex<Vec<FoundSkill>>,
    engine: Arc<Engine>,
    port: u16,
    step_limits: Mutex<StepLimits>,
    host_answers: Mutex<HostAnswers>,
    branch: OnceLock<Option<String>>,
    /// The top of the session's working tree before its latest command.
    top_before: Mutex<Option<Option<PathBuf>>>,
}

/// The user's answers about hosts in this turn.
#[derive(Default)]
pub(crate) struct HostAnswers {
    /// The hosts that were allowed for a check, which runs many times.
    pub(crate) allowed: Vec<Host>,
    pub(crate) refused: Vec<Host>,
}

impl ActiveSession {
    pub(crate) fn new(
        engine: &Arc<Engine>,
        run: &Arc<Run>,
        roots: Roots,
        port: u16,
    ) -> Result<Self> {
        Ok(Self {
            run: run.clone(),
            token: format!("{}.{}", run.id, random_id(24)?),
            roots,
            servers: Mutex::default(),
            skills: Mutex::default(),
            engine: engine.clone(),
            port,
            step_limits: Mutex::default(),
            host_answers: Mutex::default(),
            branch: OnceLock::new(),
            top_before: Mutex::default(),
        })
    }

    pub(crate) fn connection(&self, is_direct: bool) -> Connection {
        connection_to(&self.engine, &self.run.id, self.run.role, self.roots.clone(), is_direct)
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Applies a step's bounds. The calls that the session made in this step before a restart count
    /// too.
    pub fn confine(&self, bounds: Bounds) -> Result<()> {
        *self.step_limits() =
            StepLimits::new(bounds, self.run.sessions.calls_in_step(&self.run.id)?);
        Ok(())
    }

    pub fn step_limits(&self) -> MutexGuard<'_, StepLimits> {
        locked(&self.step_limits)
    }

    /// Whether the session's role or step limits its writes, and so its commands' too.
    pub(crate) fn is_restricted(&self) -> bool {
        self.run.role.is_restricted() || self.step_limits().limits_writes()
    }

    /// A step that does without `ask_user` must not stop the run for a question of another kind.
    pub(crate) fn may_ask(&self) -> bool {
        !self.step_limits().does_without("ask_user")
    }

    /// A step that does without `web_fetch`, as one that reads a stranger's change does, gets no other
    /// way out of the machine either.
    pub(crate) fn may_reach_out(&self) -> bool {
        let limits = self.step_limits();
        !limits.does_without("web_fetch")
            && !limits.allows_no_call()
            && self.engine.environment.ci_base.is_none()
    }

    pub(crate) fn host_answers(&self) -> MutexGuard<'_, HostAnswers> {
        locked(&self.host_answers)
    }

    /// Returns the branch that the user's checkout was on at the first command of this turn.
    pub(crate) fn own_branch(&self, checkout: &Path) -> Option<String> {
        let find = || Roots::open(&[checkout]).ok()?.checkout().ok()?.current_or_rebasing_branch();
        self.branch.get_or_init(find).clone()
    }

    pub(crate) fn note_command_start(&self) {
        *locked(&self.top_before) = Some(top_of(&self.run.folder).map(PathBuf::from));
    }

    /// Refuses a call from a command that has just made a repository around itself. Cairn's git
    /// would obey that repository's config, which is checked only when the command ends.
    pub(crate) fn check_same_repository(&self) -> Result<()> {
        let before = locked(&self.top_before).clone();
        if before.is_some_and(|it| it.as_deref() != top_of(&self.run.folder)) {
            Err(Error::Refused(
                "this command has made a repository; call Cairn from the next one".into(),
            ))
        } else {
            Ok(())
        }
    }

    /// Returns the reason to pause when a provider is failing, or a usage limit is reached.
    pub fn resume_later(&self, problem: &str) -> String {
        let id = self.id_to_resume();
        format!(
            "{problem}\nOnce that has passed, or with another --model, `cairn sessions resume {id}` goes on"
        )
    }

    /// A step's session is resumed through its run.
    pub(super) fn id_to_resume(&self) -> SessionId {
        self.run.session().map_or(self.run.id.clone(), |it| it.resumed_by().to_owned())
    }

    pub(crate) fn without_secrets(&self, text: &str) -> String {
        for secret in self.engine.printed_keys().iter().filter_map(|it| it.secret()) {
            self.run.secrets.add(secret);
        }
        self.run.secrets.remove_from(text)
    }

    /// The variable that makes a `cairn` command act as this session.
    pub(crate) fn identity(&self) -> (String, String) {
        (SESSION_VARIABLE.to_owned(), format!("{}@{}", self.token, self.port))
    }

    /// The variables of whoever started the session, with its identity.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        self.engine.environment.variables.clone().into_iter().chain([self.identity()]).collect()
    }

    pub fn with_context<T>(&self, work: impl FnOnce(&CallContext) -> T) -> T {
        self.with_call(|call| work(&call.trusted_context()))
    }

    /// Adds what an outside agent reads or edits with its own tools to the selection, so that the
    /// Oracle sees it too.
    pub(super) fn note_action(&self, action: &Action) {
        self.with_context(|cx| {
            let (Ok(roots), ActionKind::Read | ActionKind::Edit) = (cx.roots(), action.kind) else {
                return;
            };
            for path in &action.paths {
                if let (ActionKind::Edit, Ok(inside)) = (action.kind, roots.resolve(path)) {
                    let mut step_limits = self.step_limits();
                    if let Err(refusal) =
                        step_limits.check_write(roots.first_folder(), &roots.native(&inside), false)
                    {
                        step_limits.note_breach(format!(
                            "{refusal}, but did; `cairn undo --session {}` takes that back",
                            self.run.id
                        ));
                    }
                }
                // A file that is outside the project, hidden or secret stays out.
                let _ =
                    roots.resolve(path).map_err(Error::from).and_then(|path| match action.kind {
                        ActionKind::Read => note_read(cx, &roots.read(&path, Access::Named)?, None),
                        _ => note_written(cx, &path, None),
                    });
            }
        });
    }

    pub(crate) fn with_call<T>(&self, work: impl FnOnce(Call) -> T) -> T {
        work(Call {
            connection: &self.connection(true),
            progress: &NoProgress,
            cancellation: &self.run.cancellation,
        })
    }
}

pub fn connection_to(
    engine: &Arc<Engine>,
    id: &SessionId,
    role: Role,
    roots: Roots,
    is_direct: bool,
) -> Connection {
    Connection {
        engine: engine.clone(),
        name: format!("session {id}"),
        caller: Caller::Session { id: id.to_owned(), role, is_direct },
        start: Some(roots),
        reach: Reach::Start,
        context: None,
        limits: Default::default(),
    }
}

/// Runs `work` in the session's own context. `None` if the session's folder is gone.
pub(crate) fn in_context_of<T>(
    cx: &CallContext,
    session: &Session,
    work: impl FnOnce(&CallContext) -> Result<T>,
) -> Result<Option<T>> {
    let Ok(roots) = Roots::open(&[&session.folder]) else { return Ok(None) };
    let roots = roots.with_current_folder(session.started_in.as_ref());
    let connection = connection_to(&cx.connection.engine, &session.id, session.role, roots, false);
    work(
        &Call { connection: &connection, progress: &NoProgress, cancellation: cx.cancellation }
            .trusted_context(),
    )
    .map(Some)
}
