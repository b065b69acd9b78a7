//! What Ctrl-C does. A process can have only one handler, so that one passes it on.

use std::sync::{Arc, Mutex, PoisonError};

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
