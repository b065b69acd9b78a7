//! Which repository a session's folder stands for.

use std::path::{Path, PathBuf};

use cairn_operation::{Error, Result, folders::top_of};
use cairn_sessions::Session;

/// How far down a folder outside git is searched for repositories.
const DEPTH: usize = 2;

/// Returns the folder to make the session's worktree from: its own, or else a repository inside it.
pub(crate) fn repository_of(session: &Session, named: Option<&str>) -> Result<Option<PathBuf>> {
    let home = &session.home;
    let all = top_of(home).map_or_else(|| repositories_in(home, DEPTH), |top| vec![top.to_owned()]);
    let name_of = |it: &PathBuf| {
        let inner = it.strip_prefix(home).ok().filter(|it| *it != Path::new(""));
        inner.or(it.file_name().map(Path::new)).unwrap_or(it).to_string_lossy().replace('\\', "/")
    };
    let is_wanted =
        |it: &&PathBuf| named.is_none_or(|name| name_of(it) == name || home.join(name) == **it);
    match all.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [] if all.is_empty() => Ok(None),
        [top] if home.starts_with(top) => Ok(Some(session.folder.clone())),
        [inner] => Ok(Some(inner.clone())),
        _ => Err(Error::bad_call(format!(
            "name one of the repositories in {} as `repository`: {}",
            home.display(),
            all.iter().map(name_of).collect::<Vec<_>>().join(", ")
        ))),
    }
}

fn repositories_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let is_plain = |it: &std::fs::DirEntry| {
        it.file_type().is_ok_and(|it| it.is_dir())
            && !it.file_name().to_string_lossy().starts_with('.')
    };
    let within = |inner: PathBuf| match inner.join(".git").exists() {
        true => vec![inner],
        false if depth > 1 => repositories_in(&inner, depth - 1),
        false => Vec::new(),
    };
    let mut found: Vec<PathBuf> =
        entries.filter(is_plain).flat_map(|it| within(it.path())).collect();
    found.sort();
    found
}
