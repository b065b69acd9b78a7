//! Brings a worktree's work into a working tree that may have uncommitted changes of its own.
//!
//! Only files change, through the journal: no commit is made, and git's index stays as it is.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    path::{Path, PathBuf},
};

use cairn_repo::{Content, Merged, Roots, Step};
use cairn_store::{Change, ChangeState};
use serde::{Deserialize, Serialize};

use super::{Worktree, open_checkout, preview::Planned};
use crate::{
    Error, Result, Scope,
    journal::{Changed, Plan},
    notes::{counted, some_of},
};

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Merge {
    /// The worktree's files, as they were merged.
    pub(super) tree: String,
    pub(super) target: PathBuf,
    /// The newest commit that both sides had.
    pub(super) shared: Option<String>,
    change: i64,
    /// Empty once it is finished.
    pub(super) conflicts: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Applied {
    pub(crate) worktree: String,
    #[serde(flatten)]
    pub(crate) changed: Changed,
    pub(crate) conflicts: Vec<String>,
}

impl Scope<'_> {
    /// Only if the merge is still the one that `preview_id` stands for.
    pub(crate) fn apply_merge(
        &self,
        mut worktree: Worktree,
        target: Option<&Path>,
        preview_id: &str,
    ) -> Result<Applied> {
        let name = worktree.name.clone();
        if self.unfinished_merge(&worktree)?.is_some() {
            return Err(Error::Refused(format!(
                "the last merge of {name} has conflicts; finish it with continue, or take it back with abort"
            )));
        }
        let turn = self.connection.engine.turn_to_edit()?;
        let Planned { preview, target, merged, changes, shared, .. } =
            self.plan_merge(&worktree, target)?;
        if preview.preview_id != preview_id {
            return Err(Error::Refused(format!(
                "{name} or the files that it would change are no longer as previewed, so nothing was merged; preview it again"
            )));
        }
        let mut steps = target.plan_restoring(&merged.tree, &changes)?;
        name_the_sides(&mut steps, &merged, ["here", &name]);
        let mut reply = Changed::saying(match steps.is_empty() {
            true => format!("{name} changes no file"),
            false => format!("Merged {name}: {}", counted(preview.files.len(), "file")),
        });
        reply.warnings.extend(
            (!preview.left_out.is_empty())
                .then(|| format!("not merged: {}", some_of(&preview.left_out))),
        );
        let mut changed = self.commit(
            &turn,
            &Roots::open(&[target.folder()])?,
            Plan { steps, reply, ..Plan::default() },
            None,
        )?;
        let conflicts: Vec<String> =
            merged.conflicts.iter().map(|it| it.as_str().to_owned()).collect();
        let unmarked: Vec<_> =
            conflicts.iter().filter(|it| !has_markers(&preview.target.join(it))).collect();
        changed.warnings.extend((!unmarked.is_empty()).then(|| format!(
            "there are no markers in {}: it is binary, or one side deleted or moved it. Compare it with that in {}",
            some_of(&unmarked), worktree.folder.display()
        )));
        let change = changed.change_id.unwrap_or(0);
        target.keep(
            &format!("{}/{}", worktree.kept_name(), worktree.merges.len()),
            &preview.source,
        )?;
        worktree.merges.push(Merge {
            tree: preview.source,
            target: preview.target,
            shared,
            change,
            conflicts: conflicts.clone(),
        });
        (worktree.previewed, worktree.requested_by) = (None, None);
        self.save_worktree(&worktree)?;
        Ok(Applied { worktree: name, changed, conflicts })
    }

    /// Merges the other way, so that conflicts are resolved in the worktree while its origin stays
    /// whole. Gives the files that have them.
    pub(crate) fn catch_up(&self, mut worktree: Worktree) -> Result<Vec<String>> {
        let turn = self.connection.engine.turn_to_edit()?;
        let Planned { preview, target, now, merged, shared, .. } =
            self.plan_merge(&worktree, None)?;
        let own = open_checkout(&worktree.folder)?;
        let mut steps =
            own.plan_restoring(&merged.tree, &own.changes(&preview.source, &merged.tree)?)?;
        name_the_sides(&mut steps, &merged, ["merged work", &worktree.name]);
        let reply = Changed::saying(format!("Brought {} up to date", worktree.name));
        self.commit(
            &turn,
            &Roots::open(&[own.folder()])?,
            Plan { steps, reply, ..Plan::default() },
            None,
        )?;
        target.keep(&format!("{}/{}", worktree.kept_name(), worktree.merges.len()), &now)?;
        // Both now have all that its origin has, as after a merge.
        worktree.merges.push(Merge {
            tree: now,
            target: preview.target,
            shared,
            change: 0,
            conflicts: Vec::new(),
        });
        worktree.conflicts = merged.conflicts.iter().map(ToString::to_string).collect();
        self.save_worktree(&worktree).map(|()| worktree.conflicts)
    }

    /// The target of a merge that has conflicts, and the files that had them.
    pub(crate) fn unfinished_merge(
        &self,
        worktree: &Worktree,
    ) -> Result<Option<(PathBuf, Vec<String>)>> {
        let last = self.standing_merges(worktree)?.pop().filter(|it| !it.conflicts.is_empty());
        Ok(last.map(|it| (it.target, it.conflicts)))
    }

    pub(crate) fn continue_merge(&self, mut worktree: Worktree) -> Result<String> {
        let (target, mut paths) =
            self.unfinished_merge(&worktree)?.ok_or_else(|| no_merge(&worktree))?;
        paths.retain(|path| has_markers(&target.join(path)));
        if !paths.is_empty() {
            return Err(Error::Refused(format!(
                "there are still conflict markers in {}",
                some_of(&paths)
            )));
        }
        worktree.merges = self.standing_merges(&worktree)?;
        worktree.merges.iter_mut().for_each(|merge| merge.conflicts.clear());
        self.save_worktree(&worktree)?;
        Ok(format!("The merge of {} is finished", worktree.name))
    }

    /// What was done to its files since goes too, and `cairn undo` can bring it back.
    pub(crate) fn abort_merge(&self, mut worktree: Worktree) -> Result<Changed> {
        worktree.merges = self.standing_merges(&worktree)?;
        let merge = worktree
            .merges
            .pop_if(|it| !it.conflicts.is_empty())
            .ok_or_else(|| no_merge(&worktree))?;
        let (turn, store) = (self.connection.engine.turn_to_edit()?, self.store()?);
        let mut steps: Vec<Step> =
            store.read(|it| it.steps(merge.change))?.iter().rev().map(Step::inverse).collect();
        let mut seen = HashSet::new();
        for step in &mut steps {
            if let Step::Replace { path, before: before @ Content::File { .. }, .. } = step
                && seen.insert(path.clone())
            {
                *before = Content::at(path)?;
            }
        }
        steps
            .retain(|step| !matches!(step, Step::Replace { before, after, .. } if before == after));
        let reply = Changed::saying(format!("Took back the merge of {}", worktree.name));
        let plan = Plan { steps, reply, undoes: Some(merge.change), ..Plan::default() };
        let changed = self.commit(&turn, &Roots::open(&[&merge.target])?, plan, None)?;
        store.write(|it| it.set_change_state(merge.change, ChangeState::Undone))?;
        if changed.change_id.is_none() {
            self.save_worktree(&worktree)?;
        }
        Ok(changed)
    }

    /// The tree of its last merge, if that went into the user's checkout and has no conflict left.
    pub(crate) fn merged_home(&self, worktree: &Worktree) -> Result<Option<String>> {
        let last = self.standing_merges(worktree)?.pop();
        Ok(last
            .filter(|it| it.target == worktree.home && it.conflicts.is_empty())
            .map(|it| it.tree))
    }

    /// The files that were written there through Cairn and that git ignores: no merge takes them.
    pub(crate) fn ignored_work(&self, worktree: &Worktree) -> Result<Vec<String>> {
        let is_there = |change: &Change| {
            change.details.roots.iter().any(|it| it.starts_with(&worktree.folder))
        };
        let mut written = BTreeSet::new();
        self.store()?.read(|it| {
            for change in it.changes(usize::MAX, is_there)? {
                for step in it.steps(change.id)? {
                    let (Step::Replace { path, .. } | Step::Move { to: path, .. }) = step;
                    written.extend(path.is_file().then_some(path));
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(open_checkout(&worktree.folder)?.ignored_among(&Vec::from_iter(written))?)
    }

    /// Without those that the user has undone: their work is unmerged again.
    pub(super) fn standing_merges(&self, worktree: &Worktree) -> Result<Vec<Merge>> {
        self.store()?.read(|it| {
            let mut standing = Vec::new();
            for merge in &worktree.merges {
                let stands = it
                    .change(merge.change)?
                    .is_none_or(|change| change.state != ChangeState::Undone);
                standing.extend(stands.then(|| merge.clone()));
            }
            Ok(standing)
        })
    }
}

impl Worktree {
    pub(crate) fn unresolved(&self) -> Vec<&String> {
        self.conflicts.iter().filter(|it| has_markers(&self.folder.join(it))).collect()
    }
}

fn has_markers(path: &Path) -> bool {
    let bytes = std::fs::read(path).unwrap_or_default();
    bytes
        .split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}

fn no_merge(worktree: &Worktree) -> Error {
    Error::Refused(format!("no merge of {} is unfinished", worktree.name))
}

/// In conflict markers, git names each side by its commit, which tells a person nothing.
fn name_the_sides(steps: &mut [Step], merged: &Merged, names: [&str; 2]) {
    for step in steps.iter_mut().filter(|_| !merged.conflicts.is_empty()) {
        if let Step::Replace { after: Content::File { bytes, .. }, .. } = step
            && let Ok(text) = str::from_utf8(bytes)
        {
            *bytes = text
                .replace(&merged.sides[0], names[0])
                .replace(&merged.sides[1], names[1])
                .into_bytes();
        }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changed.fmt(out)?;
        match self.conflicts.is_empty() {
            true => Ok(()),
            false => writeln!(
                out,
                "Conflicts in {}. Resolve them and continue, or abort.",
                some_of(&self.conflicts)
            ),
        }
    }
}
