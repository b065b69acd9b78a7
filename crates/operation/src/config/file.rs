//! What a config file may say.

use std::{collections::BTreeMap, io::ErrorKind, ops::Range, path::Path};

use cairn_models::{Api, Effort, Price};
use cairn_repo::decode_text;
use cairn_sandbox::{Host, Rules};
use cairn_sessions::WakeSettings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{NO_MODEL, checks, checks::Check, servers, servers::ServerEntry, temporal::Temporal};
use crate::{Error, Result, arguments::SchemaValidator, schema};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct File {
    pub providers: BTreeMap<String, ProviderEntry>,
    pub agents: BTreeMap<String, AgentEntry>,
    pub models: Roles,
    pub presets: BTreeMap<String, Vec<String>>,
    pub checks: BTreeMap<String, Check>,
    pub workflows: Workflows,
    pub limits: Limits,
    pub worktrees: Worktrees,
    pub oversight: Oversight,
    pub sandbox: SandboxSettings,
    pub commands: Commands,
    pub mcp_servers: BTreeMap<String, ServerEntry>,
    pub web_search: WebSearch,
    pub temporal: Option<Temporal>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebSearch {
    pub enabled: bool,
    /// The model whose provider searches, in place of the session's own.
    pub model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    pub(crate) enabled: bool,
    pub hosts: Vec<String>,
    pub writable: Vec<String>,
    pub readable: Vec<String>,
    pub variables: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commands {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderEntry {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_file: Option<String>,
    pub(crate) api_key_command: Option<String>,
    pub(crate) api_key_header: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    /// From a header's name to the variable that holds its value.
    pub(crate) headers_env: BTreeMap<String, String>,
    pub(crate) query: BTreeMap<String, String>,
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub context_window: Option<usize>,
    #[schemars(range(min = 1, max = 86_400))]
    pub(crate) idle_timeout: Option<u64>,
    #[schemars(range(min = 0, max = 86_400))]
    pub(crate) retry_seconds: Option<u64>,
    pub models: BTreeMap<String, ModelEntry>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelEntry {
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub context_window: Option<usize>,
    #[schemars(range(min = 1))]
    pub(crate) max_output_tokens: Option<usize>,
    pub(crate) effort: Option<Effort>,
    pub(crate) price: Option<Price>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentEntry {
    pub(crate) command: Vec<String>,
    pub(crate) mode: Option<String>,
    pub(crate) read_only_mode: Option<String>,
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub(crate) context_window: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workflows {
    pub interview: bool,
    pub disabled: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Worktrees {
    pub setup: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Oversight {
    pub full_access: bool,
    #[serde(flatten)]
    pub waking: WakeSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Roles {
    pub default: Option<String>,
    pub oracle: Vec<String>,
    pub discovery: Option<String>,
    pub pair: Option<String>,
    pub engineer: Option<String>,
    pub explore: Option<String>,
    pub design: Option<String>,
    pub reviewer: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    #[schemars(range(min = 2, max = 1000))]
    pub discovery_turns: usize,
    #[schemars(range(min = 1000))]
    pub discovery_tokens: usize,
    #[schemars(range(min = 1))]
    pub session_tokens: usize,
    #[schemars(range(min = 0, max = 10))]
    pub session_depth: usize,
    #[schemars(range(min = 1, max = 200))]
    pub parallel_sessions: usize,
    #[schemars(range(min = 1, max = 86_400))]
    pub stall_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            discovery_turns: 20,
            discovery_tokens: 1_000_000,
            session_tokens: 20_000_000,
            session_depth: 3,
            parallel_sessions: 8,
            stall_seconds: 600,
        }
    }
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let (hosts, writable, readable, variables) = Default::default();
        Self { enabled: true, hosts, writable, readable, variables }
    }
}

impl File {
    /// Every model that a role or a preset names.
    pub fn named_models(&self) -> impl Iterator<Item = &String> {
        let Roles { default, oracle, discovery, pair, engineer, explore, design, reviewer } =
            &self.models;
        let others =
            [default, discovery, pair, engineer, explore, design, reviewer].into_iter().flatten();
        oracle
            .iter()
            .chain(others)
            .chain(self.presets.values().flatten())
            .filter(|name| *name != NO_MODEL)
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let bad = |problem: String| Error::BadConfig { path: path.to_owned(), problem };
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_BYTES => {
            Err(bad("it must be a file of at most 1 MiB".into()))
        }
        _ => std::fs::read(path)
            .map(|bytes| Some(decode_text(bytes)))
            .map_err(|error| bad(error.to_string())),
    }
}

/// Validates a config's text, and returns it with every key as [`File`] spells it.
pub fn parse(path: &Path, text: &str) -> Result<Value> {
    let bad = |problem: String| Error::BadConfig { path: path.to_owned(), problem };
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        bad(describe_toml_error(text, error.message(), error.span()))
    })?;
    let mut config = to_json(table.into());
    checks::spell_out(&mut config);
    let config = SchemaValidator::Config.validate(config, schema::of::<File>()).map_err(bad)?;
    checks::validate(&config).map_err(bad)?;
    servers::validate(&config).map_err(bad)?;
    validate_rules(&config).map_err(bad)?;
    Ok(config)
}

/// TOML takes a version such as `2024-10-21` for a date. No setting is one, so it is read as text.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, it)| (key, to_json(it))).collect()
        }
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}

fn validate_rules(config: &Value) -> std::result::Result<(), String> {
    let check = |table: &str, key: &str, check: fn(&str) -> std::result::Result<(), String>| {
        for entry in config[table][key].as_array().into_iter().flatten().filter_map(Value::as_str) {
            check(entry).map_err(|problem| format!("in `{table}.{key}`: {problem}"))?;
        }
        Ok(())
    };
    let check_path = |path: &str| match path.trim() {
        "" | "/" => {
            Err("name a file or a folder below /; `enabled = false` turns the sandbox off"
                .to_owned())
        }
        path if path.contains('*') => {
            Err(format!("{path:?} is a pattern; name a file or a folder"))
        }
        _ => Ok(()),
    };
    check("sandbox", "hosts", |it| it.parse::<Host>().map(drop))?;
    check("sandbox", "readable", check_path)?;
    check("sandbox", "writable", check_path)?;
    check("commands", "allow", Rules::check)?;
    check("commands", "deny", Rules::check)
}

/// The parser's own report quotes the line, which may hold a key.
pub fn describe_toml_error(text: &str, message: &str, span: Option<Range<usize>>) -> String {
    format!("it is not valid TOML: {} on line {}", message.trim(), line_at(text, span))
}

pub fn line_at(text: &str, span: Option<Range<usize>>) -> u32 {
    text.bytes().take(span.map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count()
        as u32
        + 1
}
