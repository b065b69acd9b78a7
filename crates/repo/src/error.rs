use std::{io, path::PathBuf};

use crate::{EditError, RepoPath, Skipped, lookalikes};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("{path}: no such file or folder{}", suggestion(path, nearest))]
    NotFound { path: String, nearest: Option<RepoPath> },
    #[error(
        "{0} is shown by its cells, but git knows only the lines of its JSON; use its log instead"
    )]
    NotebookBlame(RepoPath),
    #[error("{0} is not one file")]
    NotOneFile(String),
    #[error("no file matches the pattern {0}")]
    NoMatch(String),
    #[error("{path} is outside {roots}")]
    OutsideRoots { path: String, roots: String },
    #[error("there are several roots, so {path} needs the name of one: {choices}")]
    WhichRoot { path: String, choices: String },
    #[error("a workspace may have at most {0} roots")]
    TooManyRoots(usize),
    #[error("{0} is inside git's own folder, which Cairn neither reads nor changes")]
    InsideGit(String),
    #[error("{0} is in .cairnignore, by which the user keeps it from agents")]
    Hidden(String),
    #[error("cannot read {0}")]
    Unread(Skipped),
    #[error("bad line range `{range}`: {problem}")]
    BadRange { range: String, problem: &'static str },
    #[error("{path} has {lines} line{}, so it has no line {first}", if *lines == 1 { "" } else { "s" })]
    RangePastEnd { path: RepoPath, first: u32, lines: u32 },
    #[error("bad glob `{glob}`: {problem}")]
    BadGlob { glob: String, problem: String },
    #[error("bad regular expression: {0}")]
    BadRegex(String),
    #[error("cannot compare with `{spec}`: {problem}")]
    BadComparison { spec: String, problem: &'static str },
    #[error("`{0}` is no commit here; give a branch, a tag or a commit's id")]
    BadRevision(String),
    #[error("`{0}` cannot be the name of a branch")]
    BadBranch(String),
    #[error(
        "there are over {files} untracked files or {gibibytes} GiB of them; name them in .gitignore"
    )]
    TooMuchUntracked { files: usize, gibibytes: u64 },
    #[error("the snapshot of {0} is no longer in git's folder")]
    SnapshotGone(RepoPath),
    #[error("there is no file {path} in {revision}")]
    NotInCommit { path: RepoPath, revision: String },
    #[error("git is in the middle of a {0}; finish or abort that first")]
    UnfinishedInGit(&'static str),
    #[error("cannot use that remote: {0}")]
    BadRemote(&'static str),
    #[error("cannot fetch {url}: {problem}")]
    Fetch { url: String, problem: String },
    #[error("this folder is not in a git repository")]
    NoRepository,
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error("cancelled")]
    Cancelled,
    #[error("cannot run git: {0}")]
    GitMissing(io::Error),
    #[error("git {command} failed: {message}")]
    Git { command: String, message: String },
}

impl From<Skipped> for Error {
    fn from(skipped: Skipped) -> Self {
        Self::Unread(skipped)
    }
}

fn suggestion(typed: &str, nearest: &Option<RepoPath>) -> String {
    let Some(path) = nearest else { return String::new() };
    let typed = typed.rsplit('/').next().unwrap_or(typed);
    match lookalikes::describe_difference(path.name(), typed) {
        Some(difference) => format!("; did you mean {path}? Its name {difference}"),
        None => format!("; did you mean {path}?"),
    }
}
