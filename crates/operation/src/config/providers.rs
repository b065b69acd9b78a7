//! From a provider's name to its address and its key.

use std::{path::PathBuf, time::Duration};

use cairn_models::{Key, Provider, predefined};

use super::{
    Config,
    file::{ProviderEntry, read},
};
use crate::arguments::suggestion;

/// A model may think for minutes without a word, and a local one may read for as long.
const IDLE_SECONDS: u64 = 300;

pub enum KeySource {
    None,
    Variable(String),
    File(PathBuf),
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
            .or(known.map(|it| it.base_url.clone()))
            .ok_or_else(|| lacks("base_url"))?;
        let idle_timeout = Duration::from_secs(entry.idle_timeout.unwrap_or(IDLE_SECONDS));
        let provider = Provider::new(api, &base_url, self.key(name)?, idle_timeout);
        let provider =
            provider.map_err(|problem| format!("bad providers.{name}.base_url: {problem}"))?;
        self.opened.borrow_mut().insert(name.to_owned(), provider.clone());
        Ok(provider)
    }

    pub fn key_source(&self, name: &str) -> KeySource {
        let usual = predefined().get(name).map_or(&[][..], |it| &it.key_variables);
        let is_set = |variable: &&String| self.environment.variable(variable).is_some();
        let variable =
            self.entry(name).api_key_env.or(usual.iter().find(is_set).or(usual.first()).cloned());
        match self.entry(name).api_key_file {
            Some(path) => KeySource::File(self.resolve_path(&path)),
            None => variable.map_or(KeySource::None, KeySource::Variable),
        }
    }

    /// `None` for a provider that needs none. No error quotes what may be a key.
    pub(super) fn key(&self, name: &str) -> Result<Option<Key>, String> {
        let is_name = |text: &str| {
            text.len() < 64
                && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        let (text, source) = match self.key_source(name) {
            KeySource::None => return Ok(None),
            KeySource::Variable(variable) => match self.environment.variable(&variable) {
                Some(text) => (text.to_owned(), variable),
                None if is_name(&variable) => {
                    return Err(format!(
                        "{variable} is not set; set it, or give providers.{name}.api_key_file"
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
        self.provider_names().into_iter().filter_map(|name| self.key(name).ok().flatten()).collect()
    }

    pub(super) fn entry(&self, name: &str) -> ProviderEntry {
        self.file.providers.get(name).cloned().unwrap_or_default()
    }

    /// A relative path starts at the user's config, and `~/` at the home folder.
    fn resolve_path(&self, path: &str) -> PathBuf {
        let home = ["HOME", "USERPROFILE"].iter().find_map(|name| self.environment.variable(name));
        match (path.strip_prefix("~/"), home) {
            (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
            _ => self.environment.config_file.clone().unwrap_or_default().with_file_name(path),
        }
    }
}

pub fn without_keys(keys: &[Key], text: &str) -> String {
    keys.iter().fold(text.to_owned(), |text, key| key.remove_from(&text))
}
