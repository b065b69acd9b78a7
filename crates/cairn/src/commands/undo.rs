use cairn_engine::{ListChanges, Undo, UndoSession};
use clap::Args;
use serde_json::json;

use crate::{arguments::Directory, cli::Cli};

#[derive(Args)]
#[command(after_help = include_str!("../help/undo.txt"))]
pub(crate) struct Arguments {
    /// The change's number [default: the newest here that still stands]
    #[arg(value_name = "CHANGE")]
    id: Option<i64>,
    /// List the newest N changes here, and undo nothing
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20", conflicts_with = "id")]
    list: Option<usize>,
    /// Take back all that changed during this session's turns, by commands too
    #[arg(long, value_name = "ID", conflicts_with_all = ["id", "list"])]
    session: Option<String>,
    /// Only its last turn that changed something
    #[arg(long, requires = "session")]
    last_turn: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let Some(count) = arguments.list else {
        let undone = match arguments.session {
            Some(id) => cli.run_hosted(
                "Undoing",
                UndoSession {
                    id,
                    only_last_turn: arguments.last_turn,
                    is_confirmed: cli.is_confirmed,
                },
            )?,
            None => cli.run(Undo { id: arguments.id })?,
        };
        cli.print(&format!("{}\n", undone.summary), &undone)?;
        undone.warnings.iter().for_each(|warning| cli.report.say(&format!("warning: {warning}")));
        undone
            .change_id
            .iter()
            .for_each(|id| cli.report.say(&format!("`cairn undo {id}` takes this back")));
        return Ok(());
    };
    let changes = cli.run(ListChanges { count })?;
    let lines = changes.iter().map(|it| {
        format!("{:>4}  {:<7}  {}  ({}, {})\n", it.id, it.state, it.summary, it.caller, it.age)
    });
    cli.print(&lines.collect::<String>(), &json!({ "changes": changes }))?;
    if changes.is_empty() {
        cli.report.say("No changes here");
    }
    Ok(())
}
