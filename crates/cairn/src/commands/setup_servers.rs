//! The part of `cairn setup` that offers the MCP servers of the user's other agents.

use cairn_engine::setup::servers::{ListServers, SaveServers};
use cairn_mcp::install::{OtherServer, servers_of_other_clients};
use cairn_operation::folders::workspace_of;
use serde::Serialize;

use crate::{cli::Cli, environment, failure::Waiting, terminal};

const BY_HAND: &str = "cairn setup --mcp-servers";

#[derive(Serialize)]
struct Reply<'a> {
    found: &'a [OtherServer],
    added: Vec<String>,
}

/// `cairn setup --mcp-servers`.
pub(super) fn run(cli: &Cli, only_lists: bool) -> anyhow::Result<()> {
    let found = &find(cli)?;
    if found.is_empty() || only_lists {
        return cli.print(&describe(found), &Reply { found, added: Vec::new() });
    }
    cli.report.say(describe(found).trim_end());
    if !cli.is_confirmed && !terminal::can_ask() {
        return Err(Waiting(format!("to add them all, run `{BY_HAND} --yes`")).into());
    }
    let (added, text) = add(cli, found)?;
    cli.print(&text, &Reply { found, added })
}

/// Offers the servers after the models are chosen. Sessions start them, so only on a typed yes.
pub(super) fn offer(cli: &Cli) -> anyhow::Result<()> {
    let found = &find(cli)?;
    if found.is_empty() {
        return Ok(());
    }
    cli.report.say(describe(found).trim_end());
    if cli.is_confirmed || !terminal::can_ask() {
        cli.report.say(&format!("Add them with: {BY_HAND}"));
    } else {
        cli.report.say(add(cli, found)?.1.trim_end());
    }
    Ok(())
}

fn find(cli: &Cli) -> anyhow::Result<Vec<OtherServer>> {
    let known = cli.run(ListServers)?;
    let Some(folders) = environment::client_folders() else { return Ok(Vec::new()) };
    let (mut found, problems) = servers_of_other_clients(&folders, workspace_of(&cli.folder));
    cli.report.warn(&problems);
    found.retain(|it| !known.contains(&it.name));
    Ok(found)
}

/// Returns the names of those that the user has taken, and what to say of that.
fn add(cli: &Cli, found: &[OtherServer]) -> anyhow::Result<(Vec<String>, String)> {
    let mut chosen = Vec::new();
    for server in found {
        let question = format!("Let Cairn's own agent use {}?", server.name);
        if cli.is_confirmed || terminal::confirm(&question)? == Some(true) {
            chosen.push(server);
        }
    }
    if chosen.is_empty() {
        return Ok((Vec::new(), "No server was added\n".to_owned()));
    }
    let entries = chosen.iter().map(|it| (it.name.clone(), it.entry.clone()));
    let path = cli.run(SaveServers(entries.collect()))?;
    let mut text = format!(
        "Wrote {}. Each call asks you, until you name its tool under `allow`.\n",
        path.display()
    );
    for OtherServer { name, variables, client, .. } in
        chosen.iter().filter(|it| !it.variables.is_empty())
    {
        text += &format!(
            "Secrets are not copied from {client}, so {name} needs you to set {}\n",
            variables.join(", ")
        );
    }
    Ok((chosen.iter().map(|it| it.name.clone()).collect(), text))
}

fn describe(found: &[OtherServer]) -> String {
    if found.is_empty() {
        return "Your other agents have no MCP server that Cairn lacks\n".to_owned();
    }
    let lines =
        found.iter().map(|it| format!("  {} (from {}): {}\n", it.name, it.client, it.summary));
    format!("Your other agents have these MCP servers:\n{}", lines.collect::<String>())
}
