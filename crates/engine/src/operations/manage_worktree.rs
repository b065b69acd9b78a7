use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use cairn_repo::{Roots, disk_use};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Authority, Caller, Effect, Error, Operation, Result, Scope, Worktree,
    arguments::given,
    notes::{ago, counted, some_of},
    operation::{Audience, Tool},
    worded::Worded,
    worktrees::NewWorktree,
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ManageWorktree {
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

#[derive(Serialize, Deserialize)]
pub struct RemoveWorktree {
    pub name: String,
    pub is_forced: bool,
}

impl Tool for ManageWorktree {
    const AUDIENCE: Audience = Audience::FullWriters;
    const EFFECT: Effect = Effect::Destructive;
    const IS_HOSTED: bool = true;
}

impl Operation for ManageWorktree {
    const NAME: &'static str = "manage_worktree";
    const DESCRIPTION: &'static str = include_str!("../../descriptions/manage_worktree.md");
    const AUTHORITY: Authority = Authority::Edit;
    type Reply = Worded;

    fn run(self, scope: &Scope) -> Result<Worded> {
        let worktree = || scope.worktree(given(&self.worktree).or(given(&self.branch)));
        match self.op {
            Op::List => {
                let all = scope
                    .worktrees()?
                    .iter()
                    .map(|it| describe(scope, it))
                    .collect::<Result<Vec<_>>>()?;
                let text = all.iter().map(|it| it.text.as_str()).collect::<String>();
                let text = if text.is_empty() {
                    "Cairn has made no worktree of this project.\n".to_owned()
                } else {
                    text
                };
                Ok(Worded { text, json: json!({ "worktrees": all }) })
            }
            Op::Show | Op::Status => describe(scope, &worktree()?),
            Op::Create => {
                let [branch, base_ref] =
                    [&self.branch, &self.base_ref].map(|it| given(it).map(str::to_owned));
                let topic = given(&self.worktree).unwrap_or_default();
                describe(
                    scope,
                    &scope.create_worktree(
                        scope.roots()?.first_folder(),
                        topic,
                        NewWorktree { branch, base_ref, ..NewWorktree::default() },
                    )?,
                )
            }
            Op::Bind => self.bind(scope, Some(&worktree()?)).map(Worded::saying),
            Op::Unbind => self.bind(scope, None).map(Worded::saying),
            Op::Preview => {
                let (_turn, mut worktree) = (scope.worktree_turn()?, worktree()?);
                let target = self.target(scope, &worktree)?;
                // A diff knows nothing of `.cairnignore`, or of which files hold secrets.
                let preview = match self.include_diff && scope.is_user() {
                    true => scope.preview_with_diff(&worktree, target.as_deref())?,
                    false => scope.preview_merge(&worktree, target.as_deref())?,
                };
                if scope.is_user() {
                    worktree.previewed = Some(preview.preview_id.clone());
                    scope.save_worktree(&worktree)?;
                }
                Worded::of(preview)
            }
            Op::Apply => self.apply(scope, worktree()?),
            Op::Continue | Op::Abort => {
                let (_turn, worktree) = (scope.worktree_turn()?, worktree()?);
                if scope
                    .unfinished_merge(&worktree)?
                    .is_some_and(|(target, _)| !is_own(scope, &worktree, &target))
                {
                    return Err(Error::Refused(format!(
                        "that merge is the user's to finish, with `cairn worktrees continue {}`",
                        worktree.name
                    )));
                } else if self.op == Op::Continue {
                    let summary = scope.continue_merge(worktree.clone())?;
                    return Ok(Worded::saying(
                        [vec![summary], scope.complete_merged(&worktree.name, true)?]
                            .concat()
                            .join("\n"),
                    ));
                }
                let changed = scope.abort_merge(worktree)?;
                Worded::of(changed)
            }
        }
    }
}

impl ManageWorktree {
    fn target(&self, scope: &Scope, worktree: &Worktree) -> Result<Option<PathBuf>> {
        Ok(match given(&self.target) {
            None => None,
            Some("checkout" | "main" | "@main") => Some(worktree.home.clone()),
            Some(name) => match scope.worktree(Some(name))? {
                other if other.home == worktree.home => Some(other.folder),
                other => {
                    return Err(Error::Refused(format!(
                        "{} is a worktree of another project",
                        other.name
                    )));
                }
            },
        })
    }

    fn bind(&self, scope: &Scope, worktree: Option<&Worktree>) -> Result<String> {
        match (given(&self.session_id), &scope.connection.caller) {
            (Some(id), _) => scope.move_session(id, worktree),
            (None, Caller::Client { .. }) => {
                let home = scope.home_of(scope.roots()?.first_folder())?;
                let roots = Roots::open(&[worktree.map_or(home.clone(), |it| it.place_of(&home))])?;
                scope.store()?.write(|it| scope.bind_roots(it, &roots))?;
                Ok(format!("Your tools now work in {}", roots.first_folder().display()))
            }
            _ => Err(Error::bad_call("give `session_id`: a session moves only while it is idle")),
        }
    }

    fn apply(&self, scope: &Scope, worktree: Worktree) -> Result<Worded> {
        let (target, name) = (self.target(scope, &worktree)?, worktree.name.clone());
        let preview = scope.preview_merge(&worktree, target.as_deref())?;
        let named = given(&self.preview_id);
        let approved = match &scope.connection.caller {
            _ if preview.files.is_empty() => {
                return Worded::of(preview);
            }
            Caller::User => named.or(worktree.previewed.as_deref()).ok_or_else(|| {
                Error::NeedsUser(format!(
                    "{preview}To merge that, run `cairn worktrees apply {name} --preview {}`",
                    preview.preview_id
                ))
            })?,
            _ if is_own(scope, &worktree, &preview.target) => named.unwrap_or(&preview.preview_id),
            Caller::Session { .. } => {
                scope.get_approval(Self::NAME, preview.request())?;
                &preview.preview_id
            }
            caller => {
                let _turn = scope.worktree_turn()?;
                scope.save_worktree(&Worktree {
                    requested_by: Some(caller.to_string()),
                    ..scope.worktree(Some(&name))?
                })?;
                let text = format!(
                    "{preview}Nothing is merged yet. Only the user can do that: ask them to run `cairn worktrees apply {name} --preview {}`\n",
                    preview.preview_id
                );
                return Ok(Worded {
                    text,
                    json: json!({ "status": "waiting_for_input", "preview": preview }),
                });
            }
        };
        scope.merge_approved(&worktree, target.as_deref(), approved)
    }
}

impl Scope<'_> {
    pub(crate) fn merge_approved(
        &self,
        worktree: &Worktree,
        target: Option<&Path>,
        preview_id: &str,
    ) -> Result<Worded> {
        let _turn = self.worktree_turn()?;
        let mut applied = self.apply_merge(self.reloaded(worktree)?, target, preview_id)?;
        let completed = self.complete_merged(&worktree.name, false)?;
        completed.iter().for_each(|it| applied.changed.summary += &format!(". {it}"));
        applied.changed.warnings.extend((!completed.is_empty()).then(|| {
            "undoing the merge reopens no todo: each completion is a change of its own, in `cairn undo --list`".to_owned()
        }));
        Worded::of(applied)
    }
}

/// Whether the caller may merge into `target` unasked: it is the user, or that is its own worktree.
fn is_own(scope: &Scope, worktree: &Worktree, target: &Path) -> bool {
    let works_there =
        || scope.working().is_ok_and(|it| !it.is_restricted() && it.run.folder.starts_with(target));
    scope.is_user() || target != worktree.home && works_there()
}

fn describe(scope: &Scope, worktree: &Worktree) -> Result<Worded> {
    let Worktree { name, folder, branch, requested_by, released_by, created_at, .. } = worktree;
    // A release waits until its session is idle, and may be called off.
    let is_in_use = scope.sessions()?.in_worktree(name)?.iter().any(|it| it.parent_id.is_none());
    let released_by = released_by.as_ref().filter(|_| !is_in_use);
    let (bytes, preview) = (disk_use(folder), scope.preview_merge(worktree, None));
    let conflicts = scope.unfinished_merge(worktree)?.map(|(_, paths)| paths).unwrap_or_default();
    let running: Vec<String> = scope
        .sessions()?
        .runs()
        .iter()
        .filter(|it| it.folder.starts_with(folder))
        .map(|it| it.id.clone())
        .collect();
    let state = match &preview {
        _ if !folder.exists() => "its folder is gone".to_owned(),
        _ if !conflicts.is_empty() => format!("its merge has conflicts in {}", some_of(&conflicts)),
        Ok(preview) if preview.files.is_empty() && !preview.left_out.is_empty() => {
            format!("work that cannot be merged, in {}", some_of(&preview.left_out))
        }
        Ok(preview) if preview.files.is_empty() => "nothing to merge".to_owned(),
        Ok(preview) => format!("{} to merge", counted(preview.files.len(), "file")),
        Err(error) => error.to_string(),
    };
    let mut text = format!(
        "{name}: {state}\n  {}\n  branch {branch}, {:.1} MB, made {}\n",
        folder.display(),
        bytes as f64 / 1e6,
        ago(*created_at)
    );
    running.iter().for_each(|id| text += &format!("  session {id} is at work in it\n"));
    if let Some(caller) = requested_by {
        let _ = writeln!(text, "  {caller} asks for it to be merged");
    }
    released_by
        .iter()
        .for_each(|id| text += &format!("  overseer {id} has left it for you to clean up\n"));
    let json = json!({
        "released_by": released_by, "name": name, "path": folder, "branch": branch, "bytes": bytes, "created_at": created_at, "state": state,
        "unmerged_files": preview.ok().map(|it| it.files.len()), "conflicts": conflicts, "running_sessions": running, "requested_by": requested_by,
    });
    Ok(Worded { text, json })
}

impl Operation for RemoveWorktree {
    const NAME: &'static str = "worktrees remove";
    const DESCRIPTION: &'static str = "Removes a worktree, unless it has unmerged work.";
    const AUTHORITY: Authority = Authority::User;
    /// What is left of it.
    type Reply = Vec<String>;

    fn run(self, scope: &Scope) -> Result<Self::Reply> {
        let _turn = scope.worktree_turn()?;
        scope.remove_worktree(&scope.worktree(Some(&self.name))?, self.is_forced)
    }
}
