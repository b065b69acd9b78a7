//! Turns snapshots into commits for another machine, and its commits back into snapshots. Files go
//! through git's filters both ways, and no secret file goes into a commit.

use super::{Checkout, FileChange, trees::as_blob};
use crate::{
    Content, OnConflict, RepoPath, Result, SkipReason, Snapshot, decode_text, merge_contents,
    reason_from_name, secrets::holds_private_key,
};

/// How many files are in memory at once while they are searched for keys.
const FILES_AT_ONCE: usize = 256;

pub struct Exported {
    pub commit: String,
    /// The files in which the commit differs from its parent.
    pub changed: Vec<RepoPath>,
    /// The secret files, which the commit has as its parent does, if at all.
    pub held_back: Vec<RepoPath>,
}

impl Checkout {
    /// Commits the files on disk, of which `snapshot` has just been taken, on top of `published`.
    /// The commits in between are left out, since an old version of a file may hold a secret.
    /// Files that are `private` are held back as secret files are.
    pub fn export_files(
        &self,
        snapshot: &Snapshot,
        published: Option<&str>,
        private: impl FnMut(&RepoPath) -> bool,
    ) -> Result<Exported> {
        let head = self.resolve("HEAD")?;
        let mut changes = self.changes(&head, &snapshot.tree)?;
        changes.retain(|it| {
            !snapshot.outside_cone.contains(&it.path) && !snapshot.left_out.contains(&it.path)
        });
        let held_back = take_secret_names(&mut changes);
        let (entries, on_disk): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|it| it.is_removal() || it.is_submodule());
        let entries = entries.into_iter().map(|it| (it.path, it.after)).collect();
        let on_disk: Vec<RepoPath> = on_disk.into_iter().map(|it| it.path).collect();
        let tree = self.tree_with(&head, entries, &on_disk)?;
        self.commit_without_secrets(&tree, published, held_back, private, "Work in progress")
    }

    /// Commits the changes between two snapshots on top of `parent`.
    pub fn export_changes(
        &self,
        parent: &str,
        [from, to]: [&str; 2],
        message: &str,
    ) -> Result<Exported> {
        let mut changes = self.changes(from, to)?;
        changes.retain(|it| !it.is_submodule());
        let held_back = take_secret_names(&mut changes);
        let mut entries = Vec::new();
        for (change, [_, after]) in changes.iter().zip(self.contents(&changes)?) {
            let entry = as_blob(&after).map(|blob| self.add_blob(&change.path, blob));
            entries.push((change.path.clone(), entry.transpose()?));
        }
        if entries.is_empty() {
            let commit = self.commit_like(parent, parent, message)?;
            return Ok(Exported { commit, changed: Vec::new(), held_back });
        }
        let tree = self.tree_with(parent, entries, &[])?;
        self.commit_without_secrets(&tree, Some(parent), held_back, |_| false, message)
    }

    /// Applies the changes between two commits to the `snapshot` that the first was made from.
    /// Returns the snapshots before and after. The first has the `held_back` files as the other
    /// machine saw them, so that a change to one of them is a conflict, and replaces nothing.
    pub fn import_changes(
        &self,
        [from, to]: [&str; 2],
        snapshot: &str,
        held_back: &[String],
    ) -> Result<[String; 2]> {
        let mut changes = self.changes(from, to)?;
        changes.retain(|it| !it.is_submodule());
        let paths: Vec<RepoPath> = changes.into_iter().map(|it| it.path).collect();
        let sent: Vec<_> = paths.iter().cloned().zip(self.committed(from, &paths)?).collect();
        let as_sent = self.with_contents(snapshot, sent.clone())?;
        let mut differing = self.changes(snapshot, &as_sent)?;
        let unsent: Vec<FileChange> =
            differing.extract_if(.., |it| held_back.contains(&it.path.to_string())).collect();
        let on_disk = self.contents(&differing)?;
        let mut files = Vec::new();
        for ((path, before), after) in sent.into_iter().zip(self.committed(to, &paths)?) {
            // What a filter has stripped from the file, such as a notebook's outputs, is kept.
            let merged = differing
                .iter()
                .position(|it| it.path == path)
                .map(|at| merge_contents(&before, &on_disk[at][0], &after, OnConflict::KeepOurs));
            files.push((path, merged.filter(|it| !it.has_conflict).map_or(after, |it| it.content)));
        }
        Ok([self.with_changes(snapshot, &unsent)?, self.with_contents(snapshot, files)?])
    }

    /// Makes a commit with the files of the commit `model`.
    pub fn commit_like(&self, model: &str, parent: &str, message: &str) -> Result<String> {
        self.commit(&format!("{model}^{{tree}}"), Some(parent), message)
    }

    /// Returns a function that tells whether `.cairnignore` hides a path.
    pub fn cairnignore_filter(&self) -> impl FnMut(&RepoPath) -> bool {
        self.top.cairnignore_filter()
    }

    pub fn message_of(&self, commit: &str) -> Result<String> {
        let object = self.git("cat-file").args(["commit", commit]).line()?;
        Ok(object.split_once("\n\n").map_or("", |(_, message)| message).to_owned())
    }

    fn commit_without_secrets(
        &self,
        tree: &str,
        parent: Option<&str>,
        mut held_back: Vec<RepoPath>,
        mut is_private: impl FnMut(&RepoPath) -> bool,
        message: &str,
    ) -> Result<Exported> {
        let _store = self.open_store()?;
        let known = parent.map_or_else(|| self.git("mktree").line(), |it| Ok(it.to_owned()))?;
        let changes = self.changes(&known, tree)?;
        let has_key = |content: &Content| {
            content.bytes().is_some_and(|it| holds_private_key(&decode_text(it.to_vec())))
        };
        let mut changed = Vec::new();
        let mut restored = Vec::new();
        for some in changes.chunks(FILES_AT_ONCE) {
            for (change, [before, after]) in some.iter().zip(self.contents(some)?) {
                if has_secret_name(change)
                    || has_key(&after) && !has_key(&before)
                    || !change.is_removal() && is_private(&change.path)
                {
                    restored.push((change.path.clone(), change.before.clone()));
                    held_back.push(change.path.clone());
                } else {
                    changed.push(change.path.clone());
                }
            }
        }
        held_back.sort();
        held_back.dedup();
        let tree = if restored.is_empty() {
            tree.to_owned()
        } else {
            self.tree_with(tree, restored, &[])?
        };
        Ok(Exported { commit: self.commit(&tree, parent, message)?, changed, held_back })
    }
}

fn take_secret_names(changes: &mut Vec<FileChange>) -> Vec<RepoPath> {
    changes.extract_if(.., |it| has_secret_name(it)).map(|it| it.path).collect()
}

/// That a secret file has been removed is no secret.
fn has_secret_name(change: &FileChange) -> bool {
    !change.is_removal() && reason_from_name(&change.path) == Some(SkipReason::Secret)
}
