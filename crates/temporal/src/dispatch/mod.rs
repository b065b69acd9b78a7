//! The side of the user's run: it sends items, follows them, and takes them back.

mod charging;
mod fleet;
mod following;
mod progress;
mod sending;
mod withdrawing;

use std::sync::{Arc, Mutex, OnceLock};

use cairn_host::state::active_session;
use cairn_operation::{CallContext, Result, ids::random_id, run_journal::RunJournal};
use cairn_repo::{RepoPath, locked};
use cairn_runs::{
    batching::Batcher,
    outcome::{Outcome, StepStop},
    record::journal_of_run,
    remote::{Collected, Dispatcher, ItemRequest, Start, Workers},
};
use cairn_sessions::{Run, Session};
use cairn_workflows::{RemoteItem, Stop};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::{
    endpoints::Endpoints,
    protocol::Ticket,
    server::{Server, runtime},
};
use charging::Charges;
use fleet::Fleet;

/// The journal key for `Published`.
const PUBLISHED: &str = ":remote";

pub struct TemporalDispatcher;

/// The workers of one run, from its start or a resume until it halts.
struct RunWorkers {
    run: Arc<Run>,
    journal: RunJournal,
    endpoints: Endpoints,
    server: Server,
    runtime: Runtime,
    round: String,
    published: Mutex<Published>,
    consent: OnceLock<Outcome<()>>,
    pushes: Batcher<Ticket, Outcome<()>>,
    /// One fetch brings all results that are ready.
    fetching: Mutex<()>,
    charges: Mutex<Charges>,
    fleet: Fleet,
}

/// What the run has on the git remote and in Temporal. It is journalled before any of that exists.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Published {
    /// The run's name in both. It changes when its items are withdrawn.
    run: String,
    items: Vec<String>,
}

/// An item that is with the workers. It is journalled, so its JSON must stay the same.
#[derive(Serialize, Deserialize)]
struct Sent {
    ticket: Ticket,
    start: Start,
}

impl Dispatcher for TemporalDispatcher {
    fn connect(&self, cx: &CallContext) -> Outcome<Box<dyn Workers>> {
        let endpoints = Endpoints::of(cx).map_err(pause)?;
        let runtime = runtime()?;
        let server = runtime.block_on(Server::connect(&endpoints, "run")).map_err(pause)?;
        let journal = journal_of_run(cx)?;
        Ok(Box::new(RunWorkers {
            run: active_session(cx)?.run.clone(),
            published: Mutex::new(journal.get(PUBLISHED)?.unwrap_or_default()),
            charges: Mutex::new(Charges::load(&journal)?),
            round: random_id(4)?,
            journal,
            endpoints,
            server,
            runtime,
            consent: OnceLock::new(),
            pushes: Batcher::default(),
            fetching: Mutex::default(),
            fleet: Fleet::default(),
        }))
    }

    fn withdraw(&self, cx: &CallContext, session: &Session) -> Result<()> {
        withdrawing::withdraw(cx, session)
    }
}

impl Workers for RunWorkers {
    fn check_ready(&self) -> Outcome<()> {
        self.require_workers()?;
        self.endpoints.remote().try_push().map_err(|it| self.git_problem("push to", it))
    }

    fn prepare(
        &self,
        cx: &CallContext,
        item: &RemoteItem,
        earlier_files: &[RepoPath],
    ) -> Outcome<Start> {
        self.prepare_start(cx, item, earlier_files)
    }

    fn has_sent(&self, _: &CallContext, id: &str) -> Outcome<bool> {
        let Some(Sent { ticket, .. }) = self.sent(id)? else { return Ok(false) };
        let is_current = locked(&self.published).run == ticket.run;
        Ok(is_current || self.fetched_result(&ticket).is_some())
    }

    fn send(
        &self,
        cx: &CallContext,
        id: &str,
        start: &Start,
        request: &ItemRequest,
        earlier: Option<&str>,
    ) -> Outcome<()> {
        self.send_item(cx, id, start, request, earlier)
    }

    fn queue(&self, id: &str) -> Outcome<()> {
        self.queue_item(id)
    }

    fn collect(&self, cx: &CallContext, id: &str, item: &RemoteItem) -> Outcome<Collected> {
        self.collect_item(cx, id, item)
    }

    fn forget(&self, id: &str) -> Result<()> {
        self.journal.put(&sent_key(id), &None::<Sent>)
    }

    fn finish(&self, _: &CallContext) -> Result<()> {
        self.clear_up()
    }
}

impl RunWorkers {
    fn sent(&self, id: &str) -> Result<Option<Sent>> {
        Ok(self.journal.get::<Option<Sent>>(&sent_key(id))?.flatten())
    }

    /// The run's name in Temporal and on the git remote.
    fn name(&self) -> Result<String> {
        let mut published = locked(&self.published);
        if published.run.is_empty() {
            published.run = format!("{}-{}", self.run.id, random_id(4)?);
            self.journal.put_durably(PUBLISHED, &*published)?;
        }
        Ok(published.run.clone())
    }
}

fn sent_key(id: &str) -> String {
    format!("{id}:sent")
}

/// The run waits until the user has put the problem right. Nothing that it has done is lost.
fn pause(problem: impl ToString) -> StepStop {
    Stop::Paused(format!("{}; then resume the run", problem.to_string().trim_end_matches('.')))
        .into()
}
