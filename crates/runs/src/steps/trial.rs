//! Which checks a run has, and trying them before it spends a token.

use std::time::Duration;

use cairn_agents::process::ShellOutput;
use cairn_host::{
    checks::{check_obstacle, failure_to_start, run_check},
    worktrees::{find_worktree, removing::discard_worktree, worktree_around},
};
use cairn_operation::{
    CallContext, Error, Result,
    config::{
        checks::{Check, Checks},
        config_here,
    },
};
use cairn_repo::locked;
use cairn_workflows::{Library, Request, Stop};

use super::{Outcome, StepExecutor};
use crate::record::checks_of_run;

/// A check that is still running by then has started, and that is all that a trial must know.
const TRIAL_TIME: Duration = Duration::from_secs(10);

/// What a run's workflows need of the checks.
pub(crate) struct CheckNeeds {
    /// The checks that its steps name: `None` if no step runs any, and empty for all.
    names: Option<Vec<String>>,
    /// The checks will run in a worktree, wherever the run itself is.
    in_worktree: bool,
    pub(super) has_agents: bool,
}

impl CheckNeeds {
    pub(super) fn of(library: &Library) -> Self {
        let lists: Vec<&Vec<String>> = library.values().flat_map(|it| it.checks_named()).collect();
        let names = (!lists.is_empty()).then(|| {
            if lists.iter().any(|it| it.is_empty()) {
                Vec::new()
            } else {
                lists.into_iter().flatten().cloned().collect()
            }
        });
        Self {
            names,
            has_agents: library.values().any(|it| it.has_agents()),
            in_worktree: library.values().any(|it| it.checks_in_worktree()),
        }
    }
}

impl StepExecutor<'_> {
    /// The checks with these names, or all if there are no names.
    pub(super) fn checks(&self, cx: &CallContext, names: &[String]) -> Result<Checks> {
        let mut all = checks_of_run(cx)?;
        all.checks.retain(|name, _| names.is_empty() || names.contains(name));
        Ok(all)
    }

    /// Makes sure that the checks can start, before a request that may spend tokens.
    pub(super) fn try_checks_first(&self, request: &Request) -> Outcome<()> {
        let _guard = locked(&self.trying);
        self.with_context(request, self.active.engine(), |cx| {
            if self.untried(cx)?.checks.is_empty() {
                return Ok(());
            } else if !self.needs.in_worktree
                || worktree_around(cx, cx.roots()?.first_folder())?.is_some()
            {
                return self.try_checks(cx);
            }
            let name = self.open_worktree(cx, ":trial", "trial")?;
            self.try_checks_in(cx, request, &name)?;
            Ok(discard_worktree(cx, &find_worktree(cx, Some(&name))?).map(drop)?)
        })
    }

    /// Tries the checks in a new worktree. If they cannot run there, the worktree is removed,
    /// so that a resume makes it with the config as it is then.
    pub(super) fn try_checks_in(
        &self,
        cx: &CallContext,
        request: &Request,
        worktree: &str,
    ) -> Outcome<()> {
        let inside = Request { worktree: Some(worktree.to_owned()), ..request.clone() };
        let outcome = self.with_context(&inside, self.active.engine(), |cx| self.try_checks(cx));
        if outcome.is_err() {
            discard_worktree(cx, &find_worktree(cx, Some(worktree))?)?;
        }
        outcome
    }

    /// Runs a check on files that the run has not changed yet. It stops the run if the check cannot
    /// test them.
    pub(super) fn first_run(
        &self,
        cx: &CallContext,
        checks: &Checks,
        name: &str,
        time: Option<Duration>,
    ) -> Outcome<ShellOutput> {
        let check = &checks.checks[name];
        self.admit_check(cx, checks, name)?;
        let (output, edits) = run_check(cx, checks, check, time)?;
        if let Some(why) = failure_to_start(cx, checks, &output)? {
            return Err(self.blocked(cx, name, check, &why).into());
        }
        self.note_baseline_edits(name, &edits)?;
        self.journal.put(&tried_key(name), &check.command)?;
        Ok(output)
    }

    /// Stops the run unless the check can and may be run here.
    pub(super) fn admit_check(&self, cx: &CallContext, checks: &Checks, name: &str) -> Outcome<()> {
        let check = &checks.checks[name];
        if let Some(why) = check_obstacle(cx, checks, check)? {
            return Err(self.blocked(cx, name, check, &why).into());
        }
        match self.approve(cx, &check.command, true, true) {
            Err(Error::Refused(why)) => {
                Err(Stop::Blocked(format!("the check {name} was not run: {why}")).into())
            }
            other => Ok(other?),
        }
    }

    fn try_checks(&self, cx: &CallContext) -> Outcome<()> {
        let checks = self.untried(cx)?;
        for name in checks.checks.keys() {
            self.first_run(cx, &checks, name, Some(TRIAL_TIME))?;
        }
        Ok(())
    }

    fn untried(&self, cx: &CallContext) -> Result<Checks> {
        let Some(names) = &self.needs.names else { return Ok(Checks::default()) };
        let mut all = self.checks(cx, names)?;
        for (name, check) in std::mem::take(&mut all.checks) {
            if self.journal.get::<String>(&tried_key(&name))?.as_ref() != Some(&check.command) {
                all.checks.insert(name, check);
            }
        }
        Ok(all)
    }

    fn blocked(&self, cx: &CallContext, name: &str, check: &Check, why: &str) -> Stop {
        let untrusted = config_here(cx).ok().and_then(|it| it.warnings());
        let note = untrusted.map(|it| format!("\n{}", it.message)).unwrap_or_default();
        Stop::Blocked(format!("the check {name}, `{}`, {why}{note}", check.command))
    }
}

/// The journal key for the command with which a check is known to start.
pub(super) fn tried_key(name: &str) -> String {
    format!(":tried:{name}")
}
