//! A live view of the sessions' statuses.

use std::fmt::Write;

use cairn_operation::{Authority, CallContext, Operation, Result, notes::counted};
use cairn_repo::escape_controls;
use cairn_sessions::{Report, SessionId, State, Status};
use serde::{Deserialize, Serialize};

use crate::{sessions::access::session_filter, state::host_sessions};

/// Waits until the table of sessions changes.
#[derive(Serialize, Deserialize)]
pub struct WatchSessions {
    pub is_everywhere: bool,
    pub count: u32,
    /// The table that the watcher has already. The reply waits until the table differs.
    pub known: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Board {
    pub text: String,
    pub sessions: Vec<Report>,
}

/// Calls the function at once, and then after each change in any session's status, until the call
/// is cancelled.
pub struct FollowSessions<'a>(pub &'a dyn Fn());

impl Operation for FollowSessions<'_> {
    const NAME: &'static str = "sessions changes";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        host_sessions(cx)?.watch(cx.cancellation, || {
            (self.0)();
            Ok(None)
        })
    }
}

impl Operation for WatchSessions {
    const NAME: &'static str = "sessions --watch";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Board;

    fn run(self, cx: &CallContext) -> Result<Board> {
        let all = host_sessions(cx)?;
        let filter = session_filter(cx, self.is_everywhere)?;
        all.watch(cx.cancellation, || {
            let mut sessions = all.list(&filter, false, self.count as usize, |_| true)?;
            let targets = sessions
                .iter()
                .filter_map(|it| it.oversight.as_ref())
                .flat_map(|it| it.oversees.clone());
            for id in targets.collect::<Vec<_>>() {
                if sessions.iter().all(|it| it.session_id != id) {
                    sessions.extend(all.report(&id).ok());
                }
            }
            // Rows must not change places at each event.
            sessions.sort_by_key(|it| {
                (it.shelving.pin.unwrap_or(i64::MAX), it.created_at, it.session_id.clone())
            });
            let mut text = String::new();
            let is_top = |it: &&Report| {
                above(it).is_none_or(|id| sessions.iter().all(|it| it.session_id != *id))
            };
            for top in sessions.iter().filter(is_top) {
                add_rows(&mut text, &sessions, top, 0);
            }
            Ok((self.known.as_ref() != Some(&text)).then_some(Board { text, sessions }))
        })
    }
}

fn above(report: &Report) -> Option<&SessionId> {
    report.parent_id.as_ref().or(report.made_by.as_ref())
}

fn add_rows(text: &mut String, all: &[Report], report: &Report, depth: usize) {
    let Report { session_id, state, name, .. } = report;
    let notes = state_notes(report).into_iter().chain(report.oversight_notes()).collect::<Vec<_>>();
    let notes = if notes.is_empty() { String::new() } else { format!("  ({})", notes.join(", ")) };
    let row = format!("{session_id}  {state:<17}  {}{name}{notes}", "  ".repeat(depth));
    let _ = writeln!(text, "{}", escape_controls(&row, &[]));
    let below = all.iter().filter(|it| above(it) == Some(session_id));
    for child in below {
        add_rows(text, all, child, depth + 1);
    }
}

fn state_notes(report: &Report) -> Vec<String> {
    let why = match (report.state, report.status) {
        (State::Unavailable, Status::Interrupted) => "interrupted",
        (State::Unavailable, _) => "its folder is gone",
        (State::WaitingForInput, _) if report.interactions.is_empty() => "paused",
        (_, Status::Failed) => "its turn failed",
        (_, Status::Cancelled) => "stopped",
        _ => "",
    };
    let unread =
        (!report.queued.is_empty()).then(|| counted(report.queued.len(), "unread message"));
    [why.to_owned()].into_iter().filter(|it| !it.is_empty()).chain(unread).collect()
}
