//! Between snapshots and the user's commits. Only here do files go through git's filters.

use std::{collections::HashSet, fs, io, path::Path};

use super::{
    Checkout, FileChange, failed, fields,
    trees::{Entry, as_blob, index_records},
};
use crate::{Content, OnConflict, RepoPath, Result, merge_contents, relocated};

impl Checkout {
    /// A commit or a tree of the user's repository, as git would write its files here. A snapshot is
    /// given back as it is.
    pub fn as_snapshot(&self, object: &str) -> Result<String> {
        if self.is_own(object) {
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

    /// Each of `paths` in that commit or tree, as git would write it here.
    pub fn committed(&self, object: &str, paths: &[RepoPath]) -> Result<Vec<Content>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let (index, copies) = (temporary.path().join("index"), temporary.path().join("files/"));
        let git = |name| self.git_with(&["core.sparseCheckout=false"], name).index(&index);
        git("read-tree").args([object]).bytes()?;
        let listing = git("ls-files").args(["-z"]).bytes()?;
        let known: HashSet<&[u8]> = fields(&listing).collect();
        let present = paths.iter().filter(|it| known.contains(it.as_bytes()));
        git("checkout-index").args([Path::new("--prefix"), &copies]).paths(present).bytes()?;
        paths.iter().map(|it| Ok(Content::file_at(&copies.join(it.to_native()))?)).collect()
    }

    /// Writes what a commit has in `folders` of `inner` to the same places below `to`, with no filter.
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
            Some((RepoPath::from_bytes(&path[1..]), Entry::parse(mode, object)))
        };
        let files: Vec<_> = fields(&listing.bytes()?).filter_map(parse).collect();
        let _store = self.open_store()?;
        for ((path, _), content) in
            files.iter().zip(self.read(&Vec::from_iter(files.iter().map(|it| (&it.0, &it.1))))?)
        {
            let path = relocated(&path.to_native(), inner, to);
            // A crafted tree can have `..` in a path.
            if let (Content::File { bytes, .. }, false) =
                (content, path.iter().any(|it| it == ".."))
            {
                path.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| fs::write(&path, bytes))
                    .map_err(failed(&path))?;
            }
        }
        Ok(())
    }

    /// What is left of a file that git stores and writes again, as `git stash` has it do.
    pub fn through_filters(&self, path: &RepoPath, content: &Content) -> Result<Content> {
        let Content::File { bytes, mode } = content else { return Ok(content.clone()) };
        let stored = self.add_blob(path, (0o100644, bytes))?;
        Ok(Content::File { bytes: self.checked_out(path, &stored.object)?, mode: *mode })
    }

    /// An object of the user's repository, as git would write it at `path`.
    pub(super) fn checked_out(&self, path: &RepoPath, object: &str) -> Result<Vec<u8>> {
        let reading = self.git("cat-file").args(["--filters", "--path"]).args([path.to_native()]);
        reading.args([object]).bytes()
    }

    /// For a worktree of Cairn's own: commits what changed between two snapshots, and gives the new
    /// tip. The user's uncommitted work stays out, and so does a change that builds on it.
    pub fn commit_changes(&self, from: &str, to: &str, message: &str) -> Result<String> {
        let head = self.resolve("HEAD")?;
        let (tree, _) = self.head_with_changes(from, to)?;
        if self.changes(&head, &tree)?.is_empty() {
            return Ok(head);
        }
        let commit = self.commit(&tree, Some(&head), message)?;
        self.git("reset").args(["-q", &commit]).bytes().map(|_| commit)
    }

    /// A tree in the user's repository: `HEAD`, with what changed from one snapshot to another,
    /// which is of the files as they are now. Also gives the changed files that it does not
    /// have byte for byte.
    pub fn head_with_changes(&self, from: &str, to: &str) -> Result<(String, Vec<RepoPath>)> {
        let head = self.resolve("HEAD")?;
        let mut changes = self.changes(from, to)?;
        changes.retain(|it| !it.is_submodule());
        let paths: Vec<RepoPath> = changes.iter().map(|it| it.path.clone()).collect();
        let present: Vec<RepoPath> =
            changes.iter().filter(|it| !it.is_removal()).map(|it| it.path.clone()).collect();
        let (committed, ignored) = (self.committed(&head, &paths)?, self.ignored_among(&present)?);
        let (mut entries, mut as_on_disk) = (Vec::new(), Vec::new());
        for ((path, [before, after]), ours) in
            paths.into_iter().zip(self.contents(&changes)?).zip(committed)
        {
            let merged = merge_contents(&before, &ours, &after, OnConflict::KeepOurs);
            match as_blob(&merged.content) {
                _ if merged.has_conflict || ignored.contains(&path) => {}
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

    /// The tree of `commit`, with these entries and these files from disk in place of its own.
    pub(super) fn tree_with(
        &self,
        commit: &str,
        entries: Vec<(RepoPath, Option<Entry>)>,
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

    /// What is staged, as a commit on no branch.
    pub fn staged_commit(&self) -> Result<String> {
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        match self.copy_users_index(&index) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(failed(&index)(error));
            }
            _ => {}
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
        // With this start, no name is read as a pattern's magic.
        let input = paths.iter().flat_map(|it| [b"./", it.as_bytes(), b"\0"].concat()).collect();
        let listing = self.git("check-ignore").args(["-z", "--stdin"]).input(input).answer()?;
        Ok(fields(&listing).filter_map(|it| it.get(2..)).map(RepoPath::from_bytes).collect())
    }

    /// A commit on no branch.
    fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        let mut git = self.git("commit-tree").args([tree, "--no-gpg-sign", "-m", message]);
        for role in ["AUTHOR", "COMMITTER"] {
            git = git.variable(&format!("GIT_{role}_NAME"), "Cairn");
            git = git.variable(&format!("GIT_{role}_EMAIL"), "cairn@localhost");
        }
        git.args(parent.iter().flat_map(|parent| ["-p", parent])).line()
    }

    /// Through the filters for `path`, as `git add` would store it.
    pub(super) fn add_blob(&self, path: &RepoPath, (mode, bytes): (u32, &[u8])) -> Result<Entry> {
        let mut adding = self.git("hash-object").args(["-w", "--stdin"]);
        if mode & 0o777 != 0 {
            adding = adding.args(["--path"]).args([path.to_native()]);
        }
        Ok(Entry { mode, object: adding.input(bytes.to_vec()).line()? })
    }
}
