//! The files that git lists in a root, with those of its checked-out submodules.

use std::ffi::OsString;

use rayon::prelude::*;

use super::{is_ignored, is_in_repository, listed_path, literal, run};
use crate::{RepoPath, Result, root::Root};

/// Each list is sorted.
#[derive(Default)]
pub(crate) struct GitFiles {
    /// The tracked files, and the others that are not ignored.
    pub(crate) all: Vec<Vec<u8>>,
    pub(crate) untracked: Vec<Vec<u8>>,
    /// The tracked files that a sparse checkout may leave off the disk.
    pub(crate) sparse: Vec<Vec<u8>>,
    /// The submodules whose files are among `all`, and theirs.
    pub(crate) submodules: Vec<Vec<u8>>,
}

/// Returns `None` outside a repository, or in a folder that it ignores. With `only`, what is outside
/// that folder may be left out.
pub(crate) fn list_files(root: &Root, only: Option<&RepoPath>) -> Result<Option<GitFiles>> {
    if !is_in_repository(root) {
        return Ok(None);
    }
    let submodules = submodules(root)?;
    let mut arguments =
        Vec::from(["ls-files", "-z", "-cot", "--exclude-standard", "--"].map(OsString::from));
    if let Some(folder) = only.filter(|_| submodules.is_empty()) {
        arguments.push(literal(folder));
    }
    let mut files = GitFiles::default();
    for record in run(root, &arguments)?.split(|byte| *byte == 0) {
        // Each path comes after a letter for its state, and a space.
        let [tag, _, path @ ..] = record else { continue };
        match tag {
            b'?' => files.untracked.extend(listed_path(path)),
            b'S' => files.sparse.extend(listed_path(path)),
            _ => {}
        }
        files.all.extend(listed_path(path));
    }
    if files.all.is_empty() && is_ignored(root) {
        return Ok(None);
    }
    // A submodule that git refuses to read stays one entry, and is reported as left out.
    let list = |(path, inner): (RepoPath, Root)| Some((path, list_files(&inner, None).ok()??));
    for (path, inner) in submodules.into_par_iter().filter_map(list).collect::<Vec<_>>() {
        let inside =
            |paths: Vec<Vec<u8>>| paths.into_iter().map(|it| [path.as_bytes(), b"/", &it].concat());
        files.all.retain(|it| it != path.as_bytes());
        files.all.extend(inside(inner.all));
        files.untracked.extend(inside(inner.untracked));
        files.sparse.extend(inside(inner.sparse));
        files.submodules.push(path.as_bytes().to_vec());
        files.submodules.extend(inside(inner.submodules));
    }
    for paths in [&mut files.all, &mut files.untracked, &mut files.sparse, &mut files.submodules] {
        paths.sort_unstable();
        // A file in conflict is listed once for each side.
        paths.dedup();
    }
    Ok(Some(files))
}

/// The checked-out submodules in `root`, each with its path there.
pub(super) fn submodules(root: &Root) -> Result<Vec<(RepoPath, Root)>> {
    let top = root.folder().ancestors().find(|folder| folder.join(".git").exists());
    if !top.is_some_and(|top| top.join(".gitmodules").is_file()) {
        return Ok(Vec::new());
    }
    let mut found: Vec<(RepoPath, Root)> = Vec::new();
    for record in run(root, &["ls-files", "-z", "--stage"])?.split(|byte| *byte == 0) {
        if record.starts_with(b"160000 ")
            && let Some(tab) = memchr::memchr(b'\t', record)
            && let Some(path) = listed_path(&record[tab + 1..]).map(|it| RepoPath::from_bytes(&it))
        {
            found.extend(root.submodule(&path).map(|inner| (path, inner)));
        }
    }
    found.dedup_by(|a, b| a.0 == b.0);
    Ok(found)
}
