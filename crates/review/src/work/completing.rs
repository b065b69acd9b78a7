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
use cairn_knowledge::{Base, Revision, Status, Todos, markdown};
use cairn_operation::{
    CallContext, Result,
    clock::{timestamp, today},
    journal::{Author, Changed, Plan},
    knowledge::{editing::change_notes_as, read_lessons},
};

use super::rechecking::Recheck;

/// Says what has become of it. Undoing the change `merge` reopens it.
pub(super) fn complete_item(
    cx: &CallContext,
    completion: &Completion,
    merge: Option<i64>,
) -> Result<String> {
    let (base, Completion { item, ticks, evidence, is_verified, .. }) =
        (&Base::at(&completion.base)?, completion);
    let words = match (is_verified, item.boxes.len() - ticks.len()) {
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
            return Ok(words);
        }
        let (mut lessons, key) =
            (read_lessons(cx, base), format!("{} {}", completion.mark, item.id));
        // The work is done, even if its lesson cannot be kept.
        let unkept =
            lessons.record(completion.lesson.clone(), &key, &timestamp(), base.roots()).err();
        let words =
            unkept.map_or(words.clone(), |why| format!("{words}; its lesson was not kept: {why}"));
        lessons.save(edits)?;
        if item.is_plan {
            let Ok(text) = base.read(&item.path) else {
                return Ok(format!("{words}; its file is gone"));
            };
            edits.write(
                &item.path,
                &markdown::with_log_entry(
                    &markdown::with_ticks(&text, ticks),
                    &today(),
                    &completion.action(),
                    evidence,
                ),
            )?;
            return Ok(words);
        }
        let todos = Todos::read(base);
        let [todo] = todos.with_id(&item.id) else {
            return Ok(format!("{words}; but no one file has its id now, so none was marked"));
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
        // A move is the last step of all, so a name that says complete has the rest behind it.
        edits.log(
            &timestamp(),
            &[(
                item.id.clone(),
                format!(
                    "{}: {}",
                    if *is_verified { "completed" } else { "completed unverified" },
                    todo.title
                ),
            )],
        )?;
        edits.revise_todo(todo, &today(), &revision)?;
        Ok(words)
    })
}

/// For a worktree whose work is in the user's checkout. Gives a line for each item.
pub fn complete_merged(cx: &CallContext, worktree: &Worktree) -> Result<Vec<String>> {
    let latest = || {
        let mut worktree = reload_worktree(cx, worktree)?;
        forget_undone_merges(cx, &mut worktree).map(|()| worktree)
    };
    let (worktree, mut verdict, mut lines, mut completed) =
        (latest()?, Recheck::default(), Vec::new(), Vec::new());
    if worktree.completes.is_empty() || unfinished_merge(cx, &worktree)?.is_some() {
        return Ok(lines);
    }
    let merge = worktree.merges.last().map(|it| it.change).filter(|it| *it != 0);
    for completion in &worktree.completes {
        let words = match verdict.objection(cx, completion)? {
            Some(why) => why,
            None => {
                completed.push(completion.clone());
                complete_item(cx, completion, merge)?
            }
        };
        lines.push(format!("{} is {words}", completion.item.id));
    }
    // The checks may have taken long.
    let _turn = lock_worktrees(cx)?;
    let mut worktree = latest()?;
    worktree.completes.clear();
    if let Some(last) = worktree.merges.last_mut() {
        last.completed.extend(completed);
    }
    save_worktree(cx, &worktree).map(|()| lines)
}
