//! What a config file may say.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use cairn_models::{Api, Effort};
use cairn_repo::decode_text;
use cairn_sandbox::{Host, Rules};
use cairn_sessions::WakeSettings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{NO_MODEL, checks, checks::Check};
use crate::{Error, Result, arguments::SchemaValidator, describe_toml_error, schema};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct File {
    pub(crate) providers: BTreeMap<String, ProviderEntry>,
    pub(crate) agents: BTreeMap<String, AgentEntry>,
    pub(crate) models: Roles,
    pub(crate) presets: BTreeMap<String, Vec<String>>,
    pub(crate) checks: BTreeMap<String, Check>,
    pub(crate) workflows: Workflows,
    pub(crate) limits: Limits,
    pub(crate) worktrees: Worktrees,
    pub(crate) oversight: Oversight,
    pub(crate) sandbox: SandboxSettings,
    pub(crate) commands: Commands,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct SandboxSettings {
    pub(crate) enabled: bool,
    pub(crate) hosts: Vec<String>,
    pub(crate) writable: Vec<String>,
    pub(crate) readable: Vec<String>,
    pub(crate) variables: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Commands {
    pub(crate) allow: Vec<String>,
    pub(crate) deny: Vec<String>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ProviderEntry {
    pub(crate) api: Option<Api>,
    pub(crate) base_url: Option<String>,
    pub(crate) api_key_env: Option<String>,
    pub(crate) api_key_file: Option<String>,
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub(crate) context_window: Option<usize>,
    #[schemars(range(min = 1, max = 86_400))]
    pub(crate) idle_timeout: Option<u64>,
    pub(crate) models: BTreeMap<String, ModelEntry>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ModelEntry {
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub(crate) context_window: Option<usize>,
    #[schemars(range(min = 1))]
    pub(crate) max_output_tokens: Option<usize>,
    pub(crate) effort: Option<Effort>,
    pub(crate) price: Option<Price>,
}

/// In dollars for a million tokens.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Price {
    pub(crate) input: f64,
    pub(crate) output: f64,
    pub(crate) cached_input: Option<f64>,
    pub(crate) cache_write: Option<f64>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AgentEntry {
    pub(crate) command: Vec<String>,
    pub(crate) mode: Option<String>,
    pub(crate) read_only_mode: Option<String>,
    #[schemars(range(min = 1000, max = 100_000_000))]
    pub(crate) context_window: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Workflows {
    pub(crate) interview: bool,
    pub(crate) disabled: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Worktrees {
    pub(crate) setup: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Oversight {
    pub(crate) full_access: bool,
    #[serde(flatten)]
    pub(crate) waking: WakeSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Roles {
    pub(crate) default: Option<String>,
    pub(crate) oracle: Vec<String>,
    pub(crate) discovery: Option<String>,
    pub(super) pair: Option<String>,
    pub(super) engineer: Option<String>,
    pub(super) explore: Option<String>,
    pub(super) design: Option<String>,
    pub(super) reviewer: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Limits {
    #[schemars(range(min = 2, max = 1000))]
    pub(crate) discovery_turns: usize,
    #[schemars(range(min = 1000))]
    pub(crate) discovery_tokens: usize,
    #[schemars(range(min = 1))]
    pub(crate) session_tokens: usize,
    #[schemars(range(min = 0, max = 10))]
    pub(crate) session_depth: usize,
    #[schemars(range(min = 1, max = 200))]
    pub(crate) parallel_sessions: usize,
    #[schemars(range(min = 1, max = 86_400))]
    pub(crate) stall_seconds: u64,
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
    pub(crate) fn named_models(&self) -> impl Iterator<Item = &String> {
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
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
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

/// Gives it with every key as [`File`] spells it.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Value> {
    let bad = |problem: String| Error::BadConfig { path: path.to_owned(), problem };
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        bad(describe_toml_error(text, error.message(), error.span()))
    })?;
    let mut config = serde_json::to_value(table)?;
    checks::spell_out(&mut config);
    let config = SchemaValidator::Config.validate(config, schema::of::<File>()).map_err(bad)?;
    checks::validate(&config).and_then(|()| validate_rules(&config)).map_err(bad).map(|()| config)
}

fn validate_rules(config: &Value) -> std::result::Result<(), String> {
    let check = |table: &str, key: &str, check: fn(&str) -> std::result::Result<(), String>| {
        let mut entries =
            config[table][key].as_array().into_iter().flatten().filter_map(Value::as_str);
        entries.try_for_each(check).map_err(|problem| format!("in `{table}.{key}`: {problem}"))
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
    ["readable", "writable"].iter().try_for_each(|key| check("sandbox", key, check_path))?;
    ["allow", "deny"].iter().try_for_each(|key| check("commands", key, Rules::check))
}
