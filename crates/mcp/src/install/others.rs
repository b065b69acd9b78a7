//! The MCP servers that the user has set up in other clients, in the form of Cairn's config.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use cairn_operation::config::{file::describe_toml_error, servers::ServerEntry};
use cairn_repo::decode_text;
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{
    Client, Folders, NAME, json,
    stand_ins::{StandIns, variable_name},
};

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
    /// The command or the address, as it would be written.
    pub summary: String,
    /// The variables that stand in for secrets, which are not copied.
    pub variables: Vec<String>,
    #[serde(skip)]
    pub entry: ServerEntry,
}

/// Only the user's own settings count, since a project's came with a clone. Claude Code also keeps
/// there what the user has added for `project`. Also says which files cannot be read.
pub fn servers_of_other_clients(
    folders: &Folders,
    project: &Path,
) -> (Vec<OtherServer>, Vec<String>) {
    let mut found: Vec<OtherServer> = Vec::new();
    let mut problems = Vec::new();
    for client in CLIENTS {
        let Some(path) = client.settings(folders, None).filter(|it| it.is_file()) else { continue };
        let settings = read_settings(client, &path).unwrap_or_else(|why| {
            problems.push(format!("cannot use {}: {why}", path.display()));
            Value::Null
        });
        let key = client.json_shape().map_or("mcp_servers", |shape| shape.servers);
        let own = &settings["projects"][&*project.to_string_lossy()][key];
        for (table, folder) in [(own, Some(project)), (&settings[key], None)] {
            for (name, entry) in table.as_object().into_iter().flatten() {
                if name != NAME && found.iter().all(|it| it.name != *name) {
                    found.extend(convert(name, entry, client, folder));
                }
            }
        }
    }
    (found, problems)
}

fn read_settings(client: Client, path: &Path) -> Result<Value, String> {
    let text = decode_text(std::fs::read(path).map_err(|error| error.to_string())?);
    match client.json_shape() {
        Some(_) => {
            Ok(json::parse(&text)?.value().and_then(|it| it.to_serde_value()).unwrap_or_default())
        }
        None => ::toml::from_str(&text)
            .map_err(|it| describe_toml_error(&text, it.message(), it.span())),
    }
}

/// `None` for a server that is turned off, that speaks only the older SSE, or that is Cairn.
/// `project` is given for a server that the client starts only there.
fn convert(
    name: &str,
    source: &Value,
    client: Client,
    project: Option<&Path>,
) -> Option<OtherServer> {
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
    let mut stand_ins = StandIns { server: name, variables: Vec::new() };
    let (command, url) = (stand_ins.in_command(&command), url.map(|it| stand_ins.in_text(&it)));
    for (key, value) in &mut env {
        *value = stand_ins.in_value(key, key, value);
    }
    for (key, value) in &mut headers {
        *value = stand_ins.in_own_value(key, value);
    }
    headers.extend(
        table(&["env_http_headers"]).into_iter().map(|(name, it)| (name, format!("${{{it}}}"))),
    );
    if let Some(variable) = source["bearer_token_env_var"].as_str() {
        headers.insert("Authorization".to_owned(), format!("Bearer ${{{variable}}}"));
    }
    let needs_project = |project: &&Path| {
        let is_in_it =
            |word: &String| Path::new(word).is_relative() && project.join(word).is_file();
        command.iter().any(is_in_it)
    };
    let cwd = source["cwd"].as_str().map(with_own_variables);
    let cwd = cwd.or(project.filter(needs_project).map(|it| it.display().to_string()));
    let tools = |keys: [&str; 2]| -> Option<Vec<String>> {
        keys.iter().find_map(|key| serde_json::from_value(source[key].clone()).ok())
    };
    Some(OtherServer {
        name: name.to_owned(),
        client: client.title(),
        summary: url.clone().unwrap_or(command.join(" ")),
        variables: stand_ins.variables,
        entry: ServerEntry {
            command,
            url,
            env,
            headers,
            cwd,
            enabled_tools: tools(["enabled_tools", "includeTools"]),
            disabled_tools: tools(["disabled_tools", "excludeTools"]).unwrap_or_default(),
            ..ServerEntry::default()
        },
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
