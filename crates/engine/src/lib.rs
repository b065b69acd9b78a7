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
mod checks;
mod commands;
mod config;
mod contexts;
mod discovery;
mod engine;
mod error;
mod export;
mod hosting;
mod journal;
mod knowledge;
mod list;
mod listed;
mod notes;
mod operation;
mod operations;
mod oracle;
mod overview;
mod reach;
mod recovery;
mod reference;
mod results;
mod schema;
mod seen;
mod sessions;
mod slots;
mod syntax;
mod worded;
mod workflows;
mod worktrees;

pub use authority::{Authority, Caller};
pub use builder::Built;
pub use cairn_models::Effort;
pub use call::{Call, CallContext, Connection};
pub use config::environment::Environment;
pub use discovery::DISCOVERY_VARIABLE;
pub use engine::{Engine, random_id};
pub use error::{Error, Result};
pub use hosting::{AuthenticatedCaller, Host, Relay, SESSION_VARIABLE};
pub use list::OPERATIONS;
pub use listed::{Answer, OperationEntry, ToolDetails, find_tool};
pub use notes::Noted;
pub use operation::{Effect, Hosted, Operation};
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
    rules::{AddRule, ListRules, RemoveRule, Rule, RuleKind},
    sessions::{
        FindSessions, FollowSession, SessionInput, ShowSession, StopSession, TellSession,
        inbox::{Inbox, ReadInbox},
        log::{Part, ReadEvents},
        managing::{DeleteSession, SetSession},
        starting::{Placement, StartSession},
        succession::{ForkSession, HandOff},
        undoing::{PreviewUndo, UndoPreview, UndoSession},
    },
    settings::ReadSettings,
    setup::{FindProviders, FoundProviders, SaveChoice},
    setup_agents::InstallAdapter,
    setup_checks::{Proposal, ProposeChecks, SaveChecks},
    todos::{ManageTodos, TodoOp},
    tokens::{IssueToken, ListTokens, RevokeToken},
    trust::{FindProjectFiles, SetTrust},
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
    answer::{Consultation, ModelAnswer, Spent},
};
pub use reach::Reach;
pub use reference::tool_reference;
pub use sessions::words::{describe_log, describe_sessions};
pub use syntax::{describe_toml_error, json_with_comments};
pub use workflows::{catalogue::Origin, starting::Assignment};
pub use worktrees::NewWorktree;
