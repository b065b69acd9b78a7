//! The three snapshots that a worktree's merge is made from.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use cairn_operation::{CallContext, Result};
use cairn_repo::{
    Checkout, Content, FileChange, OnConflict, RepoPath, merge_contents, rebase_path,
};

use super::{
    Worktree,
    conflicts::version_of,
    history::{Merge, standing_merges},
    tools::{content_in, ignored_work},
    uncommitted::{Restored, with_users_work},
};

/// More ignored files than this are most likely a tool's output, and are only named.
const MAX_IGNORED_FILES: usize = 1000;
const MAX_IGNORED_BYTES: u64 = 256 << 20;

pub(super) struct Sides {
    /// What both had when the worktree began, or was last merged.
    pub(super) base: String,
    /// The target's files.
    pub(super) ours: String,
    /// The worktree's work.
    pub(super) theirs: String,
    /// The worktree's files, of which `theirs` leaves out what is not work.
    pub(super) on_disk: String,
    /// The newest commit that both sides have.
    pub(super) shared: Option<String>,
    /// New files in `theirs` that git ignores.
    pub(super) ignored: Vec<RepoPath>,
    /// Other ignored files, which cannot be brought over.
    pub(super) ignored_left_out: Vec<RepoPath>,
    /// What no snapshot can hold.
    pub(super) left_out: Vec<RepoPath>,
    /// The files in which a command has dropped the user's uncommitted work, which `theirs` keeps.
    pub(super) reset: Vec<RepoPath>,
    /// The target's tracked files that its sparse checkout keeps off the disk.
    pub(super) outside_cone: HashSet<RepoPath>,
}

pub(super) fn merge_sides(
    cx: &CallContext,
    worktree: &Worktree,
    source: &Checkout,
    target: &Checkout,
) -> Result<Sides> {
    let work = source.snapshot()?;
    let now = target.snapshot()?;
    let mut merges = standing_merges(cx, worktree)?;
    merges.retain(|it| it.target == target.folder() && it.conflicts.is_empty());
    let first = worktree.first_snapshot(source)?;
    let last = merges.last().map_or(Ok(first.clone()), |it| source.as_snapshot(&it.tree))?;

    // A file that git no longer shows has not been deleted.
    let (removed, others): (Vec<_>, Vec<_>) =
        source.changes(&last, &work.tree)?.into_iter().partition(FileChange::is_removal);
    let (unreadable, mut hidden): (Vec<_>, Vec<_>) = removed
        .into_iter()
        .partition(|it| work.left_out.contains(&it.path) || work.outside_cone.contains(&it.path));
    hidden.retain(|it| content_in(source, &it.path) != Some(Content::Absent));
    let hidden: Vec<RepoPath> = hidden.into_iter().map(|it| it.path).collect();
    let mut new = ignored_work(cx, worktree, source, &work)?;
    new.retain(|it| !hidden.contains(it));
    let (ignored, ignored_left_out) = split_ignored(new, [source, target], &worktree.home);
    let on_disk = source.with_files(&work.tree, &[&hidden[..], &ignored].concat())?;
    let mut not_work: Vec<FileChange> = unreadable.iter().map(FileChange::inverse).collect();
    not_work.extend(only_checked_out(source, others, &now.outside_cone, &worktree.start)?);
    let theirs = source.with_changes(&on_disk, &not_work)?;
    let Restored { tree: theirs, left_out: stripped, reset } =
        with_users_work(cx, worktree, source, [&first, &last, &theirs])?;

    let added = source.changes(&last, &theirs)?.into_iter().filter(FileChange::is_addition);
    let mut present: Vec<RepoPath> = added.map(|it| it.path).chain(hidden).collect();
    present.retain(|it| content_in(target, it).is_some_and(|it| it != Content::Absent));
    let ours = target.with_files(&now.tree, &Vec::from_iter(target.ignored_among(&present)?))?;

    let base = without_discarded(worktree, target, &merges, [&first, &last, &ours])?;
    let then = merges.last().map_or(&worktree.shared, |it| &it.shared);
    let shared = source.resolve("HEAD").ok().and_then(|tip| target.common_ancestor("HEAD", &tip));
    let base = moved_on(target, &base, then.as_deref(), shared.as_deref())?;
    Ok(Sides {
        base,
        ours,
        theirs,
        on_disk,
        shared,
        ignored,
        ignored_left_out,
        left_out: [work.left_out, stripped].concat(),
        reset,
        outside_cone: now.outside_cone,
    })
}

impl Worktree {
    /// The snapshot that its own work is measured from. After a catch-up, that is its origin's.
    pub fn merge_base(&self, checkout: &Checkout) -> Result<String> {
        match self.merges.last() {
            Some(merge) => Ok(checkout.as_snapshot(&merge.tree)?),
            None => self.first_snapshot(checkout),
        }
    }

    /// The snapshot that the worktree began with.
    pub fn first_snapshot(&self, checkout: &Checkout) -> Result<String> {
        Ok(checkout.as_snapshot(self.base.as_ref().unwrap_or(&self.start))?)
    }
}

/// A sparse checkout that is made wider gains files, which are nobody's work. Returns the changes
/// that take them out.
fn only_checked_out(
    source: &Checkout,
    mut changes: Vec<FileChange>,
    outside_cone: &HashSet<RepoPath>,
    start: &str,
) -> Result<Vec<FileChange>> {
    changes.retain(|it| it.is_addition() && outside_cone.contains(&it.path));
    let paths: Vec<RepoPath> = changes.iter().map(|it| it.path.clone()).collect();
    let found =
        changes.iter().zip(source.committed(start, &paths)?).zip(source.contents(&changes)?);
    Ok(found
        .filter(|((_, committed), [_, now])| committed.has_same_data(now))
        .map(|it| it.0.0.inverse())
        .collect())
}

/// Splits ignored files into those to bring over and those that cannot be. The user's own file of
/// the same name is never replaced, since nothing says what both began from.
fn split_ignored(
    paths: Vec<RepoPath>,
    [source, target]: [&Checkout; 2],
    home: &Path,
) -> (Vec<RepoPath>, Vec<RepoPath>) {
    let mut brought = Vec::new();
    let mut left_out = Vec::new();
    let mut bytes = 0;
    let are_few = paths.len() <= MAX_IGNORED_FILES;
    for path in paths {
        let size = source.native(&path).metadata().map_or(0, |it| it.len());
        // Merged into another worktree, the file could still not reach the user's checkout.
        let users =
            || Content::file_at(&rebase_path(&source.native(&path), source.folder(), home)).ok();
        let ours = content_in(target, &path)
            .and_then(|it| if it == Content::Absent { users() } else { Some(it) });
        match ours.zip(content_in(source, &path)) {
            Some((Content::Absent, _)) if are_few && bytes + size <= MAX_IGNORED_BYTES => {
                bytes += size;
                brought.push(path);
            }
            Some((ours, theirs)) if ours.has_same_data(&theirs) => {}
            _ => left_out.push(path),
        }
    }
    (brought, left_out)
}

/// The base, without the merged changes that the target no longer has at all, as after
/// `git checkout .`. Those are unmerged again. A file that has been worked on since is not.
fn without_discarded(
    worktree: &Worktree,
    target: &Checkout,
    merges: &[Merge],
    [first, last, ours]: [&str; 3],
) -> Result<String> {
    let mut suspects: HashMap<RepoPath, FileChange> = HashMap::new();
    if merges.last().is_some_and(Merge::has_brought_work) {
        suspects.extend(target.changes(last, ours)?.into_iter().map(|it| (it.path.clone(), it)));
    }
    let mut base = last.to_owned();
    let mut merged = last.to_owned();
    for (at, merge) in merges.iter().enumerate().rev().take_while(|it| it.1.has_brought_work()) {
        let is_as_resolved = |path: &RepoPath| {
            let now = || content_in(target, path).map(|it| version_of(&it));
            merge.resolved.get(path.as_str()).is_some_and(|it| now() == Some(it.after))
        };
        suspects.retain(|path, _| !is_as_resolved(path));
        if suspects.is_empty() {
            break;
        }
        let earlier =
            merges[..at].last().map_or(Ok(first.to_owned()), |it| target.as_snapshot(&it.tree))?;
        let mut undoing = target.changes(&merged, &earlier)?;
        undoing.retain(|it| suspects.contains_key(&it.path));
        let since: Vec<FileChange> = undoing.iter().map(|it| suspects[&it.path].clone()).collect();
        let paths: Vec<RepoPath> = undoing.iter().map(|it| it.path.clone()).collect();
        let committed = target.committed(&worktree.start, &paths)?;
        let mut discarded = Vec::new();
        let contents =
            target.contents(&undoing)?.into_iter().zip(target.contents(&since)?).zip(committed);
        for (change, (([after, before], [_, now]), committed)) in undoing.into_iter().zip(contents)
        {
            let again = merge_contents(&before, &now, &after, OnConflict::KeepOurs);
            let back = merge_contents(&after, &now, &before, OnConflict::KeepOurs);
            let has_none_of_it = !again.has_conflict
                && again.content != now
                && !back.has_conflict
                && back.content == now;
            let was_reset = now.has_same_data(&committed) && !now.has_same_data(&after);
            let is_as_before = merge
                .resolved
                .get(change.path.as_str())
                .is_some_and(|it| it.before == version_of(&now));
            if has_none_of_it
                || was_reset
                || is_as_before
                || has_only_old_lines([&before, &after, &now])
            {
                discarded.push(change);
            } else {
                suspects.remove(&change.path);
            }
        }
        (base, merged) = (target.with_changes(&base, &discarded)?, earlier);
    }
    Ok(base)
}

/// Whether `now` has every line that a change took out, and none that it put in. That happens when
/// the user has discarded the change, and then written at the same place.
fn has_only_old_lines(contents: [&Content; 3]) -> bool {
    let [Some(before), Some(after), Some(now)] = contents.map(|it| {
        let lines = it.bytes()?.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        Some(lines.filter(|it| !it.is_empty()).collect::<HashSet<_>>())
    }) else {
        return false;
    };
    before != after
        && before.difference(&after).all(|it| now.contains(it))
        && after.difference(&before).all(|it| !now.contains(it))
}

/// `base` is what both sides had when they last shared the commit `then`. Commits that both have
/// gained since, as by a merge or a rebase, are no part of the worktree's own work.
fn moved_on(
    checkout: &Checkout,
    base: &str,
    then: Option<&str>,
    now: Option<&str>,
) -> Result<String> {
    match then.zip(now) {
        Some((then, now))
            if then != now && checkout.common_ancestor(then, now).as_deref() == Some(then) =>
        {
            let then = checkout.as_snapshot(then)?;
            let now = checkout.as_snapshot(now)?;
            let merged = checkout.merge(&then, base, &now, ["", ""])?;
            let mut disputed = checkout.changes(&merged.tree, &now)?;
            disputed.retain(|it| merged.conflicts.contains(&it.path));
            Ok(checkout.with_changes(&merged.tree, &disputed)?)
        }
        _ => Ok(base.to_owned()),
    }
}
