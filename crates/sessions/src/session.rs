//! What is kept of a session beside its events. It is stored, so its serialised form must stay
//! readable.

use std::{fmt, io, path::PathBuf};

use cairn_models::Effort;
use cairn_store::{SessionKeys, Transaction};
use serde::{Deserialize, Serialize};

use crate::{Backing, Bounds, Error, Move, Result, RunState, SessionId, Shelving, WorkflowRun};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: SessionId,
    /// From the top of the session's tree down to its parent.
    pub ancestors: Vec<SessionId>,
    /// Who started the top of the session's tree.
    pub starter: String,
    /// The overseers that made the top of the tree and each other, outermost first.
    pub makers: Vec<SessionId>,
    /// The scopes whose limits the session counts against, with all that it makes.
    pub scopes: Vec<String>,
    pub backing: Backing,
    /// Holds until the session is next woken.
    pub is_retired: bool,
    pub shelving: Shelving,
    pub name: String,
    pub status: Status,
    /// Why the session failed or paused.
    pub reason: Option<String>,
    /// What the session said last.
    pub text: String,
    /// The warnings of the last turn.
    pub warnings: Vec<String>,
    pub role: Role,
    pub model: String,
    /// What `--model` gave at the start, for the session's children and its Oracle.
    pub models: Vec<String>,
    pub effort: Option<Effort>,
    /// The user's folder.
    pub home: PathBuf,
    /// Where the session works: its home, or the same place in a worktree.
    pub folder: PathBuf,
    /// The subfolder that the user was in at the start, or else empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub started_in: String,
    pub worktree: Option<String>,
    /// A move that waits until the session is idle.
    pub next_move: Option<Move>,
    /// An outside agent's own id for the conversation.
    pub conversation: Option<String>,
    pub allowed_hosts: Vec<String>,
    pub tokens: usize,
    /// In dollars, as far as prices are known.
    pub cost: Option<f64>,
    /// The cap for the whole tree. Only that of the top session counts.
    pub token_cap: usize,
    /// Like `token_cap`, in dollars.
    pub cost_cap: Option<f64>,
    pub workflow: Option<WorkflowRun>,
    /// The bounds of the step, if the session was started for one step of its parent's workflow.
    pub bounds: Option<Bounds>,
    /// The tokens of the last request and its reply.
    pub context_tokens: usize,
    /// How many tokens the model of that request could take.
    pub context_window: usize,
    pub wants_compaction: bool,
    /// How often the session has become idle.
    pub rests: u64,
    /// In seconds since 1970.
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    WaitingForInput,
    Completed,
    Failed,
    Cancelled,
    Interrupted,
}

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Explore,
    Design,
    Engineer,
    #[default]
    Pair,
}

impl Status {
    /// Whether a turn has begun, and has not ended.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::WaitingForInput | Self::Interrupted)
    }
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Pair, Self::Engineer, Self::Explore, Self::Design];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name.trim()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pair => "pair",
            Self::Engineer => "engineer",
            Self::Explore => "explore",
            Self::Design => "design",
        }
    }

    /// Whether the role limits a session's writes, and so its commands' too.
    pub fn is_restricted(self) -> bool {
        self < Self::Engineer
    }
}

impl Session {
    pub fn parent(&self) -> Option<&SessionId> {
        self.ancestors.last()
    }

    /// The id of the top of the session's tree.
    pub fn tree(&self) -> &SessionId {
        self.ancestors.first().unwrap_or(&self.id)
    }

    /// Whether this is that session, or was started or made by it at any depth.
    pub fn is_at_or_below(&self, id: &SessionId) -> bool {
        self.makers.iter().chain(&self.ancestors).chain([&self.id]).any(|it| it == id)
    }

    /// The overseer that made this lane. The id is empty for a session that is no lane.
    pub(crate) fn maker(&self) -> SessionId {
        self.makers.last().cloned().unwrap_or_default()
    }

    pub(crate) fn depth(&self) -> usize {
        self.makers.len() + self.ancestors.len()
    }

    pub fn has_run(&self, state: RunState) -> bool {
        self.workflow.as_ref().is_some_and(|it| it.state == state)
    }

    /// The session that the user resumes when this one has paused.
    pub fn resumed_by(&self) -> &SessionId {
        match self.parent() {
            Some(parent) if self.bounds.is_some() => parent,
            _ => &self.id,
        }
    }

    pub(crate) fn move_run(&mut self, from: RunState, to: RunState) {
        if let Some(run) = &mut self.workflow
            && run.state == from
        {
            run.state = to;
        }
    }

    pub fn lineage(&self) -> String {
        self.ancestors.iter().chain([&self.id]).map(|id| format!("{id}/")).collect()
    }

    /// `id` may be a prefix of the session's id.
    pub fn load(tx: &Transaction, id: &str) -> Result<Self> {
        let shown = || cairn_repo::truncate(id, 40).to_owned();
        match tx.sessions_by_id_prefix(&id.trim().to_ascii_lowercase())?.as_slice() {
            [one] if !id.trim().is_empty() => Ok(serde_json::from_str(one)?),
            [_, _] if !id.trim().is_empty() => Err(Error::Ambiguous(shown())),
            _ => Err(Error::NoSession(shown())),
        }
    }

    pub(crate) fn change(
        tx: &Transaction,
        id: &SessionId,
        change: impl FnOnce(&mut Self),
    ) -> Result<Self> {
        let mut session = Self::load(tx, id)?;
        change(&mut session);
        session.save(tx)?;
        Ok(session)
    }

    pub(crate) fn save(&mut self, tx: &Transaction) -> Result<()> {
        self.updated_at = now();
        let Self { id, starter, home, tokens, shelving, .. } = &*self;
        let keys = SessionKeys {
            id,
            lineage: &self.lineage(),
            starter,
            home,
            tokens: *tokens,
            pin: shelving.pin,
            is_archived: shelving.is_archived,
        };
        Ok(tx.save_session(keys, &serde_json::to_string(self)?)?)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Running => "running",
            Self::WaitingForInput => "waiting for input",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        })
    }
}

/// `bytes` unpredictable bytes, in hexadecimal.
pub fn new_id(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(|cause| Error::Io {
        action: "get random numbers",
        cause: io::Error::other(cause.to_string()),
    })?;
    Ok(cairn_repo::hex(&random))
}

/// Seconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
