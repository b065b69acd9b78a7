use std::time::Duration;

use anyhow::ensure;
use cairn_web::{Client, DaemonInfo, Server};
use clap::Args;
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, environment};

/// An engine that a command has started exits after being idle for this long.
const IDLE_SECONDS: u64 = 120;

#[derive(Args)]
#[command(after_help = include_str!("../help/serve.txt"))]
pub(crate) struct Arguments {
    /// End the engine; sessions at work are interrupted, and can be resumed
    #[arg(long, conflicts_with_all = ["status", "idle"])]
    stop: bool,
    /// Say whether it is running
    #[arg(long, conflicts_with = "idle")]
    status: bool,
    /// Exit after being idle for this long
    #[arg(long, value_name = "SECONDS")]
    idle: Option<u64>,
    #[arg(long, hide = true)]
    background: bool,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    ensure!(!cli.is_in_session(), "a session may not start or stop the engine");
    let daemon_dir = environment::required_daemon_dir()?;
    if arguments.stop {
        let was_running = Client(daemon_dir).stop()?;
        let text = if was_running { "The engine has stopped\n" } else { "No engine was running\n" };
        return cli.print_field(text, "stopped", was_running);
    } else if arguments.status {
        return describe(cli, daemon_dir.running()?.as_ref());
    } else if arguments.background {
        cairn_web::detach();
    }
    // Threads that wait for a model never get round to giving freed memory back later.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    let server = Server::open(&cli.engine, &daemon_dir, arguments.background)?;
    // The engine must not keep the folder of its first command in use.
    std::env::set_current_dir(&daemon_dir.folder)?;
    // Whoever started the engine may have gone already.
    let _ = describe(cli, Some(&server.info));
    let idle = arguments.idle.or(arguments.background.then_some(IDLE_SECONDS));
    Ok(server.run(idle.map(Duration::from_secs))?)
}

fn describe(cli: &Cli, info: Option<&DaemonInfo>) -> anyhow::Result<()> {
    let text = info.map_or("No engine is running\n".to_owned(), |it| {
        format!("The engine is process {}, on 127.0.0.1:{}\n", it.pid, it.port)
    });
    cli.print(&text, &json!({ "running": info.is_some(), "pid": info.map(|it| it.pid), "port": info.map(|it| it.port) }))
}
