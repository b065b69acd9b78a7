//! What the runner asks of the engine. Requests and results are plain data.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub trait Performer: Sync {
    /// It is asked again, with the same id, if it was cut off. A result whose `ok` is false, with
    /// an `error`, is the step's failure.
    fn perform(&self, request: &Request) -> Result<Done, Stop>;
    /// From the run's journal.
    fn recall(&self, key: &str) -> Result<Option<Value>, Stop>;
    fn remember(&self, key: &str, value: &Value) -> Result<(), Stop>;
    fn tell(&self, progress: Progress);
    /// How many items may be at work at once.
    fn width(&self) -> usize;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// No other request of the run has it.
    pub id: String,
    /// `None` for the run's own folder.
    pub worktree: Option<String>,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Call {
        tool: String,
        arguments: Value,
    },
    /// Gives `text` and `session_id`.
    Prompt(Prompt),
    /// They are as for the tool `ask_user`.
    Ask {
        questions: Value,
    },
    Check(Checking),
    Run(Command),
    /// Gives a `path` that is this run's own, or free.
    ReserveFile {
        path: String,
    },
    /// Gives its `content`, if there is such a file.
    ReadFile {
        path: String,
    },
    WriteFile {
        path: String,
        text: String,
        appends: bool,
    },
    /// Gives its `worktree`.
    OpenWorktree {
        topic: String,
    },
    /// Into the request's place. Gives `merged`, or the files that are `unresolved` in `worktree`.
    Merge {
        worktree: String,
    },
    /// Merges the request's place into `worktree`. Gives that place's `tree`, or what is `unresolved`.
    CatchUp {
        worktree: String,
    },
    /// As `Merge`, with a commit if the place is a worktree. It `is_behind` unless that is still `tree`.
    Land {
        worktree: String,
        tree: String,
        message: String,
    },
    CloseWorktree {
        worktree: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    /// Of a new session. `None` for the run's own.
    pub role: Option<String>,
    pub model: Option<String>,
    pub name: String,
    /// In place of a new session, the one that an earlier prompt went to.
    pub follows: Option<String>,
    pub text: String,
    pub bounds: Bounds,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub max_tool_calls: Option<usize>,
    /// Paths and globs. `None` for all that the role may write.
    pub writes: Option<Vec<String>>,
    /// Tools that it may not call.
    pub without: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checking {
    /// With none, all that there are.
    pub names: Vec<String>,
    pub is_baseline: bool,
    /// All run, whatever their paths, and a failure counts even if it was there before the run.
    pub is_strict: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub script: String,
    /// It comes from a result or an option, so trust in the file does not cover it.
    pub is_computed: bool,
    pub variables: Map<String, Value>,
    /// In seconds.
    pub timeout: u64,
    /// If it was cut off, it can simply be run again.
    pub is_repeatable: bool,
    #[serde(default)]
    pub is_outside_sandbox: bool,
}

pub struct Done {
    pub result: Value,
    pub tokens: usize,
}

#[derive(Debug)]
pub enum Stop {
    /// The step was carried out and fell short. After a resume it is done afresh.
    Failed {
        why: String,
        result: Value,
    },
    /// The step could not be carried out. After a resume it goes on where it was.
    Broke(String),
    /// The run cannot go on until its set-up is put right, whatever a step says of failures.
    Blocked(String),
    /// The user must do what this says.
    Paused(String),
    Cancelled,
}

pub struct Progress {
    /// As in `items[api].work`.
    pub step: String,
    pub title: Option<String>,
    pub state: State,
    pub took: Duration,
    pub tokens: usize,
    /// Why it failed.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Started,
    Done,
    Skipped,
    Failed,
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Broke(why)
    }
}
