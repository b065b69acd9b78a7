//! Calls to the Temporal server. Each gives up after a few seconds, with the reason in words.

use std::{error::Error, time::Duration};

use futures::future::join_all;
use temporalio_client::{
    Client, ClientOptions, WorkflowHandle, WorkflowIdConflictPolicy, WorkflowIdReusePolicy,
    WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError},
    grpc::WorkflowService,
    tonic::{IntoRequest, Status},
};
use temporalio_common::{
    UntypedWorkflow,
    protos::temporal::api::{
        enums::v1::{PendingActivityState, TaskQueueType},
        failure::v1::failure::FailureInfo,
        taskqueue::v1::TaskQueue,
        workflowservice::v1::DescribeTaskQueueRequest,
    },
};
use tokio::runtime::Runtime;

use crate::{
    budget::{Allowance, Caps, Spending},
    definitions::{CairnBudget, CairnItem},
    endpoints::Endpoints,
    protocol::{Heartbeat, LIFETIME, REFUSED, Receipt, Ticket, budget_id, identity},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_WAIT: Duration = Duration::from_millis(250);
/// A worker polls anew each minute, but Temporal lists it for five.
const POLLER_SECONDS: i64 = 75;

pub(crate) type Answer<T> = Result<T, String>;

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) queue: String,
    pub(crate) address: String,
    namespace: String,
}

/// Where an item stands that has not ended.
#[derive(Default)]
pub(crate) struct Pending {
    pub(crate) is_at_work: bool,
    pub(crate) heartbeat: Option<Heartbeat>,
    /// The worker that has last refused it, and why.
    pub(crate) refusal: Option<(String, String)>,
}

pub(crate) enum Ending {
    Done(Receipt),
    Failed(String),
    /// Temporal has lost the item, or dropped it for its age.
    Lost,
}

/// The runtime for one user of the server, whose own threads wait on it.
pub(crate) fn runtime() -> cairn_operation::Result<Runtime> {
    let built = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    built.map_err(|cause| cairn_operation::Error::Io { action: "start Temporal's client", cause })
}

impl Server {
    pub(crate) async fn connect(endpoints: &Endpoints, name: &str) -> Answer<Self> {
        let Endpoints { settings, queue, connection, .. } = endpoints;
        let (address, namespace) = (settings.address.clone(), settings.namespace.clone());
        let mut connection = connection.clone();
        let uses_tls = connection.tls_options.is_some();
        connection.identity = identity(name);
        let connecting = Client::connect(connection, ClientOptions::new(namespace.clone()).build());
        let client = within_time(connecting).await.map_err(|why| {
            let hint = if uses_tls { "with TLS" } else { "without TLS" };
            format!("cannot reach Temporal at {address}, {hint}: {why}")
        })?;
        let server = Self { client, queue: queue.clone(), address, namespace };
        // Connecting tries neither the namespace nor the key.
        server.workers().await?;
        Ok(server)
    }

    /// The identities of the workers that poll the queue. A busy one still polls for workflows.
    pub(crate) async fn workers(&self) -> Answer<Vec<String>> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name: self.queue.clone(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let mut client = self.client.clone();
        let reply = self.call(client.describe_task_queue(request.into_request())).await?;
        let pollers = reply.into_inner().pollers;
        let times: Vec<i64> =
            pollers.iter().map(|it| it.last_access_time.map_or(0, |it| it.seconds)).collect();
        // Against the newest poll, since this machine's clock may differ from the server's.
        let oldest = times.iter().max().map_or(0, |newest| newest - POLLER_SECONDS);
        let recent = pollers.into_iter().zip(times).filter(|(_, time)| *time >= oldest);
        Ok(recent.map(|(poller, _)| poller.identity).collect())
    }

    /// Does nothing if the item is queued, at work or done.
    pub(crate) async fn queue_item(&self, ticket: &Ticket) -> Answer<()> {
        let mut options = self.start_options(ticket.workflow_id());
        options.id_reuse_policy = WorkflowIdReusePolicy::AllowDuplicateFailedOnly;
        let start = async {
            match self.client.start_workflow(CairnItem::run, ticket.clone(), options).await {
                Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
                other => other.map(drop),
            }
        };
        self.call(start).await
    }

    pub(crate) async fn look_at(&self, ticket: &Ticket) -> Answer<Pending> {
        let handle = self.handle(ticket.workflow_id());
        let description = self.call(handle.describe(Default::default())).await?;
        let Some(activity) = description.raw().pending_activities.first() else {
            return Ok(Pending::default());
        };
        let details = activity.heartbeat_details.iter().flat_map(|it| &it.payloads).next();
        let refusal = activity.last_failure.as_ref().filter(|it| {
            matches!(&it.failure_info, Some(FailureInfo::ApplicationFailureInfo(it)) if it.r#type == REFUSED)
        });
        let refusal = refusal.and_then(|it| it.message.split_once(": "));
        Ok(Pending {
            is_at_work: activity.state() == PendingActivityState::Started,
            heartbeat: details.and_then(|it| serde_json::from_slice(&it.data).ok()),
            refusal: refusal.map(|(worker, why)| (worker.to_owned(), why.to_owned())),
        })
    }

    /// Waits for as long as the item takes.
    pub(crate) async fn ending_of(&self, ticket: &Ticket) -> Answer<Ending> {
        let handle = self.client.get_workflow_handle::<CairnItem>(ticket.workflow_id());
        match handle.get_result(Default::default()).await {
            Ok(receipt) => Ok(Ending::Done(receipt)),
            Err(WorkflowGetResultError::NotFound(_) | WorkflowGetResultError::TimedOut) => {
                Ok(Ending::Lost)
            }
            Err(WorkflowGetResultError::Failed(error)) => {
                let mut failure = error.failure();
                while let Some(cause) = &failure.cause {
                    failure = cause;
                }
                Ok(Ending::Failed(failure.message.clone()))
            }
            Err(error) if error.is_workflow_outcome() => {
                Ok(Ending::Failed("someone has ended it in Temporal".to_owned()))
            }
            Err(error) => Err(self.problem(&describe(&error))),
        }
    }

    /// Terminating needs no worker, unlike cancelling. An activity learns of it at its next heartbeat.
    pub(crate) async fn end_all(&self, ids: impl IntoIterator<Item = String>) -> Answer<()> {
        let end = async |id| match self.handle(id).terminate(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            other => other,
        };
        let calls = ids.into_iter().map(|id| self.call(end(id)));
        join_all(calls).await.into_iter().collect()
    }

    /// Starts the run's budget, unless it is running.
    pub(crate) async fn set_caps(&self, run: &str, caps: Caps) -> Answer<()> {
        let options = self.start_options(budget_id(run));
        let (workflow, signal) = (CairnBudget::run, CairnBudget::set_caps);
        let call = self.client.signal_with_start_workflow(workflow, (), signal, caps, options);
        self.call(call).await.map(drop)
    }

    pub(crate) async fn note_spending(&self, run: &str, spending: Spending) -> Answer<()> {
        let budget = self.client.get_workflow_handle::<CairnBudget>(budget_id(run));
        self.call(budget.signal(CairnBudget::note, spending, Default::default())).await
    }

    /// Only a worker can answer this.
    pub(crate) async fn allowance(&self, run: &str, attempt: &str) -> Answer<Option<Allowance>> {
        let budget = self.client.get_workflow_handle::<CairnBudget>(budget_id(run));
        self.call(budget.query(CairnBudget::allowance, attempt.to_owned(), Default::default()))
            .await
    }

    /// Whether a worker answers a query to the run's budget. Temporal's own list keeps a dead
    /// worker for minutes.
    pub(crate) async fn has_worker(&self, run: &str) -> bool {
        let ask = async {
            // A budget that has just been started refuses queries.
            while self.allowance(run, "").await.is_err() {
                tokio::time::sleep(RETRY_WAIT).await;
            }
        };
        tokio::time::timeout(CALL_TIMEOUT, ask).await.is_ok()
    }

    fn start_options(&self, id: String) -> WorkflowStartOptions {
        WorkflowStartOptions::new(&self.queue, id)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .execution_timeout(LIFETIME)
            .build()
    }

    fn handle(&self, id: String) -> WorkflowHandle<Client, UntypedWorkflow> {
        self.client.get_workflow_handle(id)
    }

    async fn call<T, E: Error + 'static>(
        &self,
        call: impl Future<Output = Result<T, E>>,
    ) -> Answer<T> {
        within_time(call).await.map_err(|why| self.problem(&why))
    }

    fn problem(&self, why: &str) -> String {
        format!("cannot use Temporal at {}: {why}", self.address)
    }
}

async fn within_time<T, E: Error + 'static>(call: impl Future<Output = Result<T, E>>) -> Answer<T> {
    match tokio::time::timeout(CALL_TIMEOUT, call).await {
        Ok(outcome) => outcome.map_err(|error| describe(&error)),
        Err(_) => Err(format!("it gave no answer in {} seconds", CALL_TIMEOUT.as_secs())),
    }
}

/// The innermost cause, since the outer ones say only "transport error".
fn describe(mut error: &(dyn Error + 'static)) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    if let Some(status) = error.downcast_ref::<Status>() {
        return status.message().to_owned();
    }
    // Some of the SDK's errors print a status whole, with its headers.
    let text = error.to_string();
    let message = text.split_once("message: \"").and_then(|(_, rest)| rest.split_once("\","));
    message.map_or(text.clone(), |(message, _)| message.to_owned())
}
