//! The actions that run or have just ended, by the id that the page gave each. A page that has lost
//! its connection sends the action again, and gets the reply of the first time.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cairn_repo::{Cancellation, Progress, locked};
use futures::Stream;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use super::outcome::Outcome;
use crate::ui::{request::BrowserRequest, text};

const MAX_ENDED: usize = 32;
const FORGOTTEN: &str =
    "The engine no longer knows whether that was done. Look at the page before you try again.";

/// One line of the response.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Line {
    Stage(String),
    Text(String),
    Outcome(Outcome),
    /// This and the two below end the response.
    Reply(Value),
    /// What would be lost. The page may send the action again, with the user's consent.
    Confirm(String),
    Error(String),
}

pub(in crate::ui) struct RunningActions(Mutex<Known>);

struct Known {
    /// Oldest first.
    actions: VecDeque<Arc<RunningAction>>,
    /// Each action that has come since then is among them.
    since: Instant,
}

pub(super) struct RunningAction {
    id: Option<String>,
    came_at: Instant,
    cancellation: Cancellation,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    lines: Vec<String>,
    has_ended: bool,
}

impl RunningActions {
    pub(in crate::ui) fn new() -> Self {
        Self(Mutex::new(Known { actions: VecDeque::new(), since: Instant::now() }))
    }

    /// Also returns whether the caller is to run the action. The parameter `age` says how many
    /// milliseconds ago the page first sent it.
    pub(super) fn find_or_add(&self, request: &BrowserRequest) -> (Arc<RunningAction>, bool) {
        let id = request.query.get("id").map(str::to_owned);
        let Known { actions, since } = &mut *locked(&self.0);
        if let Some(known) = actions.iter().find(|it| id.is_some() && it.id == id) {
            return (known.clone(), false);
        }
        let cancellation = request.cancellation.clone();
        let log = watch::Sender::default();
        let action = Arc::new(RunningAction { id, came_at: Instant::now(), cancellation, log });
        if Duration::from_millis(request.query.number("age").unwrap_or(0)) > since.elapsed() {
            action.send(Line::Error(FORGOTTEN.to_owned()));
            return (action, false);
        }
        let has_ended = |it: &Arc<RunningAction>| it.log.borrow().has_ended;
        if actions.iter().filter(|it| has_ended(it)).count() >= MAX_ENDED
            && let Some(oldest) =
                actions.iter().position(has_ended).and_then(|at| actions.remove(at))
        {
            *since = oldest.came_at.max(*since);
        }
        actions.push_back(action.clone());
        (action, true)
    }

    pub(in crate::ui) fn cancel(&self, id: &str) {
        if let Some(action) = locked(&self.0).actions.iter().find(|it| it.id.as_deref() == Some(id))
        {
            action.cancellation.cancel();
        }
    }
}

impl RunningAction {
    pub(super) fn send(&self, line: Line) {
        self.log.send_modify(|log| {
            log.has_ended = matches!(line, Line::Reply(_) | Line::Confirm(_) | Line::Error(_));
            log.lines.push(text::json(line) + "\n");
        });
    }

    /// All of the action's lines, from the first.
    pub(super) fn lines(&self) -> impl Stream<Item = Result<String, Infallible>> + use<> {
        futures::stream::unfold((self.log.subscribe(), 0), |(mut log, sent)| async move {
            let has_more = |log: &Log| log.lines.len() > sent || log.has_ended;
            let new = log.wait_for(has_more).await.ok()?.lines[sent..].to_vec();
            (!new.is_empty()).then(|| (Ok(new.concat()), (log, sent + new.len())))
        })
    }
}

impl Progress for RunningAction {
    fn begin(&self, stage: &'static str, _steps: usize) {
        self.send(Line::Stage(stage.to_owned()));
    }

    fn step(&self) {}
}
