//! The sessions by workspace and group, with children and lanes under the sessions that own them.

use std::{cmp::Reverse, path::PathBuf};

use askama::{Template, filters::HtmlSafe};
use cairn_host::operations::sessions::{
    FindSessions,
    inbox::{Inbox, ReadInbox},
};
use cairn_operation::Result;
use cairn_sessions::{Report, SessionId};

use crate::ui::{render, request::BrowserRequest, text};

/// The sidebar has the pinned sessions, and then the last changed. "All sessions" has the rest.
const MAX_SESSIONS: u32 = 150;

#[derive(Template)]
#[template(path = "parts/sidebar.html")]
pub(super) struct Sidebar<'a> {
    request: &'a BrowserRequest,
    pub(super) inbox: Inbox,
    /// The sessions that are listed, the pinned and then the last changed first.
    pub(super) recent: Vec<Report>,
    workspaces: Vec<Workspace>,
}

struct Workspace {
    folder: PathBuf,
    groups: Vec<Group>,
}

struct Group {
    title: Option<String>,
    html: String,
}

/// A list of sessions, each with the list of those below it.
#[derive(Template)]
#[template(path = "parts/session_tree.html")]
struct SessionTree<'a> {
    request: &'a BrowserRequest,
    nodes: Vec<Node<'a>>,
}

struct Node<'a> {
    session: &'a Report,
    children: SessionTree<'a>,
    is_current: bool,
    /// This session or one below it is the current one, or is running or waiting.
    is_notable: bool,
    is_open: bool,
}

impl<'a> Sidebar<'a> {
    pub(super) fn read(request: &'a BrowserRequest) -> Result<Self> {
        let found = request.run(FindSessions {
            is_everywhere: true,
            count: MAX_SESSIONS,
            ..FindSessions::default()
        })?;
        let recent: Vec<Report> = found.sessions.into_iter().map(|it| it.session).collect();
        // Rows must not change places at each event.
        let mut all: Vec<&Report> = recent.iter().collect();
        all.sort_by_key(|it| {
            (it.shelving.pin.unwrap_or(i64::MAX), Reverse(it.created_at), &it.session_id)
        });
        let mut tops = all.clone();
        tops.retain(|top| all.iter().all(|it| owner_of(top) != Some(&it.session_id)));
        tops.sort_by_key(|it| (it.home != request.folder, &it.home, group_of(it)));
        let mut workspaces = Vec::new();
        for in_workspace in tops.chunk_by(|a, b| a.home == b.home) {
            let mut groups = Vec::new();
            for in_group in in_workspace.chunk_by(|a, b| group_of(a) == group_of(b)) {
                let nodes = in_group.iter().map(|it| Node::new(request, &all, it)).collect();
                let title = group_of(in_group[0]).1.map(str::to_owned);
                groups.push(Group { title, html: render(SessionTree { request, nodes })? });
            }
            workspaces.push(Workspace { folder: in_workspace[0].home.clone(), groups });
        }
        Ok(Self { request, inbox: request.run(ReadInbox)?, recent, workspaces })
    }
}

impl HtmlSafe for Sidebar<'_> {}

impl<'a> Node<'a> {
    fn new(request: &'a BrowserRequest, all: &[&'a Report], session: &'a Report) -> Self {
        let below = all.iter().rev().filter(|it| owner_of(it) == Some(&session.session_id));
        let nodes: Vec<Self> = below.map(|it| Self::new(request, all, it)).collect();
        let is_current = request.query.get("id") == Some(&session.session_id);
        let leads_to_notable = is_current || nodes.iter().any(|it| it.is_notable);
        Self {
            session,
            children: SessionTree { request, nodes },
            is_current,
            is_notable: leads_to_notable
                || matches!(text::status(session).class, "running" | "waiting"),
            is_open: leads_to_notable || session.is_overseer(),
        }
    }
}

/// The session to show this one under. A pinned or grouped session is shown in its group instead.
fn owner_of(session: &Report) -> Option<&SessionId> {
    if group_of(session).1.is_some() {
        return None;
    }
    session.parent_id.as_ref().or(session.made_by.as_ref())
}

/// The rank and the title of a session's group.
fn group_of(session: &Report) -> (u8, Option<&str>) {
    match (session.shelving.pin, &session.shelving.group) {
        (Some(_), _) => (0, Some("Pinned")),
        (_, Some(group)) => (1, Some(group)),
        _ => (2, None),
    }
}
