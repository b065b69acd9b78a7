//! Sessions live in one background engine. Any other process relays to it the calls that need them.

use std::{
    collections::HashMap,
    fs::File,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cairn_repo::{Cancellation, NoProgress, Roots};
use cairn_sessions::Sessions;
use cairn_store::Store;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    Call, Caller, Connection, Engine, Environment, Error, Reach, Result,
    call::folders,
    engine::DATABASE,
    listed::find_served,
    operations::sessions::inbox::Unmerged,
    random_id,
    sessions::{
        watch::{Watch, spans::Timelines},
        working::ActiveSession,
    },
};

/// Gives a command that an agent runs its session's token and the engine's port.
pub const SESSION_VARIABLE: &str = "CAIRN_SESSION";

/// The way to the background engine, which it starts if need be.
pub trait Relay: Send + Sync {
    /// Gives what [`Visitor::serve`] does there. The error says why that could not be had.
    fn send(
        &self,
        request: Vec<u8>,
        cancellation: &Cancellation,
    ) -> std::result::Result<Vec<u8>, String>;
}

#[derive(Clone, Default)]
pub(crate) enum ProcessRole {
    #[default]
    Alone,
    Guest(Arc<dyn Relay>),
    /// An agent has started this process, so every tool runs as that agent's session.
    InSession(Arc<dyn Relay>),
    Host(Arc<Host>),
}

pub struct Host {
    pub sessions: Arc<Sessions>,
    pub user_token: String,
    pub(crate) port: u16,
    /// By their sessions' ids.
    working: Mutex<HashMap<String, Arc<ActiveSession>>>,
    pub(crate) watches: Mutex<Vec<Arc<Watch>>>,
    pub(crate) timelines: Timelines,
    /// Held while a worktree's record is read, acted on and stored.
    pub(crate) worktree_turn: Mutex<()>,
    /// For their automatic turns, by their ids.
    pub(crate) overseers_environments: Mutex<HashMap<String, Environment>>,
    pub(crate) unmerged: Unmerged,
    _format: File,
}

/// The holder of a valid token, for one request.
pub struct AuthenticatedCaller {
    engine: Arc<Engine>,
    host: Arc<Host>,
    /// `None` for the user.
    working: Option<Arc<ActiveSession>>,
    cancellation: Cancellation,
}

/// Engines and commands of different releases meet, so fields may only be added, with defaults.
#[derive(Serialize, Deserialize)]
struct Relayed {
    operation: String,
    arguments: Value,
    /// The user's processes say whom they serve. A session's token leaves no choice.
    origin: Option<Origin>,
}

#[derive(Serialize, Deserialize)]
struct Origin {
    name: String,
    caller: Caller,
    start: Option<Vec<PathBuf>>,
    reach: Reach,
    context: Option<String>,
    environment: Environment,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Reply(Value),
    BadCall(String),
    NeedsUser(String),
    Failed(String),
}

impl Engine {
    pub fn with_relay(self, relay: Arc<dyn Relay>, is_in_session: bool) -> Self {
        let role =
            if is_in_session { ProcessRole::InSession(relay) } else { ProcessRole::Guest(relay) };
        Self { role, ..self }
    }

    /// The caller has made sure that there is no other host for this data folder.
    pub fn become_host(&self, port: u16) -> Result<(Arc<Self>, Arc<Host>)> {
        let sessions = Sessions::new(self.store()?.clone(), self.data_file("scratch")?);
        let _format = Store::hold_format(&self.data_file(DATABASE)?)
            .map_err(|cause| Error::Io { action: "lock the database's format", cause })?;
        let (working, watches, worktree_turn, overseers_environments) = Default::default();
        let host = Arc::new(Host {
            sessions,
            user_token: random_id(32)?,
            port,
            working,
            watches,
            timelines: Timelines::default(),
            worktree_turn,
            overseers_environments,
            unmerged: Unmerged::default(),
            _format,
        });
        let engine = Arc::new(Self { role: ProcessRole::Host(host.clone()), ..self.clone() });
        cairn_repo::end_git_with_this_process().map_err(|cause| Error::Io {
            action: "start the process that ends git with the engine",
            cause,
        })?;
        engine.recover()?;
        engine.start_waker().map(|()| (engine, host))
    }

    /// `None` if the token is neither the user's nor that of a session at work.
    pub fn authenticate_token(self: &Arc<Self>, token: &str) -> Option<AuthenticatedCaller> {
        let host = self.host().ok()?.clone();
        // Comparing hashes takes a time that says nothing about the token.
        let is_token = |known: &str| Sha256::digest(known) == Sha256::digest(token);
        let working = match is_token(&host.user_token) {
            true => None,
            false => Some(
                host.working()
                    .get(token.split('.').next()?)
                    .filter(|it| is_token(&it.token))?
                    .clone(),
            ),
        };
        let cancellation =
            working.as_ref().map(|it| it.run.cancellation.child()).unwrap_or_default();
        Some(AuthenticatedCaller { engine: self.clone(), host, working, cancellation })
    }

    pub(crate) fn host(&self) -> Result<&Arc<Host>> {
        match &self.role {
            ProcessRole::Host(host) => Ok(host),
            _ => Err(Error::Relayed("this needs the background engine".into())),
        }
    }
}

impl Host {
    pub(crate) fn working(&self) -> MutexGuard<'_, HashMap<String, Arc<ActiveSession>>> {
        locked(&self.working)
    }
}

impl Call<'_> {
    /// `None` if it is to run in this process.
    pub(crate) fn relay<T: DeserializeOwned>(
        &self,
        operation: &str,
        is_hosted: bool,
        arguments: &impl Serialize,
    ) -> Option<Result<T>> {
        let Connection { engine, name, caller, start, reach, context } = self.connection.clone();
        let (relay, origin) = match &engine.role {
            ProcessRole::InSession(relay) => (relay, None),
            ProcessRole::Guest(relay) if is_hosted => {
                let (start, environment) =
                    (start.as_ref().map(folders), engine.environment.clone());
                (relay, Some(Origin { name, caller, start, reach, context, environment }))
            }
            _ => return None,
        };
        let send = || {
            let request = Relayed {
                operation: operation.to_owned(),
                arguments: serde_json::to_value(arguments)?,
                origin,
            };
            let reply = relay.send(serde_json::to_vec(&request)?, self.cancellation);
            self.cancellation.check()?;
            match serde_json::from_slice(&reply.map_err(Error::EngineLost)?)? {
                Outcome::Reply(reply) => Ok(serde_json::from_value(reply)?),
                Outcome::BadCall(message) => Err(Error::BadCall(message)),
                Outcome::NeedsUser(message) => Err(Error::NeedsUser(message)),
                Outcome::Failed(message) => Err(Error::Relayed(message)),
            }
        };
        Some(send())
    }
}

impl AuthenticatedCaller {
    pub fn is_user(&self) -> bool {
        self.working.is_none()
    }

    pub fn serve(&self, request: &[u8]) -> Vec<u8> {
        let outcome = match self.call(request) {
            Ok(reply) => Outcome::Reply(reply),
            Err(Error::BadCall(message)) => Outcome::BadCall(message),
            Err(Error::NeedsUser(message)) => Outcome::NeedsUser(message),
            Err(error) => Outcome::Failed(error.to_string()),
        };
        serde_json::to_vec(&outcome).unwrap_or_default()
    }

    /// When whoever asked has gone.
    pub fn cancel(&self) {
        self.cancellation.cancel();
        self.host.sessions.wake_all();
    }

    fn call(&self, request: &[u8]) -> Result<Value> {
        let Relayed { operation, arguments, origin } = serde_json::from_slice(request)?;
        let connection = match (&self.working, origin) {
            (Some(working), _) => {
                working.check_same_repository().map(|()| working.connection(false))?
            }
            (None, Some(Origin { name, caller, start, reach, context, environment })) => {
                Connection {
                    engine: self.engine.with_environment(environment),
                    start: start.map(|folders| Roots::open(&folders)).transpose()?,
                    name,
                    caller,
                    reach,
                    context,
                }
            }
            (None, None) => return Err(Error::bad_call("the request does not say whom it is for")),
        };
        let call = Call {
            connection: &connection,
            progress: &NoProgress,
            cancellation: &self.cancellation,
        };
        if let Some(serve) = find_served(&operation) {
            return serve(&call, arguments);
        }
        self.working.iter().try_for_each(|it| it.step_limits().admit(&operation))?;
        let mut answer = call.run_tool(&operation, arguments)?;
        self.working.iter().for_each(|it| answer.text = it.run.secrets.remove_from(&answer.text));
        Ok(serde_json::to_value(answer)?)
    }
}

/// Nothing here is left half changed by a panic.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
