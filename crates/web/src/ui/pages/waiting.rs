//! What sessions wait for: the inbox, and the card for a question or an approval.

use askama::{Template, filters::HtmlSafe};
use cairn_operation::Result;
use cairn_sessions::{
    Capability, Coverage, Decision, Interaction, Report, Request, Status, Wording,
};

use super::Sidebar;
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
}

#[derive(Template)]
#[template(path = "parts/request.html")]
pub(super) struct RequestCard<'a> {
    request: &'a BrowserRequest,
    recent: &'a [Report],
    /// The session whose page or inbox entry has the card. One below it may be the one that asks.
    session: &'a Report,
    asked: &'a Interaction,
    wording: Wording<'a>,
}

pub(super) fn inbox(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    render(InboxPage { request, sidebar })
}

impl<'a> RequestCard<'a> {
    pub(super) fn new(
        request: &'a BrowserRequest,
        sidebar: &'a Sidebar,
        session: &'a Report,
        asked: &'a Interaction,
    ) -> Self {
        Self { request, recent: &sidebar.recent, session, asked, wording: asked.request.wording() }
    }

    /// What a scope could cover in place of `coverage`. A single session comes with its name.
    fn narrower(&self, coverage: &Coverage) -> Vec<(Coverage, &str)> {
        let is_covered = |it: &&Report| match coverage {
            Coverage::Session(_) => false,
            Coverage::Tree(id) => {
                [Some(&it.session_id), it.made_by.as_ref(), it.parent_id.as_ref()]
                    .contains(&Some(id))
            }
            Coverage::Workspace(folder) => it.home.starts_with(folder),
            Coverage::All => true,
        };
        let members: Vec<&Report> = self.recent.iter().filter(is_covered).collect();
        let mut choices = Vec::new();
        if *coverage == Coverage::All {
            choices.extend(members.iter().map(|it| (Coverage::Workspace(it.home.clone()), "")));
            choices.sort_by_key(|(workspace, _)| workspace.to_string());
            choices.dedup();
        }
        let asker = &self.asked.session_id;
        if matches!(coverage, Coverage::All | Coverage::Workspace(_))
            && members.iter().any(|it| it.session_id == *asker)
        {
            choices.push((Coverage::Tree(asker.clone()), ""));
        }
        choices
            .extend(members.iter().map(|it| (Coverage::Session(it.session_id.clone()), &*it.name)));
        choices
    }
}

impl HtmlSafe for RequestCard<'_> {}
