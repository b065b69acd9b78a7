use anyhow::ensure;
use cairn_web::{Client, SignInRequest};
use clap::{Args, value_parser};

use crate::{
    arguments::{Directory, RootChoice},
    cli::Cli,
    environment,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/ui.txt"))]
pub(crate) struct Arguments {
    /// Serve it on this port of 127.0.0.1, and not the engine's own
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Sign every browser out
    #[arg(long, conflicts_with_all = ["port", "no_open"])]
    sign_out: bool,
    #[command(flatten)]
    pub(super) within: RootChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    ensure!(!cli.is_in_session(), "a session may not open the web UI, which speaks for the user");
    let client = Client(environment::required_daemon_dir()?);
    if arguments.sign_out {
        client.sign_out()?;
        return cli.print_field("Every browser is signed out\n", "signed_out", true);
    }
    let environment = cli.engine.environment().clone();
    let request = SignInRequest { folder: cli.root.clone(), environment, port: arguments.port };
    let url = client.sign_in_url(&request)?;
    cli.print_field(&format!("{url}\n"), "url", &url)?;
    // The browser gets an address of its own, so that the printed one still works.
    let is_opened = !arguments.no_open
        && !cli.json
        && open::that_detached(client.sign_in_url(&request)?).is_ok();
    cli.report.say(if is_opened {
        "Opening your browser. If none appears, use that address: it works once, within an hour."
    } else {
        "Open that in a browser. It works once, within an hour."
    });
    Ok(())
}
