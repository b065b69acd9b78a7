//! The `manage_worktree` tool, and the user's removal of a worktree.

pub mod committing;
pub(crate) mod merging;
pub mod reply;
mod status;

use cairn_operation::{
    Audience, Authority, CallContext, Caller, Effect, Error, Operation, Result, TextReply, Tool,
    arguments::given, contexts::bind_roots, home::home_of,
};
use cairn_repo::Roots;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sessions::managing::move_session;
use crate::{
    state::lock_worktrees,
    worktrees::{
        NewWorktree, Worktree, create::create_worktree, find_worktree, project_worktrees,
        removing::remove_worktree,
    },
};
use reply::{WorktreeData, WorktreeReply};
use status::describe;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ManageWorktree {
    pub op: WorktreeOp,
    /// Its name or branch; default the one that you are in
    pub worktree: Option<String>,
    /// For create: a new branch
    pub branch: Option<String>,
    /// For create: a commit to start from, without uncommitted work
    pub base_ref: Option<String>,
    /// What to merge into: checkout, or a worktree; default what it was made from
    pub target: Option<String>,
    /// For bind and unbind: an idle session to move, in place of yourself
    pub session_id: Option<String>,
    /// For apply: merge only if it is still as in this preview
    pub preview_id: Option<String>,
    /// For preview
    #[serde(default)]
    pub include_diff: bool,
    /// For apply: leave new files that git ignores
    #[serde(default)]
    pub without_ignored: bool,
    /// For apply: merge only these files or folders
    pub only: Option<Vec<String>>,
    /// For apply with only: do not check those files first
    #[serde(default)]
    pub without_checks: bool,
    /// For abort: drop edits made since to the merged lines
    #[serde(default)]
    pub discard_edits: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeOp {
    #[default]
    List,
    Show,
    Create,
    Bind,
    Unbind,
    Preview,
    Apply,
    Status,
    Continue,
    Abort,
}

/// Removes a worktree, unless it has unmerged work.
#[derive(Serialize, Deserialize)]
pub struct RemoveWorktree {
    pub name: String,
    pub is_forced: bool,
}

impl Tool for ManageWorktree {
    const DESCRIPTION: &'static str = include_str!("../../../descriptions/manage_worktree.md");
    const AUDIENCE: Audience = Audience::FullWriters;
    const EFFECT: Effect = Effect::Destructive;
    const IS_HOSTED: bool = true;
}

impl Operation for ManageWorktree {
    const NAME: &'static str = "manage_worktree";
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = WorktreeReply;

    fn run(self, cx: &CallContext) -> Result<WorktreeReply> {
        let worktree = || find_worktree(cx, given(&self.worktree).or(given(&self.branch)));
        let status = |worktree: Worktree| -> Result<WorktreeReply> {
            Ok(TextReply::of(describe(cx, &worktree)?).map(|it| WorktreeData::Status(it.into())))
        };
        match self.op {
            WorktreeOp::List => {
                let all = project_worktrees(cx)?
                    .iter()
                    .map(|it| describe(cx, it))
                    .collect::<Result<Vec<_>>>()?;
                let text = all.iter().map(|it| it.to_string()).collect::<String>();
                let text = if text.is_empty() {
                    "Cairn has made no worktree of this project.\n".to_owned()
                } else {
                    text
                };
                Ok(TextReply::new(text, WorktreeData::List { worktrees: all }))
            }
            WorktreeOp::Show | WorktreeOp::Status => status(worktree()?),
            WorktreeOp::Create => {
                let [branch, base_ref] =
                    [&self.branch, &self.base_ref].map(|it| given(it).map(str::to_owned));
                let topic = given(&self.worktree).unwrap_or_default();
                status(create_worktree(
                    cx,
                    cx.roots()?.first_folder(),
                    topic,
                    NewWorktree { branch, base_ref, ..NewWorktree::default() },
                )?)
            }
            WorktreeOp::Bind => self.bind(cx, Some(&worktree()?)).map(TextReply::saying),
            WorktreeOp::Unbind => self.bind(cx, None).map(TextReply::saying),
            WorktreeOp::Preview => {
                let _lock = lock_worktrees(cx)?;
                self.preview(cx, worktree()?)
            }
            WorktreeOp::Apply => self.apply(cx, worktree()?),
            WorktreeOp::Continue | WorktreeOp::Abort => self.finish(cx, &worktree()?),
        }
    }
}

impl ManageWorktree {
    fn bind(&self, cx: &CallContext, worktree: Option<&Worktree>) -> Result<String> {
        match (given(&self.session_id), &cx.connection.caller) {
            (Some(id), _) => move_session(cx, id, worktree),
            (None, Caller::Client { .. }) => {
                let home = home_of(cx, cx.roots()?.first_folder())?;
                let roots = Roots::open(&[worktree.map_or(home.clone(), |it| it.place_of(&home))])?;
                cx.store()?.write(|tx| bind_roots(cx, tx, &roots))?;
                Ok(format!("Your tools now work in {}", roots.first_folder().display()))
            }
            _ => Err(Error::bad_call("give `session_id`: a session moves only while it is idle")),
        }
    }
}

impl Operation for RemoveWorktree {
    const NAME: &'static str = "worktrees remove";
    const AUTHORITY: Authority = Authority::User;
    /// Notes on what has been kept of the worktree.
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let _lock = lock_worktrees(cx)?;
        remove_worktree(cx, &find_worktree(cx, Some(&self.name))?, self.is_forced)
    }
}
