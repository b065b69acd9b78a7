//! The folders that a client may open beyond its start: those that it announces as its roots, and
//! those that its user agrees to when asked.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use cairn_repo::{escape_controls, real_path};
use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
    ServerRequest,
};

use crate::Request;

const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) enum Consent {
    Given,
    Withheld,
    /// The client is to ask its user, and call again with the answer.
    ToBeAsked(InputRequiredResult),
}

#[expect(
    deprecated,
    reason = "editors that start a server in the home folder have no other way to name the project"
)]
pub(crate) async fn announced_roots(request: &Request) -> Vec<PathBuf> {
    if request.client_capabilities().is_none_or(|it| it.roots.is_none()) {
        return Vec::new();
    }
    let reply = tokio::time::timeout(ROOTS_TIMEOUT, request.peer.list_roots()).await;
    let roots = reply.into_iter().flatten().flat_map(|it| it.roots);
    let folders = roots.filter_map(|root| url::Url::parse(&root.uri).ok()?.to_file_path().ok());
    folders.filter(|it| it.is_dir()).map(|it| real_path(&it)).collect()
}

pub(crate) async fn ask(
    repository: &Path,
    call: &CallToolRequestParams,
    request: &Request,
) -> Consent {
    let key = repository.to_string_lossy().into_owned();
    let consent_in = |answer: Option<ElicitResult>| match answer.map(|it| it.action) {
        Some(ElicitationAction::Accept) => Consent::Given,
        _ => Consent::Withheld,
    };
    if let Some(answer) = call.input_responses.as_ref().and_then(|it| it.get(&key)) {
        return consent_in(serde_json::from_value(answer.clone()).ok());
    }
    let elicitation = request.client_capabilities().and_then(|it| it.elicitation);
    if elicitation.is_none_or(|it| !it.supports_form()) {
        return Consent::Withheld;
    }
    let question = ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!(
            "Let this agent use Cairn's tools on the repository {}?",
            escape_controls(&key, &[])
        ),
        requested_schema: ElicitationSchema::new(Default::default()),
    });
    if request.protocol_version().is_some_and(|it| it >= ProtocolVersion::V_2026_07_28) {
        let requests = [(key, InputRequest::Elicitation(question))];
        return Consent::ToBeAsked(InputRequiredResult::from_input_requests(requests.into()));
    }
    match request.peer.send_request(ServerRequest::ElicitRequest(question)).await {
        Ok(ClientResult::ElicitResult(answer)) => consent_in(Some(answer)),
        _ => Consent::Withheld,
    }
}
