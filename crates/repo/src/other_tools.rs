//! Folders that other tools keep inside a project, and that git may not have been told to ignore.

use std::{collections::HashMap, ffi::OsStr, path::Path};

use crate::{RepoPath, SkipReason, Skipped, common_git_folder, git_folder};

/// These hold whole histories, the addresses of remotes, and hooks that their tool runs.
const STORES: [&str; 8] = [".git", ".jj", ".hg", ".svn", ".bzr", ".sl", ".pijul", "_darcs"];
const PACKAGES: [&str; 6] =
    ["node_modules", "bower_components", "site-packages", "__pycache__", ".terraform", ".direnv"];
/// What Python puts in a virtual environment, in lower case.
const ENVIRONMENT: [&str; 12] = [
    "pyvenv.cfg",
    "bin",
    "scripts",
    "lib",
    "lib64",
    "include",
    "share",
    "etc",
    "man",
    ".gitignore",
    ".lock",
    "cachedir.tag",
];

/// Whether `name` is that of a version control system's own folder, in any spelling that some file
/// system accepts for it.
pub(crate) fn is_store(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    STORES.iter().chain(&["git~1"]).any(|store| name.eq_ignore_ascii_case(store))
}

/// Whether `path` is in git's folder for `root`, where `.git` only points to that, as to `.bare`.
pub(crate) fn is_in_git_folder(root: &Path, path: &Path) -> bool {
    let is_git = |folder: &Path| !root.starts_with(folder) && path.starts_with(folder);
    git_folder(root).is_some_and(|folder| is_git(&common_git_folder(&folder)))
}

/// Says why a folder with these entries is left out, if it is another tool's. With tracked files it
/// is the project's own, unless it is nothing but a virtual environment.
pub(crate) fn reason_to_skip<'a>(
    folder: &RepoPath,
    entries: impl Iterator<Item = &'a OsStr> + Clone,
    has_tracked_files: bool,
) -> Option<Skipped> {
    let has = |name: &str| entries.clone().any(|entry| entry == name);
    let is_only_environment = || {
        let is_usual = |entry: &OsStr| ENVIRONMENT.iter().any(|it| entry.eq_ignore_ascii_case(it));
        entries.clone().all(is_usual) && (has("lib") || has("Lib"))
    };
    let what = if has("pyvenv.cfg") && (!has_tracked_files || is_only_environment()) {
        "a virtual environment"
    } else if has_tracked_files {
        return None;
    } else if has("HEAD") && has("objects") && has("refs") {
        "a git repository's store"
    } else if has("conda-meta") {
        "a conda environment"
    } else if PACKAGES.contains(&folder.name()) || has("CACHEDIR.TAG") {
        "installed packages or a cache"
    } else {
        return None;
    };
    Some(Skipped::because(folder, SkipReason::Generated, what))
}

/// Takes the files in other tools' folders out of `untracked`, and returns those folders.
pub(crate) fn remove_from(
    untracked: &mut Vec<RepoPath>,
    root: &Path,
    has_tracked_files: impl Fn(&RepoPath) -> bool,
) -> Vec<Skipped> {
    let judge = |folder: &RepoPath| {
        let entries = root.join(folder.to_native()).read_dir().into_iter().flatten().flatten();
        let names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        let reason =
            |has_tracked| reason_to_skip(folder, names.iter().map(|it| &**it), has_tracked);
        // Most folders are nobody else's, so git need not be asked about them.
        reason(false).and_then(|_| reason(has_tracked_files(folder)))
    };
    let mut verdicts: HashMap<RepoPath, Option<Skipped>> = HashMap::new();
    untracked.retain(|path| {
        let bytes = path.as_bytes();
        let mut folders =
            memchr::memchr_iter(b'/', bytes).map(|end| RepoPath::from_bytes(&bytes[..end]));
        folders.all(|folder| {
            !is_store(folder.name().as_ref())
                && verdicts.entry(folder).or_insert_with_key(judge).is_none()
        })
    });
    let mut skipped: Vec<Skipped> = verdicts.into_values().flatten().collect();
    skipped.sort_by(|a, b| a.path.cmp(&b.path));
    skipped
}
