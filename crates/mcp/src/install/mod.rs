//! Cairn's entry in a client's settings. All else in the file stays as it is.

mod clients;
mod hooks;
mod json;
mod others;
mod settings_file;
mod skills;
mod stand_ins;
mod toml;

use std::path::PathBuf;

use cairn_repo::EditError;
use serde::Serialize;

pub use clients::{Client, Folders};
pub use hooks::HookInstallation;
pub use others::{OtherServer, servers_of_other_clients};
use settings_file::SettingsFile;
pub use skills::{Outcome, Skill, SkillFile, SkillSet};

const NAME: &str = "cairn";
/// How long a client is told to wait for a call. A strong model may take many minutes over a review.
const TIMEOUT_SECONDS: u32 = 3600;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} was left as it is: {problem}", path.display())]
    Unusable { path: PathBuf, problem: String },
    #[error(
        "this client has no settings for a single project; leave out --project, and give --root"
    )]
    NoProjectSettings,
    #[error(
        "this client reads no skills from files; it offers the workflows as the server's prompts"
    )]
    NoSkills,
    #[error("this client has no hooks")]
    NoHooks,
    #[error("clients would take part of `{0}` for a variable; use a path without `$` and `{{`")]
    WouldBeExpanded(String),
    #[error(transparent)]
    Edit(#[from] EditError),
}

/// How a client is to start the server.
pub struct ServerCommand {
    pub program: String,
    /// The arguments after `mcp`. If there are none, an existing entry keeps its own.
    pub options: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// The variables that hold keys for the user's own providers.
    pub key_variables: Vec<String>,
}

pub struct Installation {
    pub client: Client,
    /// The project whose settings to change in place of the user's.
    pub project: Option<PathBuf>,
    /// `None` to remove the entry.
    pub launch: Option<ServerCommand>,
    pub is_dry_run: bool,
}

#[derive(Serialize)]
pub struct Installed {
    pub path: String,
    /// Whether the file was changed, or in a dry run would be.
    pub changed: bool,
    /// The entry, as a file with nothing else would have it. Empty for a removal.
    pub entry: String,
}

impl Installation {
    pub fn run(&self, folders: &Folders) -> Result<Installed, Error> {
        let texts = self.launch.iter().flat_map(|launch| {
            let values = launch.environment.iter().map(|(_, value)| value);
            launch.options.iter().chain([&launch.program]).chain(values)
        });
        if let Some(text) = texts.into_iter().find(|text| text.contains(['$', '{'])) {
            return Err(Error::WouldBeExpanded(text.clone()));
        }
        let path = self
            .client
            .settings(folders, self.project.as_deref())
            .ok_or(Error::NoProjectSettings)?;
        let file =
            SettingsFile { path, is_private: self.project.is_none(), is_dry_run: self.is_dry_run };
        file.edit(|text| match self.client.json_shape() {
            Some(shape) => json::edit(text, &shape, self.launch.as_ref(), self.client),
            None => toml::edit(text, self.launch.as_ref()),
        })
    }
}

impl ServerCommand {
    /// The program and its arguments, given those of the entry that is there.
    fn command_line(&self, present: &[String], default_options: &[&str]) -> (String, Vec<String>) {
        let mcp = present.iter().position(|word| word == "mcp").filter(|at| *at > 0);
        let (start, old_options) =
            mcp.map_or((&[][..], &[][..]), |at| (&present[..at], &present[at + 1..]));
        // More than one word before `mcp` is a wrapper of the user's, such as `env` or `wsl`.
        let mut words = if start.len() > 1 { start.to_vec() } else { vec![self.program.clone()] };
        words.push("mcp".to_owned());
        let has = |options: &[String], name| options.iter().any(|option| option == name);
        if mcp.is_some() && self.options.is_empty() {
            words.extend_from_slice(old_options);
        } else {
            if !has(&self.options, "--root") {
                words.extend(default_options.iter().map(|it| it.to_string()));
            }
            // Naming a root must not hand a reader the right to write.
            if has(old_options, "--read-only") && !has(&self.options, "--read-only") {
                words.push("--read-only".to_owned());
            }
            words.extend_from_slice(&self.options);
        }
        (words.remove(0), words)
    }
}

fn not_a_command() -> String {
    format!("its entry `{NAME}` starts no program; remove that first, with --remove")
}
