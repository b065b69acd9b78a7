//! A step that repeats, or runs for each item of a list.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};

use super::{Frame, Runner, failed, remote::earlier_attempts, with_field};
use crate::{
    Step, Stop, is_failure,
    order::Order,
    step::{OnFailure, Repetition},
    templates::variable_name,
};

/// What has become of the items of a list so far.
struct ItemStates<'a> {
    items: &'a [Value],
    order: Order,
    has_started: Vec<bool>,
    results: Vec<Option<Value>>,
    /// Why the run must halt. No more items start once this is set.
    halt: Option<Stop>,
    /// An item was carried out and failed, as opposed to breaking.
    has_failed_item: bool,
}

impl Runner<'_> {
    pub(super) fn step(&self, step: &Step, key: &str, frame: &Frame) -> Result<Value, Stop> {
        match &step.repetition {
            None => self.run_once(step, key, frame),
            Some(Repetition::Rounds { at_most, until }) => {
                self.rounds(step, key, frame, *at_most, until.as_deref())
            }
            Some(Repetition::Items { list, is_parallel, workers }) => {
                let items = match frame.workflow.templates.value(list, &frame.variables)? {
                    Value::Array(items) => items,
                    Value::Null => Vec::new(),
                    _ => return Err(Stop::Broke(format!("`{list}` is not a list"))),
                };
                // Remote items take no session here, and wait in their queue.
                let is_remote = Self::is_remote(step, frame)?;
                let mut width = if is_remote { items.len() } else { self.performer.width() };
                if let Some(workers) = workers
                    && let Some(most) =
                        frame.workflow.templates.value(workers, &frame.variables)?.as_f64()
                {
                    width = width.min(most as usize);
                }
                let mut frame = frame.clone();
                if is_remote {
                    frame.builds_on = earlier_attempts(step, &frame, &items)?.into();
                }
                let outcome =
                    self.each(step, key, &frame, &items, is_parallel.then_some(width.max(1)));
                if is_remote && !matches!(outcome, Err(Stop::Paused(_) | Stop::Cancelled)) {
                    self.finish_remote(key, &frame)?;
                }
                outcome
            }
        }
    }

    fn rounds(
        &self,
        step: &Step,
        key: &str,
        frame: &Frame,
        at_most: usize,
        until: Option<&str>,
    ) -> Result<Value, Stop> {
        let mut rounds = Vec::new();
        let mut is_settled = false;
        let mut frame = frame.clone();
        while rounds.len() < at_most && !is_settled {
            let key = format!("{key}[{}]", rounds.len() + 1);
            frame.variables.set("round", rounds.len() + 1);
            frame.variables.set("rounds", &rounds);
            let mut after = frame.clone();
            let result =
                self.journalled(step, &key, &frame, |frame| self.run_once(step, &key, frame))?;
            after.variables.set(&variable_name(&step.id), &result);
            for inner in step.inner().iter().map(|it| variable_name(&it.id)) {
                after.variables.set(&inner, &result[&inner]);
            }
            if let Some(condition) = until {
                is_settled = after.holds(condition)?;
            }
            rounds.push(result);
        }
        let last = rounds.last().cloned().unwrap_or_default();
        Ok(json!({ "text": last["text"], "last": last, "settled": is_settled, "rounds": rounds }))
    }

    fn each(
        &self,
        step: &Step,
        key: &str,
        frame: &Frame,
        items: &[Value],
        parallel: Option<usize>,
    ) -> Result<Value, Stop> {
        let mut states = ItemStates {
            items,
            order: Order::of(items)?,
            has_started: vec![false; items.len()],
            results: vec![None; items.len()],
            halt: None,
            has_failed_item: false,
        };
        let width = parallel.unwrap_or(1);
        // In a sequential list, each item builds on the items before it.
        let goes_on_after_failure = parallel.is_some() || step.on_failure == OnFailure::Continue;
        thread::scope(|threads| {
            let (sender, endings) = mpsc::channel();
            let mut running = 0;
            loop {
                while running < width
                    && let Some(at) = states.start_next(goes_on_after_failure)
                {
                    let key = format!("{key}[{}]", states.order.labels[at]);
                    let sender = sender.clone();
                    let mut frame = Frame { position: at, ..frame.clone() };
                    frame.variables.set("item", &items[at]);
                    frame.variables.set(
                        "needs",
                        Vec::from_iter(
                            states.order.needs[at].iter().map(|it| &states.results[*it]),
                        ),
                    );
                    threads.spawn(move || {
                        let work = || {
                            self.journalled(step, &key, &frame, |frame| {
                                self.run_once(step, &key, frame)
                            })
                        };
                        let crashed = Err(Stop::Broke("a fault in Cairn stopped it".to_owned()));
                        sender.send((at, catch_unwind(AssertUnwindSafe(work)).unwrap_or(crashed)))
                    });
                    running += 1;
                }
                if running == 0 {
                    break;
                }
                let Ok((at, outcome)) = endings.recv() else { break };
                running -= 1;
                states.end(at, outcome);
            }
        });
        states.conclude(step.on_failure == OnFailure::Continue)
    }
}

impl ItemStates<'_> {
    fn start_next(&mut self, goes_on_after_failure: bool) -> Option<usize> {
        let has_failure = self.results.iter().flatten().any(is_failure);
        if self.halt.is_some() || has_failure && !goes_on_after_failure {
            return None;
        }
        let is_done = |at: &usize| self.results[*at].as_ref().is_some_and(|it| it["ok"] == true);
        let next = (0..self.items.len())
            .find(|at| !self.has_started[*at] && self.order.needs[*at].iter().all(is_done))?;
        self.has_started[next] = true;
        Some(next)
    }

    fn end(&mut self, at: usize, outcome: Result<Value, Stop>) {
        self.has_failed_item |= matches!(outcome, Err(Stop::Failed { .. }));
        let result = match outcome {
            Ok(result) => result,
            Err(Stop::Failed { why, result }) => failed(result, &why),
            Err(Stop::Broke(why)) => failed(Value::Null, &why),
            Err(halt) => return self.halt = self.halt.take().or(Some(halt)),
        };
        self.results[at] = Some(with_field(result, "item", self.items[at].clone()));
    }

    fn conclude(self, keeps_results: bool) -> Result<Value, Stop> {
        if let Some(halt) = self.halt {
            return Err(halt);
        }
        let mut errors = Vec::new();
        let mut unstarted = Vec::new();
        let mut each = Vec::new();
        for ((label, item), result) in self.order.labels.iter().zip(self.items).zip(self.results) {
            let Some(result) = result else {
                unstarted.push(label.as_str());
                each.push(json!({ "item": item, "ok": false, "skipped": true, "error": "it was not started" }));
                continue;
            };
            if let Some(why) = result["error"].as_str() {
                errors.push(format!("{label}: {why}"));
            }
            each.push(result);
        }
        if !unstarted.is_empty() {
            errors.push(format!("Not started: {}.", unstarted.join(", ")));
        }
        let result = with_field(Value::Null, "each", each);
        if errors.is_empty() {
            Ok(result)
        } else if self.has_failed_item || keeps_results {
            Err(Stop::Failed { why: errors.join("\n"), result })
        } else {
            Err(Stop::Broke(errors.join("\n")))
        }
    }
}
