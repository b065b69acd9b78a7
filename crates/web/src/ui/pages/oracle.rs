//! Chats with the Oracle.

use askama::Template;
use cairn_context::Preset;
use cairn_engine::settings::{ReadSettings, Settings};
use cairn_operation::Result;
use cairn_oracle::{
    answer::{Exchange, Sent},
    commands::ShowChat,
    oracle_utils::{ChatSummary, OracleInfo, OracleUtils, UtilsOp},
};
use cairn_tools::selection::ManageSelection;

use super::{Sidebar, wrong_reply};
use crate::ui::{controls::Action, render, request::BrowserRequest, text};

#[derive(Template)]
#[template(path = "oracle.html")]
struct OraclePage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    settings: Settings,
    chats: Vec<ChatSummary>,
    /// The id of the chat that is open.
    chat: Option<&'a str>,
    exchanges: Vec<Exchange>,
    selected_files: usize,
}

pub(super) fn page(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let chat = request.query.get("chat");
    let exchanges = match chat {
        Some(id) => request.run(ShowChat { id: id.to_owned() })?,
        None => Vec::new(),
    };
    let settings = request.run(ReadSettings)?;
    let OracleInfo::Chats { chats } =
        request.run(OracleUtils { op: UtilsOp::Sessions, chat_id: None })?
    else {
        return Err(wrong_reply());
    };
    let selection = request.run(ManageSelection::default())?.overview;
    let selected_files = selection.files.iter().filter(|it| !it.automatic).count();
    render(OraclePage { request, sidebar, settings, chats, chat, exchanges, selected_files })
}

impl OraclePage<'_> {
    fn last_sent(&self) -> Option<&Sent> {
        self.exchanges.last()?.sent.as_ref()
    }

    fn had_preset(&self, preset: Preset) -> bool {
        self.last_sent().is_some_and(|it| it.preset == preset)
    }
}

/// A question without the instructions that its preset put around it.
fn users_words(question: &str) -> &str {
    let after_start = question.split_once("<user_instructions>\n");
    let inner = after_start.and_then(|(_, rest)| rest.rsplit_once("</user_instructions>"));
    let words = inner.map_or(question, |(words, _)| words);
    words.split("\n\n<discovery_notes>").next().unwrap_or_default().trim_end()
}
