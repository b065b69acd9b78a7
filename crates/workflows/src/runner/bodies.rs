//! One pass through a step: its file, what it does and what it requires.

use serde_json::{Value, json};

use super::{Frame, Runner, verdict, with};
use crate::{
    Action, Body, Command, Inputs, Step, Stop, reading::variable, templates::lone_expression,
};

/// A step's artifact.
pub(super) struct Artifact {
    pub(super) path: String,
    /// Its content before the step.
    pub(super) before: Value,
}

impl Runner<'_> {
    pub(super) fn in_place(&self, step: &Step, key: &str, frame: &Frame) -> Result<Value, Stop> {
        let (try_number, mut frame) = (self.try_number(key)?, frame.clone());
        let prefix = if try_number == 0 { key.to_owned() } else { format!("{key}~{try_number}") };
        let artifact = self.reserve(step, key, &frame)?;
        artifact.iter().for_each(|it| frame.variables.set("file", &it.path));
        // A failure inside a group is that step's own, and must not have the whole group redone.
        let result = match &step.body {
            Body::Steps(steps) => Some(self.steps(steps, &mut frame, &format!("{prefix}."))?),
            Body::Workflow { name, arguments } => {
                Some(self.nested(name, arguments, &prefix, &frame)?)
            }
            _ => None,
        };
        let outcome = match &step.body {
            Body::Agent(agent) => self.consult(step, agent, &prefix, &frame, artifact.as_ref()),
            _ => result
                .map_or_else(|| self.act(step, &prefix, &frame, artifact.as_ref()), Ok)
                .and_then(|result| self.inspect(step, &prefix, &frame, artifact.as_ref(), result)),
        };
        if let Err(Stop::Failed { .. }) = outcome {
            self.note_failure(key, try_number)?;
        }
        outcome
    }

    fn reserve(&self, step: &Step, key: &str, frame: &Frame) -> Result<Option<Artifact>, Stop> {
        let Some(wanted) = &step.file else { return Ok(None) };
        let reserved = self.perform(
            format!("{key}:file"),
            frame,
            Action::ReserveFile { path: frame.text(wanted)? },
        )?;
        let path = reserved["path"].as_str().unwrap_or_default().to_owned();
        let before = match &step.body {
            Body::Agent(agent) if agent.must_change => {
                self.read(format!("{key}:before"), frame, &path)?
            }
            _ => Value::Null,
        };
        Ok(Some(Artifact { path, before }))
    }

    fn read(&self, id: String, frame: &Frame, path: &str) -> Result<Value, Stop> {
        Ok(self.perform(id, frame, Action::ReadFile { path: path.to_owned() })?["content"].take())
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
            Body::Run(command) => Action::Run(Command {
                script: if command.is_computed {
                    frame.text(&command.script)?
                } else {
                    command.script.clone()
                },
                variables: command
                    .variables
                    .iter()
                    .map(|(name, it)| Ok((name.clone(), frame.fill(it)?)))
                    .collect::<Result<_, Stop>>()?,
                ..command.clone()
            }),
            Body::Ask { question, choices } => {
                let questions = match lone_expression(question)
                    .map(|_| frame.fill(&json!(question)))
                    .transpose()?
                {
                    Some(Value::Array(all)) => all,
                    _ => vec![
                        json!({ "id": step.id, "question": frame.text(question)?, "options": frame.fill(&json!(choices))? }),
                    ],
                };
                Action::Ask { questions: questions.into() }
            }
            Body::Write { appends } => Action::WriteFile {
                path: artifact.map(|it| it.path.clone()).unwrap_or_default(),
                text: frame.workflow.templates.section(&step.id, &frame.variables)? + "\n",
                appends: *appends,
            },
            Body::Value(value) => return frame.fill(value),
            Body::Agent(_) | Body::Steps(_) | Body::Workflow { .. } => return Ok(Value::Null),
        };
        verdict(self.perform(format!("{prefix}:do"), frame, action)?)
    }

    fn nested(
        &self,
        name: &str,
        arguments: &Value,
        prefix: &str,
        frame: &Frame,
    ) -> Result<Value, Stop> {
        let (workflow, mut given) =
            (self.find(name)?, frame.fill(arguments)?.as_object().cloned().unwrap_or_default());
        let task = given.remove("task").and_then(|it| it.as_str().map(str::to_owned));
        let inputs = Inputs {
            task: task.unwrap_or(frame.inputs.task.clone()),
            options: workflow.accept_options(given)?,
            ..frame.inputs.clone()
        };
        let (worktree, meters) = (frame.worktree.clone(), frame.meters.clone());
        self.workflow(
            &Frame { worktree, meters, ..Frame::new(workflow, &inputs, &inputs.task) },
            &format!("{prefix}."),
        )
    }

    /// Adds the artifact to the result, and holds both against what the step requires.
    pub(super) fn inspect(
        &self,
        step: &Step,
        prefix: &str,
        frame: &Frame,
        artifact: Option<&Artifact>,
        result: Value,
    ) -> Result<Value, Stop> {
        let (mut result, mut lacks) = (with(result, Value::Null), Vec::new());
        if let Some(Artifact { path, before }) = artifact {
            result["file"] = path.as_str().into();
            if !matches!(step.body, Body::Write { .. }) {
                result["content"] = self.read(format!("{prefix}:after"), frame, path)?;
                let is_blank = result["content"].as_str().is_none_or(|it| it.trim().is_empty());
                lacks.extend(
                    (is_blank || result["content"] == *before)
                        .then(|| format!("{path} was not written")),
                );
            }
        }
        let mut frame = frame.clone();
        frame.variables.set(&variable(&step.id), &result);
        for requirement in &step.requirements {
            if lacks.is_empty()
                && !frame.workflow.templates.holds(&requirement.condition, &frame.variables)?
            {
                let words = requirement.otherwise.as_ref().map(|it| frame.text(it)).transpose()?;
                lacks.push(
                    words.unwrap_or(format!(
                        "this must hold, and does not: {}",
                        requirement.condition
                    )),
                );
            }
        }
        lacks
            .pop()
            .map_or(Ok(()), |why| Err(Stop::Failed { why, result: result.clone() }))
            .map(|()| result)
    }
}
