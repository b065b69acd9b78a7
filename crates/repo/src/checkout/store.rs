//! The repository that holds the snapshots: making it, keeping trees in it, and clearing it out.
//!
//! It has every tree of a snapshot, and each file that differs from what the user has committed.
//! The other files are read from the user's repository.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use super::{Checkout, failed};
use crate::{Result, common_git_folder, platform};

/// It overrides the project's and the user's attributes.
const NO_CONVERSIONS: &str = "* -text -ident !eol !filter !working-tree-encoding\n";
/// Objects that nothing keeps are removed after two weeks, and looked for once in this time.
const CLEARING_INTERVAL: Duration = Duration::from_secs(7 * 24 * 3600);

/// While it lives, nothing is cleared out of the store.
pub(super) struct InUse {
    _lock: File,
}

impl Checkout {
    /// Keeps snapshots for as long as `group` is not released.
    pub fn keep(&self, group: &str, trees: &[&str]) -> Result<()> {
        let _store = self.open_store()?;
        // Written directly, a ref has no lock that a killed git could leave.
        let folder = self.store.join("refs/cairn").join(group);
        let write = |tree: &&str| fs::write(folder.join(tree), format!("{tree}\n"));
        let mut new = trees.iter().filter(|it| self.is_own(it) && !folder.join(it).exists());
        fs::create_dir_all(&folder)
            .and_then(|()| new.try_for_each(write))
            .map_err(failed(&folder))?;
        // The files that they borrow are committed, and this has them outlast a rebase and `git gc` too.
        if let Some(seed) = self.seed() {
            let _ = self.keep_in_repository(&format!("{group}/{seed}"), &seed);
        }
        Ok(())
    }

    /// As `refs/cairn/NAME` in the user's repository, from where `git push --mirror` would send it.
    pub fn keep_in_repository(&self, name: &str, object: &str) -> Result<()> {
        self.git("update-ref").args([&format!("refs/cairn/{name}"), object]).bytes().map(drop)
    }

    /// Lets go of all that is kept in that group.
    pub fn release(&self, group: &str) -> Result<()> {
        let name = format!("refs/cairn/{group}");
        if let Some(own) = &self.git_folder {
            let orders =
                self.git("for-each-ref").args(["--format=delete %(refname)", &name]).bytes()?;
            // Only a git that was killed can have left a lock in the group.
            let entries =
                common_git_folder(own).join(&name).read_dir().into_iter().flatten().flatten();
            for lock in
                entries.map(|it| it.path()).filter(|it| it.extension() == Some("lock".as_ref()))
            {
                let _ = fs::remove_file(lock);
            }
            self.git("update-ref").args(["--stdin"]).input(orders).bytes()?;
        }
        match fs::remove_dir_all(self.store.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(failed(&self.store)).and_then(|()| self.clear_out()),
        }
    }

    /// Whether that snapshot or commit can be read.
    pub fn has(&self, object: &str) -> bool {
        self.open_store().is_ok() && self.in_both("cat-file").args(["-e", object]).bytes().is_ok()
    }

    /// The store packs nothing but very large files.
    pub(super) fn is_own(&self, object: &str) -> bool {
        let parts = object.split_at_checked(2);
        parts.is_some_and(|(start, rest)| {
            self.store.join("objects").join(start).join(rest).is_file()
        })
    }

    /// A folder of objects that has none, and borrows the store's and the user's.
    pub(super) fn all_objects(&self) -> PathBuf {
        self.store.join("all-objects")
    }

    /// Where this working tree's index is, with the files that belong to that beside it.
    pub(super) fn index_path(&self) -> PathBuf {
        self.index_folder(self.git_folder.as_deref().unwrap_or(self.folder())).join("index")
    }

    /// That of the working tree which has this git folder.
    pub(super) fn index_folder(&self, git_folder: &Path) -> PathBuf {
        let name = git_folder.file_name().unwrap_or_default().to_string_lossy();
        self.store.join("indexes").join(format!("of-{name}"))
    }

    pub(super) fn open_store(&self) -> Result<InUse> {
        let failed = failed(&self.store);
        // Its parent is not made: the project may have been renamed.
        match platform::make_private_folder(&self.store) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(failed(error)),
            _ => {}
        }
        let lock = File::create(self.store.join("use.lock")).map_err(&failed)?;
        let attributes = self.store.join("info/attributes");
        let is_made = || fs::read(&attributes).is_ok_and(|it| it == NO_CONVERSIONS.as_bytes());
        if !is_made() {
            let turn = File::create(self.store.join("make.lock")).map_err(&failed)?;
            turn.lock().map_err(&failed)?;
            if !is_made() {
                self.make_store()?;
                fs::write(&attributes, NO_CONVERSIONS).map_err(&failed)?;
            }
        }
        // With nobody else here, any temporary folder is from a crash.
        if lock.try_lock().is_ok() {
            let _ = fs::remove_dir_all(self.store.join("tmp"));
            lock.unlock().map_err(&failed)?;
        }
        lock.lock_shared().map_err(&failed)?;
        Ok(InUse { _lock: lock })
    }

    pub(super) fn temporary_folder(&self, _store: &InUse) -> Result<TempDir> {
        let all = self.store.join("tmp");
        let _ = fs::create_dir(&all);
        tempfile::tempdir_in(&all).map_err(failed(&all))
    }

    fn make_store(&self) -> Result<()> {
        // An attempt that was killed may have left them.
        for lock in ["config.lock", "HEAD.lock"] {
            let _ = fs::remove_file(self.store.join(lock));
        }
        let (mut making, mut borrowed) =
            (self.in_store("init").args(["-q", "--template="]), "../objects\n".to_owned());
        if self.git_folder.is_some() {
            let format = self.git("rev-parse").args(["--show-object-format"]).line()?;
            making = making.args([format!("--object-format={format}")]);
            borrowed += "../../objects\n";
        }
        making.variable("GIT_DEFAULT_REF_FORMAT", "files").bytes()?;
        let alternates = self.all_objects().join("info");
        [&alternates, &self.store.join("info")]
            .iter()
            .try_for_each(fs::create_dir_all)
            .and_then(|()| fs::write(alternates.join("alternates"), borrowed))
            .and_then(|()| fs::write(self.store.join("cleared"), ""))
            .map_err(failed(&self.store))
    }

    fn clear_out(&self) -> Result<()> {
        let (stamp, lock) = (self.store.join("cleared"), File::create(self.store.join("use.lock")));
        let age =
            stamp.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|it| it > CLEARING_INTERVAL)
            && lock.as_ref().is_ok_and(|it| it.try_lock().is_ok())
        {
            // They would name objects that are about to go.
            let _ = fs::remove_dir_all(self.store.join("indexes"));
            self.in_store("prune").args(["--expire=2.weeks.ago"]).bytes()?;
            fs::write(&stamp, "").map_err(failed(&stamp))?;
        }
        Ok(())
    }
}
