//! Removing a worktree without losing its work.

use cairn_repo::Roots;

use super::{Worktree, open_checkout};
use crate::{Error, Result, Scope, notes::some_of};

impl Scope<'_> {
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
