//! The models that a provider offers. Asking costs nothing.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::{Api, Failure, Provider, network::block_on};

/// What Anthropic, Gemini, OpenRouter, vLLM and LM Studio call the context window.
const WINDOW_FIELDS: [&str; 5] = [
    "max_input_tokens",
    "inputTokenLimit",
    "context_length",
    "max_model_len",
    "loaded_context_length",
];

#[derive(Clone, Debug, Serialize)]
pub struct ListedModel {
    pub name: String,
    pub context_window: Option<usize>,
}

impl Provider {
    pub fn offered(&self) -> Result<Vec<ListedModel>, Failure> {
        block_on(async {
            let path = match self.api {
                Api::Anthropic => "models?limit=1000",
                Api::Gemini => "models?pageSize=1000",
                Api::OpenaiChat | Api::OpenaiResponses => "models",
            };
            // OpenRouter's list is public, so fetching it says nothing about the key.
            if self.is_openrouter() {
                self.get("key").await?;
            }
            let listing = self.get(path).await?;
            let models = listing["data"].as_array().or(listing["models"].as_array());
            let no_list = || Failure::Other(format!("{} gives no list of models", self.address()));
            // Ollama says `null` when it has none.
            let models = models
                .map(Vec::as_slice)
                .or(listing.get("data").map(|_| &[][..]))
                .ok_or_else(no_list)?;
            let mut offered = Vec::new();
            let running = self.running(models).await;
            for model in models.iter().filter(|model| can_chat(model)) {
                let Some(name) = model["id"].as_str().or(model["name"].as_str()) else { continue };
                let loaded = running["models"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|it| it["name"] == name);
                let stated =
                    WINDOW_FIELDS.iter().find_map(|field| loaded.unwrap_or(model)[field].as_u64());
                let window = running["default_generation_settings"]["n_ctx"].as_u64().or(stated);
                let name = match name.strip_prefix("models/") {
                    Some(bare) if self.api == Api::Gemini => bare,
                    _ => name,
                };
                offered.push(ListedModel {
                    name: name.to_owned(),
                    context_window: window
                        .filter(|tokens| *tokens > 0)
                        .map(|tokens| tokens as usize),
                });
            }
            Ok(offered)
        })
    }

    /// llama.cpp and Ollama may run a model with a smaller window, and report that at another path.
    async fn running(&self, models: &[Value]) -> Value {
        let path = match models.first().and_then(|model| model["owned_by"].as_str()) {
            Some("llamacpp") => "../props",
            Some("library") => "../api/ps",
            _ => return Value::Null,
        };
        self.get(path).await.unwrap_or_default()
    }

    async fn get(&self, path: &str) -> Result<Value, Failure> {
        let url = self.base_url.join(path).map_err(|error| Failure::Other(error.to_string()))?;
        let timeout = Duration::from_secs(if self.is_local() { 3 } else { 20 });
        let request = self.http()?.get(url).timeout(timeout);
        let request = match self.api {
            Api::Anthropic => {
                request.header("x-api-key", self.secret()).header("anthropic-version", "2023-06-01")
            }
            Api::Gemini => request.header("x-goog-api-key", self.secret()),
            Api::OpenaiChat | Api::OpenaiResponses => request.bearer_auth(self.secret()),
        };
        let response = request.send().await.map_err(|error| self.explain_transport(&error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.text().await.map_err(|error| self.explain_transport(&error))?;
        if !status.is_success() {
            return Err(self.explain_refusal(Some(status.as_u16()), &headers, &body));
        }
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }
}

fn can_chat(model: &Value) -> bool {
    let methods = model["supportedGenerationMethods"].as_array();
    methods.is_none_or(|methods| methods.contains(&"generateContent".into()))
        && !model["id"].as_str().is_some_and(|id| id.contains("embed"))
}
