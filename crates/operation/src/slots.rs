//! Bounds how many calls list, search or parse at once. More than there are cores would finish no
//! sooner, and each holds a listing of the whole tree.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use cairn_repo::{Cancellation, locked};

use crate::Result;

const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Slots {
    taken: Mutex<usize>,
    freed: Condvar,
}

pub(crate) struct Slot<'a>(&'a Slots);

impl Slots {
    pub(crate) fn take(&self, cancellation: &Cancellation) -> Result<Slot<'_>> {
        // With one slot, a slow search would hold up every other session.
        let count = thread::available_parallelism().map_or(2, |it| it.get().max(2));
        let mut taken = locked(&self.taken);
        while *taken >= count {
            cancellation.check()?;
            taken = self.freed.wait_timeout(taken, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        *taken += 1;
        Ok(Slot(self))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *locked(&self.0.taken) -= 1;
        self.0.freed.notify_one();
    }
}
