//! A workflow's run: its timeline, its artifacts, and a chart of its scoreboard.

use std::collections::HashMap;

use askama::{Template, filters::HtmlSafe};
use cairn_host::operations::sessions::log::{Part, ReadEvents};
use cairn_operation::{Error, Result};
use cairn_sessions::{Event, Logged, Report, State, StepNews, StepState, step_in_words};
use cairn_tools::commands::ReadLines;

use super::{Sidebar, named_session};
use crate::ui::{render, request::BrowserRequest, text};

/// The size of the chart's plot, as its template draws it.
const WIDTH: f64 = 200.0;
const HEIGHT: f64 = 100.0;
const SCOREBOARD: &str = "| Round | Change | Figure | Best |";
/// How many of the newest artifacts are searched for a scoreboard.
const MAX_SEARCHED: usize = 3;

/// The panel beside a session's transcript. It is empty if the session has run no workflow.
#[derive(Template)]
#[template(path = "parts/run.html")]
pub(super) struct RunPanel<'a> {
    request: &'a BrowserRequest,
    session: &'a Report,
    timeline: Vec<TimelineRow>,
    chart: Option<Chart>,
}

struct TimelineRow {
    /// The id of the event with which the step started.
    event_id: i64,
    name: String,
    step: StepNews,
}

#[derive(Template)]
#[template(path = "artifact.html")]
struct ArtifactPage<'a> {
    request: &'a BrowserRequest,
    sidebar: &'a Sidebar<'a>,
    session: Report,
    path: String,
    chart: Option<Chart>,
    content: String,
}

#[derive(Template)]
#[template(path = "parts/chart.html")]
struct Chart {
    /// There is at least one round.
    rounds: Vec<Round>,
    lowest: f64,
    highest: f64,
}

struct Round {
    change: String,
    /// `None` if the round measured nothing.
    figure: Option<f64>,
    best: f64,
}

pub(super) fn artifact(request: &BrowserRequest, sidebar: &Sidebar) -> Result<String> {
    let session = named_session(request)?;
    let path = request.query.text("path");
    if !session.artifacts.contains(&path) {
        return Err(Error::Refused("that run has no such artifact".into()));
    }
    let content = read_artifact(request, &session, &path)?;
    render(ArtifactPage { request, sidebar, session, path, chart: Chart::parse(&content), content })
}

impl<'a> RunPanel<'a> {
    pub(super) fn read(request: &'a BrowserRequest, session: &'a Report) -> Result<Self> {
        let events = match session.workflow {
            Some(_) => {
                request.run(ReadEvents { id: session.session_id.to_string(), part: Part::Steps })?
            }
            None => Vec::new(),
        };
        let mut newest = session.artifacts.iter().rev().take(MAX_SEARCHED);
        let chart = newest.find_map(|it| Chart::parse(&read_artifact(request, session, it).ok()?));
        Ok(Self { request, session, timeline: timeline(events), chart })
    }
}

impl HtmlSafe for RunPanel<'_> {}

/// Each step's latest state, in the order in which the steps started.
fn timeline(events: Vec<Logged>) -> Vec<TimelineRow> {
    let mut steps = Vec::<(i64, StepNews)>::new();
    let mut running = HashMap::new();
    for Logged { event_id, event, .. } in events {
        let Event::Step(step) = event else { continue };
        let at = running.remove(&step.step).unwrap_or(steps.len());
        if step.state == StepState::Started {
            running.insert(step.step.clone(), at);
        }
        match steps.get_mut(at) {
            Some((_, known)) => {
                *known = StepNews { worker: step.worker.or(known.worker.take()), ..step }
            }
            None => steps.push((event_id, step)),
        }
    }
    // Remote items all start at once, so each one's steps go below it.
    let starts: HashMap<String, i64> =
        steps.iter().map(|(id, it)| (it.step.clone(), *id)).collect();
    steps.sort_by_key(|(id, step)| {
        let item = step.step.rfind(']').filter(|_| step.worker.is_some());
        item.and_then(|end| starts.get(&step.step[..=end])).copied().unwrap_or(*id)
    });
    let has_titles = steps.iter().any(|it| it.1.title.is_some());
    let mut rows = Vec::new();
    for (event_id, step) in steps {
        let item = step.step.strip_suffix(']').and_then(|it| it.rsplit_once('['));
        let (name, is_worth_a_row) = match item {
            Some((group, label)) => {
                (item_name(label), label != "1" || starts.contains_key(&format!("{group}[2]")))
            }
            // Where the author gave titles, the steps without one are bookkeeping.
            None => (
                step_in_words(step.step.rsplit('.').next().unwrap_or_default(), None),
                step.title.is_some() || !has_titles || step.tokens > 0,
            ),
        };
        let is_unneeded = step.state == StepState::Skipped;
        if is_worth_a_row && !is_unneeded || step.state == StepState::Failed {
            rows.push(TimelineRow { event_id, name: step.title.clone().unwrap_or(name), step });
        }
    }
    rows
}

/// A round or an item without an id has a number.
fn item_name(label: &str) -> String {
    let is_number = label.parse::<u32>().is_ok() && !label.starts_with('0');
    if is_number { format!("No. {label}") } else { text::sentence(label) }
}

fn read_artifact(request: &BrowserRequest, session: &Report, path: &str) -> Result<String> {
    // The session's worktree may have been merged and removed.
    let folder = if session.folder.exists() { &session.folder } else { &session.home };
    Ok(request.in_folder(folder).run(ReadLines { path: path.into(), numbered: false })?.text)
}

impl Chart {
    /// `None` if the text has no scoreboard.
    fn parse(text: &str) -> Option<Self> {
        let rows = text.lines().skip_while(|it| !it.starts_with(SCOREBOARD)).skip(2);
        let rounds: Vec<Round> =
            rows.take_while(|it| it.starts_with('|')).filter_map(Round::parse).collect();
        let figures = || rounds.iter().flat_map(|it| it.figure.into_iter().chain([it.best]));
        let (lowest, highest) = (figures().reduce(f64::min)?, figures().reduce(f64::max)?);
        Some(Self { rounds, lowest, highest })
    }

    fn x(&self, round: &usize) -> String {
        format!("{:?}", WIDTH / (self.rounds.len().max(2) - 1) as f64 * *round as f64)
    }

    fn y(&self, figure: &f64) -> String {
        let range = self.highest - self.lowest;
        format!("{:?}", if range > 0.0 { HEIGHT * (self.highest - figure) / range } else { 0.0 })
    }
}

impl HtmlSafe for Chart {}

impl Round {
    fn parse(row: &str) -> Option<Self> {
        let number = |cell: &str| cell.trim().parse::<f64>().ok().filter(|it| it.is_finite());
        let row = row.replace("\\|", "¦");
        let [_, _, change, figure, best, ..] = row.split('|').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { change: change.trim().to_owned(), figure: number(figure), best: number(best)? })
    }
}
