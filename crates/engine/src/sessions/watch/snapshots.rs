//! Takes a turn's snapshots, and keeps them in git and in the store.

use cairn_repo::{Checkout, FileChange, Roots};
use cairn_sessions::Session;

use super::{State, Watch};
use crate::{Error, Result, Scope, hosting::locked, notes::some_of, sessions::may_write};

/// Among the lineages of those who wrote during a turn.
const SOMEONE_ELSE: &str = "someone else";

/// Under which a session's snapshots are kept in git.
pub(crate) fn kept_name(session: &str) -> String {
    format!("sessions/{session}")
}

impl Watch {
    /// What changes while the session waits for an answer is not its work, so it becomes part of
    /// the state that undo goes back to.
    pub(crate) fn leaving_out<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (State { start: Some((turn, before)), others_writes, .. }, Ok(checkout)) =
            (self.state(), &self.checkout)
        else {
            return wait();
        };
        let (first, outcome) = (checkout.snapshot(), wait());
        let fold_in = || -> Result<bool> {
            let (first, last) = (first?.tree, checkout.snapshot()?.tree);
            // Other sessions' writes are accounted for as theirs.
            if first == last || self.state().others_writes != others_writes {
                return Ok(true);
            }
            self.neighbours().iter().for_each(|other| other.note_writer(SOMEONE_ELSE));
            let merged = checkout.merge(&first, &before, &last)?;
            if merged.conflicts.is_empty() {
                checkout
                    .keep(&format!("{}/{turn}/before", kept_name(&self.run.id)), &merged.tree)?;
                self.store.write(|it| it.move_turns_start(turn, &merged.tree))?;
                locked(&self.state).start = Some((turn, merged.tree));
            }
            Ok(merged.conflicts.is_empty())
        };
        if !fold_in().unwrap_or(false) {
            self.note_writer(SOMEONE_ELSE);
        }
        outcome
    }

    pub(super) fn take_first_snapshot(&self) -> Result<()> {
        let Self { run, top, .. } = self;
        let checkout = self.checkout.as_ref().map_err(|why| Error::Refused(why.clone()))?;
        let (snapshot, name) = (checkout.snapshot()?, kept_name(&run.id));
        let large: Vec<_> =
            snapshot.left_out.iter().filter(|it| top.join(it.as_str()).is_file()).collect();
        if !large.is_empty() {
            run.warn(format!(
                "undo will not cover what is untracked and too large or unreadable: {}",
                some_of(&large)
            ));
        }
        let unseen: Vec<&str> =
            snapshot.left_out.iter().chain(&snapshot.ignored).map(|it| it.as_str()).collect();
        let unseen = serde_json::to_string(&unseen)?;
        let (turn, cut_off) = self.store.write(|it| {
            let mut open = it.standing_turns(&self.session.lineage())?;
            open.retain(|it| it.after.is_none() && it.session == run.id && it.folder == *top);
            open.iter().try_for_each(|open| it.end_turn(open.id, &snapshot.tree, true, None))?;
            it.add_turn(&run.id, top, &snapshot.tree, &unseen).map(|turn| (turn, open))
        })?;
        cut_off
            .iter()
            .try_for_each(|it| checkout.keep(&format!("{name}/{}/after", it.id), &snapshot.tree))?;
        checkout.keep(&format!("{name}/{turn}/before"), &snapshot.tree)?;
        locked(&self.state).start = Some((turn, snapshot.tree));
        Ok(())
    }

    pub(super) fn take_last_snapshot(
        &self,
        State { start, around, others, .. }: &State,
    ) -> Result<Vec<FileChange>> {
        let (Some((turn, before)), Ok(checkout)) = (start, &self.checkout) else {
            return Ok(Vec::new());
        };
        let (after, Session { id, role, worktree, .. }) =
            (checkout.snapshot()?.tree, &self.session);
        let changes =
            if after == *before { Vec::new() } else { checkout.changes(before, &after)? };
        let name = format!("{}/{turn}", kept_name(id));
        if changes.is_empty() {
            checkout.release(&name)
        } else {
            checkout.keep(&format!("{name}/after"), &after)
        }?;
        let open = self.neighbours().into_iter().filter_map(|it| it.state().start);
        let inside = open.map(|(turn, _)| turn).filter(|it| around.contains(it)).max();
        // In the user's checkout, what a role may not write is most likely the user's work.
        let is_stray = |it: &FileChange| {
            !may_write(*role, &self.run.folder, &self.top.join(it.path.as_str()), false)
        };
        let lineage = self.session.lineage();
        let is_doubtful = others.iter().any(|it| !it.starts_with(&lineage))
            || worktree.is_none() && changes.iter().any(is_stray);
        self.store.write(|it| {
            changes.iter().try_for_each(|change| it.add_touched(id, change.path.as_str()))?;
            it.end_turn(*turn, &after, is_doubtful, inside)
        })?;
        Ok(changes)
    }
}

impl Scope<'_> {
    /// Outside git, snapshots are kept in the data folder.
    pub(crate) fn checkout(&self, roots: &Roots) -> Result<Checkout> {
        match roots.checkout() {
            Err(cairn_repo::Error::NoRepository) => self.shadow(roots),
            other => Ok(other?),
        }
    }

    pub(crate) fn shadow(&self, roots: &Roots) -> Result<Checkout> {
        Ok(roots.shadow(&self.connection.engine.data_file("snapshots")?)?)
    }
}
