//! The `git` program, run so that the user's settings cannot change what it prints.

mod blame;
mod changes;
mod comparison;
mod diff;
mod files;
mod folders;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod history;
pub(crate) mod process;
mod status;

use std::{ffi::OsString, path::Path};

use crate::{Error, RepoPath, Result, Roots, root::Root};
pub use blame::BlamedLines;
pub use changes::{ChangedLines, ChangedPath, CommitChanges};
pub(crate) use comparison::find_commit;
pub use diff::{Diff, Patch};
pub(crate) use files::{GitFiles, list_files};
pub use folders::{common_git_folder, git_folder};
pub use history::Commit;
use process::run;
pub use status::{Status, StatusEntry};

/// Git's view of one root, narrowed to some paths in it or to none.
pub struct Repository<'a> {
    root: &'a Root,
    pathspecs: Vec<OsString>,
    /// The resolved paths, other than globs.
    named: Vec<RepoPath>,
}

impl Roots {
    /// Returns the repositories of the roots that `paths` lie in, or of all roots if there are no
    /// paths. A path may be a glob, or name a deleted file.
    pub fn repositories(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Repository<'_>>> {
        let named: Vec<RepoPath> =
            paths.iter().filter_map(|typed| self.resolve_entry(typed.as_ref()).ok()).collect();
        let whole = |root| Repository { root, pathspecs: Vec::new(), named: named.clone() };
        let mut repositories: Vec<Repository> = self.all.iter().map(whole).collect();
        for typed in paths.iter().map(AsRef::as_ref) {
            for (root, pathspec) in self.pathspecs(typed)? {
                if let Some(owner) =
                    repositories.iter_mut().find(|repository| repository.root.name == root.name)
                {
                    owner.pathspecs.push(pathspec);
                }
            }
        }
        repositories.retain(|repository| {
            is_in_repository(repository.root)
                && (paths.is_empty() || !repository.pathspecs.is_empty())
        });
        if repositories.is_empty() { Err(Error::NoRepository) } else { Ok(repositories) }
    }

    fn pathspecs(&self, typed: &Path) -> Result<Vec<(&Root, OsString)>> {
        let is_glob = typed.to_string_lossy().contains(['*', '?']) && self.find(typed)?.is_none();
        let pathspec = |path: &RepoPath| {
            let mut pathspec = OsString::from(if is_glob { "./" } else { ":(literal)./" });
            pathspec.push(path.to_native());
            pathspec
        };
        match self.resolve_entry(typed) {
            Ok(path) => {
                let (root, path) = self.owner(&path);
                Ok(vec![(root, pathspec(&path))])
            }
            // To git, a path that names no root can mean that path in each of them.
            Err(Error::WhichRoot { .. }) => {
                let in_root = |root| {
                    let path = self.resolve_entry(&Root::folder(root).join(typed))?;
                    Ok((root, pathspec(&self.owner(&path).1)))
                };
                self.all.iter().map(in_root).collect()
            }
            Err(error) => Err(error),
        }
    }
}

impl Repository<'_> {
    /// The root's name, which is empty if there is only one root.
    pub fn name(&self) -> &RepoPath {
        &self.root.name
    }

    /// Appends `--` and the pathspecs to `arguments`.
    fn with_pathspecs(&self, arguments: &[&str]) -> Vec<OsString> {
        let arguments = arguments.iter().chain(&["--"]).map(OsString::from);
        arguments.chain(self.pathspecs.iter().cloned()).collect()
    }
}

/// Whether the repository around `root` ignores it. Git would say that even of the top folder, where
/// `.gitignore` starts with `*` and nothing is tracked yet.
pub(crate) fn is_ignored(root: &Root) -> bool {
    git_folder(root.folder()).is_none() && run(root, &["check-ignore", "-q", "."]).is_ok()
}

pub(crate) fn is_in_repository(root: &Root) -> bool {
    root.folder().ancestors().any(|folder| folder.join(".git").exists())
}

/// A pathspec for exactly that file or folder.
fn literal(path: &RepoPath) -> OsString {
    let mut pathspec = OsString::from(":(literal)./");
    pathspec.push(path.to_native());
    pathspec
}

fn split_paths(output: &[u8]) -> Vec<Vec<u8>> {
    output.split(|byte| *byte == 0).filter_map(listed_path).collect()
}

fn listed_path(path: &[u8]) -> Option<Vec<u8>> {
    // A nested repository is listed with a slash at its end.
    let path = path.strip_suffix(b"/").unwrap_or(path);
    (!matches!(path, [] | [b'.'])).then(|| path.to_vec())
}

fn run_for_line(root: &Root, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(root, arguments)?).trim().to_owned())
}

/// The path from the top of the repository to the root, ending in a slash unless it is empty.
fn prefix(root: &Root) -> Result<Vec<u8>> {
    let mut prefix = run(root, &["rev-parse", "--show-prefix"])?;
    prefix.pop();
    Ok(prefix)
}
