//! The input from which a sandbox is built.

use std::path::PathBuf;

use crate::Host;

/// What one command may do. The system and its toolchains are always readable.
#[derive(Clone, Default)]
pub struct Policy {
    /// Cairn's own program, which sets the sandbox up and can be run in it.
    pub program: PathBuf,
    /// The top of the working tree, with no links in its path.
    pub workspace: PathBuf,
    /// Where the command starts.
    pub folder: PathBuf,
    /// Whether the command may change the workspace.
    pub may_write: bool,
    /// The one branch that the command may move.
    pub branch: Option<String>,
    /// The working trees that a worktree was made from. They are readable, without their secrets.
    pub checkouts: Vec<PathBuf>,
    /// The folders of skills, whose scripts commands may run. They are readable, without their secrets.
    pub skills: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Paths that stay hidden even inside a readable folder.
    pub hidden: Vec<PathBuf>,
    /// Caches outside the workspace for which the command gets an empty one of its own.
    pub replaced: Vec<PathBuf>,
    pub hosts: Vec<Host>,
    /// The variables that the command gets although they look like secrets.
    pub variables: Vec<String>,
    /// The command's temporary folder.
    pub temporary: PathBuf,
    /// Where the project's sandboxes keep their caches.
    pub caches: PathBuf,
    /// Where the sandbox keeps what it needs for one command.
    pub state: PathBuf,
}
