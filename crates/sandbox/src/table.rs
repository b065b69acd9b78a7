//! The contents of `toolchains.toml`, which describes each of these fields.

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock};

use serde::Deserialize;

use crate::Variables;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub(crate) system: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) readable: Vec<String>,
    pub(crate) settings: Vec<String>,
    pub(crate) own: Vec<String>,
    pub(crate) layered: Vec<String>,
    pub(crate) redirected: Vec<String>,
    pub(crate) redirected_outputs: Vec<String>,
    pub(crate) registries: Vec<Registry>,
    pub(crate) variables: Variables,
    pub(crate) defaults: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Registry {
    pub(crate) hosts: Vec<String>,
    #[serde(default)]
    pub(crate) retries: Vec<String>,
}

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../toolchains.toml")).expect("the table is valid")
});
