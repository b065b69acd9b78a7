use cairn_tools::{
    commands::PackSelection,
    git::{Detail, Git, GitOp},
    prompt::{Prompt, PromptOp},
    selection::{ManageSelection, Mode, ReplyView, SelectionOp},
};
use clap::{Args, Subcommand};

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
    let is_other_context = arguments.choice.context.is_some();
    let cli = cli.with(arguments.choice);
    let bare = |op| ManageSelection { op: Some(op), ..ManageSelection::default() };
    // The paths of another context start at its own root.
    let from_root = |paths: Vec<String>| -> anyhow::Result<Vec<String>> {
        let rewrite = |path: String| {
            let is_kept = is_other_context || path.starts_with("cairn://");
            Ok(if is_kept { path } else { cli.typed_path(path)?.to_string_lossy().into_owned() })
        };
        paths.into_iter().map(rewrite).collect()
    };
    // Strict, since a script must hear of a mistyped path.
    let change = |op, Paths { paths }, as_maps| {
        let mode = if as_maps { Mode::CodemapOnly } else { Mode::Full };
        cli.print_tool(ManageSelection { paths: from_root(paths)?, mode, strict: true, ..bare(op) })
    };
    match arguments.action.unwrap_or(Action::Get) {
        Action::Get => {
            cli.print_tool(ManageSelection { view: ReplyView::Files, ..bare(SelectionOp::Get) })
        }
        Action::Clear => cli.print_tool(bare(SelectionOp::Clear)),
        Action::Add(Choice { named, map }) => change(SelectionOp::Add, named, map),
        Action::Set(Choice { named, map }) => change(SelectionOp::Set, named, map),
        Action::Preview(Choice { named, map }) => change(SelectionOp::Preview, named, map),
        Action::Remove(named) => change(SelectionOp::Remove, named, false),
        Action::Promote(named) => change(SelectionOp::Promote, named, false),
        Action::Demote(named) => change(SelectionOp::Demote, named, false),
        Action::Diff { compare, paths } => cli.print_tool(Git {
            op: GitOp::Diff,
            compare: Some(compare),
            paths: from_root(paths)?,
            detail: Some(Detail::Files),
            artifacts: true,
            ..Git::default()
        }),
        Action::Prompt { text, append, preset } => {
            let op = match (&text, &preset) {
                (Some(_), _) if append => PromptOp::Append,
                (Some(_), _) => PromptOp::Set,
                (None, Some(_)) => PromptOp::SelectPreset,
                (None, None) => PromptOp::Get,
            };
            let text = text.map(text_or_stdin).transpose()?;
            cli.print_tool(Prompt { op, text, preset, path: None })
        }
        Action::Pack(delivery) => {
            let package = cli.run(PackSelection { format: delivery.format.into() })?;
            delivery.deliver(&cli, &package.text, &package)?;
            cli.report.package(&package);
            Ok(())
        }
    }
}
