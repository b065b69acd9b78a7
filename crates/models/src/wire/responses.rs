//! OpenAI's Responses API, with nothing stored at the provider.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Decoder, Fault, Finish, Outgoing, Prompt, Received, body_of, to_json, unless_empty};
use crate::{Effort, Message, Reply, Usage};

/// The API refuses a lower limit.
const MIN_OUTPUT_TOKENS: usize = 16;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    input: Vec<Value>,
    tools: Option<Vec<Value>>,
    reasoning: Option<Reasoning>,
    include: Option<[&'static str; 1]>,
    max_output_tokens: Option<usize>,
    prompt_cache_key: String,
    prompt_cache_options: Option<CacheMode>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Unless this is false, the API makes every argument required.
    strict: bool,
}

#[derive(Serialize)]
struct Reasoning {
    effort: Effort,
}

#[derive(Serialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
enum CacheMode {
    Explicit,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message { role: &'static str, content: Value },
    FunctionCall { call_id: &'a str, name: &'a str, arguments: String },
    FunctionCallOutput { call_id: &'a str, output: Value },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "input_text")]
struct InputText<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_breakpoint: Option<CacheMode>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "input_image")]
struct InputImage {
    image_url: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "web_search")]
struct SearchTool {}

pub(super) fn request(prompt: &Prompt) -> Outgoing {
    let tools = prompt.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.schema,
        strict: false,
    });
    // Asking for reasoning is an error where there is none.
    let reasons =
        prompt.effort.is_some() || prompt.traits.efforts.as_ref().is_some_and(|it| !it.is_empty());
    let caches_only_marks = prompt.traits.cache_marks && !prompt.has_sequel();
    let body = Body {
        model: &prompt.model.name,
        stream: true,
        store: false,
        input: input(prompt),
        tools: unless_empty(
            tools.map(to_json).chain(prompt.searches.then(|| to_json(SearchTool {}))).collect(),
        ),
        reasoning: prompt.effort.map(|effort| Reasoning { effort }),
        include: (reasons && prompt.has_sequel()).then_some(["reasoning.encrypted_content"]),
        max_output_tokens: prompt.model.max_output_tokens.map(|it| it.max(MIN_OUTPUT_TOKENS)),
        prompt_cache_key: prompt.cache_key(),
        prompt_cache_options: caches_only_marks.then_some(CacheMode::Explicit),
    };
    Outgoing { path: "responses".to_owned(), header: None, body: body_of(body) }
}

fn input(prompt: &Prompt) -> Vec<Value> {
    let message = |role, content: Value| to_json(Item::Message { role, content });
    // The newest models put `instructions` after the input, where it is never cached.
    let mut items = vec![message("system", prompt.request.system.into())];
    for (index, next) in prompt.history.messages.iter().enumerate() {
        match next {
            Message::User(text) => items.push(message(
                "user",
                with_images(prompt, text, user_content(prompt, index, text)),
            )),
            Message::Assistant(Reply { verbatim: Some(Value::Array(own)), .. }) => {
                items.extend_from_slice(own);
            }
            Message::Assistant(Reply { text, calls, .. }) => {
                if !text.is_empty() {
                    let mut item = message("assistant", text.as_str().into());
                    // The newer models take a remark without a phase for their final answer.
                    if prompt.traits.cache_marks {
                        item["phase"] =
                            if calls.is_empty() { "final_answer" } else { "commentary" }.into();
                    }
                    items.push(item);
                }
                for call in calls {
                    let arguments = call.arguments.to_string();
                    items.push(to_json(Item::FunctionCall {
                        call_id: &call.id,
                        name: &call.name,
                        arguments,
                    }));
                }
            }
            Message::Results(results) => {
                for result in results {
                    items.push(to_json(Item::FunctionCallOutput {
                        call_id: &result.id,
                        output: with_images(prompt, &result.text, result.text.as_str().into()),
                    }));
                }
            }
        }
    }
    items
}

/// Adds the images that `text` refers to after `content`, which has that text.
fn with_images(prompt: &Prompt, text: &str, content: Value) -> Value {
    let images = prompt.images_in(text);
    let mut parts = match content {
        _ if images.is_empty() => return content,
        Value::Array(parts) => parts,
        _ => vec![to_json(InputText { text, prompt_cache_breakpoint: None })],
    };
    parts.extend(images.iter().map(|it| to_json(InputImage { image_url: it.data_url() })));
    parts.into()
}

fn user_content(prompt: &Prompt, index: usize, text: &str) -> Value {
    match prompt.split_shared(index, text) {
        (shared, rest) if prompt.traits.cache_marks && !shared.is_empty() => to_json([
            InputText { text: shared, prompt_cache_breakpoint: Some(CacheMode::Explicit) },
            InputText { text: rest, prompt_cache_breakpoint: None },
        ]),
        _ => text.into(),
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: String },
    #[serde(
        rename = "response.function_call_arguments.delta",
        alias = "response.reasoning_text.delta",
        alias = "response.reasoning_summary_text.delta"
    )]
    OtherDelta { delta: String },
    #[serde(rename = "response.output_item.done")]
    Item { item: Map<String, Value> },
    #[serde(rename = "response.completed", alias = "response.incomplete")]
    End { response: Outcome },
    #[serde(rename = "response.failed", alias = "error")]
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Outcome {
    status: Option<String>,
    incomplete_details: Option<Shortfall>,
    output: Option<Vec<Map<String, Value>>>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Shortfall {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    input_tokens_details: Option<CacheCounts>,
    output_tokens: Option<u32>,
}

#[derive(Default, Deserialize)]
pub(super) struct CacheCounts {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
}

#[derive(Default)]
pub(super) struct Events {
    items: Vec<Value>,
    /// The bytes of the item that is under way, which its last event repeats.
    open_bytes: usize,
}

impl Decoder for Events {
    fn take(&mut self, data: &str, received: &mut Received) -> Result<(), Fault> {
        match serde_json::from_str(data)? {
            Event::Text { delta } => {
                if self.open_bytes == 0 && !delta.is_empty() {
                    received.start_paragraph();
                }
                self.open_bytes += delta.len();
                received.show(&delta);
            }
            Event::OtherDelta { delta } => {
                self.open_bytes += delta.len();
                received.bytes += delta.len();
            }
            Event::Item { item } => {
                received.parts += 1;
                received.bytes += data.len().saturating_sub(std::mem::take(&mut self.open_bytes));
                self.items.push(item.into());
            }
            Event::End { response } => {
                // Some compatible servers send the items, and their text, only here.
                if self.items.is_empty() {
                    self.items.extend(response.output.into_iter().flatten().map(Value::from));
                    received.parts = self.items.len();
                }
                if received.text.is_empty() {
                    let messages = self.items.iter().filter(|it| it["type"] == "message");
                    let parts = messages.filter_map(|it| it["content"].as_array()).flatten();
                    for text in parts.filter_map(|it| it["text"].as_str()) {
                        received.show(text);
                    }
                }
                if let Some(it) = response.usage {
                    received.usage =
                        usage(it.input_tokens, it.input_tokens_details, it.output_tokens);
                }
                let reason = response.incomplete_details.and_then(|it| it.reason);
                received.finish = Some(match (response.status.as_deref(), reason.as_deref()) {
                    (Some("incomplete"), None | Some("max_output_tokens")) => Finish::AtLimit,
                    (Some("incomplete"), Some(reason)) => Finish::Stopped(reason.to_owned()),
                    (Some("failed"), _) => return Err(Fault::Reported),
                    _ => Finish::Done,
                });
                received.is_closed = true;
            }
            Event::Error => return Err(Fault::Reported),
            Event::Other => {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, received: &mut Received) {
        for item in self.items.iter_mut().filter(|it| it["type"] == "function_call") {
            let text_of = |field: &str| item[field].as_str().unwrap_or_default();
            let arguments =
                received.add_call(text_of("call_id"), text_of("name"), text_of("arguments"));
            if arguments.as_object().is_some_and(Map::is_empty) {
                item["arguments"] = "{}".into();
            }
        }
        // Reasoning that came as a bare id is stored nowhere. The items after it are refused without
        // it, so such a reply goes back as plain text and calls.
        let is_bare = |item: &Value| {
            let has_content = item["content"].as_array().is_some_and(|it| !it.is_empty());
            item["type"] == "reasoning" && !item["encrypted_content"].is_string() && !has_content
        };
        if !self.items.iter().any(is_bare) {
            received.content = self.items.into();
        }
    }
}

/// Both of OpenAI's APIs count so, under other names.
pub(super) fn usage(input: Option<u32>, cache: Option<CacheCounts>, output: Option<u32>) -> Usage {
    let tokens = |count: Option<u32>| count.unwrap_or(0) as usize;
    let cache = cache.unwrap_or_default();
    Usage {
        input: tokens(input),
        cached_input: tokens(cache.cached_tokens),
        cache_write: tokens(cache.cache_write_tokens),
        output: tokens(output),
    }
}
