//! Checks the tools and arguments that a workflow's steps name against the registry.

use cairn_operation::{
    Registry,
    arguments::{plain, suggestion},
};
use cairn_workflows::{Body, Problem, Workflow};

pub(super) fn check_tools(
    workflow: &Workflow,
    operations: Registry,
) -> std::result::Result<(), Problem> {
    let tools: Vec<&str> = operations.tools().map(|tool| tool.name).collect();
    for step in workflow.all_steps() {
        let problem = |message: String| Err(Problem::at(step.line, message));
        match &step.body {
            Body::Call { tool, arguments } => {
                let Some(callable) = operations.find_for_step(tool) else {
                    let known: Vec<&str> =
                        operations.tools_and_steps().map(|tool| tool.name).collect();
                    return problem(format!(
                        "there is no operation {}",
                        suggestion(tool, "operations", &known)
                    ));
                };
                let schema = (callable.schema)();
                let known: Vec<&str> = schema
                    .get("properties")
                    .and_then(|it| it.as_object())
                    .into_iter()
                    .flatten()
                    .map(|it| it.0.as_str())
                    .collect();
                let mut given = arguments.as_object().into_iter().flatten().map(|it| it.0);
                if let Some(name) =
                    given.find(|name| known.iter().all(|it| plain(it) != plain(name)))
                {
                    return problem(format!(
                        "{tool} has no argument {}",
                        suggestion(name, "arguments", &known)
                    ));
                }
            }
            Body::Agent(agent) => {
                if let Some(name) =
                    agent.bounds.without.iter().find(|it| !tools.contains(&it.as_str()))
                {
                    return problem(format!(
                        "there is no tool {}",
                        suggestion(name, "tools", &tools)
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
