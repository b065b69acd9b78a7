//! How the host's sessions start and resume workflows.

use cairn_host::{
    hooks::{Assignment, WorkflowRunner},
    sessions::{active::ActiveSession, request::StartSession, watch::Watch},
};
use cairn_operation::{CallContext, Result, config::Config};
use cairn_sessions::{Ending, Input, Report, Session};

use crate::{
    operations::starting::StartWorkflow,
    slash::{assignment_in, run_within},
    steps::resume_run,
};

pub struct Runner;

impl WorkflowRunner for Runner {
    fn resume(&self, cx: &CallContext, session: &ActiveSession, watch: &Watch) -> Result<Ending> {
        resume_run(cx, session, watch)
    }

    fn assignment_in(
        &self,
        cx: &CallContext,
        config: &Config,
        message: &str,
    ) -> Result<Option<Assignment>> {
        assignment_in(cx, config, message)
    }

    fn start(
        &self,
        cx: &CallContext,
        assignment: Assignment,
        session: StartSession,
    ) -> Result<Report> {
        let StartSession { model, name, place, max_tokens, .. } = session;
        cx.run(StartWorkflow { assignment, model, name, place, max_tokens, max_cost: None })
    }

    fn run_within(
        &self,
        cx: &CallContext,
        session: &Session,
        config: &Config,
        assignment: Assignment,
    ) -> Result<Input> {
        run_within(cx, session, config, assignment)
    }
}
