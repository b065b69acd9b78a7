//! OpenAI's Chat Completions API, which most other providers and local servers speak too.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    CacheControl, Decoder, Fault, Finish, Outgoing, Prompt, Received, append, body_of,
    gemini::NO_SIGNATURE,
    responses::{CacheCounts, usage},
    to_json, unless_empty,
};
use crate::{Effort, Failure, Image, Message, Reply, ToolCall};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    messages: Vec<Value>,
    tools: Option<Vec<Tool<'a>>>,
    reasoning_effort: Option<Effort>,
    max_tokens: Option<usize>,
    max_completion_tokens: Option<usize>,
    prompt_cache_key: Option<String>,
    web_search_options: Option<Map<String, Value>>,
    /// This field and the next are OpenRouter's.
    cache_control: Option<CacheControl>,
    plugins: Option<Vec<Plugin>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
struct Plugin {
    id: &'static str,
    enabled: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System { content: &'a str },
    User { content: Value },
    Assistant { content: &'a str, tool_calls: Option<Vec<Call>> },
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextPart<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "image_url")]
struct ImagePart {
    image_url: ImageUrl,
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call {
    id: String,
    function: Function,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
    #[serde(skip)]
    index: Option<usize>,
}

#[derive(Default, Serialize)]
struct Function {
    name: String,
    arguments: String,
}

pub(super) fn request(prompt: &Prompt) -> Outgoing {
    let (model, provider) = (prompt.model.name.as_str(), &prompt.model.provider);
    let tools = prompt.request.tools.iter().map(|tool| Tool {
        function: Declaration {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.schema,
        },
    });
    // OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores its successor.
    let is_openai = ["gpt-4", "gpt-5", "gpt-6", "o3", "o4"].iter().any(|it| model.starts_with(it))
        || provider.is_under("openai.com")
        || provider.names_deployments();
    let limit = prompt.model.max_output_tokens;
    // OpenRouter would drop the middle of a prompt that is too long for a small model.
    let mut plugins = vec![Plugin { id: "context-compression", enabled: false }];
    plugins.extend(prompt.searches.then_some(Plugin { id: "web", enabled: true }));
    let body = Body {
        model,
        stream: true,
        stream_options: StreamOptions { include_usage: true },
        messages: turns(prompt),
        tools: unless_empty(tools.collect()),
        reasoning_effort: prompt.effort,
        max_tokens: limit.filter(|_| !is_openai),
        max_completion_tokens: limit.filter(|_| is_openai),
        prompt_cache_key: model
            .starts_with("gpt-")
            .then(|| prompt.cache_key())
            .filter(|_| is_openai),
        cache_control: (needs_marks(prompt) && prompt.has_sequel())
            .then_some(CacheControl::Ephemeral),
        plugins: provider.is_openrouter().then_some(plugins),
        web_search_options: (prompt.searches && !provider.is_openrouter()).then(Map::new),
    };
    Outgoing { path: "chat/completions".to_owned(), header: None, body: body_of(body) }
}

/// Through OpenRouter too, Claude caches only what it is told to.
fn needs_marks(prompt: &Prompt) -> bool {
    prompt.model.provider.is_openrouter() && prompt.model.name.starts_with("anthropic/")
}

fn turns(prompt: &Prompt) -> Vec<Value> {
    let mut turns = vec![to_json(Turn::System { content: prompt.request.system })];
    for (index, message) in prompt.history.messages.iter().enumerate() {
        match message {
            Message::User(text) => {
                let images = prompt.images_in(text);
                let content = match prompt.split_shared(index, text) {
                    _ if !images.is_empty() => with_images(text, &images),
                    (shared, rest)
                        if needs_marks(prompt) && !shared.is_empty() && !rest.trim().is_empty() =>
                    {
                        to_json([
                            TextPart { text: shared, cache_control: Some(CacheControl::Ephemeral) },
                            TextPart { text: rest, cache_control: None },
                        ])
                    }
                    _ => text.as_str().into(),
                };
                turns.push(to_json(Turn::User { content }));
            }
            Message::Assistant(Reply { verbatim: Some(own), .. }) => turns.push(own.clone()),
            Message::Assistant(reply) => turns.push(plain_reply(prompt, reply)),
            Message::Results(results) => {
                let images: Vec<Image> =
                    results.iter().flat_map(|it| prompt.images_in(&it.text)).collect();
                let results =
                    results.iter().map(|it| Turn::Tool { tool_call_id: &it.id, content: &it.text });
                turns.extend(results.map(to_json));
                // A tool's message can hold only text.
                if !images.is_empty() {
                    let content = with_images(
                        "These are the images of those tool results, in order.",
                        &images,
                    );
                    turns.push(to_json(Turn::User { content }));
                }
            }
        }
    }
    turns
}

fn with_images(text: &str, images: &[Image]) -> Value {
    let images =
        images.iter().map(|it| to_json(ImagePart { image_url: ImageUrl { url: it.data_url() } }));
    [to_json(TextPart { text, cache_control: None })].into_iter().chain(images).collect()
}

/// Gemini and DeepSeek refuse calls that come with no reasoning at all, as another model's do.
fn plain_reply(prompt: &Prompt, Reply { text, calls, .. }: &Reply) -> Value {
    let (model, provider) = (&prompt.model.name, &prompt.model.provider);
    let call = |call: &ToolCall| Call {
        id: call.id.clone(),
        function: Function { name: call.name.clone(), arguments: call.arguments.to_string() },
        ..Call::default()
    };
    let mut own: Vec<Call> = calls.iter().map(call).collect();
    if let Some(first) = own.first_mut().filter(|_| provider.is_under("googleapis.com")) {
        first.extra_content = Some(json!({ "google": { "thought_signature": NO_SIGNATURE } }));
    }
    let mut turn = body_of(Turn::Assistant { content: text, tool_calls: unless_empty(own) });
    if model.starts_with("deepseek-") && !calls.is_empty() {
        append(&mut turn, "reasoning_content", "");
    }
    turn
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    /// A string, or for Mistral's reasoning models a list of blocks.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// JSON text, or from some local servers the object itself.
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u32>,
    prompt_tokens_details: Option<CacheCounts>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
}

#[derive(Default)]
pub(super) struct Events {
    calls: Vec<Call>,
    reasoning: String,
    /// Servers take the reasoning back in the field in which they sent it.
    reasoning_field: &'static str,
    /// OpenRouter's blocks of reasoning, which take the place of its plain text.
    details: Vec<Value>,
}

impl Decoder for Events {
    fn take(&mut self, data: &str, received: &mut Received) -> Result<(), Fault> {
        if data.trim() == "[DONE]" {
            received.finish.get_or_insert(Finish::Done);
            received.is_closed = true;
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if chunk.error.is_some() {
            return Err(Fault::Reported);
        }
        if let Some(it) = chunk.usage {
            // Some servers count reasoning only in the total.
            let rest = it
                .total_tokens
                .zip(it.prompt_tokens)
                .map(|(total, input)| total.saturating_sub(input));
            let output = it.completion_tokens.max(rest);
            received.usage = usage(it.prompt_tokens, it.prompt_tokens_details, output);
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(delta) = choice.delta {
            self.add(delta, received);
        }
        // Compatible servers have many words for a normal end.
        received.finish = Some(match choice.finish_reason.as_deref() {
            None | Some("") => return Ok(()),
            Some("length" | "max_tokens") => Finish::AtLimit,
            Some(reason @ "content_filter") => Finish::Stopped(reason.to_owned()),
            Some(reason) if reason.to_lowercase().contains("malformed") => {
                return Err(Fault::Failed(Failure::Malformed("a tool call".to_owned())));
            }
            Some("error" | "insufficient_system_resource") => {
                return Err(Fault::Failed(Failure::Broken("it stopped with an error".to_owned())));
            }
            Some(_) => Finish::Done,
        });
        Ok(())
    }

    fn finish(mut self: Box<Self>, received: &mut Received) {
        for (number, Call { id, function, .. }) in self.calls.iter_mut().enumerate() {
            if id.is_empty() {
                *id = format!("call_{number}");
            }
            function.arguments =
                received.add_call(id, &function.name, &function.arguments).to_string();
        }
        let tool_calls = unless_empty(self.calls);
        let mut turn = body_of(Turn::Assistant { content: &received.text, tool_calls });
        if !self.details.is_empty() {
            turn["reasoning_details"] = self.details.into();
        } else if !self.reasoning_field.is_empty() {
            turn[self.reasoning_field] = self.reasoning.into();
        }
        received.content = turn;
    }
}

impl Events {
    fn add(&mut self, delta: Delta, received: &mut Received) {
        match &delta.content {
            Some(Value::String(text)) => received.show(text),
            Some(Value::Array(blocks)) => {
                for text in blocks.iter().filter_map(|it| it["text"].as_str()) {
                    received.show(text);
                }
            }
            _ => {}
        }
        received.show(&delta.refusal.unwrap_or_default());
        let reasoning = delta.reasoning_content.map(|it| ("reasoning_content", it));
        if let Some((field, more)) = reasoning.or(delta.reasoning.map(|it| ("reasoning", it))) {
            self.reasoning_field = field;
            received.extend(&mut self.reasoning, &more);
        }
        for piece in delta.reasoning_details.into_iter().flatten() {
            self.add_detail(piece, received);
        }
        for piece in delta.tool_calls.into_iter().flatten() {
            self.add_to_call(piece, received);
        }
    }

    /// Readable reasoning comes word by word, then its signature. Encrypted blocks come whole.
    fn add_detail(&mut self, piece: Map<String, Value>, received: &mut Received) {
        let is_continued = |block: &Value| {
            ["type", "index"].into_iter().all(|key| block.get(key) == piece.get(key))
                && block["type"] != "reasoning.encrypted"
        };
        if !self.details.last().is_some_and(is_continued) {
            received.parts += 1;
            self.details.push(Map::new().into());
        }
        let Some(block) = self.details.last_mut() else { return };
        for (key, value) in piece {
            match value.as_str() {
                Some(more) if matches!(key.as_str(), "text" | "summary") => {
                    received.bytes += more.len();
                    append(block, &key, more);
                }
                _ if value.is_null() || value == "" || block[&key] == value => {}
                _ => {
                    received.bytes += key.len() + value.to_string().len();
                    block[key] = value;
                }
            }
        }
    }

    /// Gemini's endpoint gives every call the same index or none, so a new id also starts a call.
    fn add_to_call(&mut self, piece: CallDelta, received: &mut Received) {
        let id = piece.id.unwrap_or_default();
        let FunctionDelta { name, arguments } = piece.function.unwrap_or_default();
        let name = name.unwrap_or_default();
        let is_same = |call: &Call| match (piece.index, id.as_str()) {
            (None, "") => name.is_empty(),
            (index, id) => call.index == index && (id.is_empty() || call.id == id),
        };
        let position = self.calls.iter().rposition(is_same).unwrap_or_else(|| {
            (received.parts, received.bytes) = (received.parts + 1, received.bytes + id.len());
            self.calls.push(Call { id, index: piece.index, ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.function.name.is_empty() {
            received.extend(&mut call.function.name, &name);
        }
        match arguments {
            Some(Value::String(more)) => received.extend(&mut call.function.arguments, &more),
            Some(whole) => received.extend(&mut call.function.arguments, &whole.to_string()),
            None => {}
        }
        if let Some(extra) = piece.extra_content {
            received.bytes += extra.to_string().len();
            call.extra_content = Some(extra);
        }
    }
}
