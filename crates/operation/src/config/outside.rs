//! From `agent:NAME` to a program that can be started.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use cairn_agents::{Launch, Profile, process::ProcessEnv, profiles};

use super::Config;
use crate::arguments::suggestion;

pub const AGENT_PREFIX: &str = "agent:";
/// The folder, inside the data folder, where `setup` installs adapters with npm.
pub const ADAPTERS: &str = "adapters";

impl Config<'_> {
    pub fn agent_names(&self) -> Vec<&str> {
        let own = self.file.agents.keys().filter(|name| !profiles().contains_key(*name));
        profiles().keys().chain(own).map(String::as_str).collect()
    }

    /// An agent's predefined profile, with the config laid over it.
    pub fn profile(&self, name: &str) -> Profile {
        let mut profile = profiles().get(name).cloned().unwrap_or_default();
        if let Some(entry) = self.file.agents.get(name).cloned() {
            if !entry.command.is_empty() {
                profile.command = entry.command;
                profile.package.clear();
            }
            profile.mode = entry.mode.or(profile.mode);
            profile.reading.mode = entry.read_only_mode.or(profile.reading.mode);
        }
        profile
    }

    /// `typed` is `NAME` or `NAME/MODEL`. The agent is set up to answer, or to explore through
    /// Cairn's tools alone, in an empty folder. The error says how to fix the set-up.
    pub(super) fn launch(&self, typed: &str) -> Result<Launch, String> {
        let (typed, model) =
            typed.split_once('/').map_or((typed, None), |(name, it)| (name, Some(it)));
        let names = self.agent_names();
        let name = names.iter().find(|name| name.eq_ignore_ascii_case(typed));
        let name = name
            .ok_or_else(|| format!("there is no agent {}", suggestion(typed, "agents", &names)))?;
        let profile = self.profile(name);
        let (program, arguments) = profile
            .command
            .split_first()
            .ok_or(format!("[agents.{name}] in the config needs `command`"))?;
        let program =
            self.find_agent(program).ok_or_else(|| self.explain_missing(name, &profile))?;
        let folder = self.empty_folder()?;
        let variables =
            [&self.environment.variables, &profile.variables, &profile.variables_in_empty_folder];
        let mut variables: BTreeMap<_, _> =
            variables.into_iter().flatten().map(|(name, it)| (name.clone(), it.clone())).collect();
        self.environment.mark_as_started_by_cairn(&mut variables);
        let guard = self.engine.program().map_err(|error| error.to_string())?.to_owned();
        Ok(Launch {
            name: format!("{AGENT_PREFIX}{name}"),
            command: [program.into()]
                .into_iter()
                .chain(arguments.iter().map(OsString::from))
                .collect(),
            process_env: ProcessEnv { guard, folder, variables },
            profile,
            model: model.filter(|it| !it.is_empty()).map(str::to_owned),
            effort: self.environment.effort,
            only_reads: true,
            images: self.engine.images(),
            is_without_project: false,
            conversation: None,
        })
    }

    /// A folder for programs that must not start in the project.
    pub(super) fn empty_folder(&self) -> Result<PathBuf, String> {
        self.folder_in_cache("empty")
    }

    pub(super) fn folder_in_cache(&self, name: &str) -> Result<PathBuf, String> {
        let cache = self.engine.cache_folder.as_ref();
        let folder = cache.ok_or("there is no home folder; set CAIRN_HOME")?.join(name);
        std::fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        Ok(folder)
    }

    /// Looks on `PATH`, and then among the adapters that `setup` has installed.
    pub fn find_agent(&self, program: &str) -> Option<PathBuf> {
        let installed = || {
            let folder = self.engine.data_file(ADAPTERS).ok()?.join("node_modules").join(".bin");
            which::which_in(program, Some(&folder), &folder).ok()
        };
        self.environment.find_program(program).or_else(installed)
    }

    /// The variable by which the agent might bill a key in place of the user's subscription.
    pub fn overriding_key(&self, profile: &Profile) -> Option<String> {
        profile.overriding_keys.iter().find(|it| self.environment.variable(it).is_some()).cloned()
    }

    fn explain_missing(&self, name: &str, profile: &Profile) -> String {
        let Profile { command, program, package, .. } = profile;
        let command = &command[0];
        if package.is_empty() {
            format!(
                "`{command}` is not on PATH; install it, or correct [agents.{name}] in the config"
            )
        } else if program == command {
            format!("`{command}` is not on PATH; `npm install -g {package}` installs it")
        } else {
            format!(
                "its adapter `{command}` is not installed; `cairn setup --model {AGENT_PREFIX}{name}` installs it"
            )
        }
    }
}
