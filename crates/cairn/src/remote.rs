//! The options by which `pack` and `context` work on a repository that is not on this machine.

use std::ffi::OsStr;

use anyhow::Context;
use cairn_repo::{Fetched, RemoteAddress};
use clap::Args;

use crate::{cli::Cli, failure::Usage};

#[derive(Args)]
pub(crate) struct RemoteChoice {
    /// Work on this git repository: URL, URL#REF, URL@REF, a link to a folder, or GitHub's OWNER/NAME
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// The remote's branch, tag or commit [default: its default branch]
    #[arg(long = "ref", value_name = "REF", alias = "remote-branch")]
    reference: Option<String>,
}

impl RemoteChoice {
    /// Takes the argument at `index` as the remote, unless `--remote` has named one.
    pub(crate) fn take_from<T: AsRef<OsStr>>(
        &mut self,
        arguments: &mut Vec<T>,
        index: Option<usize>,
    ) {
        if let Some(index) = index.filter(|_| self.remote.is_none()) {
            self.remote = Some(arguments.remove(index).as_ref().to_string_lossy().into_owned());
        }
    }

    /// Makes the command work on the remote, if there is one, for as long as the `Fetched` lives.
    pub(crate) fn open(&self, mut cli: Cli) -> anyhow::Result<(Cli, Option<Fetched>)> {
        let Some(typed) = &self.remote else {
            anyhow::ensure!(self.reference.is_none(), Usage("--ref needs --remote".into()));
            return Ok((cli, None));
        };
        let address = RemoteAddress::parse(typed, self.reference.as_deref())?;
        let cache =
            cli.engine.cache_folder.clone().context("there is no cache folder; set CAIRN_HOME")?;
        // Git may ask for a password, which a progress bar would overwrite.
        cli.report.say(&format!("Fetching {}", address.public_url()));
        let fetched = cli.call(|call, _| Ok(address.fetch(&cache, call.cancellation)?))?;
        cli.report.say(&format!("At commit {}", fetched.commit));
        cli.root.clone_from(&fetched.folder);
        Ok((cli, Some(fetched)))
    }
}
