//! The activity: one attempt at one item.

// The SDK's macros make public items, and a constant for callers that have no definition of their own.
#![allow(unreachable_pub, dead_code)]

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cairn_operation::{Call, Connection, Error, Hosted};
use cairn_repo::{Cancellation, NoProgress, locked, redact, truncate};
use cairn_sessions::SessionId;
use temporalio_macros::activities;
use temporalio_sdk::{
    ApplicationFailure,
    activities::{ActivityContext, ActivityError},
};

use super::{DoItem, FetchItem, HEARTBEAT_INTERVAL, Log, WatchItem, allowance::AttemptBudget};
use crate::{
    budget::{Amount, merge_accounts},
    definitions::ItemActivity,
    protocol::{Heartbeat, REFUSED, RELEASE, Receipt, Ticket},
    server::Server,
};

/// An item that has ended this many attempts would most likely end every other.
const MAX_ATTEMPTS: usize = 5;
const MAX_REASON_BYTES: usize = 600;
/// After a refusal, the run's other items are refused for this long without another try.
const REFUSAL_TIME: Duration = Duration::from_secs(60);
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Items {
    name: String,
    server: Server,
    engine: Connection,
    log: Log,
    /// When and why an item was last refused, by the round of its run.
    refusals: Mutex<HashMap<String, (Instant, String)>>,
}

struct Attempt<'a> {
    items: &'a Items,
    ticket: &'a Ticket,
    id: SessionId,
    heartbeat: Mutex<Heartbeat>,
    cancellation: Cancellation,
}

#[activities]
impl Items {
    #[activity(definition = ItemActivity)]
    async fn work(
        self: Arc<Self>,
        ctx: ActivityContext,
        ticket: Ticket,
    ) -> Result<Receipt, ActivityError> {
        if let Some(why) = self.known_refusal(&ticket) {
            return Err(self.refusal(&why));
        }
        let earlier: Heartbeat =
            ctx.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        let paid = earlier.spent.values().filter(|it| it.tokens() > 0).count();
        if paid >= MAX_ATTEMPTS {
            let why = format!(
                "{paid} workers have stopped in the middle of it, the last {}",
                earlier.worker
            );
            return Err(ActivityError::application(ApplicationFailure::non_retryable(why)));
        }
        let attempt = Attempt {
            items: &self,
            ticket: &ticket,
            id: SessionId::random()?,
            heartbeat: Mutex::new(earlier),
            cancellation: Cancellation::default(),
        };
        let outcome = tokio::select! {
            outcome = attempt.run() => outcome,
            never = attempt.keep_alive(&ctx) => never,
        };
        let heartbeat = locked(&attempt.heartbeat).clone();
        ctx.record_heartbeat(heartbeat.clone()).await?;
        match outcome {
            Ok(result) => Ok(Receipt { result, spent: heartbeat.spent }),
            Err(_) if ctx.is_cancelled() => {
                (self.log)(&format!("Stopped {}", ticket.item));
                Err(ActivityError::application(ApplicationFailure::new("its worker was stopped")))
            }
            // The next attempt starts a new engine.
            Err(Error::EngineLost(why)) => {
                (self.log)(&format!("Lost {}: {why}", ticket.item));
                Err(ActivityError::application(ApplicationFailure::new("its engine has died")))
            }
            Err(error) => {
                let why = truncate(&redact(&error.to_string()).0, MAX_REASON_BYTES).to_owned();
                (self.log)(&format!("Refused {}: {why}", ticket.item));
                let mut refusals = locked(&self.refusals);
                refusals.retain(|_, (at, _)| at.elapsed() < REFUSAL_TIME);
                refusals.insert(ticket.round.clone(), (Instant::now(), why.clone()));
                Err(self.refusal(&why))
            }
        }
    }
}

impl Items {
    pub(super) fn new(name: String, server: Server, engine: Connection, log: Log) -> Self {
        Self { name, server, engine, log, refusals: Mutex::default() }
    }

    fn known_refusal(&self, ticket: &Ticket) -> Option<String> {
        if ticket.release != RELEASE {
            return Some(format!("it has {RELEASE}, and the run has {}", ticket.release));
        }
        let refusals = locked(&self.refusals);
        let (at, why) = refusals.get(&ticket.round)?;
        (at.elapsed() < REFUSAL_TIME).then(|| why.clone())
    }

    /// Temporal offers the item again, perhaps to another worker.
    fn refusal(&self, why: &str) -> ActivityError {
        let failure = ApplicationFailure::builder(format!("{}: {why}", self.name));
        ActivityError::application(failure.type_name(REFUSED.to_owned()).build())
    }
}

impl Attempt<'_> {
    /// Returns the commit that has the result.
    async fn run(&self) -> Result<String, Error> {
        let (ticket, log) = (self.ticket.clone(), &self.items.log);
        if let Some(result) = self.in_engine(FetchItem { ticket: ticket.clone() }).await? {
            return Ok(result);
        }
        let earlier = {
            let mut heartbeat = locked(&self.heartbeat);
            (heartbeat.worker, heartbeat.attempt) = (self.items.name.clone(), self.id.to_string());
            heartbeat.steps.clear();
            heartbeat.spent.insert(self.id.to_string(), Amount::default());
            heartbeat.clone()
        };
        let mut budget = AttemptBudget::new(&self.items.server, &ticket.run, &self.id);
        let outcome = async {
            let allowance = budget.open(&earlier.spent, &self.cancellation).await?;
            log(&format!("Started {}, in session {}", ticket.item, self.id));
            let doing =
                self.in_engine(DoItem { ticket: ticket.clone(), progress: earlier, allowance });
            tokio::select! {
                result = doing => result,
                never = self.watch(&mut budget) => never,
            }
        }
        .await;
        self.look(None, false).await;
        let spent = locked(&self.heartbeat).spent.clone();
        budget.close(spent).await;
        outcome.inspect(|_| log(&format!("Sent back {}", ticket.item)))
    }

    /// Keeps the heartbeat up to date, and the session's caps ahead of its spending.
    async fn watch<T>(&self, budget: &mut AttemptBudget<'_>) -> T {
        let (mut raised, mut gives_up) = (None, false);
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let Some(is_paused) = self.look(raised, gives_up).await else { continue };
            let spent = locked(&self.heartbeat).spent.clone();
            (raised, gives_up) = budget.refill(&spent, is_paused).await;
        }
    }

    /// Returns whether the session is paused, once it exists.
    async fn look(&self, allowance: Option<Amount>, gives_up: bool) -> Option<bool> {
        let request = WatchItem { session: self.id.clone(), allowance, gives_up };
        let state = self.call(request, Cancellation::default()).await.ok()??;
        let mut heartbeat = locked(&self.heartbeat);
        heartbeat.steps = state.steps;
        merge_accounts(&mut heartbeat.spent, &[(self.id.to_string(), state.spent)].into());
        Some(state.is_paused)
    }

    async fn keep_alive<T>(&self, ctx: &ActivityContext) -> T {
        loop {
            let heartbeat = locked(&self.heartbeat).clone();
            // Plain data cannot fail to be encoded.
            let _ = ctx.record_heartbeat(heartbeat).await;
            if ctx.is_cancelled() {
                self.cancellation.cancel();
            }
            tokio::time::sleep(HEARTBEAT_INTERVAL / 4).await;
        }
    }

    async fn in_engine<O>(&self, request: O) -> Result<O::Reply, Error>
    where
        O: Hosted<Reply: Send> + Send + 'static,
    {
        self.call(request, self.cancellation.clone()).await
    }

    async fn call<O>(&self, request: O, cancellation: Cancellation) -> Result<O::Reply, Error>
    where
        O: Hosted<Reply: Send> + Send + 'static,
    {
        let connection = self.items.engine.clone();
        let call = move || {
            let call = Call {
                connection: &connection,
                progress: &NoProgress,
                cancellation: &cancellation,
            };
            call.run_hosted(request)
        };
        tokio::task::spawn_blocking(call).await.map_err(|it| Error::Refused(it.to_string()))?
    }
}
