//! The user's MCP servers, as tools of the built-in agent.
//!
//! Each session has servers of its own, since one may hold state such as a browser's pages. They run
//! outside the sandbox, so only the config or the user can allow a call.

mod calling;
mod idle;
pub(crate) mod slot;

use std::{path::Path, sync::Arc, thread, time::Duration};

use cairn_mcp_client::{Server, ServerTool};
use cairn_models::ToolSpec;
use cairn_operation::config::{Config, servers::ServerEntry};
use cairn_repo::{locked, truncate};
pub(crate) use idle::IdleServers;
use slot::Slot;
use xxhash_rust::xxh3::xxh3_64;

use crate::sessions::active::ActiveSession;

pub(crate) const PREFIX: &str = "mcp__";
/// The agent starts without a server that takes longer, and gets its tools when it is ready.
const START_WAIT: Duration = Duration::from_secs(10);
const START_POLL: Duration = Duration::from_millis(10);
/// The longest name that every model API takes.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 2000;

impl ActiveSession {
    /// Starts the servers that this step may use, and ends those that the config no longer has.
    pub(crate) fn start_servers(&self, config: &Config) {
        let mut running = locked(&self.servers);
        let old = std::mem::take(&mut *running);
        for (name, entry) in config.servers() {
            for secret in config.server_secrets(entry) {
                self.run.secrets.add(&secret);
            }
            let launch = config.server_launch(entry, &self.run.folder);
            match old.iter().find(|it| it.is_for(name, entry, &launch)) {
                Some(slot) => running.push(slot.clone()),
                None if self.may_use(entry) => running.push(Slot::start(name, entry, launch)),
                None => {}
            }
        }
        let starting = running.clone();
        drop(running);
        let is_awaited =
            |slot: &Arc<Slot>| slot.is_starting() && slot.started.elapsed() < START_WAIT;
        while starting.iter().any(is_awaited) && self.run.cancellation.check().is_ok() {
            thread::sleep(START_POLL);
        }
    }

    /// The part of the instructions about the servers. It is empty if the session has none.
    pub(crate) fn introduce_servers(&self) -> &'static str {
        let has_program = locked(&self.servers).iter().any(|it| it.entry.url.is_none());
        if has_program {
            "\n\nGive absolute paths to the mcp__ tools, which run in another folder."
        } else {
            ""
        }
    }

    /// The servers' tools that the agent may call now.
    pub(crate) fn server_tools(&self) -> Vec<ToolSpec> {
        let spec = |(slot, tool): (Arc<Slot>, ServerTool)| ToolSpec {
            name: full_name(&slot.name, &tool.name),
            description: match truncate(tool.description.trim(), MAX_DESCRIPTION_BYTES) {
                "" => tool.name.clone(),
                description => description.to_owned(),
            },
            schema: tool.schema,
        };
        self.usable_tools().into_iter().map(spec).collect()
    }

    fn usable_tools(&self) -> Vec<(Arc<Slot>, ServerTool)> {
        let servers = locked(&self.servers).clone();
        let mut usable = Vec::new();
        for slot in servers.into_iter().filter(|it| self.may_use(&it.entry)) {
            if let Some(problem) = slot.take_problem() {
                self.run.warn(self.without_secrets(&cairn_repo::redact(&problem).0));
            }
            for tool in slot.tools().iter().filter(|it| slot.entry.offers(&it.name)) {
                let is_usable = match slot.entry.allows(&tool.name) {
                    true => tool.only_reads || !self.is_restricted(),
                    false => self.may_be_asked(),
                };
                if is_usable {
                    usable.push((slot.clone(), tool.clone()));
                }
            }
        }
        usable
    }

    fn may_use(&self, entry: &ServerEntry) -> bool {
        self.may_reach_out() && (self.may_be_asked() || !entry.allow.is_empty())
    }

    /// An approval must not let a role that cannot write run what might.
    fn may_be_asked(&self) -> bool {
        !self.is_restricted() && self.may_ask()
    }
}

/// Starts a server, and returns its tools. The error is a sentence.
pub fn try_server(
    config: &Config,
    name: &str,
    entry: &ServerEntry,
    folder: &Path,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Vec<ServerTool>, String> {
    let launch =
        config.server_launch(entry, folder).map_err(|why| format!("{name} cannot start: {why}"))?;
    let server = Server::start(&launch, entry.timeout(), is_cancelled);
    let hidden = |why: String| {
        config
            .server_secrets(entry)
            .iter()
            .fold(why, |why, it| why.replace(it, cairn_repo::REDACTION_MARKER))
    };
    let mut tools = server.map_err(|why| hidden(format!("{name} {why}")))?.tools;
    tools.retain(|it| entry.offers(&it.name));
    Ok(tools)
}

/// A hash keeps apart the names that had to be changed.
fn full_name(server: &str, tool: &str) -> String {
    let whole = format!("{PREFIX}{server}__{tool}");
    let plain = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == whole && plain.len() <= MAX_NAME_BYTES {
        return plain;
    }
    format!("{}_{:06x}", truncate(&plain, MAX_NAME_BYTES - 7), xxh3_64(whole.as_bytes()) >> 40)
}
