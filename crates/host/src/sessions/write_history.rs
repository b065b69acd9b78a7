//! What a session has written, as steps that can be taken back wherever they are now.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use cairn_operation::{CallContext, Error, Result, clock::KEPT_SECONDS};
use cairn_repo::{
    Content, FileChange, OnConflict, RepoPath, Rewrite, Step, merge_contents, rebase_path,
};
use cairn_sessions::Session;
use cairn_store::{StoredMerge, Write, WriteKind};

use crate::snapshots::checkout_with;

/// A session's writes, oldest first.
#[derive(Default)]
pub struct WriteHistory {
    steps: Vec<WrittenStep>,
    /// The tops of the working trees that the steps are in.
    pub(crate) folders: BTreeSet<PathBuf>,
    /// Some step covers more time than a command's: a whole turn, or everything since a crash.
    pub(crate) is_coarse: bool,
    /// Ignored files that are gone, and may have been moved to a file that undo would remove.
    pub(crate) vanished: BTreeSet<String>,
}

struct WrittenStep {
    step: Step,
    /// The top of the step's working tree.
    folder: PathBuf,
    /// The step was found by comparing snapshots, which know of no folders.
    is_observed: bool,
    is_certain: bool,
}

/// A working tree that contains a write. If a merge brought the write, `files` has what it changed.
struct WrittenTree {
    folder: PathBuf,
    files: Option<HashSet<PathBuf>>,
    /// The newest write at the time when this one arrived in the tree.
    since: i64,
}

/// Returns the history of `writes` in the wanted working trees, among those where each was made and
/// those into which it has been merged since.
pub fn history_of(
    cx: &CallContext,
    writes: &[Write],
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<WriteHistory> {
    let store = cx.store()?;
    let mut history = WriteHistory::default();
    let mut timed = Vec::new();
    let merges = store.read(|tx| tx.standing_merges())?;
    let ids: HashSet<i64> = writes.iter().map(|it| it.id).collect();
    let is_work =
        |it: &&Write| it.kind > WriteKind::Mark && it.inside.is_none_or(|it| !ids.contains(&it));
    for write in writes.iter().filter(is_work) {
        let mut places = trees_with(cx, write, &merges)?;
        places.retain(|it| it.folder.exists() && is_wanted(&it.folder));
        let Some(reader) = places.first() else { continue };
        let (steps, vanished) = match write.change {
            Some(change) => (store.read(|tx| tx.steps(change))?, Vec::new()),
            None => observed_steps(cx, write, &reader.folder)?,
        };
        let is_certain = matches!(write.kind, WriteKind::Edit | WriteKind::Own);
        for WrittenTree { folder, files, since } in &places {
            let steps = steps.iter().map(|it| moved(it, &write.folder, folder));
            for step in steps.filter(|it| files.as_ref().is_none_or(|files| is_among(it, files))) {
                let is_new = matches!(step, Step::Replace { before: Content::Absent, .. });
                let is_certain = is_certain && (vanished.is_empty() || !is_new);
                let (folder, is_observed) = (folder.clone(), write.change.is_none());
                timed.push((
                    (*since, files.is_some()),
                    WrittenStep { step, folder, is_observed, is_certain },
                ));
            }
        }
        history.is_coarse |= write.change.is_none() && write.paths.is_none();
        history.vanished.extend(vanished);
    }
    timed.sort_by_key(|it| it.0);
    history.steps.extend(timed.into_iter().map(|it| it.1));
    history.folders.extend(history.steps.iter().map(|it| it.folder.clone()));
    Ok(history)
}

/// What a child did in a worktree of its own counts as the session's only once it has been merged.
pub(crate) fn history_of_session(
    cx: &CallContext,
    session: &Session,
    writes: &[Write],
) -> Result<WriteHistory> {
    let worktrees = cx.connection.engine.worktrees_folder()?;
    history_of(cx, writes, |top| !top.starts_with(&worktrees) || session.folder.starts_with(top))
}

fn trees_with(cx: &CallContext, write: &Write, merges: &[StoredMerge]) -> Result<Vec<WrittenTree>> {
    let mut places =
        vec![WrittenTree { folder: write.folder.clone(), files: None, since: write.id }];
    for StoredMerge { change, source, target, last_write } in merges {
        if places.iter().any(|it| it.folder == *source && it.since <= *last_write) {
            let files = cx.store()?.read(|tx| tx.paths_changed(*change))?;
            match places.iter_mut().find(|it| it.folder == *target) {
                Some(WrittenTree { files: Some(known), .. }) => known.extend(files),
                Some(_) => {}
                None => places.push(WrittenTree {
                    folder: target.clone(),
                    files: Some(files.into_iter().collect()),
                    since: *last_write,
                }),
            }
        }
    }
    Ok(places)
}

/// `reader` is a working tree of the same project. Also returns the ignored paths that are gone.
fn observed_steps(
    cx: &CallContext,
    write: &Write,
    reader: &Path,
) -> Result<(Vec<Step>, Vec<String>)> {
    let before = write.before.as_deref().unwrap_or_default();
    let checkout = checkout_with(cx, reader, before)?.ok_or_else(|| {
        Error::Refused(format!(
            "the snapshots of session {} are no longer in {}; they are kept for {} days after a session ends",
            write.session,
            reader.display(),
            KEPT_SECONDS / (24 * 3600)
        ))
    })?;
    let after = match &write.after {
        Some(after) => checkout.as_snapshot(after)?,
        None if reader == write.folder => checkout.snapshot()?.tree,
        None => return Ok(Default::default()),
    };
    let mut changes = checkout.changes(&checkout.as_snapshot(before)?, &after)?;
    let only: Option<HashSet<&RepoPath>> = write.paths.as_ref().map(|it| it.iter().collect());
    let was_unseen = |it: &FileChange| {
        write.unseen.iter().any(|unseen| Path::new(it.path.as_str()).starts_with(unseen))
    };
    changes.retain(|it| {
        only.as_ref().map_or(!it.is_addition() || !was_unseen(it), |only| only.contains(&it.path))
    });
    let is_gone =
        |it: &&String| reader.join(it).symlink_metadata().is_err() && reader == write.folder;
    let mut vanished = Vec::new();
    if changes.iter().any(FileChange::is_addition) {
        vanished.extend(write.unseen.iter().filter(is_gone).cloned());
    }
    let step = |(change, [before, after]): (&FileChange, [Content; 2])| Step::Replace {
        path: rebase_path(&checkout.native(&change.path), checkout.folder(), &write.folder),
        before,
        after,
    };
    Ok((changes.iter().zip(checkout.contents(&changes)?).map(step).collect(), vanished))
}

impl WriteHistory {
    /// Takes back what is certainly the session's, and the rest in the files that are `is_chosen`.
    /// A file that was not chosen stays whole if the two are on the same lines.
    pub fn take_back(&self, is_chosen: impl Fn(&str) -> bool) -> Result<(Rewrite, Vec<String>)> {
        let mut rewrite = Rewrite::default();
        let mut spared = BTreeSet::new();
        for WrittenStep { step, folder, is_observed, is_certain } in self.steps.iter().rev() {
            if !is_certain && !is_chosen(&self.name_of(step.path())) {
                spared.insert(step.path());
                continue;
            }
            rewrite.take_back(step)?;
            if *is_observed && matches!(step, Step::Replace { before: Content::Absent, .. }) {
                rewrite.drop_empty_folders(folder, step.path());
            }
        }
        spared.retain(|it| rewrite.clashes().contains(*it));
        for path in &spared {
            rewrite.leave(path);
        }
        Ok((rewrite, self.names_of(spared)))
    }

    /// Each file's content before the first of the steps and after the last, by its name. Of several
    /// working trees, only the first that was written counts, since merges repeat its steps.
    pub(crate) fn net_changes(&self) -> Result<BTreeMap<String, [Content; 2]>> {
        let mut files = BTreeMap::<String, [Content; 2]>::new();
        let first = self.steps.first().map(|it| &it.folder);
        let steps: Vec<&Step> =
            self.steps.iter().filter(|it| Some(&it.folder) == first).map(|it| &it.step).collect();
        for (at, step) in steps.iter().enumerate() {
            let mut note = |path: &Path, before: &Content, mut after: Content| {
                // A step with no mode leaves the file's as it is.
                if let (Content::File { mode: mode @ None, .. }, Content::File { mode: old, .. }) =
                    (&mut after, before)
                {
                    *mode = *old;
                }
                let known =
                    files.entry(self.name_of(path)).or_insert([before.clone(), Content::Absent]);
                // What someone else wrote between two steps is on both sides, and so in no diff.
                if known[1] != Content::Absent && !known[1].has_same_data(before) {
                    known[0] =
                        merge_contents(&known[1], &known[0], before, OnConflict::KeepOurs).content;
                }
                known[1] = after;
            };
            match step {
                Step::Replace { path, before, after } => note(path, before, after.clone()),
                Step::Move { from, to, .. } => {
                    let content = content_before(&steps[at + 1..], to)?;
                    note(from, &content, Content::Absent);
                    note(to, &Content::Absent, content);
                }
            }
        }
        files.retain(|_, [before, after]| {
            !before.has_same_data(after) || before.is_executable() != after.is_executable()
        });
        Ok(files)
    }

    /// The files whose changes may be someone else's.
    pub fn uncertain(&self) -> Result<Vec<String>> {
        if self.steps.iter().all(|it| it.is_certain) {
            return Ok(Vec::new());
        }
        let all = self.take_back(|_| true)?.0;
        let own = self.take_back(|_| false)?.0;
        let matters =
            |path: &&Path| all.clashes().contains(*path) || all.outcome(path) != own.outcome(path);
        Ok(self.names_of(
            self.steps.iter().filter(|it| !it.is_certain).map(|it| it.step.path()).filter(matters),
        ))
    }

    /// The files in which later work is on the same lines as what `rewrite` takes back.
    pub fn clashes_in(&self, rewrite: &Rewrite) -> Vec<String> {
        self.names_of(rewrite.clashes().iter().map(PathBuf::as_path))
    }

    pub(crate) fn all_names(&self) -> Vec<String> {
        self.names_of(self.steps.iter().map(|it| it.step.path()))
    }

    /// Names each path from the top of its working tree, without repeats.
    pub fn names_of<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> Vec<String> {
        BTreeSet::from_iter(paths.into_iter().map(|it| self.name_of(it))).into_iter().collect()
    }

    pub(crate) fn name_of(&self, path: &Path) -> String {
        let inner = self.folders.iter().find_map(|it| path.strip_prefix(it).ok()).unwrap_or(path);
        let parts: Vec<&[u8]> = inner.iter().map(|it| it.as_encoded_bytes()).collect();
        RepoPath::from_bytes(&parts.join(&b'/')).to_string()
    }
}

fn moved(step: &Step, old: &Path, new: &Path) -> Step {
    let mut step = step.clone();
    match &mut step {
        Step::Replace { path, .. } => *path = rebase_path(path, old, new),
        Step::Move { from, to, .. } => {
            (*from, *to) = (rebase_path(from, old, new), rebase_path(to, old, new))
        }
    }
    step
}

/// A merge has the files of a folder that was moved, and no step for the move itself.
fn is_among(step: &Step, files: &HashSet<PathBuf>) -> bool {
    match step {
        Step::Replace { path, .. } => files.contains(path),
        Step::Move { from, to, .. } => {
            files.iter().any(|it| it.starts_with(from) || it.starts_with(to))
        }
    }
}

/// A move stores no content, so that is read from the next step that has it, or else from the disk.
fn content_before<'a>(later: &[&'a Step], mut path: &'a Path) -> Result<Content> {
    for step in later {
        match step {
            Step::Replace { path: written, before, .. } if written == path => {
                return Ok(before.clone());
            }
            Step::Move { from, to, .. } if from == path => path = to,
            _ => {}
        }
    }
    Ok(Content::file_at(path)?)
}
