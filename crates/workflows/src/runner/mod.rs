//! Runs a list of steps in order, and keeps the journal.
//!
//! A step has a key, such as `rounds[2].verify#3` for its third attempt in the second round. Its
//! result is stored under that key once it has succeeded or its failure is dealt with. The failure
//! that ends a run is not journalled, so a resume comes back to that step.

mod agents;
mod bodies;
mod loops;
mod remote;
mod worktrees;

use std::{
    cell::Cell,
    collections::HashMap,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    Action, Body, Checking, Executor, Inputs, Library, Progress, Request, State, Step, Stop,
    Workflow,
    built_in::INTERVIEW,
    document::RESULT,
    failure, is_failure, slug,
    step::OnFailure,
    templates::{Variables, variable_name},
    to_json,
};

pub use remote::{run_item, sends_items};
pub use worktrees::WHERE_WORK_IS;

/// In the journal: how often the run has ended in failure. No step's key starts so.
const FAILURES: &str = ":failures";
const OUTPUT: &str = "output";

struct Runner<'a> {
    library: &'a Library,
    performer: &'a dyn Executor,
    failures: u64,
    /// This lock is held from bringing a worktree up to date until it is merged.
    landing: Mutex<()>,
}

pub struct Conclusion {
    pub text: String,
    /// The result of the step `output`, if the workflow has one.
    pub output: Value,
}

/// Where a step runs, and what it can read.
#[derive(Clone)]
struct Frame<'a> {
    workflow: &'a Workflow,
    inputs: &'a Inputs,
    variables: Variables,
    worktree: Option<String>,
    /// Counts the tokens of each step that encloses this one.
    token_counters: Vec<Arc<AtomicUsize>>,
    /// In a list, the item's place.
    position: usize,
    /// In a remote list, the worktree that each item builds on.
    builds_on: Arc<[Option<String>]>,
}

/// Runs the workflow `name`, or what is left of it.
pub fn run(
    library: &Library,
    name: &str,
    inputs: &Inputs,
    performer: &dyn Executor,
) -> Result<Conclusion, Stop> {
    let failures = performer.recall(FAILURES)?.and_then(|it| it.as_u64()).unwrap_or(0);
    let outcome = Runner { library, performer, failures, landing: Mutex::default() }
        .run(name, inputs.clone());
    if matches!(outcome, Err(Stop::Failed { .. } | Stop::Broke(_))) {
        performer.remember(FAILURES, &(failures + 1).into())?;
    }
    outcome
}

impl Runner<'_> {
    fn run(&self, name: &str, mut inputs: Inputs) -> Result<Conclusion, Stop> {
        let workflow = self.find(name)?;
        let topic = topic(&inputs);
        let text = |result: &Value| result["text"].as_str().unwrap_or_default().to_owned();
        if inputs.interviews {
            let interview = Workflow::parse("interview", INTERVIEW).map_err(|it| it.to_string())?;
            inputs.task =
                text(&self.workflow(&Frame::new(&interview, &inputs, &topic), "interview:")?);
        }
        let frame = Frame::new(workflow, &inputs, &topic);
        let has_check = |workflow: &Workflow, wanted: fn(&Checking) -> bool| {
            workflow.all_steps().iter().any(|step| matches!(&step.body, Body::Check(check) if !check.is_strict && wanted(check)))
        };
        if !has_check(workflow, |it| it.is_baseline)
            && self.library.values().any(|it| has_check(it, |_| true))
        {
            let checking = Checking { is_baseline: true, ..Checking::default() };
            let baseline = Step::new("checks", Body::Check(checking));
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

    /// Returns the results of the workflow's steps, and its closing words as `text`.
    fn workflow(&self, frame: &Frame, prefix: &str) -> Result<Value, Stop> {
        let workflow = frame.workflow;
        let mut frame = frame.clone();
        let mut results = self.steps(&workflow.steps, &mut frame, prefix)?;
        if workflow.sections.contains_key(RESULT) {
            results["text"] = workflow.templates.section(RESULT, &frame.variables)?.into();
        }
        Ok(results)
    }

    /// Returns the steps' results by id, and the last `text` among them.
    fn steps(&self, steps: &[Step], frame: &mut Frame, prefix: &str) -> Result<Value, Stop> {
        let mut at = 0;
        let mut results = Map::new();
        let mut attempts = vec![0; steps.len()];
        let mut returns = HashMap::new();
        // The snapshot that each check left when it last failed.
        let mut failed_trees = HashMap::new();
        while let Some(step) = steps.get(at) {
            attempts[at] += 1;
            let key = match attempts[at] {
                1 => format!("{prefix}{}", step.id),
                attempt => format!("{prefix}{}#{attempt}", step.id),
            };
            let mut next = at + 1;
            let is_resumed = self.try_number(&key)? > 0;
            let goes_back = matches!(step.on_failure, OnFailure::GoBack { .. });
            let is_replayed = goes_back && self.performer.recall(&key)?.is_some();
            let outcome = self.journalled(step, &key, frame, |frame| self.step(step, &key, frame));
            // An attempt that has changed nothing would only be followed by another like it.
            let is_stuck = match &outcome {
                Err(Stop::Failed { result, .. }) if let Some(tree) = result["tree"].as_str() => {
                    let left = result["tree_after"].as_str().unwrap_or(tree);
                    failed_trees.insert(at, left.to_owned()).is_some_and(|it| it == tree)
                        && !is_replayed
                }
                _ => false,
            };
            let result = match (outcome, &step.on_failure) {
                (Ok(result), _) => result,
                (Err(Stop::Failed { why, result }), OnFailure::Continue) => {
                    self.record_failure(&key, &why, result)?
                }
                (Err(Stop::Broke(why)), OnFailure::Continue) => {
                    self.record_failure(&key, &why, Value::Null)?
                }
                // Each resume allows one more return, or it could only ever fail again.
                (Err(Stop::Failed { why, result }), OnFailure::GoBack { to, at_most })
                    if is_resumed || !is_stuck && returns.get(&at).unwrap_or(&0) < at_most =>
                {
                    *returns.entry(at).or_insert(0) += 1;
                    next = steps.iter().position(|it| it.id == *to).unwrap_or(at);
                    frame.variables.set("failure", &why);
                    self.record_failure(&key, &why, result)?
                }
                (Err(Stop::Failed { why, result }), OnFailure::GoBack { to, .. })
                    if matches!(step.body, Body::Check(_)) =>
                {
                    let words = frame.variables.text_of(&variable_name(to), "text");
                    let why = with_last_words(why, words, is_stuck);
                    return Err(Stop::Failed { why, result }.within(step, results));
                }
                (Err(stop), _) => return Err(stop.within(step, results)),
            };
            if goes_back && next > at {
                frame.variables.set("failure", ());
            }
            frame.variables.set(&variable_name(&step.id), &result);
            if let Some(text) = result.get("text") {
                results.insert("text".to_owned(), text.clone());
            }
            results.insert(variable_name(&step.id), result);
            at = next;
        }
        Ok(results.into())
    }

    /// Returns the step's result from the journal, or else runs `work` and reports its progress.
    fn journalled(
        &self,
        step: &Step,
        key: &str,
        frame: &Frame,
        work: impl FnOnce(&Frame) -> Result<Value, Stop>,
    ) -> Result<Value, Stop> {
        if let Some(result) = self.performer.recall(key)? {
            return into_outcome(result);
        }
        let start = Instant::now();
        let counter = Arc::new(AtomicUsize::new(0));
        let is_item = key.ends_with(']');
        let proves_nothing = Cell::new(false);
        let tell = |state, error: Option<&String>| {
            // A step that only computes a value is not worth a line, unless it fails.
            if !matches!(step.body, Body::Value(_)) || state == State::Failed {
                self.performer.tell(Progress {
                    step: key.to_owned(),
                    title: if is_item { None } else { step.title.clone() },
                    state,
                    took: start.elapsed(),
                    tokens: counter.load(Relaxed),
                    error: error.cloned(),
                    proves_nothing: proves_nothing.get(),
                });
            }
        };
        if !is_item
            && let Some(condition) = &step.condition
            && !frame.holds(condition)?
        {
            let skipped = with_field(Value::Null, "skipped", true);
            self.performer.remember(key, &skipped)?;
            tell(State::Skipped, None);
            return Ok(skipped);
        }
        tell(State::Started, None);
        let mut frame = frame.clone();
        frame.token_counters.push(counter.clone());
        let outcome = work(&frame).map(|result| with_field(result, "ok", true));
        match &outcome {
            Ok(result) => {
                self.performer.remember(key, result)?;
                let is_check = matches!(step.body, Body::Check(_));
                proves_nothing.set(is_check && result["passed"].get(0).is_none());
                tell(State::Done, None);
            }
            Err(Stop::Failed { why, .. } | Stop::Broke(why)) => {
                // The steps inside a group have reported the reason already.
                let is_group = !step.inner().is_empty() || step.repetition.is_some() && !is_item;
                tell(State::Failed, (!is_group).then_some(why));
            }
            Err(Stop::Blocked(_)) => tell(State::Failed, None),
            Err(_) => {}
        }
        outcome
    }

    /// Journals a failure that has been dealt with.
    fn record_failure(&self, key: &str, why: &str, result: Value) -> Result<Value, Stop> {
        let result = failed(result, why);
        self.performer.remember(key, &result)?;
        Ok(result)
    }

    fn perform(&self, id: String, frame: &Frame, action: Action) -> Result<Value, Stop> {
        if let Some(result) = self.performer.recall(&id)? {
            return Ok(result);
        }
        let request = Request { id, worktree: frame.worktree.clone(), action };
        let done = self.performer.perform(&request)?;
        self.performer.remember(&request.id, &done.result)?;
        for counter in &frame.token_counters {
            counter.fetch_add(done.tokens, Relaxed);
        }
        Ok(done.result)
    }

    /// A step's try number goes up only when it has failed and the run has ended since: a crash
    /// after a failure must find the same requests in the journal.
    fn try_number(&self, key: &str) -> Result<u64, Stop> {
        let Some(last) = self.performer.recall(&format!("{key}:failed"))? else { return Ok(0) };
        let [number, failures] = [0, 1].map(|at| last[at].as_u64().unwrap_or(0));
        Ok(number + u64::from(failures < self.failures))
    }

    fn note_failure(&self, key: &str, try_number: u64) -> Result<(), Stop> {
        self.performer.remember(&format!("{key}:failed"), &to_json([try_number, self.failures]))
    }
}

impl<'a> Frame<'a> {
    fn new(workflow: &'a Workflow, inputs: &'a Inputs, topic: &str) -> Self {
        let mut variables = Variables::default();
        for (name, value) in fields_of(to_json(inputs)) {
            variables.set(&name, value);
        }
        variables.set("slug", slug(topic));
        let (worktree, token_counters, position, builds_on) = Default::default();
        Self { workflow, inputs, variables, worktree, token_counters, position, builds_on }
    }

    fn text(&self, template: &str) -> Result<String, Stop> {
        Ok(self.workflow.templates.text(template, &self.variables)?)
    }

    fn holds(&self, condition: &str) -> Result<bool, Stop> {
        Ok(self.workflow.templates.holds(condition, &self.variables)?)
    }

    fn fill(&self, value: &Value) -> Result<Value, Stop> {
        Ok(self.workflow.templates.fill(value, &self.variables)?)
    }
}

impl Stop {
    /// Adds the step's id to the reason, and keeps the results of the steps before it.
    fn within(self, step: &Step, mut results: Map<String, Value>) -> Self {
        let name = |why: String| format!("{}: {why}", step.id);
        match self {
            Self::Failed { why, result } => {
                results.insert(variable_name(&step.id), failed(result, &why));
                Self::Failed { why: name(why), result: results.into() }
            }
            Self::Broke(why) => Self::Broke(name(why)),
            other => other,
        }
    }
}

/// Adds what the agent said last to the reason why the checks end a run.
fn with_last_words(mut why: String, words: Option<String>, is_stuck: bool) -> String {
    if is_stuck {
        why += "\n\nThe last attempt changed nothing, so no other was made.";
    }
    match words.filter(|it| !it.trim().is_empty()) {
        Some(words) => format!("{why}\n\nThe agent said: {}", words.trim()),
        None => why,
    }
}

/// What files are named after: the task, or else the file that stands in for it.
fn topic(inputs: &Inputs) -> String {
    match inputs.file().and_then(|it| Path::new(it).file_stem()) {
        Some(stem) if inputs.task.is_empty() => stem.to_string_lossy().into_owned(),
        _ => inputs.task.clone(),
    }
}

fn into_outcome(result: Value) -> Result<Value, Stop> {
    if is_failure(&result) {
        let why = result["error"].as_str().unwrap_or("it failed").to_owned();
        return Err(Stop::Failed { why, result });
    }
    Ok(result)
}

fn parse<T: DeserializeOwned>(result: &Value) -> Result<T, Stop> {
    T::deserialize(result)
        .map_err(|error| Stop::Broke(format!("the stored result of a step is damaged: {error}")))
}

fn failed(result: Value, why: &str) -> Value {
    merged(result, failure(why))
}

/// Lays the fields of `more` over those of `result`.
fn merged(result: Value, more: Value) -> Value {
    fields_of(result).into_iter().chain(fields_of(more)).collect()
}

fn with_field(result: Value, name: &str, value: impl Into<Value>) -> Value {
    let mut fields = fields_of(result);
    fields.insert(name.to_owned(), value.into());
    fields.into()
}

/// A result that is not an object becomes the field `value`.
fn fields_of(result: Value) -> Map<String, Value> {
    match result {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        other => Map::from_iter([("value".to_owned(), other)]),
    }
}
