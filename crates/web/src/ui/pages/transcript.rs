//! A session's events as entries. A call and its result are one entry, whose body is fetched when
//! the user opens it.

use std::collections::HashMap;

use askama::{Template, filters::HtmlSafe};
use cairn_host::operations::sessions::log::{Part, ReadEvents};
use cairn_models::ToolCall;
use cairn_operation::{Error, Result, logging::log_failure};
use cairn_oracle::answer::ModelAnswer;
use cairn_repo::truncate;
use cairn_sessions::{
    Answer, CAIRN_SENDER, Event, Logged, Request, SHOWN_ARGUMENTS, Status, StepState, THE_USER,
    WORKFLOW_SENDER,
};
use serde::Deserialize;
use serde_json::Value;

use crate::ui::{
    controls::Action,
    render,
    request::BrowserRequest,
    text::{self, FileDiff},
};

const EVENTS_AT_ONCE: u32 = 300;
/// How many events may lie between a call and its result.
const MAX_CALL_SPAN: u32 = 100;
/// A larger edit is shown only when its call is opened.
const MAX_DIFF_BYTES: usize = 20_000;
const MAX_LINE_BYTES: usize = 160;

#[derive(Template)]
#[template(path = "parts/events.html")]
pub(super) struct Transcript<'a> {
    request: &'a BrowserRequest,
    id: &'a str,
    entries: Vec<Entry>,
    /// The id of the first event that was read, if there may be earlier ones.
    earlier: Option<i64>,
    pub(super) last_event_id: i64,
}

struct Entry {
    logged: Logged,
    /// The entry's class in the style sheet.
    kind: &'static str,
    /// For a call that has a result: whether it failed.
    has_failed: Option<bool>,
}

#[derive(Template)]
#[template(path = "parts/event.html")]
struct EventInFull<'a> {
    event: &'a Event,
    result: Option<&'a str>,
}

/// The entries before those that the page has.
pub(super) fn earlier(request: &BrowserRequest) -> Result<String> {
    let id = &request.query.text("id");
    let event_id = request.query.number("before").unwrap_or(0);
    let (mut events, earlier) = read_before(request, id, event_id, EVENTS_AT_ONCE)?;
    events.extend(read_from(request, id, event_id, MAX_CALL_SPAN)?);
    render(Transcript::new(request, id, &events, earlier, |own, _| own < event_id))
}

/// The entries for new events, and again those for earlier calls whose results are among them.
pub(in crate::ui) fn new_entries(
    request: &BrowserRequest,
    id: &str,
    new_events: Vec<Logged>,
) -> Result<String> {
    let event_id = new_events.first().map_or(0, |it| it.event_id);
    let has_result = new_events.iter().any(|it| matches!(it.event, Event::Result { .. }));
    let count = if has_result { MAX_CALL_SPAN } else { 0 };
    let (mut events, _) = read_before(request, id, event_id, count)?;
    events.extend(new_events);
    render(Transcript::new(request, id, &events, None, |_, latest| latest >= event_id))
}

pub(super) fn event_in_full(request: &BrowserRequest) -> Result<String> {
    let event_id = request.query.number("at").unwrap_or(0);
    let events = read_from(request, &request.query.text("id"), event_id, MAX_CALL_SPAN)?;
    let logged = events.first().ok_or(Error::Refused("there is no such event".into()))?;
    let result = results_by_call(&events).get(&logged.event_id).map(|it| text_of(&it.event));
    render(EventInFull { event: &logged.event, result })
}

impl<'a> Transcript<'a> {
    /// The end of the transcript, or all of it from the event that the address names.
    pub(super) fn latest(request: &'a BrowserRequest, id: &'a str) -> Result<Self> {
        let (mut events, mut earlier) = read_before(request, id, i64::MAX, EVENTS_AT_ONCE)?;
        if let Some(event_id) = request.query.number("at")
            && events.first().is_some_and(|it| event_id < it.event_id)
        {
            (events, earlier) = read_before(request, id, event_id, MAX_CALL_SPAN)?;
            events.extend(read_from(request, id, event_id, u32::MAX)?);
        }
        Ok(Self::new(request, id, &events, earlier, |_, _| true))
    }

    /// `is_wanted` gets an event's id, and the id of its result or else its own again.
    fn new(
        request: &'a BrowserRequest,
        id: &'a str,
        events: &[Logged],
        earlier: Option<i64>,
        is_wanted: impl Fn(i64, i64) -> bool,
    ) -> Self {
        let results = results_by_call(events);
        let mut entries = Vec::new();
        for logged in events {
            let result = results.get(&logged.event_id).copied();
            if is_wanted(logged.event_id, result.unwrap_or(logged).event_id)
                && let Some(kind) = kind_of(&logged.event)
            {
                let has_failed = result.map(|it| it.event.is_failed_call());
                entries.push(Entry { logged: logged.clone(), kind, has_failed });
            }
        }
        let last_event_id = events.last().map_or(0, |it| it.event_id);
        Self { request, id, entries, earlier, last_event_id }
    }

    /// A reply's words, and in an outline the data that it ends with if a workflow asked for some.
    fn words_and_data<'r>(&self, event_id: &i64, reply: &'r str) -> (&'r str, Option<String>) {
        let is_for_workflow = || {
            let part = Part::MessageBefore { event_id: *event_id };
            let found = self.request.run(ReadEvents { id: self.id.to_owned(), part });
            let is_step = |it: &Logged| matches!(&it.event, Event::Message { from, .. } if from == WORKFLOW_SENDER);
            found.is_ok_and(|it| it.iter().any(is_step))
        };
        match text::split_closing_object(reply) {
            Some((words, data)) if is_for_workflow() => (words, Some(text::outline(&data))),
            _ => (reply, None),
        }
    }
}

impl HtmlSafe for Transcript<'_> {}

/// Also returns the id of the first event, if there may be more before it.
fn read_before(
    request: &BrowserRequest,
    id: &str,
    event_id: i64,
    count: u32,
) -> Result<(Vec<Logged>, Option<i64>)> {
    let events =
        request.run(ReadEvents { id: id.to_owned(), part: Part::Before { event_id, count } })?;
    let first = if events.len() < count as usize { None } else { events.first() };
    let earlier = first.map(|it| it.event_id);
    Ok((events, earlier))
}

fn read_from(request: &BrowserRequest, id: &str, event_id: i64, count: u32) -> Result<Vec<Logged>> {
    request.run(ReadEvents { id: id.to_owned(), part: Part::From { event_id, count } })
}

/// Each result, by the id of its call's event.
fn results_by_call(events: &[Logged]) -> HashMap<i64, &Logged> {
    let mut open_calls = HashMap::new();
    let mut results = HashMap::new();
    for logged in events {
        if let Event::Call { number, .. } = logged.event {
            open_calls.insert(number, logged.event_id);
        } else if let Event::Result { number, .. } = logged.event
            && let Some(call) = open_calls.remove(&number)
        {
            results.insert(call, logged);
        }
    }
    results
}

/// `None` for an event that gets no entry.
fn kind_of(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Result { .. } | Event::Ended { status: Status::Completed, .. } => return None,
        Event::Step(step) if matches!(step.state, StepState::Done | StepState::Skipped) => {
            return None;
        }
        // A group of steps fails with one inside it, which has said why.
        Event::Step(step) if step.state == StepState::Failed && step.error.is_none() => {
            return None;
        }
        Event::Reply { reply, .. } if reply.text.trim().is_empty() => return None,
        // The page shows only whole replies.
        Event::Discarded => return None,
        Event::Message { .. } => "message",
        Event::Reply { .. } => "reply",
        Event::Call { .. } => "call",
        Event::Asked { .. } => "asked",
        Event::Answered { .. } => "answered",
        Event::Compacted { .. } => "compacted",
        Event::Consulted { .. } => "consulted",
        Event::Step(_) => "step",
        Event::Outcome { .. } => "outcome",
        Event::Notice { .. } => "notice",
        Event::Warning { .. } => "warning",
        Event::Ended { .. } => "ended",
    })
}

fn text_of(event: &Event) -> &str {
    match event {
        Event::Message { text, .. }
        | Event::Result { text, .. }
        | Event::Outcome { text }
        | Event::Notice { text }
        | Event::Warning { text }
        | Event::Compacted { summary: text, .. } => text,
        Event::Reply { reply, .. } => &reply.text,
        _ => "",
    }
}

/// The first words after the code of a message that Cairn or a workflow wrote, which is folded.
/// `None` for any other.
fn folded_message<'a>(from: &str, text: &'a str) -> Option<&'a str> {
    let words = text[cairn_context::end_of_code(text)..].trim();
    let words =
        if words.starts_with('<') { words.split_once('>').map_or(words, |it| it.1) } else { words };
    [CAIRN_SENDER, WORKFLOW_SENDER].contains(&from).then(|| truncate(words.trim(), MAX_LINE_BYTES))
}

/// The arguments that say most about a call, in one line.
fn call_summary(call: &ToolCall) -> String {
    let values = SHOWN_ARGUMENTS.iter().filter_map(|name| call.arguments.get(name));
    let line = values.map(text::outline).collect::<Vec<_>>().join(" ");
    truncate(line.lines().next().unwrap_or_default(), MAX_LINE_BYTES).to_owned()
}

/// An answer to questions is shown without their ids, which only the agent knows.
fn answer_in_words(answer: &Answer) -> String {
    match answer {
        Answer::Answers(answers) => answers.values().cloned().collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

fn request_in_words(request: &Request) -> String {
    match request {
        Request::Questions { questions } => {
            questions.iter().map(|it| it.question.as_str()).collect::<Vec<_>>().join("\n")
        }
        Request::Merge { .. } => request.to_string().lines().next().unwrap_or_default().to_owned(),
        other => other.to_string(),
    }
}

/// Each argument's name and text. The arguments are as a model wrote them, so may be no object.
fn arguments_of(call: &ToolCall) -> Vec<(&str, String)> {
    let text = text::outline;
    match &call.arguments {
        Value::Object(all) => all.iter().map(|(name, value)| (&**name, text(value))).collect(),
        other => vec![("arguments", text(other))],
    }
}

/// `None` unless the call edits a file.
fn diff_of_call(ToolCall { name, arguments, .. }: &ToolCall) -> Option<FileDiff> {
    fn replacement(edit: &Value) -> Option<(&str, &str)> {
        edit["search"].as_str().zip(edit["replace"].as_str())
    }
    if !name.ends_with("apply_edits") && !name.ends_with("file_actions") {
        return None;
    }
    let whole =
        arguments["rewrite"].as_str().or(arguments["content"].as_str()).map(|new| ("", new));
    let batch = arguments["edits"].as_array().into_iter().flatten().filter_map(replacement);
    let edits: Vec<_> = replacement(arguments).into_iter().chain(whole).chain(batch).collect();
    let bytes: usize = edits.iter().map(|(old, new)| old.len() + new.len()).sum();
    let path = arguments["path"].as_str()?;
    (1..=MAX_DIFF_BYTES).contains(&bytes).then(|| text::diff_of(path, &edits))
}

fn stored_answers(answers: &Value) -> Vec<ModelAnswer> {
    Vec::deserialize(answers).unwrap_or_else(|error| {
        log_failure::<()>("read the Oracle's stored answers", Err(error));
        Vec::new()
    })
}
