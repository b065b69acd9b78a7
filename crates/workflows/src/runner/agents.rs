//! A step that prompts an agent, which gets one chance to make up for what its answer lacks.

use serde_json::{Value, json};

use super::{Frame, Runner, bodies::Artifact, verdict, with};
use crate::{
    Action, AgentStep, Bounds, Prompt, Step, Stop, step::OWN_SESSION, workflow::ARGUMENTS,
};

impl Runner<'_> {
    pub(super) fn consult(
        &self,
        step: &Step,
        agent: &AgentStep,
        prefix: &str,
        frame: &Frame,
        artifact: Option<&Artifact>,
    ) -> Result<Value, Stop> {
        let own_file = artifact.map(|it| it.path.clone());
        let writes = agent
            .bounds
            .writes
            .as_ref()
            .map(|all| all.iter().map(|it| frame.text(it)).chain(own_file.map(Ok)).collect());
        let bounds = Bounds { writes: writes.transpose()?, ..agent.bounds.clone() };
        let prompt = Prompt {
            role: (agent.who != OWN_SESSION).then(|| frame.text(&agent.who)).transpose()?,
            model: agent
                .model
                .as_ref()
                .map(|it| frame.text(it))
                .transpose()?
                .filter(|it| !it.is_empty()),
            name: prefix.to_owned(),
            follows: None,
            text: words(step, agent, frame)? + &agent.terms(&bounds),
            bounds,
        };
        let ask = |prefix: &str, prompt| {
            verdict(self.perform(format!("{prefix}:do"), frame, Action::Prompt(prompt))?)
        };
        let judge = |prefix: &str, reply: &Value, earlier: &str| {
            let mut result = reply.clone();
            if let Some(shape) = &agent.returns {
                let found = shape.find_in(reply["text"].as_str().unwrap_or_default());
                let (fields, text) =
                    found.map_err(|why| Stop::Failed { why, result: reply.clone() })?;
                // A repair often has nothing but the JSON.
                result = with(
                    with(result, fields.into()),
                    json!({ "text": if text.is_empty() { earlier } else { &text } }),
                );
            }
            self.inspect(step, prefix, frame, artifact, result)
        };
        let first = ask(prefix, prompt.clone())?;
        let (why, result) = match judge(prefix, &first, "") {
            Err(Stop::Failed { why, result }) => (why, result),
            other => return other,
        };
        // A repair must not be a way to more calls, unless it has a file to write.
        let max_tool_calls =
            prompt.bounds.max_tool_calls.map(|most| if artifact.is_some() { most } else { 0 });
        let bounds = Bounds { max_tool_calls, ..prompt.bounds.clone() };
        let repair = Prompt {
            follows: first["session_id"].as_str().map(str::to_owned),
            text: include_str!("../../prompts/repair.md").trim_end().replace("{why}", &why)
                + &agent.terms(&bounds),
            bounds,
            ..prompt
        };
        let prefix = format!("{prefix}:repair");
        judge(&prefix, &ask(&prefix, repair)?, result["text"].as_str().unwrap_or_default())
    }
}

impl AgentStep {
    /// What the agent is told of its bounds, and of the form of its answer.
    pub(crate) fn terms(&self, Bounds { max_tool_calls, writes, without }: &Bounds) -> String {
        let calls = max_tool_calls.map(|most| match most {
            0 => "call no tool".to_owned(),
            most => format!("make at most {most} tool calls"),
        });
        let writes = writes.as_ref().map(|paths| match paths.is_empty() {
            true => "change no file".to_owned(),
            false => format!("write only {}", paths.join(", ")),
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

fn words(step: &Step, agent: &AgentStep, frame: &Frame) -> Result<String, Stop> {
    let task = &frame.inputs.task;
    match (&frame.workflow.plain, &agent.prompt) {
        (Some(text), _) if text.contains(ARGUMENTS) => Ok(text.replace(ARGUMENTS, task)),
        (Some(text), _) => Ok(format!("{text}\n\n{task}").trim_end().to_owned()),
        (_, Some(template)) => frame.text(template),
        _ => Ok(frame.workflow.templates.section(&step.id, &frame.variables)?),
    }
}
