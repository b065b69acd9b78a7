//! What the two tools of overseers answer.

use std::path::PathBuf;

use cairn_operation::{TextReply, reply::Summary};
use cairn_sessions::{Delegation, Logged, SessionId, StatusSummary};
use serde::Serialize;

use crate::{
    operations::sessions::managing::Deleted,
    worktrees::{merge::Applied, preview::Preview},
};

pub(super) type OverseerReply = TextReply<OverseerData>;

#[derive(Serialize)]
#[serde(untagged)]
pub enum OverseerData {
    Summary(Summary),
    Sessions(Box<SessionSummaries>),
    Links { sessions: Vec<StatusSummary>, overseen_by: Vec<SessionId> },
    Inventory { sessions: Vec<StatusSummary>, has_more: bool },
    Scope(Delegation),
    Scopes { scopes: Vec<Delegation>, full_access: bool },
    Deleted(Deleted),
    NewWorktree { worktree: String, path: PathBuf },
    Preview(Preview),
    Merged(Applied),
}

/// The first session's fields stand at the top too, since most calls are about one session.
#[derive(Serialize)]
pub struct SessionSummaries {
    #[serde(flatten)]
    first: Option<StatusSummary>,
    sessions: Vec<StatusSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Logged>>,
}

impl OverseerData {
    pub(super) fn sessions(sessions: Vec<StatusSummary>, events: Option<Vec<Logged>>) -> Self {
        Self::Sessions(Box::new(SessionSummaries {
            first: sessions.first().cloned(),
            sessions,
            events,
        }))
    }
}

impl From<Summary> for OverseerData {
    fn from(summary: Summary) -> Self {
        Self::Summary(summary)
    }
}
