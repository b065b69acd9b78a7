//! The `git` program, run so that the user's settings cannot change what it prints.

mod comparison;
pub(crate) mod diff;

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::{Error, Result};

/// What `git ls-files -co --exclude-standard` gives in `folder`, sorted. `None` where git has no
/// view of it: outside a repository, or in a folder that the repository ignores.
pub(crate) fn list_files(folder: &Path) -> Result<Option<Vec<Vec<u8>>>> {
    if !is_in_repository(folder) {
        return Ok(None);
    }
    let mut paths = list(folder, &["ls-files", "-z", "-co", "--exclude-standard"])?;
    if paths.is_empty() && run(folder, &["check-ignore", "-q", "."]).is_ok() {
        return Ok(None);
    }
    paths.sort_unstable();
    // A file in conflict is listed once for each side.
    paths.dedup();
    Ok(Some(paths))
}

fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".git").exists())
}

fn list(folder: &Path, arguments: &[&str]) -> Result<Vec<Vec<u8>>> {
    let output = run(folder, arguments)?;
    // A nested repository is listed with a slash at its end.
    let paths = output.split(|byte| *byte == 0).map(|path| path.strip_suffix(b"/").unwrap_or(path));
    Ok(paths.filter(|path| !matches!(path, [] | [b'.'])).map(<[u8]>::to_vec).collect())
}

fn run_for_line(folder: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(folder, arguments)?).trim().to_owned())
}

fn run(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = command(folder, arguments).output().map_err(Error::GitMissing)?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(failure(arguments, &output.stderr))
    }
}

fn failure(arguments: &[&str], stderr: &[u8]) -> Error {
    let message = String::from_utf8_lossy(stderr).lines().next().unwrap_or_default().to_owned();
    Error::Git { command: arguments[0].to_owned(), message }
}

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // `core.fsmonitor` names a program to run, and a folder from elsewhere can bring its own config.
    command.args([
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.quotePath=false",
    ]);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).env("LC_ALL", "C");
    // Set inside a git hook, where they would point at another repository than `folder`'s.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS"] {
        command.env_remove(variable);
    }
    command
}
