//! Steps that run the project's checks.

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
use cairn_repo::Snapshot;
use cairn_workflows::Checking;
use serde_json::{Value, json};

use super::{Outcome, StepExecutor, failures::CheckFailures};

const START_TREE: &str = ":checks";
const MAX_REPORTED_BYTES: usize = 12_000;
const MAX_NEW_LINES: usize = 20;

#[derive(Default)]
struct Findings {
    passed: Vec<String>,
    failed: Vec<String>,
    failed_before: Vec<String>,
    untouched: Vec<String>,
    /// Of those that failed.
    accounts: Vec<String>,
}

impl StepExecutor<'_> {
    pub(super) fn check(&self, cx: &CallContext, checking: &Checking) -> Outcome<Value> {
        let Checking { ref names, is_baseline, is_strict } = *checking;
        let checks = self.checks(cx, names)?;
        let now = (!checks.checks.is_empty()).then(|| self.kept_snapshot(cx).ok()).flatten();
        // The checks may pass only by an ignored file that no merge will bring.
        let worktree = worktree_around(cx, cx.roots()?.first_folder())?;
        let is_whole =
            |now: &&Snapshot| worktree.iter().all(|it| it.unexplained_files(now).is_empty());
        let tree = now.as_ref().filter(is_whole).map(|it| it.tree.clone());
        // Without a snapshot, every check runs.
        let changed =
            now.filter(|_| !is_strict).and_then(|it| self.changed_files(cx, &it.tree).ok());
        let (folder, mut findings) = (checks.folder(cx)?, Findings::default());
        for (name, check) in &checks.checks {
            let (key, command_key) = (format!("{START_TREE}:{name}"), format!(":baseline:{name}"));
            // Another command's failures excuse nothing.
            let is_same =
                self.journal.get::<String>(&command_key)?.is_none_or(|it| it == check.command);
            let before: Option<Option<CheckFailures>> = self.journal.get(&key)?.filter(|_| is_same);
            let failures = |ran: &ShellOutput| {
                (ran.ending != Ending::Exited(0)).then(|| CheckFailures::of(ran, folder))
            };
            match before {
                // A second baseline would excuse what the run has broken since the first.
                Some(before) if is_baseline => findings.note_baseline(name, before.is_some()),
                None if is_baseline => {
                    let ran = self.first_run(cx, &checks, name, None)?;
                    let now = failures(&ran);
                    if now.is_some() {
                        let (command, ending, output) = (&check.command, ran.ending, quote(&ran));
                        self.run.warn(format!("the check {name}, `{command}`, fails before any change; it {ending}: {output}"));
                    }
                    self.journal.put(&key, &now)?;
                    self.journal.put(&command_key, &check.command)?;
                    findings.note_baseline(name, now.is_some());
                }
                _ if changed.as_ref().is_some_and(|it| !check.concerns(it)) => {
                    findings.untouched.push(name.clone())
                }
                before => {
                    self.admit_check(cx, &checks, name)?;
                    let (ran, edits) = run_check(cx, &checks, check, None)?;
                    if ran.ending == Ending::Exited(0)
                        && let Some(fixes) = self.fixes_among(name, &edits)?
                    {
                        findings.fail(
                            name.clone(),
                            format!("The check {name}, `{}`, {fixes}", check.command),
                        );
                        continue;
                    }
                    findings.note(
                        name.clone(),
                        check,
                        &ran,
                        failures(&ran),
                        before.flatten().filter(|_| !is_strict),
                    );
                }
            }
        }
        let advice = match load_config(cx, cx.roots()?)?.warnings() {
            Some(untrusted) => untrusted.message,
            None => "`cairn setup --checks` proposes some".to_owned(),
        };
        let mut result = findings.into_result(is_baseline, &advice);
        result["tree"] = tree.into();
        Ok(result)
    }

    fn kept_snapshot(&self, cx: &CallContext) -> Result<Snapshot> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let now = checkout.snapshot()?;
        Ok(checkout.keep(&snapshot_ref_name(&self.run.id), &[&now.tree]).map(|()| now)?)
    }

    /// Since the run's first check, from the top of the repository.
    fn changed_files(&self, cx: &CallContext, now: &str) -> Result<Vec<String>> {
        let checkout = checkout_of(cx, cx.roots()?)?;
        let start = checkout.as_snapshot(&self.journal.once(START_TREE, || Ok(now.to_owned()))?)?;
        Ok(checkout.changes(&start, now)?.iter().map(|it| it.path.to_string()).collect())
    }
}

impl Findings {
    fn note_baseline(&mut self, name: &str, has_failed: bool) {
        if has_failed { &mut self.failed_before } else { &mut self.passed }.push(name.to_owned());
    }

    fn note(
        &mut self,
        name: String,
        check: &Check,
        ran: &ShellOutput,
        now: Option<CheckFailures>,
        before: Option<CheckFailures>,
    ) {
        let Some(now) = now else { return self.passed.push(name) };
        let mut account = format!("The check {name}, `{}`, {}", check.command, ran.ending);
        if let Some(before) = before {
            let new = now.new_since(&before);
            account += ". It failed before this run too, and that is not yours to mend. ";
            account += &match new.len() {
                0 if now.ending == before.ending => return self.failed_before.push(name),
                0 => format!("But then it {}. Its output", before.ending),
                count => format!(
                    "New are lines like these:\n{}\nAll of its output",
                    new[..count.min(MAX_NEW_LINES)].join("\n")
                ),
            };
        }
        let output = truncate_middle(ran.output.trim_end(), MAX_REPORTED_BYTES);
        self.fail(name, format!("{account}:\n{output}"));
    }

    fn fail(&mut self, name: String, account: String) {
        self.failed.push(name);
        self.accounts.push(account);
    }

    fn into_result(self, is_baseline: bool, advice: &str) -> Value {
        let Self { passed, failed, failed_before, untouched, accounts } = self;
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
        let text = match parts.is_empty() {
            true => format!("No checks are set up, so none were run; {advice}."),
            false => parts.join(" "),
        };
        let error = (!failed.is_empty()).then(|| format!("{text}\n\n{}", accounts.join("\n\n")));
        json!({ "ok": failed.is_empty(), "error": error, "text": text, "passed": passed, "failed": failed, "failed_before": failed_before })
    }
}
