//! Holds a workflow's steps against the operations that there are.

use cairn_workflows::{Body, Problem, Workflow};

use super::calls::{find_callable, step_operation_names};
use crate::{
    Listed,
    arguments::{plain, suggestion},
};

pub(super) fn check_tools(workflow: &Workflow) -> Result<(), Problem> {
    let tools: Vec<&str> = Listed::tools().map(|(listed, _)| listed.name).collect();
    for step in workflow.all_steps() {
        let problem = |message: String| Err(Problem::at(step.line, message));
        match &step.body {
            Body::Call { tool, arguments } => {
                let Some(callable) = find_callable(tool) else {
                    let known: Vec<&str> =
                        tools.iter().copied().chain(step_operation_names()).collect();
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
