//! Models, permissions and workflows.

use cairn_engine::{
    settings::ReadSettings, setup::checks::ProposeChecks, tokens::ListTokens,
    trust::FindProjectFiles,
};
use cairn_host::operations::rules::ListRules;
use cairn_operation::{Error, Result};
use cairn_runs::operations::managing::ListWorkflows;
use serde_json::{Value, json};

use super::{Visit, joined};

pub(super) fn models(visit: &Visit) -> Result<Value> {
    Ok(json!({ "settings": visit.run(ReadSettings)? }))
}

pub(super) fn permissions(visit: &Visit) -> Result<Value> {
    let own = json!({ "files": visit.run(FindProjectFiles)?, "proposal": visit.run(ProposeChecks)?, "rules": visit.run(ListRules)?, "tokens": visit.run(ListTokens)? });
    Ok(joined(models(visit)?, own))
}

pub(super) fn workflows(visit: &Visit) -> Result<Value> {
    Ok(joined(models(visit)?, json!({ "listed": visit.run(ListWorkflows)? })))
}

pub(super) fn workflow(visit: &Visit) -> Result<Value> {
    let name = visit.query.text("name");
    // By name alone: `workflows show` would also take any file's path.
    let workflow = visit.run(ListWorkflows)?.workflows.into_iter().find(|it| it.name == name);
    let workflow =
        workflow.ok_or_else(|| Error::Refused(format!("there is no workflow {name}")))?;
    Ok(json!({ "text": workflow.text, "workflow": workflow }))
}
