//! The messages that open a session and configure it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{List, Request, or_default};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub(crate) protocol_version: u64,
    pub(crate) client_capabilities: NoCapabilities,
    pub(crate) client_info: ClientInfo,
}

#[derive(Serialize)]
pub(crate) struct NoCapabilities {}

#[derive(Serialize)]
pub(crate) struct ClientInfo {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentInfo {
    /// Any JSON, so that an error can quote it.
    pub(crate) protocol_version: Value,
    pub(crate) agent_capabilities: AgentCapabilities,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentCapabilities {
    pub(crate) load_session: bool,
    pub(crate) prompt_capabilities: PromptCapabilities,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct PromptCapabilities {
    pub(crate) image: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NewSession {
    pub(crate) cwd: String,
    pub(crate) mcp_servers: Vec<McpServer>,
    /// The agent's own settings, from its profile.
    #[serde(rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Serialize)]
pub(crate) struct McpServer {
    pub(crate) name: &'static str,
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<EnvVariable>,
}

#[derive(Serialize)]
pub(crate) struct EnvVariable {
    pub(crate) name: String,
    pub(crate) value: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LoadSession<'a> {
    #[serde(flatten)]
    pub(crate) setup: &'a NewSession,
    pub(crate) session_id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SetMode<'a> {
    pub(crate) session_id: &'a str,
    pub(crate) mode_id: &'a str,
}

/// For agents that do not list their models among their config options.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SetModel<'a> {
    pub(crate) session_id: &'a str,
    pub(crate) model_id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SetConfigOption<'a> {
    pub(crate) session_id: &'a str,
    pub(crate) config_id: &'a Value,
    pub(crate) value: &'a str,
}

/// The reply to every request about a session. Each fills in only some of the fields.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionState {
    pub(crate) session_id: Option<String>,
    modes: Modes,
    models: Models,
    pub(crate) config_options: Option<List<ConfigOption>>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Modes {
    available_modes: List<Mode>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Mode {
    id: Option<String>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Models {
    available_models: List<Model>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model {
    model_id: Option<String>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
pub(crate) struct ConfigOption {
    pub(crate) id: Value,
    category: Option<Category>,
    options: List<Choice>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Category {
    Mode,
    Model,
    ThoughtLevel,
}

/// One value of a config option, or a group of them.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Choice {
    value: Option<String>,
    options: List<Choice>,
}

impl SessionState {
    pub(crate) fn mode_ids(&self) -> Vec<&str> {
        self.modes.available_modes.iter().filter_map(|mode| mode.id.as_deref()).collect()
    }

    pub(crate) fn model_ids(&self) -> Vec<&str> {
        self.models.available_models.iter().filter_map(|model| model.model_id.as_deref()).collect()
    }

    pub(crate) fn option(&self, category: Category) -> Option<&ConfigOption> {
        self.config_options.as_ref()?.iter().find(|option| option.category == Some(category))
    }

    /// The values that the option of that category can take.
    pub(crate) fn option_values(&self, category: Category) -> Vec<&str> {
        self.option(category).map_or(Vec::new(), |option| values(&option.options))
    }
}

fn values(choices: &[Choice]) -> Vec<&str> {
    let mut all = Vec::new();
    for choice in choices {
        match &choice.value {
            Some(value) => all.push(value.as_str()),
            None => all.extend(values(&choice.options)),
        }
    }
    all
}

impl Request for Initialize {
    const METHOD: &'static str = "initialize";
    type Response = AgentInfo;
}

impl Request for NewSession {
    const METHOD: &'static str = "session/new";
    type Response = SessionState;
}

impl Request for LoadSession<'_> {
    const METHOD: &'static str = "session/load";
    type Response = SessionState;
}

impl Request for SetMode<'_> {
    const METHOD: &'static str = "session/set_mode";
    type Response = SessionState;
}

impl Request for SetModel<'_> {
    const METHOD: &'static str = "session/set_model";
    type Response = SessionState;
}

impl Request for SetConfigOption<'_> {
    const METHOD: &'static str = "session/set_config_option";
    type Response = SessionState;
}
