use anyhow::ensure;
use cairn_engine::trust::FindProjectFiles;
use cairn_operation::config::trust::SetTrust;
use clap::Args;
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, failure::Waiting, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/trust.txt"))]
pub(crate) struct Arguments {
    /// Stop using them
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let files = cli.run(FindProjectFiles)?;
    let is_trusted = !arguments.revoke;
    ensure!(
        !files.is_empty(),
        "this project has no config.toml, workflows/ or reviewers/ in .cairn/, and no settings for outside agents"
    );
    if is_trusted && files.iter().any(|it| !it.trusted) && !cli.is_confirmed {
        for file in files.iter().filter(|it| !it.trusted) {
            terminal::tell(&format!("{} says:\n\n{}\n", file.path.display(), file.text.trim_end()));
        }
        terminal::tell(
            "It could run commands, send your keys and your code to any address that it names, and spend your money.",
        );
        let is_wanted = terminal::confirm("Use it?")?
            .ok_or(Waiting("to accept it, run `cairn trust --yes`".into()))?;
        ensure!(is_wanted, "it stays unused");
    }
    cli.run(SetTrust { files: &files, is_trusted })?;
    let paths: Vec<String> = files.iter().map(|it| it.path.display().to_string()).collect();
    let line = |path: &String| {
        if is_trusted {
            format!("Trusted {path}, until it changes\n")
        } else {
            format!("{path} is no longer used\n")
        }
    };
    let text: String = paths.iter().map(line).collect();
    cli.print(&text, &json!({ "path": paths[0], "paths": paths, "trusted": is_trusted }))
}
