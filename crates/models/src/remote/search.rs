//! Web search, through the tool that a provider runs on its own servers.
//!
//! A search is a request of its own. So the conversation holds nothing that only one provider takes
//! back, and Gemini, which does not mix its search with other tools, can search too.

use std::fmt::Write;

use serde_json::Value;

use crate::{Api, Message, Remote, Request, Response};

const MAX_SOURCES: usize = 15;

/// A page's title and address.
pub(crate) type Source = (String, String);

impl Remote {
    /// Chat Completions has a search only at OpenRouter, and for OpenAI's search models.
    pub fn can_search(&self) -> bool {
        self.provider.api != Api::OpenaiChat
            || self.provider.is_openrouter()
            || self.name.contains("search")
    }

    pub fn search(&self, question: &str, is_cancelled: &dyn Fn() -> bool) -> Response {
        let request = Request {
            system: include_str!("../../prompts/search.md"),
            messages: &[Message::User(question.to_owned())],
            tools: &[],
            conversation_id: "web-search",
            shared_bytes: 0,
        };
        self.send(&request, true, &|_| {}, is_cancelled)
    }
}

/// Each API names its results and citations in its own way, but all as a title beside an address.
pub(super) fn collect_sources(event: &Value, sources: &mut Vec<Source>) {
    let address = event["url"].as_str().or(event["uri"].as_str());
    if let Some((title, address)) = event["title"].as_str().zip(address)
        && sources.len() < MAX_SOURCES
        && sources.iter().all(|(_, known)| known != address)
    {
        sources.push((title.to_owned(), address.to_owned()));
    }
    let fields = event.as_object().into_iter().flat_map(|it| it.values());
    for inner in fields.chain(event.as_array().into_iter().flatten()) {
        collect_sources(inner, sources);
    }
}

pub(super) fn list(sources: &[Source]) -> String {
    if sources.is_empty() {
        return "\n\n[The provider named no page, so this may come from the model's memory.]\n"
            .to_owned();
    }
    let mut text = "\n\nSources:\n".to_owned();
    for (title, address) in sources {
        let _ = writeln!(text, "- {} {address}", title.replace('\n', " "));
    }
    text
}
