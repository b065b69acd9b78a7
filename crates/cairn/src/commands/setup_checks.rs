//! The part of `cairn setup` that is about the project's checks.

use cairn_engine::setup::checks::{Proposal, ProposeChecks, SaveChecks};
use serde_json::json;

use crate::{cli::Cli, failure::Waiting, terminal};

/// `cairn setup --checks`.
pub(super) fn run(cli: &Cli, only_lists: bool) -> anyhow::Result<()> {
    let proposal = cli.run(ProposeChecks)?;
    let reply = |is_saved: bool| json!({ "proposed": proposal, "saved": is_saved });
    if proposal.checks.is_empty() || only_lists {
        return cli.print(&describe(&proposal), &reply(false));
    }
    cli.report.say(describe(&proposal).trim_end());
    if cli.json && !cli.is_confirmed && !terminal::can_ask() {
        cli.print("", &reply(false))?;
    }
    let is_wanted = cli.is_confirmed
        || ask(&proposal)?
            .ok_or(Waiting("to add them, run `cairn setup --checks --yes`".into()))?;
    anyhow::ensure!(is_wanted, "nothing was written");
    cli.run(SaveChecks(&proposal))?;
    cli.print(&format!("Wrote {}\n", proposal.path.display()), &reply(true))
}

/// Offers checks after the models are chosen. They go into the project, so only on a typed yes.
pub(super) fn offer(cli: &Cli) -> anyhow::Result<()> {
    let Some(proposal) =
        cli.run(ProposeChecks).ok().filter(|it| it.configured.is_empty() && !it.checks.is_empty())
    else {
        return Ok(());
    };
    cli.report.say(describe(&proposal).trim_end());
    if !cli.is_confirmed && ask(&proposal)? == Some(true) {
        cli.run(SaveChecks(&proposal))?;
        cli.report.say(&format!("Wrote {}", proposal.path.display()));
    } else {
        cli.report.say("Add them with: cairn setup --checks");
    }
    Ok(())
}

fn ask(proposal: &Proposal) -> anyhow::Result<Option<bool>> {
    Ok(terminal::confirm(&format!(
        "Add them to {}? Workflows run them without asking.",
        proposal.path.display()
    ))?)
}

fn describe(Proposal { checks, configured, path, left_out }: &Proposal) -> String {
    let left_out: String = left_out.iter().map(|it| format!("Not proposed: {it}\n")).collect();
    let proposed = match (checks.is_empty(), configured.is_empty()) {
        (false, _) => checks
            .iter()
            .fold("This project's files suggest these checks:\n".to_owned(), |text, (name, it)| {
                format!("{text}  {name}: {}\n", it.command)
            }),
        (true, false) => format!(
            "The checks are {}; the project's files suggest no others\n",
            configured.join(", ")
        ),
        (true, true) => format!(
            "The project's files suggest no checks that run here; write yours under [checks] in {}\n",
            path.display()
        ),
    };
    proposed + &left_out
}
