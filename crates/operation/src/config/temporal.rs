//! The table `[temporal]`, which says how to reach the machines that take work items.

use schemars::JsonSchema;
use serde::Deserialize;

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
