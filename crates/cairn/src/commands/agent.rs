use cairn_host::{
    operations::sessions::{LatestSession, SessionInput, ShowSession},
    sessions::request::StartSession,
};
use cairn_sessions::{Event, Report, Role, THE_USER};
use clap::Args;

use super::{
    session_flags::{DetachFlag, PlacementFlags, introduce, parse_role},
    sessions::{WAITING, set_model, tell},
};
use crate::{
    arguments::{Directory, RootChoice, text_or_stdin},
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
    pub(super) within: RootChoice,
    #[command(flatten)]
    pub(super) at: Directory,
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
