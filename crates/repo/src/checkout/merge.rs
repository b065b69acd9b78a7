//! The three-way merge of snapshots. Git's own would put the files through their filters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Checkout, FileChange, fields, trees::Entry};
use crate::{OnConflict, RepoPath, Result, merge_contents};

pub struct Merged {
    /// Text files in conflict have markers in them.
    pub tree: String,
    pub conflicts: Vec<RepoPath>,
}

/// What one side has done to the base.
struct Side {
    changes: BTreeMap<RepoPath, FileChange>,
    /// From the old path to the new.
    renames: HashMap<RepoPath, RepoPath>,
}

#[derive(Default)]
struct Plan {
    /// What replaces ours.
    entries: BTreeMap<RepoPath, Option<Entry>>,
    /// The base, ours and theirs of each file that both have changed.
    contested: BTreeMap<RepoPath, [Option<Entry>; 3]>,
    conflicts: BTreeSet<RepoPath>,
}

impl Checkout {
    /// `ours`, with what changed from `base` to `theirs`. No file is touched. `names` are what the
    /// markers call the two sides.
    pub fn merge(&self, base: &str, ours: &str, theirs: &str, names: [&str; 2]) -> Result<Merged> {
        let (mut our_side, mut their_side) = (self.side(base, ours)?, self.side(base, theirs)?);
        // A rename matters only where the other side has changed the same file.
        if our_side.has_removed_any_of(&their_side) {
            our_side.renames = self.renames(base, ours)?;
        }
        if their_side.has_removed_any_of(&our_side) {
            their_side.renames = self.renames(base, theirs)?;
        }
        let mut plan = Plan::of(&our_side, &their_side);
        self.merge_contested(&mut plan, names)?;
        plan.keep_ours_where_file_meets_folder(&our_side);
        let tree = self.with_entries(ours, plan.entries.into_iter().collect())?;
        Ok(Merged { tree, conflicts: plan.conflicts.into_iter().collect() })
    }

    fn side(&self, base: &str, tree: &str) -> Result<Side> {
        let changes = self.changes(base, tree)?.into_iter().map(|it| (it.path.clone(), it));
        Ok(Side { changes: changes.collect(), renames: HashMap::new() })
    }

    fn renames(&self, base: &str, tree: &str) -> Result<HashMap<RepoPath, RepoPath>> {
        let options = ["-r", "-z", "-M", "--no-rename-empty", "--diff-filter=R", "--name-status"];
        let output = self.in_both("diff-tree").args(options).args([base, tree]).bytes()?;
        let fields: Vec<RepoPath> = fields(&output).map(RepoPath::from_bytes).collect();
        Ok(fields.as_chunks().0.iter().map(|[_, from, to]| (from.clone(), to.clone())).collect())
    }

    fn merge_contested(&self, plan: &mut Plan, names: [&str; 2]) -> Result<()> {
        if plan.contested.is_empty() {
            return Ok(());
        }
        let drivers = self.attributes(&["merge"], plan.contested.keys())?;
        let sides =
            plan.contested.iter().flat_map(|(path, all)| all.iter().map(move |it| (path, it)));
        let (contents, mut files) = (self.read(&sides.collect::<Vec<_>>())?, Vec::new());
        for ((path, entries), [base, ours, theirs]) in
            plan.contested.iter().zip(contents.as_chunks().0)
        {
            let driver = drivers.get(path).and_then(|it| it.first()).map_or("", String::as_str);
            let have_both_changed = [ours, theirs].iter().all(|it| !it.has_same_data(base));
            let is_whole = matches!(driver, "unset" | "binary") && have_both_changed;
            if is_whole || entries.iter().flatten().any(Entry::is_submodule) {
                plan.entries.insert(path.clone(), entries[1].clone());
                plan.conflicts.insert(path.clone());
                continue;
            }
            let on_conflict =
                if driver == "union" { OnConflict::Join } else { OnConflict::Mark(names) };
            let merged = merge_contents(base, ours, theirs, on_conflict);
            plan.conflicts.extend(merged.has_conflict.then(|| path.clone()));
            if merged.content == *ours {
                plan.entries.insert(path.clone(), entries[1].clone());
            } else {
                files.push((path.clone(), merged.content));
            }
        }
        plan.entries.extend(self.store_contents(files)?);
        Ok(())
    }
}

impl Side {
    fn has_removed_any_of(&self, other: &Self) -> bool {
        self.changes.values().any(|it| it.is_removal() && other.changes.contains_key(&it.path))
    }

    /// Where the file that the base has at `path` is on this side, if it has changed it.
    fn outcome<'a>(&'a self, path: &'a RepoPath, other: &Self) -> Option<&'a FileChange> {
        // A new name that the other side has given to some other file is a conflict of its own.
        let is_free =
            |to: &&RepoPath| !other.changes.contains_key(to) || other.renames.get(path) == Some(to);
        self.changes.get(self.renames.get(path).filter(is_free).unwrap_or(path))
    }
}

impl Plan {
    fn of(ours: &Side, theirs: &Side) -> Self {
        let mut plan = Self::default();
        let (added, old): (Vec<_>, Vec<_>) =
            theirs.changes.values().partition(|it| it.is_addition());
        for change in added {
            plan.settle(&change.path, None, ours.changes.get(&change.path), change);
        }
        for change @ FileChange { path, before, .. } in old {
            let (Some(our), Some(their)) = (ours.outcome(path, theirs), theirs.outcome(path, ours))
            else {
                plan.settle(path, before.clone(), None, change);
                continue;
            };
            let (have_we_moved, have_they_moved) = (our.path != *path, their.path != *path);
            let is_disputed = have_we_moved
                && (their.is_removal() || have_they_moved && their.path != our.path)
                || have_they_moved && our.is_removal();
            if is_disputed {
                plan.conflicts
                    .insert(if have_they_moved { &their.path } else { &our.path }.clone());
                continue;
            }
            if have_they_moved {
                plan.entries.insert(path.clone(), None);
            }
            let place = if have_we_moved { &our.path } else { &their.path };
            plan.settle(place, before.clone(), Some(our), their);
        }
        plan
    }

    fn settle(
        &mut self,
        path: &RepoPath,
        base: Option<Entry>,
        ours: Option<&FileChange>,
        theirs: &FileChange,
    ) {
        self.contested.remove(path);
        match ours.filter(|it| it.after != theirs.after) {
            Some(ours) => drop(
                self.contested
                    .insert(path.clone(), [base, ours.after.clone(), theirs.after.clone()]),
            ),
            None => drop(self.entries.insert(path.clone(), theirs.after.clone())),
        }
    }

    /// One side has put a file where the other has put a folder.
    fn keep_ours_where_file_meets_folder(&mut self, ours: &Side) {
        let is_kept =
            |it: &&FileChange| !it.is_removal() && self.entries.get(&it.path) != Some(&None);
        let our_files: BTreeSet<&[u8]> =
            ours.changes.values().filter(is_kept).map(|it| it.path.as_bytes()).collect();
        let our_folders: BTreeSet<&[u8]> =
            our_files.iter().flat_map(|it| folders_above(it)).collect();
        let blocked = self.entries.extract_if(.., |path, entry| {
            let path = path.as_bytes();
            entry.is_some()
                && (our_folders.contains(path)
                    || folders_above(path).any(|it| our_files.contains(it)))
        });
        self.conflicts.extend(blocked.map(|(path, _)| path));
    }
}

fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|at| &path[..at])
}
