//! Rebuilds from a session's events the conversation that its agent is sent.

use cairn_agents::truncate_middle;
use cairn_models::{Message, Reply, ToolCall, ToolResult};

use crate::{Event, OVERSEER_SENDER};

const NOT_RUN: &str = "It was not run: the turn ended first.";
const UNKNOWN: &str = include_str!("../prompts/outcome_unknown.md");
const MAX_OUTSIDE_BYTES: usize = 1000;

#[derive(Default)]
struct ConversationBuilder {
    messages: Vec<Message>,
    /// The calls of the last reply, each with its result once it has started.
    open: Vec<(ToolCall, Option<String>)>,
}

/// At the end, calls that never started have no result, so that the agent runs them. So does one
/// whose tool is among `asking`, since a tool does nothing before it has its answer.
pub(crate) fn conversation(
    events: impl IntoIterator<Item = Event>,
    model: &str,
    asking: &[String],
) -> Vec<Message> {
    let mut builder = ConversationBuilder::default();
    for event in events {
        builder.take(event, model);
    }
    let mut done =
        builder.open.iter().rposition(|(_, result)| result.is_some()).map_or(0, |at| at + 1);
    if let [.., (call, Some(result))] = &builder.open[..done]
        && result == UNKNOWN
        && asking.contains(&call.name)
    {
        done -= 1;
    }
    builder.close(done);
    builder.messages
}

impl ConversationBuilder {
    fn take(&mut self, event: Event, own_model: &str) {
        match event {
            Event::Message { from, text, .. } if from.starts_with(OVERSEER_SENDER) => {
                self.add_user_text(format!("[From {from}, not from the user]\n{text}"))
            }
            Event::Message { text, .. } => self.add_user_text(text),
            Event::Compacted { summary, pending } => {
                *self = Self::default();
                self.add_user_text(format!(
                    "{}<summary>\n{summary}\n</summary>",
                    include_str!("../prompts/compacted.md")
                ));
                if let Some(text) = pending {
                    self.add_user_text(text);
                }
            }
            Event::Outcome { text } => {
                self.add_user_text(format!("The workflow has ended, and told the user:\n\n{text}"))
            }
            Event::Reply { model, mut reply, .. } => {
                self.close(usize::MAX);
                // One model refuses another's reasoning.
                if model != own_model {
                    reply.verbatim = None;
                }
                self.open = reply.calls.iter().map(|call| (call.clone(), None)).collect();
                self.add_reply(reply);
            }
            // An outside agent's calls are of tools that no other agent has, so they become words.
            Event::Call { call, .. } if self.open.is_empty() => {
                self.add_as_text("Called", &format!("{} {}", call.name, call.arguments))
            }
            Event::Result { text, .. } if self.open.is_empty() => {
                self.add_as_text("Result:", &text)
            }
            Event::Call { number, .. } => self.set_result(number, UNKNOWN.to_owned()),
            Event::Result { number, text, .. } => self.set_result(number, text),
            _ => {}
        }
    }

    fn add_user_text(&mut self, text: String) {
        self.close(usize::MAX);
        match self.messages.last_mut() {
            Some(Message::User(earlier)) => *earlier += &format!("\n\n{text}"),
            _ => self.messages.push(Message::User(text)),
        }
    }

    fn add_reply(&mut self, reply: Reply) {
        match self.messages.last_mut() {
            _ if reply.calls.is_empty() && reply.text.trim().is_empty() => {}
            Some(Message::Assistant(earlier))
                if reply.calls.is_empty() && earlier.verbatim.is_none() =>
            {
                earlier.text += &format!("\n{}", reply.text);
            }
            _ => self.messages.push(Message::Assistant(reply)),
        }
    }

    fn add_as_text(&mut self, label: &str, text: &str) {
        let text = format!("[{label} {}]", truncate_middle(text.trim(), MAX_OUTSIDE_BYTES));
        self.add_reply(Reply { text, ..Reply::default() });
    }

    fn set_result(&mut self, number: usize, text: String) {
        if let Some((_, result)) = self.open.get_mut(number) {
            *result = Some(text);
        }
    }

    /// Adds the results of the first `count` open calls to the conversation.
    fn close(&mut self, count: usize) {
        let result = |(call, text): (ToolCall, Option<String>)| ToolResult {
            id: call.id,
            name: call.name,
            text: text.unwrap_or(NOT_RUN.to_owned()),
        };
        if !self.open.is_empty() {
            self.messages
                .push(Message::Results(self.open.drain(..).take(count).map(result).collect()));
        }
    }
}
