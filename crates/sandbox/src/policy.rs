use std::path::PathBuf;

use crate::Host;

/// What one command may do. It may read the system and its toolchains without being told so.
#[derive(Clone, Default)]
pub struct Policy {
    /// Cairn's own program, which sets the sandbox up and can be run in it.
    pub program: PathBuf,
    /// The top of the working tree, with no links in its path.
    pub workspace: PathBuf,
    /// Where the command starts.
    pub folder: PathBuf,
    /// Whether it may change the workspace.
    pub may_write: bool,
    /// The one branch that it may move.
    pub branch: Option<String>,
    /// The working trees that a worktree was made from. It may read them, without their secrets.
    pub checkouts: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Out of reach even where the folder around them is not.
    pub hidden: Vec<PathBuf>,
    /// Caches outside the workspace for which it gets an empty one of its own.
    pub replaced: Vec<PathBuf>,
    pub hosts: Vec<Host>,
    /// Those that it gets although they look like secrets.
    pub variables: Vec<String>,
    /// Its temporary folder.
    pub temporary: PathBuf,
    /// Where the project's sandboxes keep their caches.
    pub caches: PathBuf,
    /// Where the sandbox keeps what it needs for one command.
    pub state: PathBuf,
}
