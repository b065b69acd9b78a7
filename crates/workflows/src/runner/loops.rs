//! A step that repeats, or runs for each item of a list.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc,
    thread,
};

use serde_json::{Value, json};

use super::{Frame, Runner, failed, with};
use crate::{
    Step, Stop,
    order::Order,
    reading::variable,
    step::{OnFailure, Repetition},
};

/// What has become of the items of a list so far.
struct Tally<'a> {
    items: &'a [Value],
    order: Order,
    has_started: Vec<bool>,
    results: Vec<Option<Value>>,
    /// No more are started once there is one.
    halt: Option<Stop>,
    has_verdict: bool,
}

impl Runner<'_> {
    pub(super) fn step(&self, step: &Step, key: &str, frame: &Frame) -> Result<Value, Stop> {
        match &step.repetition {
            None => self.pass(step, key, frame),
            Some(Repetition::Rounds { at_most, until }) => {
                self.rounds(step, key, frame, *at_most, until.as_deref())
            }
            Some(Repetition::Items { list, is_parallel, workers }) => {
                let items = match frame.workflow.templates.value(list, &frame.variables)? {
                    Value::Array(items) => items,
                    Value::Null => Vec::new(),
                    _ => return Err(Stop::Broke(format!("`{list}` is not a list"))),
                };
                let workers =
                    workers.as_ref().map(|it| frame.workflow.templates.value(it, &frame.variables));
                let most = workers
                    .transpose()?
                    .and_then(|it| it.as_f64())
                    .map_or(usize::MAX, |it| it as usize);
                self.each(
                    step,
                    key,
                    frame,
                    &items,
                    is_parallel.then(|| most.min(self.performer.width()).max(1)),
                )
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
        let (mut rounds, mut is_settled, mut frame) = (Vec::new(), false, frame.clone());
        while rounds.len() < at_most && !is_settled {
            let (key, mut after) = (format!("{key}[{}]", rounds.len() + 1), frame.clone());
            frame.variables.set("round", rounds.len() + 1);
            frame.variables.set("rounds", &rounds);
            after.variables.clone_from(&frame.variables);
            let result =
                self.journalled(step, &key, &frame, |frame| self.pass(step, &key, frame))?;
            after.variables.set(&variable(&step.id), &result);
            for inner in step.inner().iter().map(|it| variable(&it.id)) {
                after.variables.set(&inner, &result[&inner]);
            }
            is_settled = until
                .map_or(Ok(false), |it| frame.workflow.templates.holds(it, &after.variables))?;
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
        let (order, count) = (Order::of(items)?, items.len());
        let mut tally = Tally {
            items,
            order,
            has_started: vec![false; count],
            results: vec![None; count],
            halt: None,
            has_verdict: false,
        };
        let width = parallel.unwrap_or(1);
        // One after the other, an item builds on those before it.
        let goes_on_after_failure = parallel.is_some() || step.on_failure == OnFailure::Continue;
        thread::scope(|threads| {
            let ((sender, endings), mut running) = (mpsc::channel(), 0);
            loop {
                while running < width
                    && let Some(at) = tally.start_next(goes_on_after_failure)
                {
                    let (key, sender, mut frame) = (
                        format!("{key}[{}]", tally.order.labels[at]),
                        sender.clone(),
                        frame.clone(),
                    );
                    frame.variables.set("item", &items[at]);
                    frame.variables.set(
                        "needs",
                        Vec::from_iter(tally.order.needs[at].iter().map(|it| &tally.results[*it])),
                    );
                    threads.spawn(move || {
                        let work = || {
                            self.journalled(step, &key, &frame, |frame| {
                                self.pass(step, &key, frame)
                            })
                        };
                        let crashed = Err(Stop::Broke("a fault in Cairn stopped it".to_owned()));
                        sender.send((at, catch_unwind(AssertUnwindSafe(work)).unwrap_or(crashed)))
                    });
                    running += 1;
                }
                let Some((at, outcome)) = (running > 0).then(|| endings.recv().ok()).flatten()
                else {
                    break;
                };
                running -= 1;
                tally.end(at, outcome);
            }
        });
        tally.conclude(step.on_failure == OnFailure::Continue)
    }
}

impl Tally<'_> {
    fn start_next(&mut self, goes_on_after_failure: bool) -> Option<usize> {
        let has_failure = self.results.iter().flatten().any(|it| it["ok"] == false);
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
        self.has_verdict |= matches!(outcome, Err(Stop::Failed { .. }));
        let result = match outcome {
            Ok(result) => result,
            Err(Stop::Failed { why, result }) => failed(result, &why),
            Err(Stop::Broke(why)) => failed(Value::Null, &why),
            Err(halt) => return self.halt = self.halt.take().or(Some(halt)),
        };
        self.results[at] = Some(with(result, json!({ "item": self.items[at] })));
    }

    fn conclude(self, keeps_results: bool) -> Result<Value, Stop> {
        self.halt.map_or(Ok(()), Err)?;
        let (mut faults, mut unstarted, mut each) = (Vec::new(), Vec::new(), Vec::new());
        for ((label, item), result) in self.order.labels.iter().zip(self.items).zip(self.results) {
            unstarted.extend(result.is_none().then_some(label.as_str()));
            faults.extend(
                result
                    .as_ref()
                    .and_then(|it| it["error"].as_str())
                    .map(|why| format!("{label}: {why}")),
            );
            each.push(result.unwrap_or(json!({ "item": item, "ok": false, "skipped": true, "error": "it was not started" })));
        }
        faults.extend(
            (!unstarted.is_empty()).then(|| format!("Not started: {}.", unstarted.join(", "))),
        );
        match (faults.join("\n"), json!({ "each": each })) {
            (why, result) if why.is_empty() => Ok(result),
            (why, result) if self.has_verdict || keeps_results => Err(Stop::Failed { why, result }),
            (why, _) => Err(Stop::Broke(why)),
        }
    }
}
