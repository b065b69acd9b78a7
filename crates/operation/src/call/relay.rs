//! Sessions live in one background engine. Any other process relays to it the calls that need them.

use std::{path::PathBuf, sync::Arc};

use cairn_repo::{Cancellation, Roots};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Call, Caller, ClientLimits, Connection, Engine, Environment, Error, Reach, ReplyForm, Result,
    SessionHost, folders::folders,
};

/// Gives a command that an agent runs its session's token and the engine's port.
pub const SESSION_VARIABLE: &str = "CAIRN_SESSION";

/// Carries requests to the background engine, and starts that if need be.
pub trait Relay: Send + Sync {
    /// Returns the engine's answer, or why none came.
    fn send(
        &self,
        request: Vec<u8>,
        cancellation: &Cancellation,
    ) -> std::result::Result<Vec<u8>, String>;
}

#[derive(Clone, Default)]
pub enum ProcessRole {
    #[default]
    Alone,
    /// Operations that need sessions are relayed, and all others run here.
    Guest(Arc<dyn Relay>),
    /// An agent has started this process, so every tool runs as that agent's session.
    InSession(Arc<dyn Relay>),
    /// This process is the background engine.
    Host(Arc<dyn SessionHost>),
}

/// Engines and commands of different releases meet, so fields may only be added, with defaults.
#[derive(Serialize, Deserialize)]
pub struct RelayRequest {
    pub operation: String,
    pub arguments: Value,
    /// The user's processes say whom they serve. A session's token leaves no choice.
    pub origin: Option<RelayOrigin>,
    #[serde(default)]
    pub form: ReplyForm,
    #[serde(default)]
    pub limits: ClientLimits,
}

#[derive(Serialize, Deserialize)]
pub struct RelayOrigin {
    pub name: String,
    pub caller: Caller,
    pub start: Option<Vec<PathBuf>>,
    /// The user's folder, from the first of `start`.
    #[serde(default)]
    pub current_folder: PathBuf,
    pub reach: Reach,
    pub context: Option<String>,
    pub environment: Environment,
}

impl RelayOrigin {
    fn of(connection: &Connection) -> Self {
        let Connection { engine, name, caller, start, reach, context, .. } = connection.clone();
        let current_folder = start.iter().map(|it| it.current_folder().as_str()).collect();
        let (start, environment) = (start.as_ref().map(folders), engine.environment.clone());
        Self { name, caller, start, current_folder, reach, context, environment }
    }

    /// The sender's connection, but to `engine`.
    pub fn into_connection(self, engine: &Engine, limits: ClientLimits) -> Result<Connection> {
        let Self { name, caller, start, current_folder, reach, context, environment } = self;
        let start = start.map(|folders| Roots::open(&folders)).transpose()?;
        let start = start.map(|roots| roots.with_current_folder(&current_folder));
        let engine = engine.with_environment(environment);
        Ok(Connection { engine, start, name, caller, reach, context, limits })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RelayOutcome {
    Reply(Value),
    BadCall(String),
    NeedsUser(String),
    Failed(String),
}

impl Call<'_> {
    /// `None` if the operation is to run in this process.
    pub(crate) fn relay<T: DeserializeOwned>(
        &self,
        operation: &str,
        is_hosted: bool,
        form: ReplyForm,
        arguments: &impl Serialize,
    ) -> Option<Result<T>> {
        let Connection { engine, limits, .. } = self.connection;
        let (relay, origin) = match &engine.role {
            ProcessRole::InSession(relay) => (relay, None),
            ProcessRole::Guest(relay) if is_hosted => {
                (relay, Some(RelayOrigin::of(self.connection)))
            }
            _ => return None,
        };
        let send = || {
            let request = RelayRequest {
                operation: operation.to_owned(),
                arguments: serde_json::to_value(arguments)?,
                origin,
                form,
                limits: *limits,
            };
            let reply = relay.send(serde_json::to_vec(&request)?, self.cancellation);
            self.cancellation.check()?;
            match serde_json::from_slice(&reply.map_err(Error::EngineLost)?)? {
                RelayOutcome::Reply(reply) => Ok(serde_json::from_value(reply)?),
                RelayOutcome::BadCall(message) => Err(Error::BadCall(message)),
                RelayOutcome::NeedsUser(message) => Err(Error::NeedsUser(message)),
                RelayOutcome::Failed(message) => Err(Error::Relayed(message)),
            }
        };
        Some(send())
    }
}
