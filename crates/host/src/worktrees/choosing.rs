//! Merging only some of a worktree's files. Those are checked on their own, since the work as a
//! whole may pass only with the rest.

use std::path::Path;

use cairn_operation::{
    CallContext, Error, Result,
    config::{checks_of, config_here},
    notes::some_of,
};
use cairn_sessions::{Answer, Event, Request};

use super::{
    Worktree,
    merge::Approval,
    preview::{PlannedMerge, Preview, plan_merge},
    removing::discard_worktree,
    scratch::{Files, checked_scratch},
};
use crate::checks::CheckResults;

/// Runs the checks on the target's files with only the chosen changes. There is nothing to check if
/// those are all the changes, or have conflicts.
pub(crate) fn check_choice(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
    only: &[String],
) -> Result<CheckResults> {
    let PlannedMerge { preview, target, mut changes, .. } =
        plan_merge(cx, worktree, target, ["here", &worktree.name])?;
    let approval = Approval::of("").only(Some(only));
    approval.check_choice(&preview)?;
    let (taken, left): (Vec<_>, Vec<_>) =
        preview.files.iter().partition(|it| approval.takes(&it.path));
    let has_checks = !checks_of(cx, &config_here(cx)?)?.checks.is_empty();
    if !has_checks || left.is_empty() || taken.iter().any(|it| it.change == "conflict") {
        return Ok(CheckResults::default());
    }
    changes.retain(|it| approval.takes(&it.path.to_string()));
    let name = format!("{}-chosen", worktree.name);
    let (scratch, results) = checked_scratch(cx, target.folder(), &name, Files::Changed(&changes))?;
    discard_worktree(cx, &scratch)?;
    Ok(results)
}

/// Asks the user to approve a merge. If they choose files on which the checks fail, they are told
/// so and asked again, and the same choice then stands.
pub fn ask_for_merge(
    cx: &CallContext,
    worktree: &Worktree,
    preview: &Preview,
    mut note: Option<String>,
    ask: impl Fn(Request) -> Result<Answer>,
) -> Result<Answer> {
    let mut failed = Vec::new();
    loop {
        let answer = ask(preview.request(note))?;
        let Some(files) = answer.chosen_files().filter(|it| *it != failed) else {
            return Ok(answer);
        };
        let place = format!("with only {}", some_of(files));
        note = match check_choice(cx, worktree, Some(&preview.target), files) {
            Err(Error::BadCall(mistake)) => Some(format!("Nothing is merged yet: {mistake}.")),
            Err(error) => return Err(error),
            Ok(results) if results.has_failure() => {
                failed = files.to_vec();
                let then = "\nNothing is merged yet. Choose the same files again to merge them all the same.";
                results.with_output(&place).map(|it| it + then)
            }
            Ok(results) => {
                if let (Some(run), Some(text)) = (cx.current_run(), results.in_a_sentence(&place)) {
                    run.record(Event::Notice { text });
                }
                return Ok(answer);
            }
        };
    }
}
