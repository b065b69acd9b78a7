//! The files before and after a turn: for undo, and to see whether a role was kept to.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use cairn_agents::process::Sandbox;
use cairn_repo::{Checkout, FileChange};
use cairn_sessions::{Role, Run, Session};
use cairn_store::Store;

use super::{Working, may_write};
use crate::{
    Result, Scope,
    hosting::{Host, locked},
    list::only_reads,
    notes::some_of,
};

/// Calls that write nothing themselves, beside the tools that only read.
const HARMLESS_CALLS: [&str; 9] = [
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

/// One turn, as the others in its checkout see it.
pub(crate) struct Watch {
    run: Arc<Run>,
    lineage: String,
    top: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Once it has begun.
    before: Option<String>,
    has_tried: bool,
    turn: Option<i64>,
    /// The turns of its ancestors that were open when it began.
    around: Vec<i64>,
    is_writing: bool,
    /// The lineages of the sessions that may have written meanwhile.
    others: Vec<String>,
}

pub(super) struct Watching<'a> {
    watch: Arc<Watch>,
    host: &'a Host,
    store: &'a Store,
    session: Session,
    checkout: Result<Checkout>,
}

/// Under which a session's snapshots are kept in git.
pub(crate) fn kept_name(session: &str) -> String {
    format!("sessions/{session}")
}

impl Watch {
    pub(super) fn prepare<'a>(scope: &'a Scope, working: &Working) -> Result<Watching<'a>> {
        let (session, host) = (working.run.session()?, scope.connection.engine.host()?);
        // With these roots, the last snapshot is taken even if the turn is cancelled.
        let checkout = scope.checkout(&working.roots);
        let top = checkout.as_ref().map_or(session.folder.clone(), |it| it.folder().to_owned());
        let watch = Arc::new(Self {
            run: working.run.clone(),
            lineage: session.lineage(),
            top,
            state: Mutex::default(),
        });
        locked(&host.watches).push(watch.clone());
        Ok(Watching { watch, host, store: scope.store()?, session, checkout })
    }
}

impl Watching<'_> {
    /// It does nothing the second time, nor where nothing can be written.
    pub(super) fn begin(&self, is_outside: bool) {
        let Watch { run, lineage, state, .. } = &*self.watch;
        let cannot_write = run.role == Role::Explore && !is_outside && Sandbox::is_available();
        if cannot_write || std::mem::replace(&mut locked(state).has_tried, true) {
            return;
        }
        let mut editors = Vec::new();
        for other in self.neighbours() {
            let (is_writing, turn) = {
                let it = locked(&other.state);
                (it.is_writing, it.turn)
            };
            locked(state).others.extend(is_writing.then(|| other.lineage.clone()));
            if lineage.starts_with(&other.lineage) {
                locked(state).around.extend(turn);
            } else if !other.lineage.starts_with(lineage)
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

    /// `None` when the agent has gone back to its model.
    pub(super) fn note_call(&self, tool: Option<&str>) {
        let may_write = self.session.role != Role::Explore
            && tool.is_some_and(|it| !only_reads(it) && !HARMLESS_CALLS.contains(&it));
        locked(&self.watch.state).is_writing = may_write;
        for other in self.neighbours().iter().filter(|_| may_write) {
            let others = &mut locked(&other.state).others;
            others.extend(
                (!others.contains(&self.watch.lineage)).then(|| self.watch.lineage.clone()),
            );
        }
    }

    /// Gives the reason to fail the turn, if there is one.
    pub(super) fn end(self) -> Option<String> {
        let State { before, turn, around, others, .. } =
            std::mem::take(&mut *locked(&self.watch.state));
        let (run, checkout) = (&self.watch.run, self.checkout.as_ref().ok()?);
        let changes = self.take_last_snapshot(checkout, &before?, turn, &around, &others);
        let changes = changes
            .inspect_err(|error| {
                run.warn(format!("the files could not be compared after this turn: {error}"))
            })
            .ok()?;
        let is_stray = |change: &&FileChange| {
            !may_write(run.role, &run.folder, &checkout.folder().join(change.path.as_str()), false)
        };
        let stray: Vec<String> =
            changes.iter().filter(is_stray).map(|it| it.path.to_string()).collect();
        let fact = format!(
            "{} changed during this turn, which the role {} may not write",
            some_of(&stray),
            run.role.name()
        );
        match (stray.is_empty(), self.session.worktree.is_some() && others.is_empty()) {
            (true, _) => {}
            (false, true) => {
                return Some(format!("{fact}; `cairn undo --session {}` takes that back", run.id));
            }
            (false, false) => run
                .warn(format!("{fact}; it may have been someone else, since the folder is shared")),
        }
        None
    }

    fn take_first_snapshot(&self) -> std::result::Result<(), String> {
        let checkout = self.checkout.as_ref().map_err(ToString::to_string)?;
        let take = || -> Result<()> {
            let (snapshot, Watch { run, lineage, state, top }) =
                (checkout.snapshot()?, &*self.watch);
            let large: Vec<_> =
                snapshot.left_out.iter().filter(|it| top.join(it.as_str()).is_file()).collect();
            if !large.is_empty() {
                run.warn(format!(
                    "undo will not cover what is untracked and too large or unreadable: {}",
                    some_of(&large)
                ));
            }
            // In the user's checkout, what changes while a session only reads is the user's work.
            if run.role != Role::Explore || self.session.worktree.is_some() {
                let (turn, cut_off) = self.store.write(|it| {
                    let mut open = it.standing_turns(lineage)?;
                    open.retain(|it| {
                        it.after.is_none() && it.session == run.id && it.folder == *top
                    });
                    open.iter()
                        .try_for_each(|open| it.end_turn(open.id, &snapshot.tree, true, None))?;
                    it.add_turn(&run.id, top, &snapshot.tree).map(|turn| (turn, open.len()))
                })?;
                checkout.keep(&format!("{}/{turn}/before", kept_name(&run.id)), &snapshot.tree)?;
                if cut_off > 0 {
                    checkout
                        .keep(&format!("{}/{turn}-resumed", kept_name(&run.id)), &snapshot.tree)?;
                }
                locked(state).turn = Some(turn);
            }
            locked(state).before = Some(snapshot.tree);
            Ok(())
        };
        take().map_err(|error| error.to_string())
    }

    fn take_last_snapshot(
        &self,
        checkout: &Checkout,
        before: &str,
        turn: Option<i64>,
        around: &[i64],
        others: &[String],
    ) -> Result<Vec<FileChange>> {
        let (after, id) = (checkout.snapshot()?.tree, &self.session.id);
        let changes =
            if after == before { Vec::new() } else { checkout.changes(before, &after)? };
        let Some(turn) = turn else { return Ok(changes) };
        let name = format!("{}/{turn}", kept_name(id));
        if changes.is_empty() {
            checkout.release(&name)
        } else {
            checkout.keep(&format!("{name}/after"), &after)
        }?;
        let inside = self
            .neighbours()
            .iter()
            .filter_map(|it| locked(&it.state).turn)
            .filter(|it| around.contains(it))
            .max();
        let is_doubtful = others.iter().any(|other| !other.starts_with(&self.watch.lineage));
        self.store.write(|it| {
            changes.iter().try_for_each(|change| it.add_touched(id, change.path.as_str()))?;
            it.end_turn(turn, &after, is_doubtful, inside)
        })?;
        Ok(changes)
    }

    fn neighbours(&self) -> Vec<Arc<Watch>> {
        let is_neighbour =
            |it: &&Arc<Watch>| it.top == self.watch.top && !Arc::ptr_eq(it, &self.watch);
        locked(&self.host.watches).iter().filter(is_neighbour).cloned().collect()
    }
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        locked(&self.host.watches).retain(|it| !Arc::ptr_eq(it, &self.watch));
    }
}

impl Scope<'_> {
    /// Outside git, snapshots are kept in the data folder.
    pub(crate) fn checkout(&self, roots: &cairn_repo::Roots) -> Result<Checkout> {
        Ok(roots.checkout_or_shadow(&self.connection.engine.data_file("snapshots")?)?)
    }
}
