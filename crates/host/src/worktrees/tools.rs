//! What a worktree needs so that commands there run its own code, and which of its ignored files
//! are work. The `toolchains` crate has the knowledge of each language.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use cairn_operation::{CallContext, Error, Result, notes::some_of};
use cairn_repo::{
    Checkout, Content, RepoPath, Rewritten, Snapshot, Step, UncommittedWork, path_from_bytes,
};
use cairn_store::{Change, ChangeState, Transaction, Write};
use cairn_toolchains::{Outputs, Variables, WorktreeEnv};

use super::{Worktree, worktree_around};

const GIT_SETTINGS: &str = "gitconfig";

impl Worktree {
    /// A folder beside the worktree, for its tools.
    pub(super) fn support(&self) -> PathBuf {
        self.folder.with_file_name(".support").join(&self.name)
    }

    /// The worktrees between this one and the user's checkout. Its Python uses their packages.
    pub(super) fn parent_worktrees(&self) -> Vec<PathBuf> {
        let all = [&self.origin].into_iter().chain(&self.earlier_origins);
        all.filter(|it| **it != self.home).cloned().collect()
    }

    pub(crate) fn tool_env(&self) -> WorktreeEnv {
        let mut checkouts = self.parent_worktrees();
        checkouts.push(self.home.clone());
        WorktreeEnv { checkouts, worktree: self.folder.clone(), support: self.support() }
    }

    /// The worktree's ignored files that are no tool's cache, and not from its set-up or a check.
    pub fn unexplained_files(&self, snapshot: &Snapshot) -> Vec<PathBuf> {
        Outputs::in_folder(&self.support()).unknown_files(&self.ignored_places(snapshot))
    }

    fn ignored_places(&self, snapshot: &Snapshot) -> Vec<PathBuf> {
        let native = |path: &RepoPath| self.folder.join(path_from_bytes(path.as_bytes()));
        let mut places: Vec<PathBuf> = snapshot.ignored.iter().map(native).collect();
        // Git also lists what is in a folder that ignores itself, as a tool's cache does.
        places.sort();
        places.dedup_by(|inner, outer| inner.starts_with(outer));
        places
    }

    pub(crate) fn note_outputs(&self, files: &[PathBuf]) -> Result<()> {
        let failed =
            |cause| Error::Io { action: "note what the worktree's tools have made", cause };
        Outputs::in_folder(&self.support()).add(files).map_err(failed)
    }

    /// An agent's `git add -A` must not put the user's untracked files on the branch, nor its
    /// `git clean` remove them. So they are ignored there, for its commands alone.
    pub(super) fn hide_from_commands(
        &self,
        untracked: &[RepoPath],
        usual: Option<PathBuf>,
    ) -> io::Result<()> {
        if untracked.is_empty() {
            return Ok(());
        }
        let mut patterns = usual.and_then(|it| fs::read(it).ok()).unwrap_or_default();
        patterns.push(b'\n');
        patterns.extend(untracked.iter().flat_map(|it| cairn_repo::ignore_pattern(it.as_bytes())));
        let list = self.support().join("untracked");
        let quoted = list.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
        fs::create_dir_all(self.support())?;
        fs::write(list, patterns)?;
        fs::write(
            self.support().join(GIT_SETTINGS),
            format!("[core]\nexcludesFile = \"{quoted}\"\n"),
        )
    }

    /// An agent must not commit the user's changes to tracked files. So while a command runs, git
    /// overlooks the files that are still as the user had them in the snapshot `now`. `None` ends
    /// that.
    pub(crate) fn hide_users_changes(&self, checkout: &Checkout, now: Option<&str>) {
        let (Some(base), Some(paths @ [_, ..])) = (&self.base, self.uncommitted.as_deref()) else {
            return;
        };
        let Ok(changed) = now.map(|now| checkout.changes(base, now)).transpose() else { return };
        let changed: Option<HashSet<RepoPath>> =
            changed.map(|all| all.into_iter().map(|it| it.path).collect());
        let paths: HashSet<RepoPath> =
            paths.iter().map(|it| RepoPath::from_bytes(it.as_bytes())).collect();
        // This fails while the agent's own git holds the index, and is done again with the next
        // command.
        let _ = checkout.set_skip_worktree(&paths, |path| {
            changed.as_ref().is_some_and(|it| !it.contains(path))
        });
    }

    /// Whether the worktree began with work of the user's that no commit has.
    pub(crate) fn has_users_work(&self) -> bool {
        let has_untracked = || self.support().join(GIT_SETTINGS).exists();
        self.uncommitted.as_ref().is_some_and(|it| !it.is_empty() || has_untracked())
    }

    /// Takes the user's uncommitted work out of what an agent's command has committed since the
    /// commit `since`. Returns a notice for the agent, if a commit has changed.
    pub(crate) fn clean_commits(&self, checkout: &Checkout, since: &str) -> Result<Option<String>> {
        let Some(base) = &self.base else { return Ok(None) };
        let work = UncommittedWork { start: &self.start, base };
        let mut words = None;
        for branch in
            BTreeSet::from_iter(checkout.branch().into_iter().chain([self.branch.clone()]))
        {
            let Rewritten { paths, left_out } = checkout.remove_user_work(&work, &branch, since)?;
            if !paths.is_empty() {
                let text = words.get_or_insert_with(String::new);
                *text += &format!(
                    "The new commits on {branch} were rewritten without the user's uncommitted work in {}. The files on disk are unchanged. ",
                    some_of(&paths)
                );
                if !left_out.is_empty() {
                    *text += &format!(
                        "The changes to {} build on that work, so they stay uncommitted too; they are merged all the same.",
                        some_of(&left_out)
                    );
                }
            }
        }
        Ok(words.map(|it| it.trim_end().to_owned()))
    }

    pub(super) fn redirect(&self, variables: &mut Variables) -> Result<()> {
        let settings = self.support().join(GIT_SETTINGS);
        if settings.exists() {
            let number: usize =
                variables.get("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0);
            variables.extend([
                ("GIT_CONFIG_COUNT".to_owned(), (number + 1).to_string()),
                (
                    format!("GIT_CONFIG_KEY_{number}"),
                    format!("includeIf.gitdir:worktrees/{}.path", self.name),
                ),
                (format!("GIT_CONFIG_VALUE_{number}"), settings.to_string_lossy().into_owned()),
            ]);
        }
        let failed =
            |cause| Error::Io { action: "point the project's tools at the worktree", cause };
        self.tool_env().apply(variables).map_err(failed)
    }
}

/// Sets the variables for a command in `folder`. Outside Cairn's worktrees, nothing changes.
pub(crate) fn redirect_to_worktree(
    cx: &CallContext,
    folder: &Path,
    variables: &mut Variables,
) -> Result<()> {
    worktree_around(cx, folder)?.map_or(Ok(()), |it| it.redirect(variables))
}

/// Returns the ignored files that someone has written in the worktree. What was written through
/// Cairn counts even where a build would put it.
pub fn ignored_work(
    cx: &CallContext,
    worktree: &Worktree,
    checkout: &Checkout,
    snapshot: &Snapshot,
) -> Result<Vec<RepoPath>> {
    if snapshot.ignored.is_empty() {
        return Ok(Vec::new());
    }
    let mut files = written_through_cairn(cx, worktree)?;
    let places = worktree.ignored_places(snapshot);
    files.extend(Outputs::in_folder(&worktree.support()).user_files(&places));
    let ignored: HashSet<PathBuf> = places.into_iter().collect();
    files.retain(|file| file.is_file() && file.ancestors().any(|it| ignored.contains(it)));
    let paths: Vec<RepoPath> = files.iter().filter_map(|it| checkout.relative(it)).collect();
    // A tracked file may lie in a folder that is ignored.
    let truly_ignored = checkout.ignored_among(&paths)?;
    Ok(paths.into_iter().filter(|it| truly_ignored.contains(it)).collect())
}

pub fn written_through_cairn(cx: &CallContext, worktree: &Worktree) -> Result<BTreeSet<PathBuf>> {
    cx.store()?.read(|tx| {
        let mut files = BTreeSet::new();
        for change in changes_in(tx, worktree)? {
            files.extend(tx.paths_changed(change.id)?);
        }
        Ok(files)
    })
}

/// Whether an edit, as against a command, has given the file this content in the worktree.
pub(super) fn was_edited_to(
    cx: &CallContext,
    worktree: &Worktree,
    checkout: &Checkout,
    path: &RepoPath,
    content: &Content,
) -> Result<bool> {
    let (store, file) = (cx.store()?, checkout.native(path));
    let is_such = |step: &Step| matches!(step, Step::Replace { path, after, .. } if *path == file && after.has_same_data(content));
    for change in store.read(|tx| changes_in(tx, worktree))? {
        if store.read(|tx| tx.paths_changed(change.id))?.contains(&file)
            && store.read(|tx| tx.steps(change.id))?.iter().any(is_such)
        {
            return Ok(true);
        }
    }
    for edit in store.read(|tx| tx.reported_edits(checkout.folder()))? {
        let Write { before: Some(before), after: Some(after), paths: Some(paths), .. } = edit
        else {
            continue;
        };
        if paths.contains(path) {
            let mut changes = checkout.changes(&before, &after)?;
            changes.retain(|it| it.path == *path);
            if checkout.contents(&changes)?.iter().any(|[_, after]| after.has_same_data(content)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn changes_in(tx: &Transaction, worktree: &Worktree) -> cairn_store::Result<Vec<Change>> {
    tx.changes(usize::MAX, |change| {
        change.state != ChangeState::Undone
            && change.details.made_at >= worktree.created_at
            && change.details.roots.iter().any(|it| it.starts_with(&worktree.folder))
    })
}

/// `None` if the file cannot be read, or is too large to merge.
pub(super) fn content_in(checkout: &Checkout, path: &RepoPath) -> Option<Content> {
    Content::file_at(&checkout.native(path)).ok()
}
