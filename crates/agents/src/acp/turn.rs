//! One turn: the prompt goes out, and text, tool calls and requests for permission come back.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use cairn_models::{Image, Reply, Usage};
use serde_json::Value;

use super::{
    AgentError,
    connection::{Connection, Incoming},
    protocol::{
        List, parse,
        tool_call::{Content, Status, ToolCallUpdate},
        turn::{
            MessageChunk, PermissionKind, PermissionOutcome, PermissionRequest, Prompt,
            PromptBlock, PromptResponse, PromptUsage, SessionUpdate, StopReason,
        },
    },
    tool_call::TrackedCall,
};
use crate::{Event, Stop, Task};

/// An agent that has not stopped this long after a cancellation is killed.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PROMPTS_AFTER_REFUSAL: usize = 3;
const MAX_TEXT_BYTES: usize = 4 << 20;

pub(super) struct Turn<'a> {
    connection: &'a mut Connection,
    session_id: &'a str,
    task: &'a Task<'a>,
    /// What the agent has said since its last tool call.
    text: String,
    /// The id of the message that `text` ends with.
    message_id: Value,
    running: HashMap<String, TrackedCall>,
    call_count: usize,
    usage: Usage,
    /// A tool's result has gone to the agent's model, and that request's tokens are not yet counted.
    has_uncounted_request: bool,
    /// Why the agent's last action was refused, unless it has spoken since.
    refusal: Option<String>,
    /// Why the agent was told to stop, and when.
    stopping: Option<(Stop, Instant)>,
}

impl<'a> Turn<'a> {
    pub(super) fn new(
        connection: &'a mut Connection,
        session_id: &'a str,
        task: &'a Task<'a>,
    ) -> Self {
        Self {
            connection,
            session_id,
            task,
            text: String::new(),
            message_id: Value::Null,
            running: HashMap::new(),
            call_count: 0,
            usage: Usage::default(),
            has_uncounted_request: true,
            refusal: None,
            stopping: None,
        }
    }

    pub(super) fn run(&mut self, prompt: &str, images: &[Image]) -> Result<Stop, AgentError> {
        let mut reason = self.prompt(prompt, images)?;
        // Some agents take a refusal for the end of the turn. They are told why, and go on.
        for _ in 0..MAX_PROMPTS_AFTER_REFUSAL {
            let Some(why) = self.refusal.take() else { break };
            if self.stopping.is_some() {
                break;
            }
            reason = self
                .prompt(&include_str!("../../prompts/refused.md").replace("{reason}", &why), &[])?;
        }
        Ok(match (reason, self.stopping.take()) {
            (StopReason::EndTurn, Some((Stop::Paused, _)) | None) => Stop::Completed,
            (_, Some((stop, _))) => stop,
            (StopReason::Cancelled, _) => Stop::Incomplete("the agent ended its turn early".into()),
            (StopReason::Refusal, _) => Stop::Incomplete("the model declined to go on".into()),
            (StopReason::Limit(limit), _) => {
                Stop::Incomplete(format!("the agent stopped at a limit of its own ({limit})"))
            }
        })
    }

    /// Returns the agent's last text, its usage, and an estimate of its requests to its model.
    pub(super) fn finish(mut self, is_answer: bool) -> (String, Usage, usize) {
        let text = self.text.clone();
        self.flush_text(is_answer);
        (text, self.usage, self.call_count + 1)
    }

    fn prompt(&mut self, text: &str, images: &[Image]) -> Result<StopReason, AgentError> {
        let images = images
            .iter()
            .map(|it| PromptBlock::Image { mime_type: it.media_type, data: it.base64() });
        let blocks = [PromptBlock::Text { text }].into_iter().chain(images).collect();
        let prompt = Prompt { session_id: self.session_id, prompt: blocks };
        let request_id = self.connection.request(&prompt);
        let usage_before = self.usage;
        loop {
            match self.connection.next() {
                Incoming::Reply { id, outcome } if id == request_id => {
                    let reply = outcome.map_err(|error| match self.stopping {
                        Some((Stop::Cancelled, _)) => AgentError::Cancelled,
                        _ => AgentError::Rpc(error),
                    })?;
                    let PromptResponse { stop_reason, usage } = parse(reply);
                    self.count_remaining_usage(&usage, usage_before);
                    return Ok(stop_reason);
                }
                Incoming::Update(update) => self.handle_update(update),
                Incoming::PermissionRequest { id, request } => {
                    let outcome = self.decide(request);
                    self.connection.answer_permission(id, outcome);
                }
                Incoming::OtherRequest { id } => self.connection.decline(id),
                Incoming::Closed => return Err(AgentError::Exited),
                Incoming::Reply { .. } | Incoming::Nothing => {}
            }
            self.stop_if_due()?;
        }
    }

    fn stop_if_due(&mut self) -> Result<(), AgentError> {
        let Task { limits, is_cancelled, should_pause, .. } = self.task;
        let stop = match &self.stopping {
            Some((Stop::Cancelled, since)) if since.elapsed() > CANCEL_TIMEOUT => {
                return Err(AgentError::Cancelled);
            }
            Some((Stop::Cancelled, _)) => return Ok(()),
            _ if is_cancelled() => Stop::Cancelled,
            Some(_) => return Ok(()),
            None if self.text.len() > MAX_TEXT_BYTES => {
                return Err(AgentError::Other(format!(
                    "said over {} MiB without a break",
                    MAX_TEXT_BYTES >> 20
                )));
            }
            // A call whose arguments are still on their way has done nothing yet.
            None if self.running.values().any(|it| it.is_announced) => return Ok(()),
            None if self.usage.input + self.usage.output > limits.tokens => Stop::OutOf("tokens"),
            None if should_pause() => Stop::Paused,
            None => return Ok(()),
        };
        self.connection.cancel(self.session_id);
        self.stopping = Some((stop, Instant::now()));
        Ok(())
    }

    fn handle_update(&mut self, update: SessionUpdate) {
        (self.task.on_event)(Event::Alive);
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.add_text(chunk),
            SessionUpdate::ToolCall(call) => {
                self.track_call(call, false);
            }
            // An update may arrive after its call has ended.
            SessionUpdate::ToolCallUpdate(call)
                if self.running.contains_key(&call.tool_call_id) =>
            {
                self.track_call(call, false);
            }
            // What is in the agent's context window is about the input of its last request.
            SessionUpdate::UsageUpdate(window) if self.has_uncounted_request => {
                self.has_uncounted_request = false;
                self.count_usage(Usage { input: window.used, ..Usage::default() });
            }
            _ => {}
        }
    }

    fn add_text(&mut self, MessageChunk { message_id, content }: MessageChunk) {
        let mut piece = content.text.unwrap_or_default();
        if message_id != self.message_id && !self.text.is_empty() && !self.text.ends_with('\n') {
            piece.insert_str(0, "\n\n");
        }
        self.message_id = message_id;
        (self.task.on_event)(Event::Model(cairn_models::Event::Text(&piece)));
        if !piece.trim().is_empty() {
            self.refusal = None;
        }
        self.text += &piece;
    }

    /// Applies an update to its call, and returns that call unless it is over.
    fn track_call(&mut self, update: ToolCallUpdate, is_asking: bool) -> Option<&TrackedCall> {
        let emit = self.task.on_event;
        let id = update.tool_call_id.clone();
        let mut call = self.running.remove(&id).unwrap_or_else(|| {
            self.call_count += 1;
            TrackedCall::new(self.call_count)
        });
        call.update(update);
        let number = call.number;
        if !call.is_announced && (is_asking || call.has_begun()) {
            call.is_announced = true;
            self.flush_text(false);
            emit(Event::Calling { number, call: &call.as_call() });
            if !is_asking && call.cairn_tool().is_none() {
                emit(Event::Acting { number, action: &call.action(), was_allowed: false });
            }
        }
        if !call.is_over() {
            return Some(self.running.entry(id).or_insert(call));
        }
        if call.has_succeeded() && call.cairn_tool().is_none() {
            emit(Event::Acted { number, action: &call.action() });
        }
        emit(Event::Called { number, result: &call.result(), is_error: !call.has_succeeded() });
        self.has_uncounted_request = true;
        None
    }

    fn decide(&mut self, request: PermissionRequest) -> PermissionOutcome {
        let Task { tools, on_event: emit, is_cancelled, .. } = self.task;
        let is_stopping = self.stopping.is_some();
        let tool_call_id = request.tool_call.tool_call_id.clone();
        let verdict = match (self.track_call(request.tool_call, true), tools) {
            _ if is_stopping => return PermissionOutcome::Cancelled,
            // Cairn checks its own tools when they run. The name must be one of them, since a server
            // called `cairn_x` spells its tools much like Cairn's.
            (Some(call), Some(tools))
                if call
                    .cairn_tool()
                    .is_some_and(|name| tools.specs().iter().any(|it| it.name == name)) =>
            {
                Ok(())
            }
            (Some(call), Some(tools)) => {
                let number = call.number;
                let action = &call.action();
                emit(Event::Asking { number });
                let verdict = tools.permit(action);
                if verdict.is_ok() {
                    emit(Event::Acting { number, action, was_allowed: true });
                }
                verdict
            }
            _ => Err("no tools may be used here".to_owned()),
        };
        // Options are chosen by their kind, since their ids differ between agents.
        let kinds: &[PermissionKind] = match &verdict {
            Ok(()) => &[PermissionKind::AllowOnce],
            Err(why) => {
                self.end_refused_call(tool_call_id, why);
                &[PermissionKind::RejectOnce, PermissionKind::RejectAlways]
            }
        };
        self.refusal = verdict.err();
        let of_kind = |kind: &PermissionKind| {
            request.options.iter().find(|option| option.kind == Some(*kind))
        };
        match kinds.iter().find_map(of_kind) {
            Some(option) if !is_cancelled() => {
                PermissionOutcome::Selected { option_id: option.option_id.clone() }
            }
            _ => PermissionOutcome::Cancelled,
        }
    }

    /// Not every agent reports that a refused call is over.
    fn end_refused_call(&mut self, tool_call_id: String, why: &str) {
        let content = Content { text: Some(why.to_owned()), ..Content::default() };
        let update = ToolCallUpdate {
            tool_call_id,
            status: Some(Status::Failed),
            content: Some(List(vec![content])),
            ..ToolCallUpdate::default()
        };
        self.track_call(update, true);
    }

    fn flush_text(&mut self, is_answer: bool) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() {
            let reply = &Reply { text, ..Reply::default() };
            (self.task.on_event)(Event::Replied { reply, is_answer });
        }
    }

    /// `reported` covers the whole prompt, so the input that was counted since `before` is taken off.
    fn count_remaining_usage(&mut self, reported: &PromptUsage, before: Usage) {
        let output = reported.output_tokens;
        let input = reported.input_tokens.max(reported.total_tokens.saturating_sub(output));
        self.count_usage(Usage {
            input: input.saturating_sub(self.usage.input - before.input),
            output,
            cached_input: reported.cached_read_tokens,
            cache_write: 0,
        });
    }

    fn count_usage(&mut self, used: Usage) {
        self.usage += used;
        (self.task.on_event)(Event::Used(used));
    }
}
