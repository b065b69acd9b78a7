//! Who calls, and what each caller may do.

use std::fmt;

use cairn_repo::escape_controls;
use cairn_sessions::{Role, SessionId, THE_USER};
use serde::{Deserialize, Serialize};

pub(crate) const DISCOVERY_TOOLS: [&str; 6] =
    ["get_file_tree", "file_search", "read_file", "get_code_structure", "manage_selection", "git"];

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    Read,
    /// To change a context, and to consult the user's models on it.
    Curate,
    /// To change files inside the roots.
    Edit,
    User,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    User,
    /// An outside MCP client.
    Client {
        name: String,
        is_read_only: bool,
    },
    /// The Context Builder's model, which fills a budget with a package of that kind.
    Discovery {
        budget: usize,
        is_numbered: bool,
    },
    /// `is_direct` marks the built-in agent itself, as opposed to a process that the session started.
    Session {
        id: SessionId,
        role: Role,
        is_direct: bool,
    },
}

impl Authority {
    fn action(self) -> &'static str {
        match self {
            Self::Read => "read files",
            Self::Curate => "change a context",
            Self::Edit => "write files",
            Self::User => "act as the user",
        }
    }
}

impl Caller {
    pub fn may(&self, needed: Authority) -> bool {
        let held = match self {
            Self::User => Authority::User,
            Self::Client { is_read_only: false, .. } => Authority::Edit,
            Self::Client { is_read_only: true, .. } | Self::Discovery { .. } => Authority::Curate,
            Self::Session { role: Role::Explore, .. } => Authority::Curate,
            // The journal confines the role design to its folder.
            Self::Session { .. } => Authority::Edit,
        };
        needed <= held
    }

    pub(crate) fn is_among(&self, audience: Audience) -> bool {
        match (audience, self) {
            (Audience::Outsiders, Self::Session { .. }) => false,
            (Audience::FullWriters, Self::Session { role, .. }) => !role.is_restricted(),
            (Audience::BuiltInAgent, Self::Session { is_direct, .. }) => *is_direct,
            (
                Audience::Sessions
                | Audience::BuiltInAgent
                | Audience::Overseers
                | Audience::Linked,
                caller,
            ) => {
                matches!(caller, Self::Session { .. })
            }
            _ => true,
        }
    }

    /// What running `operation` would do that this caller may not.
    pub(crate) fn forbidden_action(
        &self,
        operation: &str,
        needed: Authority,
    ) -> Option<&'static str> {
        match self {
            _ if !self.may(needed) => Some(needed.action()),
            Self::Discovery { .. } if !DISCOVERY_TOOLS.contains(&operation) => {
                Some("go beyond reading and selecting")
            }
            _ => None,
        }
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, is_read_only) = match self {
            Self::User => return out.write_str(THE_USER),
            Self::Discovery { .. } => return out.write_str("discovery"),
            Self::Session { id, role, .. } => {
                return write!(out, "{} session {id}", role.name());
            }
            Self::Client { name, is_read_only } => (name, is_read_only),
        };
        // A client chooses its own name.
        let name = escape_controls(cairn_repo::truncate(name, 60), &[]);
        write!(out, "{}client {name}", if *is_read_only { "read-only " } else { "" })
    }
}

/// Who has a tool, if their authority is enough for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    All,
    Outsiders,
    /// All but sessions in a restricted role.
    FullWriters,
    Sessions,
    BuiltInAgent,
    /// Only overseers are offered the tool. Any session may call it, so that a refusal is audited.
    Overseers,
    /// Overseers, and the sessions that they are linked to.
    Linked,
    /// Only a workflow's step calls the tool.
    Steps,
}

impl fmt::Display for Audience {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::All => "every caller",
            Self::Outsiders => "callers outside sessions",
            Self::FullWriters => "callers that may write anywhere in the project",
            Self::Sessions => "sessions",
            Self::BuiltInAgent => "the built-in agent",
            Self::Overseers => "overseers",
            Self::Linked => "overseers, and the sessions that they are linked to",
            Self::Steps => "workflows",
        })
    }
}
