//! What is known of providers and models before any is asked. It is all in `catalogue.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::Api;

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    toml::from_str(include_str!("../catalogue.toml")).expect("the catalogue is valid")
});

#[derive(Deserialize)]
struct Catalogue {
    providers: BTreeMap<String, ProviderPreset>,
    context_windows: BTreeMap<String, usize>,
}

#[derive(Deserialize)]
pub struct ProviderPreset {
    pub api: Api,
    pub base_url: String,
    /// The key comes from the first of these variables that is set.
    #[serde(default)]
    pub key_variables: Vec<String>,
    pub context_window: Option<usize>,
    /// The models for answers, best first.
    #[serde(default)]
    pub strong: Vec<String>,
    /// The models for finding code.
    #[serde(default)]
    pub quick: Vec<String>,
}

pub fn predefined() -> &'static BTreeMap<String, ProviderPreset> {
    &CATALOGUE.providers
}

/// The context window of a known model. `model` may start with its maker, as in `openai/gpt-5`.
pub fn known_window(model: &str) -> Option<usize> {
    let name = model.rsplit('/').next().unwrap_or(model);
    CATALOGUE
        .context_windows
        .iter()
        .rfind(|(start, _)| name.starts_with(*start))
        .map(|(_, window)| *window)
}
