//! Google's `generateContent` API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Decoder, Fault, Finish, Outgoing, Prompt, Received, append, body_of, to_json, unless_empty,
};
use crate::{Effort, Failure, Message, Reply, Usage, catalogue::Thinking};

/// What Google says to send with a call that its model did not make.
pub(super) const NO_SIGNATURE: &str = "skip_thought_signature_validator";
const SIGNATURE: &str = "thoughtSignature";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    system_instruction: Instruction<'a>,
    contents: Vec<Turn>,
    tools: Option<[Tools<'a>; 1]>,
    generation_config: Value,
}

#[derive(Serialize)]
struct Instruction<'a> {
    parts: [Part<'a>; 1],
}

#[derive(Serialize)]
struct Turn {
    role: &'static str,
    parts: Vec<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Part<'a> {
    Text(&'a str),
    #[serde(rename_all = "camelCase")]
    InlineData {
        mime_type: &'static str,
        data: String,
    },
    FunctionCall {
        name: &'a str,
        args: &'a Value,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Output<'a>,
    },
}

#[derive(Serialize)]
struct Output<'a> {
    output: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tools<'a> {
    FunctionDeclarations(Vec<Declaration<'a>>),
    GoogleSearch {},
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationConfig {
    max_output_tokens: Option<usize>,
    thinking_config: Option<ThinkingConfig>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum ThinkingConfig {
    ThinkingBudget(usize),
    ThinkingLevel(&'static str),
}

pub(super) fn request(prompt: &Prompt) -> Outgoing {
    let declarations = prompt.request.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.schema,
    });
    let thinking_config = prompt.effort.map(|effort| match effort {
        _ if prompt.traits.thinking == Some(Thinking::Budget) => {
            ThinkingConfig::ThinkingBudget(effort.budget())
        }
        Effort::None | Effort::Low => ThinkingConfig::ThinkingLevel("LOW"),
        Effort::Medium => ThinkingConfig::ThinkingLevel("MEDIUM"),
        Effort::High | Effort::Xhigh | Effort::Max => ThinkingConfig::ThinkingLevel("HIGH"),
    });
    let max_output_tokens = prompt.model.max_output_tokens;
    let body = Body {
        system_instruction: Instruction { parts: [Part::Text(prompt.request.system)] },
        contents: turns(prompt),
        tools: unless_empty(declarations.collect())
            .map(|it| [Tools::FunctionDeclarations(it)])
            .or(prompt.searches.then_some([Tools::GoogleSearch {}])),
        generation_config: body_of(GenerationConfig { max_output_tokens, thinking_config }),
    };
    let name = prompt.model.name.trim_start_matches("models/");
    let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let path = format!("models/{name}:streamGenerateContent?alt=sse");
    Outgoing { path, header: None, body: body_of(body) }
}

fn turns(prompt: &Prompt) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let images_in = |text: &str| {
        let images = prompt.images_in(text).into_iter();
        images.map(|it| Part::InlineData { mime_type: it.media_type, data: it.base64() })
    };
    for message in &prompt.history.messages {
        turns.push(match message {
            Message::User(text) => {
                let parts = [Part::Text(text)].into_iter().chain(images_in(text));
                Turn { role: "user", parts: parts.map(to_json).collect() }
            }
            Message::Assistant(Reply { verbatim: Some(Value::Array(parts)), .. }) => {
                Turn { role: "model", parts: parts.clone() }
            }
            Message::Assistant(reply) => Turn { role: "model", parts: plain_parts(reply) },
            Message::Results(results) => {
                // Only the newer models give their calls ids, and only those take them back.
                let mut calls = turns.last().into_iter().flat_map(|it| &it.parts);
                let has_ids = calls.any(|part| part["functionCall"]["id"].is_string());
                let responses = results.iter().map(|result| Part::FunctionResponse {
                    id: has_ids.then_some(&result.id),
                    name: &result.name,
                    response: Output { output: &result.text },
                });
                let images = results.iter().flat_map(|result| images_in(&result.text));
                Turn { role: "user", parts: responses.chain(images).map(to_json).collect() }
            }
        });
    }
    turns
}

fn plain_parts(Reply { text, calls, .. }: &Reply) -> Vec<Value> {
    let mut parts = Vec::from_iter((!text.is_empty()).then(|| to_json(Part::Text(text))));
    for (number, call) in calls.iter().enumerate() {
        let mut part = to_json(Part::FunctionCall { name: &call.name, args: &call.arguments });
        if number == 0 {
            part[SIGNATURE] = NO_SIGNATURE.into();
        }
        parts.push(part);
    }
    parts
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk {
    #[serde(default)]
    candidates: Vec<Candidate>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Feedback>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    content: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    #[serde(default)]
    parts: Vec<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u32,
    cached_content_token_count: u32,
    candidates_token_count: u32,
    thoughts_token_count: u32,
}

#[derive(Default)]
pub(super) struct Events {
    parts: Vec<Value>,
}

impl Decoder for Events {
    fn take(&mut self, data: &str, received: &mut Received) -> Result<(), Fault> {
        let chunk: Chunk = serde_json::from_str(data)?;
        if chunk.error.is_some() {
            return Err(Fault::Reported);
        }
        if let Some(counts) = chunk.usage_metadata.filter(|it| it.prompt_token_count > 0) {
            received.usage = Usage {
                input: counts.prompt_token_count as usize,
                cached_input: counts.cached_content_token_count as usize,
                cache_write: 0,
                output: counts.candidates_token_count as usize
                    + counts.thoughts_token_count as usize,
            };
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|it| it.block_reason) {
            received.finish = Some(Finish::Stopped(reason));
        }
        let Some(candidate) = chunk.candidates.into_iter().next() else { return Ok(()) };
        for part in candidate.content.into_iter().flat_map(|it| it.parts) {
            self.add(part, received);
        }
        let Some(reason) = candidate.finish_reason else { return Ok(()) };
        received.finish = Some(match reason.as_str() {
            "STOP" => Finish::Done,
            "MAX_TOKENS" | "CONTINUATION" => Finish::AtLimit,
            "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL" => {
                return Err(Fault::Failed(Failure::Malformed(reason)));
            }
            _ => Finish::Stopped(reason),
        });
        Ok(())
    }

    fn finish(self: Box<Self>, received: &mut Received) {
        for (number, call) in self.parts.iter().filter_map(|it| it.get("functionCall")).enumerate()
        {
            let id = call["id"].as_str().map_or_else(|| format!("call_{number}"), str::to_owned);
            let arguments = call.get("args").map(Value::to_string).unwrap_or_default();
            received.add_call(&id, call["name"].as_str().unwrap_or_default(), &arguments);
        }
        received.content = self.parts.into();
    }
}

impl Events {
    /// Pieces of plain text are joined. A part with a signature must go back exactly as it came.
    fn add(&mut self, part: Map<String, Value>, received: &mut Received) {
        let is_plain = |part: &Map<String, Value>| part.len() == 1 && part.contains_key("text");
        let text = part.get("text").and_then(Value::as_str).unwrap_or_default();
        if part.get("thought") == Some(&Value::Bool(true)) {
            received.bytes += text.len();
            if !part.contains_key(SIGNATURE) {
                return;
            }
        } else {
            received.show(text);
        }
        match self.parts.last_mut() {
            _ if is_plain(&part) && text.is_empty() => {}
            Some(last) if is_plain(&part) && last.as_object().is_some_and(is_plain) => {
                append(last, "text", text);
            }
            _ => {
                let text_bytes = text.len();
                let part = Value::Object(part);
                received.parts += 1;
                received.bytes += part.to_string().len() - text_bytes;
                self.parts.push(part);
            }
        }
    }
}
