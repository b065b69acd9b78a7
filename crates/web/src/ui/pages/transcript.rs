//! Events as entries. A call and its result are one entry, whose body is fetched when it is opened.

use std::collections::HashMap;

use cairn_host::operations::sessions::log::{Part, ReadEvents};
use cairn_operation::{Error, Result};
use cairn_repo::truncate;
use cairn_sessions::{Event, Logged, OWN_VOICE, Status, StepState, WORKFLOW_VOICE};
use serde_json::{Value, json};

use super::{Visit, joined};
use crate::ui::text::diff_of;

const EVENTS_AT_ONCE: u32 = 300;
/// How far a call and its result are looked for from each other.
const REACH: u32 = 100;
/// A larger edit is shown only when its call is opened.
const MAX_DIFF_BYTES: usize = 20_000;
const MAX_LINE_BYTES: usize = 160;

/// The end of it, or all from the event that the address names.
pub(super) fn latest(visit: &Visit, id: &str) -> Result<Value> {
    let read = |part| visit.run(ReadEvents { id: id.to_owned(), part });
    let mut events = read(Part::Before { event_id: i64::MAX, count: EVENTS_AT_ONCE })?;
    let mut is_whole = events.len() < EVENTS_AT_ONCE as usize;
    if let Some(event_id) =
        visit.query.number("at").filter(|at| events.first().is_some_and(|it| *at < it.event_id))
    {
        events = read(Part::Before { event_id, count: REACH })?;
        is_whole = events.len() < REACH as usize;
        events.extend(read(Part::From { event_id, count: u32::MAX })?);
    }
    let (first, last) =
        (events.first().map(|it| it.event_id), events.last().map_or(0, |it| it.event_id));
    Ok(
        json!({ "entries": entries(&events, |_, _| true), "earlier": first.filter(|_| !is_whole), "after": last }),
    )
}

pub(super) fn earlier(visit: &Visit) -> Result<Value> {
    let (id, event_id) = (visit.query.text("id"), visit.query.number("before").unwrap_or(0));
    let read = |part| visit.run(ReadEvents { id: id.clone(), part });
    let mut events = read(Part::Before { event_id, count: EVENTS_AT_ONCE })?;
    let first =
        events.first().map(|it| it.event_id).filter(|_| events.len() == EVENTS_AT_ONCE as usize);
    events.extend(read(Part::From { event_id, count: REACH })?);
    Ok(json!({ "id": id, "entries": entries(&events, |own, _| own < event_id), "earlier": first }))
}

/// With the earlier calls whose results are among them.
pub(in crate::ui) fn news(visit: &Visit, id: &str, events: Vec<Logged>) -> Result<Vec<Value>> {
    let event_id = events.first().map_or(0, |it| it.event_id);
    let has_result = events.iter().any(|it| matches!(it.event, Event::Result { .. }));
    let count = if has_result { REACH } else { 0 };
    let before =
        visit.run(ReadEvents { id: id.to_owned(), part: Part::Before { event_id, count } })?;
    Ok(entries(&[before, events].concat(), |_, latest| latest >= event_id))
}

pub(super) fn in_full(visit: &Visit) -> Result<Value> {
    let part = Part::From { event_id: visit.query.number("at").unwrap_or(0), count: REACH };
    let events = visit.run(ReadEvents { id: visit.query.text("id"), part })?;
    let event = events.first().ok_or(Error::Refused("there is no such event".into()))?;
    Ok(json!({ "event": event, "result": results(&events).get(&event.event_id).map(|it| it.1) }))
}

/// `is_wanted` gets an event's id, and that of its result or else its own again.
fn entries(events: &[Logged], is_wanted: impl Fn(i64, i64) -> bool) -> Vec<Value> {
    let results = results(events);
    let wanted = events.iter().filter(|it| {
        is_wanted(it.event_id, results.get(&it.event_id).map_or(it.event_id, |it| it.0))
    });
    wanted.filter_map(|it| entry(it, results.get(&it.event_id).map(|it| it.1))).collect()
}

/// Each one's id and text, by the id of its call.
fn results(events: &[Logged]) -> HashMap<i64, (i64, &str)> {
    let (mut open, mut all) = (HashMap::new(), HashMap::new());
    for Logged { event_id, event, .. } in events {
        match event {
            Event::Call { number, .. } => drop(open.insert(number, *event_id)),
            Event::Result { number, text, .. } => {
                all.extend(open.remove(number).map(|call| (call, (*event_id, text.as_str()))))
            }
            _ => {}
        }
    }
    all
}

fn entry(logged: &Logged, result: Option<&str>) -> Option<Value> {
    let Logged { event_id, made_at, event } = logged;
    let own = match event {
        Event::Result { .. } | Event::Ended { status: Status::Completed, .. } => return None,
        Event::Step(news) if matches!(news.state, StepState::Done | StepState::Skipped) => {
            return None;
        }
        Event::Reply { reply, .. } if reply.text.trim().is_empty() => return None,
        Event::Reply { model, reply, is_answer } => {
            json!({ "kind": "reply", "model": model, "text": reply.text, "is_answer": is_answer })
        }
        Event::Message { from, text, .. }
            if [OWN_VOICE, WORKFLOW_VOICE].contains(&from.as_str()) =>
        {
            json!({ "kind": "message", "from": from, "line": truncate(text.trim(), MAX_LINE_BYTES) })
        }
        Event::Call { call, .. } => {
            let standing = result
                .map_or("open", |it| if it.starts_with("Error: ") { "failed" } else { "done" });
            let line = event.to_string();
            let line = line.trim_start_matches("* ").trim_start_matches(&call.name);
            let diff = edits_in(&call.name, &call.arguments).filter(|_| standing != "failed");
            let diff = diff.map(|(path, edits)| diff_of(path, &edits));
            json!({ "kind": "call", "name": call.name, "line": line, "standing": standing, "diff": diff })
        }
        Event::Asked { request, .. } => json!({ "kind": "asked", "line": request.to_string() }),
        Event::Answered { by, answer, .. } => {
            json!({ "kind": "answered", "line": format!("Answered by {by}: {answer}") })
        }
        Event::Compacted { .. } => json!({ "kind": "compacted" }),
        other => json!(other),
    };
    Some(joined(own, json!({ "event_id": event_id, "made_at": made_at })))
}

/// The file, and each old text with its new one.
fn edits_in<'a>(tool: &str, arguments: &'a Value) -> Option<(&'a str, Vec<(&'a str, &'a str)>)> {
    let pair = |it: &'a Value| it["search"].as_str().zip(it["replace"].as_str());
    let whole =
        arguments["rewrite"].as_str().or(arguments["content"].as_str()).map(|new| ("", new));
    let batch = arguments["edits"].as_array().into_iter().flatten().filter_map(pair);
    let edits: Vec<_> = pair(arguments).into_iter().chain(whole).chain(batch).collect();
    let bytes: usize = edits.iter().map(|(old, new)| old.len() + new.len()).sum();
    let is_edit = tool.ends_with("apply_edits") || tool.ends_with("file_actions");
    arguments["path"]
        .as_str()
        .zip(Some(edits).filter(|_| is_edit && (1..=MAX_DIFF_BYTES).contains(&bytes)))
}
