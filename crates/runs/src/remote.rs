//! What a run needs of other machines, whatever carries its items there. The `temporal` crate
//! implements it.

use std::collections::BTreeMap;

use cairn_operation::{
    CallContext, Result,
    journal::{Author, Changed, Plan, commit_change},
};
use cairn_repo::{Checkout, RepoPath, Roots, hex};
use cairn_sessions::Session;
use cairn_workflows::{RemoteItem, Work};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::outcome::Outcome;

pub const NOT_BUILT_IN: &str = "this build of Cairn cannot use other machines; install one of its packages, or build it with `--features temporal`";

pub trait Dispatcher: Sync {
    /// Gives the workers of the calling run.
    fn connect(&self, cx: &CallContext) -> Outcome<Box<dyn Workers>>;

    /// Stops the items that the session's run has sent, and deletes what it has published. Results
    /// that are ready are kept for a resume.
    fn withdraw(&self, cx: &CallContext, session: &Session) -> Result<()>;
}

/// A call with a `cx` is made in the worktree that the items are for.
/// An `id` is that of a step's request.
pub trait Workers: Send + Sync {
    /// Pauses the run if items could not be sent now.
    fn check_ready(&self) -> Outcome<()>;

    /// Makes the files as they are now ready for sending, with the user's consent. That also covers
    /// `earlier_files`, which earlier attempts at the items have changed.
    fn prepare(
        &self,
        cx: &CallContext,
        item: &RemoteItem,
        earlier_files: &[RepoPath],
    ) -> Outcome<Start>;

    /// Whether this item is with the workers, or has come back, perhaps before a resume.
    fn has_sent(&self, cx: &CallContext, id: &str) -> Outcome<bool>;

    /// `earlier` is the start's snapshot with the work of an earlier attempt.
    fn send(
        &self,
        cx: &CallContext,
        id: &str,
        start: &Start,
        request: &ItemRequest,
        earlier: Option<&str>,
    ) -> Outcome<()>;

    /// Puts an item that has been sent behind those that wait for a worker.
    fn queue(&self, id: &str) -> Outcome<()>;

    /// Waits for the item, while it reports its steps and charges its tokens to the run.
    fn collect(&self, cx: &CallContext, id: &str, item: &RemoteItem) -> Outcome<Collected>;

    /// Lets the item be sent again.
    fn forget(&self, id: &str) -> Result<()>;

    /// Clears up, once every item has been collected.
    fn finish(&self, cx: &CallContext) -> Result<()>;
}

/// The files that items start from. It is journalled, so its JSON must stay the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    /// The commit that was checked out.
    pub head: String,
    pub snapshot: String,
    /// The snapshot as workers get it.
    pub commit: String,
    /// The secret files that `commit` lacks.
    pub held_back: Vec<String>,
}

/// What a worker is asked to do. It holds no command, prompt or setting that the worker obeys.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemRequest {
    pub item: RemoteItem,
    /// The workflow that the user has started.
    pub workflow: String,
    /// The hash of its text and that of the workflows that it runs. The worker must have the same.
    pub sources_hash: String,
    /// The run's folder, from the top of the repository.
    pub folder: String,
    /// The hash of each check's command, by its name.
    pub checks: BTreeMap<String, String>,
    /// The run's journal entries on how the checks ended before any change.
    pub baseline: BTreeMap<String, Value>,
    /// How the earlier attempt failed, if its work has been sent along.
    pub earlier_failure: Option<String>,
}

pub struct Collected {
    /// The results of the item's steps. `None` if the run's cap has cut it off.
    pub result: Option<Value>,
    pub work: Work,
    /// `work` includes the earlier attempt that was sent along.
    pub has_earlier_work: bool,
    pub tokens: usize,
}

pub(crate) fn hash_of(text: &impl Serialize) -> Result<String> {
    Ok(hex(&Sha256::digest(serde_json::to_vec(text)?)))
}

/// Changes a worktree's files from the snapshot that they match to another, all at once.
pub(crate) fn write_snapshot(
    cx: &CallContext,
    checkout: &Checkout,
    [from, to]: [&str; 2],
    summary: &str,
    author: Author,
) -> Result<()> {
    let lock = cx.connection.engine.lock_edits()?;
    let steps = checkout.plan_changes(&checkout.changes(from, to)?)?;
    if !steps.is_empty() {
        let reply = Changed::saying(summary.to_owned());
        let plan = Plan { steps, reply, author, is_atomic: true, ..Plan::default() };
        commit_change(cx, &lock, &Roots::open(&[checkout.folder()])?, plan, None)?;
    }
    Ok(())
}
