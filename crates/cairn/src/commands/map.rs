use std::ffi::OsString;

use cairn_context::{Expand, MapRequest};
use cairn_tools::commands::MapFiles;
use clap::{Args, ValueEnum};

use crate::{arguments::Directory, cli::Cli, report::counted};

#[derive(Args)]
#[command(after_help = include_str!("../help/map.txt"))]
pub(crate) struct Arguments {
    /// Files, folders, globs or FILE:A-B [default: everything]
    #[arg(value_name = "PATH")]
    paths: Vec<OsString>,
    /// Also map the files next to these in the reference graph
    #[arg(long, value_name = "DIRECTION", ignore_case = true)]
    expand: Option<Direction>,
    /// How many steps to expand, from 1 to 4
    #[arg(long, value_name = "N", default_value = "1", requires = "expand", value_parser = clap::value_parser!(u8).range(1..=4))]
    depth: u8,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, ValueEnum)]
enum Direction {
    Uses,
    #[value(alias = "used_by")]
    UsedBy,
    Both,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let expand = arguments.expand.map(|direction| match direction {
        Direction::Uses => Expand::Uses,
        Direction::UsedBy => Expand::UsedBy,
        Direction::Both => Expand::Both,
    });
    let request = MapRequest { paths: arguments.paths, expand, depth: arguments.depth.into() };
    let map = cli.run(MapFiles(request))?;
    cli.print(&map.text(), &map)?;
    cli.report.omissions(&map.skipped, &map.warnings);
    cli.report.say(&format!("{} mapped", counted(map.files.len(), "file")));
    Ok(())
}
