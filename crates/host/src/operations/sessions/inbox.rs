//! Everything that waits for the user, in every workspace.

use std::path::PathBuf;

use cairn_operation::{Authority, CallContext, Operation, Result};
use cairn_repo::locked;
use cairn_sessions::{Report, State, Status};
use serde::Serialize;

use crate::{
    state::{host_of, host_sessions},
    worktrees::{Worktree, all_worktrees, preview::preview_merge},
};

/// Lists everything that waits for the user.
pub struct ReadInbox;

#[derive(Serialize)]
pub struct Inbox {
    /// The sessions that have asked something, or are paused.
    pub sessions: Vec<Report>,
    pub merges: Vec<OfferedMerge>,
}

/// Finished work in a worktree, which no session is asking about.
#[derive(Serialize)]
pub struct OfferedMerge {
    pub worktree: String,
    pub home: PathBuf,
    pub session: Option<Report>,
    pub requested_by: Option<String>,
}

impl Operation for ReadInbox {
    const NAME: &'static str = "sessions inbox";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Inbox;

    fn run(self, cx: &CallContext) -> Result<Inbox> {
        let sessions = host_sessions(cx)?.waiting()?;
        let mut merges = Vec::new();
        let is_asked_about = |name: &str| {
            let mut asked = sessions.iter().flat_map(|it| &it.interactions);
            asked.any(|it| matches!(&it.request, cairn_sessions::Request::Merge { worktree, .. } if worktree == name))
        };
        for worktree in all_worktrees(cx)?.into_iter().filter(|it| !is_asked_about(&it.name)) {
            let workers = host_sessions(cx)?.in_worktree(&worktree.name)?;
            let session = workers.iter().find(|it| is_finished_for_user(it)).cloned();
            if (session.is_some() || worktree.requested_by.is_some())
                && workers.iter().all(|it| it.state != State::Running)
                && has_unmerged(cx, &worktree, &workers)?
            {
                let Worktree { name, home, requested_by, .. } = worktree;
                merges.push(OfferedMerge { worktree: name, home, session, requested_by });
            }
        }
        Ok(Inbox { sessions, merges })
    }
}

impl Inbox {
    pub fn count(&self) -> usize {
        self.sessions.iter().map(|it| it.interactions.len().max(1)).sum::<usize>()
            + self.merges.len()
    }
}

/// A child's or a lane's work is for the session above it to offer.
fn is_finished_for_user(report: &Report) -> bool {
    report.status == Status::Completed
        && report.parent_id.is_none()
        && report.made_by.is_none()
        && !report.shelving.is_archived
}

fn has_unmerged(cx: &CallContext, worktree: &Worktree, workers: &[Report]) -> Result<bool> {
    let known = &host_of(&cx.connection.engine)?.unmerged;
    let last_event = workers.iter().map(|it| it.last_event_id).max();
    let state = serde_json::to_string(&(worktree, last_event))?;
    if let Some((_, has_work)) = locked(known).get(&worktree.name).filter(|it| it.0 == state) {
        return Ok(*has_work);
    }
    let has_work = preview_merge(cx, worktree, None).is_ok_and(|it| !it.files.is_empty());
    cx.cancellation.check()?;
    locked(known).insert(worktree.name.clone(), (state, has_work));
    Ok(has_work)
}
