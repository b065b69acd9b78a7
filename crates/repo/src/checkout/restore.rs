//! Compares and merges snapshots, and plans the steps that turn the files into one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Checkout, fields, line_ends, temporary_folder};
use crate::{Content, EditError, RepoPath, Result, Step};

const SUBMODULE: &str = "160000";
const NOTHING: &str = "000000";

#[derive(Clone, Debug)]
pub struct FileChange {
    /// From the top of the checkout.
    pub path: RepoPath,
    /// The modes and the objects before and after, and the kind of change, as git writes them.
    record: String,
}

pub struct Merged {
    /// Files in conflict have markers in them.
    pub tree: String,
    pub conflicts: Vec<RepoPath>,
    /// What the markers call our side and theirs.
    pub sides: [String; 2],
}

impl FileChange {
    pub fn is_addition(&self) -> bool {
        self.modes()[0] == NOTHING
    }

    pub fn is_removal(&self) -> bool {
        self.modes()[1] == NOTHING
    }

    /// Before and after.
    pub fn objects(&self) -> [&str; 2] {
        [2, 3].map(|at| self.record.split(' ').nth(at).unwrap_or_default())
    }

    /// Only its commit is known, and no step changes that.
    pub fn is_submodule(&self) -> bool {
        self.modes().contains(&SUBMODULE)
    }

    fn modes(&self) -> [&str; 2] {
        let mut words = self.record.trim_start_matches(':').split(' ');
        [(); 2].map(|()| words.next().unwrap_or_default())
    }
}

impl Checkout {
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let raw = self.git("diff-tree").args(["-r", "-z", "--no-renames", from, to]).bytes()?;
        let fields: Vec<&[u8]> = fields(&raw).collect();
        let change = |[record, path]: &[&[u8]; 2]| FileChange {
            path: RepoPath::from_bytes(path),
            record: String::from_utf8_lossy(record).into_owned(),
        };
        Ok(fields.as_chunks().0.iter().map(change).collect())
    }

    /// A unified diff between two snapshots.
    pub fn patch(&self, from: &str, to: &str) -> Result<String> {
        let options = ["-p", "--no-color", "--no-ext-diff", "--no-textconv", from, to];
        Ok(String::from_utf8_lossy(&self.git("diff-tree").args(options).bytes()?).into_owned())
    }

    /// `ours`, with what changed from `base` to `theirs`. No file is touched.
    pub fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
        // Before 2.40, git takes the base only from the commits' history.
        let base = self.commit(base, None, "base")?;
        let ours = self.commit(ours, Some(&base), "ours")?;
        let theirs = self.commit(theirs, Some(&base), "theirs")?;
        let options = ["--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs];
        let output = self.git("merge-tree").args(options).answer()?;
        let mut fields = fields(&output);
        Ok(Merged {
            tree: String::from_utf8_lossy(fields.next().unwrap_or_default()).into_owned(),
            conflicts: fields.map(RepoPath::from_bytes).collect(),
            sides: [ours, theirs],
        })
    }

    /// `changes` lead from a snapshot of the files as they are now to `tree`.
    pub fn plan_restoring(&self, tree: &str, changes: &[FileChange]) -> Result<Vec<Step>> {
        let temporary = temporary_folder()?;
        let (index, copies) = (temporary.path().join("index"), temporary.path().join("files/"));
        let changes: Vec<&FileChange> = changes.iter().filter(|it| !it.is_submodule()).collect();
        self.git("read-tree").index(&index).args([tree]).bytes()?;
        let written = changes.iter().filter(|it| !it.is_removal()).map(|it| &it.path);
        let copying =
            self.git("checkout-index").index(&index).args(["--ignore-skip-worktree-bits"]);
        copying.args([Path::new("--prefix"), &copies]).paths(written).bytes()?;
        let sizes = self.sizes(changes.iter().flat_map(|it| it.objects()))?;

        let (mut removals, mut writes, mut emptied) = (Vec::new(), Vec::new(), BTreeSet::new());
        for change in changes {
            let path = self.top.native(&change.path);
            let mut before = Content::at(&path)?;
            let after = match change.is_removal() {
                true => Content::Absent,
                false => line_ends::kept(
                    &before,
                    Content::at(&copies.join(change.path.to_native()))?,
                    change.objects().map(|it| sizes.get(it)),
                ),
            };
            match (change.is_addition(), &before) {
                // Its files are among the removals.
                (true, Content::Folder) => before = Content::Absent,
                (true, Content::Absent) | (false, _) => {}
                (true, found) if *found == after => continue,
                // No snapshot has it, since git ignores it.
                (true, _) => return Err(EditError::Exists(change.path.clone()).into()),
            }
            let [old_mode, new_mode] = change.modes();
            if before != Content::Absent
                && (old_mode != new_mode || matches!(after, Content::Link(_)))
            {
                emptied.extend(self.folders_above(&path).filter(|_| change.is_removal()));
                let before = std::mem::replace(&mut before, Content::Absent);
                removals.push(Step::Replace { path: path.clone(), before, after: Content::Absent });
            }
            writes.extend((after != Content::Absent).then_some((path, before, after)));
        }
        let needed: BTreeSet<PathBuf> =
            writes.iter().flat_map(|it| self.folders_above(&it.0)).collect();
        let folder =
            |path: &PathBuf, before, after| Step::Replace { path: path.clone(), before, after };
        let unneeded = emptied.iter().rev().filter(|path| !needed.contains(*path));
        let missing = needed.iter().filter(|path| path.is_symlink() || !path.is_dir());
        removals.extend(unneeded.map(|path| folder(path, Content::Folder, Content::Absent)));
        removals.extend(missing.map(|path| folder(path, Content::Absent, Content::Folder)));
        let writes =
            writes.into_iter().map(|(path, before, after)| Step::Replace { path, before, after });
        Ok(removals.into_iter().chain(writes).collect())
    }

    fn folders_above<'p>(&'p self, path: &'p Path) -> impl Iterator<Item = PathBuf> + 'p {
        path.ancestors().skip(1).take_while(|it| *it != self.folder()).map(PathBuf::from)
    }
}
