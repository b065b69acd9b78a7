use anyhow::ensure;
use cairn_engine::doctor::{Doctor, Health};
use clap::Args;
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, report::counted};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: &Cli) -> anyhow::Result<()> {
    let checks = cli.run(Doctor)?;
    let mark = |status| match status {
        Health::Ok => "ok",
        Health::Note => "note",
        Health::Failed => "FAILED",
    };
    let lines =
        checks.iter().map(|it| format!("{:<8}{}: {}\n", mark(it.status), it.subject, it.detail));
    let failed = checks.iter().filter(|check| check.status == Health::Failed).count();
    cli.print(&lines.collect::<String>(), &json!({ "ok": failed == 0, "checks": checks }))?;
    ensure!(failed == 0, "{} failed", counted(failed, "check"));
    Ok(())
}
