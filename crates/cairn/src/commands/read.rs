use std::ffi::OsString;

use cairn_tools::commands::ReadLines;
use clap::Args;

use crate::{arguments::Directory, cli::Cli};

#[derive(Args)]
#[command(after_help = include_str!("../help/read.txt"))]
pub(crate) struct Arguments {
    /// A file, with or without lines: FILE:10-20, FILE:10, FILE:10- or FILE:1-5,40-60
    #[arg(value_name = "PATH[:A-B]")]
    path: OsString,
    /// Put each line's number before it
    #[arg(short = 'n', long)]
    line_number: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let excerpt = cli.run(ReadLines { path: arguments.path, numbered: arguments.line_number })?;
    cli.print(&excerpt.text, &excerpt)?;
    cli.report.omissions(&[], &excerpt.warnings);
    Ok(())
}
