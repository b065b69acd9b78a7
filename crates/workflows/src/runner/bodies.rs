//! Runs a step once: reserves its file, does its action and checks its requirements.

use serde_json::{Value, json};

use super::{Frame, Runner, fields_of, into_outcome, parse};
use crate::{
    Action, Body, FileContent, Inputs, ReservedFile, Step, Stop,
    step::Requirement,
    templates::{lone_expression, variable_name},
};

/// The file that a step writes.
pub(super) struct Artifact {
    pub(super) path: String,
    /// The file's content before the step, if the step must change it.
    pub(super) before: Option<String>,
}

impl Runner<'_> {
    pub(super) fn run_body(&self, step: &Step, key: &str, frame: &Frame) -> Result<Value, Stop> {
        let try_number = self.try_number(key)?;
        let mut frame = frame.clone();
        let prefix = if try_number == 0 { key.to_owned() } else { format!("{key}~{try_number}") };
        let artifact = self.reserve(step, key, &frame)?;
        if let Some(artifact) = &artifact {
            frame.variables.set("file", &artifact.path);
        }
        // A failure inside a group is that step's own, and must not have the whole group redone.
        let result = match &step.body {
            Body::Steps(steps) => Some(self.steps(steps, &mut frame, &format!("{prefix}."))?),
            Body::Workflow { name, arguments } => {
                Some(self.nested(name, arguments, &prefix, &frame)?)
            }
            _ => None,
        };
        let outcome = match &step.body {
            Body::Agent(agent) => {
                self.prompt_agent(step, agent, &prefix, &frame, artifact.as_ref())
            }
            _ => result
                .map_or_else(|| self.act(step, &prefix, &frame, artifact.as_ref()), Ok)
                .and_then(|result| {
                    self.check_requirements(step, &prefix, &frame, artifact.as_ref(), result)
                }),
        };
        if let Err(Stop::Failed { .. }) = outcome {
            self.note_failure(key, try_number)?;
        }
        outcome
    }

    fn reserve(&self, step: &Step, key: &str, frame: &Frame) -> Result<Option<Artifact>, Stop> {
        let Some(wanted) = &step.file else { return Ok(None) };
        let reserve = Action::ReserveFile { path: frame.text(wanted)? };
        let ReservedFile { path } = parse(&self.perform(format!("{key}:file"), frame, reserve)?)?;
        let before = match &step.body {
            Body::Agent(agent) if agent.must_change => {
                self.read(format!("{key}:before"), frame, &path)?
            }
            _ => None,
        };
        Ok(Some(Artifact { path, before }))
    }

    fn read(&self, id: String, frame: &Frame, path: &str) -> Result<Option<String>, Stop> {
        let file = self.perform(id, frame, Action::ReadFile { path: path.to_owned() })?;
        Ok(parse::<FileContent>(&file)?.content)
    }

    fn act(
        &self,
        step: &Step,
        prefix: &str,
        frame: &Frame,
        artifact: Option<&Artifact>,
    ) -> Result<Value, Stop> {
        let action = match &step.body {
            Body::Call { tool, arguments } => {
                Action::Call { tool: tool.clone(), arguments: frame.fill(arguments)? }
            }
            Body::Check(checking) => Action::Check(checking.clone()),
            Body::Run(command) => {
                let mut command = command.clone();
                if command.is_computed {
                    command.script = frame.text(&command.script)?;
                }
                for value in command.variables.values_mut() {
                    *value = frame.fill(value)?;
                }
                Action::Run(command)
            }
            Body::Ask { question, choices } => {
                let questions = if lone_expression(question).is_some()
                    && let list @ Value::Array(_) = frame.fill(&question.as_str().into())?
                {
                    list
                } else {
                    let question = frame.text(question)?;
                    let options = frame.fill(&choices.clone().into())?;
                    json!([{ "id": step.id, "question": question, "options": options }])
                };
                Action::Ask { questions }
            }
            Body::Write { appends } => Action::WriteFile {
                path: artifact.map(|it| it.path.clone()).unwrap_or_default(),
                text: frame.workflow.templates.section(&step.id, &frame.variables)? + "\n",
                appends: *appends,
            },
            Body::Value(value) => return frame.fill(value),
            Body::Agent(_) | Body::Steps(_) | Body::Workflow { .. } => return Ok(Value::Null),
        };
        into_outcome(self.perform(format!("{prefix}:do"), frame, action)?)
    }

    fn nested(
        &self,
        name: &str,
        arguments: &Value,
        prefix: &str,
        frame: &Frame,
    ) -> Result<Value, Stop> {
        let workflow = self.find(name)?;
        let mut given = fields_of(frame.fill(arguments)?);
        let task = given.remove("task").and_then(|it| it.as_str().map(str::to_owned));
        let inputs = Inputs {
            task: task.unwrap_or(frame.inputs.task.clone()),
            options: workflow.accept_options(given)?,
            ..frame.inputs.clone()
        };
        let inner = Frame {
            worktree: frame.worktree.clone(),
            token_counters: frame.token_counters.clone(),
            ..Frame::new(workflow, &inputs, &inputs.task)
        };
        self.workflow(&inner, &format!("{prefix}."))
    }

    /// Adds the step's file to its result, and checks both against the step's requirements.
    pub(super) fn check_requirements(
        &self,
        step: &Step,
        prefix: &str,
        frame: &Frame,
        artifact: Option<&Artifact>,
        result: Value,
    ) -> Result<Value, Stop> {
        let mut result = Value::Object(fields_of(result));
        if let Some(Artifact { path, before }) = artifact {
            result["file"] = path.as_str().into();
            if !matches!(step.body, Body::Write { .. }) {
                let content = self.read(format!("{prefix}:after"), frame, path)?;
                let is_unwritten =
                    content == *before || content.as_ref().is_none_or(|it| it.trim().is_empty());
                result["content"] = content.into();
                if is_unwritten {
                    return Err(Stop::Failed { why: format!("{path} was not written"), result });
                }
            }
        }
        let mut frame = frame.clone();
        frame.variables.set(&variable_name(&step.id), &result);
        for Requirement { condition, otherwise } in &step.requirements {
            if !frame.holds(condition)? {
                let why = match otherwise {
                    Some(template) => frame.text(template)?,
                    None => format!("this must hold, and does not: {condition}"),
                };
                return Err(Stop::Failed { why, result });
            }
        }
        Ok(result)
    }
}
