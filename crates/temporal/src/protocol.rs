//! What a run and its workers tell each other. Releases meet here, so fields may only be added,
//! with defaults.

use std::time::Duration;

use cairn_sessions::StepNews;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::budget::Accounts;

/// A worker takes only the items of its own release.
pub(crate) const RELEASE: &str = concat!("cairn ", env!("CARGO_PKG_VERSION"));
/// The type of the failure with which a worker leaves an item to others.
pub(crate) const REFUSED: &str = "Refused";
/// An item goes to another worker when its own has been silent for this long.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(30);
/// Temporal drops the items of a run that nobody resumes or stops.
pub(crate) const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// All that Temporal is told of an item.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ticket {
    pub(crate) release: String,
    pub(crate) run: String,
    pub(crate) item: String,
    /// The commit whose message is the request. Its parent has the files to start from.
    pub(crate) request: String,
    /// Changes when the run is resumed, which may be after a worker has been put right.
    pub(crate) round: String,
}

/// An item's heartbeat, which the next attempt inherits.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Heartbeat {
    pub(crate) worker: String,
    /// The id of the worker's session.
    pub(crate) attempt: String,
    /// Without their errors, which may quote code.
    pub(crate) steps: Vec<StepNews>,
    /// What this attempt and the earlier ones have spent.
    pub(crate) spent: Accounts,
}

/// The activity's result.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// The commit that has the work, and an `ItemReport` as its message.
    pub(crate) result: String,
    pub(crate) spent: Accounts,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ItemReport {
    #[serde(flatten)]
    pub(crate) progress: Heartbeat,
    /// The results of the item's steps. `None` if the run's cap has cut it off.
    pub(crate) result: Option<Value>,
    pub(crate) has_earlier_work: bool,
    pub(crate) check_outputs: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Ticket {
    /// The item's ref on the git remote, after `refs/cairn/`.
    pub(crate) fn ref_name(&self) -> String {
        ref_name(&self.run, &self.item)
    }

    pub(crate) fn workflow_id(&self) -> String {
        workflow_id(&self.run, &self.item)
    }
}

pub(crate) fn ref_name(run: &str, item: &str) -> String {
    format!("items/{run}/{item}")
}

pub(crate) fn workflow_id(run: &str, item: &str) -> String {
    format!("cairn/{run}/{item}")
}

/// No item has this name, since each ends in a random part.
pub(crate) fn budget_id(run: &str) -> String {
    workflow_id(run, "budget")
}

/// A worker's identity in Temporal is its name and its release.
pub(crate) fn identity(name: &str) -> String {
    format!("{name} {RELEASE}")
}

pub(crate) fn name_and_release(identity: &str) -> (&str, &str) {
    identity.split_once(' ').unwrap_or((identity, "another program"))
}
