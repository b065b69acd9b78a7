//! Checks all that Cairn depends on, at no cost unless it is asked to try the models.

mod trial;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

use cairn_host::servers::try_server;
use cairn_models::{Failure, ListedModel, Remote};
use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    arguments::{nearest, suggestion},
    call::engine::DATABASE,
    config::{
        Config, checks_of,
        chosen::{Chosen, WindowSource},
        config_with, load_config,
        providers::{KeySource, is_variable_name},
    },
    logging::LOG_FILE,
};
use cairn_sandbox::Mechanism;
use cairn_sessions::Role;
use cairn_toolchains::cannot_start;
use serde::Serialize;

use crate::setup::agents::found_agents;
use trial::try_model;

const OLDEST_GIT: [u32; 2] = [2, 34];
/// The smallest usual window in which a session's tools leave room to work.
const LEAST_SESSION_WINDOW: usize = 16_384;

/// Checks the config, each model and agent, the project's checks, git and the folders.
pub struct Doctor {
    /// Also makes a small request to each chosen model, which costs money.
    pub is_live: bool,
}

/// Names the variables that the chosen models need for their keys.
pub struct KeyVariables;

#[derive(Serialize)]
pub struct Check {
    pub subject: String,
    pub status: Health,
    /// What was found, and for a problem how to fix it.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Note,
    Failed,
}

type Verdict = (Health, String);

impl Operation for Doctor {
    const NAME: &'static str = "doctor";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Check>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let engine = &cx.connection.engine;
        let roots = cx.start()?;
        let git = match engine.environment.find_program("git") {
            Some(path) => check_git(&path),
            None => (Health::Failed, "it is not on PATH; install it for diffs and history".into()),
        };
        let database = match cx.store() {
            Ok(_) => (Health::Ok, engine.data_file(DATABASE)?.display().to_string()),
            Err(error) => (Health::Failed, error.to_string()),
        };
        let mut checks = vec![
            ("git".to_owned(), git),
            ("database".into(), database),
            ("cache".into(), check_cache(&engine.cache_folder)),
        ];
        if let Ok(log) = engine.data_file(LOG_FILE) {
            checks.push(("log".into(), (Health::Ok, log.display().to_string())));
        }
        match load_config(cx, &roots) {
            Ok(config) => {
                checks.push(("sandbox".into(), check_sandbox(&config)));
                checks.extend(check_config(&config, cx)?);
                checks.extend(check_checks(&config, cx)?);
                checks.extend(check_servers(&config, cx, roots.first_folder()));
                checks.extend(check_search(&config).map(|it| ("web search".to_owned(), it)));
                if config.file.temporal.is_some() {
                    checks.extend(check_remote_work(cx)?);
                }
                if self.is_live {
                    cx.progress.begin("Trying the models", 0);
                    for name in config.chosen_names() {
                        checks.push((format!("live {name}"), try_model(cx, &config, name)?));
                    }
                }
            }
            Err(error) => checks.push(("config".into(), (Health::Failed, error.to_string()))),
        }
        let check = |(subject, (status, detail))| Check { subject, status, detail };
        Ok(checks.into_iter().map(check).collect())
    }
}

impl Operation for KeyVariables {
    const NAME: &'static str = "doctor keys";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let config = config_with(cx, None)?;
        let providers = config.provider_names().into_iter().filter(|it| config.is_in_use(it, ""));
        let variables = providers.flat_map(|it| config.secret_variables(it));
        // A key that was typed in place of its variable's name must not be repeated.
        Ok(variables
            .filter(|it| config.environment.variable(it).is_some() || is_variable_name(it))
            .collect())
    }
}

fn check_git(program: &Path) -> Verdict {
    let output =
        Command::new(program).arg("--version").output().map(|it| it.stdout).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let version = output.split_whitespace().nth(2).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
    let [major, minor] = OLDEST_GIT;
    match numbers.get(..2) {
        Some(found) if *found >= OLDEST_GIT[..] => {
            (Health::Ok, format!("{}, version {version}", program.display()))
        }
        Some(_) => (
            Health::Failed,
            format!("it is version {version}; undo and worktrees need {major}.{minor} or later"),
        ),
        None => (Health::Failed, format!("{} does not say its version", program.display())),
    }
}

/// Each server is started, and none of its tools is called.
fn check_servers(config: &Config, cx: &CallContext, folder: &Path) -> Vec<(String, Verdict)> {
    let mut checks = Vec::new();
    for (name, entry) in config.servers() {
        cx.progress.begin("Starting the MCP servers", 0);
        let verdict = match try_server(config, name, entry, folder, &|| {
            cx.cancellation.check().is_err()
        }) {
            Err(why) => (Health::Failed, cairn_repo::redact(&why).0.into_owned()),
            Ok(tools) => {
                let names: Vec<&str> = tools.iter().map(|it| it.name.as_str()).collect();
                match entry.allow.iter().find(|it| *it != "*" && !names.contains(&it.as_str())) {
                    Some(unknown) => (
                        Health::Failed,
                        format!(
                            "`allow` names no tool of it: {}",
                            suggestion(unknown, "tools", &names)
                        ),
                    ),
                    None => (Health::Ok, format!("its tools are {}", names.join(", "))),
                }
            }
        };
        checks.push((format!("server {name}"), verdict));
    }
    checks
}

#[cfg(feature = "temporal")]
fn check_remote_work(cx: &CallContext) -> Result<Vec<(String, Verdict)>> {
    cx.progress.begin("Asking Temporal and the git remote", 0);
    let findings = cairn_temporal::doctor::check_remote_work(cx)?.into_iter();
    let verdict = |it: cairn_temporal::doctor::Finding| match it {
        Ok(detail) => (Health::Ok, detail),
        Err(problem) => (Health::Failed, cairn_repo::redact(&problem).0.into_owned()),
    };
    Ok(findings.map(|(subject, it)| (subject.to_owned(), verdict(it))).collect())
}

#[cfg(not(feature = "temporal"))]
fn check_remote_work(_: &CallContext) -> Result<Vec<(String, Verdict)>> {
    Ok(vec![("temporal".into(), (Health::Note, cairn_runs::remote::NOT_BUILT_IN.into()))])
}

fn check_search(config: &Config) -> Option<Verdict> {
    let settings = Some(&config.file.web_search).filter(|it| it.enabled)?;
    let name = settings.model.clone().or(config.model_for(Role::Explore))?;
    Some(match config.search_model(&name) {
        Ok(_) => (Health::Ok, format!("{name} does it")),
        Err(why) => (Health::Failed, why),
    })
}

/// None of the project's checks is run, since that could take long or write.
fn check_checks(config: &Config, cx: &CallContext) -> Result<Vec<(String, Verdict)>> {
    let all = checks_of(cx, config)?;
    let folder = all.folder(cx)?;
    let verdict =
        |command: &String| match cannot_start(command, folder, &config.environment.variables) {
            Some(why) => (Health::Failed, format!("`{command}` cannot start: {why}")),
            None => (Health::Ok, command.clone()),
        };
    let checks = all.checks.iter();
    Ok(checks.map(|(name, it)| (format!("check {name}"), verdict(&it.command))).collect())
}

fn check_sandbox(config: &Config) -> Verdict {
    let mechanism = config.mechanism();
    let health = if mechanism == Mechanism::Namespaces { Health::Ok } else { Health::Note };
    (health, mechanism.describe())
}

fn check_cache(folder: &Option<PathBuf>) -> Verdict {
    let Some(folder) = folder else {
        return (Health::Note, "there is no home folder; set CAIRN_HOME".into());
    };
    match std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)) {
        Ok(_) => (Health::Ok, folder.display().to_string()),
        Err(error) => (
            Health::Failed,
            format!("cannot write in {}: {error}; set CAIRN_HOME", folder.display()),
        ),
    }
}

fn check_config(config: &Config, cx: &CallContext) -> Result<Vec<(String, Verdict)>> {
    let mut checks = Vec::new();
    let own = config.environment.config_file.iter().filter(|path| path.exists());
    let project =
        config.project.iter().filter(|project| project.trusted).map(|project| &project.path);
    for path in own.chain(project) {
        checks.push(("config".to_owned(), (Health::Ok, path.display().to_string())));
    }
    if let Some(warning) = config.warnings() {
        checks.push(("config".into(), (Health::Note, warning.message)));
    }
    if config.oracle_names().is_empty() {
        checks.push(("models".into(), (Health::Note, config.no_model().to_string())));
    }
    for roster in config.file.presets.values().chain([&config.file.models.oracle]) {
        if let Err(Error::BadCall(problem)) = config.check_roster(roster) {
            checks.push(("roster".into(), (Health::Failed, problem)));
        }
    }
    let mut listings = BTreeMap::new();
    cx.progress.begin("Asking the providers", 0);
    for name in config.environment.models.iter().chain(config.file.named_models()) {
        cx.cancellation.check()?;
        if checks.iter().any(|(subject, _)| subject == name) {
            continue;
        }
        let verdict = match config.choose(name) {
            Err(problem) => (Health::Failed, problem),
            Ok(model) => match model.remote() {
                Some(remote) => {
                    let provider = name.split('/').next().unwrap_or_default();
                    let offered =
                        listings.entry(provider).or_insert_with(|| remote.provider.offered());
                    check_model(&model, remote, offered, &config.key_source(provider))
                }
                None => {
                    let program = model.launch().map(|it| it.command[0].display().to_string());
                    (
                        Health::Ok,
                        format!("{}; its login is not checked", program.unwrap_or_default()),
                    )
                }
            },
        };
        checks.push((name.clone(), verdict));
    }
    for agent in found_agents(config) {
        let subject = format!("agent:{}", agent.name);
        if checks.iter().any(|(other, _)| *other == subject) {
            checks.extend(agent.key_warning().map(|warning| (subject, (Health::Note, warning))));
            continue;
        }
        let verdict = match (config.choose(&subject), &agent.path) {
            (Err(problem), None) => (Health::Failed, problem),
            (Err(problem), _) => (Health::Note, problem),
            (Ok(_), _) => (Health::Note, format!("it is installed; --model {subject} uses it")),
        };
        checks.push((subject, verdict));
    }
    Ok(checks)
}

fn check_model(
    model: &Chosen,
    remote: &Remote,
    offered: &std::result::Result<Vec<ListedModel>, Failure>,
    key: &KeySource,
) -> Verdict {
    let name = &remote.name;
    let offered = match offered {
        Ok(offered) => offered.as_slice(),
        Err(Failure::Key(reason)) => {
            let remedy = match key {
                KeySource::Variable(variable) => format!("put a valid one in {variable}"),
                KeySource::File(path) => format!("put a valid one in {}", path.display()),
                KeySource::Command => "check what its api_key_command prints".to_owned(),
                KeySource::None => "name its variable in the provider's api_key_env".to_owned(),
            };
            return (Health::Failed, format!("the key was refused ({reason}); {remedy}"));
        }
        Err(Failure::Unknown(_)) => return (Health::Note, "the server lists no models, so the name is not checked; if requests fail, check base_url".into()),
        Err(failure @ Failure::Unreachable { .. }) => return (Health::Failed, format!("{failure}; start the server, or correct base_url")),
        Err(failure) => return (Health::Failed, failure.to_string()),
    };
    let Some(listed) = ListedModel::find(offered, name) else {
        // llama.cpp answers to any name, and a cloud lists models where the user names a deployment.
        return match offered {
            [only] if remote.provider.is_local() => {
                (Health::Note, format!("the server calls its one model {}", only.name))
            }
            _ if remote.provider.names_deployments() => (
                Health::Note,
                "a deployment's name cannot be checked at no cost; `cairn doctor --live` tries it"
                    .into(),
            ),
            _ => {
                let names: Vec<&str> = offered.iter().map(|it| it.name.as_str()).collect();
                let guess = nearest(name, &names)
                    .map_or(String::new(), |it| format!(" (did you mean {it}?)"));
                (
                    Health::Failed,
                    format!(
                        "the provider does not offer it{guess}; `cairn setup` lists what it does"
                    ),
                )
            }
        };
    };
    let (address, window) = (remote.provider.address(), model.window);
    let offered_with = |window| format!("offered at {address}, with a window of {window} tokens");
    match (listed.context_window, model.window_source) {
        (Some(real), WindowSource::Guess)
            if real < LEAST_SESSION_WINDOW && listed.is_window_set_on_load =>
        {
            (
                Health::Note,
                format!(
                    "{}, which is too small for a session; {}",
                    offered_with(real),
                    WindowSource::Server.remedy(2 * LEAST_SESSION_WINDOW)
                ),
            )
        }
        (Some(real), WindowSource::Guess) => (Health::Ok, offered_with(real)),
        (Some(real), _) if real < window => (
            Health::Failed,
            format!("the server takes {real} tokens, not {window}; set context_window = {real}"),
        ),
        (None, WindowSource::Guess) if listed.is_window_set_on_load => {
            (Health::Ok, format!("offered at {address}; its window is read once it is loaded"))
        }
        (None, WindowSource::Guess) => {
            (Health::Note, format!("a window of {window} tokens is assumed; set context_window"))
        }
        _ => (Health::Ok, offered_with(window)),
    }
}
