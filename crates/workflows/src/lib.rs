//! The workflow file format and its resumable runner. Internal to Cairn: no public API.
//!
//! A [`Workflow`] is one Markdown file: front matter that lists [`Step`]s, and a section of prose
//! for each that prompts or writes. [`run`] turns the steps into serialisable [`Request`]s, which a
//! [`Executor`] carries out. Every result is journalled by its id, so to resume a run is to run it
//! again from the top: what has finished is read back, and only the rest is requested.

mod built_in;
mod document;
mod estimate;
mod filters;
mod inputs;
mod order;
mod problem;
mod reading;
mod remote;
mod request;
mod results;
mod runner;
mod shape;
mod skill;
mod step;
mod templates;
mod vetting;
mod workflow;
mod yaml;

pub use built_in::{BUILT_IN, STARTER};
pub use estimate::{Estimate, PlannedStep};
pub use filters::slug;
pub use inputs::{FileOption, Inputs, OptionKind, WorkflowOption};
pub use problem::Problem;
pub use remote::{Landing, RemoteAction, RemoteItem, Resolved, Returned, Sending, Work, label_in};
pub use request::{
    Action, Bounds, Checking, Command, Done, Executor, Progress, Prompt, Request, State, Stop,
};
pub use results::{
    AgentReply, Answers, AppliedMerge, CheckResult, CommandResult, FileContent, MergeResult,
    OpenedWorktree, ReservedFile, failure, is_failure, to_json,
};
pub use runner::{Conclusion, WHERE_WORK_IS, run, run_item, sends_items};
pub use skill::Frontend;
pub use step::{AgentStep, Body, Step};
pub use workflow::{Library, MAX_FILE_BYTES, Workflow};
