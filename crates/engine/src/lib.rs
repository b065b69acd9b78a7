//! Every operation, and who may run it. Internal to Cairn: no public API.
//!
//! An [`Operation`] is a typed request with a typed reply. Those that are also tools take JSON and
//! answer in text for a model. All stand in one list, [`OPERATIONS`].
//!
//! A frontend makes a [`Connection`] for whoever it serves, and runs operations through a [`Call`].
//! That is where authority is checked: an operation needs a [`CallContext`], which only a call can make.
//! A call that needs sessions is relayed to the one process that hosts them, and is checked there.

mod callers;
mod checks;
mod commands;
mod hooks;
mod list;
mod operations;
mod recovery;
mod reference;
mod sessions;
mod snapshots;
mod startup;
mod state;
mod worded;
mod workflows;
mod worktrees;

pub use cairn_models::Effort;
pub use callers::AuthenticatedCaller;
pub use hooks::{Assignment, Hooks};
pub use list::{HOOKS, OPERATIONS};
pub use operations::{
    doctor::{Doctor, Health},
    lessons::{LessonOp, ManageLessons},
    manage_worktree::RemoveWorktree,
    oversight::{
        board::{FollowSessions, WatchSessions},
        granting::{GrantScope, ListScopes, ReadAudit, RevokeScope},
        linking::{LinkSessions, ListLinks, SetOverseer, UnlinkSessions},
        waking::{SetWaking, ShowWaking, WakeNow, Waking},
    },
    rules::{AddRule, ListRules, RemoveRule, Rule},
    sessions::{
        FindSessions, FollowSession, SessionInput, ShowSession, StopSession, TellSession,
        inbox::{Inbox, ReadInbox},
        log::{Part, ReadEvents},
        managing::{DeleteSession, SetSession},
        succession::{ForkSession, HandOff},
        undoing::{PreviewUndo, UndoPreview, UndoSession},
    },
    settings::ReadSettings,
    setup::{FindProviders, FoundProviders, SaveChoice},
    setup_agents::InstallAdapter,
    setup_checks::{Proposal, ProposeChecks, SaveChecks},
    todos::{ManageTodos, TodoOp},
    tokens::{IssueToken, ListTokens, RevokeToken},
    trust::FindProjectFiles,
    workflows::{
        DryRun, Forecast, StartWorkflow,
        import::ImportPlan,
        managing::{
            AddWorkflow, EnableWorkflow, ListWorkflows, RenderSkill, ShowWorkflow, WorkflowInfo,
            WorkflowSource,
        },
    },
};
pub use reference::tool_reference;
pub use sessions::{
    request::{Placement, StartSession},
    words::{describe_log, describe_sessions},
};
pub use startup::become_host;
pub use state::Host;
pub use workflows::catalogue::Origin;
pub use worktrees::NewWorktree;
