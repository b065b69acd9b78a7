//! Committing a merge, which only the user can do.

use std::path::PathBuf;

use cairn_operation::{Authority, CallContext, Error, Operation, Result};
use cairn_repo::AsUser;
use serde::{Deserialize, Serialize};

use super::ManageWorktree;
use crate::{
    commit_message::{Drafted, draft_message, task_of},
    worktrees::{committing::plan_merge_commit, find_worktree, open_checkout, save_worktree},
};

/// Works out the commit for a merge, and changes nothing.
#[derive(Serialize, Deserialize)]
pub struct PlanMergeCommit {
    pub merge: ManageWorktree,
    /// Without one, a message is drafted.
    pub message: Option<String>,
}

/// Commits a merge as the user. It runs in their own process, which has their terminal.
#[derive(Serialize, Deserialize)]
pub struct CommitMerge {
    pub worktree: String,
    pub target: PathBuf,
    planned: String,
    pub diff: String,
    pub drafted: Drafted,
}

impl Operation for PlanMergeCommit {
    const NAME: &'static str = "worktrees plan commit";
    const AUTHORITY: Authority = Authority::User;
    type Reply = CommitMerge;

    fn run(self, cx: &CallContext) -> Result<CommitMerge> {
        let worktree = find_worktree(cx, self.merge.worktree.as_deref())?;
        let target = self.merge.target(cx, &worktree)?;
        let (target, planned) =
            plan_merge_commit(cx, &worktree, target.as_deref(), self.merge.only.as_deref())?;
        let drafted = match self.message {
            Some(message) => Drafted { message, warning: None },
            None => {
                let sessions = worktree.sessions(cx)?;
                let first = sessions.iter().min_by_key(|it| it.created_at);
                let task = task_of(cx, first, &worktree.completes)?;
                draft_message(cx, &target, &planned, first, &task)?
            }
        };
        let diff = target.patch(&planned.parent, &planned.id)?;
        Ok(CommitMerge {
            worktree: worktree.name,
            target: target.folder().to_owned(),
            planned: planned.id,
            diff,
            drafted,
        })
    }
}

impl Operation for CommitMerge {
    const NAME: &'static str = "worktrees commit";
    const AUTHORITY: Authority = Authority::User;
    /// The commit's id.
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let target = open_checkout(&self.target)?;
        let variables = &cx.connection.engine.environment.variables;
        let user = AsUser { variables, hooks: Some(target.hooks_folder()?) };
        let outcome = target.commit_planned(&self.planned, &self.drafted.message, &user);
        let mut worktree = find_worktree(cx, Some(&self.worktree))?;
        if let Some(merge) = worktree.merges.last_mut() {
            merge.is_commit_refused = outcome.is_err();
            save_worktree(cx, &worktree)?;
        }
        outcome.map_err(|error| Error::Refused(format!(
            "the change is merged, but not committed ({error}). After a fix, `cairn worktrees apply {} --commit` commits it with that fix",
            self.worktree
        )))
    }
}
