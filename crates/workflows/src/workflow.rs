//! A parsed workflow, and what can be told about it without running it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{
    Body, Step, WorkflowOption,
    document::Section,
    templates::Templates,
    yaml::{plain, unknown},
};

pub const MAX_FILE_BYTES: usize = 1 << 20;

pub struct Workflow {
    /// The file's stem, which is also the workflow's command.
    pub name: String,
    pub title: String,
    pub description: String,
    pub icon: Option<String>,
    /// The role of the run's own session.
    pub role: String,
    pub needs_task: bool,
    /// False if the file says that its agents all run under a condition.
    pub(crate) requires_model: bool,
    /// The run starts at the project's top, whichever folder it is started in.
    pub is_from_top: bool,
    pub options: Vec<WorkflowOption>,
    pub steps: Vec<Step>,
    /// The whole prompt of a file that has no steps.
    pub(crate) plain: Option<String>,
    pub(crate) sections: BTreeMap<String, Section>,
    pub(crate) templates: Templates,
}

/// A workflow and all that it runs, by their names.
pub type Library = BTreeMap<String, Workflow>;

impl Workflow {
    /// Lists each step before the steps inside it.
    pub fn all_steps(&self) -> Vec<&Step> {
        self.steps.iter().flat_map(Step::with_inner).collect()
    }

    /// The names of the checks of each step that runs any. An empty list stands for all checks.
    pub fn checks_named(&self) -> Vec<&Vec<String>> {
        self.all_steps().into_iter().filter_map(Step::checks_named).collect()
    }

    /// `uses_models` says whether a tool does.
    pub fn needs_model(&self, uses_models: &dyn Fn(&str) -> bool) -> bool {
        self.requires_model
            && self.all_steps().iter().any(|step| match &step.body {
                Body::Call { tool, .. } => uses_models(tool),
                body => matches!(body, Body::Agent(_) | Body::Workflow { .. }),
            })
    }

    pub fn has_agents(&self) -> bool {
        self.all_steps().iter().any(|step| match &step.body {
            Body::Agent(_) => true,
            Body::Call { tool, .. } => tool.starts_with("agent_"),
            _ => false,
        })
    }

    /// Whether a step that always works in a worktree runs checks there.
    pub fn checks_in_worktree(&self) -> bool {
        let has_worktree = |step: &&Step| step.worktree.as_deref() == Some("true");
        let mut steps = self.all_steps().into_iter().filter(has_worktree);
        steps.any(|it| it.with_inner().into_iter().any(|it| it.checks_named().is_some()))
    }

    /// Converts each given option to its type, and adds the defaults of the rest.
    pub fn accept_options(&self, given: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let defaults =
            self.options.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
        let mut accepted: Map<String, Value> = defaults.collect();
        for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            let names: Vec<&str> = self.options.iter().map(|it| it.name.as_str()).collect();
            let option = self.options.iter().find(|it| it.name == plain(&name));
            let option = option
                .ok_or_else(|| format!("{} has no option {}", self.name, unknown(&name, &names)))?;
            accepted.insert(option.name.clone(), option.accept(value)?);
        }
        Ok(accepted)
    }
}
