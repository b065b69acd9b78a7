//! The user's config, with the project's laid over it once that is trusted.

pub mod checks;
pub mod chosen;
mod comments;
pub mod documents;
pub mod file;
pub(crate) mod key_command;
pub mod outside;
pub mod project;
pub mod providers;
pub mod servers;
pub mod temporal;
mod temporal_keys;
pub mod trust;
pub mod writing;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use cairn_models::Provider;
use cairn_repo::{Cancellation, Roots, Warning};
use cairn_sandbox::Mechanism;
use cairn_sessions::{Role, Session};
use serde_json::Value;

use crate::{
    CallContext, Engine, Environment, Error, Result, arguments::suggestion, home::home_of,
};
use checks::Checks;
use chosen::Roster;
use file::File;
use project::{ProjectFile, project_config};
use providers::KeySource;

/// This name, in place of a model's, turns discovery off.
const NO_MODEL: &str = "none";
pub const MAX_ROSTER: usize = 5;

pub struct Config<'a> {
    pub file: File,
    pub engine: &'a Engine,
    pub environment: &'a Environment,
    pub project: Option<ProjectFile>,
    /// The caller is a session or a run, whose work a provider's passing failure must not end.
    is_in_session: bool,
    cancellation: &'a Cancellation,
    /// The models of one provider share its connections.
    opened: RefCell<BTreeMap<String, Provider>>,
}

/// The config is read for each call, so that a running server sees a change.
pub fn load_config<'a>(cx: &CallContext<'a>, roots: &Roots) -> Result<Config<'a>> {
    config_with(cx, project_config(cx, roots)?)
}

pub fn config_with<'a>(cx: &CallContext<'a>, project: Option<ProjectFile>) -> Result<Config<'a>> {
    let environment = &cx.connection.engine.environment;
    let mut merged = Value::Object(Default::default());
    if let Some(path) = &environment.config_file {
        merged = file::parse(path, &file::read(path)?.unwrap_or_default())?;
    }
    if let Some(project) = project.as_ref().filter(|project| project.trusted) {
        let mut own = file::parse(&project.path, &project.text)?;
        if !own["oversight"]["full_access"].is_null() {
            let problem =
                "`oversight.full_access` reaches every project, so only your own config may set it"
                    .to_owned();
            return Err(Error::BadConfig { path: project.path.clone(), problem });
        }
        add_users_lists(&mut own, &merged);
        servers::take_over_users(&mut own, &mut merged, &project.path);
        overlay(&mut merged, own);
    }
    Ok(Config {
        file: serde_json::from_value(merged)?,
        engine: &cx.connection.engine,
        environment,
        project,
        is_in_session: cx.current_run().is_some(),
        cancellation: cx.cancellation,
        opened: RefCell::default(),
    })
}

/// The config of the caller's project, if it has one open, or else the user's alone.
pub fn config_here<'a>(cx: &'a CallContext) -> Result<Config<'a>> {
    cx.roots().map_or_else(|_| config_with(cx, None), |roots| load_config(cx, roots))
}

/// The config that applies to a session, which may be in another project than the caller.
pub fn config_of<'a>(cx: &CallContext<'a>, session: &Session) -> Result<Config<'a>> {
    Roots::open(&[&session.home])
        .map_or_else(|_| config_with(cx, None), |home| load_config(cx, &home))
}

pub fn checks_of(cx: &CallContext, config: &Config) -> Result<Checks> {
    let home = home_of(cx, cx.roots()?.first_folder())?;
    let top =
        config.project.as_ref().filter(|it| it.trusted).and_then(|it| it.path.ancestors().nth(2));
    let project_height = home.ancestors().position(|folder| Some(folder) == top).unwrap_or(0);
    Ok(Checks { checks: config.file.checks.clone(), project_height })
}

impl Config<'_> {
    pub fn warnings(&self) -> Option<Warning> {
        let path = self.project.as_ref().filter(|project| !project.trusted)?.path.display();
        Some(Warning::general(format!(
            "{path} is not used until the user accepts it with `cairn trust`"
        )))
    }

    /// Empty if the user has chosen none.
    pub fn oracle_names(&self) -> Vec<String> {
        let lists = [
            &self.environment.models[..],
            &self.file.models.oracle,
            self.file.models.default.as_slice(),
        ];
        lists.into_iter().find(|list| !list.is_empty()).unwrap_or_default().to_vec()
    }

    pub fn discovery_name(&self) -> Option<&str> {
        let roles = &self.file.models;
        let name =
            self.environment.models.first().or(roles.discovery.as_ref()).or(roles.default.as_ref());
        name.filter(|_| roles.discovery.as_deref() != Some(NO_MODEL)).map(String::as_str)
    }

    /// The roster is `choice`, or else that of `--model`, or else the chat's, or else the config's.
    pub fn roster_for(
        &self,
        choice: Option<&str>,
        of_chat: &[String],
        is_user: bool,
    ) -> Result<Roster> {
        // A model that the user has taken out of the config is no longer an agent's to spend on.
        // A step follows its run's --model, as the user's own command does.
        let may_stay = |name: &&String| {
            if is_user || self.engine.recorder.is_some() {
                self.environment.models.is_empty()
            } else {
                self.file.named_models().chain(&self.environment.models).any(|it| it == *name)
            }
        };
        let of_chat: Vec<String> = of_chat.iter().filter(may_stay).cloned().collect();
        self.roster(&match choice {
            Some(choice) => self.names_for(choice, is_user)?,
            None if of_chat.is_empty() => self.oracle_names(),
            None => of_chat,
        })
    }

    /// `None` if the user has chosen none.
    pub fn model_for(&self, role: Role) -> Option<String> {
        let roles = &self.file.models;
        let own = match role {
            Role::Pair => &roles.pair,
            Role::Engineer => &roles.engineer,
            Role::Explore => &roles.explore,
            Role::Design => &roles.design,
        };
        self.environment.models.first().or(own.as_ref()).or(roles.default.as_ref()).cloned()
    }

    pub fn reviewer_name(&self) -> Option<String> {
        let roles = &self.file.models;
        let name = self.environment.models.first().or(roles.reviewer.as_ref());
        name.or(roles.default.as_ref()).or(roles.pair.as_ref()).cloned()
    }

    /// Every model that the user has named, once.
    pub fn chosen_names(&self) -> Vec<&str> {
        let names = self.file.named_models().chain(&self.environment.models).map(String::as_str);
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Only the user may name a model that the config does not: a key that merely happens to be
    /// set must not be spent. `others` are what else the caller could have named.
    pub fn checked_name(&self, choice: &str, is_user: bool, others: &[&str]) -> Result<String> {
        let models = self.chosen_names();
        let is_model = choice.contains('/') || choice.starts_with(outside::AGENT_PREFIX);
        if models.contains(&choice) || is_user && is_model {
            return Ok(choice.to_owned());
        }
        if models.is_empty() {
            return Err(self.no_model());
        }
        let advice = suggestion(choice, "choices", &[others, &models].concat());
        Err(Error::bad_call(format!("the user has set up no preset or model {advice}")))
    }

    /// `choice` names a preset, or one model.
    fn names_for(&self, choice: &str, is_user: bool) -> Result<Vec<String>> {
        let presets: Vec<&str> = self.file.presets.keys().map(String::as_str).collect();
        match self.file.presets.iter().find(|(name, _)| name.eq_ignore_ascii_case(choice)) {
            Some((_, names)) => Ok(names.clone()),
            None => Ok(vec![self.checked_name(choice, is_user, &presets)?]),
        }
    }

    pub fn mechanism(&self) -> Mechanism {
        if !self.file.sandbox.enabled {
            return Mechanism::None("`sandbox.enabled` is false in the config".into());
        }
        match self.engine.program() {
            Ok(program) => {
                self.engine.shared.mechanism.get_or_init(|| Mechanism::find(program)).clone()
            }
            Err(error) => Mechanism::None(error.to_string()),
        }
    }

    pub fn no_model(&self) -> Error {
        let with_key =
            cairn_models::predefined().keys().find_map(|name| match self.key_source(name) {
                KeySource::Variable(variable) if self.key(name).is_ok() => Some(variable),
                _ => None,
            });
        Error::NoModel(match (&self.project, with_key) {
            (Some(project), _) if !project.trusted => {
                "; `cairn trust` would let this project's config choose".to_owned()
            }
            (_, Some(variable)) => {
                format!(" ({variable} is set, but is not used until you choose)")
            }
            _ => String::new(),
        })
    }
}

/// A project adds to what the user allows and denies, and takes none of it away.
fn add_users_lists(project: &mut Value, user: &Value) {
    for table in ["sandbox", "commands"] {
        let lists = project.get_mut(table).and_then(Value::as_object_mut).into_iter().flatten();
        for (key, list) in lists.filter_map(|(key, it)| Some((key, it.as_array_mut()?))) {
            list.extend(user[table][key].as_array().cloned().unwrap_or_default());
        }
    }
}

/// Tables are merged key by key; anything else is replaced.
fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, top) => *base = top,
    }
}
