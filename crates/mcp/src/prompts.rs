//! Each workflow as an MCP prompt, which the client's own agent follows.

use cairn_operation::{Call, Result};
use cairn_runs::operations::managing::{ListWorkflows, RenderSkill, WorkflowInfo};
use cairn_workflows::Frontend;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role,
};

const TASK: &str = "task";

pub(crate) fn list(call: Call) -> Result<Vec<Prompt>> {
    let workflows = call.run(ListWorkflows)?.workflows.into_iter();
    Ok(workflows.filter(|it| it.is_usable() && it.trusted).map(as_prompt).collect())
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

fn as_prompt(WorkflowInfo { name, title, description, needs_task, .. }: WorkflowInfo) -> Prompt {
    let task = PromptArgument::new(TASK).with_description("What to do").with_required(needs_task);
    Prompt::new(name, Some(description), Some(vec![task])).with_title(title)
}
