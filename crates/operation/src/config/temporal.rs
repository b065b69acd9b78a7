//! The table `[temporal]`, which says how to reach the machines that take work items.

use std::path::PathBuf;

use cairn_models::Key;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Config, file::read, providers::is_variable_name};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Temporal {
    /// As `HOST:PORT`.
    pub address: String,
    pub namespace: String,
    /// The default is named after the repository.
    pub task_queue: Option<String>,
    /// A remote's name, or a URL.
    pub git_remote: String,
    /// The default is true if there is a key or any other setting for TLS.
    pub tls: Option<bool>,
    pub tls_server_name: Option<String>,
    pub tls_ca_file: Option<String>,
    pub tls_cert_file: Option<String>,
    pub tls_key_file: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_file: Option<String>,
}

impl Default for Temporal {
    fn default() -> Self {
        Self {
            address: "127.0.0.1:7233".to_owned(),
            namespace: "default".to_owned(),
            task_queue: None,
            git_remote: "origin".to_owned(),
            tls: None,
            tls_server_name: None,
            tls_ca_file: None,
            tls_cert_file: None,
            tls_key_file: None,
            api_key_env: None,
            api_key_file: None,
        }
    }
}

impl Temporal {
    pub fn uses_tls(&self) -> bool {
        let Self { tls_server_name, tls_ca_file, tls_cert_file, api_key_env, api_key_file, .. } =
            self;
        let settings = [tls_server_name, tls_ca_file, tls_cert_file, api_key_env, api_key_file];
        self.tls.unwrap_or(settings.iter().any(|it| it.is_some()))
    }
}

impl Config<'_> {
    /// No error quotes what may be a key.
    pub fn temporal_key(&self) -> Result<Option<Key>, String> {
        let text = match &self.file.temporal {
            Some(Temporal { api_key_file: Some(path), .. }) => {
                self.temporal_file("api_key_file", path)?
            }
            Some(Temporal { api_key_env: Some(name), .. }) => match self.environment.variable(name)
            {
                Some(text) => text.to_owned(),
                None if is_variable_name(name) => return Err(format!("{name} is not set")),
                None => {
                    return Err("temporal.api_key_env must name a variable that is set, and not hold the key itself".to_owned());
                }
            },
            _ => return Ok(None),
        };
        Key::new(&text).map(Some).ok_or("Temporal's API key must be one word".to_owned())
    }

    /// Reads the file at `path`, which the `setting` names.
    pub fn temporal_file(&self, setting: &str, path: &str) -> Result<String, String> {
        let text = read(&self.resolve_path(path)).ok().flatten();
        text.ok_or(format!("cannot read the file in temporal.{setting}"))
    }

    /// The files with which a command could pose as the user to Temporal.
    pub fn temporal_key_files(&self) -> Vec<PathBuf> {
        let paths = self.file.temporal.iter().flat_map(|it| [&it.api_key_file, &it.tls_key_file]);
        paths.flatten().map(|it| self.resolve_path(it)).collect()
    }
}
