//! The one way to change todos, lessons and the ledger.

use cairn_knowledge::{Base, Edits};

use crate::{
    CallContext, Result,
    journal::{Changed, Plan, commit_change},
};

/// Nothing else changes the base between `work`'s reading and the writing of its edits.
pub fn change_notes<T>(
    cx: &CallContext,
    base: &Base,
    summary: &str,
    work: impl FnOnce(&mut Edits) -> Result<T>,
) -> Result<T> {
    change_notes_as(
        cx,
        base,
        Plan { reply: Changed::saying(summary.to_owned()), ..Plan::default() },
        work,
    )
}

/// `plan` has all but the steps.
pub fn change_notes_as<T>(
    cx: &CallContext,
    base: &Base,
    plan: Plan,
    work: impl FnOnce(&mut Edits) -> Result<T>,
) -> Result<T> {
    let turn = cx.connection.engine.lock_edits()?;
    let _lock = base.lock();
    let mut edits = Edits::new(base);
    let outcome = work(&mut edits)?;
    let plan = Plan { steps: edits.into_steps(), ..plan };
    commit_change(cx, &turn, base.roots(), plan, None).map(|_| outcome)
}
