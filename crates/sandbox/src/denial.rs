//! What a command was kept from doing, in words that say how to allow it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use cairn_repo::escape_controls;

use crate::Host;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    Host(Host),
    Read(PathBuf),
    Write(PathBuf),
    /// A write to git's or Cairn's own files, which no setting allows.
    Protected(PathBuf),
    Variable(String),
    /// The files that a command which may not write has written, to no effect.
    Discarded(Vec<PathBuf>),
    Branch(String),
    /// The command has made this path, with hooks or settings that could run code.
    Disarmed(PathBuf),
    /// The command has copied a secret file, and so got only the text that replaces it.
    StandIn(PathBuf),
    /// Why nothing that the command did with git was kept.
    Git(&'static str),
}

impl Denial {
    /// Whether the command could not tell, and so may have succeeded.
    pub fn undoes_work(&self) -> bool {
        matches!(self, Self::Discarded(_) | Self::Branch(_) | Self::Git(_))
    }

    pub(crate) fn as_read(&self) -> Option<Self> {
        match self {
            Self::Write(path) | Self::Protected(path) => Some(Self::Read(path.clone())),
            _ => None,
        }
    }

    pub(crate) fn relative_to(self, workspace: &Path) -> Self {
        let inner =
            |path: PathBuf| path.strip_prefix(workspace).map_or(path.clone(), Path::to_owned);
        match self {
            Self::Read(path) => Self::Read(inner(path)),
            Self::Protected(path) => Self::Protected(inner(path)),
            other => other,
        }
    }
}

/// Completes a sentence that starts with "The sandbox".
impl fmt::Display for Denial {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |path: &PathBuf| path.display().to_string();
        let text = match self {
            Self::Host(host) => format!(
                "blocked a connection to {host}; `sandbox.hosts` in the config can allow it"
            ),
            Self::Read(path) => {
                format!("hides {}; `sandbox.readable` in the config can allow it", shown(path))
            }
            Self::Write(path) => format!(
                "blocked a write to {}; `sandbox.writable` in the config can allow it",
                shown(path)
            ),
            Self::Protected(path) => format!(
                "blocked a write to {}, which only a command outside it may change",
                shown(path)
            ),
            Self::Variable(name) => {
                format!("withholds ${name}; `sandbox.variables` in the config can allow it")
            }
            Self::Discarded(files) => format!(
                "discarded the changes to {}, since commands may not write here",
                files.iter().map(shown).collect::<Vec<_>>().join(", ")
            ),
            Self::Branch(name) => format!(
                "discarded the change to the branch {name}, which is not the session's own. What was committed there is now staged; see `git status`"
            ),
            Self::Disarmed(git) => format!(
                "turned off the hooks and settings of the new {}, which would run outside it; they now end in .disabled",
                shown(git)
            ),
            Self::StandIn(path) => format!(
                "hides secret files, so the copy {} does not have the real content",
                shown(path)
            ),
            Self::Git(why) => format!(
                "discarded what the command did with git, since {why}; the files are as it left them, so it can be done again"
            ),
        };
        out.write_str(&escape_controls(&text, &[]))
    }
}
