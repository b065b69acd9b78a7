//! The three-way merge of snapshots. Git's own merge would put the files through their filters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Checkout, FileChange, fields, trees::TreeEntry};
use crate::{OnConflict, RepoPath, Result, merge_contents};

pub struct Merged {
    /// The merged snapshot. Text files in conflict have markers in them.
    pub tree: String,
    pub conflicts: Vec<RepoPath>,
}

/// What one side has done to the base.
struct Side {
    changes: BTreeMap<RepoPath, FileChange>,
    /// Maps each old path to the new one.
    renames: HashMap<RepoPath, RepoPath>,
}

#[derive(Default)]
struct MergePlan {
    /// The entries that replace those of our side.
    entries: BTreeMap<RepoPath, Option<TreeEntry>>,
    /// The base, our and their entry of each file that both sides have changed.
    changed_by_both: BTreeMap<RepoPath, [Option<TreeEntry>; 3]>,
    conflicts: BTreeSet<RepoPath>,
}

impl Checkout {
    /// Applies the changes from `base` to `theirs` to the snapshot `ours`. No file is touched.
    /// `names` label the two sides in conflict markers.
    pub fn merge(&self, base: &str, ours: &str, theirs: &str, names: [&str; 2]) -> Result<Merged> {
        let mut our_side = self.side(base, ours)?;
        let mut their_side = self.side(base, theirs)?;
        // A rename matters only where the other side has changed the same file.
        if our_side.has_removed_any_of(&their_side) {
            our_side.renames = self.renames(base, ours)?;
        }
        if their_side.has_removed_any_of(&our_side) {
            their_side.renames = self.renames(base, theirs)?;
        }
        let mut plan = MergePlan::of(&our_side, &their_side);
        self.merge_files(&mut plan, names)?;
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
        let output = self.with_all_objects("diff-tree").args(options).args([base, tree]).bytes()?;
        let fields: Vec<RepoPath> = fields(&output).map(RepoPath::from_bytes).collect();
        Ok(fields.as_chunks().0.iter().map(|[_, from, to]| (from.clone(), to.clone())).collect())
    }

    fn merge_files(&self, plan: &mut MergePlan, names: [&str; 2]) -> Result<()> {
        if plan.changed_by_both.is_empty() {
            return Ok(());
        }
        let drivers = self.attributes(&["merge"], plan.changed_by_both.keys())?;
        let sides = plan
            .changed_by_both
            .iter()
            .flat_map(|(path, all)| all.iter().map(move |it| (path, it)));
        let contents = self.read(&sides.collect::<Vec<_>>())?;
        let mut files = Vec::new();
        for ((path, entries), [base, ours, theirs]) in
            plan.changed_by_both.iter().zip(contents.as_chunks().0)
        {
            let driver = drivers.get(path).and_then(|it| it.first()).map_or("", String::as_str);
            let have_both_changed = [ours, theirs].iter().all(|it| !it.has_same_data(base));
            let is_unmergeable = matches!(driver, "unset" | "binary") && have_both_changed;
            if is_unmergeable || entries.iter().flatten().any(TreeEntry::is_submodule) {
                plan.entries.insert(path.clone(), entries[1].clone());
                plan.conflicts.insert(path.clone());
                continue;
            }
            let on_conflict =
                if driver == "union" { OnConflict::Join } else { OnConflict::Mark(names) };
            let merged = merge_contents(base, ours, theirs, on_conflict);
            if merged.has_conflict {
                plan.conflicts.insert(path.clone());
            }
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

    /// Returns this side's change to the base's file at `path`, following a rename.
    fn change_to<'a>(&'a self, path: &'a RepoPath, other: &Self) -> Option<&'a FileChange> {
        // A new name that the other side has given to some other file is a conflict of its own.
        let is_free =
            |to: &&RepoPath| !other.changes.contains_key(to) || other.renames.get(path) == Some(to);
        self.changes.get(self.renames.get(path).filter(is_free).unwrap_or(path))
    }
}

impl MergePlan {
    fn of(ours: &Side, theirs: &Side) -> Self {
        let mut plan = Self::default();
        let (added, old): (Vec<_>, Vec<_>) =
            theirs.changes.values().partition(|it| it.is_addition());
        for change in added {
            plan.add_change(&change.path, None, ours.changes.get(&change.path), change);
        }
        for change @ FileChange { path, before, .. } in old {
            let (Some(our), Some(their)) =
                (ours.change_to(path, theirs), theirs.change_to(path, ours))
            else {
                plan.add_change(path, before.clone(), None, change);
                continue;
            };
            let have_we_moved = our.path != *path;
            let have_they_moved = their.path != *path;
            let is_rename_conflict = have_we_moved
                && (their.is_removal() || have_they_moved && their.path != our.path)
                || have_they_moved && our.is_removal();
            if is_rename_conflict {
                plan.conflicts
                    .insert(if have_they_moved { &their.path } else { &our.path }.clone());
                continue;
            }
            if have_they_moved {
                plan.entries.insert(path.clone(), None);
            }
            let final_path = if have_we_moved { &our.path } else { &their.path };
            plan.add_change(final_path, before.clone(), Some(our), their);
        }
        plan
    }

    fn add_change(
        &mut self,
        path: &RepoPath,
        base: Option<TreeEntry>,
        ours: Option<&FileChange>,
        theirs: &FileChange,
    ) {
        self.changed_by_both.remove(path);
        if let Some(ours) = ours
            && ours.after != theirs.after
        {
            self.changed_by_both
                .insert(path.clone(), [base, ours.after.clone(), theirs.after.clone()]);
        } else {
            self.entries.insert(path.clone(), theirs.after.clone());
        }
    }

    /// Keeps our side, and records a conflict, where one side has put a file and the other a
    /// folder.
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
