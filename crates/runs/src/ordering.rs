//! Lets threads that run side by side do one thing in a given order.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, PoisonError},
};

use cairn_repo::locked;

#[derive(Default)]
pub(crate) struct TurnOrder {
    positions: Mutex<BTreeSet<usize>>,
    has_moved: Condvar,
}

/// Dropping it lets those behind it go on.
pub(crate) struct Turn<'a> {
    order: &'a TurnOrder,
    position: usize,
}

impl TurnOrder {
    pub(crate) fn join(&self, position: usize) -> Turn<'_> {
        locked(&self.positions).insert(position);
        Turn { order: self, position }
    }
}

impl Turn<'_> {
    /// Waits until all turns with a lower position have ended.
    pub(crate) fn wait(&self) {
        let TurnOrder { positions, has_moved } = self.order;
        let is_behind =
            |all: &mut BTreeSet<usize>| all.first().is_some_and(|it| *it < self.position);
        drop(
            has_moved
                .wait_while(locked(positions), is_behind)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.order.positions).remove(&self.position);
        self.order.has_moved.notify_all();
    }
}
