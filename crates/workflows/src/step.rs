//! A step, as its file defines it. Its text fields are templates unless they say otherwise.

use serde_json::Value;

use crate::{Bounds, Checking, Command, shape::Shape};

/// As an agent's role, this means the run's own session.
pub(crate) const OWN_SESSION: &str = "self";
pub(crate) const ROLES: [&str; 4] = ["pair", "engineer", "explore", "design"];

pub struct Step {
    pub id: String,
    pub line: usize,
    pub body: Body,
    pub(crate) title: Option<String>,
    pub(crate) condition: Option<String>,
    pub(crate) repetition: Option<Repetition>,
    /// The condition on which the step runs in a worktree.
    pub(crate) worktree: Option<String>,
    /// The step's work is merged only if the checks pass on the merged files.
    pub(crate) rechecks: bool,
    pub(crate) remote: Option<Remote>,
    /// The preferred path of the file that the step writes.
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
    /// The script is a template only if it is computed.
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
    pub(crate) role: String,
    pub(crate) model: Option<String>,
    /// Replaces the step's section.
    pub(crate) prompt: Option<String>,
    pub bounds: Bounds,
    pub(crate) returns: Option<Shape>,
    /// A file that is there already must not be left as it was.
    pub(crate) must_change: bool,
    /// When the run comes back to the step, the session of its last attempt goes on.
    pub(crate) continues: bool,
}

pub(crate) enum Repetition {
    Rounds { at_most: usize, until: Option<String> },
    Items { list: String, is_parallel: bool, workers: Option<String> },
}

/// How the items of a list go to other machines.
pub(crate) struct Remote {
    pub(crate) condition: String,
    /// An expression for the name of the worktree that has an earlier attempt at the item.
    pub(crate) builds_on: Option<String>,
}

pub(crate) struct Requirement {
    pub(crate) condition: String,
    pub(crate) otherwise: Option<String>,
}

#[derive(PartialEq)]
pub(crate) enum OnFailure {
    Stop,
    Continue,
    /// Goes back to an earlier step of the same list.
    GoBack {
        to: String,
        at_most: usize,
    },
}

impl Step {
    pub(crate) fn new(id: &str, body: Body) -> Self {
        Self {
            id: id.to_owned(),
            line: 1,
            body,
            title: None,
            condition: None,
            repetition: None,
            worktree: None,
            rechecks: false,
            remote: None,
            file: None,
            requirements: Vec::new(),
            on_failure: OnFailure::Stop,
        }
    }

    pub(crate) fn for_plain_prompt() -> Self {
        let agent = AgentStep {
            role: OWN_SESSION.to_owned(),
            model: None,
            prompt: None,
            bounds: Bounds::default(),
            returns: None,
            must_change: true,
            continues: false,
        };
        Self::new("prompt", Body::Agent(agent))
    }

    pub(crate) fn inner(&self) -> &[Self] {
        if let Body::Steps(steps) = &self.body { steps } else { &[] }
    }

    /// This step and all the steps inside it.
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

    pub(crate) fn uses_own_session(&self) -> bool {
        matches!(&self.body, Body::Agent(agent) if agent.role == OWN_SESSION)
    }
}
