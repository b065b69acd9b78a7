//! From a provider's name to its address and its key.

use std::{path::PathBuf, sync::Arc, time::Duration};

use cairn_agents::process::ProcessEnv;
use cairn_models::{Credential, ExpiringKey, Key, Provider, predefined};

use super::{
    Config,
    file::{ProviderEntry, read},
    key_command::KeyCommand,
};
use crate::arguments::suggestion;

/// A model may think for minutes without a word, and a local one may read for as long.
const IDLE_SECONDS: u64 = 300;

pub enum KeySource {
    None,
    Variable(String),
    File(PathBuf),
    Command,
}

impl Config<'_> {
    pub fn provider_names(&self) -> Vec<&str> {
        let own = self.file.providers.keys().filter(|name| !predefined().contains_key(*name));
        predefined().keys().chain(own).map(String::as_str).collect()
    }

    /// The error says how to fix the config.
    pub fn provider(&self, name: &str) -> Result<Provider, String> {
        if let Some(provider) = self.opened.borrow().get(name) {
            return Ok(provider.clone());
        }
        if !self.provider_names().contains(&name) {
            let advice = suggestion(name, "providers", &self.provider_names());
            return Err(format!("there is no provider {advice}"));
        }
        let entry = self.entry(name);
        let known = predefined().get(name);
        let lacks = |key: &str| format!("[providers.{name}] in the config needs `{key}`");
        let api = entry.api.or(known.map(|it| it.api)).ok_or_else(|| lacks("api"))?;
        let base_url = entry
            .base_url
            .clone()
            .or(known.map(|it| it.base_url.clone()))
            .ok_or_else(|| lacks("base_url"))?;
        let idle_timeout = Duration::from_secs(entry.idle_timeout.unwrap_or(IDLE_SECONDS));
        let provider = Provider::new(api, &base_url, self.credential(name, &entry)?, idle_timeout);
        let mut provider =
            provider.map_err(|problem| format!("bad providers.{name}.base_url: {problem}"))?;
        self.add_extras(name, &entry, &mut provider)?;
        self.opened.borrow_mut().insert(name.to_owned(), provider.clone());
        Ok(provider)
    }

    fn add_extras(
        &self,
        name: &str,
        entry: &ProviderEntry,
        provider: &mut Provider,
    ) -> Result<(), String> {
        let bad =
            |key: &'static str| move |problem| format!("bad providers.{name}.{key}: {problem}");
        if let Some(header) = &entry.api_key_header {
            provider.set_key_header(header).map_err(bad("api_key_header"))?;
        }
        for (header, value) in &entry.headers {
            provider.add_header(header, value).map_err(bad("headers"))?;
        }
        for (header, variable) in &entry.headers_env {
            let value = self.environment.variable(variable).ok_or_else(|| {
                format!(
                    "providers.{name}.headers_env must name, for {header:?}, a variable that is set"
                )
            })?;
            provider.add_header(header, value).map_err(bad("headers_env"))?;
            if let Some(secret) = secret_in(value) {
                provider.hide(secret);
            }
        }
        for (parameter, value) in &entry.query {
            provider.add_query(parameter, value);
        }
        Ok(())
    }

    /// A command is run at once, so that its failure is reported before any work, and so that its key
    /// is known to redaction.
    fn credential(&self, name: &str, entry: &ProviderEntry) -> Result<Credential, String> {
        let Some(script) = entry.api_key_command.clone() else {
            return Ok(self.key(name)?.map_or(Credential::None, Credential::Fixed));
        };
        // In the project's folder, the command could run files that an agent has written.
        let config_folder = self.resolve_path(".");
        let process_env = ProcessEnv {
            guard: self.engine.program().map_err(|error| error.to_string())?.to_owned(),
            folder: if config_folder.is_dir() { config_folder } else { self.empty_folder()? },
            variables: self.environment.variables.clone(),
        };
        let (setting, printed) =
            (format!("providers.{name}.api_key_command"), self.engine.shared.printed_keys.clone());
        let command = KeyCommand { setting, script, process_env, printed };
        command.get(None, &|| self.cancellation.check().is_err())?;
        Ok(Credential::Expiring(Arc::new(command)))
    }

    /// The variables whose values a provider is sent: its key's, and those of its headers.
    pub fn secret_variables(&self, name: &str) -> Vec<String> {
        let mut variables: Vec<String> = self.entry(name).headers_env.into_values().collect();
        if let KeySource::Variable(variable) = self.key_source(name) {
            variables.push(variable);
        }
        variables
    }

    /// Whether a model that the user has named, or `also`, is at this provider.
    pub fn is_in_use(&self, provider: &str, also: &str) -> bool {
        let mut models = self.chosen_names().into_iter().chain([also]);
        models.any(|it| it.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(provider)))
    }

    pub fn key_source(&self, name: &str) -> KeySource {
        let usual = predefined().get(name).map_or(&[][..], |it| &it.key_variables);
        let is_set = |variable: &&String| self.environment.variable(variable).is_some();
        let variable =
            self.entry(name).api_key_env.or(usual.iter().find(is_set).or(usual.first()).cloned());
        match self.entry(name).api_key_file {
            _ if self.entry(name).api_key_command.is_some() => KeySource::Command,
            Some(path) => KeySource::File(self.resolve_path(&path)),
            None => variable.map_or(KeySource::None, KeySource::Variable),
        }
    }

    /// `None` for a provider that needs none, or gets it from a command. No error quotes what may be a key.
    pub(super) fn key(&self, name: &str) -> Result<Option<Key>, String> {
        let (text, source) = match self.key_source(name) {
            KeySource::None | KeySource::Command => return Ok(None),
            KeySource::Variable(variable) => match self.environment.variable(&variable) {
                Some(text) => (text.to_owned(), variable),
                None if is_variable_name(&variable) => {
                    return Err(format!(
                        "{variable} is not set; set it, or give providers.{name}.api_key_file or api_key_command, which also work where an agent keeps keys from its MCP servers"
                    ));
                }
                None => {
                    return Err(format!(
                        "providers.{name}.api_key_env must name a variable that is set, and not hold the key itself"
                    ));
                }
            },
            KeySource::File(path) => {
                let source = format!("the file in providers.{name}.api_key_file");
                (read(&path).ok().flatten().ok_or(format!("cannot read {source}"))?, source)
            }
        };
        Key::new(&text).map(Some).ok_or(format!("{source} must hold one key and nothing else"))
    }

    /// Every available key. Keys have no common shape, so redaction must look for each one.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = self.engine.printed_keys();
        keys.extend(self.temporal_key().ok().flatten());
        for name in self.provider_names() {
            keys.extend(self.key(name).ok().flatten());
            let variables = self.entry(name).headers_env.into_values();
            keys.extend(variables.filter_map(|it| secret_in(self.environment.variable(&it)?)));
        }
        keys
    }

    pub(super) fn entry(&self, name: &str) -> ProviderEntry {
        self.file.providers.get(name).cloned().unwrap_or_default()
    }

    /// A relative path starts at the user's config, and `~/` at the home folder.
    pub(super) fn resolve_path(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.environment.home_folder()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.environment.config_file.clone().unwrap_or_default().with_file_name(path),
        }
    }
}

/// Whether `text` looks like a variable's name, as opposed to a key that was typed in its place.
pub fn is_variable_name(text: &str) -> bool {
    text.len() < 64
        && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// The secret in a header's value, which may start with a word such as `Bearer`.
fn secret_in(value: &str) -> Option<Key> {
    Key::new(value.split_whitespace().last()?)
}

pub fn without_keys(keys: &[Key], text: &str) -> String {
    keys.iter().fold(text.to_owned(), |text, key| key.remove_from(&text))
}
