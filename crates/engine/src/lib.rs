//! Every operation, and who may run it. Internal to Cairn: no public API.
//!
//! An [`Operation`] is a typed request with a typed reply. Those that are also tools take JSON and
//! answer in text for a model. All stand in one list, [`OPERATIONS`].
//!
//! A frontend makes a [`Connection`] for whoever it serves, and runs operations through a [`Call`].
//! That is where authority is checked: an operation needs a [`CallContext`], which only a call can make.
//! A call that needs sessions is relayed to the one process that hosts them, and is checked there.

mod arguments;
mod authority;
mod builder;
mod call;
mod callers;
mod checks;
mod clock;
mod commands;
mod config;
mod contexts;
mod discovery;
mod entries;
mod environment;
mod error;
mod export;
mod folders;
mod home;
mod hooks;
mod ids;
mod journal;
mod knowledge;
mod list;
mod notes;
mod operations;
mod oracle;
mod overview;
mod reach;
mod recovery;
mod reference;
mod replay;
mod results;
mod roles;
mod rules;
mod run_journal;
mod schema;
mod seen;
mod sessions;
mod slots;
mod snapshots;
mod spending;
mod startup;
mod state;
mod syntax;
mod worded;
mod workflows;
mod workspace;
mod worktrees;

pub use authority::{Authority, Caller};
pub use builder::Built;
pub use cairn_models::Effort;
pub use call::{
    Call, CallContext, Connection,
    engine::Engine,
    operation::{Effect, Hosted, Operation},
    relay::{Relay, SESSION_VARIABLE},
};
pub use callers::AuthenticatedCaller;
pub use config::trust::SetTrust;
pub use discovery::DISCOVERY_VARIABLE;
pub use environment::Environment;
pub use error::{Error, Result};
pub use hooks::Assignment;
pub use ids::random_id;
pub use list::OPERATIONS;
pub use notes::Noted;
pub use operations::{
    ask::{Ask, BuildContext, DeleteChat, ShowChat},
    commands::{PackSelection, ReadLines, SearchFiles},
    doctor::{Doctor, Health},
    file_tree::ListFolder,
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
    undo::{ListChanges, Undo},
    workflows::{
        DryRun, Forecast, StartWorkflow,
        import::ImportPlan,
        managing::{
            AddWorkflow, EnableWorkflow, ListWorkflows, RenderSkill, ShowWorkflow, WorkflowInfo,
            WorkflowSource,
        },
    },
};
pub use oracle::{
    Listener, ProgressEvent,
    answer::{Consultation, ModelAnswer},
};
pub use reach::Reach;
pub use reference::tool_reference;
pub use rules::RuleKind;
pub use sessions::{
    request::{Placement, StartSession},
    words::{describe_log, describe_sessions},
};
pub use spending::Spent;
pub use state::Host;
pub use syntax::{describe_toml_error, json_with_comments};
pub use workflows::catalogue::Origin;
pub use worktrees::NewWorktree;

pub use call::{
    operation::ReplyForm,
    registry::{OperationEntry, Registry, ToolEntry, ToolOutput},
};
pub use hooks::Hooks;
pub use list::HOOKS;
pub use operations::commands::{MapFiles, PackFiles, ShowTree};
pub use startup::become_host;
