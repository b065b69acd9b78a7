//! Finds the files of a project that need the user's trust.

use cairn_host::sessions::agent_files::agent_files;
use cairn_operation::{
    Authority, CallContext, Operation, Result,
    config::project::{ProjectFile, project_config, project_documents},
    knowledge::reviewers,
};
use cairn_runs::catalogue;

/// Lists the project's own config, workflows, reviewers and settings for outside agents, and
/// whether each is trusted.
pub struct FindProjectFiles;

impl Operation for FindProjectFiles {
    const NAME: &'static str = "trust --show";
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
