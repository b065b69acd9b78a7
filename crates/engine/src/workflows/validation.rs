//! Holds a workflow's steps against the operations, the checks and the trust that there are.

use cairn_workflows::{Body, Checking, Problem, Step, Workflow};

use super::{
    calls::{find_callable, step_operation_names},
    catalogue::Entry,
};
use crate::{
    Effect, OperationEntry, Result,
    arguments::{plain, suggestion},
    config::Config,
};

pub(super) fn check_tools(workflow: &Workflow) -> std::result::Result<(), Problem> {
    let tools: Vec<&str> = OperationEntry::tools().map(|(listed, _)| listed.name).collect();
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

/// What stands in the way of a run, here and now.
pub(crate) fn check_steps(entry: &Entry, config: &Config) -> Result<()> {
    let workflow = entry.workflow()?;
    if let Some(step) =
        workflow.all_steps().into_iter().find(|it| !entry.is_trusted && needs_trust(it))
    {
        let why = "this step runs a command or changes files by itself, and came with the project; read it, then accept it with `cairn trust`";
        return Err(entry.blame(&Problem::at(step.line, why)));
    }
    for step in workflow.all_steps() {
        let Body::Check(Checking { names, .. }) = &step.body else { continue };
        if let Some(name) = names.iter().find(|it| !config.file.checks.contains_key(*it)) {
            let trust =
                config.warnings().map(|it| format!(" ({})", it.message)).unwrap_or_default();
            let why = format!(
                "the config has no check `{name}`{trust}; `cairn setup --checks` proposes some"
            );
            return Err(entry.blame(&Problem::at(step.line, why)));
        }
    }
    Ok(())
}

/// A prompt can do no more than the project's AGENTS.md could.
fn needs_trust(step: &Step) -> bool {
    match &step.body {
        Body::Run(_) | Body::Check(_) | Body::Workflow { .. } | Body::Write { .. } => true,
        Body::Call { tool, .. } => {
            find_callable(tool).is_none_or(|it| it.effect == Effect::Destructive)
        }
        _ => false,
    }
}
