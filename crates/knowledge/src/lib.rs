//! Findings, todos, plans and lessons as files. Internal to Cairn: no public API.
//!
//! A [`KnowledgeBase`] is the folder that has `todos/` and `.knowledge/`. [`Reviewer`]s report [`Finding`]s,
//! which are checked against the code and the [`Ledger`] and become [`Todo`]s. [`Lessons`] keeps what
//! deciding on them and resolving them taught, and finds the lessons that bear on a task.
//!
//! Nothing here writes to the project. Changes gather in [`Edits`], as steps that the engine records
//! and carries out in order; so what must not be lost is always written before its old form goes.

mod base;
mod edits;
mod findings;
mod front_matter;
mod lessons;
pub mod markdown;
mod numbering;
mod reviewers;
mod skills;
mod text;
mod todo_id;
mod todos;

pub use base::KnowledgeBase;
pub use edits::Edits;
pub use findings::{
    CodeQuote, DropReason, Dropped, Entry, Files, FilteredFindings, Finding, FindingStatus, LEDGER,
    Ledger, sift,
};
pub use lessons::{
    DISMISSED, Draft, Flag, Format, LESSON_FOLDERS, Lesson, Lessons, Recorded, Subject,
};
pub use reviewers::{BUILT_IN_REVIEWERS, Reviewer};
pub use skills::{FoundSkill, Skill};
pub use todos::{NewTodo, Priority, Revision, Schedule, Status, Todo, Todos};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Repo(#[from] cairn_repo::Error),
    /// The message says how to fix the problem.
    #[error("{0}")]
    Refused(String),
}
