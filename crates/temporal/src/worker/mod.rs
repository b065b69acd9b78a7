//! The side of `cairn worker`. Its process talks to Temporal, and the background engine does each
//! item, as it would a local run. An item ends when that process does.

mod activity;
mod allowance;
mod delivering;
mod doing;
mod fetching;

use std::{sync::Arc, time::Duration};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result, config::load_config, notes::counted,
};
use cairn_sessions::Role;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    runtime::{
        PollerBehavior,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
};

use crate::{
    definitions::{CairnBudget, CairnItem},
    endpoints::Endpoints,
    protocol::RELEASE,
    server::{Server, runtime},
};
use activity::Items;
pub use doing::{DoItem, WatchItem};
pub use fetching::FetchItem;

/// A stopped item is noticed at a heartbeat.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How long a workflow's task waits for the worker that has it cached, which may be dead.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
const WORKFLOW_SLOTS: usize = 16;
const TICK: Duration = Duration::from_millis(100);

/// Gets a line for the worker's operator.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// Takes items for the caller's repository until the call is cancelled.
pub struct Serve {
    /// How many items it does at once.
    pub slots: usize,
    pub log: Log,
}

impl Operation for Serve {
    const NAME: &'static str = "worker";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let endpoints = Endpoints::of(cx)?;
        let config = load_config(cx, cx.roots()?)?;
        fetching::require_sandbox(&config)?;
        let model = config.model_for(Role::Engineer).ok_or_else(|| config.no_model())?;
        config.choose(&model).map_err(|problem| Error::UnusableModel { model, problem })?;
        if let Some(warning) = config.warnings() {
            (self.log)(&format!("warning: {}", warning.message));
        }
        let remote = &endpoints.remote_in_words;
        let refused = |error| Error::Refused(format!("cannot push results to {remote}: {error}"));
        endpoints.remote().try_push().map_err(refused)?;
        runtime()?.block_on(self.poll(cx, &endpoints)).map_err(Error::Refused)
    }
}

impl Serve {
    async fn poll(
        self,
        cx: &CallContext<'_>,
        endpoints: &Endpoints,
    ) -> std::result::Result<(), String> {
        let host = gethostname::gethostname().to_string_lossy().replace(' ', "-");
        let name = format!("{host}-{}", std::process::id());
        let server = Server::connect(endpoints, &name).await?;
        let items =
            Items::new(name.clone(), server.clone(), cx.connection.clone(), self.log.clone());
        let slots = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let options = WorkerOptions::new(&server.queue)
            .register_workflow::<CairnItem>()
            .and_then(|it| it.register_workflow::<CairnBudget>())
            .map_err(|it| it.to_string())?
            .register_activities(items)
            .tuner(slots)
            // The default is a hash of the whole program, which takes long to make.
            .deployment_options(WorkerDeploymentOptions::from_build_id(RELEASE.to_owned()))
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .graceful_shutdown_period(Duration::ZERO)
            .build();
        let runtime =
            Runtime::from_current_tokio(Default::default()).map_err(|it| it.to_string())?;
        let mut worker =
            Worker::new(&runtime, server.client.clone(), options).map_err(|it| it.to_string())?;
        let (shut_down, cancellation) = (worker.shutdown_handle(), cx.cancellation.clone());
        let stop = async move {
            while cancellation.check().is_ok() {
                tokio::time::sleep(TICK).await;
            }
            shut_down();
            std::future::pending().await
        };
        (self.log)(&format!(
            "The worker {name} takes {} at a time from the queue {} at {}",
            counted(self.slots, "item"),
            server.queue,
            server.address
        ));
        tokio::select! {
            ended = worker.run() => ended.map_err(|it| format!("the worker has stopped: {it}")),
            never = stop => never,
        }
    }
}
