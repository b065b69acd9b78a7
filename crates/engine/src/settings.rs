//! Reading and changing the user's own config, key by key.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    arguments::plain,
    config::{MAX_ROSTER, config_here, config_with, file, outside::AGENT_PREFIX, writing::Changes},
};
use serde::Deserialize;
use serde_json::Value;

use crate::setup::agents::{FoundAgent, found_agents};

/// The tables' names, in the order of [`Entries`].
const ENTRY_TABLES: [&str; 3] = ["providers", "presets", "agents"];

/// Reads the user's config, and the models to choose from.
pub struct ReadSettings;

pub struct Settings {
    pub path: Option<PathBuf>,
    /// The user's own file, without the project's.
    pub own: file::File,
    /// The project's config, if it is trusted.
    pub project: Option<PathBuf>,
    pub limits: file::Limits,
    pub has_model: bool,
    pub interviews: bool,
    pub presets: Vec<String>,
    /// The models that the user has named, and the agents that are installed.
    pub choices: Vec<String>,
    /// Why named models cannot be used.
    pub problems: BTreeMap<String, String>,
    pub agents: Vec<FoundAgent>,
}

/// Sets or clears keys in the user's config, and keeps the rest.
#[derive(Deserialize)]
pub(crate) struct ChangeSettings {
    /// The keys that lead to the value.
    #[serde(default)]
    under: Vec<String>,
    /// A table changes only the keys that it has. A setting that is null or empty is cleared.
    #[serde(default)]
    value: Value,
    /// The change is refused if there is such an entry already.
    #[serde(default)]
    is_new: bool,
}

/// Removes a provider, a preset or an agent from the user's config.
#[derive(Deserialize)]
pub(crate) struct RemoveSetting {
    table: Entries,
    name: String,
}

/// The tables whose entries the user names.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entries {
    Providers,
    Presets,
    Agents,
}

impl Operation for ReadSettings {
    const NAME: &'static str = "settings";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Settings;

    fn run(self, cx: &CallContext) -> Result<Settings> {
        let config = config_here(cx)?;
        let path = config.environment.config_file.clone();
        let named = config.chosen_names();
        let agents = found_agents(&config);
        let own = |path: &PathBuf| file::parse(path, &file::read(path)?.unwrap_or_default());
        let installed = agents.iter().map(|it| format!("{AGENT_PREFIX}{}", it.name));
        let others: Vec<String> = installed.filter(|it| !named.contains(&it.as_str())).collect();
        Ok(Settings {
            own: match &path {
                Some(path) => serde_json::from_value(own(path)?)?,
                None => file::File::default(),
            },
            path,
            project: config.project.as_ref().filter(|it| it.trusted).map(|it| it.path.clone()),
            limits: config_with(cx, None)?.file.limits,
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
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let keys: Vec<&str> = self.under.iter().map(|it| it.trim()).collect();
        let path = own_config(cx)?;
        if self.is_new
            && let [table, name] = &keys[..]
        {
            let own = file::parse(path, &file::read(path)?.unwrap_or_default())?;
            let mut names = own[table].as_object().into_iter().flat_map(|entries| entries.keys());
            if let Some(known) = names.find(|it| plain(it) == plain(name)) {
                return Err(Error::Refused(format!(
                    "there is one named {known} already; change that one, or choose another name"
                )));
            }
        }
        let mut changes = Changes::default();
        gather(&mut changes, keys, &self.value)?;
        changes.write(path)
    }
}

impl Operation for RemoveSetting {
    const NAME: &'static str = "settings remove";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let mut changes = Changes::default();
        changes.remove(&[ENTRY_TABLES[self.table as usize], &self.name]);
        changes.write(own_config(cx)?)
    }
}

fn own_config<'a>(cx: &CallContext<'a>) -> Result<&'a Path> {
    cx.connection.engine.environment.config_file.as_deref().ok_or(Error::NoDataFolder)
}

fn gather<'a>(changes: &mut Changes, keys: Vec<&'a str>, value: &'a Value) -> Result<()> {
    let is_roster = matches!(keys[..], ["models", "oracle"] | ["presets", _]);
    match value {
        Value::Object(table) => {
            for (key, inner) in table {
                gather(changes, [&keys[..], &[key]].concat(), inner)?;
            }
            return Ok(());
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
        None if keys.len() == 1
            || keys.len() == 2 && ENTRY_TABLES.iter().any(|it| plain(it) == plain(keys[0])) =>
        {
            return Err(Error::bad_call(format!(
                "nothing was saved, since nothing was filled in for {}",
                keys[keys.len() - 1]
            )));
        }
        None => changes.remove(&keys),
    }
    Ok(())
}

/// `None` if the value is empty.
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
