//! A todo is complete only if the checks have passed on the files that the user's checkout has now.

use cairn_agents::process::Ending;
use cairn_host::{
    checks::{quote, run_check},
    snapshots::checkout_of,
    worktrees::completion::Completion,
};
use cairn_knowledge::{KnowledgeBase, markdown::one_line};
use cairn_operation::{
    CallContext, Result,
    config::{checks_of, load_config},
};
use cairn_repo::{FileChange, Roots};

/// Cairn writes in these folders while it completes todos, and no check is about them.
const NOTES: [&str; 2] = ["todos", ".knowledge"];

/// Remembers the checkout's failure, if any, so that several items need one run of the checks.
#[derive(Default)]
pub(super) struct Recheck(Option<Option<String>>);

impl Recheck {
    /// Why the item is not complete, in words that follow "it is".
    pub(super) fn objection(
        &mut self,
        cx: &CallContext,
        completion: &Completion,
    ) -> Result<Option<String>> {
        if !completion.is_verified || completion.is_recorded(&KnowledgeBase::at(&completion.base)?)
        {
            return Ok(None);
        }
        if self.0.is_none() {
            let roots = Roots::open(&[&completion.base])?;
            let check = |there: &CallContext| {
                if is_as_checked(there, completion)? {
                    Ok(None)
                } else {
                    failure_now(there, completion)
                }
            };
            self.0 = Some(cx.on_behalf(cx.connection.caller.clone(), roots, false, check)?);
        }
        let item = &completion.item;
        let name = if item.is_plan { &item.path } else { &item.id };
        Ok(self.0.clone().flatten().map(|why| format!(
            "not complete, since what was merged is not what was checked, and {why}; `cairn work {name}` takes it up again"
        )))
    }
}

fn is_as_checked(cx: &CallContext, completion: &Completion) -> Result<bool> {
    let checkout = checkout_of(cx, cx.roots()?)?;
    let Ok(now) = checkout.snapshot() else { return Ok(false) };
    let is_note = |change: &FileChange| {
        NOTES.iter().any(|it| checkout.native(&change.path).starts_with(completion.base.join(it)))
    };
    let is_same =
        |tree: &String| checkout.changes(tree, &now.tree).is_ok_and(|it| it.iter().all(is_note));
    Ok(completion.checked.iter().rev().any(is_same))
}

fn failure_now(cx: &CallContext, completion: &Completion) -> Result<Option<String>> {
    let config = load_config(cx, cx.roots()?)?;
    // For anyone but the user, or without a full sandbox, only the run's approved commands may run.
    let is_config_wanted = cx.is_user()
        && config.mechanism().is_fully_enforced()
        && config.warnings().is_none()
        && !config.file.checks.is_empty();
    let checks = if is_config_wanted { checks_of(cx, &config)? } else { completion.checks.clone() };
    for (name, check) in &checks.checks {
        let (output, _) = run_check(cx, &checks, check, None)?;
        if output.ending != Ending::Exited(0) {
            let quote = one_line(&quote(&output));
            return Ok(Some(format!("the check {name} now {}: {quote}", output.ending)));
        }
    }
    Ok(checks.checks.is_empty().then(|| "there are no checks to run on it".to_owned()))
}
