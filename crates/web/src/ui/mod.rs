//! The web UI. A page runs operations and fills a template; an action is one operation, by name.

mod actions;
mod admission;
mod assets;
mod live;
mod pages;
mod passes;
mod templates;
mod text;
mod visit;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::{
    body::to_bytes,
    extract::Request,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use cairn_host::state::Host;
use cairn_operation::{Engine, Environment};
use cairn_repo::locked;
use serde::{Deserialize, Serialize};

use crate::{DaemonDir, Result, activity::Activity};
use admission::Admission;
use passes::Passes;
use templates::Templates;
use visit::{Query, Visit};

/// Room for the largest task or workflow, with its escapes.
const MAX_ACTION_BYTES: usize = 16 << 20;

/// What `cairn ui` asks of the engine.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    pub folder: PathBuf,
    /// For all that is started from a page.
    pub environment: Environment,
    /// Beside the engine's own.
    pub port: Option<u16>,
}

pub(crate) struct Ui {
    /// With the environment of the latest invitation.
    engine: Mutex<Arc<Engine>>,
    host: Arc<Host>,
    activity: Arc<Activity>,
    pub(crate) passes: Passes,
    templates: Templates,
}

impl Ui {
    pub(crate) fn new(
        engine: &Arc<Engine>,
        host: Arc<Host>,
        activity: Arc<Activity>,
        daemon_dir: &DaemonDir,
    ) -> Self {
        let (passes, templates) = (Passes::open(daemon_dir), Templates::new());
        Self { engine: engine.clone().into(), host, activity, passes, templates }
    }

    /// Gives an address that works once.
    pub(crate) fn invite(&self, invitation: Invitation, own_port: u16) -> Result<String> {
        let Invitation { folder, environment, port } = invitation;
        let mut engine = locked(&self.engine);
        *engine = engine.with_environment(environment);
        let query = Query::encode([("w", &*folder.to_string_lossy())]);
        let token = self.passes.invite(folder, port)?;
        self.activity.linger();
        Ok(format!("http://127.0.0.1:{}/?token={token}&{query}", port.unwrap_or(own_port)))
    }

    /// Open streams end at their next news, which this gives them.
    pub(crate) fn sign_out(&self) -> Result<()> {
        self.passes.revoke_all().inspect(|()| self.host.sessions.wake_all())
    }

    /// `port` is the one on which it came.
    pub(crate) async fn answer(self: Arc<Self>, port: u16, request: Request) -> Response {
        let query = Query::parse(request.uri().query().unwrap_or_default());
        let response = match self.admit(port, &request, &query) {
            Admission::Answered(response) => response,
            Admission::Granted => self.route(request, query).await,
        };
        admission::guarded(response)
    }

    async fn route(self: Arc<Self>, request: Request, query: Query) -> Response {
        let Some(busy) = self.activity.begin() else {
            return (StatusCode::SERVICE_UNAVAILABLE, "the engine is stopping").into_response();
        };
        self.activity.linger();
        let (parts, body) = request.into_parts();
        let (visit, guard) = Visit::new(self, query, busy);
        match (&parts.method, parts.uri.path()) {
            (&Method::POST, "/do") => match to_bytes(body, MAX_ACTION_BYTES).await {
                Ok(body) => actions::answer(visit, guard, body),
                Err(_) => {
                    let why = format!("an action may have at most {} MiB", MAX_ACTION_BYTES >> 20);
                    (StatusCode::PAYLOAD_TOO_LARGE, why).into_response()
                }
            },
            (&Method::GET, "/live") => live::answer(visit, guard),
            (&Method::GET, _) => {
                let page = tokio::task::spawn_blocking(move || pages::answer(&visit, &parts)).await;
                guard.disarm();
                page.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
            }
            _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        }
    }
}
