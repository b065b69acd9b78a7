use std::{ffi::OsString, num::NonZeroUsize};

use cairn_context::TreeRequest;
use cairn_tools::commands::ShowTree;
use clap::Args;

use crate::{
    arguments::{Directory, parse_budget},
    cli::Cli,
    report::counted,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/tree.txt"))]
pub(crate) struct Arguments {
    /// Folders, files or globs [default: everything]
    #[arg(value_name = "PATH")]
    paths: Vec<OsString>,
    /// Show only N levels
    #[arg(short = 'L', long, value_name = "N", alias = "max-depth")]
    depth: Option<NonZeroUsize>,
    /// Show folders only
    #[arg(long)]
    folders: bool,
    /// Prune the tree to at most N tokens
    #[arg(long, value_name = "N", value_parser = parse_budget)]
    budget: Option<usize>,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { paths, depth, folders, budget, .. } = arguments;
    let max_depth = depth.map(NonZeroUsize::get);
    let request = TreeRequest { paths, max_depth, folders_only: folders, budget };
    let tree = cli.run(ShowTree(request))?;
    cli.print(&tree.text, &tree)?;
    cli.report.omissions(&tree.skipped, &tree.warnings);
    cli.report.say(&counted(tree.files.len(), "file"));
    Ok(())
}
