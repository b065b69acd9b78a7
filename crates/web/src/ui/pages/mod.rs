//! Each page is a struct of typed replies, which its template in `templates/` shows. A part is a
//! piece of a page that the browser fetches when it is wanted.

mod context;
mod files;
mod findings;
mod oracle;
mod oversight;
mod run;
mod sessions;
pub(super) mod settings;
mod sidebar;
pub(super) mod transcript;
mod waiting;
mod worktrees;

use askama::Template;
use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use cairn_host::operations::sessions::ShowSession;
use cairn_operation::{Error, Result};
use cairn_sessions::Report;

use super::{fault, render, request::BrowserRequest, text};
use sidebar::Sidebar;

/// The frame of every page, with nothing in it.
#[derive(Template)]
#[template(path = "base.html")]
struct EmptyPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    error: Error,
}

pub(super) fn respond(request: &BrowserRequest) -> Response {
    let html = |part: Result<String>| part.map(|it| Html(it).into_response());
    let response = match request.path.as_str() {
        "/part/earlier" => html(transcript::earlier(request)),
        "/part/event" => html(transcript::event_in_full(request)),
        "/part/folder" => html(files::Folder::read(request).and_then(render)),
        "/part/merge" => html(worktrees::merge(request)),
        "/part/changes" => html(sessions::diff(request)),
        "/part/image" => {
            let image =
                cairn_repo::locked(&request.ui.engine).images().load(&request.query.text("id"));
            let image = image.ok_or(Error::Refused("There is no such image.".into()));
            image.map(|it| ([(header::CONTENT_TYPE, it.media_type)], it.bytes).into_response())
        }
        "/part/paths" => files::suggest_paths(request).map(|paths| {
            ([(header::CONTENT_TYPE, "application/json")], text::json(paths)).into_response()
        }),
        _ => page(request),
    };
    response
        .unwrap_or_else(|error| (StatusCode::BAD_REQUEST, request.in_words(error)).into_response())
}

fn page(request: &BrowserRequest) -> Result<Response> {
    let sidebar = &Sidebar::read(request)?;
    let mut status = StatusCode::BAD_REQUEST;
    let html = match request.path.as_str() {
        _ if request.refresh.as_deref() == Some("sidebar") => {
            render(EmptyPage { request, sidebar })
        }
        "/" => sessions::home(request, sidebar),
        "/session" => sessions::session(request, sidebar),
        "/sessions" => sessions::search(request, sidebar),
        "/changes" => sessions::changes(request, sidebar),
        "/undo" => sessions::undo(request, sidebar),
        "/artifact" => run::artifact(request, sidebar),
        "/inbox" => waiting::inbox(request, sidebar),
        "/worktrees" => worktrees::page(request, sidebar),
        "/oversight" => oversight::page(request, sidebar),
        "/context" => context::page(request, sidebar),
        "/oracle" => oracle::page(request, sidebar),
        "/findings" => findings::triage(request, sidebar),
        "/board" => findings::board(request, sidebar),
        "/lessons" => findings::lessons(request, sidebar),
        "/settings" => settings::models(request, sidebar),
        "/permissions" => settings::permissions(request, sidebar),
        "/workflows" => settings::workflows(request, sidebar),
        "/workflow" => settings::workflow(request, sidebar),
        "/setup" => settings::setup(request, sidebar),
        _ => {
            status = StatusCode::NOT_FOUND;
            Err(Error::Refused("There is no such page.".into()))
        }
    };
    Ok(match html {
        Ok(html) => Html(html).into_response(),
        Err(error) => {
            (status, Html(render(FailurePage { request, sidebar, error })?)).into_response()
        }
    })
}

/// The session that the address names.
fn named_session(request: &BrowserRequest) -> Result<Report> {
    Ok(request.run(ShowSession { id: request.query.text("id"), has_events: false })?.session)
}

/// For a tool that has replied with the variant of another `op`.
fn wrong_reply() -> Error {
    fault("a tool gave the wrong kind of reply")
}
