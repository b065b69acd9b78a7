//! A workflow's run: its timeline, its artifacts, and a chart of its scoreboard.

use std::collections::{HashMap, HashSet};

use cairn_host::operations::sessions::log::{Part, ReadEvents};
use cairn_operation::{Error, Result};
use cairn_sessions::{Event, Logged, Report, StepNews, StepState};
use cairn_tools::commands::ReadLines;
use serde_json::{Value, json};

use super::{Visit, joined, sessions::report};

/// Of the chart's plot, as its template draws it.
const WIDTH: f64 = 200.0;
const HEIGHT: f64 = 100.0;
const SCOREBOARD: &str = "| Round | Change | Figure | Best |";
/// The newest so many are looked in for a scoreboard.
const MAX_SEARCHED: usize = 3;

pub(super) fn of(visit: &Visit, session: &Report) -> Result<Value> {
    let wanted = ReadEvents { id: session.session_id.clone(), part: Part::Steps };
    let events = session.workflow.as_ref().map(|_| visit.run(wanted)).transpose()?;
    let steps = timeline(events.unwrap_or_default());
    let texts = session
        .artifacts
        .iter()
        .rev()
        .take(MAX_SEARCHED)
        .filter_map(|it| read(visit, session, it).ok());
    Ok(json!({ "steps": steps, "chart": texts.filter_map(|it| chart(&it)).next() }))
}

pub(super) fn artifact(visit: &Visit) -> Result<Value> {
    let (session, path) = (report(visit)?, visit.query.text("path"));
    if !session.artifacts.contains(&path) {
        return Err(Error::Refused("that run has no such artifact".into()));
    }
    let text = read(visit, &session, &path)?;
    Ok(json!({ "session": session, "path": path, "chart": chart(&text), "text": text }))
}

/// Each step's latest news, in the place of its start.
fn timeline(events: Vec<Logged>) -> Vec<Value> {
    let (mut steps, mut running) = (Vec::<(i64, StepNews)>::new(), HashMap::new());
    for Logged { event_id, event, .. } in events {
        let Event::Step(news) = event else { continue };
        let at = running.remove(&news.step).unwrap_or(steps.len());
        running.extend((news.state == StepState::Started).then(|| (news.step.clone(), at)));
        match steps.get_mut(at) {
            Some(start) => start.1 = news,
            None => steps.push((event_id, news)),
        }
    }
    let keys: HashSet<&str> = steps.iter().map(|it| it.1.step.as_str()).collect();
    let has_titles = steps.iter().any(|it| it.1.title.is_some());
    let row = |(event_id, news): &(i64, StepNews)| {
        let own = news.step.rsplit('.').next().unwrap_or_default();
        let item = news.step.strip_suffix(']').and_then(|it| it.rsplit_once('['));
        let is_worth_a_line = match item {
            Some((group, label)) => label != "1" || keys.contains(format!("{group}[2]").as_str()),
            // Where the author gave titles, the rest is bookkeeping.
            None => news.title.is_some() || !has_titles || news.tokens > 0,
        };
        let name = item.map_or(own.to_owned(), |(_, label)| format!("#{label}"));
        let is_inner = news.step.contains(['.', '[']);
        let more = json!({ "event_id": event_id, "name": name, "is_inner": is_inner });
        (is_worth_a_line || news.state == StepState::Failed).then(|| joined(json!(news), more))
    };
    steps.iter().filter_map(row).collect()
}

/// Its worktree may have been merged and removed.
fn read(visit: &Visit, session: &Report, path: &str) -> Result<String> {
    let folder = if session.folder.exists() { &session.folder } else { &session.home };
    Ok(visit.at(folder).run(ReadLines { path: path.into(), numbered: false })?.text)
}

fn chart(text: &str) -> Option<Value> {
    let rows = text
        .lines()
        .skip_while(|it| !it.starts_with(SCOREBOARD))
        .skip(2)
        .take_while(|it| it.starts_with('|'));
    let number = |cell: &str| cell.trim().parse::<f64>().ok().filter(|it| it.is_finite());
    let round = |row: &str| {
        let row = row.replace("\\|", "¦");
        let [_, _, change, figure, best, ..] = row.split('|').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((change.trim().to_owned(), number(figure), number(best)?))
    };
    let rounds: Vec<_> = rows.filter_map(round).collect();
    let figures =
        || rounds.iter().flat_map(|(_, figure, best)| figure.iter().chain([best]).copied());
    let (lowest, highest) = (figures().reduce(f64::min)?, figures().reduce(f64::max)?);
    let y =
        |it: f64| if highest > lowest { HEIGHT * (highest - it) / (highest - lowest) } else { 0.0 };
    let step = WIDTH / (rounds.len().max(2) - 1) as f64;
    let point = |(index, (change, figure, best)): (usize, &(String, Option<f64>, f64))| {
        json!({
            "change": change, "figure": figure.map(|it| it.to_string()), "best": best.to_string(),
            "x": step * index as f64, "y": figure.map(y), "best_y": y(*best),
        })
    };
    let points: Vec<Value> = rounds.iter().enumerate().map(point).collect();
    Some(json!({ "points": points, "lowest": lowest.to_string(), "highest": highest.to_string() }))
}
