//! Comparing snapshots, reading files from them, and making one from another.

use std::fs;

use super::{Checkout, failed, fields};
use crate::{
    Content, EditError, Error, RepoPath, Result, Rewrite, Step, edit::with_execute, path_from_bytes,
};

const FILE: u32 = 0o100_644;
const EXECUTABLE: u32 = 0o100_755;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// What a tree has at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TreeEntry {
    pub(super) mode: u32,
    pub(super) object: String,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    /// The path is relative to the top of the working tree.
    pub path: RepoPath,
    pub(super) before: Option<TreeEntry>,
    pub(super) after: Option<TreeEntry>,
}

impl TreeEntry {
    /// Returns `None` for a bad mode, and for the zeros that git prints for a missing entry.
    pub(super) fn parse(mode: &str, object: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|it| *it != 0)?;
        Some(Self { mode, object: object.to_owned() })
    }

    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// Formats this entry for `git update-index -z --index-info`.
    pub(super) fn record(&self, path: &RepoPath) -> Vec<u8> {
        [format!("{:o} {}\t", self.mode, self.object).as_bytes(), path.as_bytes(), b"\0"].concat()
    }
}

impl FileChange {
    pub fn is_addition(&self) -> bool {
        self.before.is_none()
    }

    pub fn is_removal(&self) -> bool {
        self.after.is_none()
    }

    /// The object ids before and after the change. The id of a missing file is empty.
    pub fn objects(&self) -> [&str; 2] {
        [&self.before, &self.after].map(|it| it.as_ref().map_or("", |it| it.object.as_str()))
    }

    /// Whether this changes a submodule. Only its commit is known, and no step changes that.
    pub fn is_submodule(&self) -> bool {
        self.before.iter().chain(&self.after).any(TreeEntry::is_submodule)
    }

    pub fn inverse(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }
}

impl Checkout {
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        let raw = self
            .with_all_objects("diff-tree")
            .args(["-r", "-z", "--no-renames", from, to])
            .bytes()?;
        let fields: Vec<&[u8]> = fields(&raw).collect();
        let change = |[record, path]: &[&[u8]; 2]| {
            let words: Vec<&str> =
                str::from_utf8(record).ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, ..] = words[..] else { return None };
            let (before, after) =
                (TreeEntry::parse(old_mode, old), TreeEntry::parse(new_mode, new));
            Some(FileChange { path: RepoPath::from_bytes(path), before, after })
        };
        Ok(fields.as_chunks().0.iter().filter_map(change).collect())
    }

    /// A unified diff between two snapshots.
    pub fn patch(&self, from: &str, to: &str) -> Result<String> {
        let options = ["-p", "--no-color", "--no-ext-diff", "--no-textconv", from, to];
        Ok(String::from_utf8_lossy(&self.with_all_objects("diff-tree").args(options).bytes()?)
            .into_owned())
    }

    /// What each file held before and after. A submodule holds nothing.
    pub fn contents(&self, changes: &[FileChange]) -> Result<Vec<[Content; 2]>> {
        let sides = changes.iter().flat_map(|it| [(&it.path, &it.before), (&it.path, &it.after)]);
        let mut contents = self.read(&sides.collect::<Vec<_>>())?.into_iter();
        Ok(std::iter::from_fn(|| Some([contents.next()?, contents.next()?])).collect())
    }

    /// Plans the steps that apply `changes`, which must start from a snapshot of the current files.
    pub fn plan_changes(&self, changes: &[FileChange]) -> Result<Vec<Step>> {
        let mut rewrite = Rewrite::default();
        for (change, [before, mut after]) in changes.iter().zip(self.contents(changes)?) {
            let path = self.native(&change.path);
            let now = rewrite.slot(&path)?;
            // A new file may already be there: git ignores it, so no snapshot has it.
            if change.is_submodule() || change.is_addition() && now.has_same_data(&after) {
                continue;
            }
            if !now.has_same_data(&before) {
                return Err(EditError::Changed(path).into());
            }
            let is_executable = after.is_executable();
            if let (Content::File { mode: current_mode, .. }, Content::File { mode, .. }) =
                (&*now, &mut after)
            {
                *mode = current_mode.and_then(|_| with_execute(*current_mode, is_executable));
            }
            *now = after;
            if change.is_removal() {
                rewrite.drop_empty_folders(self.folder(), &path);
            }
        }
        Ok(rewrite.into_steps())
    }

    /// Returns the snapshot `tree` with `changes` applied.
    pub fn with_changes(&self, tree: &str, changes: &[FileChange]) -> Result<String> {
        self.with_entries(
            tree,
            changes.iter().map(|it| (it.path.clone(), it.after.clone())).collect(),
        )
    }

    /// Returns the snapshot `tree` with these files as they are on disk, even if git ignores them.
    pub fn with_files(&self, tree: &str, paths: &[RepoPath]) -> Result<String> {
        let read = |path: &RepoPath| Ok((path.clone(), Content::file_at(&self.native(path))?));
        self.with_contents(tree, paths.iter().map(read).collect::<Result<_>>()?)
    }

    /// Returns the snapshot `tree` with these files in place of its own.
    pub fn with_contents(&self, tree: &str, files: Vec<(RepoPath, Content)>) -> Result<String> {
        self.with_entries(tree, self.store_contents(files)?)
    }

    pub(super) fn with_entries(
        &self,
        tree: &str,
        entries: Vec<(RepoPath, Option<TreeEntry>)>,
    ) -> Result<String> {
        if entries.is_empty() {
            return Ok(tree.to_owned());
        }
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        self.in_store("read-tree").index(&index).args([tree]).bytes()?;
        let update = self.in_store("update-index").index(&index).args(["-z", "--index-info"]);
        update.input(index_records(entries, tree)).bytes()?;
        self.in_store("write-tree").index(&index).args(["--missing-ok"]).line()
    }

    pub(super) fn store_contents(
        &self,
        files: Vec<(RepoPath, Content)>,
    ) -> Result<Vec<(RepoPath, Option<TreeEntry>)>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let mut names = String::new();
        for (number, (_, content)) in files.iter().enumerate() {
            let Some((_, bytes)) = as_blob(content) else { continue };
            let copy = temporary.path().join(number.to_string());
            fs::write(&copy, bytes).map_err(failed(&copy))?;
            names += &format!("{number}\n");
        }
        let mut objects = String::new();
        if !names.is_empty() {
            let hash = self.in_store("hash-object").args(["-w", "--no-filters", "--stdin-paths"]);
            objects = hash.in_folder(temporary.path()).input(names.into()).line()?;
        }
        let mut objects = objects.lines();
        let entry = |(path, content): (RepoPath, Content)| {
            let mode = as_blob(&content).map(|(mode, _)| mode);
            (
                path,
                mode.and_then(|mode| Some(TreeEntry { mode, object: objects.next()?.to_owned() })),
            )
        };
        Ok(files.into_iter().map(entry).collect())
    }

    pub(super) fn read(&self, files: &[(&RepoPath, &Option<TreeEntry>)]) -> Result<Vec<Content>> {
        let blobs = files.iter().filter_map(|it| it.1.as_ref().filter(|it| !it.is_submodule()));
        let wanted: String = blobs.map(|it| format!("{}\n", it.object)).collect();
        let mut output = Vec::new();
        if !wanted.is_empty() {
            let read =
                self.with_all_objects("cat-file").args(["--batch=%(objectsize)", "--buffer"]);
            output = read.input(wanted.into()).bytes()?;
        }
        let mut rest = output.as_slice();
        let mut contents = Vec::new();
        for (path, entry) in files {
            let Some(TreeEntry { mode, object }) = entry.as_ref().filter(|it| !it.is_submodule())
            else {
                contents.push(Content::Absent);
                continue;
            };
            let mut bytes =
                next_blob(&mut rest).ok_or(Error::SnapshotGone((*path).clone()))?.to_vec();
            if bytes.starts_with(LFS_POINTER) && !self.is_in_store(object) {
                bytes = self.checked_out(path, object)?;
            }
            contents.push(match *mode {
                LINK => Content::Link(path_from_bytes(&bytes)),
                mode => Content::File { bytes, mode: with_execute(None, mode == EXECUTABLE) },
            });
        }
        Ok(contents)
    }
}

/// The mode and the bytes that git stores for `content`.
pub(super) fn as_blob(content: &Content) -> Option<(u32, &[u8])> {
    match content {
        Content::File { bytes, .. } => {
            Some((if content.is_executable() { EXECUTABLE } else { FILE }, bytes))
        }
        Content::Link(leads_to) => Some((LINK, leads_to.as_os_str().as_encoded_bytes())),
        Content::Absent | Content::Folder => None,
    }
}

/// Formats entries for `git update-index -z --index-info`. Removals come first, so that a file and
/// a folder can change places. Git wants an id with each removal, and any will do.
pub(super) fn index_records(
    mut entries: Vec<(RepoPath, Option<TreeEntry>)>,
    any_id: &str,
) -> Vec<u8> {
    let nothing = TreeEntry { mode: 0, object: any_id.to_owned() };
    entries.sort_by_key(|(_, entry)| entry.is_some());
    entries
        .iter()
        .flat_map(|(path, entry)| entry.as_ref().unwrap_or(&nothing).record(path))
        .collect()
}

/// Takes the next object from the output of `git cat-file --batch`, which has a line with the size
/// before each object and a line end after it.
fn next_blob<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = output.split_at(memchr::memchr(b'\n', output)?);
    let (bytes, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    *output = rest.get(1..)?;
    Some(bytes)
}
