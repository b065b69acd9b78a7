//! The snapshot store: creating the repository, keeping trees in it, and pruning it.
//!
//! The store has every tree of a snapshot, and each file that differs from what the user has
//! committed. The other files are read from the user's repository.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use super::{Checkout, failed};
use crate::{Result, common_git_folder, platform};

/// These attributes override the project's and the user's.
const NO_CONVERSIONS: &str = "* -text -ident !eol !filter !working-tree-encoding\n";
/// How often the store is pruned. Pruning removes the objects that nothing has kept for two weeks.
const PRUNE_INTERVAL: Duration = Duration::from_secs(7 * 24 * 3600);
const REVIEW_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// Windows limits the length of a command line.
const GROUPS_PER_COMMAND: usize = 200;

/// A shared lock on the store. Nothing is pruned while it is held.
pub(super) struct StoreLock {
    _lock: File,
}

impl Checkout {
    /// Keeps snapshots for as long as `group` is not released.
    pub fn keep(&self, group: &str, trees: &[&str]) -> Result<()> {
        let _store = self.open_store()?;
        // The refs are written without git, so a killed git cannot leave a lock behind.
        let folder = self.store.join("refs/cairn").join(group);
        fs::create_dir_all(&folder).map_err(failed(&folder))?;
        for tree in trees {
            let reference = folder.join(tree);
            if self.is_in_store(tree) && !reference.exists() {
                fs::write(reference, format!("{tree}\n")).map_err(failed(&folder))?;
            }
        }
        // Snapshots borrow committed files, and this ref makes those outlast a rebase and `git gc`.
        if let Some(seed) = self.seed() {
            let name = format!("{group}/{seed}");
            let loose = |it: &Path| common_git_folder(it).join("refs/cairn").join(&name);
            if !self.git_folder.as_deref().is_some_and(|it| loose(it).exists()) {
                let _ = self.keep_in_repository(&name, &seed);
            }
        }
        Ok(())
    }

    /// Keeps `object` as `refs/cairn/NAME` in the user's repository, from where `git push --mirror`
    /// would send it.
    pub fn keep_in_repository(&self, name: &str, object: &str) -> Result<()> {
        self.git("update-ref").args([&format!("refs/cairn/{name}"), object]).bytes().map(drop)
    }

    /// Releases all that is kept in `groups`.
    pub fn release(&self, groups: &[String]) -> Result<()> {
        let names: Vec<String> = groups.iter().map(|group| format!("refs/cairn/{group}")).collect();
        if let Some(git_folder) = &self.git_folder {
            // Only a git that was killed can have left a lock in a group.
            let common = common_git_folder(git_folder);
            let entries = names.iter().flat_map(|name| common.join(name).read_dir()).flatten();
            for path in entries.flatten().map(|entry| entry.path()) {
                if path.extension() == Some("lock".as_ref()) {
                    let _ = fs::remove_file(path);
                }
            }
            for names in names.chunks(GROUPS_PER_COMMAND) {
                let list =
                    self.git("for-each-ref").args(["--format=delete %(refname)"]).args(names);
                self.git("update-ref").args(["--stdin"]).input(list.bytes()?).bytes()?;
            }
        }
        let mut has_released = false;
        for name in names {
            match fs::remove_dir_all(self.store.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(failed(&self.store)(error)),
                Ok(()) => has_released = true,
            }
        }
        if has_released { self.prune() } else { Ok(()) }
    }

    /// The groups within `parent` to which nothing has been added for that many seconds. They are
    /// returned at most once a day.
    pub fn groups_due_for_review(&self, parent: &str, seconds: u64) -> Vec<String> {
        let stamp = self.store.join("reviewed");
        if age_of(&stamp).is_some_and(|age| age < REVIEW_INTERVAL) || fs::write(stamp, "").is_err()
        {
            return Vec::new();
        }
        let groups = self.store.join("refs/cairn").join(parent).read_dir().into_iter().flatten();
        let is_old =
            |group: &fs::DirEntry| age_of(&group.path()).is_some_and(|it| it.as_secs() > seconds);
        groups.flatten().filter(is_old).filter_map(|it| it.file_name().into_string().ok()).collect()
    }

    /// Whether that snapshot or commit can be read.
    pub fn has(&self, object: &str) -> bool {
        self.open_store().is_ok()
            && self.with_all_objects("cat-file").args(["-e", object]).bytes().is_ok()
    }

    /// Whether the store has `object` as a loose object. It packs nothing but very large files.
    pub(super) fn is_in_store(&self, object: &str) -> bool {
        let parts = object.split_at_checked(2);
        parts.is_some_and(|(start, rest)| {
            self.store.join("objects").join(start).join(rest).is_file()
        })
    }

    /// An empty object folder whose alternates are the store's objects and the user's.
    pub(super) fn all_objects(&self) -> PathBuf {
        self.store.join("all-objects")
    }

    /// The path of this working tree's snapshot index. Its lock and seed are beside it.
    pub(super) fn index_path(&self) -> PathBuf {
        self.index_folder(self.git_folder.as_deref().unwrap_or(self.folder())).join("index")
    }

    /// The folder of the snapshot index for the working tree with this git folder.
    pub(super) fn index_folder(&self, git_folder: &Path) -> PathBuf {
        let name = git_folder.file_name().unwrap_or_default().to_string_lossy();
        self.store.join("indexes").join(format!("of-{name}"))
    }

    pub(super) fn open_store(&self) -> Result<StoreLock> {
        let failed = failed(&self.store);
        // The store's parent is not created, since the project may have been renamed.
        if let Err(error) = platform::make_private_folder(&self.store)
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(failed(error));
        }
        let lock = File::create(self.store.join("use.lock")).map_err(&failed)?;
        let attributes = self.store.join("info/attributes");
        let is_made = || fs::read(&attributes).is_ok_and(|it| it == NO_CONVERSIONS.as_bytes());
        if !is_made() {
            let creation_lock = File::create(self.store.join("make.lock")).map_err(&failed)?;
            creation_lock.lock().map_err(&failed)?;
            if !is_made() {
                self.make_store()?;
                fs::write(&attributes, NO_CONVERSIONS).map_err(&failed)?;
            }
        }
        // If no other process uses the store, any temporary folder is left from a crash.
        if lock.try_lock().is_ok() {
            let _ = fs::remove_dir_all(self.store.join("tmp"));
            lock.unlock().map_err(&failed)?;
        }
        lock.lock_shared().map_err(&failed)?;
        Ok(StoreLock { _lock: lock })
    }

    pub(super) fn temporary_folder(&self, _store: &StoreLock) -> Result<TempDir> {
        let all = self.store.join("tmp");
        let _ = fs::create_dir(&all);
        tempfile::tempdir_in(&all).map_err(failed(&all))
    }

    fn make_store(&self) -> Result<()> {
        // An attempt that was killed may have left these locks.
        for lock in ["config.lock", "HEAD.lock"] {
            let _ = fs::remove_file(self.store.join(lock));
        }
        let mut init = self.in_store("init").args(["-q", "--template="]);
        let mut borrowed = "../objects\n".to_owned();
        if self.git_folder.is_some() {
            let format = self.git("rev-parse").args(["--show-object-format"]).line()?;
            init = init.args([format!("--object-format={format}")]);
            borrowed += "../../objects\n";
        }
        init.env("GIT_DEFAULT_REF_FORMAT", "files").bytes()?;
        let alternates = self.all_objects().join("info");
        let failed = failed(&self.store);
        fs::create_dir_all(&alternates).map_err(&failed)?;
        fs::create_dir_all(self.store.join("info")).map_err(&failed)?;
        fs::write(alternates.join("alternates"), borrowed).map_err(&failed)?;
        fs::write(self.store.join("cleared"), "").map_err(&failed)
    }

    fn prune(&self) -> Result<()> {
        let stamp = self.store.join("cleared");
        let lock = File::create(self.store.join("use.lock"));
        if age_of(&stamp).is_some_and(|it| it > PRUNE_INTERVAL)
            && lock.as_ref().is_ok_and(|it| it.try_lock().is_ok())
        {
            // The indexes would name objects that are about to be pruned.
            let _ = fs::remove_dir_all(self.store.join("indexes"));
            self.in_store("prune").args(["--expire=2.weeks.ago"]).bytes()?;
            fs::write(&stamp, "").map_err(failed(&stamp))?;
        }
        Ok(())
    }
}

fn age_of(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
