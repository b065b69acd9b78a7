//! Takes from a command's copy of the git folder what that command may change.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use cairn_repo::rebase_path;
use regex::Regex;

use super::{GitCopy, files_below};
use crate::{
    Denial,
    git::{Repository, entries_in, git, output_of, submodules},
    pattern,
};

/// The new contents by the real file's path. `None` means that the command removed the file.
type Changes = BTreeMap<PathBuf, Option<Vec<u8>>>;

impl GitCopy {
    /// Call this when all of the command's processes have ended. Returns what was not kept.
    pub(crate) fn write_back(self) -> io::Result<Vec<Denial>> {
        let Repository { own, common, .. } = &self.repository;
        let present =
            files_below(&self.folder).into_iter().map(|it| rebase_path(&it, &self.folder, common));
        let (objects, present): (BTreeSet<_>, _) =
            present.partition(|it| it.starts_with(common.join("objects")));
        let branches = common.join("refs/heads");
        let mut changes = Changes::new();
        let mut denials = Vec::new();
        for real in present.iter().chain(self.copied.keys()).collect::<BTreeSet<_>>() {
            let may_change = self.is_state(real) || self.branch.contains(real);
            let other_branch = if may_change { None } else { real.strip_prefix(&branches).ok() };
            if !may_change && other_branch.is_none() {
                continue;
            }
            let bytes = if present.contains(real) {
                Some(fs::read(self.path_in_copy(real))?)
            } else {
                None
            };
            match other_branch {
                _ if bytes.as_ref() == self.copied.get(real) => {}
                Some(name) => denials.push(Denial::Branch(name.display().to_string())),
                None => drop(changes.insert(real.clone(), bytes)),
            }
        }
        let has_committed = changes.contains_key(&own.join("logs/HEAD"));
        if !self.may_write {
            if has_committed {
                denials.push(Denial::Discarded(vec![own.clone()]));
            }
            return Ok(denials);
        }
        for object in &objects {
            self.move_object(object)?;
        }
        self.drop_unsafe_changes(&mut changes);
        let has_moved = |real: &PathBuf| fs::read(real).ok().as_ref() != self.copied.get(real);
        let branch_has_moved = self.branch.iter().take(1).chain([&own.join("HEAD")]).any(has_moved);
        match self.reconcile_index(&mut changes)? {
            Some(why) => denials.push(Denial::Git(why)),
            None if branch_has_moved => {
                if has_committed {
                    denials.push(Denial::Git("the branch moved while it ran"));
                }
            }
            None => {
                for (real, bytes) in &changes {
                    self.replace(real, bytes.as_deref())?;
                }
            }
        }
        Ok(denials)
    }

    /// Removes the changes that would break the repository, or run code outside the sandbox.
    fn drop_unsafe_changes(&self, changes: &mut Changes) {
        static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9a-f]{40}|[0-9a-f]{64})\n$"));
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(exec|x)\s.*\n?"));
        let Repository { top, own, .. } = &self.repository;
        let head = own.join("HEAD");
        let exists = |name: &str| {
            output_of(git(top).args(["show-ref", "--verify", "--", name.trim()])).is_some()
        };
        for file in self.branch.iter().take(1).chain([&head]) {
            let Some(bytes) = changes.get(file) else { continue };
            let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
            if !ID.is_match(&text)
                && !text.strip_prefix("ref: ").is_some_and(|it| *file == head && exists(it))
            {
                changes.remove(file);
                changes.remove(&own.join("logs/HEAD"));
            }
        }
        if let Some(Some(steps)) = changes.get_mut(&own.join("rebase-merge/git-rebase-todo")) {
            *steps =
                COMMAND.replace_all(&String::from_utf8_lossy(steps), "").into_owned().into_bytes();
        }
    }

    /// Decides whether to keep the command's index. If it returns a reason, no change can be kept.
    fn reconcile_index(&self, changes: &mut Changes) -> io::Result<Option<&'static str>> {
        let top = &self.repository.top;
        let real = self.repository.own.join("index");
        let own = self.path_in_copy(&real);
        let before = self.copied.get(&real);
        // Git runs itself in each submodule, with the settings that it finds there.
        let is_known = |now: BTreeSet<_>| {
            now.is_empty() || submodules(top, &real).is_some_and(|it| now.is_subset(&it))
        };
        match changes.get(&real) {
            None => return Ok(None),
            Some(Some(_)) if submodules(top, &own).is_some_and(is_known) => {}
            Some(_) => return Ok(Some("it added a repository to the index, or damaged that")),
        }
        // Even `git status` writes an index, so only the entries tell who has staged something.
        if let Some(before) = before.filter(|it| fs::read(&real).ok().as_ref() != Some(it)) {
            let first = self.folder.with_file_name("first-index");
            fs_err::write(&first, before)?;
            let [first, own, users] = [&first, &own, &real].map(|it| entries_in(top, it));
            if own == first {
                changes.remove(&real);
                return Ok(None);
            } else if users != first {
                return Ok(Some("the user staged something while it ran"));
            }
        }
        if !self.skipped.is_empty() {
            self.mark_skipped("--no-skip-worktree");
            changes.insert(real, Some(fs_err::read(own)?));
        }
        Ok(None)
    }

    fn move_object(&self, real: &Path) -> io::Result<()> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(pack|idx|promisor))$",
            )
        });
        let name = real.strip_prefix(&self.repository.common).unwrap_or(real).to_string_lossy();
        if !NAME.is_match(&name) || real.exists() {
            return Ok(());
        }
        let Some(folder) = real.parent() else { return Ok(()) };
        fs_err::create_dir_all(folder)?;
        // The copy may be on another file system, and git must not see half an object.
        fs::rename(self.path_in_copy(real), real).or_else(|_| {
            let staged = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(folder)?;
            fs_err::copy(self.path_in_copy(real), &staged)?;
            Ok(staged.into_temp_path().persist(real)?)
        })
    }

    /// Writes or removes a real file. A write goes through a `.lock` file, as git's own do.
    fn replace(&self, real: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
        let Some(bytes) = bytes else {
            let _ = fs::remove_file(real);
            // Git takes an empty folder for a rebase that is under way.
            if let Some(folder) = real.parent() {
                let _ = fs::remove_dir(folder);
            }
            return Ok(());
        };
        if let Some(folder) = real.parent() {
            fs_err::create_dir_all(folder)?;
        }
        let lock = real.with_added_extension("lock");
        let mut file = take_lock(&lock)?;
        let time = fs::metadata(self.path_in_copy(real)).and_then(|it| it.modified());
        let written = file.write_all(bytes).and_then(|()| file.file().set_modified(time?));
        written
            .and_then(|()| fs_err::rename(&lock, real))
            .inspect_err(|_| drop(fs::remove_file(&lock)))
    }
}

/// The user's git may hold the lock for a moment.
fn take_lock(lock: &Path) -> io::Result<fs_err::File> {
    for _ in 0..100 {
        match fs_err::File::create_new(lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            outcome => return outcome,
        }
    }
    fs_err::File::create_new(lock)
}
