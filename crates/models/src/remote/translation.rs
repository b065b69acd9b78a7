//! Converts to and from genai's types, with the settings that each provider needs.

use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        self, CacheControl, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent,
        ReasoningEffort, StopReason, StreamEnd, Tool, ToolResponse,
    },
    resolver::{AuthData, Endpoint},
};
use serde_json::{Value, json};

use crate::{Api, Effort, End, Message, Remote, Reply, Request, Response, ToolCall, Usage};

const MIN_THINKING_TOKENS: usize = 1024;
const AT_LIMIT: &str = "it reached the limit on its length";
pub(crate) const CUT_OFF: &str = "the stream ended without its end event";

impl Remote {
    pub(crate) fn target(&self) -> ServiceTarget {
        let adapter = match self.provider.api {
            Api::Anthropic => AdapterKind::Anthropic,
            Api::OpenaiResponses => AdapterKind::OpenAIResp,
            Api::OpenaiChat => AdapterKind::OpenAI,
            Api::Gemini => AdapterKind::Gemini,
        };
        // genai would read the end of `mistral-medium` as an effort. The body gets the true name.
        let looks_like_effort = ReasoningEffort::from_model_name(&self.name).0.is_some();
        let mask = if looks_like_effort && self.provider.api != Api::Gemini { "." } else { "" };
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.provider.base_url.to_string()),
            auth: AuthData::from_single(self.provider.secret()),
            model: ModelIden::new(adapter, format!("{}{mask}", self.name)),
        }
    }

    pub(crate) fn chat_request(&self, request: &Request) -> ChatRequest {
        let last = request.messages.len().saturating_sub(1);
        let message = |(at, message): (usize, &Message)| match to_genai(message) {
            // Other providers cache unasked. The first mark survives a change to later messages.
            message if self.provider.api == Api::Anthropic && (at == 0 || at == last) => {
                message.with_options(CacheControl::Ephemeral)
            }
            message => message,
        };
        let chat = ChatRequest::new(request.messages.iter().enumerate().map(message).collect())
            .with_system(request.system);
        let tools = request.tools.iter().map(|spec| {
            Tool::new(spec.name.as_str())
                .with_description(&spec.description)
                .with_schema(spec.schema.clone())
        });
        if request.tools.is_empty() { chat } else { chat.with_tools(tools) }
    }

    pub(crate) fn options(&self, request: &Request) -> ChatOptions {
        let api = self.provider.api;
        let is_gpt_4 = self.name.starts_with("gpt-4");
        // Asking for reasoning is an error where there is none. Gemini sends its signatures unasked.
        let keeps_reasoning = !request.tools.is_empty() && api != Api::Gemini && !is_gpt_4;
        let mut body = if api == Api::Gemini { json!({}) } else { json!({ "model": self.name }) };
        if api == Api::OpenaiResponses && keeps_reasoning {
            // genai would ask for summaries too, which only verified organisations may have.
            body["reasoning"] = self.effort.map_or(json!({}), |effort| json!({ "effort": effort }));
        }
        if self.provider.is_openrouter() {
            // OpenRouter would drop the middle of a prompt that is too long for a small model.
            body["plugins"] = json!([{ "id": "context-compression", "enabled": false }]);
            if self.name.starts_with("anthropic/") {
                body["cache_control"] = json!({ "type": "ephemeral" });
            }
        }
        let takes_cache_key = api == Api::OpenaiResponses || self.name.starts_with("gpt-");
        ChatOptions {
            capture_usage: Some(true),
            capture_content: Some(true),
            capture_tool_calls: Some(true),
            capture_reasoning_content: Some(keeps_reasoning),
            reasoning_effort: if is_gpt_4 { None } else { self.reasoning_effort() },
            max_tokens: self.max_output_tokens.map(|tokens| tokens.try_into().unwrap_or(u32::MAX)),
            prompt_cache_key: takes_cache_key.then(|| request.cache_key.to_owned()),
            stream_header_timeout: Some(self.provider.idle_timeout),
            stream_read_timeout: Some(self.provider.idle_timeout),
            extra_body: Some(body),
            ..ChatOptions::default()
        }
    }

    /// Claude models before 4.6 take a number of tokens to think in, which must be under the limit
    /// on the whole reply. genai takes any model that it does not know for such a one.
    fn reasoning_effort(&self) -> Option<ReasoningEffort> {
        let is_older = ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"]
            .iter()
            .any(|mark| self.name.contains(mark));
        let takes_budget =
            self.provider.api == Api::Anthropic && (is_older || !self.name.contains("claude-"));
        let wanted = match self.effort? {
            Effort::None => return Some(ReasoningEffort::Zero),
            Effort::Low => MIN_THINKING_TOKENS,
            Effort::Medium => 8000,
            _ => 24_000,
        };
        match self.max_output_tokens {
            Some(limit) if takes_budget => {
                let budget = wanted.min(limit / 4 * 3);
                (budget >= MIN_THINKING_TOKENS).then_some(ReasoningEffort::Budget(budget as u32))
            }
            _ => self.effort.map(to_genai_effort),
        }
    }

    /// `text` is what was streamed, and `details` are reasoning blocks that genai has not seen.
    pub(crate) fn finished(
        &self,
        end: StreamEnd,
        text: String,
        details: Vec<ContentPart>,
    ) -> Response {
        let usage = end.captured_usage.as_ref().map(usage_of).unwrap_or_default();
        let why_short = match &end.captured_stop_reason {
            Some(StopReason::MaxTokens(_)) => Some(AT_LIMIT.to_owned()),
            // llama.cpp's Responses API calls such an answer completed.
            _ if self.max_output_tokens.is_some_and(|most| usage.output >= most) => {
                Some(AT_LIMIT.to_owned())
            }
            Some(StopReason::ContentFilter(reason)) => {
                Some(format!("the provider stopped it ({reason})"))
            }
            // Compatible servers have many words for a normal end, and `[DONE]` to confirm it.
            Some(StopReason::Other(reason))
                if self.provider.api != Api::OpenaiChat || reason == "error" =>
            {
                Some(format!("it stopped with `{reason}`"))
            }
            None if self.provider.api != Api::OpenaiChat => Some(CUT_OFF.to_owned()),
            _ => None,
        };
        if let Some(why) = why_short {
            return Response {
                reply: Reply { text, ..Reply::default() },
                usage,
                end: End::Incomplete(why),
            };
        }
        let mut content = end.captured_content.unwrap_or_default();
        let call = |call: &chat::ToolCall| ToolCall {
            id: call.call_id.clone(),
            name: call.fn_name.clone(),
            arguments: call.fn_arguments.clone(),
        };
        let calls: Vec<ToolCall> = content.tool_calls().into_iter().map(call).collect();
        if self.provider.api == Api::OpenaiChat {
            if details.is_empty() {
                content.extend(end.captured_reasoning_content.map(ContentPart::ReasoningContent));
            }
            content.extend(details);
        }
        let verbatim = if calls.is_empty() { None } else { serde_json::to_value(content).ok() };
        Response { reply: Reply { text, calls, verbatim }, usage, end: End::Done }
    }
}

fn to_genai(message: &Message) -> ChatMessage {
    match message {
        Message::User(text) => ChatMessage::user(text),
        Message::Assistant(Reply { text, calls, verbatim }) => {
            let call = |call: &ToolCall| {
                ContentPart::ToolCall(chat::ToolCall {
                    call_id: call.id.clone(),
                    fn_name: call.name.clone(),
                    fn_arguments: call.arguments.clone(),
                    thought_signatures: None,
                })
            };
            let plain = || {
                let mut parts = Vec::new();
                if !text.is_empty() {
                    parts.push(ContentPart::Text(text.clone()));
                }
                parts.extend(calls.iter().map(call));
                parts
            };
            let kept =
                verbatim.clone().and_then(|it| serde_json::from_value::<MessageContent>(it).ok());
            let parts: Vec<ContentPart> = kept.map_or_else(plain, MessageContent::into_parts);
            ChatMessage::assistant(MessageContent::from_parts(
                parts.into_iter().map(with_object_arguments).collect::<Vec<_>>(),
            ))
        }
        Message::Results(results) => {
            let responses =
                results.iter().map(|it| ToolResponse::new(&it.id, &it.text).with_fn_name(&it.name));
            ChatMessage::tool(MessageContent::from_parts(
                responses.map(ContentPart::ToolResponse).collect::<Vec<_>>(),
            ))
        }
    }
}

/// Providers refuse a history in which a call's arguments are the broken JSON that their model wrote.
fn with_object_arguments(mut part: ContentPart) -> ContentPart {
    if let ContentPart::ToolCall(call) = &mut part
        && !call.fn_arguments.is_object()
    {
        call.fn_arguments = Value::Object(Default::default());
    }
    part
}

fn to_genai_effort(effort: Effort) -> ReasoningEffort {
    match effort {
        Effort::None => ReasoningEffort::Zero,
        Effort::Low => ReasoningEffort::Low,
        Effort::Medium => ReasoningEffort::Medium,
        Effort::High => ReasoningEffort::High,
        Effort::Xhigh => ReasoningEffort::XHigh,
        Effort::Max => ReasoningEffort::Max,
    }
}

fn usage_of(usage: &chat::Usage) -> Usage {
    let count = |tokens: Option<i32>| tokens.and_then(|it| it.try_into().ok()).unwrap_or(0);
    let details = usage.prompt_tokens_details.as_ref();
    Usage {
        input: count(usage.prompt_tokens),
        cached_input: count(details.and_then(|it| it.cached_tokens)),
        cache_write: count(details.and_then(|it| it.cache_creation_tokens)),
        output: count(usage.completion_tokens),
    }
}
