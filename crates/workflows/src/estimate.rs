//! What a run would do, and roughly what it would take, without running it.

use serde::{Deserialize, Serialize};

use crate::{
    AgentStep, Body, Inputs, Library, Step, Workflow,
    step::{OWN_SESSION, OnFailure, Repetition},
    templates::Variables,
};

/// What one step takes in a usual run. An agent sends its whole conversation again with each call.
const TOKENS_PER_REQUEST: usize = 5_000;
const REQUESTS_PER_PROMPT: usize = 3;
const DISCOVERY_TOKENS: usize = 8_000;
const ORACLE_TOKENS: usize = 6_000;
const ITEMS: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    pub steps: Vec<PlannedStep>,
    /// The tokens of a short run and of a long one, if nothing is retried.
    pub tokens: [usize; 2],
}

#[derive(Serialize, Deserialize)]
pub struct PlannedStep {
    pub id: String,
    pub title: Option<String>,
    /// How deeply the step is nested.
    pub depth: usize,
    /// What the step does, and within which limits.
    pub summary: String,
}

impl Workflow {
    /// `library` has the nested workflows, and `uses_models` says whether a tool uses a model.
    pub fn estimate(
        &self,
        library: &Library,
        inputs: &Inputs,
        has_model: bool,
        uses_models: &dyn Fn(&str) -> bool,
    ) -> Estimate {
        let mut steps = Vec::new();
        let is_skipped = |condition: &str| self.is_ruled_out(condition, inputs);
        let tokens = plan(&self.steps, library, uses_models, &is_skipped, 0, &mut steps);
        Estimate { steps, tokens: Estimate::around(if has_model { tokens } else { 0 }) }
    }

    /// Whether the task and the options alone make a condition false.
    fn is_ruled_out(&self, condition: &str, inputs: &Inputs) -> bool {
        let is_known = |name: &String| matches!(name.split('.').next(), Some("task" | "options"));
        let mut known = Variables::default();
        known.set("task", &inputs.task);
        known.set("options", &inputs.options);
        self.templates.variables_of_expression(condition).is_ok_and(|it| it.iter().all(is_known))
            && self.templates.holds(condition, &known) == Ok(false)
    }
}

impl Estimate {
    /// The short and the long run that go with a usual one.
    pub fn around(usual: usize) -> [usize; 2] {
        [usual / 2, usual.saturating_mul(2)]
    }
}

/// Adds `steps` to `planned`, and returns their tokens.
fn plan(
    steps: &[Step],
    library: &Library,
    uses_models: &dyn Fn(&str) -> bool,
    is_skipped: &dyn Fn(&str) -> bool,
    depth: usize,
    planned: &mut Vec<PlannedStep>,
) -> usize {
    let mut total = 0;
    for step in steps {
        planned.push(PlannedStep {
            id: step.id.clone(),
            title: step.title.clone(),
            depth,
            summary: step.summary(),
        });
        let once = match &step.body {
            Body::Agent(agent) => {
                // A step that returns a verdict is given what it needs, and seldom looks further.
                let most = match agent.returns {
                    Some(_) => 1,
                    None => agent.bounds.max_tool_calls.map_or(usize::MAX, |it| it + 1),
                };
                REQUESTS_PER_PROMPT.min(most) * TOKENS_PER_REQUEST
            }
            Body::Call { tool, arguments } if tool == "context_builder" => {
                let is_answered =
                    arguments["response_type"].as_str().is_some_and(|it| it != "clarify");
                DISCOVERY_TOKENS + if is_answered { ORACLE_TOKENS } else { 0 }
            }
            Body::Call { tool, .. } if uses_models(tool) => ORACLE_TOKENS,
            Body::Steps(inner) => plan(inner, library, uses_models, is_skipped, depth + 1, planned),
            // A nested workflow has a task and options of its own.
            Body::Workflow { name, .. } => library.get(name).map_or(0, |it| {
                plan(&it.steps, library, uses_models, &|_| false, depth + 1, planned)
            }),
            _ => 0,
        };
        let is_for_retries =
            step.condition.as_ref().is_some_and(|it| it.starts_with("rounds") || it == "failure");
        let times = match step.repetition {
            _ if is_for_retries || step.condition.as_deref().is_some_and(is_skipped) => 0,
            Some(Repetition::Rounds { at_most, until: None }) => at_most,
            Some(Repetition::Items { .. }) => ITEMS,
            _ => 1,
        };
        total = once.saturating_mul(times).saturating_add(total);
    }
    total
}

impl Step {
    fn summary(&self) -> String {
        let mut parts = vec![match &self.body {
            Body::Call { tool, .. } => format!("calls {tool}"),
            Body::Agent(agent) if agent.role == OWN_SESSION => "the run's own agent".to_owned(),
            Body::Agent(agent) if agent.role.contains('{') => "a fresh agent".to_owned(),
            Body::Agent(agent) => format!("a fresh {} agent", agent.role),
            Body::Ask { .. } => "asks you".to_owned(),
            Body::Check(checking) if checking.is_baseline => {
                "notes which checks fail already".to_owned()
            }
            Body::Check(checking) if checking.names.is_empty() => "runs the checks".to_owned(),
            Body::Check(checking) => format!("runs the check {}", checking.names.join(", ")),
            Body::Run(command) if command.is_computed => {
                "runs a command that you approve".to_owned()
            }
            Body::Run(command) => format!("runs `{}`", command.script.trim()),
            Body::Workflow { name, .. } => format!("runs the workflow {name}"),
            Body::Steps(_) => "these steps".to_owned(),
            Body::Write { .. } => "the engine writes a file".to_owned(),
            Body::Value(_) if self.requirements.is_empty() => "works out a value".to_owned(),
            Body::Value(_) => "verifies".to_owned(),
        }];
        if let Body::Agent(AgentStep { bounds, .. }) = &self.body {
            parts.extend(bounds.max_tool_calls.map(|most| format!("at most {most} tool calls")));
            parts.extend(bounds.writes.as_ref().map(|paths| match &paths[..] {
                [] if self.file.is_none() => "writes nothing".to_owned(),
                [] => "writes only its file".to_owned(),
                _ => format!("writes only {}", paths.join(", ")),
            }));
        }
        parts.extend(self.modifiers());
        if self.condition.is_some() {
            parts.push("if needed".to_owned());
        }
        parts.join(", ")
    }

    /// Describes how often and where the step runs, and what follows a failure.
    pub(crate) fn modifiers(&self) -> Vec<String> {
        let repetition = self.repetition.as_ref().map(|it| match it {
            Repetition::Rounds { at_most, until: None } => format!("{at_most} times"),
            Repetition::Rounds { at_most, .. } => format!("up to {at_most} rounds"),
            Repetition::Items { is_parallel: true, .. } => "for each item, in parallel".to_owned(),
            Repetition::Items { .. } => "for each item in turn".to_owned(),
        });
        let worktree = self.worktree.as_deref().map(|condition| match condition {
            "true" => "in a new worktree".to_owned(),
            _ => format!("in a new worktree if {condition}"),
        });
        let failure = match &self.on_failure {
            OnFailure::Stop | OnFailure::GoBack { at_most: 0, .. } => None,
            OnFailure::Continue => Some("the run goes on if it fails".to_owned()),
            OnFailure::GoBack { to, at_most: 1 } => Some(format!("on failure back to {to} once")),
            OnFailure::GoBack { to, at_most } => {
                Some(format!("on failure back to {to} up to {at_most} times"))
            }
        };
        let recheck =
            self.rechecks.then(|| "merged one at a time, if the checks pass again".into());
        [repetition, worktree, recheck, failure].into_iter().flatten().collect()
    }
}
