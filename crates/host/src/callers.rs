//! Serves the calls that other processes relay to the background engine.

use std::sync::Arc;

use cairn_operation::{
    Call, Connection, Engine, Error, Result,
    call::relay::{RelayOutcome, RelayRequest},
};
use cairn_repo::{Cancellation, NoProgress};
use cairn_sessions::Sessions;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{sessions::active::ActiveSession, state::host_of};

/// The holder of a valid token, for one request.
pub struct AuthenticatedCaller {
    engine: Arc<Engine>,
    sessions: Arc<Sessions>,
    /// `None` for the user.
    active: Option<Arc<ActiveSession>>,
    cancellation: Cancellation,
}

impl AuthenticatedCaller {
    /// `None` if the token is neither the user's nor that of a session at work.
    pub fn with_token(engine: &Arc<Engine>, token: &str) -> Option<Self> {
        let host = host_of(engine).ok()?;
        // Comparing hashes takes a time that says nothing about the token.
        let is_token = |known: &str| Sha256::digest(known) == Sha256::digest(token);
        let active = if is_token(&host.user_token) {
            None
        } else {
            Some(
                host.active()
                    .get(token.split('.').next()?)
                    .filter(|it| is_token(&it.token))?
                    .clone(),
            )
        };
        let cancellation =
            active.as_ref().map(|it| it.run.cancellation.child()).unwrap_or_default();
        Some(Self { engine: engine.clone(), sessions: host.sessions.clone(), active, cancellation })
    }

    pub fn is_user(&self) -> bool {
        self.active.is_none()
    }

    pub fn serve(&self, request: &[u8]) -> Vec<u8> {
        let outcome = match self.call(request) {
            Ok(reply) => RelayOutcome::Reply(reply),
            Err(Error::BadCall(message)) => RelayOutcome::BadCall(message),
            Err(Error::NeedsUser(message)) => RelayOutcome::NeedsUser(message),
            Err(error) => RelayOutcome::Failed(error.to_string()),
        };
        serde_json::to_vec(&outcome).unwrap_or_default()
    }

    /// Cancels the request, because its sender has disconnected.
    pub fn cancel(&self) {
        self.cancellation.cancel();
        self.sessions.wake_all();
    }

    fn call(&self, request: &[u8]) -> Result<Value> {
        let RelayRequest { operation, arguments, origin, form, limits } =
            serde_json::from_slice(request)?;
        let connection = match (&self.active, origin) {
            (Some(active), _) => {
                active.check_same_repository()?;
                Connection { limits, ..active.connection(false) }
            }
            (None, Some(origin)) => origin.into_connection(&self.engine, limits)?,
            (None, None) => return Err(Error::bad_call("the request does not say whom it is for")),
        };
        let call = Call {
            connection: &connection,
            progress: &NoProgress,
            cancellation: &self.cancellation,
        };
        if let Some(reply) = call.run_served(&operation, &arguments) {
            return reply;
        }
        if let Some(active) = &self.active {
            active.admit_tool(&operation)?;
        }
        let mut answer = call.run_tool(&operation, arguments, form)?;
        if let Some(active) = &self.active {
            answer.text = active.without_secrets(&answer.text);
        }
        Ok(serde_json::to_value(answer)?)
    }
}
