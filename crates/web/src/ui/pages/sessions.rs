//! Starting sessions, finding them, following one, and what they wait for.

use std::collections::BTreeMap;

use cairn_engine::{settings::ReadSettings, trust::FindProjectFiles};
use cairn_host::operations::sessions::{
    FindSessions, ShowSession,
    inbox::ReadInbox,
    undoing::{PreviewUndo, UndoSession},
};
use cairn_operation::Result;
use cairn_runs::operations::managing::ListWorkflows;
use cairn_sessions::{Coverage, Report, Request};
use serde_json::{Value, json};

use super::{Visit, joined, run, sidebar, transcript};

const USUAL_ROWS: u32 = 100;
/// The order of the built-in workflows' cards. The user's own come after them.
const CARDS: [&str; 6] = ["build", "investigate", "review", "deep-plan", "orchestrate", "refactor"];

pub(super) fn home(visit: &Visit) -> Result<Value> {
    let has_untrusted = visit.run(FindProjectFiles)?.iter().any(|it| !it.trusted);
    Ok(joined(composer(visit)?, json!({ "has_untrusted": has_untrusted })))
}

pub(super) fn one(visit: &Visit) -> Result<Value> {
    let session = report(visit)?;
    let mut page = joined(
        run::of(visit, &session)?,
        json!({ "id": session.session_id, "session": session, "narrower": narrower(visit, [&session])? }),
    );
    if !visit.is_refresh {
        page = joined(page, transcript::latest(visit, &session.session_id)?);
        // A broken config must not keep a session from being read.
        page = joined(page, composer(&visit.at(&session.home)).unwrap_or_default());
    }
    Ok(page)
}

pub(super) fn all(visit: &Visit) -> Result<Value> {
    let (query, count) = (visit.query.get("q").map(str::to_owned), visit.rows(USUAL_ROWS));
    let found = visit.run(FindSessions {
        query: query.clone(),
        touched_file: None,
        is_everywhere: true,
        with_archived: true,
        count,
    })?;
    Ok(json!({ "query": query, "found": found }))
}

pub(super) fn inbox(visit: &Visit) -> Result<Value> {
    let inbox = visit.run(ReadInbox)?;
    Ok(
        json!({ "narrower": narrower(visit, &inbox.sessions)?, "waiting": inbox.count(), "inbox": inbox }),
    )
}

pub(super) fn undo(visit: &Visit) -> Result<Value> {
    let (session, only_last_turn) = (report(visit)?, visit.query.get("last_turn").is_some());
    let request =
        UndoSession { id: session.session_id.clone(), only_last_turn, ..UndoSession::default() };
    let preview = visit.run(PreviewUndo(request.clone()))?;
    // Only what the page shows as ticked goes, whatever has changed by the time that it is sent.
    let request =
        UndoSession { take_back: Some(Vec::new()), keep: preview.clashes.clone(), ..request };
    Ok(json!({ "session": session, "request": request, "preview": preview }))
}

pub(super) fn merge(visit: &Visit) -> Result<Value> {
    let wanted =
        json!({ "op": "preview", "worktree": visit.query.get("worktree"), "include_diff": true });
    let preview = visit.tool("manage_worktree", wanted)?;
    Ok(
        json!({ "preview": preview, "asked": visit.query.get("asked"), "session": visit.query.get("session") }),
    )
}

pub(super) fn report(visit: &Visit) -> Result<Report> {
    Ok(visit.run(ShowSession { id: visit.query.text("id"), has_events: false })?.session)
}

fn composer(visit: &Visit) -> Result<Value> {
    let mut workflows = visit.run(ListWorkflows)?.workflows;
    workflows.retain(|it| it.enabled && it.trusted && it.error.is_none());
    workflows
        .sort_by_key(|it| CARDS.iter().position(|name| *name == it.name).unwrap_or(CARDS.len()));
    Ok(json!({ "workflows": workflows, "settings": visit.run(ReadSettings)? }))
}

/// For each request for a scope, by its id: what less it could cover.
fn narrower<'a>(
    visit: &Visit,
    sessions: impl IntoIterator<Item = &'a Report>,
) -> Result<BTreeMap<&'a str, Vec<Value>>> {
    let mut offers = BTreeMap::new();
    for asked in sessions.into_iter().flat_map(|it| &it.interactions) {
        let Request::Scope { grant, .. } = &asked.request else { continue };
        let mut members = sidebar::recent(visit)?;
        members.retain(|it| match &grant.coverage {
            Coverage::Session(_) => false,
            Coverage::Tree(id) => {
                [Some(&it.session_id), it.made_by.as_ref(), it.parent_id.as_ref()]
                    .contains(&Some(id))
            }
            Coverage::Workspace(folder) => it.home.starts_with(folder),
            Coverage::All => true,
        });
        let mut wider: Vec<Coverage> =
            members.iter().map(|it| Coverage::Workspace(it.home.clone())).collect();
        wider.retain(|_| grant.coverage == Coverage::All);
        wider.sort_by_key(Coverage::to_string);
        wider.dedup();
        if matches!(grant.coverage, Coverage::All | Coverage::Workspace(_))
            && members.iter().any(|it| it.session_id == asked.session_id)
        {
            wider.push(Coverage::Tree(asked.session_id.clone()));
        }
        let single = members.iter().map(
            |it| json!({ "coverage": Coverage::Session(it.session_id.clone()), "name": it.name }),
        );
        offers.insert(
            &*asked.interaction_id,
            wider.iter().map(|it| json!({ "coverage": it })).chain(single).collect(),
        );
    }
    Ok(offers)
}
