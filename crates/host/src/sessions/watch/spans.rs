//! Finds what a command changed, from snapshots before and after it, and stores whose that is.
//!
//! All that run in one working tree share a timeline. It takes a snapshot whenever one of them
//! starts or ends, and around each change in the journal, so no two records overlap in part.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Instant,
};

use cairn_operation::{Result, logging::log_failure};
use cairn_repo::{Checkout, FileChange, RepoPath, Snapshot, locked};
use cairn_sessions::Session;
use cairn_store::{Store, Write, WriteKind};

use super::cause::{REPORTING_DELAY, WriteCause};
use crate::snapshots::snapshot_ref_name;

/// The timelines of the working trees in which something runs.
#[derive(Default)]
pub(crate) struct Timelines(Mutex<Vec<Weak<Timeline>>>);

pub(crate) struct Timeline {
    /// This checkout is not cancelled with a turn, so the last snapshot is always taken.
    pub(super) checkout: Checkout,
    is_worktree: bool,
    store: Arc<Store>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last: Snapshot,
    open: BTreeMap<u64, Open>,
    next_key: u64,
    /// Recent changes that belong to no span, kept for an outside agent that reports a call late.
    unclaimed: Vec<Unclaimed>,
}

struct Unclaimed {
    seen_at: Instant,
    changes: Vec<FileChange>,
    between: [Snapshot; 2],
}

struct Open {
    session: Session,
    cause: WriteCause,
    /// The stored write that stands for the span if the engine is killed.
    unfinished: Option<i64>,
    seen: SeenChanges,
}

/// The time for which one thing runs. Dropping it forgets what has changed since the last snapshot.
pub(crate) struct Span {
    pub(super) timeline: Arc<Timeline>,
    key: u64,
}

/// What changed during a span, and may be its doing.
#[derive(Default)]
pub(crate) struct SeenChanges {
    /// Oldest first.
    pub(crate) changes: Vec<FileChange>,
    /// The changed files that are stored as the span's writes.
    pub(crate) written: Vec<PathBuf>,
    /// Another session's command ran there too.
    pub(crate) is_shared: bool,
}

/// While it lives, no span starts or ends. What changes meanwhile is no span's.
pub(crate) struct Paused<'a>(&'a Timeline, MutexGuard<'a, State>);

impl Timelines {
    pub(super) fn open(
        &self,
        checkout: Checkout,
        is_worktree: bool,
        store: &Arc<Store>,
    ) -> Arc<Timeline> {
        let mut all = locked(&self.0);
        all.retain(|it| it.strong_count() > 0);
        let known = all
            .iter()
            .filter_map(Weak::upgrade)
            .find(|it| it.checkout.folder() == checkout.folder());
        known.unwrap_or_else(|| {
            let new = Arc::new(Timeline {
                checkout,
                is_worktree,
                store: store.clone(),
                state: Mutex::default(),
            });
            all.push(Arc::downgrade(&new));
            new
        })
    }

    /// Returns the timelines that contain any of `paths`, always in the same order.
    pub(crate) fn around<'p>(
        &self,
        paths: impl Iterator<Item = &'p Path> + Clone,
    ) -> Vec<Arc<Timeline>> {
        let has_any =
            |it: &Arc<Timeline>| paths.clone().any(|path| path.starts_with(it.checkout.folder()));
        locked(&self.0).iter().filter_map(Weak::upgrade).filter(has_any).collect()
    }
}

impl Timeline {
    pub(super) fn begin(self: Arc<Self>, session: &Session, cause: WriteCause) -> Result<Span> {
        let mut state = locked(&self.state);
        self.advance(&mut state)?;
        let mut open = Open {
            session: session.clone(),
            cause,
            unfinished: None,
            seen: SeenChanges::default(),
        };
        if open.cause.may_write() {
            self.note_unfinished(&mut open, &state.last)?;
        }
        let key = state.next_key;
        state.next_key += 1;
        state.open.insert(key, open);
        drop(state);
        Ok(Span { timeline: self, key })
    }

    pub(crate) fn pause(&self) -> Paused<'_> {
        let mut state = locked(&self.state);
        if !state.open.is_empty() {
            // Without this snapshot, the change is only counted twice.
            log_failure("take a snapshot before an edit", self.advance(&mut state));
        }
        Paused(self, state)
    }

    /// Takes a snapshot, and attributes what has changed since the last one to the open spans.
    fn advance(&self, state: &mut State) -> Result<()> {
        let now = self.checkout.snapshot()?;
        if !state.open.is_empty() && now.tree != state.last.tree {
            let changes = self.changes(&state.last, &now)?;
            let mut claimed = HashSet::new();
            let writers: Vec<(u64, String)> = state
                .open
                .iter()
                .filter(|(_, it)| it.cause.may_write())
                .map(|(key, it)| (*key, it.session.lineage()))
                .collect();
            for (key, open) in &mut state.open {
                let lineage = open.session.lineage();
                let mut others =
                    writers.iter().filter(|it| it.0 != *key).map(|it| &it.1).peekable();
                if others.peek().is_none() || open.cause.may_write() {
                    let is_shared =
                        others.any(|it| !it.starts_with(&lineage) && !lineage.starts_with(it));
                    claimed.extend(self.record(open, &changes, [&state.last, &now], is_shared)?);
                }
            }
            let changes = changes.into_iter().filter(|it| !claimed.contains(&it.path)).collect();
            state.unclaimed.retain(|it| it.seen_at.elapsed() < REPORTING_DELAY);
            state.unclaimed.push(Unclaimed {
                seen_at: Instant::now(),
                changes,
                between: [state.last.clone(), now.clone()],
            });
        }
        self.continue_from(state, now)
    }

    fn continue_from(&self, state: &mut State, now: Snapshot) -> Result<()> {
        if now.tree != state.last.tree {
            for span in state.open.values_mut().filter(|it| it.unfinished.is_some()) {
                self.note_unfinished(span, &now)?;
            }
        }
        state.last = now;
        Ok(())
    }

    /// Leaves out the files that have only come into git's sight, or gone out of it.
    fn changes(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<FileChange>> {
        let was_unseen = |path: &RepoPath| unseen(before).any(|it| path.is_within(it));
        let is_there = |path: &RepoPath| {
            self.checkout.native(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
        };
        let mut changes = self.checkout.changes(&before.tree, &after.tree)?;
        changes.retain(|it| {
            !(it.is_submodule()
                || it.is_addition() && was_unseen(&it.path)
                || it.is_removal() && is_there(&it.path))
        });
        Ok(changes)
    }

    /// Stores the changes that are the span's, and returns their paths.
    fn record(
        &self,
        open: &mut Open,
        changes: &[FileChange],
        [before, after]: [&Snapshot; 2],
        is_shared: bool,
    ) -> Result<Vec<RepoPath>> {
        let mut kinds: BTreeMap<WriteKind, Vec<RepoPath>> = BTreeMap::new();
        let is_alone = self.is_worktree && !is_shared;
        for change in changes.iter().filter(|it| open.cause.may_have_made(it, &self.checkout)) {
            if let Some(kind) =
                open.cause.kind_of(change, &self.checkout, is_alone, open.session.role)?
            {
                kinds.entry(kind).or_default().push(change.path.clone());
                open.seen.written.push(self.checkout.native(&change.path));
            }
            open.seen.changes.push(change.clone());
        }
        open.seen.is_shared |= is_shared;
        let stored: Vec<RepoPath> = kinds.values().flatten().cloned().collect();
        if stored.is_empty() {
            return Ok(stored);
        }
        // An ignored file that is gone may have been moved to one of the new ones.
        let is_gone = |it: &&RepoPath| self.checkout.native(it).symlink_metadata().is_err();
        let gone: Vec<String> =
            unseen(before).filter(is_gone).map(|it| it.as_str().to_owned()).collect();
        self.checkout.keep(&snapshot_ref_name(&open.session.id), &[&before.tree, &after.tree])?;
        self.store.write(|tx| {
            for (kind, paths) in kinds {
                let (after, paths, unseen) = (Some(after.tree.clone()), Some(paths), gone.clone());
                tx.add_write(&Write { after, paths, unseen, ..self.write(open, kind, before) })?;
            }
            Ok(stored)
        })
    }

    fn note_unfinished(&self, open: &mut Open, since: &Snapshot) -> Result<()> {
        let unseen = unseen(since).map(|it| it.as_str().to_owned()).collect();
        let write = Write { unseen, ..self.write(open, WriteKind::Uncertain, since) };
        open.unfinished = Some(self.store.write(|tx| {
            if let Some(id) = open.unfinished {
                tx.delete_write(id)?;
            }
            tx.add_write(&write)
        })?);
        Ok(())
    }

    fn write(&self, open: &Open, kind: WriteKind, before: &Snapshot) -> Write {
        let (session, folder) = (open.session.id.clone(), self.checkout.folder().into());
        Write {
            session: session.into(),
            folder,
            kind,
            before: Some(before.tree.clone()),
            ..Write::default()
        }
    }
}

impl Span {
    /// The files as they were last seen.
    pub(crate) fn last_snapshot(&self) -> Snapshot {
        locked(&self.timeline.state).last.clone()
    }

    /// Replaces the span's cause, also for what has changed since the last snapshot. Returns the
    /// old cause.
    pub(super) fn set_cause(&self, cause: WriteCause) -> Option<WriteCause> {
        let mut state = locked(&self.timeline.state);
        state.open.get_mut(&self.key).map(|it| std::mem::replace(&mut it.cause, cause))
    }

    /// Stores as the doing of `cause` what it may have done before Cairn heard of it.
    pub(super) fn claim_late(&self, cause: WriteCause) -> Result<()> {
        let state = &mut *locked(&self.timeline.state);
        let Some(open) = state.open.get_mut(&self.key) else { return Ok(()) };
        let usual = std::mem::replace(&mut open.cause, cause);
        let mut recent =
            state.unclaimed.iter_mut().filter(|it| it.seen_at.elapsed() < REPORTING_DELAY);
        let outcome = recent.try_for_each(|Unclaimed { changes, between, .. }| {
            let claimed = self.timeline.record(open, changes, between.each_ref(), false)?;
            changes.retain(|it| !claimed.contains(&it.path));
            Ok(())
        });
        let outcome = outcome.and_then(|()| self.timeline.advance(state));
        if let Some(open) = state.open.get_mut(&self.key) {
            open.cause = usual;
        }
        outcome
    }

    pub(super) fn forget_unclaimed(&self) {
        locked(&self.timeline.state).unclaimed.clear();
    }

    /// Also returns the last snapshot. If taking it fails, the span stays in the store as one that
    /// was cut off.
    pub(super) fn end(self) -> Result<(SeenChanges, Snapshot)> {
        let mut state = locked(&self.timeline.state);
        let outcome = self.timeline.advance(&mut state);
        let mut seen = SeenChanges::default();
        if let Some(open) = state.open.get_mut(&self.key) {
            seen = std::mem::take(&mut open.seen);
            if outcome.is_err() {
                open.unfinished = None;
            }
        }
        outcome.map(|()| (seen, state.last.clone()))
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let open = locked(&self.timeline.state).open.remove(&self.key);
        if let Some(id) = open.and_then(|it| it.unfinished) {
            log_failure(
                "close the record of a command",
                self.timeline.store.write(|tx| tx.delete_write(id)),
            );
        }
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        let Self(timeline, state) = self;
        if !state.open.is_empty()
            && let Ok(now) = timeline.checkout.snapshot()
        {
            log_failure("go on watching after an edit", timeline.continue_from(state, now));
        }
    }
}

fn unseen(snapshot: &Snapshot) -> impl Iterator<Item = &RepoPath> {
    snapshot.ignored.iter().chain(&snapshot.left_out)
}
