use anyhow::{bail, ensure};
use cairn_engine::setup::{FindProviders, FoundProviders, SaveChoice, agents::InstallAdapter};
use clap::Args;
use serde_json::json;

use super::{setup_checks, setup_servers};
use crate::{arguments::Directory, cli::Cli, failure::Waiting, report::counted, terminal};

/// How many of each provider's models are listed, unless --verbose asks for all.
const MAX_LISTED: usize = 12;

#[derive(Args)]
#[command(after_help = include_str!("../help/setup.txt"))]
pub(crate) struct Arguments {
    /// Ask this OpenAI-compatible server, instead of the usual local ports; may be repeated
    #[arg(long = "server", value_name = "URL")]
    servers: Vec<String>,
    /// Ask no local port
    #[arg(long, conflicts_with = "servers")]
    no_local: bool,
    /// List what is found, and change nothing
    #[arg(long)]
    list: bool,
    /// Only propose checks from this project's files, for its .cairn/config.toml
    #[arg(long, conflicts_with_all = ["servers", "no_local"])]
    checks: bool,
    /// Only offer the MCP servers of your other agents, for Cairn's own agent
    #[arg(long, conflicts_with_all = ["servers", "no_local", "checks"])]
    mcp_servers: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    if arguments.checks {
        return setup_checks::run(cli, arguments.list);
    } else if arguments.mcp_servers {
        return setup_servers::run(cli, arguments.list);
    }
    let servers =
        Some(arguments.servers).filter(|servers| arguments.no_local || !servers.is_empty());
    let findings = cli.run(FindProviders { servers, key: None })?;
    let most = if cli.report.is_verbose || arguments.list { usize::MAX } else { MAX_LISTED };
    let found = describe(&findings, most);
    if arguments.list {
        return cli.print(&found, &findings);
    }
    cli.report.say(found.trim_end());
    let (roster, picks_discovery) = choose(cli, &findings)?;
    install_adapters(cli, &findings, &roster)?;
    let saved = cli.run(SaveChoice { findings: &findings, roster, picks_discovery })?;
    let discovery = saved.discovery.as_ref().unwrap_or(&saved.oracle[0]);
    let text = format!(
        "Wrote {}\nOracle: {}\nDiscovery: {discovery}\n",
        saved.path.display(),
        saved.oracle.join(", ")
    );
    cli.print(&text, &json!({ "saved": saved, "found": findings }))?;
    cli.report.warn(&saved.warnings);
    setup_checks::offer(cli)?;
    setup_servers::offer(cli)?;
    cli.report.say("Now try: cairn ask \"how does this project start?\", or cairn agent TASK");
    Ok(())
}

/// Returns the roster, and whether it is the one that Cairn suggested.
fn choose(cli: &Cli, findings: &FoundProviders) -> anyhow::Result<(Vec<String>, bool)> {
    if !cli.models.is_empty() {
        return Ok((cli.models.clone(), false));
    }
    if findings.providers.iter().all(|provider| provider.models.is_empty())
        && findings.suggestion().is_none()
    {
        bail!(
            "no model was found. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, \
             or install Claude Code, Codex, Gemini CLI or OpenCode, or start a local server, or name one with --server URL"
        );
    }
    let is_new = findings.current.is_empty();
    let usual =
        if is_new { Vec::from_iter(findings.suggestion()) } else { findings.current.clone() };
    let by_hand = "run `cairn setup --model PROVIDER/MODEL`";
    if !cli.is_confirmed {
        let question = format!(
            "Which models should answer? Up to five, the primary first [{}]: ",
            usual.join(" ")
        );
        let or_usual = if usual.is_empty() {
            String::new()
        } else {
            format!(", or `cairn setup --yes` for {}", usual.join(" and "))
        };
        let answer = terminal::ask(&question)?
            .ok_or(Waiting(format!("nothing is chosen yet: {by_hand}{or_usual}")))?;
        let typed: Vec<String> =
            answer.split([' ', ',']).filter(|it| !it.is_empty()).map(str::to_owned).collect();
        if !typed.is_empty() {
            return Ok((typed, false));
        }
    }
    ensure!(!usual.is_empty(), "none of the usual models is offered; {by_hand}");
    Ok((usual, is_new))
}

fn install_adapters(cli: &Cli, findings: &FoundProviders, roster: &[String]) -> anyhow::Result<()> {
    for (model, agent) in roster.iter().filter_map(|it| Some((it, findings.agent_for(it)?))) {
        let Some(package) = &agent.adapter else { continue };
        if !cli.is_confirmed {
            let by_hand = format!(
                "{model} needs the adapter {package}: `cairn setup --model {model} --yes` installs it"
            );
            let answer = terminal::ask(&format!(
                "Install {package} with npm, in Cairn's own folder? [Y/n] "
            ))?;
            let answer = answer.ok_or(Waiting(by_hand.clone()))?;
            ensure!(matches!(answer.to_lowercase().as_str(), "" | "y" | "yes"), by_hand);
        }
        let folder = cli.run(InstallAdapter { agent: agent.name.clone() })?;
        cli.report.say(&format!("Installed {package} in {}", folder.display()));
    }
    Ok(())
}

fn describe(findings: &FoundProviders, most: usize) -> String {
    let mut text = String::new();
    for provider in &findings.providers {
        let source =
            provider.key.as_ref().map_or(provider.address.clone(), |key| format!("key in {key}"));
        let heading = if source.is_empty() {
            provider.name.clone()
        } else {
            format!("{} ({source})", provider.name)
        };
        let state = provider.problem.clone().unwrap_or(counted(provider.models.len(), "model"));
        text += &format!("{heading}: {state}\n");
        for model in provider.models.iter().take(most) {
            text += &format!("  {}/{}\n", provider.name, model.name);
        }
        if provider.models.len() > most {
            text += "  … `cairn setup --list` shows all\n";
        }
    }
    for agent in findings.agents.iter().filter(|agent| agent.path.is_some()) {
        let lack = agent
            .adapter
            .as_ref()
            .map(|it| format!(", but needs the adapter {it}, which setup can install"));
        text += &format!("agent:{} is installed{}\n", agent.name, lack.unwrap_or_default());
        if let Some(warning) = agent.key_warning() {
            text += &format!("  {warning}\n");
        }
    }
    if text.is_empty() { "No key, local server or agent was found.\n".to_owned() } else { text }
}
