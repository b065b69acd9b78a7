//! A step that prompts an agent. The agent gets one chance to repair its answer.

use serde_json::Value;

use super::{Frame, Runner, bodies::Artifact, into_outcome, merged, parse, with_field};
use crate::{
    Action, AgentReply, AgentStep, Bounds, Prompt, Step, Stop, document::ARGUMENTS,
    step::OWN_SESSION, templates::variable_name,
};

impl Runner<'_> {
    pub(super) fn prompt_agent(
        &self,
        step: &Step,
        agent: &AgentStep,
        prefix: &str,
        frame: &Frame,
        artifact: Option<&Artifact>,
    ) -> Result<Value, Stop> {
        let mut bounds = agent.bounds.clone();
        if let Some(paths) = &mut bounds.writes {
            for path in paths.iter_mut() {
                *path = frame.text(path)?;
            }
            paths.extend(artifact.map(|it| it.path.clone()));
        }
        let model = agent.model.as_deref().unwrap_or_default();
        let prompt = Prompt {
            role: if agent.role == OWN_SESSION { None } else { Some(frame.text(&agent.role)?) },
            model: Some(frame.text(model)?).filter(|it| !it.is_empty()),
            name: prefix.to_owned(),
            title: step.title.clone(),
            follows: frame
                .variables
                .text_of(&variable_name(&step.id), "session_id")
                .filter(|_| agent.continues),
            text: prompt_text(step, agent, frame)? + &agent.instructions(&bounds),
            bounds,
        };
        let ask = |prefix: &str, prompt| {
            into_outcome(self.perform(format!("{prefix}:do"), frame, Action::Prompt(prompt))?)
        };
        let validate = |prefix: &str, reply: &Value, earlier: &str| {
            let mut result = reply.clone();
            if let Some(shape) = &agent.returns {
                let found = shape.find_in(&parse::<AgentReply>(reply)?.text);
                let (fields, text) =
                    found.map_err(|why| Stop::Failed { why, result: reply.clone() })?;
                // A repair often has nothing but the JSON.
                let text = if text.is_empty() { earlier } else { &text };
                result = with_field(merged(result, fields.into()), "text", text);
            }
            self.check_requirements(step, prefix, frame, artifact, result)
        };
        let first = ask(prefix, prompt.clone())?;
        let (why, result) = match validate(prefix, &first, "") {
            Err(Stop::Failed { why, result }) => (why, result),
            other => return other,
        };
        // A repair must not be a way to more calls, unless it has a file to write.
        let max_tool_calls =
            prompt.bounds.max_tool_calls.map(|most| if artifact.is_some() { most } else { 0 });
        let bounds = Bounds { max_tool_calls, ..prompt.bounds.clone() };
        let repair = Prompt {
            follows: Some(parse::<AgentReply>(&first)?.session_id),
            text: include_str!("../../prompts/repair.md").trim_end().replace("{why}", &why)
                + &agent.instructions(&bounds),
            bounds,
            ..prompt
        };
        let prefix = format!("{prefix}:repair");
        validate(&prefix, &ask(&prefix, repair)?, result["text"].as_str().unwrap_or_default())
    }
}

impl AgentStep {
    /// What the agent is told of its bounds, and of the form of its answer.
    pub(crate) fn instructions(
        &self,
        Bounds { max_tool_calls, writes, without }: &Bounds,
    ) -> String {
        let calls = max_tool_calls.map(|most| match most {
            0 => "call no tool".to_owned(),
            most => format!("make at most {most} tool calls"),
        });
        let writes = writes.as_ref().map(|paths| match &paths[..] {
            [] => "change no file".to_owned(),
            _ => format!("write only {}", paths.join(", ")),
        });
        let without = (!without.is_empty()).then(|| format!("do without {}", without.join(", ")));
        let rules: Vec<String> = [calls, writes, without].into_iter().flatten().collect();
        let rules = (!rules.is_empty()).then(|| format!("\n\nIn this step, {}.", rules.join("; ")));
        let form = self
            .returns
            .as_ref()
            .map(|it| format!("\n\nEnd your reply with one JSON object of this form:\n{it}"));
        [rules, form].into_iter().flatten().collect()
    }
}

fn prompt_text(step: &Step, agent: &AgentStep, frame: &Frame) -> Result<String, Stop> {
    let task = &frame.inputs.task;
    match (&frame.workflow.plain, &agent.prompt) {
        (Some(text), _) if text.contains(ARGUMENTS) => Ok(text.replace(ARGUMENTS, task)),
        (Some(text), _) => Ok(format!("{text}\n\n{task}").trim_end().to_owned()),
        (_, Some(template)) => frame.text(template),
        _ => Ok(frame.workflow.templates.section(&step.id, &frame.variables)?),
    }
}
