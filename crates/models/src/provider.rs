//! A provider's address, API and key.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Failure,
    network::{block_on, http_client, is_local},
};

/// A shorter key is a placeholder for a local server, such as `none`, and may be an ordinary word.
const MIN_SECRET_BYTES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiResponses,
    OpenaiChat,
    Gemini,
}

/// An API key, which can be neither printed nor serialised.
#[derive(Clone)]
pub struct Key(String);

#[derive(Clone)]
pub struct Provider {
    pub api: Api,
    /// The URL ends with a slash.
    pub(crate) base_url: Url,
    pub(crate) key: Option<Key>,
    /// How long the server may be silent before a request fails.
    pub(crate) idle_timeout: Duration,
    http: Arc<OnceLock<Result<reqwest::Client, String>>>,
}

impl Key {
    /// Returns `None` if an HTTP header could not carry `text`.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty() && text.chars().all(|c| c.is_ascii_graphic()))
            .then(|| Self(text.to_owned()))
    }

    /// How many bytes at the end of `text` could be the start of this key.
    pub fn partial_match_len(&self, text: &str) -> usize {
        (1..self.0.len()).rfind(|length| text.ends_with(&self.0[..*length])).unwrap_or(0)
    }

    pub fn remove_from(&self, text: &str) -> String {
        self.secret().map_or_else(|| text.to_owned(), |key| text.replace(key, "[REDACTED]"))
    }

    /// The key's text, for code that redacts it. A placeholder gives `None`.
    pub fn secret(&self) -> Option<&str> {
        (self.0.len() >= MIN_SECRET_BYTES).then_some(&self.0)
    }
}

impl Provider {
    /// The error says what is wrong with `base_url`, without quoting it.
    pub fn new(
        api: Api,
        base_url: &str,
        key: Option<Key>,
        idle_timeout: Duration,
    ) -> Result<Self, &'static str> {
        let url =
            Url::parse(base_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("it must be an address that starts with http:// or https://")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("it may have no user, password or query; name the key in api_key_env");
        }
        // SDKs add the version themselves, so addresses are often written without it.
        let path = match (url.path().trim_end_matches('/'), api) {
            ("", Api::Gemini) => "/v1beta/".to_owned(),
            ("", _) => "/v1/".to_owned(),
            (path, Api::Anthropic) if !path.ends_with("/v1") => format!("{path}/v1/"),
            (path, _) => format!("{path}/"),
        };
        url.set_path(&path);
        Ok(Self { api, base_url: url, key, idle_timeout, http: Arc::default() })
    }

    pub fn address(&self) -> &str {
        self.base_url.as_str().trim_end_matches('/')
    }

    pub fn is_local(&self) -> bool {
        is_local(&self.base_url)
    }

    pub(crate) fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.remove_from(text))
    }

    /// Starts the runtime and loads the system's certificates, to be ready when the prompt is.
    pub fn warm_up(&self) {
        let this = self.clone();
        // Without a thread, the first request simply loads them.
        drop(std::thread::Builder::new().spawn(move || block_on(async { this.http() })));
    }

    pub(crate) fn is_openrouter(&self) -> bool {
        self.base_url.host_str().is_some_and(|host| format!(".{host}").ends_with(".openrouter.ai"))
    }

    /// The key to send. A server that wants no key accepts any.
    pub(crate) fn secret(&self) -> &str {
        self.key.as_ref().map_or("none", |key| &key.0)
    }

    pub(crate) fn http(&self) -> Result<reqwest::Client, Failure> {
        self.http
            .get_or_init(|| http_client(&self.base_url))
            .clone()
            .map_err(|cause| Failure::Unreachable { address: self.address().into(), cause })
    }
}
