use anyhow::ensure;
use clap::Args;

use crate::{arguments::Directory, cli::Cli, failure::Usage};

#[derive(Args)]
#[command(after_help = include_str!("../help/worker.txt"))]
pub(crate) struct Arguments {
    /// How many items to work on at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    slots: u8,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli, arguments: &Arguments) -> anyhow::Result<()> {
    ensure!(!cli.is_in_session(), "a session may not start a worker");
    let why = "a worker takes no --yes; allow commands under [commands] in its config";
    ensure!(!cli.is_confirmed, Usage(why.into()));
    serve(cli, arguments.slots.into())
}

#[cfg(feature = "temporal")]
fn serve(cli: &Cli, slots: usize) -> anyhow::Result<()> {
    use std::sync::Arc;

    use cairn_operation::Call;
    use cairn_repo::{Cancellation, NoProgress};
    use cairn_temporal::worker::Serve;

    use crate::{interrupts, report::Report};

    let report = Report { ..cli.report };
    let cancellation = &Cancellation::default();
    let to_cancel = cancellation.clone();
    // The first Ctrl-C hands the items to other workers, and a second ends the process.
    interrupts::react_with(move || {
        to_cancel.cancel();
        interrupts::reset();
    });
    let call = Call { connection: &cli.connection()?, progress: &NoProgress, cancellation };
    Ok(call.run(Serve { slots, log: Arc::new(move |line| report.say(line)) })?)
}

#[cfg(not(feature = "temporal"))]
fn serve(_: &Cli, _: usize) -> anyhow::Result<()> {
    anyhow::bail!(cairn_runs::remote::NOT_BUILT_IN)
}
