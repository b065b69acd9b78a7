use std::path::{Path, PathBuf};

use anyhow::Context;
use cairn_mcp::install::{Client, Installation, Launch};
use clap::{Args, ValueEnum};

use crate::{arguments::Directory, cli::Cli, environment};

#[derive(Args)]
#[command(after_help = include_str!("../help/install.txt"))]
pub(crate) struct Arguments {
    /// The agent or editor
    #[arg(ignore_case = true)]
    client: ClientName,
    /// Change this project's settings instead of your own
    #[arg(long)]
    project: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take Cairn out again
    #[arg(long, conflicts_with_all = ["roots", "read_only"])]
    remove: bool,
    /// Have the server work in DIR and nowhere else; may be repeated
    #[arg(long = "root", value_name = "DIR")]
    roots: Vec<PathBuf>,
    /// Have the server offer no way to write files
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClientName {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let (client, title) = match arguments.client {
        ClientName::Claude => (Client::Claude, "Claude Code"),
        ClientName::Codex => (Client::Codex, "Codex"),
        ClientName::Gemini => (Client::Gemini, "Gemini CLI"),
        ClientName::Opencode => (Client::Opencode, "OpenCode"),
        ClientName::Cursor => (Client::Cursor, "Cursor"),
        ClientName::Vscode => (Client::Vscode, "VS Code"),
        ClientName::ClaudeDesktop => (Client::ClaudeDesktop, "Claude Desktop"),
    };
    let installation = Installation {
        client,
        project: arguments.project.then(|| cli.folder.clone()),
        launch: (!arguments.remove).then(|| launch(cli, &arguments)).transpose()?,
        is_dry_run: arguments.dry_run,
    };
    let installed =
        installation.run(&environment::client_folders().context("there is no home folder")?)?;
    let (path, entry) = (&installed.path, installed.entry.trim());
    let text = match (installed.changed, arguments.remove, arguments.dry_run) {
        (false, false, _) => format!("Cairn is in {path} already\n"),
        (false, true, _) => format!("Cairn is not in {path}\n"),
        (true, false, true) => format!("Would merge this into {path}:\n{entry}\n"),
        (true, true, true) => format!("Would remove Cairn from {path}\n"),
        (true, false, false) => format!("Added Cairn to {path}\n"),
        (true, true, false) => format!("Removed Cairn from {path}\n"),
    };
    cli.print(&text, &installed)?;
    if installed.changed && !arguments.dry_run {
        cli.report.say(&format!("Restart {title} for this to take effect."));
    }
    Ok(())
}

/// A project's settings are shared, so they name nothing of this machine's.
fn launch(cli: &Cli, arguments: &Arguments) -> anyhow::Result<Launch> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()))
    };
    let mut options = Vec::from_iter(arguments.read_only.then(|| "--read-only".to_owned()));
    for typed in &arguments.roots {
        let real: PathBuf = cli.roots(std::slice::from_ref(typed))?.folders().collect();
        options.extend(["--root".to_owned(), text(if arguments.project { typed } else { &real })?]);
    }
    if arguments.project {
        return Ok(Launch { program: "cairn".to_owned(), options, environment: Vec::new() });
    }
    // A desktop program has neither the shell's PATH nor its variables.
    let program = text(&environment::own_path().context("cannot tell where this program is")?)?;
    let variables = environment::folder_variables().into_iter();
    let environment = variables.map(|(name, folder)| Ok((name.to_owned(), text(&folder)?)));
    Ok(Launch { program, options, environment: environment.collect::<anyhow::Result<_>>()? })
}
