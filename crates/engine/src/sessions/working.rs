//! A session during one turn: its token, and the engine's tools as its agent has them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use cairn_agents::{Action, ActionKind, ToolServer, Tools};
use cairn_models::ToolSpec;
use cairn_repo::{Access, NoProgress, Roots};
use cairn_sessions::{Bounds, Role, Run};
use serde_json::Value;

use super::Confinement;
use crate::{
    Call, Caller, Connection, Engine, Error, Listed, Reach, Result, SESSION_VARIABLE, Scope,
    engine::random_id, hosting::locked, listed::only_reads,
};

pub(crate) struct Working {
    pub(crate) run: Arc<Run>,
    /// Valid for this turn.
    pub(crate) token: String,
    pub(crate) roots: Roots,
    engine: Arc<Engine>,
    port: u16,
    confinement: Mutex<Confinement>,
}

/// While it lives, the session's token is accepted.
pub(super) struct Admitted(pub(super) Arc<Working>);

pub(crate) fn connection_to(
    engine: &Arc<Engine>,
    id: &str,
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
    }
}

impl Admitted {
    pub(super) fn new(engine: &Arc<Engine>, run: &Arc<Run>, roots: Roots) -> Result<Self> {
        let (host, token) = (engine.host()?, format!("{}.{}", run.id, random_id(24)?));
        let working = Arc::new(Working {
            run: run.clone(),
            token,
            roots,
            engine: engine.clone(),
            port: host.port,
            confinement: Mutex::default(),
        });
        host.working().insert(run.id.clone(), working.clone());
        Ok(Self(working))
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let _ = self.0.engine.host().map(|host| host.working().remove(&self.0.run.id));
    }
}

impl Working {
    pub(crate) fn connection(&self, is_direct: bool) -> Connection {
        connection_to(&self.engine, &self.run.id, self.run.role, self.roots.clone(), is_direct)
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// The calls that it has made in this step before a restart count too.
    pub(crate) fn confine(&self, bounds: Bounds) -> Result<()> {
        *self.confinement() =
            Confinement::new(bounds, self.run.sessions.calls_in_step(&self.run.id)?);
        Ok(())
    }

    pub(crate) fn confinement(&self) -> MutexGuard<'_, Confinement> {
        locked(&self.confinement)
    }

    /// By its role or by its step, it may not write everywhere, so neither may its commands.
    pub(crate) fn is_restricted(&self) -> bool {
        self.run.role.is_restricted() || self.confinement().limits_writes()
    }

    /// Why it pauses, where a provider has said that an allowance is used up.
    pub(crate) fn limit_reached(&self, said: &str) -> String {
        let id = self.run.session().map_or(self.run.id.clone(), |it| it.resumed_by().to_owned());
        format!(
            "{said}\nOnce that limit has passed, or with another --model, `cairn sessions resume {id}` goes on"
        )
    }

    /// What makes a `cairn` command act as this session.
    pub(crate) fn identity(&self) -> (String, String) {
        (SESSION_VARIABLE.to_owned(), format!("{}@{}", self.token, self.port))
    }

    /// Those of whoever started it, with its identity.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        self.engine.environment.variables.clone().into_iter().chain([self.identity()]).collect()
    }

    pub(crate) fn with_scope<T>(&self, work: impl FnOnce(&Scope) -> T) -> T {
        self.with_call(|call| work(&call.scope()))
    }

    /// What an outside agent reads with its own tools, the Oracle should see too.
    pub(super) fn note_action(&self, action: &Action) {
        self.with_scope(|scope| {
            let (Ok(roots), ActionKind::Read | ActionKind::Edit) = (scope.roots(), action.kind)
            else {
                return;
            };
            for path in &action.paths {
                if let (ActionKind::Edit, Ok(inside)) = (action.kind, roots.resolve(path)) {
                    let mut confinement = self.confinement();
                    if let Err(refusal) =
                        confinement.check_write(roots.first_folder(), &roots.native(&inside), false)
                    {
                        confinement.note_breach(format!(
                            "{refusal}, but did; `cairn undo --session {}` takes that back",
                            self.run.id
                        ));
                    }
                }
                // A file that is outside the project, hidden or secret stays out.
                let _ =
                    roots.resolve(path).map_err(Error::from).and_then(|path| match action.kind {
                        ActionKind::Read => {
                            scope.note_read(&roots.read(&path, Access::Named)?, None)
                        }
                        _ => scope.note_written(&path, None),
                    });
            }
        });
    }

    fn with_call<T>(&self, work: impl FnOnce(Call) -> T) -> T {
        work(Call {
            connection: &self.connection(true),
            progress: &NoProgress,
            cancellation: &self.run.cancellation,
        })
    }
}

impl Tools for Working {
    fn specs(&self) -> Vec<ToolSpec> {
        Listed::specs_for(&self.connection(true))
    }

    fn only_reads(&self, name: &str) -> bool {
        only_reads(name)
    }

    fn call(&self, name: &str, arguments: Value) -> std::result::Result<String, String> {
        let clean = |text: &str| self.run.secrets.remove_from(text);
        let admitted = self.confinement().admit(name);
        let answer = admitted.and_then(|()| self.with_call(|call| call.run_tool(name, arguments)));
        answer.map(|it| clean(&it.text)).map_err(|error| clean(&error.to_string()))
    }

    fn server(&self) -> ToolServer {
        let program = self.engine.program.clone().unwrap_or_default();
        ToolServer { program, arguments: vec!["mcp".into()], variables: vec![self.identity()] }
    }

    fn permit(&self, action: &Action) -> std::result::Result<(), String> {
        self.with_scope(|scope| scope.permit(action)).map_err(|error| error.to_string())
    }
}
