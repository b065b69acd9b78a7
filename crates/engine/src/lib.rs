//! Every operation, and who may run it. Internal to Cairn: no public API.
//!
//! An [`Operation`] is a typed request with a typed reply. Those that are also tools take JSON and
//! answer in text for a model. All stand in one list, [`OPERATIONS`].
//!
//! A frontend makes a [`Connection`] for whoever it serves, and runs operations through a [`Call`].
//! That is where authority is checked: an operation needs a [`CallContext`], which only a call can make.
//! A call that needs sessions is relayed to the one process that hosts them, and is checked there.

mod list;
mod operations;
mod reference;

pub use cairn_models::Effort;
pub use list::{HOOKS, OPERATIONS};
pub use operations::{
    doctor::{Doctor, Health},
    lessons::{LessonOp, ManageLessons},
    settings::ReadSettings,
    setup::{FindProviders, FoundProviders, SaveChoice},
    setup_agents::InstallAdapter,
    setup_checks::{Proposal, ProposeChecks, SaveChecks},
    todos::{ManageTodos, TodoOp},
    tokens::{IssueToken, ListTokens, RevokeToken},
    trust::FindProjectFiles,
};
pub use reference::tool_reference;
