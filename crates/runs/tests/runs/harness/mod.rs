//! Runs workflows in this process, on a model that answers each step's prompt by a cue.
//!
//! The `review` crate's tests use this module too. Each test program has its own `OPERATIONS` and
//! `HOOKS` at its root.

#![allow(dead_code, reason = "each of the two test programs uses a part")]

pub(crate) mod resuming;
mod rig;
mod run;

use cairn_sessions::{Report, Status};
use cairn_testkit::{Cue, Project, call, shop};
use serde_json::{Value, json};

pub(crate) use rig::Rig;
pub(crate) use run::{Run, run};

pub(crate) const NO_DISCOVERY: &str = "discovery = 'none'\n";
pub(crate) const CHECK: &str = "[checks]\ntest = '! grep -rn BROKEN --include=*.py .'\n";
/// Two commands, each of which waits until the other runs.
pub(crate) const MEETING: [&str; 2] =
    ["mkfifo ~/meet 2>/dev/null; cat ~/meet", "mkfifo ~/meet 2>/dev/null; echo > ~/meet"];

/// The tools that workflows and their agents call, and any others that are given.
macro_rules! registry {
    ($($more:ty),*) => {{
        use cairn_host::operations as host;
        use cairn_operation::entries::tool;
        use cairn_runs::operations as runs;

        cairn_operation::Registry(&[
            tool::<cairn_oracle::context_builder::ContextBuilder>(),
            tool::<cairn_oracle::oracle_send::AskOracle>(),
            tool::<cairn_oracle::oracle_send::OracleSend>(),
            tool::<cairn_tools::apply_edits::ApplyEdits>(),
            tool::<cairn_tools::code_structure::GetCodeStructure>(),
            tool::<cairn_tools::file_actions::FileActions>(),
            tool::<cairn_tools::file_search::FileSearch>(),
            tool::<cairn_tools::file_tree::GetFileTree>(),
            tool::<cairn_tools::git::Git>(),
            tool::<cairn_tools::prompt::Prompt>(),
            tool::<cairn_tools::read_file::ReadFile>(),
            tool::<cairn_tools::selection::ManageSelection>(),
            tool::<cairn_tools::workspace_context::WorkspaceContext>(),
            tool::<host::ask_user::AskUser>(),
            tool::<host::manage_worktree::ManageWorktree>(),
            tool::<host::shell::Shell>(),
            tool::<host::web_fetch::WebFetch>(),
            tool::<runs::agent_manage::AgentManage>(),
            tool::<runs::agent_run::AgentExplore>(),
            tool::<runs::agent_run::AgentRun>(),
            tool::<runs::evidence::Fingerprint>(),
            tool::<runs::evidence::VerifyQuotes>(),
            tool::<runs::generate::SaveDefinition>(),
            tool::<runs::generate::VetDefinition>(),
            tool::<runs::learning::KeepLesson>(),
            tool::<runs::project::DescribeProject>(),
            tool::<runs::showing::Notify>(),
            tool::<runs::showing::SelectedCode>(),
            tool::<runs::snapshots::Changes>(),
            tool::<runs::snapshots::Snapshot>(),
            tool::<runs::snapshots::TakeBack>(),
            tool::<runs::take_over::TakeOverWorktree>(),
            tool::<cairn_runs::serving::ReceiveItem>(),
            $(tool::<$more>()),*
        ])
    }};
}
pub(crate) use registry;

/// A project, a run in it, and what a well-behaved model does in that run.
pub(crate) struct Scenario {
    pub(crate) run: Run,
    pub(crate) config: String,
    pub(crate) cues: Vec<Cue>,
    pub(crate) project: Project,
}

impl Scenario {
    pub(crate) fn new(run: Run, cues: Vec<Cue>) -> Self {
        let config = format!("{NO_DISCOVERY}{CHECK}");
        Self { run: run.approving(), config, cues, project: shop() }
    }

    /// Adds cues that come before the scenario's own.
    pub(crate) fn but(mut self, cues: Vec<Cue>) -> Self {
        self.cues.splice(0..0, cues);
        self
    }

    pub(crate) fn set_up(self) -> (Rig, Run) {
        (Rig::cued(self.project, &self.config, self.cues), self.run)
    }
}

pub(crate) fn cue(words: &str, script: impl Into<String>) -> Cue {
    (words.to_owned(), script.into())
}

pub(crate) fn say(reply: Value) -> String {
    format!("@say {reply}\n")
}

pub(crate) fn edit(path: &str, search: &str, replace: &str) -> String {
    call("apply_edits", json!({ "path": path, "search": search, "replace": replace }))
}

#[track_caller]
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub(crate) fn completed(report: Report) -> Report {
    assert_eq!(report.status, Status::Completed, "{report:#?}");
    report
}

#[track_caller]
pub(crate) fn waiting(report: Report) -> Report {
    assert_eq!(report.status, Status::WaitingForInput, "{report:#?}");
    report
}

/// Checks that the run has failed, and has chosen no exit status but 1.
#[track_caller]
pub(crate) fn failed(report: Report) -> Report {
    assert_eq!(
        (report.status, report.shortfall().unwrap_or(1)),
        (Status::Failed, 1),
        "{report:#?}"
    );
    report
}

#[track_caller]
pub(crate) fn reason(report: &Report) -> &str {
    report.reason.as_deref().expect("a reason")
}

/// The first thing that the session waits for, in the form that scripts get.
#[track_caller]
pub(crate) fn question(report: &Report) -> Value {
    json!(report.interactions[0])
}
