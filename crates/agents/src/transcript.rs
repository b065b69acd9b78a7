//! A conversation as one text, for an agent that was not part of it.

use std::{borrow::Cow, fmt::Write};

use cairn_models::Message;

/// The limit on a tool's arguments or result. A tool can be run again, so messages get the room.
const MAX_TOOL_BYTES: usize = 1500;

pub fn transcript(messages: &[Message]) -> String {
    let mut text = String::new();
    // What a tool returned must not pass for the user's words.
    let mut add = |tag: &str, content: &str| {
        let tags = ["user", "assistant", "tool_call", "tool_result", "earlier_conversation"];
        let content = tags.iter().fold(content.trim().to_owned(), |content, tag| {
            content
                .replace(&format!("<{tag}>"), &format!("&lt;{tag}>"))
                .replace(&format!("</{tag}>"), &format!("&lt;/{tag}>"))
        });
        if !content.is_empty() {
            let _ = writeln!(text, "<{tag}>\n{content}\n</{tag}>");
        }
    };
    for message in messages {
        match message {
            Message::User(words) => add("user", words),
            Message::Assistant(reply) => {
                add("assistant", &reply.text);
                for call in &reply.calls {
                    add(
                        "tool_call",
                        &truncate_middle(
                            &format!("{} {}", call.name, call.arguments),
                            MAX_TOOL_BYTES,
                        ),
                    );
                }
            }
            Message::Results(results) => {
                for result in results {
                    add("tool_result", &truncate_middle(&result.text, MAX_TOOL_BYTES));
                }
            }
        }
    }
    text
}

/// Shortens `text` to about `bytes`. Its start gives the subject and its end the outcome.
pub fn truncate_middle(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = text.floor_char_boundary(bytes / 4);
    let end = text.ceil_char_boundary(text.len() - bytes / 4 * 3);
    format!("{}\n[{} bytes left out]\n{}", &text[..start], end - start, &text[end..]).into()
}
