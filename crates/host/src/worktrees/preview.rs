//! Works out a merge without touching a file.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use cairn_operation::{
    CallContext, Error, Result,
    notes::{counted, some_of},
};
use cairn_repo::{Checkout, FileChange, Merged, RepoPath, hex};
use cairn_sessions::Request;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Worktree, open_checkout,
    sides::{Sides, merge_sides},
    worktree_around,
};

const MAX_LISTED_FILES: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct Preview {
    pub worktree: String,
    pub target: PathBuf,
    /// The id changes with the worktree, and with the files of the target that the merge would
    /// write.
    pub preview_id: String,
    pub files: Vec<MergedFile>,
    /// What cannot be merged: submodules, other repositories, very large untracked files,
    /// ignored files of which the target has its own, and those that a filter has stripped.
    pub left_out: Vec<String>,
    /// The files that a command has put back as committed. They keep the user's uncommitted work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reset: Vec<String>,
    pub diff: Option<String>,
    /// The files with conflicts from the last merge, which must be finished before the next.
    #[serde(skip)]
    pub unfinished: Vec<String>,
    /// Those of `left_out` that git ignores.
    #[serde(skip)]
    pub ignored_left_out: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct MergedFile {
    pub path: String,
    /// `added`, `changed`, `deleted` or `conflict`.
    pub change: String,
    /// The file is new, and git ignores it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

/// A merge that is worked out, and not yet in any file.
pub(super) struct PlannedMerge {
    pub(super) preview: Preview,
    pub(super) source: Checkout,
    pub(super) target: Checkout,
    pub(super) sides: Sides,
    pub(super) merged: Merged,
    pub(super) changes: Vec<FileChange>,
}

/// `target` is the top of a working tree. The default is the worktree's origin.
pub fn preview_merge(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
) -> Result<Preview> {
    Ok(plan_merge(cx, worktree, target, ["here", &worktree.name])?.preview)
}

pub(crate) fn preview_with_diff(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
) -> Result<Preview> {
    let PlannedMerge { preview, target, sides, merged, .. } =
        plan_merge(cx, worktree, target, ["here", &worktree.name])?;
    Ok(Preview {
        diff: Some(cairn_repo::redact(&target.patch(&sides.ours, &merged.tree)?).0.into_owned()),
        ..preview
    })
}

/// `names` are what conflict markers call the target and the worktree.
pub(super) fn plan_merge(
    cx: &CallContext,
    worktree: &Worktree,
    target: Option<&Path>,
    names: [&str; 2],
) -> Result<PlannedMerge> {
    let origin = if worktree.origin.exists() { &worktree.origin } else { &worktree.home };
    let source = worktree.open()?;
    let target = open_checkout(target.unwrap_or(origin))?;
    if source.folder() == target.folder() {
        return Err(Error::Refused(format!("{} cannot be merged into itself", worktree.name)));
    }
    if let Some(other) = worktree_around(cx, target.folder())? {
        other.open()?;
    }
    let sides = merge_sides(cx, worktree, &source, &target)?;
    let mut merged = target.merge(&sides.base, &sides.ours, &sides.theirs, names)?;
    merged.conflicts.retain(|it| !sides.outside_cone.contains(it));
    let (submodules, changes): (Vec<_>, Vec<_>) =
        target.changes(&sides.ours, &merged.tree)?.into_iter().partition(FileChange::is_submodule);
    let mut hash =
        Sha256::new_with_prefix(format!("{} {}", sides.theirs, target.folder().display()));
    let file = |path: &RepoPath, change: &str| MergedFile {
        path: path.to_string(),
        change: change.to_owned(),
        ignored: sides.ignored.contains(path),
    };
    let mut files: Vec<MergedFile> =
        merged.conflicts.iter().map(|it| file(it, "conflict")).collect();
    for change in &changes {
        hash.update([change.path.as_bytes(), change.objects()[0].as_bytes()].concat());
        let word = if change.is_addition() {
            "added"
        } else if change.is_removal() {
            "deleted"
        } else {
            "changed"
        };
        if !merged.conflicts.contains(&change.path) {
            files.push(file(&change.path, word));
        }
    }
    let left_out = sides
        .left_out
        .iter()
        .chain(&sides.ignored_left_out)
        .chain(submodules.iter().map(|it| &it.path));
    let preview = Preview {
        worktree: worktree.name.clone(),
        target: target.folder().to_owned(),
        preview_id: hex(&hash.finalize()[..8]),
        files,
        left_out: left_out.map(ToString::to_string).collect(),
        ignored_left_out: sides.ignored_left_out.iter().map(ToString::to_string).collect(),
        reset: sides.reset.iter().map(ToString::to_string).collect(),
        diff: None,
        unfinished: Vec::new(),
    };
    Ok(PlannedMerge { preview, source, target, sides, merged, changes })
}

impl Preview {
    /// The request that asks the user to approve this merge, with how the `checks` ended.
    pub fn request(&self, checks: Option<String>) -> Request {
        let Self { worktree, preview_id, .. } = self;
        Request::Merge {
            worktree: worktree.clone(),
            preview_id: preview_id.clone(),
            summary: self.to_string(),
            checks,
        }
    }

    pub fn has_conflicts(&self) -> bool {
        self.files.iter().any(|it| it.change == "conflict")
    }

    /// What would be lost with the worktree.
    pub fn unmerged(&self) -> Vec<String> {
        self.files.iter().map(|it| it.path.clone()).chain(self.left_out.clone()).collect()
    }

    pub fn reset_note(&self) -> Option<String> {
        (!self.reset.is_empty()).then(|| format!("A command in the worktree dropped your uncommitted changes to {}. Your checkout keeps them.", some_of(&self.reset)))
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { worktree, preview_id, files, left_out, .. } = self;
        match files.len() {
            0 if !left_out.is_empty() => {
                writeln!(out, "{worktree} has no change that can be merged")
            }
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
        // Ignored files come first, since no `git status` will show them.
        let (ignored, others): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.ignored);
        for MergedFile { path, change, ignored } in
            ignored.into_iter().chain(others).take(MAX_LISTED_FILES)
        {
            writeln!(
                out,
                "  {change:<8}  {path}{}",
                if *ignored { " (git ignores it)" } else { "" }
            )?;
        }
        if files.len() > MAX_LISTED_FILES {
            writeln!(out, "  and {} more", files.len() - MAX_LISTED_FILES)?;
        }
        if !left_out.is_empty() {
            writeln!(
                out,
                "These are not merged: {}. Each is a submodule, another repository or very large, or would replace something of yours that git does not have.",
                some_of(left_out)
            )?;
        }
        if let Some(note) = self.reset_note() {
            writeln!(out, "{note}")?;
        }
        if let Some(diff) = &self.diff {
            write!(out, "\n{diff}")?;
        }
        Ok(())
    }
}
