use cairn_tools::commands::PackSelection;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::{
    arguments::{ContextChoice, Directory, text_or_stdin},
    cli::Cli,
    delivery::Delivery,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/select.txt"))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    choice: ContextChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// Show the selection, with what each part costs (the default)
    #[command(aliases = ["show", "list"])]
    Get,
    /// Add files, folders, globs or lines
    Add(Choice),
    /// Replace the selection with these
    Set(Choice),
    /// Show what adding these would give, and change nothing
    Preview(Choice),
    /// Take out files, lines, an automatic code map, or cairn://diff
    #[command(alias = "rm")]
    Remove(Paths),
    /// Show these files whole
    Promote(Paths),
    /// Show these files as code maps
    Demote(Paths),
    /// Take out every file and the diff; the prompt stays
    Clear,
    /// Include a diff, which is worked out anew for each package
    Diff {
        /// uncommitted, staged, unstaged, back:N, mergebase:X, a revision, or A..B
        #[arg(value_name = "SPEC", default_value = "uncommitted")]
        compare: String,
        /// Only the changes to these
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
    },
    /// Show or set the instructions that end the package
    Prompt {
        /// The new prompt; - reads it from stdin, and "" clears it
        text: Option<String>,
        /// Add TEXT to the prompt that is there
        #[arg(long, requires = "text")]
        append: bool,
        /// standard, question, plan, review or diff-follow-up
        #[arg(long, value_name = "NAME")]
        preset: Option<String>,
    },
    /// Package the selection, as the files are now
    Pack(Delivery),
}

#[derive(Args)]
struct Paths {
    /// Files, folders, globs or FILE:A-B
    #[arg(value_name = "PATH[:A-B]", required = true)]
    paths: Vec<String>,
}

#[derive(Args)]
struct Choice {
    #[command(flatten)]
    named: Paths,
    /// As code maps
    #[arg(long)]
    map: bool,
}

pub(super) fn run(cli: Cli, arguments: Arguments) -> anyhow::Result<()> {
    let cli = cli.with(arguments.choice);
    let (tool, arguments) = match arguments.action.unwrap_or(Action::Get) {
        Action::Get => ("manage_selection", json!({ "op": "get", "view": "files" })),
        Action::Clear => ("manage_selection", json!({ "op": "clear" })),
        Action::Add(Choice { named, map }) => change("add", named, map),
        Action::Set(Choice { named, map }) => change("set", named, map),
        Action::Preview(Choice { named, map }) => change("preview", named, map),
        Action::Remove(named) => change("remove", named, false),
        Action::Promote(named) => change("promote", named, false),
        Action::Demote(named) => change("demote", named, false),
        Action::Diff { compare, paths } => (
            "git",
            json!({ "op": "diff", "compare": compare, "paths": paths, "detail": "files", "artifacts": true }),
        ),
        Action::Prompt { text, append, preset } => {
            let op = match (&text, &preset) {
                (Some(_), _) => {
                    if append {
                        "append"
                    } else {
                        "set"
                    }
                }
                (None, Some(_)) => "select_preset",
                (None, None) => "get",
            };
            (
                "prompt",
                json!({ "op": op, "text": text.map(text_or_stdin).transpose()?, "preset": preset }),
            )
        }
        Action::Pack(delivery) => {
            let package = cli.run(PackSelection { format: delivery.format.into() })?;
            delivery.deliver(&cli, &package.text, &package)?;
            cli.report.package(&package);
            return Ok(());
        }
    };
    cli.print_tool(tool, arguments)
}

/// Strict, since a script must hear of a mistyped path.
fn change(op: &str, named: Paths, as_maps: bool) -> (&'static str, Value) {
    let mode = if as_maps { "codemap_only" } else { "full" };
    ("manage_selection", json!({ "op": op, "paths": named.paths, "mode": mode, "strict": true }))
}
