//! The one error type of all operations.

use std::{io, path::PathBuf};

use cairn_repo::{EditError, RepoPath, Skipped};
use cairn_sessions::{Role, SessionId};

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is for whoever made the call, and says how to fix it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Repo(#[from] cairn_repo::Error),
    #[error(transparent)]
    Context(cairn_context::Error),
    #[error(transparent)]
    Store(#[from] cairn_store::Error),
    #[error(transparent)]
    Session(cairn_sessions::Error),
    /// The call is well formed, but cannot be done as things stand.
    #[error("{0}")]
    Refused(String),
    /// The message names the command by which the user decides.
    #[error("{0}")]
    NeedsUser(String),
    /// An error as the background engine worded it.
    #[error("{0}")]
    Relayed(String),
    #[error("{0}")]
    EngineLost(String),
    #[error("the role {} may {}, so it may not change {path}", role.name(), if *role == Role::Design { format!("write only Markdown under docs/ in {}", folder.display()) } else { "write nothing".into() })]
    OutsideRole { role: Role, folder: PathBuf, path: String },
    #[error(
        "its folder is gone ({cause}); if the project was moved, resume the session from there, and if that was a worktree, `cairn worktrees unbind {session}` moves it to your checkout"
    )]
    FolderGone { session: SessionId, cause: cairn_repo::Error },
    /// The call would be wrong in any workspace.
    #[error("{0}")]
    BadCall(String),
    #[error("{caller} may not {action}, which this call of {operation} would do")]
    Forbidden { caller: String, operation: &'static str, action: &'static str },
    #[error(
        "no project is open yet; call bind_context with op bind and working_dirs set to the \
         project's absolute path"
    )]
    NoRoots,
    #[error("{} is out of this connection's reach: {rule}", folder.display())]
    OutOfReach { folder: PathBuf, rule: String },
    #[error("the user has not agreed to this client opening {}; they can run `cairn mcp allow` there", .0.display())]
    NeedsConsent(PathBuf),
    #[error("{0}; bind_context with working_dirs opens other folders")]
    RootGone(cairn_repo::Error),
    #[error("there is no context `{0}` here; bind_context with op list shows those there are")]
    NoContext(String),
    #[error("there is no stored result {0}; make the call that gave it again")]
    NoResult(String),
    #[error("the selection is empty; give paths, or select some files first")]
    EmptySelection,
    #[error("a selection may have at most {0} files; choose smaller folders")]
    SelectionTooLarge(usize),
    #[error("the selection is unchanged: {0}")]
    NotSelected(String),
    #[error("edit {number} of {count} failed, so nothing was written: {cause}")]
    InBatch { number: usize, count: usize, cause: Box<Error> },
    #[error(
        "{0} has changed since you read it, and replacing it would destroy that change; read all \
         of it again, or use search and replace"
    )]
    Stale(RepoPath),
    #[error("{0} exists already; give another path, or none for a new file in prompt-exports/")]
    ExportExists(RepoPath),
    #[error("nothing was written: operation_id `{id}` {history}; a new edit needs a new id")]
    OperationIdUsed { id: String, history: &'static str },
    #[error("there is no change here to undo")]
    NothingToUndo,
    #[error("there is no change {0}; `cairn undo --list` shows those there are")]
    NoChange(i64),
    #[error("change {0} is undone already")]
    AlreadyUndone(i64),
    #[error("cannot undo change {id}: {} has changed since, so nothing was touched; `cairn undo --list` shows the others", path.display())]
    ChangedSince { id: i64, path: PathBuf },
    #[error("there is a token named {0} already; revoke it first, or choose another name")]
    TokenExists(String),
    #[error("there is no token named {0}; `cairn mcp token list` shows those there are")]
    NoToken(String),
    #[error("cannot use {}: {problem}", path.display())]
    BadConfig { path: PathBuf, problem: String },
    #[error("no model is set up: run `cairn setup`, or give --model PROVIDER/MODEL{0}")]
    NoModel(String),
    #[error(
        "none of the files fits {limit}, so no model was asked; choose some lines, as in {path}:1-100"
    )]
    NothingFits { path: RepoPath, limit: String },
    #[error("cannot use {model}: {problem}")]
    UnusableModel { model: String, problem: String },
    #[error("{window} leaves room for {room} tokens, but {what} would need about {needed}")]
    WindowTooSmall { window: String, what: &'static str, needed: usize, room: usize },
    #[error(
        "there is no chat `{0}` in this folder; `cairn chats` and oracle_utils list those there are"
    )]
    NoChat(String),
    #[error("there is no home folder to keep data in; set CAIRN_HOME")]
    NoDataFolder,
    #[error("cannot {action}: {cause}")]
    Io { action: &'static str, cause: io::Error },
    #[error("cannot convert data to or from JSON: {0}")]
    Json(#[from] serde_json::Error),
}

impl Error {
    pub fn bad_call(message: impl Into<String>) -> Self {
        Self::BadCall(message.into())
    }
}

impl From<cairn_context::Error> for Error {
    fn from(error: cairn_context::Error) -> Self {
        match error {
            cairn_context::Error::Repo(error) => Self::Repo(error),
            other => Self::Context(other),
        }
    }
}

impl From<cairn_sessions::Error> for Error {
    fn from(error: cairn_sessions::Error) -> Self {
        use cairn_sessions::Error::{BadResponse, Cancelled, WhichInteraction};
        match error {
            Cancelled => Self::Repo(cairn_repo::Error::Cancelled),
            BadResponse(_) | WhichInteraction(_) => Self::BadCall(error.to_string()),
            other => Self::Session(other),
        }
    }
}

impl From<cairn_knowledge::Error> for Error {
    fn from(error: cairn_knowledge::Error) -> Self {
        match error {
            cairn_knowledge::Error::Repo(error) => Self::Repo(error),
            cairn_knowledge::Error::Refused(why) => Self::Refused(why),
        }
    }
}

impl From<EditError> for Error {
    fn from(error: EditError) -> Self {
        Self::Repo(error.into())
    }
}

impl From<Skipped> for Error {
    fn from(skipped: Skipped) -> Self {
        Self::Repo(skipped.into())
    }
}
