//! The project's checks, as the config gives them.

use std::{collections::BTreeMap, path::Path};

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallContext, Result, arguments::plain};

const DEFAULT_TIMEOUT: u64 = 900;

/// It is stored with a run, so its serialised form must stay readable.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    /// It runs only if a file in one of these has changed. From the top of the repository.
    #[serde(default)]
    pub paths: Vec<String>,
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout: Option<u64>,
}

impl Check {
    pub fn timeout(&self) -> u64 {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn concerns(&self, changed: &[String]) -> bool {
        let globs: Vec<GlobMatcher> = self.paths.iter().filter_map(|it| glob(it).ok()).collect();
        let is_covered = |path: &String| {
            Path::new(path).ancestors().any(|part| globs.iter().any(|it| it.is_match(part)))
        };
        self.paths.is_empty() || changed.iter().any(is_covered)
    }
}

/// A check may be written as its command alone.
pub(super) fn spell_out(config: &mut Value) {
    let tables =
        config.as_object_mut().into_iter().flatten().filter(|(key, _)| plain(key) == "checks");
    for check in tables
        .filter_map(|(_, it)| it.as_object_mut())
        .flat_map(|it| it.values_mut())
        .filter(|it| it.is_string())
    {
        *check = Value::from_iter([("command", check.take())]);
    }
}

pub(super) fn validate(config: &Value) -> std::result::Result<(), String> {
    for (name, check) in config["checks"].as_object().into_iter().flatten() {
        for path in check["paths"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            glob(path).map_err(|error| format!("in `checks.{name}.paths`: {error}"))?;
        }
    }
    Ok(())
}

/// As in .gitignore, a pattern with no slash in it matches at any depth.
fn glob(pattern: &str) -> std::result::Result<GlobMatcher, globset::Error> {
    let pattern = pattern.trim_end_matches('/');
    let whole = if pattern.contains('/') {
        pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
    } else {
        format!("**/{pattern}")
    };
    Ok(GlobBuilder::new(&whole).literal_separator(true).build()?.compile_matcher())
}

/// A run's checks. They are stored, so the serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    pub checks: BTreeMap<String, Check>,
    /// How far above the run's folder the project's config is, where checks run.
    pub project_height: usize,
}

impl Checks {
    pub fn folder<'a>(&self, cx: &'a CallContext) -> Result<&'a Path> {
        let own = cx.roots()?.first_folder();
        Ok(own.ancestors().nth(self.project_height).unwrap_or(own))
    }
}
