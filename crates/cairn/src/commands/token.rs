use cairn_engine::tokens::{IssueToken, ListTokens, RevokeToken};
use clap::Subcommand;
use serde_json::json;

use crate::cli::Cli;

#[derive(Subcommand)]
pub(super) enum Action {
    /// Make a token for one client, and print it
    Issue {
        /// What to call the client
        name: String,
        /// The client may not write files
        #[arg(long)]
        read_only: bool,
    },
    /// List the tokens, by name
    List,
    /// End a token, also for servers that are running
    Revoke {
        /// The name that it was issued under
        name: String,
    },
}

pub(super) fn run(cli: &Cli, action: Action) -> anyhow::Result<()> {
    match action {
        Action::Issue { name, read_only } => {
            let token = cli.run(IssueToken { name: name.clone(), is_read_only: read_only })?;
            cli.print(&format!("{token}\n"), &json!({ "name": name, "token": token }))?;
            cli.report
                .say("It is shown only now. The client sends it as `Authorization: Bearer TOKEN`.");
        }
        Action::List => {
            let tokens = cli.run(ListTokens)?;
            let access = |is_read_only| if is_read_only { "read-only" } else { "may edit" };
            let lines = tokens
                .iter()
                .map(|it| format!("{}  ({}, issued {})\n", it.name, access(it.read_only), it.age));
            cli.print_field(&lines.collect::<String>(), "tokens", &tokens)?;
            if tokens.is_empty() {
                cli.report.say("No tokens; `cairn mcp token issue NAME` makes one");
            }
        }
        Action::Revoke { name } => {
            cli.run(RevokeToken { name: name.clone() })?;
            cli.print_field(&format!("Revoked {name}\n"), "revoked", &name)?;
        }
    }
    Ok(())
}
