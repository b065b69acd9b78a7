//! The web UI. A page runs operations and fills a template; an action is one operation, by name.

mod access;
mod actions;
mod assets;
mod controls;
mod live;
mod logins;
mod pages;
mod request;
mod text;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use askama::Template;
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
use access::Access;
use actions::RunningActions;
use logins::Logins;
use request::{BrowserRequest, Query};

/// Room for the largest task or workflow, with its escapes.
const MAX_ACTION_BYTES: usize = 16 << 20;

/// What `cairn ui` asks of the engine.
#[derive(Serialize, Deserialize)]
pub struct SignInRequest {
    pub folder: PathBuf,
    /// The environment for all that is started from a page.
    pub environment: Environment,
    /// A port to listen on beside the engine's own.
    pub port: Option<u16>,
}

pub(crate) struct Ui {
    /// The engine, with the environment of the latest `cairn ui`.
    engine: Mutex<Arc<Engine>>,
    host: Arc<Host>,
    activity: Arc<Activity>,
    pub(crate) logins: Logins,
    actions: RunningActions,
}

impl Ui {
    pub(crate) fn new(
        engine: &Arc<Engine>,
        host: Arc<Host>,
        activity: Arc<Activity>,
        daemon_dir: &DaemonDir,
    ) -> Self {
        let (logins, actions) = (Logins::open(daemon_dir), RunningActions::new());
        Self { engine: engine.clone().into(), host, activity, logins, actions }
    }

    /// Returns an address that works once.
    pub(crate) fn sign_in_url(&self, request: SignInRequest, own_port: u16) -> Result<String> {
        let SignInRequest { folder, environment, port } = request;
        let mut engine = locked(&self.engine);
        *engine = engine.with_environment(environment);
        let query = Query::encode([("w", &*folder.to_string_lossy())]);
        let token = self.logins.issue_token(folder, port)?;
        self.activity.keep_alive_for_browser();
        Ok(format!("http://127.0.0.1:{}/?token={token}&{query}", port.unwrap_or(own_port)))
    }

    pub(crate) fn sign_out(&self) -> Result<()> {
        self.logins.revoke_all()?;
        // An open event stream ends when it next wakes.
        self.host.sessions.wake_all();
        Ok(())
    }

    /// `port` is the one on which the request came.
    pub(crate) async fn respond(self: Arc<Self>, port: u16, request: Request) -> Response {
        let query = Query::parse(request.uri().query().unwrap_or_default());
        let response = match access::check(&self.logins, port, &request, &query) {
            Access::Answered(response) => response,
            Access::Granted => self.route(request, query).await,
        };
        access::with_security_headers(response)
    }

    async fn route(self: Arc<Self>, request: Request, query: Query) -> Response {
        let Some(open_request) = self.activity.begin_request() else {
            return (StatusCode::SERVICE_UNAVAILABLE, "the engine is stopping").into_response();
        };
        self.activity.keep_alive_for_browser();
        let (parts, body) = request.into_parts();
        let (request, guard) = BrowserRequest::new(self, &parts, query, open_request);
        match (parts.method, parts.uri.path()) {
            (Method::POST, "/do") => match to_bytes(body, MAX_ACTION_BYTES).await {
                Ok(body) => {
                    guard.disarm();
                    actions::respond(request, body)
                }
                Err(_) => {
                    let why = format!("an action may have at most {} MiB", MAX_ACTION_BYTES >> 20);
                    (StatusCode::PAYLOAD_TOO_LARGE, why).into_response()
                }
            },
            (Method::POST, "/cancel") => {
                request.ui.actions.cancel(&request.query.text("id"));
                request.ui.host.sessions.wake_all();
                StatusCode::NO_CONTENT.into_response()
            }
            (Method::GET, "/live") => live::respond(request, guard),
            (Method::GET, _) => {
                let page = tokio::task::spawn_blocking(move || pages::respond(&request)).await;
                guard.disarm();
                page.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
            }
            _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        }
    }
}

/// A template escapes all that it prints, except other templates and what is marked as safe.
fn render(template: impl Template) -> cairn_operation::Result<String> {
    template.render().map_err(fault)
}

fn fault(cause: impl std::fmt::Display) -> cairn_operation::Error {
    let message = format!("a fault in Cairn keeps this from being shown: {cause}");
    cairn_operation::Error::Refused(message)
}
