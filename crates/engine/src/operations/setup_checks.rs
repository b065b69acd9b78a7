//! Proposes checks from a project's files, and writes them into its config.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::Value;

use super::trust::SetTrust;
use crate::{
    Authority, Error, Operation, Result, Scope,
    config::{checks::Check, file, project::CONFIG, writing::Changes},
};

/// A file, words that it must have, and the check that follows. For each name the first counts.
const SIGNS: [(&str, &str, &str, &str); 22] = [
    ("Cargo.toml", "", "test", "cargo test"),
    ("go.mod", "", "test", "go test ./..."),
    ("go.mod", "", "lint", "go vet ./..."),
    ("pytest.ini", "", "test", "pytest"),
    ("conftest.py", "", "test", "pytest"),
    ("tests/conftest.py", "", "test", "pytest"),
    ("pyproject.toml", "pytest", "test", "pytest"),
    ("setup.cfg", "pytest", "test", "pytest"),
    ("tox.ini", "pytest", "test", "pytest"),
    ("manage.py", "django", "test", "python manage.py test"),
    ("pyproject.toml", "[tool.ruff", "lint", "ruff check"),
    ("ruff.toml", "", "lint", "ruff check"),
    ("pyproject.toml", "[tool.mypy", "types", "mypy ."),
    (".rspec", "", "test", "bundle exec rspec"),
    ("bin/rails", "", "test", "bin/rails test"),
    ("gradlew", "", "test", "./gradlew test"),
    ("pom.xml", "", "test", "mvn -q test"),
    ("mix.exs", "", "test", "mix test"),
    ("Package.swift", "", "test", "swift test"),
    ("build.zig", "\"test\"", "test", "zig build test"),
    ("Makefile", "\ntest:", "test", "make test"),
    ("justfile", "\ntest:", "test", "just test"),
];
const PYTHON_TOOLS: [&str; 4] = ["pytest", "python", "ruff", "mypy"];
const PYTHON_RUNNERS: [(&str, &str); 2] = [("uv.lock", "uv run "), ("poetry.lock", "poetry run ")];
const NODE_RUNNERS: [(&str, &str); 3] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];

pub struct ProposeChecks;

#[derive(Serialize)]
pub struct Proposal {
    /// Of the project's config.
    pub path: PathBuf,
    /// Only those that the config does not have yet.
    pub checks: BTreeMap<String, Check>,
    pub configured: Vec<String>,
}

pub struct SaveChecks<'a>(pub &'a Proposal);

impl Operation for ProposeChecks {
    const NAME: &'static str = "setup --checks --list";
    const DESCRIPTION: &'static str = "Proposes checks from the project's files.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Proposal;

    fn run(self, scope: &Scope) -> Result<Proposal> {
        let roots = scope.start()?;
        let (path, configured) =
            (scope.project_place(&roots, CONFIG)?, scope.config(&roots)?.file.checks);
        let top = path.ancestors().nth(2).unwrap_or(roots.first_folder());
        let check = |command, paths| Check { command, paths, timeout: None };
        let mut checks: BTreeMap<String, Check> =
            commands_for(top).into_iter().map(|(name, it)| (name, check(it, Vec::new()))).collect();
        // A repository of several projects has each in a folder of its own. Those of the same kind as
        // the top are taken for parts of it.
        let folders = top
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|it| it.file_name().into_string().ok());
        let is_plain = |name: &String| {
            !name.starts_with("test")
                && name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let folders: Vec<String> = folders.filter(is_plain).collect();
        let program = |command: &str| command.split(' ').next().map(str::to_owned);
        let at_top: Vec<_> = checks.values().map(|it| program(&it.command)).collect();
        for folder in folders {
            for (name, command) in commands_for(&top.join(&folder))
                .into_iter()
                .filter(|it| !at_top.contains(&program(&it.1)))
            {
                checks.insert(
                    format!("{folder}-{name}"),
                    check(format!("cd {folder} && {command}"), vec![format!("{folder}/**")]),
                );
            }
        }
        checks.retain(|name, new| {
            configured.iter().all(|(known, it)| known != name && it.command != new.command)
        });
        Ok(Proposal { path, checks, configured: configured.into_keys().collect() })
    }
}

impl Operation for SaveChecks<'_> {
    const NAME: &'static str = "setup --checks";
    const DESCRIPTION: &'static str =
        "Writes proposed checks into the project's config, and trusts it.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, scope: &Scope) -> Result<()> {
        let Proposal { path, checks, .. } = self.0;
        if path.exists() && !scope.project_file(path.clone())?.trusted {
            return Err(Error::Refused(format!(
                "{} has more that you have not accepted; run `cairn trust` first",
                path.display()
            )));
        }
        let mut changes = Changes::default();
        for (name, Check { command, paths, .. }) in checks {
            if paths.is_empty() {
                changes.set(&["checks", name], command.as_str());
            } else {
                changes.set(&["checks", name, "command"], command.as_str());
                changes.set(&["checks", name, "paths"], paths.iter().collect::<toml_edit::Value>());
            }
        }
        changes.write(path)?;
        scope.run(SetTrust { files: &[scope.project_file(path.clone())?], is_trusted: true })
    }
}

fn commands_for(folder: &Path) -> BTreeMap<String, String> {
    let read =
        |name: &str| file::read(&folder.join(name)).ok().flatten().map(|it| format!("\n{it}"));
    let runner = |all: &[(&str, &'static str)]| {
        all.iter().find(|it| folder.join(it.0).is_file()).map(|it| it.1)
    };
    let mut commands = BTreeMap::new();
    for (file, words, name, command) in SIGNS {
        if read(file).is_some_and(|it| it.contains(words)) {
            let is_python = PYTHON_TOOLS.iter().any(|it| command.starts_with(it));
            let prefix = runner(&PYTHON_RUNNERS).filter(|_| is_python).unwrap_or_default();
            commands.entry(name.to_owned()).or_insert(format!("{prefix}{command}"));
        }
    }
    let package: Value =
        read("package.json").and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
    for script in ["test", "lint", "typecheck"] {
        if package["scripts"][script].as_str().is_some_and(|it| !it.contains("no test specified")) {
            let name = if commands.contains_key(script) {
                format!("js-{script}")
            } else {
                script.to_owned()
            };
            commands
                .insert(name, format!("{} run {script}", runner(&NODE_RUNNERS).unwrap_or("npm")));
        }
    }
    commands
}
