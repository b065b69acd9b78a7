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
        checks_of, config_here, load_config,
    },
};
use cairn_repo::locked;
use cairn_workflows::{Library, Request, Stop};

use super::{Outcome, StepExecutor, checks_of_run};
use crate::starting::RunRecord;

/// A check that is still running by then has started, and that is all that a trial must know.
const TRIAL_TIME: Duration = Duration::from_secs(10);

/// What a run's files ask of the checks.
pub(crate) struct CheckNeeds {
    /// `None` if no step runs any. Empty for all that there are.
    names: Option<Vec<String>>,
    /// They will run in a worktree, whatever the run's own place is.
    is_apart: bool,
    pub(super) has_agents: bool,
}

impl CheckNeeds {
    pub(super) fn of(library: &Library) -> Self {
        let lists: Vec<&Vec<String>> = library.values().flat_map(|it| it.checks_named()).collect();
        let names = (!lists.is_empty()).then(|| match lists.iter().any(|it| it.is_empty()) {
            true => Vec::new(),
            false => lists.into_iter().flatten().cloned().collect(),
        });
        Self {
            names,
            has_agents: library.values().any(|it| it.has_agents()),
            is_apart: library.values().any(|it| it.checks_in_worktree()),
        }
    }
}

impl RunRecord {
    /// When the run starts or is resumed. Gives a warning if an edit is waiting to be trusted.
    pub(super) fn take_present_checks(&mut self, cx: &CallContext) -> Result<Option<String>> {
        let config = load_config(cx, cx.roots()?)?;
        match &config.project {
            // The edit may be an agent's, which must not end its own checks.
            Some(project) if !project.trusted && self.has_project_config => {
                return Ok(Some(format!(
                    "{} has been edited, and the edit is waiting for `cairn trust`; until then this run keeps the checks that it had",
                    project.path.display()
                )));
            }
            None if self.has_project_config => {}
            project => {
                let trusted = project.as_ref().filter(|it| it.trusted);
                let is_outdated = |warning: &String| {
                    trusted.is_some_and(|it| warning.starts_with(&*it.path.to_string_lossy()))
                };
                self.warnings.retain(|it| !is_outdated(it));
                self.has_project_config = trusted.is_some();
                self.checks = checks_of(cx, &config)?;
            }
        }
        Ok(None)
    }
}

impl StepExecutor<'_> {
    /// With no `names`, all of them.
    pub(super) fn checks(&self, cx: &CallContext, names: &[String]) -> Result<Checks> {
        let mut all = checks_of_run(cx)?;
        all.checks.retain(|name, _| names.is_empty() || names.contains(name));
        Ok(all)
    }

    /// Before a request that may spend tokens.
    pub(super) fn try_checks_first(&self, request: &Request) -> Outcome<()> {
        let _one_at_a_time = locked(&self.trying);
        self.in_place(request, self.working.engine(), |cx| {
            if self.untried(cx)?.checks.is_empty() {
                return Ok(());
            } else if !self.needs.is_apart
                || worktree_around(cx, cx.roots()?.first_folder())?.is_some()
            {
                return self.try_checks(cx);
            }
            let name = self.open_worktree(cx, ":trial", "trial")?;
            self.try_checks_in(cx, request, &name)?;
            Ok(discard_worktree(cx, &find_worktree(cx, Some(&name))?).map(drop)?)
        })
    }

    /// For a worktree that nothing has worked in yet. If the checks cannot run there it is removed,
    /// so that a resume makes it with the config as it is then.
    pub(super) fn try_checks_in(
        &self,
        cx: &CallContext,
        request: &Request,
        worktree: &str,
    ) -> Outcome<()> {
        let inside = Request { worktree: Some(worktree.to_owned()), ..request.clone() };
        let outcome = self.in_place(&inside, self.working.engine(), |cx| self.try_checks(cx));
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
        let (ran, edits) = run_check(cx, checks, check, time)?;
        if let Some(why) = failure_to_start(cx, checks, &ran)? {
            return Err(self.blocked(cx, name, check, &why).into());
        }
        self.note_usual_edits(name, &edits)?;
        self.journal.put(&tried_key(name), &check.command)?;
        Ok(ran)
    }

    /// Before each run of a check.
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
        checks
            .checks
            .keys()
            .try_for_each(|name| self.first_run(cx, &checks, name, Some(TRIAL_TIME)).map(drop))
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

/// In a run's journal: the command with which that check is known to start.
fn tried_key(name: &str) -> String {
    format!(":tried:{name}")
}
