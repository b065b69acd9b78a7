//! Works out a merge without touching a file.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use cairn_repo::{Checkout, FileChange, Merged};
use cairn_sessions::Request;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Worktree, open_checkout};
use crate::{
    Error, Result, Scope,
    engine::hex,
    notes::{counted, some_of},
};

const MAX_LISTED_FILES: usize = 100;

#[derive(Serialize)]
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
    pub(crate) source: String,
}

#[derive(Serialize)]
pub(crate) struct MergedFile {
    pub(crate) path: String,
    /// `added`, `changed`, `deleted` or `conflict`.
    pub(crate) change: String,
}

/// A merge that is worked out, and not yet in any file.
pub(super) struct Planned {
    pub(super) preview: Preview,
    pub(super) target: Checkout,
    pub(super) now: String,
    pub(super) merged: Merged,
    pub(super) changes: Vec<FileChange>,
    /// The newest commit that both sides have.
    pub(super) shared: Option<String>,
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

    pub(super) fn plan_merge(&self, worktree: &Worktree, target: Option<&Path>) -> Result<Planned> {
        if !worktree.folder.exists() {
            return Err(Error::Refused(format!(
                "the folder of {} is gone; what was committed there is on the branch {}",
                worktree.name, worktree.branch
            )));
        }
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
        let (base, then) = earlier
            .map_or((worktree.start.clone(), worktree.shared.clone()), |it| (it.tree, it.shared));
        let shared =
            source.resolve("HEAD").ok().and_then(|tip| target.common_ancestor("HEAD", &tip));
        let merged = target.merge(
            &moved_on(&target, &base, then.as_deref(), shared.as_deref())?,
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
            hash.update([change.path.as_bytes(), change.objects()[0].as_bytes()].concat());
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
            preview_id: hex(&hash.finalize()[..8]),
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
        Ok(Planned { preview, target, now, merged, changes, shared })
    }
}

/// `base` is what both sides had when they last shared the commit `then`. Commits that both have
/// gained since, as by a merge or a rebase, are no part of the worktree's own work.
fn moved_on(
    checkout: &Checkout,
    base: &str,
    then: Option<&str>,
    now: Option<&str>,
) -> Result<String> {
    match then.zip(now) {
        Some((then, now))
            if then != now && checkout.common_ancestor(then, now).as_deref() == Some(then) =>
        {
            let merged = checkout.merge(then, base, now)?;
            Ok(if merged.conflicts.is_empty() { merged.tree } else { now.to_owned() })
        }
        _ => Ok(base.to_owned()),
    }
}

impl Preview {
    /// For the user's review.
    pub(crate) fn request(&self) -> Request {
        let Self { worktree, preview_id, .. } = self;
        Request::Merge {
            worktree: worktree.clone(),
            preview_id: preview_id.clone(),
            summary: self.to_string(),
        }
    }

    pub(crate) fn has_conflicts(&self) -> bool {
        self.files.iter().any(|it| it.change == "conflict")
    }

    /// What would be lost with the worktree.
    pub(crate) fn unmerged(&self) -> Vec<String> {
        self.files.iter().map(|it| it.path.clone()).chain(self.left_out.clone()).collect()
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { worktree, preview_id, files, left_out, .. } = self;
        match files.len() {
            0 => writeln!(
                out,
                "{worktree} has nothing to merge: no change since it began, or was last merged, that is not in {}",
                self.target.display()
            ),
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
