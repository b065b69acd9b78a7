//! Starting a session, following one, finding one, and undoing its work.

use askama::Template;
use cairn_engine::{
    settings::{ReadSettings, Settings},
    trust::FindProjectFiles,
};
use cairn_host::operations::sessions::{
    FindSessions, Found,
    diff::{DiffPart, DiffSession, SessionDiff},
    undoing::{PreviewUndo, UndoPreview, UndoSession},
};
use cairn_operation::{Result, logging::log_failure};
use cairn_runs::operations::managing::{ListWorkflows, WorkflowInfo};
use cairn_sessions::{Report, State, Status};
use cairn_workflows::OptionKind;

use super::{Sidebar, named_session, run::RunPanel, transcript::Transcript, waiting::RequestCard};
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

const DEFAULT_ROWS: u32 = 100;
/// The order of the built-in workflows' cards. The user's own come after them.
const CARDS: [&str; 6] = ["build", "investigate", "review", "deep-plan", "orchestrate", "refactor"];

#[derive(Template)]
#[template(path = "home.html")]
struct HomePage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    has_untrusted: bool,
    workflows: Vec<WorkflowInfo>,
    settings: Settings,
}

#[derive(Template)]
#[template(path = "session.html")]
struct SessionPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    session: &'a Report,
    run: RunPanel<'a>,
    /// A refresh has no transcript, workflows or models.
    transcript: Option<Transcript<'a>>,
    workflows: Vec<WorkflowInfo>,
    models: Vec<String>,
}

#[derive(Template)]
#[template(path = "sessions.html")]
struct SearchPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    query: Option<&'a str>,
    found: Found,
}

#[derive(Template)]
#[template(path = "changes.html")]
struct ChangesPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    session: &'a Report,
}

#[derive(Template)]
#[template(path = "parts/changes.html")]
struct ChangesPart<'a> {
    id: &'a str,
    changes: SessionDiff,
}

#[derive(Template)]
#[template(path = "undo.html")]
struct UndoPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    session: Report,
    undo: UndoSession,
    preview: UndoPreview,
}

pub(super) fn home(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let has_untrusted = request.run(FindProjectFiles)?.iter().any(|it| !it.trusted);
    let (workflows, settings) = composer_choices(request)?;
    render(HomePage { request, sidebar, has_untrusted, workflows, settings })
}

pub(super) fn session(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let session = &named_session(request)?;
    let mut page = SessionPage {
        request,
        sidebar,
        session,
        run: RunPanel::read(request, session)?,
        transcript: None,
        workflows: Vec::new(),
        models: Vec::new(),
    };
    if request.refresh.is_none() {
        page.transcript = Some(Transcript::latest(request, &session.session_id)?);
        // A broken config must not keep a session from being read.
        match composer_choices(&request.in_folder(&session.home)) {
            Ok((workflows, settings)) => {
                (page.workflows, page.models) = (workflows, settings.choices)
            }
            failure => log_failure("list a session's workflows and models", failure),
        }
    }
    render(page)
}

pub(super) fn search(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let query = request.query.get("q");
    let found = request.run(FindSessions {
        query: query.map(str::to_owned),
        touched_file: None,
        is_everywhere: true,
        with_archived: true,
        count: request.row_count(DEFAULT_ROWS),
    })?;
    render(SearchPage { request, sidebar, query, found })
}

pub(super) fn changes(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    render(ChangesPage { request, sidebar, session: &named_session(request)? })
}

pub(super) fn diff(request: &BrowserRequest) -> Result<String> {
    let id = &request.query.text("id");
    let mut changes = request.run(DiffSession { id: id.clone(), part: DiffPart::Whole })?;
    changes.diff = cairn_repo::redact(&changes.diff).0.into_owned();
    render(ChangesPart { id, changes })
}

pub(super) fn undo(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let session = named_session(request)?;
    let mut undo = UndoSession {
        id: session.session_id.to_string(),
        only_last_turn: request.query.get("last_turn").is_some(),
        ..UndoSession::default()
    };
    let preview = request.run(PreviewUndo(undo.clone()))?;
    // Only what the page shows as ticked goes, whatever has changed by the time that it is sent.
    undo.take_back = Some(Vec::new());
    undo.keep = preview.clashes.clone();
    render(UndoPage { request, sidebar, session, undo, preview })
}

/// The workflows that a task can be given to, and the settings, which name the models.
fn composer_choices(request: &BrowserRequest) -> Result<(Vec<WorkflowInfo>, Settings)> {
    let mut workflows = request.run(ListWorkflows)?.workflows;
    workflows.retain(|it| it.enabled && it.trusted && it.error.is_none());
    workflows
        .sort_by_key(|it| CARDS.iter().position(|name| *name == it.name).unwrap_or(CARDS.len()));
    Ok((workflows, request.run(ReadSettings)?))
}
