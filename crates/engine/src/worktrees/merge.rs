//! Brings a worktree's work into a working tree that may have uncommitted changes of its own.
//!
//! Only files change, through the journal: no commit is made, and git's index stays as it is.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use cairn_repo::{Checkout, Content, FileChange, Merged, Roots, Step};
use cairn_store::ChangeState;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Worktree, open_checkout};
use crate::{
    Error, Result, Scope,
    journal::{Changed, Plan},
    notes::{counted, some_of},
};

const MAX_LISTED_FILES: usize = 100;

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Merge {
    /// The worktree's files, as they were merged.
    tree: String,
    target: PathBuf,
    change: i64,
    /// Empty once it is finished.
    conflicts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Preview {
    pub(crate) worktree: String,
    pub(crate) target: PathBuf,
    /// It changes with the worktree, and with the files of the target that the merge would write.
    pub(crate) preview_id: String,
    pub(crate) files: Vec<MergedFile>,
    /// What cannot be merged: submodules, other repositories and very large untracked files.
    pub(crate) left_out: Vec<String>,
    pub(crate) diff: Option<String>,
    #[serde(skip)]
    pub(super) source: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MergedFile {
    pub(crate) path: String,
    /// `added`, `changed`, `deleted` or `conflict`.
    pub(crate) change: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) worktree: String,
    #[serde(flatten)]
    pub(crate) changed: Changed,
    pub(crate) conflicts: Vec<String>,
}

/// A merge that is worked out, and not yet in any file.
struct Planned {
    preview: Preview,
    target: Checkout,
    now: String,
    merged: Merged,
    changes: Vec<FileChange>,
}

impl Scope<'_> {
    /// `target` is the top of a working tree; by default the one that it was made from.
    pub(crate) fn preview_merge(
        &self,
        worktree: &Worktree,
        target: Option<&Path>,
    ) -> Result<Preview> {
        Ok(self.plan_merge(worktree, target)?.preview)
    }

    pub(crate) fn preview_with_diff(
        &self,
        worktree: &Worktree,
        target: Option<&Path>,
    ) -> Result<Preview> {
        let Planned { preview, target, now, merged, .. } = self.plan_merge(worktree, target)?;
        Ok(Preview {
            diff: Some(cairn_repo::redact(&target.patch(&now, &merged.tree)?).0.into_owned()),
            ..preview
        })
    }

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
        let Planned { preview, target, merged, changes, .. } =
            self.plan_merge(&worktree, target)?;
        if preview.preview_id != preview_id {
            return Err(Error::Refused(format!(
                "{name} or the files that it would change are no longer as previewed, so nothing was merged; preview it again"
            )));
        }
        let mut steps = target.plan_restoring(&merged.tree, &changes)?;
        name_the_sides(&mut steps, &merged, &name);
        let mut reply = Changed::saying(match steps.is_empty() {
            true => format!("{name} changes no file"),
            false => format!("Merged {name}: {}", counted(preview.files.len(), "file")),
        });
        reply.warnings.extend(
            (!preview.left_out.is_empty())
                .then(|| format!("not merged: {}", some_of(&preview.left_out))),
        );
        let changed = self.commit(
            &turn,
            &Roots::open(&[target.folder()])?,
            Plan { steps, reply, ..Plan::default() },
            None,
        )?;
        let conflicts: Vec<String> =
            merged.conflicts.iter().map(|it| it.as_str().to_owned()).collect();
        let change = changed.change_id.unwrap_or(0);
        target.keep(
            &format!("{}/{}", worktree.kept_name(), worktree.merges.len()),
            &preview.source,
        )?;
        worktree.merges.push(Merge {
            tree: preview.source,
            target: preview.target,
            change,
            conflicts: conflicts.clone(),
        });
        (worktree.previewed, worktree.requested_by) = (None, None);
        self.save_worktree(&worktree)?;
        Ok(Applied { worktree: name, changed, conflicts })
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
        let has_markers = |path: &String| {
            let bytes = std::fs::read(target.join(path)).unwrap_or_default();
            bytes
                .split(|byte| *byte == b'\n')
                .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
        };
        paths.retain(has_markers);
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

    /// What was done about the conflicts goes too, and `cairn undo` can bring it back.
    pub(crate) fn abort_merge(&self, mut worktree: Worktree) -> Result<Changed> {
        worktree.merges = self.standing_merges(&worktree)?;
        let merge = worktree
            .merges
            .pop_if(|it| !it.conflicts.is_empty())
            .ok_or_else(|| no_merge(&worktree))?;
        let (turn, store) = (self.connection.engine.turn_to_edit()?, self.store()?);
        let mut steps: Vec<Step> =
            store.read(|it| it.steps(merge.change))?.iter().rev().map(Step::inverse).collect();
        for step in &mut steps {
            if let Step::Replace { path, before: before @ Content::File { .. }, .. } = step
                && merge.conflicts.iter().any(|it| merge.target.join(it) == *path)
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

    fn plan_merge(&self, worktree: &Worktree, target: Option<&Path>) -> Result<Planned> {
        let origin = if worktree.origin.exists() { &worktree.origin } else { &worktree.home };
        let (source, target) =
            (open_checkout(&worktree.folder)?, open_checkout(target.unwrap_or(origin))?);
        if source.folder() != worktree.folder || source.folder() == target.folder() {
            return Err(Error::Refused(format!(
                "{} cannot be merged into {}",
                worktree.folder.display(),
                target.folder().display()
            )));
        }
        let (work, now) = (source.snapshot()?, target.snapshot()?.tree);
        let earlier = self
            .standing_merges(worktree)?
            .into_iter()
            .rfind(|it| it.target == target.folder() && it.conflicts.is_empty());
        let merged = target.merge(
            earlier.as_ref().map_or(&worktree.start, |it| &it.tree),
            &now,
            &work.tree,
        )?;
        let (submodules, changes): (Vec<_>, Vec<_>) =
            target.changes(&now, &merged.tree)?.into_iter().partition(FileChange::is_submodule);
        let mut hash =
            Sha256::new_with_prefix(format!("{} {}", work.tree, target.folder().display()));
        let mut files: Vec<MergedFile> = merged
            .conflicts
            .iter()
            .map(|it| MergedFile { path: it.to_string(), change: "conflict".into() })
            .collect();
        for change in &changes {
            hash.update([change.path.as_bytes(), change.object_before().as_bytes()].concat());
            let word = if change.is_addition() {
                "added"
            } else if change.is_removal() {
                "deleted"
            } else {
                "changed"
            };
            files.extend(
                (!merged.conflicts.contains(&change.path))
                    .then(|| MergedFile { path: change.path.to_string(), change: word.into() }),
            );
        }
        let preview = Preview {
            worktree: worktree.name.clone(),
            target: target.folder().to_owned(),
            preview_id: hash.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect(),
            files,
            left_out: work
                .left_out
                .iter()
                .chain(submodules.iter().map(|it| &it.path))
                .map(ToString::to_string)
                .collect(),
            diff: None,
            source: work.tree,
        };
        Ok(Planned { preview, target, now, merged, changes })
    }

    /// Without those that the user has undone: their work is unmerged again.
    fn standing_merges(&self, worktree: &Worktree) -> Result<Vec<Merge>> {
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

impl Preview {
    /// What would be lost with the worktree.
    pub(super) fn unmerged(&self) -> Vec<String> {
        self.files.iter().map(|it| it.path.clone()).chain(self.left_out.clone()).collect()
    }
}

fn no_merge(worktree: &Worktree) -> Error {
    Error::Refused(format!("no merge of {} is unfinished", worktree.name))
}

/// In conflict markers, git names each side by its commit, which tells a person nothing.
fn name_the_sides(steps: &mut [Step], merged: &Merged, worktree: &str) {
    for step in steps.iter_mut().filter(|_| !merged.conflicts.is_empty()) {
        if let Step::Replace { after: Content::File { bytes, .. }, .. } = step
            && let Ok(text) = str::from_utf8(bytes)
        {
            *bytes = text
                .replace(&merged.sides[0], "here")
                .replace(&merged.sides[1], worktree)
                .into_bytes();
        }
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { worktree, preview_id, files, left_out, .. } = self;
        match files.len() {
            0 => writeln!(out, "{worktree} has nothing that {} lacks", self.target.display()),
            count => writeln!(
                out,
                "Merging {worktree} would change {} in {} (preview {preview_id})",
                counted(count, "file"),
                self.target.display()
            ),
        }?;
        files
            .iter()
            .take(MAX_LISTED_FILES)
            .try_for_each(|it| writeln!(out, "  {:<8}  {}", it.change, it.path))?;
        if files.len() > MAX_LISTED_FILES {
            writeln!(out, "  and {} more", files.len() - MAX_LISTED_FILES)?;
        }
        if !left_out.is_empty() {
            writeln!(
                out,
                "Submodules, other repositories and very large files are not merged: {}",
                some_of(left_out)
            )?;
        }
        self.diff.iter().try_for_each(|diff| write!(out, "\n{diff}"))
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
