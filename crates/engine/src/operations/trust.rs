//! Accepting a project's own config, workflows and reviewers.

use std::path::Path;

use crate::{
    Authority, CallContext, Operation, Result,
    config::{
        agent_files::agent_files,
        file,
        project::{CONFIG, ProjectFile, project_config, project_documents},
    },
    knowledge::reviewers,
    workflows::catalogue,
};

pub struct FindProjectFiles;

pub struct SetTrust<'a> {
    /// As they were shown to the user, so that a change since then is not accepted with them.
    pub files: &'a [ProjectFile],
    pub is_trusted: bool,
}

impl Operation for FindProjectFiles {
    const NAME: &'static str = "trust --show";
    const DESCRIPTION: &'static str = "Gives the project's own config, workflows, reviewers and settings for outside agents, and whether each is trusted.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<ProjectFile>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let roots = cx.start()?;
        let mut of_agents = Vec::new();
        for profile in cairn_agents::profiles().values() {
            of_agents.extend(agent_files(cx, &roots, profile)?);
        }
        Ok(project_config(cx, &roots)?
            .into_iter()
            .chain(project_documents(cx, &roots, catalogue::FOLDER)?)
            .chain(project_documents(cx, &roots, reviewers::FOLDER)?)
            .chain(of_agents)
            .collect())
    }
}

impl Operation for SetTrust<'_> {
    const NAME: &'static str = "trust";
    const DESCRIPTION: &'static str = "Accepts those files as they are now, or takes that back.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let Self { files, is_trusted } = self;
        for config in files
            .iter()
            .filter(|it| is_trusted && it.path.ends_with(Path::new(".cairn").join(CONFIG)))
        {
            file::read(&config.path)?;
            file::parse(&config.path, &config.text)?;
        }
        Ok(cx.store()?.write(|it| {
            files.iter().try_for_each(|file| {
                it.set_trusted_hash(&file.path, is_trusted.then(|| file.hash()).as_deref())
            })
        })?)
    }
}
