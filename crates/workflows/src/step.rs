//! A step, as its file gives it. Text in it is a template unless it is said not to be.

use serde_json::Value;

use crate::{Bounds, Checking, Command, shape::Shape};

/// In place of a role: the run's own session.
pub(crate) const OWN_SESSION: &str = "self";
const MODEL_TOOLS: [&str; 6] =
    ["context_builder", "ask_oracle", "oracle_send", "chat_send", "agent_run", "agent_explore"];

pub struct Step {
    pub id: String,
    pub line: usize,
    pub body: Body,
    pub(crate) title: Option<String>,
    pub(crate) condition: Option<String>,
    pub(crate) repetition: Option<Repetition>,
    /// The condition on which it works in a worktree.
    pub(crate) worktree: Option<String>,
    /// Its work is merged only if the checks pass on the merged files.
    pub(crate) rechecks: bool,
    /// Where its artifact is wanted.
    pub(crate) file: Option<String>,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) on_failure: OnFailure,
}

pub enum Body {
    Call {
        tool: String,
        arguments: Value,
    },
    Agent(AgentStep),
    Ask {
        question: String,
        choices: Vec<String>,
    },
    Check(Checking),
    /// Its script is a template only if it is computed.
    Run(Command),
    Workflow {
        name: String,
        arguments: Value,
    },
    Steps(Vec<Step>),
    /// The engine puts the step's section in its file.
    Write {
        appends: bool,
    },
    Value(Value),
}

pub struct AgentStep {
    pub(crate) who: String,
    pub(crate) model: Option<String>,
    /// In place of its section.
    pub(crate) prompt: Option<String>,
    pub bounds: Bounds,
    pub(crate) returns: Option<Shape>,
    /// A file that is there already must not be left as it was.
    pub(crate) must_change: bool,
}

pub(crate) enum Repetition {
    Rounds { at_most: usize, until: Option<String> },
    Items { list: String, is_parallel: bool, workers: Option<String> },
}

pub(crate) struct Requirement {
    pub(crate) condition: String,
    pub(crate) otherwise: Option<String>,
}

#[derive(PartialEq)]
pub(crate) enum OnFailure {
    Stop,
    Continue,
    /// To an earlier step of the same list.
    GoBack {
        to: String,
        at_most: usize,
    },
}

impl Step {
    pub(crate) fn new(id: &str, body: Body) -> Self {
        let (title, condition, repetition, worktree, rechecks, file, requirements) =
            Default::default();
        let (id, on_failure) = (id.to_owned(), OnFailure::Stop);
        Self {
            id,
            line: 1,
            body,
            title,
            condition,
            repetition,
            worktree,
            rechecks,
            file,
            requirements,
            on_failure,
        }
    }

    pub(crate) fn for_plain_prompt() -> Self {
        Self::new("prompt", Body::Agent(AgentStep::by(OWN_SESSION)))
    }

    pub(crate) fn inner(&self) -> &[Self] {
        if let Body::Steps(steps) = &self.body { steps } else { &[] }
    }

    /// It and all inside it.
    pub(crate) fn with_inner(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.inner().iter().flat_map(Self::with_inner)).collect()
    }

    pub(crate) fn checks_named(&self) -> Option<&Vec<String>> {
        static ALL: Vec<String> = Vec::new();
        match &self.body {
            Body::Check(checking) => Some(&checking.names),
            _ => self.rechecks.then_some(&ALL),
        }
    }

    pub(crate) fn may_use_model(&self) -> bool {
        match &self.body {
            Body::Call { tool, .. } => MODEL_TOOLS.contains(&tool.as_str()),
            Body::Agent(_) | Body::Workflow { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn uses_own_session(&self) -> bool {
        matches!(&self.body, Body::Agent(agent) if agent.who == OWN_SESSION)
    }
}

impl AgentStep {
    pub(crate) fn by(who: &str) -> Self {
        let (model, prompt, bounds, returns) = Default::default();
        Self { who: who.to_owned(), model, prompt, bounds, returns, must_change: true }
    }
}
