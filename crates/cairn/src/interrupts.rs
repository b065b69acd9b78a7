//! What Ctrl-C does. A process can have only one handler, so that one passes it on.

use std::sync::{Arc, Mutex, PoisonError};

use crate::failure::INTERRUPTED;

type Reaction = Arc<dyn Fn() + Send + Sync>;

static REACTION: Mutex<Option<Reaction>> = Mutex::new(None);

/// Replaces the previous reaction.
pub(crate) fn react_with(reaction: impl Fn() + Send + Sync + 'static) {
    let current = || REACTION.lock().unwrap_or_else(PoisonError::into_inner);
    if current().replace(Arc::new(reaction)).is_none() {
        let _ = ctrlc::set_handler(move || {
            let reaction = current().clone();
            if let Some(reaction) = reaction {
                reaction();
            }
        });
    }
}

/// Ctrl-C ends the process again.
pub(crate) fn reset() {
    react_with(|| std::process::exit(INTERRUPTED.into()));
}

/// Ctrl-C does nothing to this process while `work` runs.
pub(crate) fn ignoring<T>(work: impl FnOnce() -> T) -> T {
    let current = || REACTION.lock().unwrap_or_else(PoisonError::into_inner);
    let previous = current().clone();
    react_with(|| {});
    let result = work();
    match previous {
        Some(reaction) => *current() = Some(reaction),
        None => reset(),
    }
    result
}
