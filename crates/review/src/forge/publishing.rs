//! Commits and pushes what the user has approved, and opens its pull request. These operations are
//! not served, so only the user's own command can run them, and it has their terminal.

use cairn_host::worktrees::{Worktree, find_worktree, open_checkout, removing::discard_worktree};
use cairn_operation::{Authority, CallContext, Error, Operation, Result, logging::log_failure};
use cairn_repo::{AsUser, Checkout, truncate};
use serde::Serialize;

use super::{
    gh::{Gh, MAX_BODY_BYTES, fitted},
    preparing::{Destination, Proposal},
};
use crate::work::completing::complete_item;

const MAX_TITLE_BYTES: usize = 256;

pub struct Publish<'a> {
    pub proposal: &'a Proposal,
    pub is_draft: bool,
}

/// Removes what was prepared for a proposal.
#[derive(Clone)]
pub struct DropProposal(String);

#[derive(Serialize)]
pub struct Published {
    pub url: String,
    pub branch: String,
    pub commit: String,
    /// A line for each todo that is now complete.
    pub completed: Vec<String>,
}

impl DropProposal {
    pub fn of(proposal: &Proposal) -> Self {
        Self(proposal.scratch.clone())
    }
}

impl Operation for DropProposal {
    const NAME: &'static str = "pr drop";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let scratch = find_worktree(cx, Some(&self.0))?;
        // Its branch is Cairn's own, wherever the commit has moved it.
        let landed =
            open_checkout(&scratch.home)?.resolve(&format!("refs/heads/{}", scratch.branch)).ok();
        discard_worktree(cx, &Worktree { landed, ..scratch }).map(drop)
    }
}

impl Operation for Publish<'_> {
    const NAME: &'static str = "pr publish";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Published;

    fn run(self, cx: &CallContext) -> Result<Published> {
        let Proposal { destination, home, record, completes, .. } = self.proposal;
        let home = &open_checkout(home)?;
        let commit = self.push(cx, home)?;
        if let Some((name, id)) = record {
            home.keep_in_repository(name, id)?;
        }
        let url = destination.url.clone().map_or_else(|| self.open(cx, home), Ok)?;
        let mut completed = Vec::new();
        if let Some(name) = completes {
            let worktree = find_worktree(cx, Some(name))?;
            for completion in &worktree.completes {
                completed.push(format!(
                    "{} is {}",
                    completion.item.id,
                    complete_item(cx, completion, None)?
                ));
            }
            log_failure("remove a pushed worktree", discard_worktree(cx, &worktree));
        }
        Ok(Published { url, branch: destination.branch.clone(), commit, completed })
    }
}

impl Publish<'_> {
    /// Returns the commit.
    fn push(&self, cx: &CallContext, home: &Checkout) -> Result<String> {
        let Proposal {
            destination: Destination { remote, branch, .. },
            title,
            summary,
            scratch,
            planned,
            ..
        } = self.proposal;
        let variables = &cx.connection.engine.environment.variables;
        // A hook runs the branch's own scripts, which in a stranger's fork the user has not seen.
        let is_own_remote = home.remotes(variables)?.iter().any(|it| it.name == *remote);
        let user =
            AsUser { variables, hooks: is_own_remote.then(|| home.hooks_folder()).transpose()? };
        let scratch = open_checkout(&find_worktree(cx, Some(scratch))?.folder)?;
        scratch.move_branch(&format!("{planned}^"))?;
        let commit = scratch.commit_planned(planned, &format!("{title}\n\n{summary}"), &user)?;
        scratch.push(remote, branch, &user)?;
        Ok(commit)
    }

    fn open(&self, cx: &CallContext, checkout: &Checkout) -> Result<String> {
        let Proposal {
            destination: Destination { branch, base, fork, .. },
            title,
            description,
            ..
        } = self.proposal;
        let head = fork.as_ref().map_or(branch.clone(), |it| format!("{}:{branch}", it.0));
        let title = truncate(title, MAX_TITLE_BYTES);
        let mut arguments = vec![
            "pr",
            "create",
            "--base",
            base,
            "--head",
            &head,
            "--title",
            title,
            "--body-file",
            "-",
        ];
        arguments.extend(fork.iter().flat_map(|it| ["--repo", &it.1]));
        arguments.extend(self.is_draft.then_some("--draft"));
        let printed = Gh { cx, checkout }.text(&arguments, &fitted(description, MAX_BODY_BYTES)).map_err(|error| {
            Error::Refused(format!("{branch} is pushed, but has no pull request ({error}); `gh pr create --head {head}` opens one"))
        })?;
        Ok(printed.lines().last().unwrap_or_default().trim().to_owned())
    }
}
