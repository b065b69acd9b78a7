//! The one way to change todos, lessons and the ledger.

use cairn_knowledge::{Draft, Edits, KnowledgeBase, Recorded};

use crate::{
    CallContext, Result,
    clock::timestamp,
    journal::{Changed, Plan, commit_change},
    knowledge::read_lessons,
};

/// Keeps a lesson once for each `key`. It strengthens the lesson `same_as`, or one that says nearly
/// the same, if there is one.
pub fn keep_lesson(
    cx: &CallContext,
    base: &KnowledgeBase,
    mut draft: Draft,
    key: &str,
    same_as: Option<&str>,
) -> Result<Recorded> {
    change_notes(cx, base, "Kept a lesson", |edits| {
        let mut lessons = read_lessons(cx, base);
        if let Some(known) = same_as.and_then(|it| lessons.find(it).ok()) {
            draft.context = Some(known.context.clone());
            draft.action = Some(known.action.clone());
        }
        let outcome = lessons.record(draft, key, &timestamp(), base.roots())?;
        lessons.save(edits)?;
        Ok(outcome)
    })
}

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
