use std::{collections::BTreeMap, fmt, path::Path, time::Duration};

use cairn_agents::process::{self, Allowance, Ending, Sandbox, Surroundings, run_shell};
use cairn_repo::real_path;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Authority, Effect, Error, Operation, Result, Scope,
    config::{Config, KeySource},
    operation::{Audience, Tool},
    sessions::{CheckEdit, WriteCause},
};

const USUAL_TIMEOUT: u64 = 120;
/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 120_000;
/// Nobody is there to page or to type a password.
const UNATTENDED: [(&str, &str); 4] =
    [("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"), ("GIT_TERMINAL_PROMPT", "0")];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Shell {
    command: String,
    /// In seconds, default 120
    #[schemars(range(min = 1, max = 3600))]
    timeout: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct Ran {
    output: String,
    ending: String,
    is_sandboxed: bool,
    has_succeeded: bool,
}

pub(crate) struct Script<'a> {
    pub(crate) text: &'a str,
    pub(crate) folder: &'a Path,
    pub(crate) allowance: Allowance,
    pub(crate) cause: WriteCause,
    /// Beside the session's own.
    pub(crate) variables: BTreeMap<String, String>,
}

impl Tool for Shell {
    const EFFECT: Effect = Effect::Destructive;
    const AUDIENCE: Audience = Audience::BuiltInAgent;
}

impl Operation for Shell {
    const NAME: &'static str = "shell";
    const DESCRIPTION: &'static str = include_str!("../../descriptions/shell.md");
    /// A role that may not edit gets a shell that cannot.
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Ran;

    fn run(self, scope: &Scope) -> Result<Ran> {
        check_script(&self.command)?;
        let is_sandboxed = scope.working()?.is_restricted() && Sandbox::is_available();
        scope.approve_command(&self.command, is_sandboxed)?;
        let ran = scope.run_script(&Script {
            text: &self.command,
            folder: &scope.working()?.run.folder,
            allowance: Allowance::of(Duration::from_secs(self.timeout.unwrap_or(USUAL_TIMEOUT))),
            cause: if is_sandboxed { WriteCause::SandboxedCommand } else { WriteCause::Command },
            variables: BTreeMap::new(),
        })?;
        let has_succeeded = ran.ending == Ending::Exited(0);
        Ok(Ran { output: ran.output, ending: ran.ending.to_string(), is_sandboxed, has_succeeded })
    }
}

pub(crate) fn check_script(script: &str) -> Result<()> {
    let is_bad =
        script.trim().is_empty() || script.contains('\0') || script.len() > MAX_COMMAND_BYTES;
    let words =
        format!("`command` must be text of at most {MAX_COMMAND_BYTES} bytes, and not empty");
    if is_bad { Err(Error::bad_call(words)) } else { Ok(()) }
}

impl Scope<'_> {
    /// For the user, or for the session that is calling and has had it approved. The output has no
    /// secrets.
    pub(crate) fn run_script(&self, script: &Script) -> Result<process::Ran> {
        Ok(self.run_watched(script)?.0)
    }

    /// Also gives the files that a check has edited.
    pub(crate) fn run_watched(&self, script: &Script) -> Result<(process::Ran, Vec<CheckEdit>)> {
        let (working, engine) = (self.working().ok(), &self.connection.engine);
        let (run, config) = (working.as_ref().map(|it| &it.run), self.config(self.roots()?)?);
        let mut variables =
            working.as_ref().map_or(engine.environment.variables.clone(), |it| it.variables());
        let model = run.map(|it| it.session()).transpose()?.unwrap_or_default().model;
        let hidden = withhold_keys(&config, &model, &mut variables);
        let guard = engine.program()?.to_owned();
        engine.environment.add_to_path(&mut variables, guard.parent());
        self.redirect_to_worktree(script.folder, &mut variables)?;
        variables.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
        // A project's tests may depend on it, and must pass as they do for the user.
        if !matches!(script.cause, WriteCause::Check) {
            variables.insert("NO_COLOR".into(), "1".into());
        }
        variables.extend(script.variables.clone());
        let sandbox = match script.cause {
            WriteCause::SandboxedCommand => {
                let run = &self.working()?.run;
                let (scratch, port) = (run.sessions.scratch_of(&run.id)?, engine.host()?.port);
                variables.insert("TMPDIR".into(), scratch.to_string_lossy().into_owned());
                let hidden =
                    hidden.iter().chain(&engine.data_folder).map(|it| real_path(it)).collect();
                Some(Sandbox { scratch, hidden, port })
            }
            _ => None,
        };
        let surroundings = Surroundings { guard, folder: script.folder.to_owned(), variables };
        let is_cancelled = || self.cancellation.check().is_err();
        let watched = self.watch_command(script.cause.clone());
        let ran = run_shell(
            script.text,
            &surroundings,
            sandbox.as_ref(),
            script.allowance,
            &|| run.iter().for_each(|it| it.note_activity()),
            &is_cancelled,
        );
        let edits = watched.map(|it| it.end(self)).unwrap_or_default();
        let ran = ran.map_err(|cause| Error::Io { action: "run the command", cause })?;
        Ok((process::Ran { output: cairn_repo::redact(&ran.output).0.into_owned(), ..ran }, edits))
    }
}

/// Takes out the keys that Cairn spends, and gives the files that hold any.
fn withhold_keys(
    config: &Config,
    model: &str,
    variables: &mut BTreeMap<String, String>,
) -> Vec<std::path::PathBuf> {
    let (models, mut files) = (config.chosen_names(), Vec::new());
    for provider in config.provider_names() {
        let is_spent = models
            .iter()
            .chain([&model])
            .any(|it| it.split('/').next().is_some_and(|it| it.eq_ignore_ascii_case(provider)));
        match config.key_source(provider) {
            KeySource::Variable(name) if is_spent => drop(variables.remove(&name)),
            KeySource::File(path) => files.push(path),
            _ => {}
        }
    }
    files
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let output = self.output.trim_end();
        match (self.has_succeeded, self.is_sandboxed) {
            (true, _) if output.is_empty() => writeln!(out, "[It succeeded, and printed nothing]"),
            (true, _) => writeln!(out, "{output}"),
            (false, false) => writeln!(out, "[It {}]\n{output}", self.ending),
            (false, true) => writeln!(
                out,
                "[It {}. Here, commands can write only in $TMPDIR]\n{output}",
                self.ending
            ),
        }
    }
}
