//! Adds MCP servers to the user's config.

use std::{collections::BTreeMap, path::PathBuf};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{config_with, servers::ServerEntry, writing::Changes},
};
use toml_edit::{Array, InlineTable};

/// Names the servers that the user's config has.
pub struct ListServers;

/// Returns the config file's path.
pub struct SaveServers(pub BTreeMap<String, ServerEntry>);

impl Operation for ListServers {
    const NAME: &'static str = "setup servers";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        Ok(config_with(cx, None)?.file.mcp_servers.into_keys().collect())
    }
}

impl Operation for SaveServers {
    const NAME: &'static str = "setup save servers";
    const AUTHORITY: Authority = Authority::User;
    type Reply = PathBuf;

    fn run(self, cx: &CallContext) -> Result<PathBuf> {
        let path =
            cx.connection.engine.environment.config_file.clone().ok_or(Error::NoDataFolder)?;
        let mut changes = Changes::default();
        for (name, entry) in &self.0 {
            let ServerEntry {
                command, url, env, headers, cwd, enabled_tools, disabled_tools, ..
            } = entry;
            for (key, list) in [("command", command), ("disabled_tools", disabled_tools)] {
                if !list.is_empty() {
                    changes.set(&["mcp_servers", name, key], Array::from_iter(list));
                }
            }
            if let Some(list) = enabled_tools {
                changes.set(&["mcp_servers", name, "enabled_tools"], Array::from_iter(list));
            }
            for (key, text) in [("url", url), ("cwd", cwd)] {
                if let Some(text) = text {
                    changes.set(&["mcp_servers", name, key], text);
                }
            }
            for (key, table) in [("env", env), ("headers", headers)] {
                if !table.is_empty() {
                    changes.set(&["mcp_servers", name, key], InlineTable::from_iter(table));
                }
            }
        }
        changes.write(&path)?;
        Ok(path)
    }
}
