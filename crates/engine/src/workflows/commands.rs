//! Steps that run a command.

use std::time::{Duration, Instant};

use cairn_agents::process::{Allowance, Ending, Ran};
use cairn_workflows::Command;
use serde_json::{Value, json};

use super::stage::{Outcome, Stage, failure};
use crate::{
    Error, Result, Scope,
    hosting::locked,
    operations::shell::{Script, check_script},
    sessions::WriteCause,
};

impl Stage<'_> {
    pub(super) fn command(&self, scope: &Scope, id: &str, command: &Command) -> Outcome<Value> {
        let Command { script, timeout, .. } = command;
        let is_typed = self.record.typed.contains(script);
        match check_script(script)
            .and_then(|()| self.approve(scope, script, !command.is_computed || is_typed))
        {
            Err(error @ (Error::Refused(_) | Error::BadCall(_))) => return Ok(failure(error)),
            other => other?,
        }
        if !command.is_repeatable
            && let Some(unknown) = self.intend(id)?
        {
            return Ok(unknown);
        }
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
        };
        let (variables, start) = (
            command.variables.iter().map(|(name, it)| (name.clone(), text(it))).collect(),
            Instant::now(),
        );
        let Ran { output, ending } = scope.run_script(&Script {
            text: script,
            folder: scope.roots()?.first_folder(),
            allowance: Allowance::of(Duration::from_secs(*timeout)),
            cause: WriteCause::Command,
            variables,
        })?;
        let output = output.trim_end();
        Ok(json!({
            "ok": ending == Ending::Exited(0),
            "error": (ending != Ending::Exited(0)).then(|| format!("`{}` {ending}:\n{output}", script.trim())),
            "status": if let Ending::Exited(status) = ending { Some(status) } else { None },
            "seconds": start.elapsed().as_secs_f64(),
            "output": output,
            "text": output,
        }))
    }

    /// Once in a run for each script. `is_trusted` says that the user wrote or accepted it.
    pub(super) fn approve(&self, scope: &Scope, script: &str, is_trusted: bool) -> Result<()> {
        if self.run.role.is_restricted() {
            return Err(Error::Refused(format!(
                "commands can write, which the role {} may not",
                self.run.role.name()
            )));
        } else if is_trusted && self.record.is_users {
            return Ok(());
        }
        let _one_at_a_time = locked(&self.approving);
        self.journal
            .once(&format!(":approved:{script}"), || {
                scope.approve_command(script, false).map(|()| true)
            })
            .map(drop)
    }
}
