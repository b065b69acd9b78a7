//! Converts between snapshots and the user's commits. Only here do files go through git's filters.

use std::{collections::HashSet, fs, io, path::Path};

use super::{
    Checkout, FileChange, failed, fields,
    trees::{TreeEntry, as_blob, index_records},
};
use crate::{Content, OnConflict, RepoPath, Result, merge_contents, rebase_path};

impl Checkout {
    /// Makes a snapshot of a commit or a tree of the user's repository, with its files as git would
    /// check them out here. If `object` is already a snapshot, it is returned.
    pub fn as_snapshot(&self, object: &str) -> Result<String> {
        if self.is_in_store(object) {
            return Ok(object.to_owned());
        }
        let now = self.snapshot()?.tree;
        let (submodules, files): (Vec<_>, Vec<_>) =
            self.changes(&now, object)?.into_iter().partition(FileChange::is_submodule);
        let paths: Vec<RepoPath> = files.into_iter().map(|it| it.path).collect();
        let contents = self.committed(object, &paths)?;
        self.with_contents(
            &self.with_changes(&now, &submodules)?,
            paths.into_iter().zip(contents).collect(),
        )
    }

    /// Reads each of `paths` from a commit or a tree, as git would check it out here.
    pub fn committed(&self, object: &str, paths: &[RepoPath]) -> Result<Vec<Content>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        let copies = temporary.path().join("files/");
        let git = |name| self.git_with(&["core.sparseCheckout=false"], name).index(&index);
        git("read-tree").args([object]).bytes()?;
        let listing = git("ls-files").args(["-z"]).bytes()?;
        let known: HashSet<&[u8]> = fields(&listing).collect();
        let present = paths.iter().filter(|it| known.contains(it.as_bytes()));
        git("checkout-index").args([Path::new("--prefix"), &copies]).paths(present).bytes()?;
        paths.iter().map(|it| Ok(Content::file_at(&copies.join(it.to_native()))?)).collect()
    }

    /// Copies the `folders` below `inner` from a commit to the same paths below `to`, without
    /// filters.
    pub fn copy_out(&self, commit: &str, inner: &Path, folders: &[&str], to: &Path) -> Result<()> {
        let listing = self
            .git("ls-tree")
            .args(["-rz", commit, "--"])
            .args(folders.iter().map(|it| inner.join(it)));
        let parse = |record: &[u8]| {
            let (head, path) = record.split_at(memchr::memchr(b'\t', record)?);
            let [mode, "blob", object] =
                str::from_utf8(head).ok()?.split(' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some((RepoPath::from_bytes(&path[1..]), TreeEntry::parse(mode, object)))
        };
        let files: Vec<_> = fields(&listing.bytes()?).filter_map(parse).collect();
        let _store = self.open_store()?;
        let entries: Vec<_> = files.iter().map(|(path, entry)| (path, entry)).collect();
        for ((path, _), content) in files.iter().zip(self.read(&entries)?) {
            let Content::File { bytes, .. } = content else { continue };
            let path = rebase_path(&path.to_native(), inner, to);
            // A crafted tree can have `..` in a path.
            if path.iter().any(|part| part == "..") {
                continue;
            }
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder).map_err(failed(&path))?;
            }
            fs::write(&path, bytes).map_err(failed(&path))?;
        }
        Ok(())
    }

    /// Returns `content` as it is after git has stored it and checked it out again, as `git stash`
    /// does.
    pub fn through_filters(&self, path: &RepoPath, content: &Content) -> Result<Content> {
        let Content::File { bytes, mode } = content else { return Ok(content.clone()) };
        let stored = self.add_blob(path, (0o100644, bytes))?;
        Ok(Content::File { bytes: self.checked_out(path, &stored.object)?, mode: *mode })
    }

    /// Reads an object of the user's repository, as git would check it out at `path`.
    pub(super) fn checked_out(&self, path: &RepoPath, object: &str) -> Result<Vec<u8>> {
        let command = self.git("cat-file").args(["--filters", "--path"]).args([path.to_native()]);
        command.args([object]).bytes()
    }

    /// Commits what changed between two snapshots of one of Cairn's worktrees, and returns the new
    /// tip. The user's uncommitted work stays out, and so does a change that builds on it.
    pub fn commit_changes(&self, from: &str, to: &str, message: &str) -> Result<String> {
        let head = self.resolve("HEAD")?;
        let (tree, _) = self.head_with_changes(from, to)?;
        if self.changes(&head, &tree)?.is_empty() {
            return Ok(head);
        }
        let commit = self.commit(&tree, Some(&head), message)?;
        self.git("reset").args(["-q", &commit]).bytes()?;
        Ok(commit)
    }

    /// Writes a tree to the user's repository: `HEAD` with the changes between two snapshots, where
    /// `to` matches the files on disk. Also returns the changed files whose bytes differ in that
    /// tree.
    pub fn head_with_changes(&self, from: &str, to: &str) -> Result<(String, Vec<RepoPath>)> {
        let head = self.resolve("HEAD")?;
        let mut changes = self.changes(from, to)?;
        changes.retain(|it| !it.is_submodule());
        let paths: Vec<RepoPath> = changes.iter().map(|it| it.path.clone()).collect();
        let present: Vec<RepoPath> =
            changes.iter().filter(|it| !it.is_removal()).map(|it| it.path.clone()).collect();
        let committed = self.committed(&head, &paths)?;
        let ignored = self.ignored_among(&present)?;
        let mut entries = Vec::new();
        let mut as_on_disk = Vec::new();
        for ((path, [before, after]), ours) in
            paths.into_iter().zip(self.contents(&changes)?).zip(committed)
        {
            let merged = merge_contents(&before, &ours, &after, OnConflict::KeepOurs);
            if merged.has_conflict || ignored.contains(&path) {
                continue;
            }
            match as_blob(&merged.content) {
                None => entries.push((path, None)),
                Some(_) if merged.content.has_same_data(&after) => as_on_disk.push(path),
                Some(blob) => entries.push((path.clone(), Some(self.add_blob(&path, blob)?))),
            }
        }
        let tree = self.tree_with(&head, entries, &as_on_disk)?;
        let present: HashSet<RepoPath> = present.into_iter().collect();
        let differing = self.changes(&tree, to)?.into_iter().map(|it| it.path);
        Ok((tree, differing.filter(|it| present.contains(it)).collect()))
    }

    /// Writes the tree of `commit` with some files replaced: by `entries`, or by what is on disk.
    pub(super) fn tree_with(
        &self,
        commit: &str,
        entries: Vec<(RepoPath, Option<TreeEntry>)>,
        as_on_disk: &[RepoPath],
    ) -> Result<String> {
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        let git = |name| self.git_with(&["core.sparseCheckout=false"], name).index(&index);
        git("read-tree").args([commit]).bytes()?;
        let records = index_records(entries, commit);
        git("update-index").args(["-z", "--index-info"]).input(records).bytes()?;
        git("update-index").args(["--add", "--replace"]).paths(as_on_disk).bytes()?;
        git("write-tree").line()
    }

    /// Commits the staged changes, on no branch.
    pub fn staged_commit(&self) -> Result<String> {
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        if let Err(error) = self.copy_users_index(&index)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(failed(&index)(error));
        }
        let tree = self.git("write-tree").index(&index).line()?;
        self.commit(&tree, self.resolve("HEAD").ok().as_deref(), "Staged work")
    }

    /// `HEAD`, or a commit with no files where there is none yet.
    pub fn head_or_empty_commit(&self) -> Result<String> {
        self.resolve("HEAD").or_else(|_| self.commit(&self.git("mktree").line()?, None, "Start"))
    }

    /// The untracked files among `paths` that git ignores.
    pub fn ignored_among(&self, paths: &[RepoPath]) -> Result<HashSet<RepoPath>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // The `./` keeps git from reading a name as pathspec magic.
        let input = paths.iter().flat_map(|it| [b"./", it.as_bytes(), b"\0"].concat()).collect();
        let listing =
            self.git("check-ignore").args(["-z", "--stdin"]).input(input).bytes_or_no_match()?;
        Ok(fields(&listing).filter_map(|it| it.get(2..)).map(RepoPath::from_bytes).collect())
    }

    /// Creates a commit on no branch.
    pub(super) fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        // On standard input, the message may be longer than a command line.
        let git = self.git("commit-tree").args([tree, "--no-gpg-sign"]);
        let mut git = git.input(format!("{message}\n").into());
        for role in ["AUTHOR", "COMMITTER"] {
            git = git.env(&format!("GIT_{role}_NAME"), "Cairn");
            git = git.env(&format!("GIT_{role}_EMAIL"), "cairn@localhost");
        }
        git.args(parent.iter().flat_map(|parent| ["-p", parent])).line()
    }

    /// Stores a blob through the filters for `path`, as `git add` would.
    pub(super) fn add_blob(
        &self,
        path: &RepoPath,
        (mode, bytes): (u32, &[u8]),
    ) -> Result<TreeEntry> {
        let mut command = self.git("hash-object").args(["-w", "--stdin"]);
        if mode & 0o777 != 0 {
            command = command.args(["--path"]).args([path.to_native()]);
        }
        Ok(TreeEntry { mode, object: command.input(bytes.to_vec()).line()? })
    }
}
