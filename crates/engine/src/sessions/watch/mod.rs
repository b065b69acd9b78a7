//! Watches a turn: who else writes in its checkout, and whether it keeps to its role.

mod snapshots;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use cairn_repo::{Checkout, FileChange};
use cairn_sessions::{Role, Run, Session};
use cairn_store::Store;

use super::{Working, may_write};
use crate::{
    Result, Scope,
    hosting::{Host, locked},
    listed::only_reads,
    notes::some_of,
};
pub(crate) use snapshots::kept_name;

/// Calls that write nothing themselves, beside the tools that only read.
const HARMLESS_CALLS: [&str; 10] = [
    "agent_session_link",
    "agent_run",
    "agent_explore",
    "agent_manage",
    "ask_user",
    "ask_oracle",
    "manage_selection",
    "read",
    "search",
    "think",
];

pub(crate) struct Watch {
    run: Arc<Run>,
    session: Session,
    host: Arc<Host>,
    store: Arc<Store>,
    /// It is not cancelled with the turn, so the last snapshot is always taken.
    checkout: std::result::Result<Checkout, String>,
    top: PathBuf,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    has_begun: bool,
    begins_at_first_write: bool,
    /// The stored turn, and the tree before it.
    start: Option<(i64, String)>,
    /// The turns of its ancestors that were open when it began.
    around: Vec<i64>,
    is_writing: bool,
    /// How often another session has begun to write.
    others_writes: usize,
    /// The snapshots that its steps have taken since a session outside its family last wrote.
    undisturbed: Vec<String>,
    /// The lineages of those who may have written meanwhile.
    others: Vec<String>,
}

/// While it lives, the other turns in the checkout know of this one.
pub(super) struct Watching(pub(super) Arc<Watch>);

impl Watching {
    pub(super) fn new(scope: &Scope, working: &Working) -> Result<Self> {
        let (session, engine) = (working.run.session()?, &scope.connection.engine);
        let (host, store) = (engine.host()?.clone(), engine.store()?.clone());
        let checkout = scope.checkout(&working.roots).map_err(|error| error.to_string());
        let top = checkout.as_ref().map_or(session.folder.clone(), |it| it.folder().to_owned());
        let watch = Arc::new(Watch {
            run: working.run.clone(),
            session,
            host,
            store,
            checkout,
            top,
            state: Mutex::default(),
        });
        locked(&watch.host.watches).push(watch.clone());
        Ok(Self(watch))
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        locked(&self.0.host.watches).retain(|it| !Arc::ptr_eq(it, &self.0));
    }
}

impl Watch {
    /// Before anything can be written. It does nothing the second time.
    pub(crate) fn begin(&self) {
        if std::mem::replace(&mut locked(&self.state).has_begun, true) {
            return;
        }
        let (run, lineage, mut editors) = (&self.run, self.session.lineage(), Vec::new());
        for other in self.neighbours() {
            let (theirs, State { is_writing, start, has_begun, .. }) =
                (other.session.lineage(), other.state());
            if is_writing {
                self.note_writer(&theirs);
            }
            if lineage.starts_with(&theirs) {
                locked(&self.state).around.extend(start.map(|(turn, _)| turn));
            } else if has_begun
                && !theirs.starts_with(&lineage)
                && !run.role.is_restricted()
                && !other.run.role.is_restricted()
            {
                editors.push(other.run.id.clone());
            }
        }
        if !editors.is_empty() {
            run.warn(format!("this checkout is also being edited by session {}; a worktree would keep their work apart", some_of(&editors)));
        }
        if let Err(error) = self.take_first_snapshot() {
            run.warn(format!("there is no snapshot, so changes by commands in this turn can be neither checked nor undone: {error}"));
        }
    }

    /// For the built-in agent, each of whose calls is heard of before it runs.
    pub(super) fn begin_at_first_write(&self) {
        locked(&self.state).begins_at_first_write = true;
    }

    /// `None` when the agent has gone back to its model.
    pub(super) fn note_call(&self, tool: Option<&str>) {
        // Even in a sandbox, a command can change a file's permissions.
        if tool == Some("shell") {
            self.begin();
        }
        let may_write = self.run.role != Role::Explore
            && tool.is_some_and(|it| !only_reads(it) && !HARMLESS_CALLS.contains(&it));
        if may_write && locked(&self.state).begins_at_first_write {
            self.begin();
        }
        locked(&self.state).is_writing = may_write;
        if may_write {
            self.neighbours().iter().for_each(|other| other.note_writer(&self.session.lineage()));
        }
    }

    pub(crate) fn note_snapshot(&self, tree: &str) {
        locked(&self.state).undisturbed.push(tree.to_owned());
    }

    /// Whether it has been at work without a break since that snapshot, and no other session wrote.
    pub(crate) fn is_undisturbed_since(&self, tree: &str) -> bool {
        locked(&self.state).undisturbed.iter().any(|it| it == tree)
    }

    /// Gives the reason to fail the turn, if there is one.
    pub(super) fn end(&self) -> Option<String> {
        let (run, state) = (&self.run, std::mem::take(&mut *locked(&self.state)));
        let changes = self.take_last_snapshot(&state);
        let changes = changes
            .inspect_err(|error| {
                run.warn(format!("the files could not be compared after this turn: {error}"))
            })
            .ok()?;
        let is_stray = |change: &&FileChange| {
            !may_write(run.role, &run.folder, &self.top.join(change.path.as_str()), false)
        };
        let stray: Vec<String> =
            changes.iter().filter(is_stray).map(|it| it.path.to_string()).collect();
        let fact = format!(
            "{} changed during this turn, which the role {} may not write",
            some_of(&stray),
            run.role.name()
        );
        match (stray.is_empty(), self.session.worktree.is_some() && state.others.is_empty()) {
            (true, _) => {}
            (false, true) => {
                return Some(format!("{fact}; `cairn undo --session {}` takes that back", run.id));
            }
            (false, false) => run
                .warn(format!("{fact}; it may have been someone else, since the folder is shared")),
        }
        None
    }

    fn note_writer(&self, lineage: &str) {
        let mut state = locked(&self.state);
        state.others_writes += 1;
        if !lineage.starts_with(&self.session.lineage()) {
            state.undisturbed.clear();
        }
        if !state.others.iter().any(|it| it == lineage) {
            state.others.push(lineage.to_owned());
        }
    }

    fn state(&self) -> State {
        locked(&self.state).clone()
    }

    fn neighbours(&self) -> Vec<Arc<Self>> {
        let is_neighbour = |it: &&Arc<Self>| it.top == self.top && it.run.id != self.run.id;
        locked(&self.host.watches).iter().filter(is_neighbour).cloned().collect()
    }
}

impl Scope<'_> {
    /// Of the session that is calling.
    pub(crate) fn own_watch(&self, run: &Run) -> Result<Option<Arc<Watch>>> {
        Ok(locked(&self.connection.engine.host()?.watches)
            .iter()
            .find(|it| it.run.id == run.id)
            .cloned())
    }
}
