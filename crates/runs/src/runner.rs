//! How the host's sessions start and resume workflows.

use cairn_host::{
    hooks::{Assignment, WorkflowRunner},
    sessions::{active::ActiveSession, request::StartSession, watch::Watch},
    state::host_sessions,
};
use cairn_operation::{CallContext, Error, Result, config::Config};
use cairn_sessions::{Ending, Input, Report, Role, Session};

use crate::{
    operations::starting::StartWorkflow, preparing::prepare_run, remote::Dispatcher,
    slash::assignment_in, steps::resume_run,
};

pub struct Runner {
    /// `None` in a build that cannot use other machines.
    pub dispatcher: Option<&'static dyn Dispatcher>,
}

impl WorkflowRunner for Runner {
    fn resume(&self, cx: &CallContext, session: &ActiveSession, watch: &Watch) -> Result<Ending> {
        resume_run(cx, session, watch, self.dispatcher)
    }

    fn withdraw(&self, cx: &CallContext, session: &Session) -> Result<()> {
        self.dispatcher.map_or(Ok(()), |it| it.withdraw(cx, session))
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
        let prepared = prepare_run(cx, config, assignment, !session.model.is_empty())?;
        let most = if session.role.is_restricted() { Role::Explore } else { Role::Pair };
        if prepared.role > session.role.max(most) {
            let why =
                format!("{} does more than the role {} may", prepared.name, session.role.name());
            return Err(Error::Refused(why));
        }
        // The new run takes the place of any that has halted with items elsewhere.
        if host_sessions(cx)?.run_of(&session.id).is_none() {
            self.withdraw(cx, session)?;
        }
        prepared.into_input()
    }
}
