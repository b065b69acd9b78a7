//! Runs a list of steps in order, and keeps the journal.
//!
//! A step has a key, such as `rounds[2].verify#3` for its third attempt in the second round. Under
//! that key stands its result, once it has succeeded or its failure has been dealt with. The failure
//! that ends a run is not journalled, so a resume comes back to that step.

mod agents;
mod bodies;
mod loops;
mod worktrees;

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use serde_json::{Map, Value, json};

use crate::{
    Action, Body, Checking, Inputs, Library, Performer, Progress, Request, State, Step, Stop,
    Workflow, built_in::INTERVIEW, reading::variable, slug, step::OnFailure, templates::Variables,
    workflow::RESULT,
};

/// In the journal: how often the run has ended in failure. No step's key starts so.
const FAILURES: &str = ":failures";
const OUTPUT: &str = "output";

struct Runner<'a> {
    library: &'a Library,
    performer: &'a dyn Performer,
    failures: u64,
    /// Held from bringing a worktree up to date until it is merged.
    landing: Mutex<()>,
}

pub struct Conclusion {
    pub text: String,
    /// The result of its step `output`, if it has one.
    pub output: Value,
}

/// Where a step runs, and what it can read.
#[derive(Clone)]
struct Frame<'a> {
    workflow: &'a Workflow,
    inputs: &'a Inputs,
    variables: Variables,
    worktree: Option<String>,
    /// The tokens of each step around this one.
    meters: Vec<Arc<AtomicUsize>>,
}

/// Runs the workflow `name`, or what is left of it.
pub fn run(
    library: &Library,
    name: &str,
    inputs: &Inputs,
    performer: &dyn Performer,
) -> Result<Conclusion, Stop> {
    let failures = performer.recall(FAILURES)?.and_then(|it| it.as_u64()).unwrap_or(0);
    let outcome = Runner { library, performer, failures, landing: Mutex::default() }
        .whole(name, inputs.clone());
    if matches!(outcome, Err(Stop::Failed { .. } | Stop::Broke(_))) {
        performer.remember(FAILURES, &(failures + 1).into())?;
    }
    outcome
}

impl Runner<'_> {
    fn whole(&self, name: &str, mut inputs: Inputs) -> Result<Conclusion, Stop> {
        let (workflow, topic) = (self.find(name)?, topic(&inputs));
        let text = |result: &Value| result["text"].as_str().unwrap_or_default().to_owned();
        if inputs.interviews {
            let interview = Workflow::parse("interview", INTERVIEW).map_err(|it| it.to_string())?;
            inputs.task =
                text(&self.workflow(&Frame::new(&interview, &inputs, &topic), "interview:")?);
        }
        let frame = Frame::new(workflow, &inputs, &topic);
        let checks = |it: &Workflow| -> Vec<bool> {
            let kind = |step: &Step| match &step.body {
                Body::Check(checking) if !checking.is_strict => Some(checking.is_baseline),
                _ => None,
            };
            it.all_steps().into_iter().filter_map(kind).collect()
        };
        if !checks(workflow).contains(&true)
            && self.library.values().any(|it| !checks(it).is_empty())
        {
            let baseline = Step::new(
                "checks",
                Body::Check(Checking { is_baseline: true, ..Checking::default() }),
            );
            self.steps(&[baseline], &mut frame.clone(), "before:")?;
        }
        let mut results = self.workflow(&frame, "")?;
        let mut output = results[OUTPUT].take();
        if let Some(fields) = output.as_object_mut() {
            fields.retain(|key, _| !["ok", "text", "skipped"].contains(&key.as_str()));
        }
        Ok(Conclusion { text: text(&results), output })
    }

    fn find(&self, name: &str) -> Result<&Workflow, Stop> {
        self.library.get(name).ok_or(Stop::Broke(format!("there is no workflow {name}")))
    }

    /// Gives its steps' results, and its closing words as `text`.
    fn workflow(&self, frame: &Frame, prefix: &str) -> Result<Value, Stop> {
        let (Frame { workflow, .. }, mut frame) = (frame, frame.clone());
        let mut results = self.steps(&workflow.steps, &mut frame, prefix)?;
        if workflow.sections.contains_key(RESULT) {
            results["text"] = workflow.templates.section(RESULT, &frame.variables)?.into();
        }
        Ok(results)
    }

    /// Gives their results by their ids, and the last `text` among them.
    fn steps(&self, steps: &[Step], frame: &mut Frame, prefix: &str) -> Result<Value, Stop> {
        let (mut at, mut results) = (0, Map::new());
        let (mut attempts, mut returns) = (vec![0; steps.len()], HashMap::new());
        while let Some(step) = steps.get(at) {
            attempts[at] += 1;
            let key = match attempts[at] {
                1 => format!("{prefix}{}", step.id),
                attempt => format!("{prefix}{}#{attempt}", step.id),
            };
            let (mut next, is_resumed) = (at + 1, self.try_number(&key)? > 0);
            let result = match (
                self.journalled(step, &key, frame, |frame| self.step(step, &key, frame)),
                &step.on_failure,
            ) {
                (Ok(result), _) => result,
                (Err(Stop::Failed { why, result }), OnFailure::Continue) => {
                    self.settle(&key, &why, result)?
                }
                (Err(Stop::Broke(why)), OnFailure::Continue) => {
                    self.settle(&key, &why, Value::Null)?
                }
                // Each resume allows one more return, or it could only ever fail again.
                (Err(Stop::Failed { why, result }), OnFailure::GoBack { to, at_most })
                    if is_resumed || returns.get(&at).unwrap_or(&0) < at_most =>
                {
                    *returns.entry(at).or_insert(0) += 1;
                    next = steps.iter().position(|it| it.id == *to).unwrap_or(at);
                    frame.variables.set("failure", &why);
                    self.settle(&key, &why, result)?
                }
                (Err(stop), _) => return Err(stop.within(step, results)),
            };
            if matches!(step.on_failure, OnFailure::GoBack { .. }) && next > at {
                frame.variables.set("failure", ());
            }
            frame.variables.set(&variable(&step.id), &result);
            results.extend(result.get("text").map(|text| ("text".to_owned(), text.clone())));
            results.insert(variable(&step.id), result);
            at = next;
        }
        Ok(results.into())
    }

    /// Its result from the journal, or else from `work`, with word of its start and its end.
    fn journalled(
        &self,
        step: &Step,
        key: &str,
        frame: &Frame,
        work: impl FnOnce(&Frame) -> Result<Value, Stop>,
    ) -> Result<Value, Stop> {
        if let Some(result) = self.performer.recall(key)? {
            return verdict(result);
        }
        let (start, meter, is_item) =
            (Instant::now(), Arc::new(AtomicUsize::new(0)), key.ends_with(']'));
        let tell = |state, error: Option<&String>| {
            // What only computes is not worth a line, unless it fails.
            if !matches!(step.body, Body::Value(_)) || state == State::Failed {
                let (title, took, tokens) =
                    (step.title.clone().filter(|_| !is_item), start.elapsed(), meter.load(Relaxed));
                self.performer.tell(Progress {
                    step: key.to_owned(),
                    title,
                    state,
                    took,
                    tokens,
                    error: error.cloned(),
                });
            }
        };
        let condition = step.condition.as_ref().filter(|_| !is_item);
        if !condition.map_or(Ok(true), |it| frame.workflow.templates.holds(it, &frame.variables))? {
            let skipped = json!({ "skipped": true });
            self.performer.remember(key, &skipped)?;
            tell(State::Skipped, None);
            return Ok(skipped);
        }
        tell(State::Started, None);
        let mut frame = frame.clone();
        frame.meters.push(meter.clone());
        let outcome = work(&frame).map(|result| with(result, json!({ "ok": true })));
        match &outcome {
            Ok(result) => {
                self.performer.remember(key, result)?;
                tell(State::Done, None);
            }
            // Those inside it have said why.
            Err(Stop::Failed { why, .. } | Stop::Broke(why)) => {
                let is_group = !step.inner().is_empty() || step.repetition.is_some() && !is_item;
                tell(State::Failed, Some(why).filter(|_| !is_group));
            }
            Err(Stop::Blocked(_)) => tell(State::Failed, None),
            Err(_) => {}
        }
        outcome
    }

    /// Journals a failure that has been dealt with.
    fn settle(&self, key: &str, why: &str, result: Value) -> Result<Value, Stop> {
        let result = failed(result, why);
        self.performer.remember(key, &result).map(|()| result)
    }

    fn perform(&self, id: String, frame: &Frame, action: Action) -> Result<Value, Stop> {
        if let Some(result) = self.performer.recall(&id)? {
            return Ok(result);
        }
        let request = Request { id, worktree: frame.worktree.clone(), action };
        let done = self.performer.perform(&request)?;
        self.performer.remember(&request.id, &done.result)?;
        for meter in &frame.meters {
            meter.fetch_add(done.tokens, Relaxed);
        }
        Ok(done.result)
    }

    /// It goes up when the step has failed and the run has ended since, and only then: a crash
    /// after a failure must find the same requests in the journal.
    fn try_number(&self, key: &str) -> Result<u64, Stop> {
        let Some(last) = self.performer.recall(&format!("{key}:failed"))? else { return Ok(0) };
        let [number, failures] = [0, 1].map(|at| last[at].as_u64().unwrap_or(0));
        Ok(number + u64::from(failures < self.failures))
    }

    fn note_failure(&self, key: &str, try_number: u64) -> Result<(), Stop> {
        self.performer.remember(&format!("{key}:failed"), &json!([try_number, self.failures]))
    }
}

impl<'a> Frame<'a> {
    fn new(workflow: &'a Workflow, inputs: &'a Inputs, topic: &str) -> Self {
        let mut variables = Variables::default();
        for (name, value) in json!(inputs).as_object().into_iter().flatten() {
            variables.set(name, value);
        }
        variables.set("slug", slug(topic));
        Self { workflow, inputs, variables, worktree: None, meters: Vec::new() }
    }

    fn text(&self, template: &str) -> Result<String, Stop> {
        Ok(self.workflow.templates.text(template, &self.variables)?)
    }

    fn fill(&self, value: &Value) -> Result<Value, Stop> {
        Ok(self.workflow.templates.fill(value, &self.variables)?)
    }
}

impl Stop {
    /// Names the step, and keeps what those before it gave.
    fn within(self, step: &Step, mut results: Map<String, Value>) -> Self {
        let name = |why: String| format!("{}: {why}", step.id);
        match self {
            Self::Failed { why, result } => {
                results.insert(variable(&step.id), failed(result, &why));
                Self::Failed { why: name(why), result: results.into() }
            }
            Self::Broke(why) => Self::Broke(name(why)),
            other => other,
        }
    }
}

/// What files are named after: the task, or else the file that stands in for it.
fn topic(inputs: &Inputs) -> String {
    let file = inputs
        .options
        .values()
        .find_map(|it| std::path::Path::new(it["path"].as_str()?).file_stem());
    file.filter(|_| inputs.task.is_empty())
        .map_or(inputs.task.clone(), |it| it.to_string_lossy().into_owned())
}

fn verdict(result: Value) -> Result<Value, Stop> {
    match result["ok"] == false {
        true => Err(Stop::Failed {
            why: result["error"].as_str().unwrap_or("it failed").to_owned(),
            result,
        }),
        false => Ok(result),
    }
}

/// What [`verdict`] reads back as a failure.
fn failed(result: Value, why: &str) -> Value {
    with(result, json!({ "ok": false, "error": why }))
}

/// `result` as an object, with the fields of `more` laid over it.
fn with(result: Value, more: Value) -> Value {
    let fields = |value| match value {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        other => Map::from_iter([("value".to_owned(), other)]),
    };
    fields(result).into_iter().chain(fields(more)).collect()
}
