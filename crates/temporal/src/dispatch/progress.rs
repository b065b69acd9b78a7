//! Shows what a worker does with an item as steps of the user's run.

use std::time::{Duration, Instant};

use cairn_sessions::{Event, Run, StepNews, StepState};
use cairn_workflows::RemoteItem;
use serde_json::Value;

use crate::{
    budget::Amount,
    protocol::{Heartbeat, ItemReport},
};

/// Every event is stored, so new tokens alone are shown only this often.
const TOKENS_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct ItemProgress<'a> {
    run: &'a Run,
    item: &'a RemoteItem,
    shown: Heartbeat,
    shown_at: Instant,
    is_queued: bool,
}

impl<'a> ItemProgress<'a> {
    pub(super) fn new(run: &'a Run, item: &'a RemoteItem) -> Self {
        Self { run, item, shown: Heartbeat::default(), shown_at: Instant::now(), is_queued: false }
    }

    /// Shows that no worker has the item, or has it any longer.
    pub(super) fn show_queued(&mut self) {
        if !std::mem::replace(&mut self.is_queued, true) {
            self.end_open_steps();
            self.restart_item(None, Amount::total(&self.shown.spent).tokens());
        }
    }

    pub(super) fn show(&mut self, now: &Heartbeat) {
        let is_new = now.attempt != self.shown.attempt;
        if is_new {
            if !std::mem::take(&mut self.is_queued) {
                self.end_open_steps();
            }
            let Heartbeat { worker: last, .. } = std::mem::take(&mut self.shown);
            if !last.is_empty() {
                let text =
                    format!("{} has taken over {} from {last}.", now.worker, self.item.label());
                self.run.record(Event::Notice { text });
            }
        }
        let steps = now.steps.get(self.shown.steps.len()..).unwrap_or_default();
        let has_spent = now.spent != self.shown.spent;
        if !is_new && steps.is_empty() && !(has_spent && self.shown_at.elapsed() >= TOKENS_INTERVAL)
        {
            return;
        }
        let worker = Some(now.worker.clone());
        if is_new || has_spent {
            self.restart_item(worker.clone(), Amount::total(&now.spent).tokens());
        }
        for news in steps {
            self.run.record(Event::Step(StepNews { worker: worker.clone(), ..news.clone() }));
        }
        (self.shown, self.shown_at) = (now.clone(), Instant::now());
    }

    pub(super) fn show_report(&mut self, report: &ItemReport) {
        self.show(&report.progress);
        let Heartbeat { worker, attempt, .. } = &report.progress;
        let label = self.item.label();
        for warning in &report.warnings {
            self.run.warn(format!("{label} on {worker}: {warning}"));
        }
        let mut lines =
            vec![format!("{label} is back from {worker}, where its session is {attempt}.")];
        let steps = report.result.iter().filter_map(Value::as_object).flatten();
        for (step, result) in steps.filter(|(_, it)| it["session_id"].is_string()) {
            // An agent that gives a verdict may say nothing beside it.
            let mut texts = ["text", "reason"].into_iter().filter_map(|it| result[it].as_str());
            lines
                .extend(texts.find(|it| !it.is_empty()).map(|it| format!("{step}: {}", it.trim())));
        }
        lines.extend(report.check_outputs.iter().cloned());
        self.run.record(Event::Notice { text: lines.join("\n") });
    }

    fn restart_item(&self, worker: Option<String>, tokens: usize) {
        self.run.record(Event::Step(StepNews {
            step: self.item.key.clone(),
            title: None,
            state: StepState::Started,
            milliseconds: 0,
            tokens,
            error: None,
            proves_nothing: false,
            is_queued: worker.is_none(),
            worker,
        }));
    }

    /// Fails the steps that the last attempt has left unfinished.
    fn end_open_steps(&self) {
        let Heartbeat { worker, steps, .. } = &self.shown;
        let is_last = |at: usize| steps[at + 1..].iter().all(|it| it.step != steps[at].step);
        for (at, news) in steps.iter().enumerate() {
            if news.state == StepState::Started && is_last(at) {
                self.run.record(Event::Step(StepNews {
                    state: StepState::Failed,
                    error: Some("its worker has stopped".to_owned()),
                    worker: Some(worker.clone()),
                    ..news.clone()
                }));
            }
        }
    }
}
