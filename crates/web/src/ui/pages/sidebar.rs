//! The sessions by workspace and shelf, with children and lanes under those above them.

use std::{cmp::Reverse, path::Path};

use cairn_host::operations::sessions::{FindSessions, inbox::ReadInbox};
use cairn_operation::Result;
use cairn_sessions::{Report, State};
use serde_json::{Value, json};

use super::Visit;

/// The pinned, and then the last changed. The rest are under "All sessions".
const MAX_SESSIONS: u32 = 150;

pub(super) fn gather(visit: &Visit) -> Result<Value> {
    let (mut all, inbox) = (recent(visit)?, visit.run(ReadInbox)?);
    // Rows must not change places at each event.
    all.sort_by_key(|it| {
        (it.shelving.pin.unwrap_or(i64::MAX), Reverse(it.created_at), it.session_id.clone())
    });
    let current = visit.query.get("id");
    let is_listed = |id: &String| all.iter().any(|it| it.session_id == *id);
    let mut tops: Vec<&Report> =
        all.iter().filter(|it| !above(it).is_some_and(is_listed)).collect();
    tops.sort_by_key(|it| (it.home != visit.folder, &it.home, shelf_of(it)));
    let shelf = |same: &[&Report]| {
        let nodes: Vec<Value> = same.iter().map(|it| node(&all, it, current).0).collect();
        json!({ "title": shelf_of(same[0]).1, "nodes": nodes })
    };
    let workspace = |same: &[&Report]| {
        let shelves: Vec<Value> =
            same.chunk_by(|a, b| shelf_of(a) == shelf_of(b)).map(shelf).collect();
        json!({ "folder": Path::to_string_lossy(&same[0].home), "shelves": shelves })
    };
    let workspaces: Vec<Value> = tops.chunk_by(|a, b| a.home == b.home).map(workspace).collect();
    Ok(
        json!({ "workspaces": workspaces, "current": current, "waiting": inbox.count(), "inbox": inbox }),
    )
}

pub(super) fn recent(visit: &Visit) -> Result<Vec<Report>> {
    let found = visit.run(FindSessions {
        is_everywhere: true,
        count: MAX_SESSIONS,
        ..FindSessions::default()
    })?;
    Ok(found.sessions.into_iter().map(|it| it.session).collect())
}

/// One that has been put on a shelf is shown there.
fn above(report: &Report) -> Option<&String> {
    report.parent_id.as_ref().or(report.made_by.as_ref()).filter(|_| shelf_of(report).1.is_none())
}

fn shelf_of(report: &Report) -> (u8, Option<&str>) {
    match (report.shelving.pin, &report.shelving.group) {
        (Some(_), _) => (0, Some("Pinned")),
        (_, Some(group)) => (1, Some(group)),
        _ => (2, None),
    }
}

/// Also says whether it, or one below it, is the current one or is not idle.
fn node(all: &[Report], report: &Report, current: Option<&str>) -> (Value, bool) {
    let below = all.iter().rev().filter(|it| above(it) == Some(&report.session_id));
    let (children, are_wanted): (Vec<Value>, Vec<bool>) =
        below.map(|it| node(all, it, current)).unzip();
    let is_current = current == Some(&report.session_id);
    let is_open = is_current || are_wanted.contains(&true) || report.is_overseer();
    let Report { session_id, name, home, state, last_event_id, oversight, .. } = report;
    let session = json!({ "session_id": session_id, "name": name, "home": home, "state": state, "last_event_id": last_event_id, "oversight": oversight });
    let is_wanted = is_current || are_wanted.contains(&true) || *state != State::Idle;
    (json!({ "session": session, "children": children, "is_open": is_open }), is_wanted)
}
