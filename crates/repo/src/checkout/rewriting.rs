//! Takes the user's uncommitted work out of commits that an agent has just made in a worktree.

use std::collections::{HashMap, HashSet};

use super::{
    Checkout, FileChange,
    trees::{TreeEntry, as_blob, index_records},
};
use crate::{Content, OnConflict, RepoPath, Result, merge_contents};

/// The user's work in a worktree: how the snapshot `base` differs from the commit `start`.
pub struct UncommittedWork<'a> {
    pub start: &'a str,
    pub base: &'a str,
}

/// What [`Checkout::take_out_of_commits`] has done.
#[derive(Default)]
pub struct Rewritten {
    /// The files whose committed content has changed.
    pub paths: Vec<RepoPath>,
    /// The files among `paths` where the agent's change builds on the user's, and was removed with
    /// it.
    pub left_out: Vec<RepoPath>,
}

struct Rewriter<'a> {
    checkout: &'a Checkout,
    start: &'a str,
    /// The user's changes, from `start` to `base`.
    users: HashMap<RepoPath, FileChange>,
    /// The new id of each commit that has changed.
    new_ids: HashMap<String, String>,
    outcome: Rewritten,
}

impl Checkout {
    /// Rewrites the commits of `branch` that are newer than `since` and on no other branch. The files
    /// on disk stay as they are.
    pub fn remove_user_work(
        &self,
        work: &UncommittedWork,
        branch: &str,
        since: &str,
    ) -> Result<Rewritten> {
        let name = format!("refs/heads/{branch}");
        let Some(tip) = self.resolve(&name).ok().filter(|it| it != since) else {
            return Ok(Rewritten::default());
        };
        let others = ["--not", since, &format!("--exclude={branch}"), "--branches", "--remotes"];
        let listing = self.git("rev-list").args(["--topo-order", "--reverse", "--parents", &tip]);
        let listing = listing.args(others).line()?;
        let users = self.changes(work.start, work.base)?.into_iter();
        let mut rewriter = Rewriter {
            checkout: self,
            start: work.start,
            users: users.filter(|it| !it.is_submodule()).map(|it| (it.path.clone(), it)).collect(),
            new_ids: HashMap::new(),
            outcome: Rewritten::default(),
        };
        for line in listing.lines() {
            if let [commit, parents @ ..] = &line.split(' ').collect::<Vec<_>>()[..] {
                rewriter.rewrite(commit, parents)?;
            }
        }
        let Some(new) = rewriter.new_ids.get(&tip) else { return Ok(Rewritten::default()) };
        let reason = "Cairn: leave out the user's uncommitted work";
        self.git("update-ref").args(["-m", reason, &name, new, &tip]).bytes()?;
        let changes = self.changes(&tip, new)?;
        rewriter.outcome.paths = changes.iter().map(|it| it.path.clone()).collect();
        if self.branch().as_deref() == Some(branch) {
            let entries = changes.into_iter().map(|it| (it.path, it.after)).collect();
            let update = self.git("update-index").args(["-z", "--index-info"]);
            update.input(index_records(entries, new)).bytes()?;
        }
        Ok(rewriter.outcome)
    }
}

impl Rewriter<'_> {
    /// Rewrites one commit. Its parents must have been rewritten already.
    fn rewrite(&mut self, commit: &str, parents: &[&str]) -> Result<()> {
        let checkout = self.checkout;
        let new_parents: Vec<String> = parents
            .iter()
            .map(|it| self.new_ids.get(*it).map_or(*it, |new| new).to_owned())
            .collect();
        // A file that the commit inherits from a parent must follow that parent's rewritten
        // version.
        let mut entries: HashMap<RepoPath, Option<TreeEntry>> = HashMap::new();
        let mut changed_by_both: HashSet<RepoPath> = self.users.keys().cloned().collect();
        for (old, new) in parents.iter().zip(&new_parents) {
            let changed = self.paths_between(old, commit)?;
            let inherited = checkout.changes(old, new)?.into_iter();
            entries.extend(
                inherited.filter(|it| !changed.contains(&it.path)).map(|it| (it.path, it.after)),
            );
            changed_by_both.retain(|it| changed.contains(it));
        }
        let parent = new_parents.first().map_or(self.start, |it| it).to_owned();
        entries.extend(self.without_users_work(
            commit,
            &parent,
            changed_by_both.into_iter().collect(),
        )?);
        let tree = checkout.tree_with(commit, entries.into_iter().collect(), &[])?;
        if new_parents != parents || !checkout.changes(commit, &tree)?.is_empty() {
            let raw = checkout.git("cat-file").args(["commit", commit]).bytes()?;
            let write = checkout.git("hash-object").args(["-t", "commit", "-w", "--stdin"]);
            let new = write.input(with_header(&raw, &tree, &new_parents)).line()?;
            self.new_ids.insert(commit.to_owned(), new);
        }
        Ok(())
    }

    fn paths_between(&self, from: &str, to: &str) -> Result<HashSet<RepoPath>> {
        Ok(self.checkout.changes(from, to)?.into_iter().map(|it| it.path).collect())
    }

    /// Returns the entries of `commit` without the user's changes. `paths` are the files that both
    /// have changed.
    fn without_users_work(
        &mut self,
        commit: &str,
        parent: &str,
        paths: Vec<RepoPath>,
    ) -> Result<Vec<(RepoPath, Option<TreeEntry>)>> {
        let checkout = self.checkout;
        let mut entries = Vec::new();
        let changes: Vec<FileChange> = paths.iter().map(|it| self.users[it].clone()).collect();
        let [first, before, after] =
            [self.start, parent, commit].map(|it| checkout.committed(it, &paths));
        let versions = first?.into_iter().zip(before?).zip(after?);
        for ((path, [_, users]), ((first, before), after)) in
            paths.into_iter().zip(checkout.contents(&changes)?).zip(versions)
        {
            let users = checkout.through_filters(&path, &users)?;
            let subtract = |it: &Content| merge_contents(&users, &first, it, OnConflict::KeepOurs);
            // Skip a change that the user has since committed, and that the agent has merged.
            let earlier = subtract(&before);
            if !earlier.has_conflict && !earlier.content.has_same_data(&before) {
                continue;
            }
            let merged = subtract(&after);
            if merged.has_conflict && !self.outcome.left_out.contains(&path) {
                self.outcome.left_out.push(path.clone());
            }
            let content = if merged.has_conflict { before } else { merged.content };
            if !content.has_same_data(&after) {
                let entry = as_blob(&content).map(|it| checkout.add_blob(&path, it)).transpose()?;
                entries.push((path, entry));
            }
        }
        Ok(entries)
    }
}

/// Gives a raw commit another tree and other parents. Its signature would no longer be valid, so it
/// is dropped.
fn with_header(raw: &[u8], tree: &str, parents: &[String]) -> Vec<u8> {
    let (header, message) =
        raw.split_at(memchr::memmem::find(raw, b"\n\n").map_or(raw.len(), |at| at + 1));
    let mut object = format!("tree {tree}\n").into_bytes();
    object.extend(parents.iter().flat_map(|it| format!("parent {it}\n").into_bytes()));
    for line in header.split_inclusive(|byte| *byte == b'\n') {
        if ["author ", "committer ", "encoding "].iter().any(|it| line.starts_with(it.as_bytes())) {
            object.extend(line);
        }
    }
    [&object, message].concat()
}
