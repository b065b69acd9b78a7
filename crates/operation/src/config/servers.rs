//! The MCP servers that the built-in agent may use, as the config gives them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use cairn_agents::process::ProcessEnv;
use cairn_mcp_client::Launch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Config;
use crate::SESSION_VARIABLE;

const DEFAULT_TIMEOUT: u64 = 120;
/// A shorter value is a setting, and hiding it would garble results.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerEntry {
    pub command: Vec<String>,
    pub url: Option<String>,
    /// The tools that run unasked.
    pub allow: Vec<String>,
    /// The only tools that the agent gets.
    pub enabled_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub cwd: Option<String>,
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout: Option<u64>,
    pub enabled: Option<bool>,
}

impl ServerEntry {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(DEFAULT_TIMEOUT))
    }

    pub fn offers(&self, tool: &str) -> bool {
        let has = |list: &Vec<String>| list.iter().any(|it| it == tool);
        self.enabled_tools.as_ref().is_none_or(has) && !has(&self.disabled_tools)
    }

    pub fn allows(&self, tool: &str) -> bool {
        self.allow.iter().any(|it| it == tool || it == "*")
    }
}

impl Config<'_> {
    pub fn servers(&self) -> impl Iterator<Item = (&String, &ServerEntry)> {
        self.file.mcp_servers.iter().filter(|(_, entry)| entry.enabled != Some(false))
    }

    /// How to start a server for work in `workspace`. The error says how to fix the config.
    pub fn server_launch(&self, entry: &ServerEntry, workspace: &Path) -> Result<Launch, String> {
        let expanded =
            |table: &BTreeMap<String, String>| -> Result<BTreeMap<String, String>, String> {
                table.iter().map(|(name, it)| Ok((name.clone(), self.expand(it)?))).collect()
            };
        if let Some(url) = &entry.url {
            return Ok(Launch::Http { url: self.expand(url)?, headers: expanded(&entry.headers)? });
        }
        // In the project, `npx` and `python -m` would run code that an agent or a clone has put there.
        let folder = match entry.cwd.as_deref() {
            Some("." | "./") => workspace.to_owned(),
            Some(typed) => self.resolve_path(typed),
            None => self.folder_in_cache("servers")?,
        };
        let mut variables = self.environment.variables.clone();
        variables.remove(SESSION_VARIABLE);
        for name in self.provider_names().into_iter().flat_map(|it| self.secret_variables(it)) {
            variables.remove(&name);
        }
        variables.extend(expanded(&entry.env)?);
        let mut command: Vec<OsString> = Vec::new();
        for word in &entry.command {
            command.push(match self.expand(word)? {
                word if word == "." || word == "./" => workspace.into(),
                word if entry.cwd.is_none()
                    && word.starts_with("./")
                    && workspace.join(&word).is_dir() =>
                {
                    workspace.join(&word[2..]).into()
                }
                word if word.starts_with("~/") => self.resolve_path(&word).into(),
                word => word.into(),
            });
        }
        let program = command.first_mut().ok_or("it has no `command`")?;
        let path = entry.env.get("PATH").and(variables.get("PATH")).map(String::as_str);
        let found = which::which_in(&program, path.or(self.environment.variable("PATH")), &folder);
        let missing = |_| match &entry.command[0] {
            typed if typed.contains('/') && Path::new(program).is_relative() => {
                format!("there is no program `{typed}` in {}; set `cwd`", folder.display())
            }
            typed => format!("there is no program `{typed}`"),
        };
        *program = found.map_err(missing)?.into();
        let guard = self.engine.program().map_err(|error| error.to_string())?.to_owned();
        Ok(Launch::Program { command, process_env: ProcessEnv { guard, folder, variables } })
    }

    /// The values that a server is given, and that must not reach a transcript if it repeats them.
    pub fn server_secrets(&self, entry: &ServerEntry) -> Vec<String> {
        let texts = entry
            .command
            .iter()
            .chain(&entry.url)
            .chain(entry.env.values())
            .chain(entry.headers.values());
        let named = texts.flat_map(|text| references(text)).filter(|name| is_secret_name(name));
        let mut secrets: Vec<String> =
            named.filter_map(|it| self.environment.variable(it)).map(str::to_owned).collect();
        let written =
            entry.env.iter().chain(&entry.headers).filter(|(name, _)| is_secret_name(name));
        secrets
            .extend(written.filter_map(|(_, value)| self.expand(value.rsplit(' ').next()?).ok()));
        secrets.retain(|it| it.len() >= MIN_SECRET_BYTES);
        secrets
    }

    /// Replaces each `${NAME}` and `${NAME:-DEFAULT}`.
    fn expand(&self, text: &str) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${")
            && let Some((inner, after)) = after.split_once('}')
        {
            let (name, default) =
                inner.split_once(":-").map_or((inner, None), |it| (it.0, Some(it.1)));
            let value = self.environment.variable(name).or(default);
            expanded += before;
            expanded +=
                value.ok_or_else(|| format!("it needs the variable {name}, which is not set"))?;
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// Whether a variable or a header of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "COOKIE"]
        .iter()
        .any(|it| name.contains(it))
        || name.ends_with("_PAT")
}

fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next())
}

pub(super) fn validate(config: &Value) -> Result<(), String> {
    for (name, entry) in config["mcp_servers"].as_object().into_iter().flatten() {
        let has_command = entry["command"].as_array().is_some_and(|it| !it.is_empty());
        if has_command == entry["url"].is_string() && entry["enabled"] != false {
            return Err(format!("`mcp_servers.{name}` needs either `command` or `url`"));
        }
    }
    Ok(())
}

/// A project's server replaces the user's of that name whole, so that it gets none of the user's
/// tokens. It starts in the checkout that the user has trusted, and not in an agent's worktree.
pub(super) fn take_over_users(project: &mut Value, user: &mut Value, config_file: &Path) {
    let top = config_file.ancestors().nth(2).map(PathBuf::from).unwrap_or_default();
    for (name, entry) in
        project.get_mut("mcp_servers").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if let Some(users) = user.get_mut("mcp_servers").and_then(Value::as_object_mut) {
            users.shift_remove(name);
        }
        let typed = entry["cwd"].as_str().unwrap_or_default();
        if typed != "." && !typed.starts_with("~/") {
            entry["cwd"] = top.join(typed).to_string_lossy().into();
        }
    }
}
