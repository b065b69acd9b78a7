//! One turn: the prompt goes out, and text, tool calls and requests for permission come back.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use cairn_models::{Reply, Usage};
use serde_json::{Value, json};

use super::{
    Trouble,
    calls::Reported,
    link::{Incoming, Link},
};
use crate::{Event, Stop, Task};

/// After this, an agent that was told to stop is ended.
const CANCEL_PATIENCE: Duration = Duration::from_secs(3);
const MAX_NUDGES: usize = 3;
const MAX_TEXT_BYTES: usize = 4 << 20;

pub(super) struct Prompting<'a> {
    link: &'a mut Link,
    session: &'a str,
    task: &'a Task<'a>,
    /// Since its last tool call.
    text: String,
    /// Of the message that `text` ends with.
    message_id: Value,
    running: HashMap<String, Reported>,
    calls: usize,
    usage: Usage,
    /// A result has gone to its model, whose request is not yet counted.
    has_uncounted_request: bool,
    /// Why the last thing that it did was refused.
    refusal: Option<String>,
    /// Why it was told to stop, and when.
    stopping: Option<(Stop, Instant)>,
}

impl<'a> Prompting<'a> {
    pub(super) fn new(link: &'a mut Link, session: &'a str, task: &'a Task<'a>) -> Self {
        let (text, message_id, running, calls, usage, refusal, stopping) = Default::default();
        Self {
            link,
            session,
            task,
            text,
            message_id,
            running,
            calls,
            usage,
            has_uncounted_request: true,
            refusal,
            stopping,
        }
    }

    /// Some agents take a refusal for the end of the turn. They are told the reason, and go on.
    pub(super) fn converse(&mut self, words: String) -> Result<Stop, Trouble> {
        let mut stop = self.prompt(words)?;
        for _ in 0..MAX_NUDGES {
            let Some(reason) = self.refusal.take().filter(|_| self.stopping.is_none()) else {
                break;
            };
            stop =
                self.prompt(include_str!("../../prompts/refused.md").replace("{reason}", &reason))?;
        }
        Ok(match (stop.as_str(), self.stopping.take()) {
            ("end_turn", Some((Stop::Paused, _)) | None) => Stop::Completed,
            (_, Some((stop, _))) => stop,
            ("cancelled", _) => Stop::Incomplete("the agent ended its turn early".into()),
            ("refusal", _) => Stop::Incomplete("the model declined to go on".into()),
            (reason, _) => {
                Stop::Incomplete(format!("the agent stopped at a limit of its own ({reason})"))
            }
        })
    }

    /// Gives what it said last, what it used, and about how many requests it made.
    pub(super) fn finish(mut self, is_answer: bool) -> (String, Usage, usize) {
        let text = self.text.clone();
        self.flush(is_answer);
        (text, self.usage, self.calls + 1)
    }

    /// Gives the agent's reason for stopping.
    fn prompt(&mut self, words: String) -> Result<String, Trouble> {
        let prompt =
            json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": words }] });
        let (asked, counted) = (self.link.request("session/prompt", prompt), self.usage);
        loop {
            match self.link.next() {
                Incoming::Reply { id, outcome } if id == asked => {
                    let reply = outcome.map_err(|error| match self.stopping {
                        Some((Stop::Cancelled, _)) => Trouble::Cancelled,
                        _ => Trouble::Refused(error),
                    })?;
                    self.count_the_rest(&reply["usage"], counted);
                    return Ok(reply["stopReason"].as_str().unwrap_or("end_turn").to_owned());
                }
                Incoming::Notice { method, params } if method == "session/update" => {
                    self.hear(&params["update"])
                }
                Incoming::Request { id, method, params }
                    if method == "session/request_permission" =>
                {
                    let outcome = self.decide(&params);
                    self.link.send(json!({ "id": id, "result": { "outcome": outcome } }));
                }
                Incoming::Request { id, .. } => self.link.decline(id),
                Incoming::Closed => return Err(Trouble::Ended),
                _ => {}
            }
            self.stop_if_due()?;
        }
    }

    fn stop_if_due(&mut self) -> Result<(), Trouble> {
        let Task { limits, is_cancelled, should_pause, .. } = self.task;
        let stop = match &self.stopping {
            Some((Stop::Cancelled, since)) if since.elapsed() > CANCEL_PATIENCE => {
                return Err(Trouble::Cancelled);
            }
            Some((Stop::Cancelled, _)) => return Ok(()),
            _ if is_cancelled() => Stop::Cancelled,
            Some(_) => return Ok(()),
            None if self.text.len() > MAX_TEXT_BYTES => {
                return Err(Trouble::Other(format!(
                    "said over {} MiB without a break",
                    MAX_TEXT_BYTES >> 20
                )));
            }
            None if !self.running.is_empty() => return Ok(()),
            None if self.usage.input + self.usage.output > limits.tokens => Stop::OutOf("tokens"),
            None if should_pause() => Stop::Paused,
            None => return Ok(()),
        };
        self.link
            .send(json!({ "method": "session/cancel", "params": { "sessionId": self.session } }));
        self.stopping = Some((stop, Instant::now()));
        Ok(())
    }

    fn hear(&mut self, update: &Value) {
        (self.task.on_event)(Event::Alive);
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                let is_new = std::mem::replace(&mut self.message_id, update["messageId"].clone())
                    != self.message_id;
                let gap = if is_new && !self.text.is_empty() && !self.text.ends_with('\n') {
                    "\n\n"
                } else {
                    ""
                };
                let piece =
                    format!("{gap}{}", update["content"]["text"].as_str().unwrap_or_default());
                (self.task.on_event)(Event::Model(cairn_models::Event::Text(&piece)));
                self.refusal.take_if(|_| !piece.trim().is_empty());
                self.text += &piece;
            }
            "tool_call" | "tool_call_update" => {
                // An update may follow the end of its call.
                let is_known =
                    self.running.contains_key(update["toolCallId"].as_str().unwrap_or_default());
                if is_known || update["sessionUpdate"] == "tool_call" {
                    self.follow_call(update, false);
                }
            }
            // It says how full its window is, which is about what the request took.
            "usage_update" if std::mem::take(&mut self.has_uncounted_request) => {
                self.count(Usage {
                    input: update["used"].as_u64().unwrap_or(0) as usize,
                    ..Usage::default()
                });
            }
            _ => {}
        }
    }

    /// Gives the call, unless it is over.
    fn follow_call(&mut self, update: &Value, is_asking: bool) -> Option<&Reported> {
        let id = update["toolCallId"].as_str().unwrap_or_default().to_owned();
        let mut call = self.running.remove(&id).unwrap_or_else(|| {
            self.calls += 1;
            Reported::new(self.calls)
        });
        call.update(update);
        let (number, tell) = (call.number, self.task.on_event);
        if (is_asking || call.has_begun()) && !std::mem::replace(&mut call.is_announced, true) {
            self.flush(false);
            tell(Event::Calling { number, call: &call.as_call() });
            if !is_asking && call.cairn_tool().is_none() {
                tell(Event::Acting { number, action: &call.action(), was_allowed: false });
            }
        }
        if !call.is_over() {
            return Some(self.running.entry(id).or_insert(call));
        }
        if call.has_succeeded() && call.cairn_tool().is_none() {
            tell(Event::Acted { number, action: &call.action() });
        }
        tell(Event::Called { number, result: &call.result() });
        self.has_uncounted_request = true;
        None
    }

    fn decide(&mut self, request: &Value) -> Value {
        let (tools, tell, is_stopping) =
            (self.task.tools, self.task.on_event, self.stopping.is_some());
        let verdict = match (self.follow_call(&request["toolCall"], true), tools) {
            _ if is_stopping => return json!({ "outcome": "cancelled" }),
            // Cairn checks those itself. A server called `cairn_x` spells its tools much like them.
            (Some(call), Some(tools))
                if call
                    .cairn_tool()
                    .is_some_and(|name| tools.specs().iter().any(|it| it.name == name)) =>
            {
                Ok(())
            }
            (Some(call), Some(tools)) => {
                let (number, action) = (call.number, &call.action());
                tell(Event::Asking { number });
                tools
                    .permit(action)
                    .inspect(|()| tell(Event::Acting { number, action, was_allowed: true }))
            }
            _ => Err("no tools may be used here".to_owned()),
        };
        // The ids differ between agents. A standing permission would get past later checks.
        let kinds: &[&str] =
            if verdict.is_ok() { &["allow_once"] } else { &["reject_once", "reject_always"] };
        let options = || request["options"].as_array().into_iter().flatten();
        let option = kinds.iter().find_map(|kind| options().find(|option| option["kind"] == *kind));
        self.refusal = verdict.err();
        if self.refusal.is_some() {
            // Not every agent says that a refused call is over.
            let why = json!([{ "text": self.refusal }]);
            self.follow_call(&json!({ "toolCallId": request["toolCall"]["toolCallId"], "status": "failed", "content": why }), true);
        }
        match option.filter(|_| !(self.task.is_cancelled)()) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    fn flush(&mut self, is_answer: bool) {
        let text = std::mem::take(&mut self.text);
        if !text.is_empty() {
            (self.task.on_event)(Event::Replied {
                reply: &Reply { text, ..Reply::default() },
                is_answer,
            });
        }
    }

    /// `reported` is for the whole prompt, of which all since `before` has been counted already.
    fn count_the_rest(&mut self, reported: &Value, before: Usage) {
        let [input, output, cached_input, total] =
            ["inputTokens", "outputTokens", "cachedReadTokens", "totalTokens"]
                .map(|key| reported[key].as_u64().unwrap_or(0) as usize);
        let input =
            input.max(total.saturating_sub(output)).saturating_sub(self.usage.input - before.input);
        self.count(Usage { input, output, cached_input, cache_write: 0 });
    }

    fn count(&mut self, used: Usage) {
        self.usage += used;
        (self.task.on_event)(Event::Used(used));
    }
}
