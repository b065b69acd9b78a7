//! A step that works in a worktree, and bringing its work back.

use std::sync::PoisonError;

use serde::Deserialize;
use serde_json::Value;

use super::{Frame, Runner, into_outcome, merged, parse, with_field};
use crate::{
    Action, Bounds, Checking, MergeResult, OpenedWorktree, Prompt, Step, Stop, step::OnFailure,
};

/// Other items may be merged while conflicts are being resolved, and bring new ones.
pub(super) const MAX_RESOLUTIONS: usize = 3;

/// What stands between the reason for a failure and the name of the worktree that has its work.
pub const WHERE_WORK_IS: &str = "\nThe work so far is in the worktree";

struct Merging<'a> {
    target: &'a Frame<'a>,
    inside: &'a Frame<'a>,
    worktree: String,
}

impl Runner<'_> {
    pub(super) fn run_once(&self, step: &Step, key: &str, frame: &Frame) -> Result<Value, Stop> {
        if Self::is_remote(step, frame)? {
            return self.run_remotely(step, key, frame);
        } else if !step.worktree.as_ref().map_or(Ok(false), |it| frame.holds(it))? {
            return self.run_body(step, key, frame);
        }
        let topic = match key.rsplit_once('[') {
            Some((_, item)) if key.ends_with(']') => item.to_owned(),
            _ => step.id.clone(),
        };
        let opened = self.perform(format!("{key}:open"), frame, Action::OpenWorktree { topic })?;
        let OpenedWorktree { worktree } = parse(&opened)?;
        let inside = &Frame { worktree: Some(worktree.clone()), ..frame.clone() };
        let merging = Merging { target: frame, inside, worktree: worktree.clone() };

        let work = || {
            let result = self.run_body(step, key, inside)?;
            let merge = self.merge(step, key, &merging)?;
            Ok((parse_merge(&merge)?.is_merged(), merged(result, merge)))
        };
        let failed = |why: String, result| {
            // A worktree inside this one has been named already.
            let lead = if why.contains(WHERE_WORK_IS) {
                "\nThe finished work is in the worktree"
            } else {
                WHERE_WORK_IS
            };
            Stop::Failed {
                why: format!("{why}{lead} {worktree}."),
                result: with_field(result, "worktree", worktree.as_str()),
            }
        };
        let (is_merged, result) = work().map_err(|stop| match stop {
            Stop::Failed { why, result } => failed(why, result),
            // No resume comes back to such a step, so its result must say where the work is.
            Stop::Broke(why) if step.on_failure == OnFailure::Continue => failed(why, Value::Null),
            other => other,
        })?;
        if is_merged {
            let close = Action::CloseWorktree { worktree: worktree.clone() };
            self.perform(format!("{key}:close"), frame, close)?;
        }
        Ok(with_field(result, "worktree", worktree.as_str()))
    }

    fn merge(&self, step: &Step, key: &str, merging: &Merging) -> Result<Value, Stop> {
        let Merging { target, inside, worktree } = merging;
        let message = key;
        let key = format!("{key}:merge");
        let try_number = self.try_number(&key)?;
        let _guard =
            step.rechecks.then(|| self.landing.lock().unwrap_or_else(PoisonError::into_inner));
        let attempt = || {
            let mut resolutions = 0;
            for round in 0.. {
                let id = format!("{key}~{try_number}:{round}");
                let merge = if step.rechecks {
                    self.land(&id, message, merging)?
                } else {
                    self.perform(id.clone(), target, Action::Merge { worktree: worktree.clone() })?
                };
                let paths = match parse_merge(&merge)? {
                    MergeResult::Behind { .. } => continue,
                    MergeResult::Unresolved { unresolved } if !unresolved.is_empty() => unresolved,
                    _ => return Ok(merge),
                };
                if resolutions == MAX_RESOLUTIONS {
                    let why = format!("its conflicts were not resolved: {}", paths.join(", "));
                    return Err(Stop::Failed { why, result: Value::Null });
                }
                resolutions += 1;
                let resolve = Action::Prompt(conflict_prompt(worktree, &paths));
                self.perform(format!("{id}:resolve"), inside, resolve)?;
            }
            Ok(Value::Null)
        };
        let outcome = attempt();
        if let Err(Stop::Failed { .. }) = outcome {
            self.note_failure(&key, try_number)?;
        }
        outcome
    }

    /// The merge is made and checked in the worktree, so that its target is never broken.
    fn land(&self, id: &str, message: &str, merging: &Merging) -> Result<Value, Stop> {
        let Merging { target, inside, worktree } = merging;
        let catch_up = Action::CatchUp { worktree: worktree.clone() };
        let caught_up = self.perform(id.to_owned(), target, catch_up)?;
        let MergeResult::CaughtUp { tree } = parse_merge(&caught_up)? else { return Ok(caught_up) };
        let checking = Checking { is_strict: true, ..Checking::default() };
        let checked = self.perform(format!("{id}:check"), inside, Action::Check(checking))?;
        let checks = into_outcome(checked).map_err(|stop| match stop {
            Stop::Failed { why, .. } => {
                Stop::Failed { why: format!("after merging: {why}"), result: Value::Null }
            }
            other => other,
        })?;
        let message = commit_message(message, target)?;
        let landing = Action::Land { worktree: worktree.clone(), tree, message };
        let landed = self.perform(format!("{id}:land"), target, landing)?;
        Ok(with_field(landed, "recheck", checks))
    }
}

fn parse_merge(result: &Value) -> Result<MergeResult, Stop> {
    MergeResult::deserialize(result)
        .map_err(|error| Stop::Broke(format!("the stored result of a merge is damaged: {error}")))
}

pub(super) fn commit_message(key: &str, frame: &Frame) -> Result<String, Stop> {
    let title = frame.text("{{ item.title | squeezed if item is defined }}")?;
    Ok(if title.is_empty() { key.to_owned() } else { title })
}

pub(super) fn conflict_prompt(worktree: &str, paths: &[String]) -> Prompt {
    Prompt {
        role: Some("engineer".to_owned()),
        name: format!("resolve conflicts in {worktree}"),
        title: Some(format!("Resolve conflicts in {worktree}")),
        text: format!("{}\n{}", include_str!("../../prompts/conflicts.md"), paths.join("\n")),
        model: None,
        follows: None,
        bounds: Bounds::default(),
    }
}
