//! Records the current bytes of all files, tracked or not, as a git tree.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    path::Path,
    thread,
};

use super::{Checkout, failed, fields, store::StoreLock, trees::TreeEntry};
use crate::{
    Error, RepoPath, Result, Snapshot, Stamp, list::RootScanner, locked, real_path,
    snapshot::LastSnapshot,
};

const MAX_UNTRACKED_FILE_BYTES: u64 = 64 << 20;
const MAX_UNTRACKED_BYTES: u64 = 1 << 30;
const MAX_UNTRACKED_FILES: usize = 100_000;
/// A snapshot is retried, since git fails if a file vanishes or shrinks while it is read.
const ATTEMPTS: usize = 4;

/// An entry of an index, as `git ls-files -v --stage` prints it.
pub(super) struct IndexEntry {
    tag: u8,
    pub(super) entry: TreeEntry,
    pub(super) path: RepoPath,
}

impl IndexEntry {
    pub(super) fn parse(record: &[u8]) -> Option<Self> {
        // An untracked file has no entry.
        if record.starts_with(b"?") {
            return None;
        }
        let (head, path) = record.split_at(memchr::memchr(b'\t', record)?);
        let mut words = str::from_utf8(head).ok()?.split(' ').skip(1);
        let entry = TreeEntry::parse(words.next()?, words.next()?)?;
        Some(Self { tag: record[0], entry, path: RepoPath::from_bytes(&path[1..]) })
    }

    pub(super) fn is_skip_worktree(&self) -> bool {
        self.tag == b'S'
    }

    /// Whether this is a file or a link with no conflict, and no flag tells git to skip it.
    pub(super) fn is_plain(&self) -> bool {
        self.tag == b'H' && !self.entry.is_submodule()
    }
}

impl Checkout {
    pub fn snapshot(&self) -> Result<Snapshot> {
        let store = self.open_store()?;
        let index = self.index_path();
        if let Some(folder) = index.parent() {
            fs::create_dir_all(folder).map_err(failed(&index))?;
        }
        let lock = File::create(index.with_file_name("turn")).map_err(failed(&index))?;
        lock.lock().map_err(failed(&index))?;
        // Git leaves its own lock file behind if it is killed.
        let _ = fs::remove_file(index.with_extension("lock"));
        // Outside git, the watcher does not know which folders git would ignore.
        let tracker =
            self.tracker.as_ref().filter(|it| it.is_watching() && self.git_folder.is_some());
        let Some(tracked) = tracker.and_then(|it| it.track(self.folder())) else {
            return Ok(self.snapshot_anew(&store, &index)?.snapshot);
        };
        let last = locked(&tracked.root.last_snapshot).take();
        let known = last.zip(tracked.take_changes(&RootScanner(&self.top)));
        let new = match known.and_then(|(last, changed)| self.amend(last, changed, &index)) {
            Some(amended) => amended,
            None => self.snapshot_anew(&store, &index)?,
        };
        Ok(locked(&tracked.root.last_snapshot).insert(new).snapshot.clone())
    }

    /// Reads only the `changed` files. Returns `None` if that is not enough.
    fn amend(
        &self,
        mut last: LastSnapshot,
        mut changed: HashSet<RepoPath>,
        index: &Path,
    ) -> Option<LastSnapshot> {
        // A file may have been gone for a moment, just as the last snapshot was taken.
        let is_missed = |path: &RepoPath| {
            !last.files.contains(path)
                && self.native(path).symlink_metadata().is_ok()
                && !last.snapshot.ignored.iter().any(|ignored| path.is_within(ignored))
        };
        // A submodule's commit changes in git's folder, which is not watched.
        if last.has_submodules || last.index != stamp_of(index) || changed.iter().any(is_missed) {
            return None;
        }
        changed.retain(|path| last.files.contains(path));
        if changed.is_empty() {
            return Some(last);
        }
        let is_small = |path: &RepoPath| {
            let metadata = self.native(path).symlink_metadata();
            metadata.is_ok_and(|it| it.len() <= MAX_UNTRACKED_FILE_BYTES)
        };
        changed.iter().all(is_small).then_some(())?;
        self.in_store("update-index").index(index).paths(&changed).bytes().ok()?;
        last.snapshot.tree = self.write_index_as_tree(index).ok()?;
        Some(LastSnapshot { index: stamp_of(index), ..last })
    }

    fn snapshot_anew(&self, store: &StoreLock, index: &Path) -> Result<LastSnapshot> {
        self.seed_index(store)?;
        for attempt in 1..ATTEMPTS {
            match self.update_index(index) {
                // After a power cut, the index itself may be damaged.
                Err(Error::Git { .. }) if attempt + 1 == ATTEMPTS => drop(fs::remove_file(index)),
                Err(Error::Git { .. }) => {}
                outcome => return outcome,
            }
        }
        self.update_index(index)
    }

    /// The user's repository says which files there are, and the store's index which have changed.
    fn update_index(&self, index: &Path) -> Result<LastSnapshot> {
        let others = ["-z", "--others", "--exclude-standard"];
        let list_user_files = || match self.git_folder {
            Some(_) => self.git("ls-files"),
            None => self.git("ls-files").index(&index.with_file_name("none")),
        };
        let commands = [
            list_user_files().args(others).args(["-v", "--stage"]),
            list_user_files().args(others).args(["--ignored", "--directory"]),
            self.in_store("ls-files").index(index).args(["-z"]),
            self.in_store("diff-files").index(index).args([
                "-z",
                "--name-only",
                "--ignore-submodules",
            ]),
        ];
        let [listed, ignored, known, stale] = thread::scope(|threads| {
            let running = commands.map(|git| threads.spawn(|| git.bytes()));
            running.map(|it| it.join().unwrap_or(Err(Error::Cancelled)))
        });
        let (listed, ignored, known, stale) = (listed?, ignored?, known?, stale?);
        let stale: HashSet<&[u8]> = fields(&stale).collect();
        let mut unwanted: HashSet<&[u8]> = fields(&known).collect();
        let as_path = |name: &[u8]| RepoPath::from_bytes(name.strip_suffix(b"/").unwrap_or(name));
        let mut snapshot =
            Snapshot { ignored: fields(&ignored).map(as_path).collect(), ..Snapshot::default() };
        let mut files = foldhash::HashSet::default();
        let mut to_read = BTreeSet::new();
        let mut submodules = Vec::new();
        let (mut untracked_files, mut untracked_bytes) = (0, 0);
        // Before 3.13, Python does not make git ignore a virtual environment, which is nobody's
        // work.
        let environments: Vec<&[u8]> = fields(&listed)
            .filter_map(|it| {
                it.strip_suffix(b"pyvenv.cfg")
                    .filter(|it| it.starts_with(b"? ") && it.ends_with(b"/"))
            })
            .collect();
        for folder in environments.iter().map(|it| as_path(&it[2..])) {
            snapshot.ignored.retain(|it| !it.is_within(&folder));
            snapshot.ignored.push(folder);
        }
        let mut last = RepoPath::default();
        for record in
            fields(&listed).filter(|it| environments.iter().all(|folder| !it.starts_with(folder)))
        {
            let (path, tag) = match IndexEntry::parse(record) {
                Some(tracked) if tracked.entry.is_submodule() => {
                    submodules.push(tracked);
                    continue;
                }
                Some(IndexEntry { path, tag, .. }) => (path, tag),
                None => (as_path(record.get(2..).unwrap_or_default()), b'?'),
            };
            let is_untracked = tag == b'?';
            let is_fresh = unwanted.contains(path.as_bytes()) && !stale.contains(path.as_bytes());
            // A file with a conflict is listed once for each side.
            let is_repeat = std::mem::replace(&mut last, path.clone()) == path;
            if is_repeat || is_fresh && !is_untracked {
                unwanted.remove(path.as_bytes());
                files.extend((!is_repeat).then_some(path));
                continue;
            }
            let native = self.native(&path);
            let is_reachable = || native.parent().is_some_and(|it| real_path(it) == it);
            let metadata = match native.symlink_metadata() {
                Ok(metadata) if is_untracked || is_reachable() && !metadata.is_dir() => metadata,
                _ => {
                    if tag.eq_ignore_ascii_case(&b'S') {
                        snapshot.outside_cone.insert(path);
                    }
                    continue;
                }
            };
            let fits =
                metadata.is_file() && (!is_untracked || metadata.len() <= MAX_UNTRACKED_FILE_BYTES);
            if !metadata.is_symlink() && !(fits && (is_fresh || File::open(&native).is_ok())) {
                snapshot.left_out.push(path);
                continue;
            }
            unwanted.remove(path.as_bytes());
            files.insert(path.clone());
            if is_untracked {
                untracked_bytes += metadata.len();
                untracked_files += 1;
            }
            if !is_fresh {
                to_read.insert(path);
            }
            if untracked_bytes > MAX_UNTRACKED_BYTES || untracked_files > MAX_UNTRACKED_FILES {
                let gibibytes = MAX_UNTRACKED_BYTES >> 30;
                return Err(Error::TooMuchUntracked { files: MAX_UNTRACKED_FILES, gibibytes });
            }
        }
        let update_index = || self.in_store("update-index").index(index);
        if !unwanted.is_empty() {
            let unwanted: Vec<RepoPath> = unwanted.into_iter().map(RepoPath::from_bytes).collect();
            update_index().args(["--force-remove"]).paths(&unwanted).bytes()?;
        }
        if !to_read.is_empty() {
            update_index().args(["--add", "--remove", "--replace"]).paths(&to_read).bytes()?;
        }
        if !submodules.is_empty() {
            let records = submodules.iter().flat_map(|it| it.entry.record(&it.path)).collect();
            update_index().args(["-z", "--index-info"]).input(records).bytes()?;
            snapshot.left_out.extend(self.submodules_with_work(&submodules)?);
        }
        snapshot.tree = self.write_index_as_tree(index)?;
        let has_submodules = !submodules.is_empty();
        Ok(LastSnapshot { snapshot, files, has_submodules, index: stamp_of(index) })
    }

    fn write_index_as_tree(&self, index: &Path) -> Result<String> {
        self.in_store("write-tree").index(index).args(["--missing-ok"]).line()
    }

    fn submodules_with_work(&self, all: &[IndexEntry]) -> Result<Vec<RepoPath>> {
        let options = ["--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none", "--"];
        let status = self.git("status").env("GIT_LITERAL_PATHSPECS", "1").args(options);
        let listing = status.args(all.iter().map(|it| it.path.to_native())).bytes()?;
        let with_work = |record: &[u8]| match record {
            // The letters after `S` are dots unless it has changes of that kind.
            [b'1', _, _, _, _, b'S', work @ ..] if !work.starts_with(b"...") => {
                record.splitn(9, |byte| *byte == b' ').last().map(RepoPath::from_bytes)
            }
            _ => None,
        };
        Ok(fields(&listing).filter_map(with_work).collect())
    }
}

fn stamp_of(index: &Path) -> Option<Stamp> {
    index.metadata().ok().map(|it| Stamp::of(&it))
}
