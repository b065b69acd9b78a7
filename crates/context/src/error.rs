use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Repo(#[from] cairn_repo::Error),
    #[error("the task is empty; say what you want to do, or paste an issue report")]
    EmptyTask,
    #[error("the task is longer than the limit of {} MiB; keep the part that matters", .limit >> 20)]
    TaskTooLong { limit: usize },
    #[error(
        "a budget of {budget} tokens is too small: {what} would need about {needed}; raise the budget"
    )]
    BudgetTooSmall { budget: usize, needed: usize, what: &'static str },
    #[error("cannot write the index, in the cache folder or a temporary one: {0}")]
    Cache(io::Error),
    #[error("cannot keep the package in a temporary file: {0}")]
    Spool(std::io::Error),
}
