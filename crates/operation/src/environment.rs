//! What a frontend knows of its process, since libraries do not read the environment.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use cairn_models::Effort;
use serde::{Deserialize, Serialize};

/// An entry for `PATH` that can hold no program, and so only marks the process.
const AGENT_MARK: &str = "/dev/null/started-by-cairn";

/// The variables hold keys, so this goes to the background engine with each call and is never stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub config_file: Option<PathBuf>,
    /// From `--model` or `CAIRN_MODEL`. They stand in for every role.
    pub models: Vec<String>,
    pub effort: Option<Effort>,
    /// From `--yes`.
    pub approves_commands: bool,
    /// For a review in CI, the commit whose `.cairn/` counts. Nobody is there to be asked then.
    pub ci_base: Option<String>,
    pub variables: BTreeMap<String, String>,
}

impl Environment {
    /// `None` if the variable is unset or blank.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|(_, value)| value.as_str()).filter(|value| !value.trim().is_empty())
    }

    pub fn home_folder(&self) -> Option<PathBuf> {
        ["HOME", "USERPROFILE"].iter().find_map(|name| self.variable(name)).map(PathBuf::from)
    }

    pub fn find_program(&self, program: &str) -> Option<PathBuf> {
        // The background engine has no folder that a relative path could be meant from.
        let base = self.config_file.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
        which::which_in(program, self.variable("PATH"), base).ok()
    }

    /// Marks an outside agent. Some pass few variables on to their servers, but all pass `PATH`.
    pub fn mark_as_started_by_cairn(&self, variables: &mut BTreeMap<String, String>) {
        self.add_to_path(variables, Some(Path::new(AGENT_MARK)));
    }

    /// Whether this process is below an outside agent that Cairn has started.
    pub fn is_below_agent(&self) -> bool {
        self.variable("PATH")
            .is_some_and(|path| env::split_paths(path).any(|it| it == Path::new(AGENT_MARK)))
    }

    /// The folder goes last, so that it hides no program.
    pub fn add_to_path(&self, variables: &mut BTreeMap<String, String>, folder: Option<&Path>) {
        let Some((name, own)) = self.entry("PATH") else { return };
        let path = variables.get(name).unwrap_or(own);
        if let Ok(longer) = env::join_paths(env::split_paths(path).chain(folder.map(PathBuf::from)))
        {
            variables.insert(name.clone(), longer.to_string_lossy().into_owned());
        }
    }

    fn entry(&self, name: &str) -> Option<(&String, &String)> {
        let in_any_case =
            || self.variables.iter().find(|(it, _)| cfg!(windows) && it.eq_ignore_ascii_case(name));
        self.variables.get_key_value(name).or_else(in_any_case)
    }
}
