use anyhow::{Context, ensure};
use cairn_engine::{FindProjectConfig, SetTrust};
use clap::Args;
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, failure::Waiting, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/trust.txt"))]
pub(crate) struct Arguments {
    /// Stop using it
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let config = cli.run(FindProjectConfig)?.context("this project has no .cairn/config.toml")?;
    let (path, is_trusted) = (config.path.display(), !arguments.revoke);
    if is_trusted && !config.trusted && !cli.is_confirmed {
        terminal::tell(&format!("{path} says:\n\n{}\n", config.text.trim_end()));
        terminal::tell(
            "It could send your keys and your code to any address that it names, and spend your money.",
        );
        let answer = terminal::ask("Use it? [y/N] ")?
            .ok_or(Waiting("to accept it, run `cairn trust --yes`".into()))?;
        ensure!(matches!(answer.to_lowercase().as_str(), "y" | "yes"), "it stays unused");
    }
    cli.run(SetTrust { config: &config, is_trusted })?;
    let text = if is_trusted {
        format!("Trusted {path}, until it changes\n")
    } else {
        format!("{path} is no longer used\n")
    };
    cli.print(&text, &json!({ "path": path.to_string(), "trusted": is_trusted }))
}
