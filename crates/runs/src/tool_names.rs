//! Checks the tools and arguments that a workflow's steps name against the registry.

use cairn_operation::{
    Registry,
    arguments::{plain, suggestion},
};
use cairn_workflows::{Body, Problem, Workflow};
use serde_json::Value;

pub(crate) fn check_tools(workflow: &Workflow, operations: Registry) -> Result<(), Problem> {
    let tools: Vec<&str> = operations.tools().map(|tool| tool.name).collect();
    for step in workflow.all_steps() {
        let problem = |message: String| Err(Problem::at(step.line, message));
        match &step.body {
            Body::Call { tool, arguments } => {
                let Some(entry) = operations.find_for_step(tool) else {
                    let known: Vec<&str> = operations.tools_and_steps().map(|it| it.name).collect();
                    let hint = suggestion(tool, "operations", &known);
                    return problem(format!("there is no operation {hint}"));
                };
                let known: Vec<&str> =
                    (entry.schema)().get("properties").into_iter().flat_map(keys).collect();
                if let Some(name) = unknown_key(arguments, &known) {
                    let hint = suggestion(name, "arguments", &known);
                    return problem(format!("{tool} has no argument {hint}"));
                }
            }
            Body::Agent(agent) => {
                if let Some(name) =
                    agent.bounds.without.iter().find(|it| !tools.contains(&it.as_str()))
                {
                    let hint = suggestion(name, "tools", &tools);
                    return problem(format!("there is no tool {hint}"));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn uses_models(operations: Registry, tool: &str) -> bool {
    operations.find_for_step(tool).is_some_and(|it| it.uses_models)
}

/// The first key of `arguments` that is not among `known`, however it is spelled.
pub(crate) fn unknown_key<'a>(arguments: &'a Value, known: &[&str]) -> Option<&'a str> {
    keys(arguments).find(|key| known.iter().all(|it| plain(it) != plain(key)))
}

fn keys(object: &Value) -> impl Iterator<Item = &str> {
    object.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
