//! Running what an agent wrote or chose: its commands, checks, a workflow's commands and a set-up.

pub mod approval;
pub(crate) mod hosts;
mod policy;

use std::{collections::BTreeMap, path::Path};

use cairn_agents::process::{Ending, ProcessEnv, ShellLimits, ShellOutput, run_shell};
use cairn_operation::{
    CallContext, Error, Result,
    config::{Config, load_config, providers::KeySource},
};
use cairn_sandbox::Host;
use cairn_sessions::Event;

use crate::{
    sessions::watch::{cause::WriteCause, checks::CheckEdit, commands::watch_command},
    state::active_session,
    worktrees::tools::redirect_to_worktree,
};
use hosts::ask_for_blocked_hosts;
use policy::sandbox_for;

/// Linux rejects a longer argument.
const MAX_COMMAND_BYTES: usize = 120_000;
/// Nobody is there to page or to type a password.
const UNATTENDED: [(&str, &str); 4] =
    [("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0")];

pub struct Script<'a> {
    pub text: &'a str,
    pub folder: &'a Path,
    pub limits: ShellLimits,
    /// `None` if the script's changes belong to no session.
    pub cause: Option<WriteCause>,
    /// Added to the session's own variables.
    pub variables: BTreeMap<String, String>,
    pub is_outside_sandbox: bool,
    /// The hosts that the user has allowed for this script alone.
    pub hosts: Vec<Host>,
}

impl<'a> Script<'a> {
    pub fn new(
        text: &'a str,
        folder: &'a Path,
        limits: ShellLimits,
        cause: Option<WriteCause>,
    ) -> Self {
        let (variables, hosts) = Default::default();
        Self { text, folder, limits, cause, variables, is_outside_sandbox: false, hosts }
    }

    fn is_check(&self) -> bool {
        matches!(self.cause, Some(WriteCause::Check))
    }
}

pub fn check_script(script: &str) -> Result<()> {
    let is_bad =
        script.trim().is_empty() || script.contains('\0') || script.len() > MAX_COMMAND_BYTES;
    let words =
        format!("`command` must be text of at most {MAX_COMMAND_BYTES} bytes, and not empty");
    if is_bad { Err(Error::bad_call(words)) } else { Ok(()) }
}

/// Runs a script for the user, or for a calling session that has had it approved. If it fails
/// because a host was blocked, the user is asked, and it runs again. The output has no secrets, and
/// ends with what the sandbox denied. Also returns the files that a check has edited.
pub fn run_script(cx: &CallContext, mut script: Script) -> Result<(ShellOutput, Vec<CheckEdit>)> {
    loop {
        let (mut ran, edits) = run_script_once(cx, &script)?;
        let has_failed = match ran.ending {
            Ending::Exited(status) => status != 0,
            // A check's trial is cut short on purpose.
            Ending::TimedOut => !script.is_check(),
            Ending::Cancelled => false,
        };
        if has_failed && ask_for_blocked_hosts(cx, &mut script, &ran.denials)? {
            continue;
        }
        ran.output = cairn_repo::redact(&ran.output).0.into_owned();
        if script.is_check() && !has_failed {
            return Ok((ran, edits));
        }
        for denial in &ran.denials {
            let text = format!("The sandbox {denial}");
            ran.output = format!("{}\n[{text}]\n", ran.output.trim_end());
            if let Ok(active) = active_session(cx) {
                active.run.record(Event::Notice { text });
            }
        }
        return Ok((ran, edits));
    }
}

fn run_script_once(cx: &CallContext, script: &Script) -> Result<(ShellOutput, Vec<CheckEdit>)> {
    let (active, engine) = (active_session(cx).ok(), &cx.connection.engine);
    let run = active.as_ref().map(|it| &it.run);
    let config = load_config(cx, cx.roots()?)?;
    let mut variables =
        active.as_ref().map_or(engine.environment.variables.clone(), |it| it.variables());
    let model = run.map(|it| it.session()).transpose()?.unwrap_or_default().model;
    let key_files = withhold_keys(&config, &model, &mut variables);
    let guard = engine.program()?.to_owned();
    engine.environment.add_to_path(&mut variables, guard.parent());
    redirect_to_worktree(cx, script.folder, &mut variables)?;
    variables.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(script.variables.clone());
    if let Some(active) = &active {
        active.note_command_start();
    }
    let watched = script.cause.clone().and_then(|it| watch_command(cx, it));
    let attempt = || {
        let sandbox = sandbox_for(cx, script, &config, key_files, &variables)?;
        let process_env = ProcessEnv { guard, folder: script.folder.to_owned(), variables };
        let followed = run.map(|run| (run, run.begin_command(script.text)));
        let on_output = |piece: &[u8]| {
            if let Some((run, output)) = &followed {
                output.add(piece);
                run.note_activity();
            }
        };
        let is_cancelled = || cx.cancellation.check().is_err();
        run_shell(script.text, &process_env, sandbox, script.limits, &on_output, &is_cancelled)
            .map_err(|cause| Error::Io { action: "run the command", cause })
    };
    let ran = attempt();
    let edits = watched.map(|it| it.end(cx)).unwrap_or_default();
    Ok((ran?, edits))
}

/// Removes the keys that Cairn uses from `variables`, and returns the files that hold keys.
fn withhold_keys(
    config: &Config,
    model: &str,
    variables: &mut BTreeMap<String, String>,
) -> Vec<std::path::PathBuf> {
    let mut files = config.temporal_key_files();
    if let Some(name) = config.file.temporal.as_ref().and_then(|it| it.api_key_env.as_ref()) {
        variables.remove(name);
    }
    for provider in config.provider_names() {
        if config.is_in_use(provider, model) {
            for name in config.secret_variables(provider) {
                variables.remove(&name);
            }
        }
        if let KeySource::File(path) = config.key_source(provider) {
            files.push(path);
        }
    }
    files
}
