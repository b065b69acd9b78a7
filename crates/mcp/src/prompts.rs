//! Each workflow as an MCP prompt, which the client's own agent follows.

use cairn_operation::{Call, Result};
use cairn_runs::operations::managing::{ListWorkflows, RenderSkill};
use cairn_workflows::Frontend;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role,
};

const TASK: &str = "task";

pub(crate) fn list(call: Call) -> Result<Vec<Prompt>> {
    let usable =
        call.run(ListWorkflows)?.workflows.into_iter().filter(|it| it.is_usable() && it.trusted);
    let describe = |it: cairn_runs::operations::managing::WorkflowInfo| {
        let task =
            PromptArgument::new(TASK).with_description("What to do").with_required(it.needs_task);
        Prompt::new(it.name, Some(it.description), Some(vec![task])).with_title(it.title)
    };
    Ok(usable.map(describe).collect())
}

pub(crate) fn get(call: Call, request: GetPromptRequestParams) -> Result<GetPromptResult> {
    let task = request
        .arguments
        .as_ref()
        .and_then(|it| it.get(TASK)?.as_str())
        .unwrap_or_default()
        .to_owned();
    let text = call.run(RenderSkill { name: request.name, frontend: Frontend::Mcp, task })?;
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
}
