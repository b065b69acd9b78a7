//! Proposes checks from a project's files, and writes them into its config.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{
        checks::Check,
        file, load_config,
        project::{CONFIG, project_file, project_path},
        trust::SetTrust,
        writing::Changes,
    },
};
use cairn_toolchains::{Variables, cannot_start};
use serde::Serialize;
use serde_json::Value;

/// A file, the words that it must have (with ` && ` between several), and the name and command of the
/// check that it suggests. For each name the first match counts.
const SIGNS: [(&str, &str, &str, &str); 23] = [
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
    ("pyproject.toml", "[tool.ruff", "lint", "ruff check --no-fix"),
    ("ruff.toml", "", "lint", "ruff check --no-fix"),
    ("pyproject.toml", "[tool.mypy] && \nfiles =", "types", "mypy"),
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
/// Without `--frozen`, uv may rewrite its lock file.
const PYTHON_RUNNERS: [(&str, &str); 2] =
    [("uv.lock", "uv run --frozen "), ("poetry.lock", "poetry run ")];
const PYTHON_ENVIRONMENTS: [&str; 2] =
    if cfg!(windows) { [".venv/Scripts/", "venv/Scripts/"] } else { [".venv/bin/", "venv/bin/"] };
/// A script with one of these changes files, or never ends.
const WRITING_FLAGS: [&str; 8] = [
    "--fix",
    "--write",
    "--apply",
    "--apply-unsafe",
    "-u",
    "--update",
    "--updateSnapshot",
    "--watch",
];
const NODE_RUNNERS: [(&str, &str); 3] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];

/// Proposes checks from the project's files.
pub struct ProposeChecks;

#[derive(Serialize)]
pub struct Proposal {
    /// The project's config.
    pub path: PathBuf,
    /// Only the checks that the config does not have yet.
    pub checks: BTreeMap<String, Check>,
    pub configured: Vec<String>,
    /// What the project's files suggest and is not proposed, each with the reason.
    pub left_out: Vec<String>,
}

/// Finds the checks of one folder after another.
struct Search<'a> {
    variables: &'a Variables,
    left_out: Vec<String>,
}

/// Writes proposed checks into the project's config, and trusts it.
pub struct SaveChecks<'a>(pub &'a Proposal);

impl Operation for ProposeChecks {
    const NAME: &'static str = "setup --checks --list";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Proposal;

    fn run(self, cx: &CallContext) -> Result<Proposal> {
        let roots = cx.start()?;
        let path = project_path(cx, &roots, CONFIG)?;
        let configured = load_config(cx, &roots)?.file.checks;
        let top = path.ancestors().nth(2).unwrap_or(roots.first_folder());
        let check = |command, paths| Check { command, paths, timeout: None };
        let mut search =
            Search { variables: &cx.connection.engine.environment.variables, left_out: Vec::new() };
        let commands = search.commands_for(top).into_iter();
        let mut checks: BTreeMap<String, Check> =
            commands.map(|(name, it)| (name, check(it, Vec::new()))).collect();
        // A repository of several projects has each in a folder of its own. Those of the same kind as
        // the top are taken for parts of it.
        let entries = top.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter_map(|it| it.file_name().into_string().ok());
        let is_plain = |name: &String| {
            !name.starts_with("test")
                && name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let program = |command: &str| command.split(' ').next().map(str::to_owned);
        let at_top: Vec<_> = checks.values().map(|it| program(&it.command)).collect();
        for folder in folders.filter(is_plain) {
            for (name, command) in search.commands_for(&top.join(&folder)) {
                if !at_top.contains(&program(&command)) {
                    let command = format!("cd {folder} && {command}");
                    let paths = vec![format!("{folder}/**")];
                    checks.insert(format!("{folder}-{name}"), check(command, paths));
                }
            }
        }
        checks.retain(|name, new| {
            configured.iter().all(|(known, it)| known != name && it.command != new.command)
        });
        search.left_out.sort();
        search.left_out.dedup();
        let configured = configured.into_keys().collect();
        Ok(Proposal { path, checks, configured, left_out: search.left_out })
    }
}

impl Operation for SaveChecks<'_> {
    const NAME: &'static str = "setup --checks";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let Proposal { path, checks, .. } = self.0;
        if path.exists() && !project_file(cx, path.clone())?.trusted {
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
        cx.run(SetTrust { files: &[project_file(cx, path.clone())?], is_trusted: true })
    }
}

impl Search<'_> {
    fn commands_for(&mut self, folder: &Path) -> BTreeMap<String, String> {
        let read =
            |name: &str| file::read(&folder.join(name)).ok().flatten().map(|it| format!("\n{it}"));
        let runners = |all: &[(&str, &'static str)]| -> Vec<&str> {
            all.iter().filter(|it| folder.join(it.0).is_file()).map(|it| it.1).collect()
        };
        let mut commands = BTreeMap::new();
        for (file, words, name, command) in SIGNS {
            if !commands.contains_key(name)
                && read(file).is_some_and(|text| words.split(" && ").all(|it| text.contains(it)))
            {
                // The project's own environment counts whether or not it is active when a check runs.
                let prefixes = if PYTHON_TOOLS.iter().any(|it| command.starts_with(it)) {
                    [runners(&PYTHON_RUNNERS), PYTHON_ENVIRONMENTS.to_vec(), vec![""]].concat()
                } else {
                    vec![""]
                };
                let candidates = prefixes.iter().map(|prefix| format!("{prefix}{command}"));
                if let Some(command) = self.first_that_starts(folder, candidates) {
                    commands.insert(name.to_owned(), command);
                }
            }
        }
        let package: Value =
            read("package.json").and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        for script in ["test", "lint", "typecheck"] {
            if package["scripts"][script].as_str().is_none_or(|it| it.contains("no test specified"))
            {
                continue;
            }
            let command =
                format!("{} run {script}", runners(&NODE_RUNNERS).first().unwrap_or(&"npm"));
            if let Some(flag) = writing_flag(&package["scripts"], script) {
                self.left_out.push(format!(
                    "{command}: its script has {flag}, and a check must end without changing files"
                ));
                continue;
            }
            let name = if commands.contains_key(script) {
                format!("js-{script}")
            } else {
                script.to_owned()
            };
            if let Some(command) = self.first_that_starts(folder, [command]) {
                commands.insert(name, command);
            }
        }
        commands
    }

    fn first_that_starts(
        &mut self,
        folder: &Path,
        candidates: impl IntoIterator<Item = String>,
    ) -> Option<String> {
        let mut last_reason = None;
        for command in candidates {
            let Some(why) = cannot_start(&command, folder, self.variables) else {
                return Some(command);
            };
            last_reason = Some(format!("{command}: {why}"));
        }
        self.left_out.extend(last_reason);
        None
    }
}

/// Finds one of [`WRITING_FLAGS`] in a script of a package.json, or in a script that it runs.
fn writing_flag<'a>(scripts: &'a Value, script: &str) -> Option<&'a str> {
    let mut waiting = vec![format!("pre{script}"), script.to_owned(), format!("post{script}")];
    let mut seen = Vec::new();
    while let Some(name) = waiting.pop() {
        if seen.contains(&name) {
            continue;
        }
        let words = scripts[&name].as_str().unwrap_or_default().split_whitespace();
        if let Some(flag) = words.clone().find(|it| WRITING_FLAGS.contains(it)) {
            return Some(flag);
        }
        waiting.extend(words.map(|it| it.trim_matches(['"', '\'', ';']).to_owned()));
        seen.push(name);
    }
    None
}
