//! Lets threads that run side by side do one thing in a given order.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, PoisonError},
};

use cairn_repo::locked;

#[derive(Default)]
pub(crate) struct Line {
    positions: Mutex<BTreeSet<usize>>,
    has_moved: Condvar,
}

/// Dropping it leaves the line.
pub(crate) struct PlaceInLine<'a> {
    line: &'a Line,
    position: usize,
}

impl Line {
    pub(crate) fn join(&self, position: usize) -> PlaceInLine<'_> {
        locked(&self.positions).insert(position);
        PlaceInLine { line: self, position }
    }
}

impl PlaceInLine<'_> {
    /// Waits until nobody with a lower position is in the line.
    pub(crate) fn await_front(&self) {
        let Line { positions, has_moved } = self.line;
        let is_behind =
            |all: &mut BTreeSet<usize>| all.first().is_some_and(|it| *it < self.position);
        drop(
            has_moved
                .wait_while(locked(positions), is_behind)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
}

impl Drop for PlaceInLine<'_> {
    fn drop(&mut self) {
        locked(&self.line.positions).remove(&self.position);
        self.line.has_moved.notify_all();
    }
}
