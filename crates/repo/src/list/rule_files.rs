//! Finds the files outside a root that decide what is listed in it.

use std::{
    env,
    ffi::OsString,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use crate::{
    Result, common_git_folder, fields,
    git::process::run,
    git_folder, path_from_bytes,
    root::Root,
    tracking::{RULE_FILES, rule_files_named},
};

/// The ignore files above `folder`, and what makes one of those folders a repository.
pub(super) fn above(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().skip(1).flat_map(|above| rule_files_named(above, &RULE_FILES))
}

/// The index, the config and the excludes of the repository around `root`. Some need not exist.
pub(super) fn of_git(root: &Root) -> Result<Vec<PathBuf>> {
    let repository = root.folder().ancestors().find_map(|top| Some((top, git_folder(top)?)));
    let Some((top, own)) = repository else { return Ok(Vec::new()) };
    let home = env::home_dir().unwrap_or_default();
    let xdg = env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty());
    let xdg = xdg.map_or(home.join(".config"), PathBuf::from);
    let mut files = vec![home.join(".gitconfig"), xdg.join("git/config"), xdg.join("git/ignore")];
    files.extend(env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from));
    files.extend(["index", "HEAD", "config.worktree"].map(|name| own.join(name)));
    files.extend(["config", "info/exclude"].map(|name| common_git_folder(&own).join(name)));

    let output = run(root, &["config", "--list", "--show-origin", "-z"])?;
    for [origin, setting] in fields(&output).collect::<Vec<_>>().as_chunks().0 {
        let origin = origin.strip_prefix(b"file:").map(|path| top.join(path_from_bytes(path)));
        let (key, value) = setting.split_at(memchr::memchr(b'\n', setting).unwrap_or(0));
        let named = |base: &Path| match value.strip_prefix(b"\n~/") {
            Some(in_home) => home.join(path_from_bytes(in_home)),
            None => base.join(path_from_bytes(&value[1..])),
        };
        if key == b"core.excludesfile" {
            files.push(named(top));
        } else if key.starts_with(b"include") && key.ends_with(b".path") {
            files.push(named(origin.as_deref().and_then(Path::parent).unwrap_or(top)));
        }
        files.extend(origin);
    }
    Ok(files)
}

/// A hash of `folder`, and of the variables by which git finds its config.
pub(super) fn circumstances(folder: &Path) -> u64 {
    let is_read = |(name, _): &(OsString, OsString)| {
        let name = name.to_string_lossy();
        matches!(&*name, "HOME" | "XDG_CONFIG_HOME") || name.starts_with("GIT_")
    };
    let mut variables: Vec<_> = env::vars_os().filter(is_read).collect();
    variables.sort_unstable();
    let mut hasher = DefaultHasher::new();
    (folder, variables).hash(&mut hasher);
    hasher.finish()
}
