//! What sessions need from the crates above this one. The `engine` crate wires them together.

use cairn_operation::{CallContext, Connection, Result, config::Config};
use cairn_sessions::{Ending, Input, Report, Session};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    sessions::{active::ActiveSession, request::StartSession, watch::Watch},
    worktrees::Worktree,
};

/// A request to run a workflow.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub workflow: String,
    pub task: String,
    pub options: Map<String, Value>,
    /// Overrides the setting of the same name.
    pub interviews: Option<bool>,
    /// The run starts with the caller's selection.
    pub takes_selection: bool,
    /// The user follows the run in a terminal, and wants to be asked.
    pub is_attended: bool,
}

#[derive(Clone, Copy)]
pub struct Hooks {
    pub workflows: &'static dyn WorkflowRunner,
    /// Completes the todos of a worktree that has been merged, and returns a line for each.
    pub complete_merged: fn(&CallContext, &Worktree) -> Result<Vec<String>>,
    /// For a review in CI, gives the connection that reads its config from the change's base.
    pub connection_for_ci: fn(&CallContext, &Assignment) -> Result<Option<Connection>>,
}

pub trait WorkflowRunner: Sync {
    /// Runs what is left of the session's workflow.
    fn resume(&self, cx: &CallContext, session: &ActiveSession, watch: &Watch) -> Result<Ending>;

    /// Takes back what the session's run has sent to other machines. The run is not at work.
    fn withdraw(&self, cx: &CallContext, session: &Session) -> Result<()>;

    /// The run that a message such as `/cairn-build TASK` asks for, if it asks for one.
    fn assignment_in(
        &self,
        cx: &CallContext,
        config: &Config,
        message: &str,
    ) -> Result<Option<Assignment>>;

    /// Starts a run in a new session, with the model, name, place and cap of `session`.
    fn start(
        &self,
        cx: &CallContext,
        assignment: Assignment,
        session: StartSession,
    ) -> Result<Report>;

    /// The input that starts a run in a session which is there already.
    fn run_within(
        &self,
        cx: &CallContext,
        session: &Session,
        config: &Config,
        assignment: Assignment,
    ) -> Result<Input>;
}
