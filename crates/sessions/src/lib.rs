//! Sessions: their event logs, lifecycle and approvals. Internal to Cairn: no public API.
//!
//! A [`Session`] is a row and a log of [`Event`]s, from which its conversation is rebuilt for each
//! stretch of work. [`Sessions`] keeps those of one background engine. While one works it has a
//! thread and a [`Run`]; what a turn does is a [`Work`] that the caller supplies. A session that
//! is stored as running and has no run was interrupted, so a crash needs no repair.
//!
//! The rules by which one session oversees others are in `oversight`.

mod activity;
mod asking;
mod caps;
mod conversation;
mod error;
mod event;
mod history;
mod ids;
mod interaction;
mod lifecycle;
mod oversight;
mod placement;
mod report;
mod run;
mod search;
mod secrets;
mod session;
mod sessions;
mod shelving;
mod signals;
mod turns;
mod waiting;
mod wording;
mod workflow;

pub use activity::{Activity, CommandOutput, RunningCommand, Worker};
pub use cairn_store::SessionFilter;
pub use error::{Error, Result};
pub use event::{CAIRN_SENDER, Event, Logged, SHOWN_ARGUMENTS};
pub use ids::{InteractionId, RunId, SessionId};
pub use interaction::{Answer, Decision, Interaction, Question, Request, Responder, Response};
pub use lifecycle::{Input, Start, Work};
pub use oversight::{
    Authorization, Backing, Basis, Capability, Cause, Coverage, Delegation, Entry, Grant, Limits,
    Link, Need, OVERSEER_SENDER, Overseer, OverseerRequest, OversightSummary, Snooze, Source,
    StatusSummary, THE_USER, Terms, USER, Verdict, WakeSettings, quoted,
};
pub use placement::Move;
pub use report::{Report, State};
pub use run::{Ending, Run};
pub use search::Hit;
pub use secrets::Secrets;
pub use session::{Role, Session, Status, new_id, now};
pub use sessions::Sessions;
pub use shelving::{Reshelving, Shelving};
pub use waiting::Update;
pub use wording::Wording;
pub use workflow::{
    Bounds, RUN_RECORD, RunState, StepNews, StepState, WORKFLOW_SENDER, WorkflowRun,
    split_closing_object, step_in_words, without_step_ids,
};
