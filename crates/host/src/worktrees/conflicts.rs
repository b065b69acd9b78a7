//! Finishing a merge that has conflicts, or taking it back.

use std::path::Path;

use cairn_operation::{
    CallContext, Error, Result,
    journal::{Changed, Plan, commit_change},
    notes::some_of,
};
use cairn_repo::{Content, Rewrite, Roots, Step, Version, decode_text};
use cairn_store::{ChangeState, Transaction};

use super::{
    Worktree,
    history::{Resolution, forget_undone_merges, unfinished_merge},
    save_worktree,
};

pub(crate) fn continue_merge(cx: &CallContext, mut worktree: Worktree) -> Result<String> {
    let (target, mut paths) =
        unfinished_merge(cx, &worktree)?.ok_or_else(|| no_merge(&worktree))?;
    paths.retain(|path| has_markers(&target.join(path)));
    if !paths.is_empty() {
        return Err(Error::Refused(format!(
            "there are still conflict markers in {}",
            some_of(&paths)
        )));
    }
    forget_undone_merges(cx, &mut worktree)?;
    for merge in worktree.merges.iter_mut().filter(|it| !it.conflicts.is_empty()) {
        let steps = cx.store()?.read(|tx| tx.steps(merge.change))?;
        for name in std::mem::take(&mut merge.conflicts) {
            let file = merge.target.join(&name);
            let after = version_of(&Content::file_at(&file)?);
            let before = steps.iter().find_map(|step| match step {
                Step::Replace { path, before, .. } if *path == file => Some(version_of(before)),
                _ => None,
            });
            merge.resolved.insert(name, Resolution { before: before.unwrap_or(after), after });
        }
    }
    save_worktree(cx, &worktree)?;
    Ok(format!("The merge of {} is finished", worktree.name))
}

/// Takes a merge back, and keeps what has been written since. If that is on the merge's own lines,
/// it refuses, unless it `may_discard` those edits.
pub(crate) fn abort_merge(
    cx: &CallContext,
    mut worktree: Worktree,
    may_discard: bool,
) -> Result<Changed> {
    forget_undone_merges(cx, &mut worktree)?;
    let merge =
        worktree.merges.pop_if(|it| !it.conflicts.is_empty()).ok_or_else(|| no_merge(&worktree))?;
    let lock = cx.connection.engine.lock_edits()?;
    let store = cx.store()?;
    let name = &worktree.name;
    let steps = store.read(|tx| tx.steps(merge.change))?;
    let mut rewrite = Rewrite::taking_back(&steps)?;
    let clashes = rewrite.clashes().clone();
    if !clashes.is_empty() && !may_discard {
        let names = clashes.iter().map(|it| it.strip_prefix(&merge.target).unwrap_or(it).display());
        return Err(Error::NeedsUser(format!(
            "you have edited the merged lines of {} since, and would lose those edits, so nothing was touched; copy out what you want to keep, and `cairn worktrees abort {name} --yes` drops the rest",
            some_of(&Vec::from_iter(names))
        )));
    }
    for step in steps.iter().rev().filter(|it| clashes.contains(it.path())) {
        if let Step::Replace { path, before, .. } = step {
            rewrite.set(path, before.clone())?;
        }
    }
    let steps = rewrite.into_steps();
    let reply = Changed::saying(format!("Took back the merge of {name}"));
    let mark_undone =
        move |tx: &Transaction| Ok(tx.set_change_state(merge.change, ChangeState::Undone)?);
    if steps.is_empty() {
        store.write(mark_undone)?;
        return save_worktree(cx, &worktree).map(|()| reply);
    }
    let on_done = Some(Box::new(move |tx: &Transaction, _| mark_undone(tx)) as _);
    let plan = Plan {
        steps,
        reply,
        undoes: Some(merge.change),
        is_atomic: true,
        on_done,
        ..Plan::default()
    };
    commit_change(cx, &lock, &Roots::open(&[&merge.target])?, plan, None)
}

impl Worktree {
    pub fn unresolved(&self) -> Vec<&String> {
        self.conflicts.iter().filter(|it| has_markers(&self.folder.join(it))).collect()
    }
}

pub(super) fn version_of(content: &Content) -> u64 {
    content.bytes().map_or(0, |it| Version::of(it).0)
}

pub(super) fn has_markers(path: &Path) -> bool {
    let text = decode_text(std::fs::read(path).unwrap_or_default());
    text.lines().any(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> "))
}

fn no_merge(worktree: &Worktree) -> Error {
    Error::Refused(format!("no merge of {} is unfinished", worktree.name))
}
