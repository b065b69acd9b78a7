//! Reading and changing the user's own config, key by key.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::setup_agents::{FoundAgent, found_agents};
use crate::{
    Authority, Error, Operation, Result, Scope,
    config::{MAX_ROSTER, file, outside::AGENT_PREFIX, writing::Changes},
};

pub struct ReadSettings;

#[derive(Serialize)]
pub struct Settings {
    path: Option<PathBuf>,
    /// The user's own file, without the project's.
    own: Value,
    /// The project's, if it is laid over that.
    project: Option<PathBuf>,
    limits: file::Limits,
    pub has_model: bool,
    interviews: bool,
    presets: Vec<String>,
    /// The models that the user has named, and the agents that are installed.
    choices: Vec<String>,
    /// Why named models cannot be used.
    problems: BTreeMap<String, String>,
    agents: Vec<FoundAgent>,
}

#[derive(Deserialize)]
pub(crate) struct ChangeSettings {
    /// The keys that lead to it.
    #[serde(default)]
    under: Vec<String>,
    /// A table changes only the keys that it has. What is null or empty is removed.
    #[serde(default)]
    value: Value,
}

impl Operation for ReadSettings {
    const NAME: &'static str = "settings";
    const DESCRIPTION: &'static str = "Gives the user's config, and the models to choose from.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Settings;

    fn run(self, scope: &Scope) -> Result<Settings> {
        let config = scope.config_here()?;
        let (path, named, agents) =
            (config.environment.config_file.clone(), config.chosen_names(), found_agents(&config));
        let own = |path: &PathBuf| file::parse(path, &file::read(path)?.unwrap_or_default());
        let installed = agents.iter().map(|it| format!("{AGENT_PREFIX}{}", it.name));
        let others: Vec<String> = installed.filter(|it| !named.contains(&it.as_str())).collect();
        Ok(Settings {
            own: path.as_ref().map(own).transpose()?.unwrap_or_default(),
            path,
            project: config.project.as_ref().filter(|it| it.trusted).map(|it| it.path.clone()),
            limits: scope.config_with(None)?.file.limits,
            has_model: !named.is_empty(),
            interviews: config.file.workflows.interview,
            presets: config.file.presets.keys().cloned().collect(),
            problems: named
                .iter()
                .filter_map(|it| Some((it.to_string(), config.choose(it).err()?)))
                .collect(),
            choices: named.into_iter().map(str::to_owned).chain(others).collect(),
            agents,
        })
    }
}

impl Operation for ChangeSettings {
    const NAME: &'static str = "settings change";
    const DESCRIPTION: &'static str =
        "Sets or removes keys in the user's config, and keeps the rest.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, scope: &Scope) -> Result<()> {
        let mut changes = Changes::default();
        gather(&mut changes, self.under.iter().map(|it| it.trim()).collect(), &self.value)?;
        changes.write(
            scope
                .connection
                .engine
                .environment
                .config_file
                .as_deref()
                .ok_or(Error::NoDataFolder)?,
        )
    }
}

fn gather<'a>(changes: &mut Changes, keys: Vec<&'a str>, value: &'a Value) -> Result<()> {
    let is_roster = matches!(keys[..], ["models", "oracle"] | ["presets", _]);
    match value {
        Value::Object(table) => {
            return table
                .iter()
                .try_for_each(|(key, it)| gather(changes, [&keys[..], &[key]].concat(), it));
        }
        _ if keys.is_empty() || keys.contains(&"") => {
            return Err(Error::bad_call("give it a name"));
        }
        Value::Array(all) if is_roster && all.len() > MAX_ROSTER => {
            return Err(Error::bad_call(format!("a roster has at most {MAX_ROSTER} models")));
        }
        _ => {}
    }
    match as_toml(value) {
        Some(value) => changes.set(&keys, value),
        None => changes.remove(&keys),
    }
    Ok(())
}

/// `None` if it is empty.
fn as_toml(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Bool(it) => Some((*it).into()),
        Value::Number(it) => it.as_i64().map(Into::into).or(it.as_f64().map(Into::into)),
        Value::String(it) => Some(it.trim()).filter(|it| !it.is_empty()).map(Into::into),
        Value::Array(all) => {
            let all: toml_edit::Array = all.iter().filter_map(as_toml).collect();
            (!all.is_empty()).then(|| all.into())
        }
        Value::Null | Value::Object(_) => None,
    }
}
