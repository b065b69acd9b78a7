//! Finds the available providers, and writes the user's choice into the config.

pub mod agents;
pub mod checks;
pub mod servers;

use std::{fs, path::PathBuf, time::Duration};

use cairn_models::{Api, Credential, Failure, Key, ListedModel, Provider, predefined};
use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{
        chosen::WindowSource, config_with, documents::command_name, outside::AGENT_PREFIX,
        project::project_config, providers::KeySource, writing::Changes,
    },
};
use cairn_store::private_file;
use serde::Serialize;

use agents::{FoundAgent, found_agents};

/// Where llama.cpp and LM Studio listen by default. Ollama is predefined.
const USUAL_SERVERS: [(&str, &str); 2] =
    [("llama", "http://127.0.0.1:8080/v1"), ("lmstudio", "http://127.0.0.1:1234/v1")];

/// Finds keys, local servers and agents, and lists each provider's models.
pub struct FindProviders {
    /// OpenAI-compatible servers to ask in place of those at the usual local ports.
    pub servers: Option<Vec<String>>,
    /// The key for those servers.
    pub key: Option<String>,
}

#[derive(Serialize)]
pub struct FoundProviders {
    pub providers: Vec<FoundProvider>,
    pub agents: Vec<FoundAgent>,
    /// The roster as it is now.
    pub current: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct FoundProvider {
    pub name: String,
    pub address: String,
    /// The name of the key's variable or file, or of the setting with its command.
    pub key: Option<String>,
    pub models: Vec<ListedModel>,
    pub problem: Option<String>,
    /// The provider is neither predefined nor in the config.
    #[serde(skip)]
    pub is_new: bool,
    /// A key that the user has just given, and that goes into a file if the provider is chosen.
    #[serde(skip)]
    new_key: Option<String>,
}

/// Writes the chosen models into the user's config.
pub struct SaveChoice<'a> {
    pub findings: &'a FoundProviders,
    /// The models, with the primary first.
    pub roster: Vec<String>,
    /// Also pick a quicker model of the same provider for discovery.
    pub picks_discovery: bool,
}

#[derive(Serialize)]
pub struct Saved {
    pub path: PathBuf,
    pub oracle: Vec<String>,
    pub discovery: Option<String>,
    pub warnings: Vec<String>,
}

impl Operation for FindProviders {
    const NAME: &'static str = "setup";
    const AUTHORITY: Authority = Authority::User;
    type Reply = FoundProviders;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let config = config_with(cx, None)?;
        // The flag says whether the provider is expected to answer, so that its failure is reported.
        let mut candidates: Vec<(FoundProvider, std::result::Result<Provider, String>, bool)> =
            Vec::new();
        for name in config.provider_names() {
            let provider = config.provider(name);
            let is_configured = config.file.providers.contains_key(name);
            let key = match config.key_source(name) {
                KeySource::Variable(variable) => Some(variable),
                KeySource::File(path) => Some(path.display().to_string()),
                KeySource::Command => Some("api_key_command".to_owned()),
                KeySource::None => None,
            };
            if is_configured || provider.is_ok() && (key.is_some() || self.servers.is_none()) {
                let is_expected = is_configured || key.is_some();
                let key = if provider.is_ok() { key } else { None };
                let found = FoundProvider { name: name.into(), key, ..Default::default() };
                candidates.push((found, provider, is_expected));
            }
        }
        let servers = match &self.servers {
            Some(given) => given.iter().map(|address| ("local", address.as_str())).collect(),
            None => USUAL_SERVERS.to_vec(),
        };
        let new_key = self.key.filter(|_| self.servers.is_some()).map(|it| it.trim().to_owned());
        let bad_key =
            || Error::bad_call("a key has only ASCII letters, digits and signs, and no spaces");
        let key = new_key.as_deref().map(|it| Key::new(it).ok_or_else(bad_key)).transpose()?;
        for (stem, address) in servers {
            let credential = key.clone().map_or(Credential::None, Credential::Fixed);
            let provider = Provider::new(Api::OpenaiChat, address, credential, Duration::ZERO)
                .map_err(|problem| Error::bad_call(format!("bad server: {problem}")))?;
            let is_same = |it: &Provider| it.address() == provider.address();
            if let Some(known) = candidates.iter_mut().find(|it| it.1.as_ref().is_ok_and(is_same)) {
                if new_key.is_some() {
                    (known.0.new_key, known.1) = (new_key.clone(), Ok(provider));
                }
                continue;
            }
            let numbered = (2..).map(|number| format!("{stem}{number}"));
            let is_free = |name: &String| candidates.iter().all(|(found, ..)| found.name != *name);
            let name = [stem.to_owned()].into_iter().chain(numbered).find(is_free);
            let found = FoundProvider {
                name: name.unwrap_or_default(),
                is_new: true,
                new_key: new_key.clone(),
                ..Default::default()
            };
            candidates.push((found, Ok(provider), self.servers.is_some()));
        }
        cx.progress.begin("Asking the providers", 0);
        let providers = std::thread::scope(|threads| {
            let ask = |(found, provider, is_expected): (FoundProvider, _, bool)| {
                threads.spawn(move || {
                    Some(found.ask(provider)).filter(|it| is_expected || it.problem.is_none())
                })
            };
            let running: Vec<_> = candidates.into_iter().map(ask).collect();
            running.into_iter().filter_map(|thread| thread.join().ok().flatten()).collect()
        });
        let agents = found_agents(&config);
        Ok(FoundProviders { providers, agents, current: config.oracle_names() })
    }
}

impl Operation for SaveChoice<'_> {
    const NAME: &'static str = "setup --model";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Saved;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let config = config_with(cx, None)?;
        config.check_roster(&self.roster)?;
        let provider_of = |name: &str| {
            self.findings.providers.iter().find(|it| {
                name.split_once('/').is_some_and(|(typed, _)| typed.eq_ignore_ascii_case(&it.name))
            })
        };
        let quick = provider_of(&self.roster[0])
            .and_then(|provider| provider.first_offered(|it| &it.quick));
        let discovery = if self.picks_discovery && config.file.models.discovery.is_none() {
            quick
        } else {
            None
        };
        let path = config.environment.config_file.clone().ok_or(Error::NoDataFolder)?;
        let mut keys = Vec::new();
        let mut changes = Changes::default();
        let mut warnings = Vec::new();
        for name in self.roster.iter().chain(&discovery) {
            let unusable = |problem| Error::UnusableModel { model: name.clone(), problem };
            if name.starts_with(AGENT_PREFIX) {
                config.choose(name).map_err(unusable)?;
                warnings.extend(self.findings.agent_for(name).and_then(FoundAgent::key_warning));
                continue;
            }
            let Some(provider) = provider_of(name) else {
                return Err(unusable(
                    config.choose(name).err().unwrap_or("its server did not answer".into()),
                ));
            };
            let model = &name[provider.name.len() + 1..];
            if provider.is_new {
                changes.set(&["providers", &provider.name, "api"], "openai-chat");
                changes.set(&["providers", &provider.name, "base_url"], provider.address.as_str());
            }
            if let Some(key) = &provider.new_key {
                let file = path.with_file_name("keys").join(command_name(&provider.name));
                changes
                    .set(&["providers", &provider.name, "api_key_file"], &*file.to_string_lossy());
                keys.push((file, key));
            }
            let entry = config.file.providers.get(&provider.name);
            let is_set = entry
                .and_then(|it| {
                    it.models.get(model).and_then(|own| own.context_window).or(it.context_window)
                })
                .is_some();
            let listed = ListedModel::find(&provider.models, model);
            match (listed.map(|it| it.context_window), &provider.problem) {
                (_, Some(problem)) => warnings.push(format!("{name} could not be checked: {problem}")),
                (None, _) => return Err(unusable("its provider does not offer it; `cairn setup` lists what it does".into())),
                _ if is_set || listed.is_some_and(|it| it.is_window_set_on_load) => {}
                (Some(Some(window @ 1000..)), _) => changes.set(&["providers", &provider.name, "models", model, "context_window"], window as i64),
                _ if config.choose(name).is_ok_and(|it| it.window_source == WindowSource::Catalogue) => {}
                _ => warnings.push(format!("{name} does not say how many tokens it takes, so few are assumed; give its provider a context_window")),
            }
        }
        changes.set(&["models", "default"], self.roster[0].as_str());
        changes.set(&["models", "oracle"], self.roster.iter().collect::<toml_edit::Value>());
        if let Some(name) = &discovery {
            changes.set(&["models", "discovery"], name.as_str());
        }
        for (file, key) in keys {
            let write = || private_file(&file).and_then(|_| fs::write(&file, key));
            write().map_err(|cause| Error::Io { action: "store the key", cause })?;
        }
        changes.write(&path)?;
        if let Some(project) = project_config(cx, &cx.start()?)?
            && project.trusted
        {
            warnings.push(format!("in this project, {} is laid over that", project.path.display()));
        }
        let discovery = discovery.or(config.file.models.discovery);
        Ok(Saved { path, oracle: self.roster, discovery, warnings })
    }
}

impl FoundProviders {
    /// `model` is a name as a roster has it, such as `agent:claude`.
    pub fn agent_for(&self, model: &str) -> Option<&FoundAgent> {
        let name = model.strip_prefix(AGENT_PREFIX)?.split('/').next()?;
        self.agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name))
    }

    /// A strong model that is really offered, or else an agent, or else any of a local server's.
    pub fn suggestion(&self) -> Option<String> {
        let strong =
            self.providers.iter().find_map(|provider| provider.first_offered(|it| &it.strong));
        let mut keyless = self.providers.iter().filter(|provider| provider.key.is_none());
        let agent = self.agents.iter().find(|it| it.path.is_some() || it.adapter.is_some());
        strong.or(agent.map(|it| format!("{AGENT_PREFIX}{}", it.name))).or_else(|| {
            keyless.find_map(|it| Some(format!("{}/{}", it.name, it.models.first()?.name)))
        })
    }
}

impl FoundProvider {
    fn ask(self, provider: std::result::Result<Provider, String>) -> Self {
        let address = provider.as_ref().map_or(String::new(), |it| it.address().to_owned());
        match provider.and_then(|it| it.offered().map_err(|failure: Failure| failure.to_string())) {
            Ok(models) => Self { address, models, ..self },
            Err(problem) => Self { address, problem: Some(problem), ..self },
        }
    }

    fn first_offered(
        &self,
        list: impl Fn(&cairn_models::ProviderPreset) -> &Vec<String>,
    ) -> Option<String> {
        let name = list(predefined().get(&self.name)?)
            .iter()
            .find(|name| ListedModel::find(&self.models, name).is_some())?;
        Some(format!("{}/{name}", self.name))
    }
}
