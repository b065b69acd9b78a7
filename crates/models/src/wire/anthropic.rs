//! Anthropic's Messages API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    CacheControl, Decoder, Fault, Finish, Outgoing, Prompt, Received, append, body_of, to_json,
    unless_empty,
};
use crate::{Effort, Failure, Image, Message, Reply, catalogue};

/// The API needs a limit. Every model with a window of over 200,000 tokens allows this one.
const DEFAULT_MAX_TOKENS: usize = 64_000;
const NOTES_BETA: &str = "thinking-display-updates-2026-08-18";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: usize,
    stream: bool,
    system: Option<Vec<Value>>,
    tools: Option<Vec<Value>>,
    messages: Vec<Turn>,
    thinking: Option<Thinking>,
    output_config: Option<OutputConfig>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "web_search_20250305")]
struct SearchTool {
    name: &'static str,
    max_uses: u32,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct ImageSource {
    media_type: &'static str,
    data: String,
}

#[derive(Serialize)]
struct Turn {
    role: &'static str,
    content: Vec<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: &'a str },
    ToolUse { id: &'a str, name: &'a str, input: &'a Value },
    ToolResult { tool_use_id: &'a str, content: Value },
    Image { source: ImageSource },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Disabled,
    Enabled {
        budget_tokens: usize,
    },
    Adaptive {
        #[serde(skip_serializing_if = "Option::is_none")]
        display: Option<&'static str>,
    },
}

#[derive(Serialize)]
struct OutputConfig {
    effort: Effort,
}

pub(super) fn request(prompt: &Prompt) -> Outgoing {
    let max_tokens = prompt.model.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut system = text_block(prompt.request.system);
    let mut messages = turns(prompt);
    if prompt.has_sequel() {
        // The mark on the system prompt serves other sessions too. The API looks only 20 blocks back
        // from a mark, so the end of the previous request is marked again.
        mark_for_cache(&mut system);
        for turn in messages.iter_mut().rev().filter(|it| it.role == "user").take(2) {
            mark_for_cache(&mut turn.content);
        }
    }
    let (thinking, output_config) = thinking(prompt, &messages, max_tokens);
    let tools = prompt.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.schema,
    });
    let search = prompt.searches.then_some(SearchTool { name: "web_search", max_uses: 3 });
    Outgoing {
        path: "messages".to_owned(),
        header: prompt.traits.writes_notes.then_some(("anthropic-beta", NOTES_BETA)),
        body: body_of(Body {
            model: &prompt.model.name,
            max_tokens,
            stream: true,
            system: unless_empty(system),
            tools: unless_empty(tools.map(to_json).chain(search.map(to_json)).collect()),
            messages,
            thinking,
            output_config,
        }),
    }
}

fn turns(prompt: &Prompt) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (index, message) in prompt.history.messages.iter().enumerate() {
        let (role, content) = match message {
            Message::User(text) => {
                let (shared, rest) = prompt.split_shared(index, text);
                let mut content = text_block(shared);
                mark_for_cache(&mut content);
                content.extend(text_block(rest));
                content.extend(prompt.images_in(text).iter().map(image_block));
                ("user", content)
            }
            Message::Assistant(Reply { verbatim: Some(Value::Array(blocks)), .. }) => {
                ("assistant", blocks.clone())
            }
            Message::Assistant(Reply { text, calls, .. }) => {
                let mut content = text_block(text);
                content.extend(calls.iter().map(|call| {
                    to_json(Block::ToolUse {
                        id: &call.id,
                        name: &call.name,
                        input: &call.arguments,
                    })
                }));
                ("assistant", content)
            }
            Message::Results(results) => {
                let blocks = results.iter().map(|it| Block::ToolResult {
                    tool_use_id: &it.id,
                    content: result_content(prompt, &it.text),
                });
                ("user", blocks.map(to_json).collect())
            }
        };
        if !content.is_empty() {
            turns.push(Turn { role, content });
        }
    }
    turns
}

fn result_content(prompt: &Prompt, text: &str) -> Value {
    match &prompt.images_in(text)[..] {
        [] => text.into(),
        images => text_block(text).into_iter().chain(images.iter().map(image_block)).collect(),
    }
}

fn image_block(image: &Image) -> Value {
    to_json(Block::Image {
        source: ImageSource { media_type: image.media_type, data: image.base64() },
    })
}

fn thinking(
    prompt: &Prompt,
    turns: &[Turn],
    max_tokens: usize,
) -> (Option<Thinking>, Option<OutputConfig>) {
    if prompt.traits.thinking == Some(catalogue::Thinking::Adaptive) {
        let display = prompt.traits.writes_notes.then_some("updates");
        return match prompt.effort {
            Some(Effort::None) => (Some(Thinking::Disabled), None),
            None if display.is_none() => (None, None),
            effort => {
                (Some(Thinking::Adaptive { display }), effort.map(|effort| OutputConfig { effort }))
            }
        };
    }
    // The budget must leave room for the answer.
    let budget = prompt.model.effort.map(|effort| effort.budget().min(max_tokens / 4 * 3));
    let thinking = match budget {
        Some(0) => Some(Thinking::Disabled),
        Some(budget_tokens) if budget_tokens >= Effort::Low.budget() && may_think(turns) => {
            Some(Thinking::Enabled { budget_tokens })
        }
        _ => None,
    };
    (thinking, None)
}

/// With a budget, a run of tool calls that began without thinking must go on without it.
fn may_think(turns: &[Turn]) -> bool {
    let starts_with = |turn: &Turn, kind: &str| {
        turn.content[0]["type"].as_str().is_some_and(|it| it.ends_with(kind))
    };
    let is_in_run = |turn: &&Turn| turn.role == "assistant" || starts_with(turn, "tool_result");
    let first_reply = turns.iter().rev().take_while(is_in_run).last();
    first_reply.is_none_or(|turn| starts_with(turn, "thinking"))
}

/// The API refuses a block of text that is blank.
fn text_block(text: &str) -> Vec<Value> {
    if text.trim().is_empty() { Vec::new() } else { vec![to_json(Block::Text { text })] }
}

fn mark_for_cache(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = to_json(CacheControl::Ephemeral);
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart {
        message: Start,
    },
    ContentBlockStart {
        index: usize,
        content_block: Map<String, Value>,
    },
    ContentBlockDelta {
        index: usize,
        delta: Delta,
    },
    MessageDelta {
        delta: Stop,
        usage: Option<Counts>,
    },
    MessageStop,
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
}

#[derive(Deserialize)]
struct Stop {
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    output_tokens: Option<u32>,
}

struct OpenBlock {
    index: usize,
    block: Value,
    /// A tool call's arguments, as JSON text.
    arguments: String,
    has_shown_text: bool,
}

pub(super) struct Events {
    /// Every thinking block that has text is a note for the user.
    shows_thinking: bool,
    blocks: Vec<OpenBlock>,
    stop_reason: Option<String>,
}

impl Events {
    pub(super) fn new(prompt: &Prompt) -> Self {
        Self { shows_thinking: prompt.traits.writes_notes, blocks: Vec::new(), stop_reason: None }
    }

    fn add(&mut self, index: usize, delta: Delta, received: &mut Received) -> Result<(), Fault> {
        // A text with citations comes as a block for each claim.
        let goes_on = received.sources.is_some()
            && self.blocks.iter().any(|it| it.index + 1 == index && it.block["type"] == "text");
        let open = self.blocks.iter_mut().rfind(|it| it.index == index).ok_or(Fault::Unreadable)?;
        received.extend(&mut open.arguments, &delta.partial_json.unwrap_or_default());
        let fields = [
            ("text", delta.text, true),
            ("thinking", delta.thinking, self.shows_thinking),
            ("signature", delta.signature, false),
        ];
        for (field, more, is_shown) in fields {
            let Some(more) = more.filter(|it| !it.is_empty()) else { continue };
            append(&mut open.block, field, &more);
            if !is_shown {
                received.bytes += more.len();
                continue;
            }
            if !std::mem::replace(&mut open.has_shown_text, true) && !goes_on {
                received.start_paragraph();
            }
            received.show(&more);
        }
        Ok(())
    }
}

impl Decoder for Events {
    fn take(&mut self, data: &str, received: &mut Received) -> Result<(), Fault> {
        match serde_json::from_str(data)? {
            Event::MessageStart { message } => count(message.usage, received),
            Event::ContentBlockStart { index, content_block } => {
                (received.parts, received.bytes) =
                    (received.parts + 1, received.bytes + data.len());
                let block = Value::Object(content_block);
                received.show(block["text"].as_str().unwrap_or_default());
                self.blocks.push(OpenBlock {
                    index,
                    block,
                    arguments: String::new(),
                    has_shown_text: false,
                });
            }
            Event::ContentBlockDelta { index, delta } => self.add(index, delta, received)?,
            Event::MessageDelta { delta, usage } => {
                self.stop_reason = delta.stop_reason.or(self.stop_reason.take());
                count(usage, received);
            }
            Event::MessageStop => {
                received.is_closed = true;
                received.finish = match self.stop_reason.as_deref() {
                    Some("end_turn" | "tool_use" | "stop_sequence") => Some(Finish::Done),
                    Some("max_tokens") => Some(Finish::AtLimit),
                    Some(full @ "model_context_window_exceeded") => {
                        return Err(Fault::Failed(Failure::TooLong(full.to_owned())));
                    }
                    other => other.map(|reason| Finish::Stopped(reason.to_owned())),
                };
            }
            Event::Error => return Err(Fault::Reported),
            Event::Other => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, received: &mut Received) {
        let mut content = Vec::new();
        for OpenBlock { mut block, mut arguments, .. } in self.blocks {
            let text_of = |field: &str| block[field].as_str().unwrap_or_default();
            match text_of("type") {
                "text" if text_of("text").trim().is_empty() => continue,
                "tool_use" => {
                    // Some compatible servers send the arguments whole, at the start.
                    if arguments.is_empty() && block["input"].is_object() {
                        arguments = block["input"].to_string();
                    }
                    block["input"] = received.add_call(text_of("id"), text_of("name"), &arguments);
                }
                _ => {}
            }
            content.push(block);
        }
        received.content = content.into();
    }
}

/// Each count is the total so far. `input_tokens` leaves out what touched the cache.
fn count(counts: Option<Counts>, received: &mut Received) {
    let (Some(counts), usage) = (counts, &mut received.usage) else { return };
    let latest =
        |new: Option<u32>, old: usize| new.filter(|it| *it > 0).map_or(old, |it| it as usize);
    let fresh = latest(counts.input_tokens, usage.input - usage.cached_input - usage.cache_write);
    usage.cached_input = latest(counts.cache_read_input_tokens, usage.cached_input);
    usage.cache_write = latest(counts.cache_creation_input_tokens, usage.cache_write);
    usage.input = fresh + usage.cached_input + usage.cache_write;
    usage.output = latest(counts.output_tokens, usage.output);
}
