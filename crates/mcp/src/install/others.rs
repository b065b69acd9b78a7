//! The MCP servers that the user has set up in other clients, in the form of Cairn's config.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use cairn_operation::config::servers::{ServerEntry, is_secret_name};
use cairn_repo::{decode_text, redact};
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{Client, Folders, NAME, json};

const CLIENTS: [Client; 7] = [
    Client::Claude,
    Client::Codex,
    Client::Gemini,
    Client::Opencode,
    Client::Cursor,
    Client::Vscode,
    Client::ClaudeDesktop,
];

#[derive(Serialize)]
pub struct OtherServer {
    pub name: String,
    pub client: &'static str,
    /// The command or the address, without what looks like a secret.
    pub summary: String,
    /// The variables that stand in for secrets, which are not copied.
    pub variables: Vec<String>,
    #[serde(skip)]
    pub entry: ServerEntry,
}

/// Only the user's own settings count, since a project's came with a clone. Claude Code also keeps
/// there what the user has added for `project`.
pub fn servers_of_other_clients(folders: &Folders, project: &Path) -> Vec<OtherServer> {
    let mut found: Vec<OtherServer> = Vec::new();
    for client in CLIENTS {
        let Some(settings) = read_settings(client, folders) else { continue };
        let key = client.json_shape().map_or("mcp_servers", |shape| shape.servers);
        let tables = [&settings["projects"][&*project.to_string_lossy()][key], &settings[key]];
        for (name, entry) in tables.into_iter().filter_map(Value::as_object).flatten() {
            if name != NAME && found.iter().all(|it| it.name != *name) {
                found.extend(convert(name, entry, client));
            }
        }
    }
    found
}

fn read_settings(client: Client, folders: &Folders) -> Option<Value> {
    let text = decode_text(std::fs::read(client.settings(folders, None)?).ok()?);
    match client.json_shape() {
        Some(_) => json::parse(&text).ok()?.value()?.to_serde_value(),
        None => ::toml::from_str(&text).ok(),
    }
}

/// `None` for a server that is turned off, that speaks only the older SSE, or that is Cairn.
fn convert(name: &str, source: &Value, client: Client) -> Option<OtherServer> {
    if source["enabled"] == false || source["disabled"] == true || source["type"] == "sse" {
        return None;
    }
    let words = ["command", "args"].into_iter().flat_map(|key| {
        source[key].as_array().map_or(std::slice::from_ref(&source[key]), Vec::as_slice)
    });
    let command: Vec<String> = words.filter_map(Value::as_str).map(with_own_variables).collect();
    let url =
        ["httpUrl", "url"].iter().find_map(|key| source[key].as_str()).map(with_own_variables);
    let is_cairn =
        command.first().is_some_and(|it| Path::new(it).file_stem() == Some(NAME.as_ref()));
    if is_cairn || command.is_empty() == url.is_none() {
        return None;
    }
    let table = |keys: &[&str]| -> BTreeMap<String, String> {
        let fields = keys.iter().filter_map(|key| source[key].as_object()).flatten();
        fields
            .filter_map(|(name, it)| Some((name.clone(), with_own_variables(it.as_str()?))))
            .collect()
    };
    let (mut env, mut headers) =
        (table(&["env", "environment"]), table(&["headers", "http_headers"]));
    let mut variables = Vec::new();
    for (table, prefix) in [(&mut env, String::new()), (&mut headers, format!("{name}_"))] {
        for (key, value) in table {
            if !value.contains("${") && (is_secret_name(key) || redact(value).0 != **value) {
                let variable = variable_name(&format!("{prefix}{key}"));
                *value = format!(
                    "{}${{{variable}}}",
                    if value.starts_with("Bearer ") { "Bearer " } else { "" }
                );
                variables.push(variable);
            }
        }
    }
    headers.extend(
        table(&["env_http_headers"]).into_iter().map(|(name, it)| (name, format!("${{{it}}}"))),
    );
    if let Some(variable) = source["bearer_token_env_var"].as_str() {
        headers.insert("Authorization".to_owned(), format!("Bearer ${{{variable}}}"));
    }
    let summary =
        url.as_ref().map_or(command.join(" "), |it| it.split('?').next().unwrap_or(it).to_owned());
    let cwd = source["cwd"].as_str().map(with_own_variables);
    Some(OtherServer {
        name: name.to_owned(),
        client: client.title(),
        summary: redact(&summary).0.into_owned(),
        variables,
        entry: ServerEntry { command, url, env, headers, cwd, ..ServerEntry::default() },
    })
}

/// Rewrites the ways in which clients name a variable, a prompt for a value, or the workspace.
fn with_own_variables(text: &str) -> String {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$?\{env:(\w+)\}|^\$(\w+)$|\$\{input:([\w.-]+)\}")
            .expect("the pattern is valid")
    });
    if text == "${workspaceFolder}" {
        return ".".to_owned();
    }
    let own = |found: &regex::Captures| {
        let variable = found
            .get(1)
            .or(found.get(2))
            .map_or_else(|| variable_name(&found[3]), |it| it.as_str().to_owned());
        format!("${{{variable}}}")
    };
    NAMED.replace_all(text, own).into_owned()
}

fn variable_name(text: &str) -> String {
    text.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
