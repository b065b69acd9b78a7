//! `cairn pr`: shows a session's change as a pull request, and publishes it after a yes.

use anyhow::bail;
use cairn_host::operations::sessions::LatestSession;
use cairn_review::forge::{
    preparing::{Destination, PreparePullRequest, Proposal},
    publishing::{DropProposal, Publish},
};
use clap::Args;

use super::sessions::WAITING;
use crate::{
    arguments::Directory,
    cli::{Cli, call_quietly},
    failure::{INTERRUPTED, Waiting},
    interactive::approve_text,
    interrupts, terminal,
};

#[derive(Args, Default)]
#[command(after_help = include_str!("../help/pr.txt"))]
pub(crate) struct Arguments {
    /// The session whose change it is [default: this project's latest]
    pub(super) session: Option<String>,
    /// The branch to merge into [default: the remote's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// The new branch [default: named after the session]
    #[arg(long, value_name = "BRANCH")]
    branch: Option<String>,
    /// Take only these files or folders, named from the top of the checkout
    #[arg(long, value_name = "PATH", num_args = 1..)]
    only: Option<Vec<String>>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    publish(cli, arguments, cli.is_confirmed)
}

/// Offers the push after a run. The run's `--yes` does not answer that.
pub(super) fn offer(cli: &Cli, source: String) -> anyhow::Result<()> {
    publish(cli, Arguments { session: Some(source), ..Arguments::default() }, false)
}

fn publish(cli: &Cli, arguments: Arguments, is_confirmed: bool) -> anyhow::Result<()> {
    let Arguments { session, base, branch, only, draft: is_draft, .. } = arguments;
    let source = match session {
        Some(name) => name,
        None => cli.run_hosted(WAITING, LatestSession { oversees: false })?.session_id.to_string(),
    };
    let request = PreparePullRequest { source: source.clone(), base, branch, only };
    let mut proposal = cli.run_hosted("Making the branch, and running the checks", request)?;
    let (connection, prepared) = (cli.connection()?, DropProposal::of(&proposal));
    let clean_up = move || {
        // What is left is replaced the next time.
        let _ = call_quietly(&connection, |call| call.run(prepared.clone()));
    };
    let on_interrupt = clean_up.clone();
    interrupts::react_with(move || {
        on_interrupt();
        std::process::exit(INTERRUPTED.into())
    });
    let outcome = approve(cli, &mut proposal, &source, is_confirmed).and_then(|()| {
        let publish = Publish { proposal: &proposal, is_draft };
        Ok(call_quietly(&cli.connection()?, |call| call.run(publish))?)
    });
    clean_up();
    let published = outcome?;
    cli.report.say(&format!("Pushed {} to {}", &published.commit[..7], published.branch));
    for line in &published.completed {
        cli.report.say(line);
    }
    cli.print(&format!("{}\n", published.url), &published)
}

fn approve(
    cli: &Cli,
    proposal: &mut Proposal,
    source: &str,
    is_confirmed: bool,
) -> anyhow::Result<()> {
    let asks = terminal::can_ask() && !cli.json && (!is_confirmed || !proposal.doubts.is_empty());
    let Destination { remote, branch, url, base, .. } = &proposal.destination;
    let (question, body) = match url {
        Some(url) => (format!("Push this commit to {branch}, for {url}?"), &proposal.summary),
        None => (
            format!("Push {branch} to {remote}, and open this pull request into {base}?"),
            &proposal.description,
        ),
    };
    let text = format!("{}\n\n{body}", proposal.title);
    if cli.json && !is_confirmed {
        terminal::print_json(proposal)?;
    } else if asks || !is_confirmed {
        terminal::print_diff(&proposal.diff)?;
    }
    cli.report.warn(&proposal.warnings);
    terminal::tell(
        &proposal
            .checks
            .with_output("on the branch")
            .unwrap_or("No checks are set up; `cairn setup --checks` finds them.".into()),
    );
    for doubt in &proposal.doubts {
        terminal::tell(&format!("warning: {doubt}"));
    }
    if !asks && !proposal.doubts.is_empty() {
        bail!(
            "nothing was pushed. To decide on that, run `cairn pr {source}` in a terminal; or name the files that you want with --only"
        );
    } else if !asks && !is_confirmed {
        cli.report.say(&format!("\n{}\n", text.trim_end()));
        return Err(Waiting(format!(
            "Nothing is pushed yet. To publish that, run: cairn pr {source} --yes"
        ))
        .into());
    } else if asks {
        let Some(text) = approve_text(text, &question)? else { bail!("nothing was pushed") };
        let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
        proposal.title = title.trim().to_owned();
        *if url.is_some() { &mut proposal.summary } else { &mut proposal.description } =
            body.trim().to_owned();
    }
    Ok(())
}
