//! Each page gathers what its template shows. A part is a piece of one, fetched when it is wanted.

mod context;
mod findings;
mod oversight;
mod run;
mod sessions;
mod settings;
mod sidebar;
pub(super) mod transcript;

use axum::{
    http::{StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Response},
};
use cairn_operation::{Error, Result};
use cairn_sessions::now;
use serde_json::{Value, json};

use super::Visit;

/// The most rows that a list is asked for, however often the user wants more.
const MAX_ROWS: u32 = 100_000;

type Gather = fn(&Visit) -> Result<Value>;

const PAGES: [(&str, &str, Gather); 18] = [
    ("/", "home.html", sessions::home),
    ("/session", "session.html", sessions::one),
    ("/sessions", "sessions.html", sessions::all),
    ("/undo", "undo.html", sessions::undo),
    ("/artifact", "artifact.html", run::artifact),
    ("/inbox", "inbox.html", sessions::inbox),
    ("/worktrees", "worktrees.html", |it| it.tool("manage_worktree", json!({ "op": "list" }))),
    ("/oversight", "oversight.html", oversight::page),
    ("/context", "context.html", context::page),
    ("/oracle", "oracle.html", context::oracle),
    ("/findings", "findings.html", findings::triage),
    ("/board", "board.html", findings::board),
    ("/lessons", "lessons.html", findings::lessons),
    ("/settings", "settings.html", settings::models),
    ("/permissions", "permissions.html", settings::permissions),
    ("/workflows", "workflows.html", settings::workflows),
    ("/workflow", "workflow.html", settings::workflow),
    ("/setup", "setup.html", |_| Ok(json!({}))),
];

const PARTS: [(&str, &str, Gather); 4] = [
    ("/part/earlier", "parts/events.html", transcript::earlier),
    ("/part/event", "parts/event.html", transcript::in_full),
    ("/part/folder", "parts/folder.html", context::folder),
    ("/part/merge", "parts/merge.html", sessions::merge),
];

pub(super) fn answer(visit: &Visit, request: &Parts) -> Response {
    let path = request.uri.path();
    let response = if path == "/part/paths" {
        context::paths(visit).map(|it| {
            ([(header::CONTENT_TYPE, "application/json")], it.to_string()).into_response()
        })
    } else if let Some((_, template, gather)) = PARTS.iter().find(|it| it.0 == path) {
        let part = gather(visit)
            .map(|it| joined(it, json!({ "w": visit.folder, "k": visit.query.get("k") })));
        part.and_then(|it| visit.ui.templates.render(template, &it))
            .map(|it| Html(it).into_response())
    } else {
        page(visit, path, request.headers.get("cairn-refresh").and_then(|it| it.to_str().ok()))
    };
    response.unwrap_or_else(|error| (StatusCode::BAD_REQUEST, error.to_string()).into_response())
}

/// With `refresh`, the browser has it already, and wants that much of it again.
fn page(visit: &Visit, path: &str, refresh: Option<&str>) -> Result<Response> {
    let frame = joined(
        sidebar::gather(visit)?,
        json!({ "w": visit.folder, "k": visit.query.get("k"), "page": path, "now": now() }),
    );
    let render = |template, own| visit.ui.templates.render(template, &joined(frame.clone(), own));
    let visit = &Visit { is_refresh: refresh.is_some(), ..visit.clone() };
    let (status, html) = match PAGES.iter().find(|it| it.0 == path) {
        _ if refresh == Some("sidebar") => {
            (StatusCode::BAD_REQUEST, render("base.html", json!({})))
        }
        Some((_, template, gather)) => {
            (StatusCode::BAD_REQUEST, gather(visit).and_then(|it| render(template, it)))
        }
        None => (StatusCode::NOT_FOUND, Err(Error::Refused("There is no such page.".into()))),
    };
    Ok(match html {
        Ok(html) => Html(html).into_response(),
        Err(error) => {
            (status, Html(render("failure.html", json!({ "error": error.to_string() }))?))
                .into_response()
        }
    })
}

fn joined(mut table: Value, more: Value) -> Value {
    if let (Value::Object(table), Value::Object(more)) = (&mut table, more) {
        table.extend(more);
    }
    table
}

/// For a piece whose failure leaves the rest of the page of use.
fn or_error(outcome: Result<Value>) -> Value {
    outcome.unwrap_or_else(|error| json!({ "error": error.to_string() }))
}

impl Visit {
    fn rows(&self, usual: u32) -> u32 {
        self.query.number("count").unwrap_or(usual).clamp(1, MAX_ROWS)
    }
}
