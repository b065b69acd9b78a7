//! Stands in for the crates above the host.

use cairn_host::{
    hooks::{Assignment, Hooks, WorkflowRunner},
    sessions::{active::ActiveSession, request::StartSession, watch::Watch},
};
use cairn_operation::{CallContext, Error, Result, config::Config};
use cairn_sessions::{Ending, Input, Report, Session};

/// Refuses to run workflows, and knows no todos and no CI.
pub const NO_WORKFLOWS: Hooks = Hooks {
    workflows: &Refusing,
    complete_merged: |_, _| Ok(Vec::new()),
    connection_for_ci: |_, _| Ok(None),
};

struct Refusing;

impl WorkflowRunner for Refusing {
    fn resume(&self, _: &CallContext, _: &ActiveSession, _: &Watch) -> Result<Ending> {
        refuse()
    }

    fn withdraw(&self, _: &CallContext, _: &Session) -> Result<()> {
        Ok(())
    }

    fn assignment_in(&self, _: &CallContext, _: &Config, _: &str) -> Result<Option<Assignment>> {
        Ok(None)
    }

    fn start(&self, _: &CallContext, _: Assignment, _: StartSession) -> Result<Report> {
        refuse()
    }

    fn run_within(&self, _: &CallContext, _: &Session, _: &Config, _: Assignment) -> Result<Input> {
        refuse()
    }
}

fn refuse<T>() -> Result<T> {
    Err(Error::Refused("this test has no workflows".into()))
}
