//! Builds a command's sandbox from the config and the caller's folder.

use std::path::{Path, PathBuf};

use cairn_operation::{
    CallContext, Error, Result,
    config::Config,
    folders::workspace_of,
    home::project_top,
    rules::{RuleKind, kept_rules},
};
use cairn_sandbox::{Host, Mechanism, Policy, Sandbox, Variables};
use xxhash_rust::xxh3::xxh3_64;

use super::Script;
use crate::{
    sessions::watch::cause::WriteCause,
    state::{active_session, host_of, host_sessions},
    worktrees::worktree_around,
};

/// Returns the hosts that any of the project's commands may reach.
pub(super) fn allowed_hosts(cx: &CallContext, config: &Config) -> Result<Vec<Host>> {
    let kept = kept_rules(cx, RuleKind::Host)?;
    let all = config.file.sandbox.hosts.iter().chain(&kept).filter_map(|it| it.parse().ok());
    let of_turn =
        active_session(cx).map(|it| it.host_answers().allowed.clone()).unwrap_or_default();
    Ok(all.chain(of_turn).collect())
}

/// `None` if the script runs outside the sandbox, or this system has none.
pub(super) fn sandbox_for<'a>(
    cx: &'a CallContext,
    script: &Script,
    config: &Config,
    key_files: Vec<PathBuf>,
    variables: &Variables,
) -> Result<Option<Sandbox<'a>>> {
    let Some(mechanism) =
        (!script.is_outside_sandbox).then(|| config.mechanism()).filter(Mechanism::exists)
    else {
        return Ok(None);
    };
    let engine = &cx.connection.engine;
    let active = active_session(cx).ok();
    let settings = &config.file.sandbox;
    let sessions = host_sessions(cx)?;
    let worktree = worktree_around(cx, script.folder)?;
    let workspace =
        worktree.as_ref().map_or(workspace_of(script.folder), |it| &it.folder).to_owned();
    let may_write = !matches!(script.cause, Some(WriteCause::ReadOnlyCommand));
    let paths = |typed: &[String]| -> Vec<PathBuf> {
        let home = Path::new(engine.environment.variable("HOME").unwrap_or_default());
        typed
            .iter()
            .map(|it| place_named(it, home, &workspace, worktree.as_ref().map(|it| &*it.home)))
            .collect()
    };
    let mut readable = paths(&settings.readable);
    let mut writable = paths(&settings.writable);
    let mut checkouts = Vec::new();
    let skills = active.iter().flat_map(|it| cairn_repo::locked(&it.skills).clone());
    let home =
        engine.environment.home_folder().map(|it| cairn_repo::real_path(&it)).unwrap_or_default();
    let has_files = |folder: &PathBuf| folder.read_dir().is_ok_and(|it| it.count() > 1);
    let skills =
        skills.map(|it| it.folder).filter(|it| has_files(it) && !home.starts_with(it)).collect();
    if let Some(tools) = worktree.as_ref().map(|it| it.tool_env()) {
        let failed = |cause| Error::Io { action: "prepare the worktree's tools", cause };
        writable.extend(tools.written_by_commands(variables).map_err(failed)?);
        readable.push(tools.support);
        checkouts = tools.checkouts;
    }
    if !may_write {
        readable.append(&mut writable);
    }
    let branch = match (&worktree, &active) {
        (Some(worktree), _) => Some(worktree.branch.clone()),
        (None, Some(active)) => active.own_branch(&workspace),
        (None, None) => None,
    };
    let project = project_top(cx, cx.roots()?)?;
    let caches = engine.cache_folder.clone().map_or_else(|| engine.data_file("cache"), Ok)?;
    let owner = active.as_ref().map_or("user", |it| &it.run.id);
    let engine_port = Host::Tcp { name: "localhost".into(), port: Some(host_of(engine)?.port) };
    let policy = Policy {
        program: engine.program()?.to_owned(),
        folder: script.folder.to_owned(),
        hidden: key_files
            .into_iter()
            .chain(engine.data_folder.clone())
            .chain(engine.environment.config_file.clone())
            .collect(),
        replaced: Vec::from_iter(engine.cache_folder.clone()),
        hosts: [allowed_hosts(cx, config)?, script.hosts.clone(), vec![engine_port]].concat(),
        variables: settings.variables.iter().chain(script.variables.keys()).cloned().collect(),
        temporary: sessions.scratch_of(owner)?,
        state: sessions.scratch_of("sandboxes")?,
        caches: caches
            .join(format!("sandbox/{:016x}", xxh3_64(project.as_os_str().as_encoded_bytes()))),
        workspace,
        may_write,
        branch,
        checkouts,
        skills,
        readable,
        writable,
    };
    let sandbox = engine.shared.sandboxes.prepare(&mechanism, policy, variables.clone());
    sandbox.map(Some).map_err(|cause| Error::Io { action: "set up the sandbox", cause })
}

/// Resolves a path from the config. A relative path starts at the top of the workspace, but one
/// that leads out of a worktree starts at the user's checkout.
fn place_named(typed: &str, home: &Path, workspace: &Path, checkout: Option<&Path>) -> PathBuf {
    let (base, path) = match Path::new(typed).strip_prefix("~") {
        Ok(inner) => (home, inner),
        Err(_) if typed.starts_with("..") => (checkout.unwrap_or(workspace), Path::new(typed)),
        Err(_) => (workspace, Path::new(typed)),
    };
    base.join(path).components().collect()
}
