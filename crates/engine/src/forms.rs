//! The operations behind the web UI's forms for set-up and trust. A form cannot hand back what an
//! earlier operation found, so each of these finds it again, and then does what the command does.

use std::{collections::BTreeMap, path::PathBuf};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{checks::Check, trust::SetTrust},
};
use serde::{Deserialize, Serialize};

use crate::{
    setup::{
        FindProviders, SaveChoice, Saved,
        agents::InstallAdapter,
        checks::{ProposeChecks, SaveChecks},
    },
    trust::FindProjectFiles,
};

/// Where to look for local models.
#[derive(Serialize, Deserialize)]
pub struct ProviderSearch {
    asks_usual_ports: bool,
    /// A server to ask in place of those at the usual ports.
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    /// That server's key, which never goes back to a page.
    #[serde(skip_serializing)]
    key: Option<String>,
}

/// Saves a roster, and installs the adapters that its agents need.
#[derive(Deserialize)]
pub(crate) struct ChooseModels {
    #[serde(flatten)]
    search: ProviderSearch,
    #[serde(default)]
    roster: Vec<String>,
}

/// Accepts one of the project's files if it still has the text that was shown, or takes that back.
#[derive(Deserialize)]
pub(crate) struct TrustShownFile {
    path: PathBuf,
    text: String,
    is_trusted: bool,
}

/// Saves the proposed checks, if they are still those that were shown.
#[derive(Deserialize)]
pub(crate) struct SaveShownChecks(BTreeMap<String, Check>);

impl ProviderSearch {
    pub fn names_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn request(&self) -> FindProviders {
        let servers = match &self.server {
            Some(server) => Some(vec![server.clone()]),
            None if self.asks_usual_ports => None,
            None => Some(Vec::new()),
        };
        FindProviders { key: self.key.clone().filter(|_| self.server.is_some()), servers }
    }
}

impl Operation for ChooseModels {
    const NAME: &'static str = SaveChoice::NAME;
    const AUTHORITY: Authority = Authority::User;
    type Reply = Saved;

    fn run(self, cx: &CallContext) -> Result<Saved> {
        let findings = &cx.run(self.search.request())?;
        let mut roster = self.roster;
        roster.dedup();
        for agent in roster.iter().filter_map(|it| findings.agent_for(it)) {
            if agent.adapter.is_some() {
                cx.run(InstallAdapter { agent: agent.name.clone() })?;
            }
        }
        let picks_discovery =
            findings.current.is_empty() && roster.first() == findings.suggestion().as_ref();
        cx.run(SaveChoice { findings, roster, picks_discovery })
    }
}

impl Operation for TrustShownFile {
    const NAME: &'static str = SetTrust::NAME;
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let Self { path, text, is_trusted } = self;
        let mut files = cx.run(FindProjectFiles)?;
        files.retain(|it| it.path == path && (it.text == text || !is_trusted));
        if files.is_empty() {
            return Err(changed_since_shown());
        }
        cx.run(SetTrust { files: &files, is_trusted })
    }
}

impl Operation for SaveShownChecks {
    const NAME: &'static str = SaveChecks::NAME;
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let proposal = cx.run(ProposeChecks)?;
        let proposed = proposal.checks.iter().map(|(name, check)| (name, &check.command));
        if !proposed.eq(self.0.iter().map(|(name, check)| (name, &check.command))) {
            return Err(changed_since_shown());
        }
        cx.run(SaveChecks(&proposal))
    }
}

fn changed_since_shown() -> Error {
    Error::Refused("that has changed since it was shown; reload the page, and read it again".into())
}
