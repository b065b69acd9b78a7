//! The project's worktrees, and the preview of a merge.

use askama::Template;
use cairn_host::{
    operations::manage_worktree::{
        ManageWorktree, WorktreeOp,
        reply::{WorktreeData, WorktreeStatus},
    },
    worktrees::preview::Preview,
};
use cairn_operation::{Result, notes::some_of};

use super::{Sidebar, wrong_reply};
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

#[derive(Template)]
#[template(path = "worktrees.html")]
struct WorktreesPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    worktrees: Vec<WorktreeStatus>,
}

#[derive(Template)]
#[template(path = "parts/merge.html")]
struct MergePart<'a> {
    request: &'a BrowserRequest,
    preview: &'a Preview,
    conflicts: Vec<&'a str>,
    ignored: Vec<&'a str>,
    /// The id of the preview that a session has asked the user to approve.
    asked: Option<&'a str>,
    /// The session that did the work.
    session: Option<&'a str>,
}

/// What the user must know before a worktree is removed.
fn loss_of(worktree: &WorktreeStatus) -> String {
    let name = &worktree.name;
    match (worktree.unmerged_files, &worktree.unmerged[..]) {
        (None, _) => {
            format!("Remove {name}? It may have work that is not merged: {}.", worktree.state)
        }
        (_, []) => format!("Remove {name}? All of its work is merged."),
        (_, files) => format!("Remove {name}, with its unmerged work on {}?", some_of(files)),
    }
}

pub(super) fn page(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let reply =
        request.run(ManageWorktree { op: WorktreeOp::List, ..ManageWorktree::default() })?;
    let WorktreeData::List { worktrees } = reply.data else { return Err(wrong_reply()) };
    render(WorktreesPage { request, sidebar, worktrees })
}

pub(super) fn merge(request: &BrowserRequest) -> Result<String> {
    let reply = request.run(ManageWorktree {
        op: WorktreeOp::Preview,
        worktree: request.query.get("worktree").map(str::to_owned),
        include_diff: true,
        ..ManageWorktree::default()
    })?;
    let WorktreeData::Preview(preview) = &reply.data else { return Err(wrong_reply()) };
    let files = || preview.files.iter();
    render(MergePart {
        request,
        preview,
        conflicts: files().filter(|it| it.change == "conflict").map(|it| &*it.path).collect(),
        ignored: files().filter(|it| it.ignored).map(|it| &*it.path).collect(),
        asked: request.query.get("asked"),
        session: request.query.get("session"),
    })
}
