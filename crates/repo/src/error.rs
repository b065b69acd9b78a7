use std::{io, path::PathBuf};

use crate::RepoPath;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("{path}: no such file or folder{}", suggestion(nearest))]
    NotFound { path: String, nearest: Option<RepoPath> },
    #[error("no file matches the pattern {0}")]
    NoMatch(String),
    #[error("{path} is outside {}; use -C to work in a folder that holds it", root.display())]
    OutsideRoot { path: String, root: PathBuf },
    #[error("{0} is inside git's own folder, which Cairn does not read")]
    InsideGit(String),
    #[error("bad line range `{range}`: {problem}")]
    BadRange { range: String, problem: &'static str },
    #[error("{path} has {lines} line{}, so it has no line {first}", if *lines == 1 { "" } else { "s" })]
    RangePastEnd { path: RepoPath, first: u32, lines: u32 },
    #[error("bad glob `{glob}`: {problem}")]
    BadGlob { glob: String, problem: String },
    #[error("bad regular expression: {0}\nUse -F to search for the text as it is.")]
    BadRegex(String),
    #[error("cannot compare with `{spec}`: {problem}")]
    BadComparison { spec: String, problem: &'static str },
    #[error("cannot run git: {0}")]
    GitMissing(io::Error),
    #[error("git {command} failed: {message}")]
    Git { command: String, message: String },
}

fn suggestion(nearest: &Option<RepoPath>) -> String {
    nearest.as_ref().map(|path| format!("; did you mean {path}?")).unwrap_or_default()
}
