//! The one way to change todos, lessons and the ledger.

use cairn_knowledge::{Edits, KnowledgeBase};

use crate::{
    CallContext, Result,
    journal::{Changed, Plan, commit_change},
};

/// Nothing else changes the base between `work`'s reading and the writing of its edits.
pub fn change_notes<T>(
    cx: &CallContext,
    base: &KnowledgeBase,
    summary: &str,
    work: impl FnOnce(&mut Edits) -> Result<T>,
) -> Result<T> {
    let plan = Plan { reply: Changed::saying(summary.to_owned()), ..Plan::default() };
    change_notes_as(cx, base, plan, work)
}

/// `plan` has all but the steps.
pub fn change_notes_as<T>(
    cx: &CallContext,
    base: &KnowledgeBase,
    plan: Plan,
    work: impl FnOnce(&mut Edits) -> Result<T>,
) -> Result<T> {
    let edit_lock = cx.connection.engine.lock_edits()?;
    let _lock = base.lock();
    let mut edits = Edits::new(base);
    let outcome = work(&mut edits)?;
    let plan = Plan { steps: edits.into_steps(), ..plan };
    commit_change(cx, &edit_lock, base.roots(), plan, None)?;
    Ok(outcome)
}
