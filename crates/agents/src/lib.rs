//! The built-in agent and outside agents, behind one trait. Internal to Cairn: no public API.
//!
//! An [`Agent`] carries on a conversation until it has an answer, calling [`Tools`] on the way. It
//! knows neither what any tool does nor where anything is stored. [`BuiltIn`] is a loop around a
//! model, and [`Outside`] is another program that speaks the Agent Client Protocol. Such programs,
//! and shell commands, run under a guard that ends them when Cairn ends: see [`process`].

mod acp;
mod built_in;
pub mod process;
mod transcript;

use std::path::PathBuf;

use cairn_models::{Message, Reply, ToolCall, ToolSpec, Usage};
use serde_json::Value;

pub use acp::{Launch, Outside, Profile, profiles};
pub use built_in::{BuiltIn, estimate_tokens};
pub use transcript::{transcript, without_middle};

pub trait Agent: Send + Sync {
    fn run(&self, task: Task) -> Outcome;
}

pub trait Tools: Sync {
    fn specs(&self) -> Vec<ToolSpec>;
    /// Whether it changes nothing, so that it can run beside others of its kind.
    fn only_reads(&self, name: &str) -> bool;
    /// An error is for the model to read.
    fn call(&self, name: &str, arguments: Value) -> Result<String, String>;
    /// How an outside agent starts an MCP server that has these same tools.
    fn server(&self) -> ToolServer;
    /// Whether an outside agent may use a tool of its own. The error says why not.
    fn permit(&self, _action: &Action) -> Result<(), String> {
        Err("only Cairn's own tools may be used here".to_owned())
    }
}

pub struct ToolServer {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
}

pub struct Task<'a> {
    pub system: &'a str,
    /// If the last reply in it has calls without results, those are run first.
    pub messages: Vec<Message>,
    /// The same for all tasks that go on with one conversation.
    pub conversation_id: &'a str,
    pub tools: Option<&'a dyn Tools>,
    pub limits: Limits,
    /// Whether to return as soon as no tool is running, so that the caller can steer.
    pub should_pause: &'a (dyn Fn() -> bool + Sync),
    pub on_event: &'a (dyn Fn(Event) + Sync),
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests to the model.
    pub turns: usize,
    /// Input and output of all turns together.
    pub tokens: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Model(cairn_models::Event<'a>),
    Used(Usage),
    /// All the text since the last one. An answer is the whole, last reply of a task.
    Replied {
        reply: &'a Reply,
        is_answer: bool,
    },
    /// The built-in agent numbers a call by its place in the reply, and runs it only if the task is
    /// not cancelled once this has been heard.
    Calling {
        number: usize,
        call: &'a ToolCall,
    },
    Called {
        number: usize,
        result: &'a str,
    },
    /// An outside agent waits for leave to use a tool of its own.
    Asking {
        number: usize,
    },
    /// It uses one. If it `was_allowed` just now, it starts only once this has been heard.
    Acting {
        number: usize,
        action: &'a Action,
        was_allowed: bool,
    },
    /// It has used one with success.
    Acted {
        number: usize,
        action: &'a Action,
    },
    /// The id by which an outside agent can go on with this conversation.
    Opened(&'a str),
    Warning(&'a str),
    /// An outside agent has said something that is not worth keeping.
    Alive,
}

/// What an outside agent does with a tool of its own.
#[derive(Clone, Debug)]
pub struct Action {
    pub kind: ActionKind,
    /// For a command, the command itself.
    pub title: String,
    pub paths: Vec<PathBuf>,
    /// For an edit, the text that it replaces and the text that it writes, if it says.
    pub edited_text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Read,
    Search,
    Edit,
    Command,
    /// It wants to leave the mode that Cairn set.
    ChangeMode,
    Other,
}

#[derive(Debug)]
pub struct Outcome {
    /// What it said last.
    pub text: String,
    pub stop: Stop,
    pub usage: Usage,
    pub turns: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    Completed,
    /// Its last reply stopped short, for this reason.
    Incomplete(String),
    Failed(String),
    /// It still wanted tools when it had run out of this.
    OutOf(&'static str),
    Paused,
    Cancelled,
}
