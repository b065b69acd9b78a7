use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use crate::{Error, Result};

/// A request to stop, shared by its clones.
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    is_requested: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
}

impl Cancellation {
    /// Returns a child that is cancelled along with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self { is_requested: Arc::default(), parent: Some(self.clone().into()) }
    }

    pub fn cancel(&self) {
        self.is_requested.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        self.parent.as_ref().map_or(Ok(()), |parent| parent.check())
    }
}
