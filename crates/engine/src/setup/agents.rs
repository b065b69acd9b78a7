//! Finds the outside agents that are installed, and installs their adapters.

use std::{path::PathBuf, process::Command};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{Config, config_with, outside::ADAPTERS},
};
use serde::{Deserialize, Serialize};

const MAX_QUOTED_BYTES: usize = 2000;

#[derive(Serialize)]
pub struct FoundAgent {
    pub name: String,
    /// The program that Cairn would start, or the agent's own while its adapter is missing.
    pub path: Option<PathBuf>,
    /// The npm package that the agent still needs.
    pub adapter: Option<String>,
    /// A variable that is set, by which the agent may bill a key in place of a subscription.
    pub overriding_key: Option<String>,
}

/// Installs an agent's adapter with npm, in Cairn's own folder.
#[derive(Deserialize)]
pub struct InstallAdapter {
    pub agent: String,
}

impl Operation for InstallAdapter {
    const NAME: &'static str = "setup --model agent:NAME";
    const AUTHORITY: Authority = Authority::User;
    /// The folder that the adapter was installed in.
    type Reply = PathBuf;

    fn run(self, cx: &CallContext) -> Result<PathBuf> {
        let config = config_with(cx, None)?;
        let package = config.profile(&self.agent).package;
        let folder = config.engine.data_file(ADAPTERS)?;
        if package.is_empty() {
            return Err(Error::Refused(format!("{} has no adapter to install", self.agent)));
        }
        let npm = config.environment.find_program("npm");
        let npm = npm.ok_or_else(|| {
            Error::Refused(format!("installing {package} needs npm, with Node 22 or later"))
        })?;
        // Opening the store makes the data folder, readable only by the user.
        cx.store()?;
        cx.progress.begin("Installing the adapter", 0);
        let mut command = Command::new(npm);
        command
            .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
            .arg(&folder)
            .arg(&package);
        let output = command.output().map_err(|cause| Error::Io { action: "run npm", cause })?;
        if output.status.success() {
            return Ok(folder);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        Err(Error::Refused(format!(
            "npm could not install {package}:\n{}",
            cairn_repo::truncate(stderr.trim(), MAX_QUOTED_BYTES)
        )))
    }
}

impl FoundAgent {
    pub fn key_warning(&self) -> Option<String> {
        let (name, key) = (&self.name, self.overriding_key.as_ref()?);
        Some(format!(
            "{key} is set, so {name} may bill that key and not your subscription; unset it to use the subscription"
        ))
    }
}

/// The agents in the config, and the predefined ones that are installed.
pub(crate) fn found_agents(config: &Config) -> Vec<FoundAgent> {
    let find = |name: &str| {
        let profile = config.profile(name);
        let command = profile.command.first().and_then(|it| config.find_agent(it));
        let is_adaptable = command.is_none() && !profile.package.is_empty();
        let own_program =
            if is_adaptable { config.environment.find_program(&profile.program) } else { None };
        FoundAgent {
            name: name.to_owned(),
            adapter: own_program.is_some().then(|| profile.package.clone()),
            path: command.or(own_program),
            overriding_key: config.overriding_key(&profile),
        }
    };
    let found = config.agent_names().into_iter().map(find);
    found.filter(|it| it.path.is_some() || config.file.agents.contains_key(&it.name)).collect()
}
