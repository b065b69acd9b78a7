use cairn_host::{
    operations::sessions::{LatestSession, SessionInput, ShowSession},
    sessions::request::{Placement, StartSession},
    worktrees::NewWorktree,
};
use cairn_sessions::{Event, Report, Role, THE_USER};
use clap::Args;

use super::sessions::{WAITING, set_model, tell};
use crate::{
    arguments::{Directory, parse_budget, text_or_stdin},
    attach::AttachMode,
    cli::Cli,
    failure::Usage,
    terminal,
};

#[derive(Args)]
pub(crate) struct Arguments {
    /// What to do; - reads it from stdin
    task: Vec<String>,
    /// Go on with this project's latest session
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["role", "worktree", "name", "max_tokens"])]
    continues: bool,
    /// pair, engineer, explore (writes nothing) or design (writes only Markdown under docs/)
    #[arg(long, default_value = "pair", value_parser = parse_role)]
    role: Role,
    #[command(flatten)]
    placement: PlacementFlags,
    #[command(flatten)]
    detach_flag: DetachFlag,
    #[command(flatten)]
    pub(super) at: Directory,
}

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

pub(super) fn run(cli: &Cli, arguments: Arguments, oversees: bool) -> anyhow::Result<()> {
    let Arguments { task, continues, role, placement, detach_flag, .. } = arguments;
    let task = (!task.is_empty()).then(|| text_or_stdin(task.join(" "))).transpose()?;
    let start = |cli: &Cli, task| {
        let (place, stage) = placement.place();
        let (name, max_tokens) = (placement.name.clone(), placement.max_tokens);
        cli.run_hosted(
            stage,
            StartSession { task, role, model: None, name, place, max_tokens, oversees },
        )
    };
    let is_task_shown = task.is_none() && !continues;
    let report = match task {
        None if !terminal::can_ask() && continues => {
            return Err(Usage(
                "give a message, as in: cairn agent --continue \"now add a test\"".into(),
            )
            .into());
        }
        None if !terminal::can_ask() => {
            return Err(Usage(
                "give a task, as in: cairn agent \"add retry to the client\"".into(),
            )
            .into());
        }
        message if continues => go_on(cli, message, oversees)?,
        Some(task) => start(cli, task)?,
        None => cli.start_with_typed_task(role, start)?,
    };
    introduce(cli, &report);
    if detach_flag.detach {
        return cli.leave(&report);
    }
    cli.attach(report, AttachMode::Conversation { is_task_shown }).map(drop)
}

/// With no message, the report is set back so that the last exchange is shown again.
fn go_on(cli: &Cli, message: Option<String>, oversees: bool) -> anyhow::Result<Report> {
    let id = cli.run_hosted(WAITING, LatestSession { oversees })?.session_id.to_string();
    if let Some(text) = message {
        return tell(cli, id, SessionInput::Message { text, steers: false });
    }
    set_model(cli, &id)?;
    let shown = cli.run_hosted(WAITING, ShowSession { id, has_events: true })?;
    let last = shown
        .events
        .iter()
        .rfind(|it| matches!(&it.event, Event::Message { from, .. } if from == THE_USER));
    Ok(Report { last_event_id: last.map_or(0, |it| it.event_id - 1), ..shown.session })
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
