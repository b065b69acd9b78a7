//! Steps that run the project's checks.

use std::collections::BTreeMap;

use cairn_agents::{
    process::{Ending, ShellOutput},
    truncate_middle,
};
use cairn_host::{
    checks::{quote, run_check},
    snapshots::{checkout_of, snapshot_ref_name},
    worktrees::worktree_around,
};
use cairn_operation::{
    CallContext, Result,
    config::{checks::Check, load_config},
};
use cairn_repo::{Snapshot, truncate};
use cairn_workflows::{CheckResult, Checking};

use serde_json::Value;

use super::{Outcome, StepExecutor, failures::CheckFailures, fixes, trial::tried_key};
use crate::record::ServedItem;

const START_TREE: &str = ":checks";
/// On a worker, the journal key for how each check ended when it last ran.
pub(crate) const CHECK_OUTPUTS: &str = ":outputs";
const MAX_RETURNED_LINES: usize = 12;
const MAX_RETURNED_BYTES: usize = 1500;
const MAX_REPORTED_BYTES: usize = 12_000;
const MAX_NEW_LINES: usize = 20;
const MAX_FAILURE_BYTES: usize = 200;
/// For each check, the most failures that a summary names.
const MAX_NAMED_FAILURES: usize = 5;

#[derive(Default)]
struct Tally {
    passed: Vec<String>,
    failed: Vec<String>,
    failed_before: Vec<String>,
    untouched: Vec<String>,
    /// A report on each check that failed.
    reports: Vec<String>,
    failures: Vec<String>,
    briefing: Vec<String>,
}

impl StepExecutor<'_> {
    pub(super) fn check(&self, cx: &CallContext, checking: &Checking) -> Outcome<CheckResult> {
        let Checking { ref names, is_baseline, is_strict } = *checking;
        let checks = self.checks(cx, names)?;
        let now = if checks.checks.is_empty() { None } else { self.kept_snapshot(cx).ok() };
        // The checks may pass only by an ignored file that no merge will bring.
        let worktree = worktree_around(cx, cx.roots()?.first_folder())?;
        let is_whole =
            |now: &&Snapshot| worktree.iter().all(|it| it.unexplained_files(now).is_empty());
        let tree = now.as_ref().filter(is_whole).map(|it| it.tree.clone());
        // Without a snapshot, every check runs.
        let changed = match now {
            Some(now) if !is_strict => self.changed_files(cx, &now.tree).ok(),
            _ => None,
        };
        let folder = checks.folder(cx)?;
        let mut tally = Tally::default();
        for (name, check) in &checks.checks {
            let [key, command_key, _] = baseline_keys(name);
            // Another command's failures excuse nothing.
            let is_same =
                self.journal.get::<String>(&command_key)?.is_none_or(|it| it == check.command);
            let before: Option<Option<CheckFailures>> =
                if is_same { self.journal.get(&key)? } else { None };
            let failures = |output: &ShellOutput| {
                (output.ending != Ending::Exited(0)).then(|| CheckFailures::of(output, folder))
            };
            match before {
                // A second baseline would excuse what the run has broken since the first.
                Some(before) if is_baseline => tally.note_baseline(name, check, before.as_ref()),
                None if is_baseline => {
                    let output = self.first_run(cx, &checks, name, None)?;
                    let now = failures(&output);
                    if now.is_some() {
                        let ShellOutput { ending, .. } = output;
                        let command = &check.command;
                        let output = quote(&output);
                        self.run.warn(format!("the check {name}, `{command}`, fails before any change; it {ending}: {output}"));
                    }
                    self.journal.put(&key, &now)?;
                    self.journal.put(&command_key, &check.command)?;
                    tally.note_baseline(name, check, now.as_ref());
                }
                _ if changed.as_ref().is_some_and(|it| !check.concerns(it)) => {
                    tally.untouched.push(name.clone())
                }
                before => {
                    self.admit_check(cx, &checks, name)?;
                    let (output, edits) = run_check(cx, &checks, check, None)?;
                    if self.record.item.is_some() {
                        self.keep_output(name, check, &output)?;
                    }
                    if output.ending == Ending::Exited(0)
                        && let Some(fixes) = self.fixes_among(name, &edits)?
                    {
                        let report = format!("The check {name}, `{}`, {fixes}", check.command);
                        tally.fail(name.clone(), report);
                        continue;
                    }
                    let excused = if is_strict { None } else { before.flatten() };
                    tally.note(name.clone(), check, &output, failures(&output), excused);
                }
            }
        }
        let advice = match load_config(cx, cx.roots()?)?.warnings() {
            Some(untrusted) => untrusted.message,
            None => "`cairn setup --checks` proposes some".to_owned(),
        };
        let mut result = tally.into_result(is_baseline, &advice, tree);
        if !result.ok {
            result.tree_after = self.kept_snapshot(cx).ok().map(|it| it.tree);
        }
        Ok(result)
    }

    /// Gives an item's run what the run that sent it knows of the checks, so that it need not run
    /// them before its first change.
    pub(super) fn adopt_baseline(&self, served: &ServedItem) -> Result<()> {
        self.journal.put(START_TREE, &served.base)?;
        for name in self.record.checks.checks.keys() {
            for key in baseline_keys(name) {
                if let Some(value) = served.request.baseline.get(&key) {
                    self.journal.put(&key, value)?;
                }
            }
            // A check that has started for an earlier item needs no second trial, unless it edits
            // files: what it edits before any change differs from item to item.
            let edits = self.journal.latest_of_any_run::<Value>(&fixes::journal_key(name))?;
            if edits.is_none()
                && let Some(command) = self.journal.latest_of_any_run::<Value>(&tried_key(name))?
            {
                self.journal.put(&tried_key(name), &command)?;
            }
        }
        Ok(())
    }

    fn keep_output(&self, name: &str, check: &Check, ran: &ShellOutput) -> Result<()> {
        let lines: Vec<&str> = ran.output.trim_end().lines().collect();
        let end = lines[lines.len().saturating_sub(MAX_RETURNED_LINES)..].join("\n");
        let ending =
            if ran.ending == Ending::Exited(0) { "passed".into() } else { ran.ending.to_string() };
        let colon = if end.is_empty() { "." } else { ":\n" };
        let end = truncate_middle(&end, MAX_RETURNED_BYTES);
        let mut all: BTreeMap<String, String> =
            self.journal.get(CHECK_OUTPUTS)?.unwrap_or_default();
        let text = format!("The check {name}, `{}`, {ending}{colon}{end}", check.command);
        all.insert(name.to_owned(), self.run.secrets.remove_from(&text));
        self.journal.put(CHECK_OUTPUTS, &all)
    }

    fn kept_snapshot(&self, cx: &CallContext) -> Result<Snapshot> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let now = checkout.snapshot()?;
        checkout.keep(&snapshot_ref_name(&self.run.id), &[&now.tree])?;
        Ok(now)
    }

    /// The files that have changed since the run's first check, named from the repository's top.
    fn changed_files(&self, cx: &CallContext, now: &str) -> Result<Vec<String>> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let start = checkout.as_snapshot(&self.journal.once(START_TREE, || Ok(now.to_owned()))?)?;
        Ok(checkout.changes(&start, now)?.iter().map(|it| it.path.to_string()).collect())
    }
}

/// The journal keys for a check's failures before any change, for its command then, and for what it
/// edited.
pub(super) fn baseline_keys(check: &str) -> [String; 3] {
    [format!("{START_TREE}:{check}"), format!(":baseline:{check}"), fixes::journal_key(check)]
}

/// What an agent is told of the checks, given a line on each.
pub(crate) fn briefing_of(lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    format!(
        "Cairn runs these checks when you finish, and tells you if one fails:\n{}",
        lines.join("\n")
    )
}

impl Tally {
    fn note_baseline(&mut self, name: &str, check: &Check, failures: Option<&CheckFailures>) {
        let mut line = format!("- `{}`", check.command);
        if let Some(failures) = failures {
            line += ", which failed before you began";
            for failure in failures.names().take(MAX_NAMED_FAILURES) {
                line.extend(["\n  ", truncate(failure, MAX_FAILURE_BYTES)]);
            }
        }
        self.briefing.push(line);
        if failures.is_some() { &mut self.failed_before } else { &mut self.passed }
            .push(name.to_owned());
    }

    fn note(
        &mut self,
        name: String,
        check: &Check,
        output: &ShellOutput,
        now: Option<CheckFailures>,
        before: Option<CheckFailures>,
    ) {
        let Some(now) = now else { return self.passed.push(name) };
        let mut report = format!("The check {name}, `{}`, {}", check.command, output.ending);
        let new = now.new_since(before.as_ref().unwrap_or(&CheckFailures::default()));
        let named = new.iter().take(MAX_NAMED_FAILURES);
        self.failures.extend(named.map(|it| truncate(it.trim(), MAX_FAILURE_BYTES).to_owned()));
        if let Some(before) = before {
            report += ". It failed before this run too, and that is not yours to mend. ";
            report += &match new.len() {
                0 if now.ending == before.ending => return self.failed_before.push(name),
                0 => format!("But then it {}. Its output", before.ending),
                count => format!(
                    "New are lines like these:\n{}\nAll of its output",
                    new[..count.min(MAX_NEW_LINES)].join("\n")
                ),
            };
        }
        let output = truncate_middle(output.output.trim_end(), MAX_REPORTED_BYTES);
        self.fail(name, format!("{report}:\n{output}"));
    }

    fn fail(&mut self, name: String, report: String) {
        self.failed.push(name);
        self.reports.push(report);
    }

    fn into_result(self, is_baseline: bool, advice: &str, tree: Option<String>) -> CheckResult {
        let Self { passed, failed, failed_before, untouched, reports, failures, briefing } = self;
        let old = if is_baseline {
            "Failing already"
        } else {
            "Still failing as before this run, so proving nothing"
        };
        let parts = [
            ("Checks passed", &passed),
            ("Checks failed", &failed),
            (old, &failed_before),
            ("Not run, since none of their paths changed", &untouched),
        ];
        let parts: Vec<String> = parts
            .iter()
            .filter(|it| !it.1.is_empty())
            .map(|(words, names)| format!("{words}: {}.", names.join(", ")))
            .collect();
        let text = if parts.is_empty() {
            format!("No checks are set up, so none were run; {advice}.")
        } else {
            parts.join(" ")
        };
        let error = (!failed.is_empty()).then(|| format!("{text}\n\n{}", reports.join("\n\n")));
        let briefing = briefing_of(&briefing);
        let ok = failed.is_empty();
        CheckResult {
            ok,
            error,
            text,
            passed,
            failed,
            failed_before,
            failures,
            briefing,
            tree,
            tree_after: None,
        }
    }
}
