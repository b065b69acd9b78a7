//! Marks work as complete, once it is in the user's checkout.

use cairn_host::{
    state::lock_worktrees,
    worktrees::{
        Worktree,
        completion::Completion,
        history::{forget_undone_merges, unfinished_merge},
        reload_worktree, save_worktree,
    },
};
use cairn_knowledge::{KnowledgeBase, Revision, Status, Todos, markdown};
use cairn_operation::{
    CallContext, Result,
    clock::{timestamp, today},
    journal::{Author, Changed, Plan},
    knowledge::{editing::change_notes_as, read_lessons},
};

use super::rechecking::Recheck;

/// Marks an item complete, and describes its state. Undoing the change `merge` reopens it.
pub(crate) fn complete_item(
    cx: &CallContext,
    completion: &Completion,
    merge: Option<i64>,
) -> Result<String> {
    let base = &KnowledgeBase::at(&completion.base)?;
    let Completion { item, ticks, evidence, is_verified, .. } = completion;
    let state = match (is_verified, item.boxes.len() - ticks.len()) {
        (false, _) => {
            "complete but unverified, since no checks are set up (see `cairn setup --checks`)"
                .to_owned()
        }
        (true, open @ 1..) if item.is_plan => {
            format!("done, and the checks pass; {open} of its checkboxes not ticked")
        }
        (true, _) => "complete, and the checks pass".to_owned(),
    };
    let plan = Plan {
        reply: Changed::saying(format!("Completed {}", item.title)),
        part_of: merge,
        author: completion.session.clone().map_or(Author::Caller, Author::Session),
        ..Plan::default()
    };
    change_notes_as(cx, base, plan, |edits| {
        if completion.is_recorded(base) {
            return Ok(state);
        }
        let mut lessons = read_lessons(cx, base);
        let key = format!("{} {}", completion.mark, item.id);
        // The work is done, even if its lesson cannot be kept.
        let state =
            match lessons.record(completion.lesson.clone(), &key, &timestamp(), base.roots()) {
                Ok(_) => state,
                Err(why) => format!("{state}; its lesson was not kept: {why}"),
            };
        lessons.save(edits)?;
        if item.is_plan {
            let Ok(text) = base.read(&item.path) else {
                return Ok(format!("{state}; its file is gone"));
            };
            let text = markdown::with_ticks(&text, ticks);
            let text = markdown::with_log_entry(&text, &today(), &completion.action(), evidence);
            edits.write(&item.path, &text)?;
            return Ok(state);
        }
        let todos = Todos::read(base);
        let [todo] = todos.with_id(&item.id) else {
            return Ok(format!("{state}; but no one file has its id now, so none was marked"));
        };
        let revision = Revision {
            status: Some(Status::Complete),
            is_verified: Some(*is_verified),
            resolution: Some(&completion.resolution),
            ticks,
            action: &completion.action(),
            details: evidence,
            ..Revision::default()
        };
        let event = if *is_verified { "completed" } else { "completed unverified" };
        edits.log(&timestamp(), &[(item.id.clone(), format!("{event}: {}", todo.title))])?;
        // The file is renamed last, so a name that says complete means that all else is written.
        edits.revise_todo(todo, &today(), &revision)?;
        Ok(state)
    })
}

/// Completes the items of a worktree that has been merged. Returns a line for each.
pub fn complete_merged(cx: &CallContext, worktree: &Worktree) -> Result<Vec<String>> {
    let latest = || {
        let mut worktree = reload_worktree(cx, worktree)?;
        forget_undone_merges(cx, &mut worktree)?;
        Result::Ok(worktree)
    };
    let worktree = latest()?;
    let mut recheck = Recheck::default();
    let mut lines = Vec::new();
    let mut completed = Vec::new();
    let is_partial = worktree.merges.last().is_some_and(|it| it.is_partial);
    if worktree.completes.is_empty() || is_partial || unfinished_merge(cx, &worktree)?.is_some() {
        return Ok(lines);
    }
    let merge = worktree.merges.last().map(|it| it.change).filter(|it| *it != 0);
    for completion in &worktree.completes {
        let state = match recheck.objection(cx, completion)? {
            Some(why) => why,
            None => {
                completed.push(completion.clone());
                complete_item(cx, completion, merge)?
            }
        };
        lines.push(format!("{} is {state}", completion.item.id));
    }
    // The checks may have taken long.
    let _guard = lock_worktrees(cx)?;
    let mut worktree = latest()?;
    worktree.completes.clear();
    if let Some(last) = worktree.merges.last_mut() {
        last.completed.extend(completed);
    }
    save_worktree(cx, &worktree)?;
    Ok(lines)
}
