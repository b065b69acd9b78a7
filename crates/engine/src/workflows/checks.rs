//! Steps that run the project's checks, and tell a new failure from one that was there before.

use std::{collections::BTreeMap, path::Path, sync::LazyLock, time::Duration};

use cairn_agents::{
    process::{Ending, Ran},
    without_middle,
};
use cairn_workflows::Checking;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stage::{Outcome, Stage, failure};
use crate::{Error, Result, Scope, config::checks::Check, operations::shell::Script};

const START_TREE: &str = ":checks";
const MAX_REPORTED_BYTES: usize = 12_000;
const MAX_QUOTED_BYTES: usize = 400;
const MAX_NEW_LINES: usize = 20;

/// How a check failed, without what differs from run to run. It is stored.
#[derive(Serialize, Deserialize)]
struct Symptoms {
    ending: String,
    /// How often each is there: a test may fail for one case before, and for five now.
    lines: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Findings {
    passed: Vec<String>,
    failed: Vec<String>,
    failed_before: Vec<String>,
    untouched: Vec<String>,
    /// Of those that failed.
    accounts: Vec<String>,
}

impl Stage<'_> {
    pub(super) fn check(&self, scope: &Scope, checking: &Checking) -> Outcome<Value> {
        let Checking { ref names, is_baseline, is_strict } = *checking;
        let roots = scope.roots()?;
        let mut checks: BTreeMap<String, Check> = self.record.checks.clone();
        checks.extend(scope.config(roots)?.file.checks);
        checks.retain(|name, _| names.is_empty() || names.contains(name));
        // Without a snapshot, every check runs.
        let changed = checks
            .values()
            .any(|it| !it.paths.is_empty() && !is_strict)
            .then(|| self.changed_files(scope).ok())
            .flatten();
        let mut findings = Findings::default();
        for (name, check) in checks {
            let key = format!("{START_TREE}:{name}");
            let before: Option<Option<Symptoms>> = self.journal.get(&key)?;
            match &before {
                // A second baseline would excuse what the run has broken since the first.
                Some(before) if is_baseline => {
                    findings.note_baseline(name, before.is_some());
                    continue;
                }
                _ if !is_baseline && changed.as_ref().is_some_and(|it| !check.concerns(it)) => {
                    findings.untouched.push(name);
                    continue;
                }
                _ => {}
            }
            match self.approve(scope, &check.command, true) {
                Err(Error::Refused(why)) => {
                    return Ok(failure(format!("the check {name} was not run: {why}")));
                }
                other => other?,
            }
            let folder = roots
                .first_folder()
                .ancestors()
                .nth(self.record.project_height)
                .unwrap_or(roots.first_folder());
            let ran = self.run_script(
                scope,
                &Script {
                    text: &check.command,
                    folder,
                    timeout: Duration::from_secs(check.timeout()),
                    variables: BTreeMap::new(),
                },
            )?;
            let now = (ran.ending != Ending::Exited(0)).then(|| Symptoms::of(&ran, folder));
            if !is_baseline {
                findings.note(name, &check, &ran, now, before.flatten().filter(|_| !is_strict));
                continue;
            }
            let (what, output) = (
                format!("the check {name}, `{}`,", check.command),
                without_middle(ran.output.trim(), MAX_QUOTED_BYTES),
            );
            match ran.ending {
                Ending::Exited(0) => {}
                // Excused, it would let the whole run go unchecked.
                Ending::Exited(126 | 127) => {
                    return Ok(failure(format!(
                        "{what} cannot be run in {}: {output}",
                        folder.display()
                    )));
                }
                ending => {
                    self.run.warn(format!("{what} fails before any change; it {ending}: {output}"))
                }
            }
            self.journal.put(&key, &now)?;
            findings.note_baseline(name, now.is_some());
        }
        let advice = match scope.config(roots)?.warnings() {
            Some(untrusted) => untrusted.message,
            None => "`cairn setup --checks` proposes some".to_owned(),
        };
        Ok(findings.into_result(is_baseline, &advice))
    }

    /// Since the run's first check, from the top of the repository.
    fn changed_files(&self, scope: &Scope) -> Result<Vec<String>> {
        let checkout = scope.checkout(scope.roots()?)?;
        let now = checkout.snapshot()?.tree;
        let start = self.journal.once(START_TREE, || Ok(now.clone()))?;
        Ok(checkout.changes(&start, &now)?.iter().map(|it| it.path.to_string()).collect())
    }
}

impl Symptoms {
    /// The lines that speak of a failure, or all of them if none does.
    fn of(ran: &Ran, folder: &Path) -> Self {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let failure = r"(?i)\b(fail(s|ed|ing|ures?)?|\w*errors?|\w+exception|panic(ked)?|not ok)\b|[✗✕✖×●]";
            let success = r"(?i)\.\.\. ?ok$|^\s*(ok |pass\b|[✓✔])|\bpassed( +\[.*\])?$";
            [failure, success].map(|it| Regex::new(it).expect("the pattern is valid"))
        });
        let ([failure, success], output) =
            (&*PATTERNS, ran.output.replace(&*folder.to_string_lossy(), ""));
        let mut telling: Vec<&str> =
            output.lines().filter(|it| failure.is_match(it) && !success.is_match(it)).collect();
        if telling.is_empty() {
            telling.extend(output.lines());
        }
        let mut lines = BTreeMap::new();
        telling.into_iter().for_each(|line| *lines.entry(steady(line)).or_default() += 1);
        Self { ending: ran.ending.to_string(), lines }
    }
}

/// Without times, counts, addresses and line numbers. Digits in a name stay.
fn steady(line: &str) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|[^\w\[-])(0x[0-9a-fA-F]+|[0-9][0-9.]*)").expect("the pattern is valid")
    });
    NUMBER.replace_all(line.trim().trim_matches(['=', '-', '_']).trim(), "${1}0").into_owned()
}

impl Findings {
    fn note_baseline(&mut self, name: String, has_failed: bool) {
        if has_failed { &mut self.failed_before } else { &mut self.passed }.push(name);
    }

    fn note(
        &mut self,
        name: String,
        check: &Check,
        ran: &Ran,
        now: Option<Symptoms>,
        before: Option<Symptoms>,
    ) {
        let Some(now) = now else { return self.passed.push(name) };
        let mut account = format!("The check {name}, `{}`, {}", check.command, ran.ending);
        if let Some(before) = before {
            let new: Vec<&String> =
                now.lines.keys().filter(|it| now.lines.get(*it) > before.lines.get(*it)).collect();
            if new.is_empty() && now.ending == before.ending {
                return self.failed_before.push(name);
            }
            let shown: Vec<&str> = new.iter().take(MAX_NEW_LINES).map(|it| it.as_str()).collect();
            account += &format!(
                ". It failed before this run too, and that is not yours to mend. New are lines like these:\n{}\nAll of its output",
                shown.join("\n")
            );
        }
        self.accounts.push(format!(
            "{account}:\n{}",
            without_middle(ran.output.trim_end(), MAX_REPORTED_BYTES)
        ));
        self.failed.push(name);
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
