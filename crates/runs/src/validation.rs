//! Checks a workflow's steps against the project's checks and the user's trust.

use cairn_operation::{Effect, Registry, Result, config::Config};
use cairn_workflows::{Body, Checking, Problem, Step};

use crate::catalogue::Entry;

/// Fails if a step needs trust that the workflow lacks, or names a check that is not set up.
pub(crate) fn check_steps(entry: &Entry, config: &Config) -> Result<()> {
    let workflow = entry.workflow()?;
    let steps = workflow.all_steps();
    if !entry.is_trusted
        && let Some(step) = steps.iter().find(|it| needs_trust(it, config.engine.operations))
    {
        let why = "this step runs a command or changes files by itself, and came with the project; read it, then accept it with `cairn trust`";
        return Err(entry.error_at(&Problem::at(step.line, why)));
    }
    for step in steps {
        let Body::Check(Checking { names, .. }) = &step.body else { continue };
        if let Some(name) = names.iter().find(|it| !config.file.checks.contains_key(*it)) {
            let trust =
                config.warnings().map(|it| format!(" ({})", it.message)).unwrap_or_default();
            let why = format!(
                "the config has no check `{name}`{trust}; `cairn setup --checks` proposes some"
            );
            return Err(entry.error_at(&Problem::at(step.line, why)));
        }
    }
    Ok(())
}

/// A prompt can do no more than the project's AGENTS.md could.
fn needs_trust(step: &Step, operations: Registry) -> bool {
    match &step.body {
        Body::Run(_) | Body::Check(_) | Body::Workflow { .. } | Body::Write { .. } => true,
        Body::Call { tool, .. } => {
            operations.find_for_step(tool).is_none_or(|it| it.effect == Effect::Destructive)
        }
        _ => false,
    }
}
