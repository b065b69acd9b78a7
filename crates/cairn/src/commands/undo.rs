use anyhow::{Context, bail};
use cairn_host::operations::sessions::undoing::{PreviewUndo, UndoPreview, UndoSession};
use cairn_tools::undo::{ListChanges, Undo};
use clap::Args;

use crate::{arguments::Directory, cli::Cli, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/undo.txt"))]
pub(crate) struct Arguments {
    /// The change's number [default: the newest here that still stands]
    #[arg(value_name = "CHANGE")]
    id: Option<i64>,
    /// List the newest N changes here, and undo nothing
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20", conflicts_with = "id")]
    list: Option<usize>,
    /// Take back this session's own work, also where it has been merged
    #[arg(long, value_name = "ID", conflicts_with_all = ["id", "list"])]
    session: Option<String>,
    /// Only its last turn that changed something
    #[arg(long, requires = "session")]
    last_turn: bool,
    /// Leave the changes that may be yours, without asking; --yes takes them back
    #[arg(long, requires = "session")]
    only_own: bool,
    /// Leave this file or folder as it is; its path is from the top of the checkout
    #[arg(long, value_name = "PATH", requires = "session")]
    keep: Vec<String>,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    if let Some(count) = arguments.list {
        return list(cli, count);
    }
    let undone = match arguments.session {
        Some(id) => {
            let mut request = UndoSession {
                id,
                only_last_turn: arguments.last_turn,
                is_confirmed: cli.is_confirmed,
                take_back: arguments.only_own.then(Vec::new),
                keep: arguments.keep,
            };
            if request.take_back.is_none() && !cli.is_confirmed && terminal::can_ask() {
                request.take_back =
                    choose(&cli.run_hosted("Comparing", PreviewUndo(request.clone()))?)?;
            }
            cli.run_hosted("Undoing", request)?
        }
        None => cli.run(Undo { id: arguments.id })?,
    };
    cli.print(&format!("{}\n", undone.summary), &undone)?;
    cli.report.warn(&undone.warnings);
    if let Some(id) = undone.change_id {
        cli.report.say(&format!("`cairn undo {id}` takes this back"));
    }
    Ok(())
}

fn list(cli: &Cli, count: usize) -> anyhow::Result<()> {
    let changes = cli.run(ListChanges { count })?;
    let lines = changes.iter().map(|it| {
        format!("{:>4}  {:<7}  {}  ({}, {})\n", it.id, it.state, it.summary, it.caller, it.age)
    });
    cli.print_field(&lines.collect::<String>(), "changes", &changes)?;
    if changes.is_empty() {
        cli.report.say("No changes here");
    }
    Ok(())
}

/// Asks which of the changes that may be the user's are to go. `None` if there are none.
fn choose(
    UndoPreview { uncertain, doubt, .. }: &UndoPreview,
) -> anyhow::Result<Option<Vec<String>>> {
    if uncertain.is_empty() {
        return Ok(None);
    }
    let rows: String =
        (1..).zip(uncertain).map(|(number, path)| format!("{number:>4}  {path}\n")).collect();
    let question =
        format!("{doubt}:\n{rows}Take back which of them? [all, none, or their numbers] ");
    let answer = terminal::ask(&question)?.unwrap_or_default().to_lowercase();
    let by_number = |word: &str| {
        let path = word.parse::<usize>().ok().and_then(|it| uncertain.get(it.checked_sub(1)?));
        path.cloned()
            .with_context(|| format!("`{word}` is not one of the numbers, so nothing was undone"))
    };
    Ok(Some(match answer.as_str() {
        "" => bail!("nothing was undone"),
        "all" | "a" => uncertain.clone(),
        "none" | "n" => Vec::new(),
        numbers => numbers
            .split([' ', ','])
            .filter(|it| !it.is_empty())
            .map(by_number)
            .collect::<anyhow::Result<_>>()?,
    }))
}
