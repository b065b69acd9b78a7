//! What a session keeps when it runs a workflow, or does one step of another's. It is stored, so
//! its serialised form must stay readable.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Event, Result, RunId, SessionId, Sessions, Status, event::brief};

/// The sender of a step's prompt.
pub const WORKFLOW_SENDER: &str = "the workflow";
/// The key in a run's journal for what the run was started with.
pub const RUN_RECORD: &str = ":run";
/// How many opening braces are tried as the start of a reply's closing object.
const MAX_STARTS: usize = 20;

/// A session's latest run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowRun {
    pub id: RunId,
    pub name: String,
    pub state: RunState,
    /// Paths from the session's folder, the last written last.
    pub artifacts: Vec<String>,
    /// What the run gives to scripts, once it has finished.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub output: Value,
}

impl WorkflowRun {
    /// Why the run counts as failed, although it reached its end.
    pub fn failure(&self) -> Option<&str> {
        self.output["failure"].as_str().filter(|it| !it.is_empty())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// Waking the session goes on with the run.
    #[default]
    Open,
    /// The run had halted, and the session was given a message. A resume goes back to the run.
    SetAside,
    Finished,
}

/// What a step allows, within its role.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Bounds {
    pub max_tool_calls: Option<usize>,
    /// Paths and globs, from the session's folder.
    pub writes: Option<Vec<String>>,
    /// The tools that the step may not call.
    pub without: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepNews {
    pub step: String,
    pub title: Option<String>,
    pub state: StepState,
    pub milliseconds: u64,
    pub tokens: usize,
    pub error: Option<String>,
    /// The step was to run checks, and none has passed: there are none, or they failed before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proves_nothing: bool,
    /// The machine that runs the step, if not this one. An item starts again with each change of
    /// its worker or its tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// The item has been sent, and waits for a worker.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_queued: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Started,
    Done,
    Skipped,
    Failed,
}

impl Sessions {
    /// The answer that a session has given since it was last told anything, if a crash came before
    /// its turn could end.
    pub fn unclosed_answer(&self, id: &SessionId) -> Result<Option<String>> {
        let last = self.find_last(id, |event| match event {
            Event::Ended { status, .. } => *status == Status::Completed,
            other => {
                matches!(other, Event::Message { .. } | Event::Reply { .. } | Event::Call { .. })
            }
        })?;
        Ok(if let Some(Event::Reply { reply, is_answer: true, .. }) = last {
            Some(reply.text)
        } else {
            None
        })
    }

    /// Whether the session has had neither a turn's end nor a message since its run's last step.
    pub fn ends_with_run(&self, id: &SessionId) -> Result<bool> {
        let last = self.find_last(id, |event| match event {
            Event::Ended { status, .. } => *status == Status::Completed,
            other => {
                matches!(other, Event::Message { .. } | Event::Step(_) | Event::Outcome { .. })
            }
        })?;
        Ok(matches!(last, Some(Event::Step(_) | Event::Outcome { .. })))
    }

    /// The tool calls since the latest step's prompt.
    pub fn calls_in_step(&self, id: &SessionId) -> Result<usize> {
        let mut calls = 0;
        self.find_last(id, |event| {
            calls += usize::from(matches!(event, Event::Call { .. }));
            matches!(event, Event::Message { from, .. } if from == WORKFLOW_SENDER)
        })?;
        Ok(calls)
    }
}

/// A step's key in words: with no title, `work.todo[002].run-checks#3` is "Run checks (002, attempt 3)".
pub fn step_in_words(key: &str, title: Option<&str>) -> String {
    let (steps, rest) = key.rsplit_once(']').unwrap_or(("", key));
    let item = steps.rsplit_once('[').map(|it| it.1).filter(|it| *it != "1");
    let own = if rest.is_empty() { steps.rsplit_once('[').map_or(steps, |it| it.0) } else { rest };
    let own = own.split('~').next().unwrap_or_default().rsplit('.').next().unwrap_or_default();
    let mut parts = own.split(':').filter(|it| !["", "do", "repair"].contains(it));
    let own = parts.next_back().unwrap_or_default();
    let (name, attempt) = own.split_once('#').map_or((own, None), |it| (it.0, Some(it.1)));
    let notes: Vec<String> = item
        .map(str::to_owned)
        .into_iter()
        .chain(attempt.map(|it| format!("attempt {it}")))
        .collect();
    let mut letters = name.chars().map(|it| if matches!(it, '_' | '-') { ' ' } else { it });
    let name: String =
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    let name = title.map_or(name, str::to_owned);
    if notes.is_empty() { name } else { format!("{name} ({})", notes.join(", ")) }
}

/// Splits a reply that ends with a JSON object, perhaps fenced, into its words and that object.
pub fn split_closing_object(reply: &str) -> Option<(&str, Value)> {
    let text = reply.trim_end().trim_end_matches('`').trim_end();
    let starts = text.match_indices('{').map(|it| it.0).filter(|_| text.ends_with('}'));
    let is_first_on_line = |at: &usize| *at == 0 || text[..*at].ends_with('\n');
    starts.filter(is_first_on_line).take(MAX_STARTS).find_map(|at| {
        let fields: Map<String, Value> = serde_json::from_str(&text[at..]).ok()?;
        let words = text[..at].trim_end();
        Some((
            words.strip_suffix("```json").or(words.strip_suffix("```")).unwrap_or(words),
            fields.into(),
        ))
    })
}

/// A run's failure starts with the ids of the steps that it was in, which its list of steps shows.
pub fn without_step_ids(mut reason: &str) -> &str {
    let is_id = |it: &str| {
        it.starts_with(|c: char| c.is_ascii_alphanumeric())
            && it.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
    };
    while let Some((_, rest)) = reason.split_once(": ").filter(|it| is_id(it.0)) {
        reason = rest;
    }
    reason
}

impl fmt::Display for StepNews {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (step, seconds) = (brief(&self.step), self.milliseconds as f64 / 1000.0);
        let tokens =
            if self.tokens > 0 { format!(", {} tokens", self.tokens) } else { String::new() };
        let more = |text: &Option<String>| {
            text.as_ref().map(|it| format!(": {}", brief(it))).unwrap_or_default()
        };
        let step = match &self.worker {
            Some(worker) => format!("{step} on {}", brief(worker)),
            None => step,
        };
        match self.state {
            StepState::Started if self.is_queued => write!(out, "▸ {step} waits for a worker"),
            StepState::Started => write!(out, "▸ {step}{tokens}{}", more(&self.title)),
            StepState::Done => write!(out, "✓ {step} ({seconds:.1} s{tokens})"),
            StepState::Skipped => write!(out, "- {step} (not needed)"),
            StepState::Failed => {
                write!(out, "✗ {step} ({seconds:.1} s{tokens}){}", more(&self.error))
            }
        }
    }
}
