//! What a scope allows. Grants are stored, so their serialised form must stay readable.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use cairn_repo::escape_controls;
use cairn_store::Transaction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Session, SessionId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub coverage: Coverage,
    pub capabilities: BTreeSet<Capability>,
    pub limits: Limits,
}

/// The sessions that a scope covers. Membership goes by what never changes of a session, so no move
/// or link makes one a member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of", rename_all = "snake_case")]
pub enum Coverage {
    Session(SessionId),
    /// That session, and all that it has started or made, at any depth.
    Tree(SessionId),
    /// The sessions whose home is in this folder.
    Workspace(PathBuf),
    All,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Observe,
    Organize,
    Control,
    Restructure,
    Spawn,
    Worktree,
}

/// The limits that a scope shares with all scopes under it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// How many sessions may be made.
    pub sessions: usize,
    /// Levels below the overseer that the user turned on.
    pub depth: usize,
    pub worktrees: usize,
    pub tokens: usize,
}

/// Some parts of a grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub coverage: Option<Coverage>,
    pub capabilities: Option<BTreeSet<Capability>>,
    pub sessions: Option<usize>,
    pub depth: Option<usize>,
    pub worktrees: Option<usize>,
    pub tokens: Option<usize>,
}

impl Grant {
    /// What a request gets where it says nothing.
    pub fn usual(overseer: &SessionId) -> Self {
        Self {
            coverage: Coverage::Tree(overseer.clone()),
            capabilities: [Capability::Observe].into(),
            limits: Limits { sessions: 20, depth: 3, worktrees: 10, tokens: 5_000_000 },
        }
    }

    /// Removes and returns the capabilities that only full access gives over all sessions.
    pub fn make_ordinary(&mut self) -> Vec<Capability> {
        use Capability::{Observe, Organize, Restructure};
        let is_too_much = |it: &Capability| {
            self.coverage == Coverage::All && !matches!(it, Observe | Organize | Restructure)
        };
        self.capabilities.extract_if(.., is_too_much).collect()
    }

    /// Describes the first thing in this grant that `outer` does not allow.
    pub(crate) fn excess(&self, outer: &Self, tx: &Transaction) -> Result<Option<String>> {
        if !self.coverage.is_within(&outer.coverage, tx)? {
            return Ok(Some(format!("{} is not within {}", self.coverage, outer.coverage)));
        } else if let Some(more) = self.capabilities.difference(&outer.capabilities).next() {
            return Ok(Some(format!("{more} is not among {}", outer.capability_names())));
        }
        let mut pairs = self.limits.named().into_iter().zip(outer.limits.named());
        let higher = pairs.find(|((_, own), (_, most))| own > most);
        Ok(higher.map(|((name, own), (_, most))| format!("{name} {own} is more than {most}")))
    }

    /// Returns this grant as the user has narrowed it.
    pub(crate) fn narrowed(&self, terms: &Terms, tx: &Transaction) -> Result<Self> {
        let narrower = terms.applied_to(self, tx)?;
        narrower.excess(self, tx)?.map_or(Ok(narrower), |excess| {
            Err(Error::BadResponse(format!("a request can only be narrowed, and {excess}")))
        })
    }

    fn capability_names(&self) -> String {
        self.capabilities.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ")
    }

    /// Describes the grant in full, for whoever is to approve it.
    pub(crate) fn card(&self) -> String {
        let may = self.capabilities.iter().map(|it| format!("May {it}: {}\n", it.meaning()));
        format!("Covers {}\n{}Limits: {}", self.coverage, may.collect::<String>(), self.limits)
    }
}

impl Terms {
    /// Returns `base` with these terms applied, and with whole ids in place of prefixes.
    pub(crate) fn applied_to(&self, base: &Grant, tx: &Transaction) -> Result<Grant> {
        let coverage = match self.coverage.as_ref().unwrap_or(&base.coverage) {
            Coverage::Session(id) => Coverage::Session(Session::load(tx, id)?.id),
            Coverage::Tree(id) => Coverage::Tree(Session::load(tx, id)?.id),
            other => other.clone(),
        };
        let capabilities = self.capabilities.as_ref().unwrap_or(&base.capabilities).clone();
        if capabilities.is_empty() {
            return Err(Error::BadResponse("a scope needs at least one capability".into()));
        }
        let limits = Limits {
            sessions: self.sessions.unwrap_or(base.limits.sessions),
            depth: self.depth.unwrap_or(base.limits.depth),
            worktrees: self.worktrees.unwrap_or(base.limits.worktrees),
            tokens: self.tokens.unwrap_or(base.limits.tokens),
        };
        Ok(Grant { coverage, capabilities, limits })
    }
}

impl Coverage {
    pub(crate) fn has(&self, session: &Session) -> bool {
        match self {
            Self::Session(id) => session.id == *id,
            Self::Tree(id) => session.is_at_or_below(id),
            Self::Workspace(folder) => session.home.starts_with(folder),
            Self::All => true,
        }
    }

    fn is_within(&self, outer: &Self, tx: &Transaction) -> Result<bool> {
        Ok(match (self, outer) {
            (_, Self::All) => true,
            (Self::Session(id), _) | (Self::Tree(id), Self::Tree(_) | Self::Workspace(_)) => {
                outer.has(&Session::load(tx, id)?)
            }
            (Self::Workspace(inner), Self::Workspace(outer)) => inner.starts_with(outer),
            _ => false,
        })
    }
}

impl Capability {
    pub const ALL: [Self; 6] = [
        Self::Observe,
        Self::Organize,
        Self::Control,
        Self::Restructure,
        Self::Spawn,
        Self::Worktree,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Observe => "observe",
            Self::Organize => "organize",
            Self::Control => "control",
            Self::Restructure => "restructure",
            Self::Spawn => "spawn",
            Self::Worktree => "worktree",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Observe => "list, search and read them",
            Self::Organize => "rename, pin, group and archive them",
            Self::Control => {
                "send, steer, answer, allow single commands, stop, compact, set model and effort"
            }
            Self::Restructure => "link, unlink, release and retire them",
            Self::Spawn => "make sessions beside them, fork them, and nest overseers",
            Self::Worktree => "make and bind worktrees, preview merges, and ask you to merge",
        }
    }
}

impl Limits {
    fn named(self) -> [(&'static str, usize); 4] {
        let Self { sessions, depth, worktrees, tokens } = self;
        [("sessions", sessions), ("depth", depth), ("worktrees", worktrees), ("tokens", tokens)]
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} over {} ({})", self.capability_names(), self.coverage, self.limits)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session(id) => write!(out, "session {id}"),
            Self::Tree(id) => write!(out, "the tree of session {id}"),
            Self::Workspace(folder) => {
                write!(out, "the sessions in {}", escape_controls(&folder.to_string_lossy(), &[]))
            }
            Self::All => out.write_str("all sessions, in every workspace"),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.named().map(|(name, most)| format!("{name} {most}")).join(", "))
    }
}
