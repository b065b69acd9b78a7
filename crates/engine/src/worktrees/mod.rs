//! The worktrees that Cairn has made: making, finding and removing them.

mod merge;
mod preview;
pub(crate) mod repositories;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use cairn_agents::process::{Ending, Surroundings, run_shell};
use cairn_repo::{Checkout, Roots};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Scope,
    arguments::suggestion,
    engine::{now, random_id},
    notes::some_of,
    operations::work::Completion,
};
use merge::Merge;

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_NAME_WORDS: usize = 4;
const MAX_WORD_BYTES: usize = 12;

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Worktree {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) branch: String,
    /// The top of the working tree that it was made from, and merges into.
    pub(crate) origin: PathBuf,
    /// The top of the user's checkout.
    pub(crate) home: PathBuf,
    /// The commit that it began at.
    pub(crate) start: String,
    /// The newest commit that it and its origin both had then.
    pub(crate) shared: Option<String>,
    pub(crate) created_at: i64,
    /// Oldest first.
    pub(crate) merges: Vec<Merge>,
    /// The last preview that the user was shown.
    pub(crate) previewed: Option<String>,
    /// Who has asked the user to merge it.
    pub(crate) requested_by: Option<String>,
    /// The overseer that has left it for the user to clean up.
    pub(crate) released_by: Option<String>,
    /// Its files that had conflicts when it last caught up with its origin.
    pub(crate) conflicts: Vec<String>,
    /// The last commit that a run has put on its branch.
    pub(crate) landed: Option<String>,
    /// What is complete once its work is in the user's checkout.
    pub(crate) completes: Vec<Completion>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NewWorktree {
    pub branch: Option<String>,
    /// In place of the files as they are now.
    pub base_ref: Option<String>,
    /// Against whose limits it counts, beside those of the session that makes it.
    #[serde(skip)]
    pub(crate) scopes: Vec<String>,
}

impl Worktree {
    /// The place in it that stands for `home`, a folder of the user's checkout.
    pub(crate) fn place_of(&self, home: &Path) -> PathBuf {
        let inner = home.strip_prefix(&self.home).unwrap_or(Path::new(""));
        self.folder.components().chain(inner.components()).collect()
    }

    /// Whether a session with that home can work in it.
    pub(crate) fn is_for(&self, home: &Path) -> bool {
        home.starts_with(&self.home)
            || self.home.starts_with(home) && repositories::top_of(home).is_none()
    }

    fn kept_name(&self) -> String {
        format!("worktrees/{}", self.name)
    }
}

impl Scope<'_> {
    /// The same place in the user's checkout, if `folder` is in a worktree of Cairn's.
    pub(crate) fn home_of(&self, folder: &Path) -> Result<PathBuf> {
        let Some(worktree) = self.worktree_around(folder)? else { return Ok(folder.to_owned()) };
        let inner = folder.strip_prefix(&worktree.folder).unwrap_or(Path::new(""));
        Ok(worktree.home.components().chain(inner.components()).collect())
    }

    pub(crate) fn worktree_around(&self, folder: &Path) -> Result<Option<Worktree>> {
        if !self.connection.engine.worktrees_folder().is_ok_and(|all| folder.starts_with(all)) {
            return Ok(None);
        }
        Ok(self.all_worktrees()?.into_iter().find(|it| folder.starts_with(&it.folder)))
    }

    pub(crate) fn all_worktrees(&self) -> Result<Vec<Worktree>> {
        self.store()?
            .read(|it| it.worktrees())?
            .iter()
            .map(|it| Ok(serde_json::from_str(it)?))
            .collect()
    }

    /// Those of the caller's project.
    pub(crate) fn worktrees(&self) -> Result<Vec<Worktree>> {
        let home = self.home_of(self.roots()?.first_folder())?;
        let top = repositories::top_of(&home);
        Ok(self.all_worktrees()?.into_iter().filter(|it| Some(it.home.as_path()) == top).collect())
    }

    /// By its name or its branch. With neither, the one that the caller is in, or the only one.
    pub(crate) fn worktree(&self, name: Option<&str>) -> Result<Worktree> {
        let (here, root) = (self.worktrees()?, self.roots()?.first_folder());
        let found = match name {
            Some(name) => {
                let known = if self.is_user() { self.all_worktrees()? } else { here.clone() };
                here.iter().chain(&known).find(|it| it.name == name || it.branch == name).cloned()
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

    /// By its name or its branch, among those that a session with that home can work in.
    pub(crate) fn worktree_for(&self, home: &Path, name: &str) -> Result<Worktree> {
        let all: Vec<Worktree> =
            self.all_worktrees()?.into_iter().filter(|it| it.is_for(home)).collect();
        all.iter().find(|it| it.name == name || it.branch == name).cloned().ok_or_else(|| {
            let names: Vec<&str> = all.iter().map(|it| it.name.as_str()).collect();
            Error::Refused(format!(
                "there is no worktree {}",
                suggestion(name, "worktrees", &names)
            ))
        })
    }

    /// As it is stored now.
    pub(crate) fn reloaded(&self, worktree: &Worktree) -> Result<Worktree> {
        self.worktree_for(&worktree.home, &worktree.name)
    }

    /// Of the working tree around `from`. It is named after `topic`. If it cannot be made ready,
    /// nothing of it is left.
    pub(crate) fn create_worktree(
        &self,
        from: &Path,
        topic: &str,
        wanted: NewWorktree,
    ) -> Result<Worktree> {
        let name = format!("{}-{}", slug(wanted.branch.as_deref().unwrap_or(topic)), random_id(2)?);
        self.create_named_worktree(from, name, wanted)
    }

    pub(crate) fn create_named_worktree(
        &self,
        from: &Path,
        name: String,
        wanted: NewWorktree,
    ) -> Result<Worktree> {
        let own = self.own_session()?.map(|it| it.scopes).unwrap_or_default();
        let scopes = [own, wanted.scopes.clone()].concat();
        self.sessions()?.count_worktree(&scopes, || self.make_worktree(from, name, wanted))
    }

    fn make_worktree(&self, from: &Path, name: String, wanted: NewWorktree) -> Result<Worktree> {
        let roots = Roots::open(&[from])?;
        let checkout = roots.clone().with_cancellation(self.cancellation).checkout()?;
        let setup = self.config(&roots)?.file.worktrees.setup;
        let start = match &wanted.base_ref {
            Some(revision) => checkout.resolve(revision)?,
            None => checkout.commit_of(&checkout.snapshot()?.tree)?,
        };
        let worktree = Worktree {
            folder: self.connection.engine.worktrees_folder()?.join(&name),
            branch: wanted.branch.unwrap_or(format!("cairn/{name}")),
            origin: checkout.folder().to_owned(),
            home: self.home_of(checkout.folder())?,
            shared: checkout.common_ancestor("HEAD", &start),
            created_at: now(),
            name,
            start,
            ..Worktree::default()
        };
        if checkout.resolve(&format!("refs/heads/{}", worktree.branch)).is_ok() {
            return Err(Error::Refused(format!(
                "there is a branch {} already; choose a new name, and give that one as the base",
                worktree.branch
            )));
        }
        // Recorded first, so that a crash leaves nothing that `cairn worktrees` does not list.
        self.save_worktree(&worktree)?;
        let prepared = self.prepare_worktree(&checkout, &worktree, from, setup.as_deref());
        prepared.inspect_err(|_| drop(self.discard_worktree(&worktree))).map(|()| worktree)
    }

    /// Gives what the user should know of what is left.
    pub(crate) fn remove_worktree(
        &self,
        worktree: &Worktree,
        is_forced: bool,
    ) -> Result<Vec<String>> {
        let Worktree { name, folder, branch, .. } = worktree;
        if let Some(run) = self.sessions()?.runs().iter().find(|run| run.folder.starts_with(folder))
        {
            return Err(cairn_sessions::Error::Busy(run.id.clone()).into());
        }
        let mut notes = Vec::new();
        if folder.exists() && !is_forced {
            let force = "--force removes it all the same";
            let preview = self.preview_merge(worktree, None);
            let unmerged = preview
                .map_err(|error| {
                    Error::Refused(format!(
                        "cannot tell whether {name} has unmerged work ({error}); {force}"
                    ))
                })?
                .unmerged();
            if !unmerged.is_empty() {
                let paths = some_of(&unmerged);
                return Err(Error::Refused(format!(
                    "{name} has work that is not merged: {paths}; `cairn worktrees preview {name}` shows it, and {force}"
                )));
            }
        }
        match folder.exists().then(|| keep_last_state(worktree)) {
            Some(Err(error)) if is_forced => {
                notes.push(format!("none of it could be kept: {error}"))
            }
            kept => notes.extend(kept.transpose()?.flatten()),
        }
        notes.extend(
            self.discard_worktree(worktree)?
                .then(|| format!("the branch {branch} stays, since it has commits of its own")),
        );
        Ok(notes)
    }

    pub(crate) fn save_worktree(&self, worktree: &Worktree) -> Result<()> {
        let details = serde_json::to_string(worktree)?;
        Ok(self.store()?.write_durably(|it| it.save_worktree(&worktree.name, &details))?)
    }

    fn prepare_worktree(
        &self,
        checkout: &Checkout,
        worktree: &Worktree,
        from: &Path,
        setup: Option<&str>,
    ) -> Result<()> {
        let Worktree { folder, branch, start, .. } = worktree;
        checkout.keep(&format!("{}/start", worktree.kept_name()), start)?;
        checkout.add_worktree(folder, branch, start)?;
        checkout.copy_included(folder)?;
        // Git knows of no empty folder.
        let place = worktree.place_of(&self.home_of(from)?);
        std::fs::create_dir_all(&place)
            .map_err(|cause| Error::Io { action: "make the session's folder", cause })?;
        let own = Roots::open(&[from])?;
        self.in_workspace(&Roots::open(&[place])?, |workspace| {
            workspace.share_index_of(&own);
            Ok(())
        })?;
        let Some(script) = setup else { return Ok(()) };
        let engine = &self.connection.engine;
        let mut variables = engine.environment.variables.clone();
        variables.insert("CAIRN_CHECKOUT".into(), worktree.home.to_string_lossy().into_owned());
        let surroundings =
            Surroundings { guard: engine.program()?.to_owned(), folder: folder.clone(), variables };
        let ran = run_shell(script, &surroundings, None, SETUP_TIMEOUT, &|| {}, &|| {
            self.cancellation.check().is_err()
        });
        let ran =
            ran.map_err(|cause| Error::Io { action: "run the worktree's set-up command", cause })?;
        self.cancellation.check()?;
        match ran.ending {
            Ending::Exited(0) => Ok(()),
            ending => Err(Error::Refused(format!(
                "the worktree's set-up command `{script}` {ending}:\n{}",
                cairn_repo::redact(ran.output.trim_end()).0
            ))),
        }
    }

    /// Says whether its branch stays.
    pub(crate) fn discard_worktree(&self, worktree: &Worktree) -> Result<bool> {
        let Worktree { folder, branch, start, .. } = worktree;
        if let Ok(roots) = Roots::open(&[folder]) {
            self.in_workspace(&roots, |workspace| {
                workspace.forget_index();
                Ok(())
            })?;
        }
        let has_branch = match open_checkout(&worktree.home) {
            Ok(home) => home
                .remove_worktree(folder, branch, worktree.landed.as_ref().unwrap_or(start))
                .and_then(|it| home.release(&worktree.kept_name()).map(|()| it))?,
            // Its repository is gone.
            Err(_) if folder.exists() => std::fs::remove_dir_all(folder)
                .map(|()| false)
                .map_err(|cause| Error::Io { action: "remove the worktree", cause })?,
            Err(_) => false,
        };
        self.store()?.write(|it| it.delete_worktree(&worktree.name))?;
        Ok(has_branch)
    }
}

/// Even merged work may be only here, if the user has since cleaned or reset their checkout.
fn keep_last_state(worktree: &Worktree) -> Result<Option<String>> {
    let (checkout, name) = (open_checkout(&worktree.folder)?, format!("removed/{}", worktree.name));
    let snapshot = checkout.snapshot()?;
    if snapshot.left_out.is_empty() && checkout.changes(&worktree.start, &snapshot.tree)?.is_empty()
    {
        return Ok(None);
    }
    checkout.keep(&name, &snapshot.tree)?;
    let lost = (!snapshot.left_out.is_empty())
        .then(|| format!(", without {}", some_of(&snapshot.left_out)));
    Ok(Some(format!("its last state is kept as refs/cairn/{name}{}", lost.unwrap_or_default())))
}

fn open_checkout(folder: &Path) -> Result<Checkout> {
    Ok(Roots::open(&[folder])?.checkout()?)
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words: Vec<&str> =
        words.take(MAX_NAME_WORDS).map(|it| cairn_repo::truncate(it, MAX_WORD_BYTES)).collect();
    if words.is_empty() { "work".to_owned() } else { words.join("-").to_lowercase() }
}
