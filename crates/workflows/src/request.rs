//! What the runner asks of the engine. Requests and results are plain data.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{RemoteAction, to_json};

pub trait Executor: Sync {
    /// A request that was cut off comes again with the same id. A result whose `ok` is false, with
    /// an `error`, is the step's failure.
    fn perform(&self, request: &Request) -> Result<Done, Stop>;
    /// Reads an entry of the run's journal.
    fn recall(&self, key: &str) -> Result<Option<Value>, Stop>;
    fn remember(&self, key: &str, value: &Value) -> Result<(), Stop>;
    fn tell(&self, progress: Progress);
    /// How many items may be at work at once.
    fn width(&self) -> usize;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Unique within the run.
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
    /// The result is an `AgentReply`.
    Prompt(Prompt),
    /// The questions have the form that the tool `ask_user` takes. The result is `Answers`.
    Ask {
        questions: Value,
    },
    Check(Checking),
    Run(Command),
    /// Finds a path that is free or is this run's own. The result is a `ReservedFile`.
    ReserveFile {
        path: String,
    },
    /// The result is a `FileContent`.
    ReadFile {
        path: String,
    },
    WriteFile {
        path: String,
        text: String,
        appends: bool,
    },
    /// The result is an `OpenedWorktree`.
    OpenWorktree {
        topic: String,
    },
    /// Merges `worktree` into the request's folder. This and the next two give a `MergeResult`.
    Merge {
        worktree: String,
    },
    /// Merges the request's folder into `worktree`.
    CatchUp {
        worktree: String,
    },
    /// Like `Merge`, but only if the folder is still at `tree`. In a worktree it also commits.
    Land {
        worktree: String,
        tree: String,
        message: String,
    },
    CloseWorktree {
        worktree: String,
    },
    Remote(RemoteAction),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    /// The role of a new session, or `None` to prompt the run's own.
    pub role: Option<String>,
    pub model: Option<String>,
    pub name: String,
    #[serde(default)]
    pub title: Option<String>,
    /// The session of an earlier prompt, which gets this one too.
    pub follows: Option<String>,
    pub text: String,
    pub bounds: Bounds,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    pub max_tool_calls: Option<usize>,
    /// Paths and globs that the agent may write. `None` allows all that its role may write.
    pub writes: Option<Vec<String>>,
    /// Tools that the agent may not call.
    pub without: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checking {
    /// If empty, all checks run.
    pub names: Vec<String>,
    pub is_baseline: bool,
    /// Every check runs whatever its paths, and a failure from before the run counts too.
    pub is_strict: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub script: String,
    /// The script comes from a result or an option, so trust in the file does not cover it.
    pub is_computed: bool,
    pub variables: Map<String, Value>,
    /// In seconds.
    pub timeout: u64,
    /// The command can safely run again after it was cut off.
    pub is_repeatable: bool,
    #[serde(default)]
    pub is_outside_sandbox: bool,
}

pub struct Done {
    pub result: Value,
    pub tokens: usize,
}

#[derive(Clone, Debug)]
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
    /// Why the step failed.
    pub error: Option<String>,
    /// The step was to run checks, and none has passed.
    pub proves_nothing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Started,
    Done,
    Skipped,
    Failed,
}

impl Done {
    /// For an action that used no model.
    pub fn of(result: impl Serialize) -> Self {
        Self { result: to_json(result), tokens: 0 }
    }
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Broke(why)
    }
}
