//! What Ctrl-C does. A process can have only one handler, so that one passes it on.

use std::sync::{Arc, Mutex};

use cairn_repo::locked;

use crate::failure::INTERRUPTED;

type Reaction = Arc<dyn Fn() + Send + Sync>;

static REACTION: Mutex<Option<Reaction>> = Mutex::new(None);

/// Replaces the previous reaction.
pub(crate) fn react_with(reaction: impl Fn() + Send + Sync + 'static) {
    if locked(&REACTION).replace(Arc::new(reaction)).is_none() {
        let _ = ctrlc::set_handler(move || {
            let reaction = locked(&REACTION).clone();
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
    let previous = locked(&REACTION).clone();
    react_with(|| {});
    let result = work();
    match previous {
        Some(reaction) => *locked(&REACTION) = Some(reaction),
        None => reset(),
    }
    result
}
