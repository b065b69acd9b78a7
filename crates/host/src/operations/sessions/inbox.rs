//! Everything that waits for the user, in every workspace.

use std::path::PathBuf;

use cairn_operation::{Authority, CallContext, Operation, Result};
use cairn_repo::locked;
use cairn_sessions::{Report, State, Status, now};
use serde::Serialize;

use crate::{
    state::{host_of, host_sessions},
    worktrees::{
        Worktree, all_worktrees,
        history::{standing_merges, unfinished_merge},
        preview::preview_merge,
    },
};

/// For how long a session that has failed stays in the inbox.
const FAILED_SECONDS: i64 = 7 * 24 * 3600;

/// Lists everything that waits for the user.
pub struct ReadInbox;

#[derive(Serialize)]
pub struct Inbox {
    /// The sessions that have asked something, or are paused.
    pub sessions: Vec<Report>,
    pub merges: Vec<OfferedMerge>,
    /// The sessions that have lately failed or been cut off, until they go on or are archived.
    pub failed: Vec<Report>,
}

/// Finished work in a worktree, which no session is asking about.
#[derive(Serialize)]
pub struct OfferedMerge {
    pub worktree: String,
    pub home: PathBuf,
    pub session: Option<Report>,
    pub requested_by: Option<String>,
    /// How many merges the worktree has had, which tells one offer from the next.
    pub merge_count: usize,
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
            let session = author_among(cx, &workers)?.cloned();
            let is_offered = (session.is_some() || worktree.requested_by.is_some())
                && workers.iter().all(|it| it.state != State::Running)
                && has_unmerged(cx, &worktree, &workers)?;
            if is_offered || unfinished_merge(cx, &worktree)?.is_some() {
                let merge_count = standing_merges(cx, &worktree)?.len();
                let Worktree { name, home, requested_by, .. } = worktree;
                merges.push(OfferedMerge {
                    worktree: name,
                    home,
                    session,
                    requested_by,
                    merge_count,
                });
            }
        }
        let failed = host_sessions(cx)?.failed_since(now() - FAILED_SECONDS)?;
        Ok(Inbox { sessions, merges, failed })
    }
}

impl Inbox {
    pub fn count(&self) -> usize {
        self.sessions.iter().map(|it| it.interactions.len().max(1)).sum::<usize>()
            + self.merges.len()
            + self.failed.len()
    }
}

/// The session that offers a worktree's work: the last that has written there, or else the first
/// that was there. A child's or a lane's work is for the session above it to offer.
fn author_among<'a>(cx: &CallContext, workers: &'a [Report]) -> Result<Option<&'a Report>> {
    let own = || workers.iter().filter(|it| it.parent_id.is_none() && it.made_by.is_none());
    let mut authors = Vec::new();
    for worker in own() {
        if !cx.store()?.read(|tx| tx.touched(&worker.session_id))?.is_empty() {
            authors.push(worker);
        }
    }
    authors.extend(own().min_by_key(|it| it.created_at).filter(|_| authors.is_empty()));
    Ok(authors.into_iter().find(|it| it.status == Status::Completed && !it.shelving.is_archived))
}

fn has_unmerged(cx: &CallContext, worktree: &Worktree, workers: &[Report]) -> Result<bool> {
    let known = &host_of(&cx.connection.engine)?.unmerged;
    let last_event = workers.iter().map(|it| it.last_event_id).max();
    let state =
        serde_json::to_string(&(worktree, last_event, standing_merges(cx, worktree)?.len()))?;
    if let Some((_, has_work)) = locked(known).get(&worktree.name).filter(|it| it.0 == state) {
        return Ok(*has_work);
    }
    let has_work = preview_merge(cx, worktree, None).is_ok_and(|it| !it.files.is_empty());
    cx.cancellation.check()?;
    locked(known).insert(worktree.name.clone(), (state, has_work));
    Ok(has_work)
}
