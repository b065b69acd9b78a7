//! What the commands that start or wake a session have in common.

use cairn_host::{sessions::request::Placement, worktrees::NewWorktree};
use cairn_sessions::{Report, Role};
use clap::Args;

use crate::{arguments::parse_budget, attach::AttachMode, cli::Cli};

#[derive(Args)]
pub(super) struct PlacementFlags {
    /// Work in a new worktree that has your uncommitted work, or in the one that you name
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true)]
    worktree: Option<Option<String>>,
    /// What to call the session [default: the start of the task]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// Pause when it and the sessions that it starts have used this many [default: 20m]
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    pub(super) max_tokens: Option<usize>,
}

#[derive(Args)]
pub(super) struct DetachFlag {
    /// Print the session's id and return; it goes on in the background
    #[arg(long)]
    pub(crate) detach: bool,
}

pub(super) fn introduce(cli: &Cli, report: &Report) {
    let place = match report.worktree {
        Some(_) => format!(", in {}", report.folder.display()),
        None => String::new(),
    };
    let model =
        if report.model.is_empty() { String::new() } else { format!(" on {}", report.model) };
    let what = report.workflow.as_deref().or(report.is_overseer().then_some("overseer"));
    let what = what.unwrap_or(report.role.name());
    cli.report.say(&format!("Session {}: {what}{model}{place}", report.session_id));
}

pub(super) fn parse_role(text: &str) -> Result<Role, &'static str> {
    Role::named(text).ok_or("give pair, engineer, explore or design")
}

impl PlacementFlags {
    /// Also returns the progress message to show meanwhile.
    pub(super) fn place(&self) -> (Placement, &'static str) {
        match &self.worktree {
            None => (Placement::Here, "Starting"),
            Some(None) => (Placement::NewWorktree(NewWorktree::default()), "Making the worktree"),
            Some(Some(name)) => (Placement::Worktree(name.clone()), "Starting"),
        }
    }
}

impl DetachFlag {
    /// Returns the session's last report.
    pub(super) fn attach(&self, cli: &Cli, report: Report) -> anyhow::Result<Report> {
        if self.detach {
            cli.leave(&report).map(|()| report)
        } else {
            cli.attach(report, AttachMode::Owner)
        }
    }
}
