//! What is known of an outside agent before it is started. It is all in `agents.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub command: Vec<String>,
    /// The program that the agent's users run. It differs from `command` where that is an adapter.
    pub program: String,
    /// The npm package that provides `command`.
    pub package: String,
    /// How to sign in.
    pub login: Option<String>,
    /// With one of these variables set, the agent may bill that key and not the subscription.
    pub overriding_keys: Vec<String>,
    pub mode: Option<String>,
    pub reading: Reading,
    pub variables: BTreeMap<String, String>,
    pub variables_in_empty_folder: BTreeMap<String, String>,
    pub project_files: Vec<String>,
    pub without_project: Option<WithoutProject>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WithoutProject {
    pub variables: BTreeMap<String, String>,
    pub(super) meta: Option<Value>,
    /// What the agent lacks without the project's settings, worded for the user.
    pub loses: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    pub mode: Option<String>,
    pub(super) meta: Option<Value>,
}

pub fn profiles() -> &'static BTreeMap<String, Profile> {
    static PROFILES: LazyLock<BTreeMap<String, Profile>> = LazyLock::new(|| {
        toml::from_str(include_str!("../../agents.toml")).expect("the profiles are valid")
    });
    &PROFILES
}
