use std::{fs, path::PathBuf};

use anyhow::Context;
use cairn_runs::operations::managing::ListWorkflows;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::run::{command_for, is_command};
use crate::{CommandLine, cli::Cli, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/completions.txt"))]
pub(crate) struct Arguments {
    /// The shell to print a script for
    #[arg(ignore_case = true, required_unless_present = "man")]
    shell: Option<Shell>,
    /// Write the man pages into DIR instead
    #[arg(long, value_name = "DIR", conflicts_with = "shell")]
    man: Option<PathBuf>,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    // A script runs in the user's shell, so it gets no text from a project's own workflows.
    let built_in = cli.run(ListWorkflows)?.workflows.into_iter().filter(|it| it.path.is_none());
    let workflows = built_in.filter(|it| !is_command(&it.name));
    let mut line =
        CommandLine::command().subcommands(workflows.map(|it| command_for(&it).name(it.name)));
    let Some(shell) = arguments.shell else {
        let pages = cli.folder.join(arguments.man.unwrap_or_default());
        return fs::create_dir_all(&pages)
            .and_then(|()| clap_mangen::generate_to(line, &pages))
            .with_context(|| format!("cannot write the man pages to {}", pages.display()));
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut line, "cairn", &mut script);
    Ok(terminal::print(&String::from_utf8_lossy(&script))?)
}
