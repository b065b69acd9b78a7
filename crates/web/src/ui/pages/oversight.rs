//! A session's links in both directions, and an overseer's scopes, waking and audit log.

use askama::Template;
use cairn_host::operations::oversight::{
    granting::{ListScopes, ReadAudit},
    linking::{LinkSessions, Linked, Links, ListLinks},
    waking::ShowWaking,
};
use cairn_operation::Result;
use cairn_sessions::{
    Capability, Coverage, Delegation, Entry, Grant, Link, Overseer, Report, Snooze, Source, Status,
    Wording,
};

use super::{Sidebar, named_session, waiting::RequestCard};
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

const DEFAULT_ROWS: u32 = 30;

#[derive(Template)]
#[template(path = "oversight.html")]
struct OversightPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    session: &'a Report,
    /// `None` unless the session is in overseer mode.
    overseer: Option<Overseer>,
    /// The sessions that this one could be linked with, and the overseers among them.
    others: Vec<&'a Report>,
    other_overseers: Vec<&'a Report>,
    /// The link that the address proposes, for the user to confirm.
    proposed: Option<Result<Linked>>,
    links: Links,
    scopes: Vec<Delegation>,
    audit: Vec<Entry>,
    has_older_audit: bool,
}

pub(super) fn page(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let session = &named_session(request)?;
    let id = || session.session_id.to_string();
    let propose =
        |overseer, target| request.run(LinkSessions { overseer, target, is_confirmed: false });
    let others = sidebar
        .recent
        .iter()
        .filter(|it| it.session_id != session.session_id && it.parent_id.is_none());
    let count = request.row_count(DEFAULT_ROWS);
    let audit = request.run(ReadAudit { id: Some(id()), count })?;
    render(OversightPage {
        request,
        sidebar,
        session,
        others: others.clone().collect(),
        other_overseers: others.filter(|it| it.is_overseer()).collect(),
        proposed: match (request.query.get("overseer"), request.query.get("target")) {
            (Some(overseer), _) => Some(propose(overseer.to_owned(), id())),
            (None, target) => target.map(|it| propose(id(), it.to_owned())),
        },
        links: request.run(ListLinks { id: id() })?,
        scopes: request.run(ListScopes { id: Some(id()) })?,
        overseer: if session.is_overseer() {
            Some(request.run(ShowWaking(id()))?.overseer)
        } else {
            None
        },
        has_older_audit: audit.len() == count as usize,
        audit,
    })
}

impl OversightPage<'_> {
    fn snoozed_until(&self, snooze: &Snooze) -> Option<String> {
        (snooze.seconds_left() > 0).then(|| text::time(&(snooze.until / 1000)))
    }

    /// Why the overseer does not react to updates now, and whether Resume would help.
    fn why_quiet(&self) -> Option<(String, bool)> {
        let (overseer, session) = (self.overseer.as_ref()?, self.session);
        let reason = session.reason.as_deref().unwrap_or_default();
        let is_asking = session.interactions.iter().any(|it| it.session_id == session.session_id);
        Some(match session.status {
            Status::WaitingForInput if is_asking => {
                ("It waits for your answer below.".into(), false)
            }
            Status::WaitingForInput if session.interactions.is_empty() => {
                (format!("It is paused: {reason}"), true)
            }
            Status::Failed => {
                (format!("Its last turn failed, so nothing wakes it: {reason}"), true)
            }
            Status::Interrupted => {
                (format!("It was interrupted, so nothing wakes it: {reason}"), true)
            }
            Status::Running => return None,
            _ if overseer.is_held || session.status == Status::Cancelled => {
                ("You have stopped it, so nothing wakes it.".into(), true)
            }
            _ if let Some(time) = self.snoozed_until(&overseer.snooze) => {
                (format!("It is snoozed until {time}."), false)
            }
            _ if !overseer.waking.auto_wake => {
                ("Updates do not wake it; see Waking below.".into(), false)
            }
            _ => return None,
        })
    }

    fn wakes_overseer(&self, link: &Link) -> bool {
        link.auto_wake.unwrap_or(self.overseer.as_ref().is_some_and(|it| it.waking.auto_wake))
    }

    /// What a new scope can cover, other than a single session.
    fn wide_coverages(&self) -> [Coverage; 3] {
        let Report { session_id, home, .. } = self.session;
        [Coverage::Tree(session_id.clone()), Coverage::Workspace(home.clone()), Coverage::All]
    }
}
