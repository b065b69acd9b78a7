//! Models, permissions and workflows.

use askama::Template;
use cairn_engine::{
    forms::ProviderSearch,
    settings::{ReadSettings, Settings},
    setup::{
        FoundProviders,
        checks::{Proposal, ProposeChecks},
    },
    tokens::{IssueToken, ListTokens, ListedToken},
    trust::FindProjectFiles,
};
use cairn_host::operations::rules::{ListRules, Rule};
use cairn_operation::{
    Call, Error, Result,
    config::{file::ProviderEntry, project::ProjectFile, providers::is_variable_name},
};
use cairn_runs::operations::managing::{ListWorkflows, WorkflowInfo, Workflows};

use super::Sidebar;
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

#[derive(Template)]
#[template(path = "settings.html")]
struct ModelsPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    settings: Settings,
}

#[derive(Template)]
#[template(path = "permissions.html")]
struct PermissionsPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    files: Vec<ProjectFile>,
    proposal: Proposal,
    rules: Vec<Rule>,
    tokens: Vec<ListedToken>,
    settings: Settings,
}

#[derive(Template)]
#[template(path = "workflows.html")]
struct WorkflowsPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    settings: Settings,
    catalogue: Workflows,
}

#[derive(Template)]
#[template(path = "workflow.html")]
struct WorkflowPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    workflow: WorkflowInfo,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct SetupPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
}

/// The second step of the set-up page.
#[derive(Template)]
#[template(path = "parts/found_models.html")]
struct FoundModels<'a> {
    request: &'a BrowserRequest,
    search: ProviderSearch,
    found: FoundProviders,
    has_choices: bool,
    /// The model to show as chosen in each place of the roster. There are at least two.
    roster: Vec<String>,
    /// The model that does the work now.
    default: Option<String>,
}

#[derive(Template)]
#[template(path = "parts/new_token.html")]
struct NewToken {
    name: String,
    secret: String,
}

pub(super) fn models(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    render(ModelsPage { request, sidebar, settings: request.run(ReadSettings)? })
}

pub(super) fn permissions(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    render(PermissionsPage {
        request,
        sidebar,
        files: request.run(FindProjectFiles)?,
        proposal: request.run(ProposeChecks)?,
        rules: request.run(ListRules)?,
        tokens: request.run(ListTokens)?,
        settings: request.run(ReadSettings)?,
    })
}

pub(super) fn workflows(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let settings = request.run(ReadSettings)?;
    render(WorkflowsPage { request, sidebar, settings, catalogue: request.run(ListWorkflows)? })
}

pub(super) fn workflow(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let name = request.query.text("name");
    // `ShowWorkflow` would also take the path of any file.
    let workflow = request.run(ListWorkflows)?.workflows.into_iter().find(|it| it.name == name);
    let workflow =
        workflow.ok_or_else(|| Error::Refused(format!("there is no workflow {name}")))?;
    render(WorkflowPage { request, sidebar, workflow })
}

pub(super) fn setup(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    render(SetupPage { request, sidebar })
}

pub(in crate::ui) fn found_models(
    request: &BrowserRequest,
    call: &Call,
    search: ProviderSearch,
) -> Result<String> {
    let found = call.run(search.request())?;
    let has_choices =
        !found.agents.is_empty() || found.providers.iter().any(|it| !it.models.is_empty());
    // A server that the user has just named is what they have come for.
    let of_server = found.providers.iter().filter(|it| it.is_new && search.names_server());
    let newest =
        of_server.filter_map(|it| Some(format!("{}/{}", it.name, it.models.first()?.name))).next();
    let mut roster = found.current.clone();
    roster.resize(roster.len().max(2), String::new());
    if let Some(first) = newest.or(found.suggestion().filter(|_| found.current.is_empty())) {
        roster[0] = first;
    }
    let default = call.run(ReadSettings)?.own.models.default;
    render(FoundModels { request, search, found, has_choices, roster, default })
}

/// Some users put the key itself there by mistake, and no key may come to a page.
fn variable_name(entry: &ProviderEntry) -> &str {
    entry.api_key_env.as_deref().filter(|it| is_variable_name(it)).unwrap_or_default()
}

pub(in crate::ui) fn new_token(call: &Call, request: IssueToken) -> Result<String> {
    render(NewToken { name: request.name.clone(), secret: call.run(request)? })
}
