//! The worktrees that Cairn has made, and finding them.

pub mod choosing;
pub(crate) mod committing;
pub mod completion;
pub(crate) mod conflicts;
pub mod create;
pub mod history;
pub mod merge;
pub mod preview;
pub mod removing;
pub(crate) mod repositories;
pub mod scratch;
mod sides;
pub mod tools;
mod uncommitted;

use std::path::{Path, PathBuf};

use cairn_operation::{
    CallContext, Error, Result, arguments::suggestion, folders::top_of, home::home_of,
};
use cairn_repo::{Checkout, FileEdit, Roots, git_folder};
use cairn_sessions::Session;
use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use completion::Completion;
use history::Merge;

/// A worktree's record. It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    pub name: String,
    pub folder: PathBuf,
    pub branch: String,
    /// The top of the working tree that the worktree was made from, and merges into.
    pub origin: PathBuf,
    /// The worktrees that `origin` was itself made from, nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_origins: Vec<PathBuf>,
    /// The top of the user's checkout.
    pub home: PathBuf,
    /// The commit that the worktree began at.
    pub start: String,
    /// The snapshot that the worktree began with, including the user's uncommitted work. `None`
    /// means the files of `start`.
    pub base: Option<String>,
    /// The tracked files in which `base` differs from `start`, sorted.
    pub uncommitted: Option<Vec<String>>,
    /// No agent can have changed the files that the worktree began with.
    pub began_as_users: bool,
    /// The worktree is being made or removed, or that was cut off. Nothing in it is work.
    pub is_incomplete: bool,
    /// The newest commit that the worktree and its origin both had at the start.
    pub shared: Option<String>,
    pub created_at: i64,
    /// Oldest first.
    pub merges: Vec<Merge>,
    /// The last preview that the user was shown.
    pub previewed: Option<String>,
    /// Who has asked the user to merge it.
    pub requested_by: Option<String>,
    /// The overseer that has left it for the user to clean up.
    pub released_by: Option<String>,
    /// The files that had conflicts when the worktree last caught up with its origin.
    pub conflicts: Vec<String>,
    /// The last commit that a run has put on its branch.
    pub landed: Option<String>,
    /// The todos and plans that are complete once the work is in the user's checkout.
    pub completes: Vec<Completion>,
    /// The todo or plan whose work here has failed. Its `evidence` says how.
    pub failed: Option<Completion>,
    /// The worktree is at this pull request's head, and its work is to be pushed there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestBranch>,
    /// A worker has made it for an item of another machine's run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_remote_item: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequestBranch {
    pub number: u64,
    pub url: String,
    /// A remote's name, or the URL of a fork that is not among the remotes.
    pub remote: String,
    pub branch: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NewWorktree {
    pub branch: Option<String>,
    /// A revision to start from, in place of the files as they are now.
    pub base_ref: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestBranch>,
    /// The scopes whose limits the worktree counts against, besides those of the session that makes
    /// it.
    #[serde(skip)]
    pub scopes: Vec<String>,
    /// The snapshot to start with, in place of the files of `base_ref`.
    #[serde(skip)]
    pub files: Option<String>,
    #[serde(skip)]
    pub is_remote_item: bool,
}

impl Worktree {
    /// Returns the folder in the worktree that stands for `home`, a folder of the user's checkout.
    pub fn place_of(&self, home: &Path) -> PathBuf {
        let inner = home.strip_prefix(&self.home).unwrap_or(Path::new(""));
        self.folder.components().chain(inner.components()).collect()
    }

    /// Whether a session with that home can work in it.
    pub(crate) fn is_for(&self, home: &Path) -> bool {
        home.starts_with(&self.home) || self.home.starts_with(home) && top_of(home).is_none()
    }

    /// Opens the worktree only if it is whole, since missing files would be merged as deleted.
    pub fn open(&self) -> Result<Checkout> {
        let Self { name, folder, branch, home, .. } = self;
        let refuse = |why: String| Err(Error::Refused(why));
        if self.is_incomplete {
            return refuse(format!(
                "{name} is not finished, or was cut off while it was made or removed; `cairn worktrees remove {name}` clears it away"
            ));
        } else if !folder.exists() {
            return refuse(format!(
                "the folder of {name} is gone; what was committed there is on the branch {branch}"
            ));
        } else if !home.exists() {
            return refuse(format!(
                "{} is gone; if the project was moved, run this from there",
                home.display()
            ));
        } else if git_folder(folder).is_none() {
            open_checkout(home)?.repair_worktree(folder)?;
        }
        match open_checkout(folder) {
            Ok(checkout) if checkout.folder() == folder && checkout.is_checked_out() => {
                Ok(checkout)
            }
            _ => refuse(format!("{name} is damaged, so git cannot say what has changed in it")),
        }
    }

    pub fn sessions(&self, cx: &CallContext) -> Result<Vec<Session>> {
        let stored = cx.store()?.read(|tx| tx.sessions_in_worktree(&self.name))?;
        stored.iter().map(|it| Ok(serde_json::from_str(it)?)).collect()
    }

    /// All that has changed in the worktree since it was made.
    pub fn edits(&self) -> Result<Vec<FileEdit>> {
        let checkout = self.open()?;
        let changes =
            checkout.changes(&self.first_snapshot(&checkout)?, &checkout.snapshot()?.tree)?;
        Ok(checkout.edits_of(&changes)?)
    }

    /// Updates the stored paths after the user's checkout has moved.
    pub(crate) fn change_paths(&mut self, moved: impl Fn(&Path) -> PathBuf) {
        let merges = self.merges.iter_mut().flat_map(|merge| {
            [&mut merge.target].into_iter().chain(merge.completed.iter_mut().map(|it| &mut it.base))
        });
        let bases = self.completes.iter_mut().map(|it| &mut it.base);
        for path in [&mut self.home, &mut self.origin].into_iter().chain(merges).chain(bases) {
            *path = moved(path);
        }
    }

    fn save(&self, tx: &Transaction) -> Result<()> {
        Ok(tx.save_worktree(&self.name, &serde_json::to_string(self)?)?)
    }

    fn snapshot_ref_name(&self) -> String {
        format!("worktrees/{}", self.name)
    }
}

pub fn worktree_around(cx: &CallContext, folder: &Path) -> Result<Option<Worktree>> {
    if !cx.connection.engine.is_in_worktrees_folder(folder) {
        return Ok(None);
    }
    Ok(all_worktrees(cx)?.into_iter().find(|it| folder.starts_with(&it.folder)))
}

pub(crate) fn all_worktrees(cx: &CallContext) -> Result<Vec<Worktree>> {
    cx.store()?.read(|tx| tx.worktrees())?.iter().map(|it| Ok(serde_json::from_str(it)?)).collect()
}

/// Returns the worktrees of the caller's project.
pub fn project_worktrees(cx: &CallContext) -> Result<Vec<Worktree>> {
    let home = home_of(cx, cx.roots()?.first_folder())?;
    let top = top_of(&home);
    Ok(all_worktrees(cx)?.into_iter().filter(|it| Some(it.home.as_path()) == top).collect())
}

/// Finds a worktree by its name or its branch. The default is the one that the caller is in, or the
/// only one.
pub fn find_worktree(cx: &CallContext, name: Option<&str>) -> Result<Worktree> {
    let here = project_worktrees(cx)?;
    let root = cx.roots()?.first_folder();
    let found = match name {
        Some(name) => {
            let known = if cx.is_user() { all_worktrees(cx)? } else { here.clone() };
            match here.iter().chain(&known).find(|it| it.name == name || it.branch == name) {
                None => of_session_named(cx, &here, name)?,
                found => found.cloned(),
            }
        }
        None => here.iter().find(|it| root.starts_with(&it.folder) || here.len() == 1).cloned(),
    };
    let names: Vec<&str> = here.iter().map(|it| it.name.as_str()).collect();
    found.ok_or_else(|| match name {
        _ if names.is_empty() => {
            Error::Refused("Cairn has made no worktree of this project".into())
        }
        Some(name) => Error::Refused(format!(
            "there is no worktree {}",
            suggestion(name, "worktrees", &names)
        )),
        None => Error::bad_call(format!("name one of the worktrees: {}", names.join(", "))),
    })
}

/// An overseer knows a lane by its session's name. `None` unless one worktree has such a session.
fn of_session_named(cx: &CallContext, among: &[Worktree], name: &str) -> Result<Option<Worktree>> {
    let mut found = Vec::new();
    for worktree in among {
        if worktree.sessions(cx)?.iter().any(|it| it.name == name) {
            found.push(worktree);
        }
    }
    Ok(found.first().filter(|_| found.len() == 1).map(|it| (*it).clone()))
}

/// Finds a worktree by its name or its branch, among those that a session with that home can work
/// in.
pub(crate) fn worktree_for(cx: &CallContext, home: &Path, name: &str) -> Result<Worktree> {
    let all: Vec<Worktree> = all_worktrees(cx)?.into_iter().filter(|it| it.is_for(home)).collect();
    all.iter().find(|it| it.name == name || it.branch == name).cloned().ok_or_else(|| {
        let names: Vec<&str> = all.iter().map(|it| it.name.as_str()).collect();
        Error::Refused(format!("there is no worktree {}", suggestion(name, "worktrees", &names)))
    })
}

/// Returns the worktree's record as it is stored now.
pub fn reload_worktree(cx: &CallContext, worktree: &Worktree) -> Result<Worktree> {
    worktree_for(cx, &worktree.home, &worktree.name)
}

pub fn save_worktree(cx: &CallContext, worktree: &Worktree) -> Result<()> {
    cx.store()?.write_durably(|tx| worktree.save(tx))
}

pub fn open_checkout(folder: &Path) -> Result<Checkout> {
    Ok(Roots::open(&[folder])?.checkout()?)
}
