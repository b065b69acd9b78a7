//! Watches a turn: what it writes, who else writes in its checkout, and whether it keeps to its role.

pub mod cause;
pub mod checks;
pub(crate) mod commands;
pub(crate) mod outside;
mod spans;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use cairn_operation::{Result, folders::workspace_of, notes::some_of, roles::may_write};
use cairn_repo::{Checkout, locked};
use cairn_sessions::{Run, Session};
use cairn_store::{Store, Transaction, Write, WriteKind};

use spans::Timelines;

pub struct Watch {
    pub(crate) run: Arc<Run>,
    session: Session,
    watches: Arc<Watches>,
    store: Arc<Store>,
    top: PathBuf,
    state: Mutex<State>,
}

/// The watches of all turns that are under way.
#[derive(Default)]
pub(crate) struct Watches {
    pub(crate) all: Mutex<Vec<Arc<Watch>>>,
    pub(crate) timelines: Timelines,
}

#[derive(Default)]
struct State {
    has_begun: bool,
    has_warned: bool,
    /// The files that have changed although the session's role may not write them.
    forbidden_changes: BTreeSet<String>,
    /// Another session's command may have changed those files.
    is_shared: bool,
}

/// While it lives, the other turns in the checkout know of this one.
pub(super) struct WatchGuard(pub(super) Arc<Watch>);

impl WatchGuard {
    pub(super) fn new(watches: &Arc<Watches>, store: &Arc<Store>, run: &Arc<Run>) -> Result<Self> {
        let session = run.session()?;
        let watch = Arc::new(Watch {
            run: run.clone(),
            watches: watches.clone(),
            store: store.clone(),
            top: workspace_of(&session.folder).to_owned(),
            session,
            state: Mutex::default(),
        });
        locked(&watches.all).push(watch.clone());
        Ok(Self(watch))
    }
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        locked(&self.0.watches.all).retain(|it| !Arc::ptr_eq(it, &self.0));
    }
}

impl Watch {
    /// Call this before anything is written. A session's writes are part of its ancestors' turns
    /// too.
    pub(crate) fn begin(&self) -> Result<()> {
        for watch in self.with_ancestors() {
            watch.begin_own()?;
        }
        Ok(())
    }

    fn begin_own(&self) -> Result<()> {
        if std::mem::replace(&mut locked(&self.state).has_begun, true) {
            return Ok(());
        }
        let (lineage, all) = (self.session.lineage(), locked(&self.watches.all).clone());
        let is_other_editor = |other: &&Arc<Self>| {
            let theirs = other.session.lineage();
            other.top == self.top
                && !theirs.starts_with(&lineage)
                && !lineage.starts_with(&theirs)
                && !self.run.role.is_restricted()
                && !other.run.role.is_restricted()
                && locked(&other.state).has_begun
        };
        let editors: Vec<&str> = all.iter().filter(is_other_editor).map(|it| &*it.run.id).collect();
        if !editors.is_empty() {
            self.run.warn(format!("this checkout is also being edited by session {}; a worktree would keep their work apart", some_of(&editors)));
        }
        self.add(WriteKind::Start, &self.top, None)
    }

    /// Marks a snapshot, so that a later step can take back what the session wrote between two of
    /// them.
    pub fn note_snapshot(&self, checkout: &Checkout, tree: &str) -> Result<()> {
        self.add(WriteKind::Mark, checkout.folder(), Some(tree.to_owned()))
    }

    /// Records the paths, so that sessions can be found by the files that they changed.
    pub(crate) fn note_touched(&self, tx: &Transaction, paths: &[&Path]) -> Result<()> {
        for watch in self.with_ancestors() {
            for path in paths.iter().filter_map(|it| it.strip_prefix(&watch.top).ok()) {
                tx.add_touched(
                    &watch.run.id,
                    &path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
                )?;
            }
        }
        Ok(())
    }

    /// Returns the reason to fail the turn, if there is one.
    pub(super) fn end(&self) -> Option<String> {
        let (run, State { forbidden_changes, is_shared, .. }) =
            (&self.run, std::mem::take(&mut *locked(&self.state)));
        let fact = format!(
            "{} changed during this turn, which the role {} may not write",
            some_of(&Vec::from_iter(&forbidden_changes)),
            run.role.name()
        );
        match (forbidden_changes.is_empty(), self.session.worktree.is_some() && !is_shared) {
            (true, _) => {}
            (false, true) => {
                return Some(format!("{fact}; `cairn undo --session {}` takes that back", run.id));
            }
            (false, false) => run
                .warn(format!("{fact}; it may have been someone else, since the folder is shared")),
        }
        None
    }

    fn note_seen(&self, checkout: &Checkout, seen: &spans::SeenChanges) -> Result<()> {
        let paths = seen.changes.iter().map(|it| &it.path);
        let forbidden_changes = paths
            .filter(|it| !may_write(self.run.role, &self.run.folder, &checkout.native(it), false));
        let mut state = locked(&self.state);
        state.forbidden_changes.extend(forbidden_changes.map(ToString::to_string));
        state.is_shared |= seen.is_shared;
        drop(state);
        let written: Vec<&Path> = seen.written.iter().map(PathBuf::as_path).collect();
        if written.is_empty() {
            Ok(())
        } else {
            self.store.write(|tx| self.note_touched(tx, &written))
        }
    }

    fn warn_once(&self, text: String) {
        if !std::mem::replace(&mut locked(&self.state).has_warned, true) {
            self.run.warn(text);
        }
    }

    fn add(&self, kind: WriteKind, folder: &Path, before: Option<String>) -> Result<()> {
        let write = Write {
            session: self.run.id.to_string(),
            folder: folder.to_owned(),
            kind,
            before,
            ..Write::default()
        };
        Ok(self.store.write(|tx| tx.add_write(&write)).map(drop)?)
    }

    /// The watches of this session and of its running ancestors, from the top down.
    fn with_ancestors(&self) -> Vec<Arc<Self>> {
        let lineage = self.session.lineage();
        let is_above = |it: &&Arc<Self>| lineage.starts_with(&it.session.lineage());
        let mut all: Vec<_> = locked(&self.watches.all).iter().filter(is_above).cloned().collect();
        all.sort_by_key(|it| it.session.ancestors.len());
        all
    }
}
