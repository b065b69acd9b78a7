//! Steps that run a command.

use std::time::{Duration, Instant};

use cairn_agents::process::{Ending, ShellLimits, ShellOutput};
use cairn_host::{
    commands::{Script, approval::approve_command, check_script, run_script},
    sessions::watch::cause::WriteCause,
    worktrees::worktree_around,
};
use cairn_operation::{CallContext, Error, Result, config::config_here};
use cairn_repo::locked;
use cairn_workflows::{Command, CommandResult, failure, to_json};
use serde_json::Value;

use super::{Outcome, StepExecutor};

impl StepExecutor<'_> {
    pub(super) fn command(&self, cx: &CallContext, id: &str, command: &Command) -> Outcome<Value> {
        let Command { script, timeout, .. } = command;
        let is_typed = self.record.typed.contains(script);
        let is_trusted = !command.is_computed || is_typed;
        // With no agent in the run, the command is as good as typed by the user.
        let is_users_alone = is_trusted
            && self.record.is_users
            && !self.needs.has_agents
            && worktree_around(cx, cx.roots()?.first_folder())?.is_none();
        let approve = |()| {
            if is_users_alone && !self.run.role.is_restricted() {
                return Ok(());
            }
            self.approve(cx, script, is_trusted, !command.is_outside_sandbox)
        };
        match check_script(script).and_then(approve) {
            Err(error @ (Error::Refused(_) | Error::BadCall(_))) => return Ok(failure(error)),
            other => other?,
        }
        if !command.is_repeatable
            && let Some(unknown) = self.mark_started(id)?
        {
            return Ok(unknown);
        }
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
        };
        let variables =
            command.variables.iter().map(|(name, it)| (name.clone(), text(it))).collect();
        let start = Instant::now();
        let folder = cx.roots()?.first_folder();
        let limits = ShellLimits::of(Duration::from_secs(*timeout));
        let (ShellOutput { output, ending, .. }, _) = run_script(
            cx,
            Script {
                variables,
                is_outside_sandbox: is_users_alone || command.is_outside_sandbox,
                ..Script::new(script, folder, limits, Some(WriteCause::Command))
            },
        )?;
        let output = output.trim_end();
        let ok = ending == Ending::Exited(0);
        Ok(to_json(CommandResult {
            ok,
            error: (!ok).then(|| format!("`{}` {ending}:\n{output}", script.trim())),
            status: if let Ending::Exited(status) = ending { Some(status) } else { None },
            seconds: start.elapsed().as_secs_f64(),
            output: output.to_owned(),
            text: output.to_owned(),
        }))
    }

    /// Asks once in a run for each script. `is_trusted` says that the user wrote or accepted it,
    /// which is not enough where it could do harm with code that an agent has written.
    pub(super) fn approve(
        &self,
        cx: &CallContext,
        script: &str,
        is_trusted: bool,
        wants_sandbox: bool,
    ) -> Result<()> {
        if self.run.role.is_restricted() {
            let role = self.run.role.name();
            return Err(Error::Refused(format!(
                "commands can write, which the role {role} may not"
            )));
        } else if is_trusted
            && self.record.is_users
            && wants_sandbox
            && config_here(cx)?.mechanism().is_fully_enforced()
        {
            return Ok(());
        }
        let _guard = locked(&self.approving);
        let ask = || approve_command(cx, script, wants_sandbox).map(|()| true);
        self.journal.once(&format!(":approved:{script}"), ask).map(drop)
    }
}
