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
    notes::some_of,
};
use cairn_repo::Roots;
use cairn_toolchains::{WorktreeEnv, failed_to_start};
use regex::Regex;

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

/// Runs the project's checks in the worktree, at its place for `folder`, and says in a sentence how
/// they ended. A failure is for the user to judge, since it may be older than the work.
pub(crate) fn check_worktree(
    cx: &CallContext,
    worktree: &Worktree,
    folder: &Path,
) -> Result<Option<String>> {
    let is_inside = folder.starts_with(&worktree.folder);
    let folder = if is_inside { folder.to_owned() } else { worktree.place_of(folder) };
    let check = |cx: &CallContext| {
        let config = load_config(cx, cx.roots()?)?;
        let checks = checks_of(cx, &config)?;
        if checks.checks.is_empty() {
            return Ok(None);
        } else if !config.mechanism().is_fully_enforced() {
            return Ok(Some(
                "The checks were not run, since there is no full sandbox here.".into(),
            ));
        }
        let mut outcomes = Vec::new();
        for (name, check) in &checks.checks {
            outcomes.push(match run_check(cx, &checks, check, None)?.0.ending {
                Ending::Exited(0) => format!("{name} passed"),
                ending => format!("{name} FAILED (it {ending})"),
            });
        }
        Ok(Some(format!("Checks in the worktree: {}.", outcomes.join(", "))))
    };
    cx.on_behalf(cx.connection.caller.clone(), Roots::open(&[folder])?, false, check)
}
