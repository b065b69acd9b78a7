use std::{
    io,
    path::{Path, PathBuf},
};

use crate::RepoPath;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("the search text is empty; give the text to replace, or use rewrite")]
    EmptySearch,
    #[error("the search text is not in {path}. {nearest}")]
    NoMatch { path: RepoPath, nearest: String },
    #[error(
        "the search text occurs {count} times in {path}, on lines {lines}; add neighbouring lines \
         to single one out, or set all to true"
    )]
    Ambiguous { path: RepoPath, count: usize, lines: String },
    #[error(
        "the text has [REDACTED], which stands for a secret in {0} that you were not shown; writing \
         it would destroy the secret. Use search and replace on the text around it"
    )]
    Redacted(RepoPath),
    #[error(
        "{path} is in {encoding}, which has no `{character}`; use an escape or another character"
    )]
    Unencodable { path: RepoPath, encoding: &'static str, character: char },
    #[error(
        "in {0}, U+FFFD stands for bytes that could not be decoded; the edit would destroy them, \
         or be garbled by them. Edit the text on either side of it separately"
    )]
    WouldLoseBytes(RepoPath),
    #[error("{} is over the limit of {} MiB for a change that can be undone", path.display(), limit >> 20)]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("{0} cannot be changed: {1}")]
    Protected(RepoPath, &'static str),
    #[error("{0} exists already; choose another path, or set if_exists to overwrite")]
    Exists(RepoPath),
    #[error("{0} is a folder; give the path of a file")]
    IsFolder(RepoPath),
    #[error("{0} is in the way: it is not a folder")]
    NotFolder(RepoPath),
    #[error("{0} is a folder that is not empty; delete its files first")]
    NotEmpty(RepoPath),
    #[error("{0} cannot be moved onto or into itself")]
    IntoItself(RepoPath),
    #[error("{} was changed by something else meanwhile", .0.display())]
    Changed(PathBuf),
    #[error("cannot change {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{cause}; the steps before that could not be taken back: {rollback}")]
    HalfDone { cause: Box<EditError>, rollback: Box<EditError> },
}

pub(super) fn failed(path: &Path) -> impl Fn(io::Error) -> EditError {
    move |cause| EditError::Io { path: path.to_owned(), cause }
}
