//! The `manage_worktree` tool, and the user's removal of a worktree.

mod describing;
pub(crate) mod merging;

use cairn_operation::{
    Audience, Authority, CallContext, Caller, Effect, Error, Operation, Result, Tool,
    arguments::given, contexts::bind_roots, home::home_of, worded::Worded,
};
use cairn_repo::Roots;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sessions::managing::move_session;
use crate::{
    state::lock_worktrees,
    worktrees::{
        NewWorktree, Worktree, find_worktree, making::create_worktree, project_worktrees,
        removing::remove_worktree,
    },
};
use describing::describe;

#[derive(Deserialize, JsonSchema)]
pub struct ManageWorktree {
    op: Op,
    /// Its name or branch; default the one that you are in
    worktree: Option<String>,
    /// For create: a new branch
    branch: Option<String>,
    /// For create: a commit to start from, without uncommitted work
    base_ref: Option<String>,
    /// What to merge into: checkout, or a worktree; default what it was made from
    target: Option<String>,
    /// For bind and unbind: an idle session to move, in place of yourself
    session_id: Option<String>,
    /// For apply: merge only if it is still as in this preview
    preview_id: Option<String>,
    /// For preview
    #[serde(default)]
    include_diff: bool,
    /// For apply: leave new files that git ignores
    #[serde(default)]
    without_ignored: bool,
    /// For abort: drop edits made since to the merged lines
    #[serde(default)]
    discard_edits: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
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
    type Reply = Worded;

    fn run(self, cx: &CallContext) -> Result<Worded> {
        let worktree = || find_worktree(cx, given(&self.worktree).or(given(&self.branch)));
        match self.op {
            Op::List => {
                let all = project_worktrees(cx)?
                    .iter()
                    .map(|it| describe(cx, it))
                    .collect::<Result<Vec<_>>>()?;
                let text = all.iter().map(|it| it.text.as_str()).collect::<String>();
                let text = if text.is_empty() {
                    "Cairn has made no worktree of this project.\n".to_owned()
                } else {
                    text
                };
                Ok(Worded { text, json: json!({ "worktrees": all }) })
            }
            Op::Show | Op::Status => describe(cx, &worktree()?),
            Op::Create => {
                let [branch, base_ref] =
                    [&self.branch, &self.base_ref].map(|it| given(it).map(str::to_owned));
                let topic = given(&self.worktree).unwrap_or_default();
                describe(
                    cx,
                    &create_worktree(
                        cx,
                        cx.roots()?.first_folder(),
                        topic,
                        NewWorktree { branch, base_ref, ..NewWorktree::default() },
                    )?,
                )
            }
            Op::Bind => self.bind(cx, Some(&worktree()?)).map(Worded::saying),
            Op::Unbind => self.bind(cx, None).map(Worded::saying),
            Op::Preview => {
                let _turn = lock_worktrees(cx)?;
                self.preview(cx, worktree()?)
            }
            Op::Apply => self.apply(cx, worktree()?),
            Op::Continue | Op::Abort => self.finish(cx, &worktree()?),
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
                cx.store()?.write(|it| bind_roots(cx, it, &roots))?;
                Ok(format!("Your tools now work in {}", roots.first_folder().display()))
            }
            _ => Err(Error::bad_call("give `session_id`: a session moves only while it is idle")),
        }
    }
}

impl Operation for RemoveWorktree {
    const NAME: &'static str = "worktrees remove";
    const AUTHORITY: Authority = Authority::User;
    /// What is left of it.
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let _turn = lock_worktrees(cx)?;
        remove_worktree(cx, &find_worktree(cx, Some(&self.name))?, self.is_forced)
    }
}
