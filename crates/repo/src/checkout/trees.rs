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
pub(super) struct Entry {
    pub(super) mode: u32,
    pub(super) object: String,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    /// From the top of the checkout.
    pub path: RepoPath,
    pub(super) before: Option<Entry>,
    pub(super) after: Option<Entry>,
}

impl Entry {
    /// `None` also for the zeros by which git says that there is nothing.
    pub(super) fn parse(mode: &str, object: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8).ok().filter(|it| *it != 0)?;
        Some(Self { mode, object: object.to_owned() })
    }

    pub(super) fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// For `git update-index -z --index-info`.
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

    /// Before and after. That of a file that is not there is empty.
    pub fn objects(&self) -> [&str; 2] {
        [&self.before, &self.after].map(|it| it.as_ref().map_or("", |it| it.object.as_str()))
    }

    /// Only its commit is known, and no step changes that.
    pub fn is_submodule(&self) -> bool {
        self.before.iter().chain(&self.after).any(Entry::is_submodule)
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
        let raw = self.in_both("diff-tree").args(["-r", "-z", "--no-renames", from, to]).bytes()?;
        let fields: Vec<&[u8]> = fields(&raw).collect();
        let change = |[record, path]: &[&[u8]; 2]| {
            let words: Vec<&str> =
                str::from_utf8(record).ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, ..] = words[..] else { return None };
            let (before, after) = (Entry::parse(old_mode, old), Entry::parse(new_mode, new));
            Some(FileChange { path: RepoPath::from_bytes(path), before, after })
        };
        Ok(fields.as_chunks().0.iter().filter_map(change).collect())
    }

    /// A unified diff between two snapshots.
    pub fn patch(&self, from: &str, to: &str) -> Result<String> {
        let options = ["-p", "--no-color", "--no-ext-diff", "--no-textconv", from, to];
        Ok(String::from_utf8_lossy(&self.in_both("diff-tree").args(options).bytes()?).into_owned())
    }

    /// What each file held before and after. A submodule holds nothing.
    pub fn contents(&self, changes: &[FileChange]) -> Result<Vec<[Content; 2]>> {
        let sides = changes.iter().flat_map(|it| [(&it.path, &it.before), (&it.path, &it.after)]);
        let mut contents = self.read(&sides.collect::<Vec<_>>())?.into_iter();
        Ok(std::iter::from_fn(|| Some([contents.next()?, contents.next()?])).collect())
    }

    /// The steps that make `changes`, which start from a snapshot of the files as they are now.
    pub fn plan_changes(&self, changes: &[FileChange]) -> Result<Vec<Step>> {
        let mut rewrite = Rewrite::default();
        for (change, [before, mut after]) in changes.iter().zip(self.contents(changes)?) {
            let path = self.native(&change.path);
            let (now, is_executable) = (rewrite.slot(&path)?, after.is_executable());
            match (&*now, &mut after) {
                _ if change.is_submodule() => continue,
                // No snapshot has it, since git ignores it.
                (now, after) if change.is_addition() && now.has_same_data(after) => continue,
                (now, _) if !now.has_same_data(&before) => {
                    return Err(EditError::Changed(path).into());
                }
                (Content::File { mode: own, .. }, Content::File { mode, .. }) => {
                    *mode = own.and_then(|_| with_execute(*own, is_executable));
                }
                _ => {}
            }
            *now = after;
            if change.is_removal() {
                rewrite.drop_empty_folders(self.folder(), &path);
            }
        }
        Ok(rewrite.into_steps())
    }

    /// `tree`, with the files of `changes` as those leave them.
    pub fn with_changes(&self, tree: &str, changes: &[FileChange]) -> Result<String> {
        self.with_entries(
            tree,
            changes.iter().map(|it| (it.path.clone(), it.after.clone())).collect(),
        )
    }

    /// `tree`, with these files as they are on disk, also if git ignores them.
    pub fn with_files(&self, tree: &str, paths: &[RepoPath]) -> Result<String> {
        let read = |path: &RepoPath| Ok((path.clone(), Content::file_at(&self.native(path))?));
        self.with_contents(tree, paths.iter().map(read).collect::<Result<_>>()?)
    }

    /// The snapshot `tree`, with these files in place of its own.
    pub fn with_contents(&self, tree: &str, files: Vec<(RepoPath, Content)>) -> Result<String> {
        self.with_entries(tree, self.store_contents(files)?)
    }

    pub(super) fn with_entries(
        &self,
        tree: &str,
        entries: Vec<(RepoPath, Option<Entry>)>,
    ) -> Result<String> {
        if entries.is_empty() {
            return Ok(tree.to_owned());
        }
        let store = self.open_store()?;
        let temporary = self.temporary_folder(&store)?;
        let index = temporary.path().join("index");
        self.in_store("read-tree").index(&index).args([tree]).bytes()?;
        let updating = self.in_store("update-index").index(&index).args(["-z", "--index-info"]);
        updating.input(index_records(entries, tree)).bytes()?;
        self.in_store("write-tree").index(&index).args(["--missing-ok"]).line()
    }

    pub(super) fn store_contents(
        &self,
        files: Vec<(RepoPath, Content)>,
    ) -> Result<Vec<(RepoPath, Option<Entry>)>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let store = self.open_store()?;
        let (temporary, mut names) = (self.temporary_folder(&store)?, String::new());
        for (number, (_, content)) in files.iter().enumerate() {
            let Some((_, bytes)) = as_blob(content) else { continue };
            let copy = temporary.path().join(number.to_string());
            fs::write(&copy, bytes).map_err(failed(&copy))?;
            names += &format!("{number}\n");
        }
        let mut objects = String::new();
        if !names.is_empty() {
            let hashing =
                self.in_store("hash-object").args(["-w", "--no-filters", "--stdin-paths"]);
            objects = hashing.in_folder(temporary.path()).input(names.into()).line()?;
        }
        let mut objects = objects.lines();
        let entry = |(path, content): (RepoPath, Content)| {
            let mode = as_blob(&content).map(|(mode, _)| mode);
            (path, mode.and_then(|mode| Some(Entry { mode, object: objects.next()?.to_owned() })))
        };
        Ok(files.into_iter().map(entry).collect())
    }

    pub(super) fn read(&self, files: &[(&RepoPath, &Option<Entry>)]) -> Result<Vec<Content>> {
        let blobs = files.iter().filter_map(|it| it.1.as_ref().filter(|it| !it.is_submodule()));
        let wanted: String = blobs.map(|it| format!("{}\n", it.object)).collect();
        let mut output = Vec::new();
        if !wanted.is_empty() {
            let reading = self.in_both("cat-file").args(["--batch=%(objectsize)", "--buffer"]);
            output = reading.input(wanted.into()).bytes()?;
        }
        let (mut rest, mut contents) = (output.as_slice(), Vec::new());
        for (path, entry) in files {
            let Some(Entry { mode, object }) = entry.as_ref().filter(|it| !it.is_submodule())
            else {
                contents.push(Content::Absent);
                continue;
            };
            let mut bytes =
                next_blob(&mut rest).ok_or(Error::SnapshotGone((*path).clone()))?.to_vec();
            if bytes.starts_with(LFS_POINTER) && !self.is_own(object) {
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

/// The mode and the bytes that git stores for it.
pub(super) fn as_blob(content: &Content) -> Option<(u32, &[u8])> {
    match content {
        Content::File { bytes, .. } => {
            Some((if content.is_executable() { EXECUTABLE } else { FILE }, bytes))
        }
        Content::Link(leads_to) => Some((LINK, leads_to.as_os_str().as_encoded_bytes())),
        Content::Absent | Content::Folder => None,
    }
}

/// Removals come first, so that a file and a folder can change places. Git wants an id with each,
/// and any will do.
pub(super) fn index_records(mut entries: Vec<(RepoPath, Option<Entry>)>, any_id: &str) -> Vec<u8> {
    let nothing = Entry { mode: 0, object: any_id.to_owned() };
    entries.sort_by_key(|(_, entry)| entry.is_some());
    entries
        .iter()
        .flat_map(|(path, entry)| entry.as_ref().unwrap_or(&nothing).record(path))
        .collect()
}

/// `output` has a line with the size before each object, and a line end after it.
fn next_blob<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = output.split_at(memchr::memchr(b'\n', output)?);
    let (bytes, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    *output = rest.get(1..)?;
    Some(bytes)
}
