//! An item that another machine works on: sending it, running it there, and landing its work here.

use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Frame, Runner, WHERE_WORK_IS, failed, fields_of, into_outcome, merged, parse, with_field,
    worktrees::{MAX_RESOLUTIONS, commit_message, conflict_prompt},
};
use crate::{
    Action, Body, Executor, Inputs, Landing, Library, MergeResult, OpenedWorktree, RemoteAction,
    RemoteItem, Resolved, Returned, Sending, Step, Stop, Work, remote::label_in,
    templates::variable_name, to_json,
};

/// An item's work on its way into the run's worktree.
struct Arrival<'a> {
    step: &'a Step,
    key: &'a str,
    /// What the ids of the requests that land it start with.
    id: String,
    frame: &'a Frame<'a>,
    work: Work,
    /// The worktree that holds `work`, once it has needed one.
    worktree: Option<String>,
}

/// Runs the steps of an item that another machine has sent, or what is left of them. Returns their
/// results, which may be a failure.
pub fn run_item(
    library: &Library,
    item: &RemoteItem,
    performer: &dyn Executor,
) -> Result<Value, Stop> {
    let runner = Runner { library, performer, failures: 0, landing: Mutex::default() };
    let workflow = runner.find(&item.workflow)?;
    let is_wanted = |step: &&Step| step.id == item.step && step.remote.is_some();
    let step = workflow.all_steps().into_iter().find(is_wanted);
    let step = step.ok_or(format!("{} has no remote step {}", item.workflow, item.step))?;
    let inputs = Inputs::deserialize(&item.variables).map_err(|it| it.to_string())?;
    let mut frame = Frame::new(workflow, &inputs, "");
    for (name, value) in &item.variables {
        frame.variables.set(name, value);
    }
    let mut results = match runner.run_body(step, &item.key, &frame) {
        Ok(results) => fields_of(results),
        Err(Stop::Failed { why, result }) => fields_of(failed(result, &why)),
        Err(Stop::Broke(why)) => fields_of(failed(Value::Null, &why)),
        Err(other) => return Err(other),
    };
    remove_code(step.inner().iter(), &mut results);
    Ok(results.into())
}

/// Whether the inputs alone show that the workflow `name` will send items to other machines.
pub fn sends_items(library: &Library, name: &str, inputs: &Inputs) -> bool {
    library.get(name).is_some_and(|workflow| {
        let frame = Frame::new(workflow, inputs, "");
        workflow.all_steps().iter().any(|step| Runner::is_remote(step, &frame).unwrap_or(false))
    })
}

impl Runner<'_> {
    pub(super) fn is_remote(step: &Step, frame: &Frame) -> Result<bool, Stop> {
        step.remote.as_ref().map_or(Ok(false), |it| frame.holds(&it.condition))
    }

    pub(super) fn run_remotely(
        &self,
        step: &Step,
        key: &str,
        frame: &Frame,
    ) -> Result<Value, Stop> {
        let try_number = self.try_number(key)?;
        let send = send_action(step, key, frame)?;
        let sent = self.remotely(format!("{key}:send~{try_number}"), frame, send)?;
        let id = format!("{key}:merge~{try_number}");
        let Returned { result, work } = parse(&sent)?;
        let mut arrival = Arrival { step, key, id, frame, work, worktree: None };
        let land = |result: Value| match self.land_arrival(&mut arrival) {
            Ok(landed) => Ok(merged(result, landed)),
            Err(Stop::Failed { why, .. } | Stop::Broke(why)) => Err(Stop::Failed { why, result }),
            Err(other) => Err(other),
        };
        match into_outcome(result).and_then(land) {
            Err(Stop::Failed { why, result }) => {
                let worktree = match arrival.worktree.clone() {
                    Some(worktree) => worktree,
                    None => self.open_arrival(&mut arrival, "kept", Vec::new())?,
                };
                self.note_failure(key, try_number)?;
                Err(Stop::Failed {
                    why: format!("{why}{WHERE_WORK_IS} {worktree}."),
                    result: with_field(result, "worktree", worktree),
                })
            }
            other => other,
        }
    }

    /// Is not journalled, since a resume may have sent items again.
    pub(super) fn finish_remote(&self, key: &str, frame: &Frame) -> Result<(), Stop> {
        let (id, worktree) = (format!("{key}:finish"), frame.worktree.clone());
        let action = Action::Remote(RemoteAction::Finish);
        self.performer.perform(&crate::Request { id, worktree, action }).map(drop)
    }

    /// Returns the fields that a local item gets from its merge.
    fn land_arrival(&self, arrival: &mut Arrival) -> Result<Value, Stop> {
        let Arrival { step, key, frame, .. } = *arrival;
        let fail = |why| Err(Stop::Failed { why, result: Value::Null });
        let message = commit_message(key, frame)?;
        let mut guard = None;
        let mut round = 0;
        let recheck = loop {
            let id = format!("{}:{round}", arrival.id);
            let (work, message) = (arrival.work.clone(), message.clone());
            let land = RemoteAction::Land {
                key: key.to_owned(),
                work,
                message,
                is_checked: step.rechecks,
            };
            let (work, paths) = match parse(&self.remotely(format!("{id}:land"), frame, land)?)? {
                Landing::Landed { recheck } => break recheck,
                Landing::Failed(why) => return fail(format!("after merging: {why}")),
                Landing::Conflicts { work, paths } => (work, paths),
            };
            round += 1;
            // Conflicts are resolved one item at a time, or each resolution would outdate the next.
            if guard.is_none() {
                guard = Some(self.landing.lock().unwrap_or_else(PoisonError::into_inner));
                continue;
            } else if round > MAX_RESOLUTIONS + 1 {
                return fail(format!("its conflicts were not resolved: {}", paths.join(", ")));
            }
            arrival.work = work;
            let worktree = self.open_arrival(arrival, &round.to_string(), paths.clone())?;
            let inside = Frame { worktree: Some(worktree.clone()), ..frame.clone() };
            let resolve = Action::Prompt(conflict_prompt(&worktree, &paths));
            self.perform(format!("{id}:resolve"), &inside, resolve)?;
            let read =
                self.remotely(format!("{id}:read"), frame, RemoteAction::Read { worktree })?;
            let Resolved { work, unresolved } = parse(&read)?;
            if !unresolved.is_empty() {
                return fail(format!("its conflicts were not resolved: {}", unresolved.join(", ")));
            }
            arrival.work = work;
        };
        if let Some(worktree) = arrival.worktree.clone() {
            self.perform(
                format!("{}:close", arrival.id),
                frame,
                Action::CloseWorktree { worktree },
            )?;
        }
        let landed = to_json(MergeResult::settled(true));
        Ok(if recheck.is_null() { landed } else { with_field(landed, "recheck", recheck) })
    }

    fn open_arrival(
        &self,
        arrival: &mut Arrival,
        occasion: &str,
        conflicts: Vec<String>,
    ) -> Result<String, Stop> {
        let open = RemoteAction::Open {
            topic: label_in(arrival.key).to_owned(),
            work: arrival.work.clone(),
            conflicts,
            replaces: arrival.worktree.clone(),
        };
        let id = format!("{}:{occasion}:open", arrival.id);
        let OpenedWorktree { worktree } = parse(&self.remotely(id, arrival.frame, open)?)?;
        Ok(arrival.worktree.insert(worktree).clone())
    }

    fn remotely(&self, id: String, frame: &Frame, action: RemoteAction) -> Result<Value, Stop> {
        self.perform(id, frame, Action::Remote(action))
    }
}

fn send_action(step: &Step, key: &str, frame: &Frame) -> Result<RemoteAction, Stop> {
    // Work lands unasked, which it may not do in the user's checkout.
    if frame.worktree.is_none() {
        let why = format!("the remote step {} must be inside a step that has a worktree", step.id);
        return Err(Stop::Blocked(why));
    }
    let mut variables = frame.variables.to_json();
    remove_code(frame.workflow.steps.iter().flat_map(Step::with_inner), &mut variables);
    let workflow = frame.workflow.name.clone();
    Ok(RemoteAction::Send(Sending {
        item: RemoteItem { workflow, step: step.id.clone(), key: key.to_owned(), variables },
        position: frame.position,
        builds_on: frame.builds_on.to_vec(),
        is_checked: step.rechecks,
    }))
}

/// For each item, the worktree with an earlier attempt at it.
pub(super) fn earlier_attempts(
    step: &Step,
    frame: &Frame,
    items: &[Value],
) -> Result<Vec<Option<String>>, Stop> {
    let Some(name) = step.remote.as_ref().and_then(|it| it.builds_on.as_ref()) else {
        return Ok(vec![None; items.len()]);
    };
    let mut variables = frame.variables.clone();
    let worktree_of = |item: &Value| {
        variables.set("item", item);
        Ok(frame.workflow.templates.value(name, &variables)?.as_str().map(str::to_owned))
    };
    items.iter().map(worktree_of).collect()
}

/// A call's result may quote files, which must travel only through git's filters. So of such a
/// result only the flags, the numbers, `files` and `error` are kept. `results` are those of `steps`.
fn remove_code<'a>(steps: impl Iterator<Item = &'a Step>, results: &mut Map<String, Value>) {
    for step in steps {
        let text = results.get("text").cloned();
        let Some(result) = results.get_mut(&variable_name(&step.id)) else { continue };
        let had_text = text.is_some_and(|it| it == result["text"]);
        remove_code_of(step, result);
        // A group's text is that of its last step.
        if had_text && result.get("text").is_none() {
            results.remove("text");
        }
    }
}

fn remove_code_of(step: &Step, result: &mut Value) {
    let Value::Object(fields) = result else { return };
    if matches!(step.body, Body::Call { .. }) {
        fields.retain(|name, value| {
            value.is_boolean() || value.is_number() || ["files", "error"].contains(&name.as_str())
        });
        return;
    }
    // The text of the file that the step has written.
    if step.file.is_some() {
        fields.remove("content");
    }
    remove_code(step.inner().iter(), fields);
    if step.repetition.is_some() {
        for (name, repeats) in fields {
            match (name.as_str(), repeats) {
                ("each" | "rounds", Value::Array(all)) => {
                    for one in all {
                        remove_code_of(step, one);
                    }
                }
                ("last", one) => remove_code_of(step, one),
                _ => {}
            }
        }
    }
}
