//! The two Temporal workflows. Workers of any release may run them, so they must stay this plain.

// The SDK's macros make public items.
#![allow(unreachable_pub)]

use std::time::Duration;

use temporalio_common::{ActivityDefinition, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::{
    budget::{Allowance, Caps, Ledger, Spending},
    protocol::{HEARTBEAT_TIMEOUT, LIFETIME, Receipt, Ticket},
};

const MAX_RETRY_WAIT: Duration = Duration::from_secs(10);

/// One item, as one activity. Not every server can start an activity without a workflow.
#[workflow]
#[derive(Default)]
pub struct CairnItem;

/// The caps of one run. It lives until the run ends it.
#[workflow]
#[derive(Default)]
pub struct CairnBudget {
    ledger: Ledger,
}

/// What the workflow calls, and `worker/activity.rs` implements.
pub struct ItemActivity;

impl ActivityDefinition for ItemActivity {
    type Input = Ticket;
    type Output = Receipt;

    fn name(&self) -> &str {
        "CairnItem"
    }
}

#[workflow_methods]
impl CairnItem {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<Receipt> {
        // A refusal is an attempt too, so the workers count the real ones.
        let retries = RetryPolicy::builder().maximum_interval(MAX_RETRY_WAIT).build();
        let options = ActivityOptions::with_start_to_close_timeout(LIFETIME)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(retries)
            .build();
        Ok(ctx.execute_activity(ItemActivity, ticket, options).await?)
    }
}

#[workflow_methods]
impl CairnBudget {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        ctx.wait_condition(|_| false).await?;
        Ok(())
    }

    #[signal]
    pub fn set_caps(&mut self, _ctx: &mut SyncWorkflowContext<Self>, caps: Caps) {
        self.ledger.set_caps(&caps);
    }

    #[signal]
    pub fn note(&mut self, _ctx: &mut SyncWorkflowContext<Self>, spending: Spending) {
        self.ledger.note(&spending);
    }

    #[query]
    pub fn allowance(&self, _ctx: &WorkflowContextView, attempt: String) -> Option<Allowance> {
        self.ledger.allowance(&attempt)
    }
}
