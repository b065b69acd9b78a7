//! The prompt for a task, before there is a session.

use anyhow::bail;
use cairn_host::operations::sessions::starting::ModelForRole;
use cairn_sessions::Role;
use cairn_terminal::Tone;

use super::{
    Completions, Prompter, shell_command,
    slash::{self, Slash},
    workflows_of,
};
use crate::cli::Cli;

impl Cli {
    /// Reads a task and calls `start` with it, until that succeeds. `start` is also given the
    /// settings as the user has changed them meanwhile.
    pub(crate) fn start_with_typed_task<T>(
        &self,
        role: Role,
        mut start: impl FnMut(&Cli, String) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let workflows = workflows_of(&self.connection()?);
        let mut cli = self.reopened(None, None)?;
        let mut model = cli.run(ModelForRole(role))?;
        let mut prompter =
            Prompter::open(self, || Completions::for_session(self.roots(&[]).ok(), &workflows));
        prompter.say(Tone::Plain, "What is the task?");
        loop {
            let Some(text) = prompter.read(&format!("{model} · @ names a file · /help"))? else {
                return Err(cairn_repo::Error::Cancelled.into());
            };
            let mut handle = || {
                let (named, effort) = match Slash::parse(&text, |name| {
                    workflows.iter().any(|it| it.0 == name)
                })? {
                    None if text.is_empty() => return Ok(None),
                    None => return prompter.suspend(|| start(&cli, text.clone())).map(Some),
                    Some(Slash::Quit) => return Err(cairn_repo::Error::Cancelled.into()),
                    Some(Slash::Shell(line)) => {
                        return prompter.run(shell_command(line, &cli.folder)).map(|()| None);
                    }
                    Some(Slash::Help) => {
                        prompter.show_markdown(&slash::help(&workflows));
                        return Ok(None);
                    }
                    Some(Slash::Model(named)) => (named, None),
                    Some(Slash::Effort(effort)) => (None, Some(effort)),
                    Some(_) => bail!(
                        "there is no session yet; type a task first, or go on with the last by `cairn agent --continue`"
                    ),
                };
                let changed = cli.reopened(named, effort)?;
                model = changed.run(ModelForRole(role))?;
                cli = changed;
                prompter.say(Tone::Faint, &slash::model_in_words(&model, cli.effort));
                Ok(None)
            };
            match handle() {
                Ok(Some(started)) => return Ok(started),
                Ok(None) => {}
                Err(error) if crate::failure::is_cancelled(&error) => return Err(error),
                Err(error) => prompter.say(Tone::Bad, &format!("error: {error:#}")),
            }
        }
    }
}
