//! Running the project's checks, and telling one that fails from one that proves nothing here.

use std::{path::Path, sync::LazyLock, time::Duration};

use cairn_agents::{
    process::{Ending, ShellLimits, ShellOutput},
    truncate_middle,
};
use cairn_operation::{
    CallContext, Result,
    config::{
        checks::{Check, Checks},
        checks_of, load_config,
    },
    home::home_of,
    notes::some_of,
};
use cairn_repo::Roots;
use cairn_toolchains::{WorktreeEnv, failed_to_start};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{
    commands::{Script, run_script},
    sessions::watch::{cause::WriteCause, checks::CheckEdit},
    worktrees::{Worktree, worktree_around},
};

/// The output must hold every failure, so that two runs can be compared.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_QUOTED_BYTES: usize = 400;

/// Returns a short excerpt of a command's output.
pub fn quote(ran: &ShellOutput) -> String {
    truncate_middle(ran.output.trim(), MAX_QUOTED_BYTES).into_owned()
}

/// Runs a check that has been approved. `time` replaces the check's own time-out if it is shorter.
pub fn run_check(
    cx: &CallContext,
    checks: &Checks,
    check: &Check,
    time: Option<Duration>,
) -> Result<(ShellOutput, Vec<CheckEdit>)> {
    let time = Duration::from_secs(check.timeout()).min(time.unwrap_or(Duration::MAX));
    let folder = checks.folder(cx)?;
    let redirected =
        worktree_around(cx, folder)?.map(|_| WorktreeEnv::keeping_hook(&check.command));
    let text = redirected.as_deref().unwrap_or(&check.command);
    let limits = ShellLimits { time, output_bytes: MAX_OUTPUT_BYTES };
    let (ran, edits) = run_script(cx, Script::new(text, folder, limits, Some(WriteCause::Check)))?;
    if ran.ending == Ending::Cancelled {
        cx.cancellation.check()?;
    }
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));
    Ok((ShellOutput { output: COLOUR.replace_all(&ran.output, "").into_owned(), ..ran }, edits))
}

/// Returns why the check would not test the code of the caller's worktree, as the rest of a
/// sentence that starts with "the check".
pub fn check_obstacle(cx: &CallContext, checks: &Checks, check: &Check) -> Result<Option<String>> {
    let Some(worktree) = worktree_around(cx, checks.folder(cx)?)? else { return Ok(None) };
    let manifests = worktree.open()?.tracked_named(&WorktreeEnv::MANIFESTS)?;
    Ok(worktree.tool_env().obstacle(&check.command, &manifests))
}

/// Returns why a check that ran before any change never reached the code, as the rest of a sentence
/// that starts with "the check".
pub fn failure_to_start(
    cx: &CallContext,
    checks: &Checks,
    ran: &ShellOutput,
) -> Result<Option<String>> {
    let (folder, status) = match ran.ending {
        Ending::Exited(status) if status != 0 => (checks.folder(cx)?, status),
        _ => return Ok(None),
    };
    if failed_to_start(status, &ran.output) {
        return Ok(Some(format!("cannot be run in {}: {}", folder.display(), quote(ran))));
    }
    let missing = worktree_around(cx, folder)?.map(|it| it.tool_env().take_missing_modules());
    Ok(missing.filter(|it| !it.is_empty()).map(|missing| format!(
        "would import {} from your checkout, since the worktree has no such file; name it in .worktreeinclude, or have `setup` under [worktrees] build it",
        some_of(&missing)
    )))
}

/// How the project's checks ended on some files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckResults {
    pub checks: Vec<CheckResult>,
    /// There are checks, and they were not run.
    pub lacks_sandbox: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub command: String,
    /// How it ended, in words that follow "it", and an excerpt of its output.
    pub failure: Option<(String, String)>,
}

impl CheckResults {
    pub fn has_failure(&self) -> bool {
        self.checks.iter().any(|it| it.failure.is_some())
    }

    /// `place` follows "Checks". `None` if there are no checks.
    pub fn in_a_sentence(&self, place: &str) -> Option<String> {
        if self.lacks_sandbox {
            return Some("The checks were not run, since there is no full sandbox here.".into());
        }
        let outcome = |CheckResult { name, failure, .. }: &CheckResult| match failure {
            None => format!("{name} passed"),
            Some((ending, _)) => format!("{name} FAILED (it {ending})"),
        };
        let outcomes: Vec<String> = self.checks.iter().map(outcome).collect();
        (!outcomes.is_empty()).then(|| format!("Checks {place}: {}.", outcomes.join(", ")))
    }

    /// The sentence, and under it what the failed checks printed.
    pub fn with_output(&self, place: &str) -> Option<String> {
        let outputs = self.checks.iter().filter_map(|it| it.failure.as_ref());
        let lines = outputs.flat_map(|it| it.1.lines()).map(|it| format!("\n  {it}"));
        Some(self.in_a_sentence(place)? + &lines.collect::<String>())
    }
}

/// Runs the project's checks in the worktree, at its place for `folder`. A failure is for the user
/// to judge, since it may be older than the work.
pub fn check_worktree(
    cx: &CallContext,
    worktree: &Worktree,
    folder: &Path,
) -> Result<CheckResults> {
    let check = |cx: &CallContext| {
        let config = load_config(cx, cx.roots()?)?;
        let checks = checks_of(cx, &config)?;
        let lacks_sandbox = !checks.checks.is_empty() && !config.mechanism().is_fully_enforced();
        let mut results = CheckResults { lacks_sandbox, ..CheckResults::default() };
        for (name, check) in checks.checks.iter().filter(|_| !lacks_sandbox) {
            let ran = run_check(cx, &checks, check, None)?.0;
            let failure =
                (ran.ending != Ending::Exited(0)).then(|| (ran.ending.to_string(), quote(&ran)));
            results.checks.push(CheckResult {
                name: name.clone(),
                command: check.command.clone(),
                failure,
            });
        }
        Ok(results)
    };
    let roots = Roots::open(&[worktree.place_of(&home_of(cx, folder)?)])?;
    cx.on_behalf(cx.connection.caller.clone(), roots, false, check)
}
