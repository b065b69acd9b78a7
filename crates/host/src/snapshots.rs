//! Where the snapshots of a session's files are taken and kept.

use cairn_sessions::SessionId;
use std::path::Path;

use cairn_operation::{CallContext, Result};
use cairn_repo::{Checkout, Roots};

/// The refs of snapshots that have a lifetime. Earlier releases kept theirs for good, in `LASTING`.
pub(crate) const EXPIRING: &str = "expiring";
const LASTING: &str = "sessions";

/// The ref under which a session's snapshots are kept.
pub fn snapshot_ref_name(session: &SessionId) -> String {
    format!("{EXPIRING}/{session}")
}

/// Releases all snapshots of a session that has been deleted.
pub(crate) fn release_snapshots(checkout: &Checkout, session: &SessionId) -> Result<()> {
    Ok(checkout.release(&[snapshot_ref_name(session), format!("{LASTING}/{session}")])?)
}

/// Outside git, snapshots are kept in the data folder.
pub fn checkout_of(cx: &CallContext, roots: &Roots) -> Result<Checkout> {
    match roots.clone().with_tracker(&cx.connection.engine.memory.tracker).checkout() {
        Err(cairn_repo::Error::NoRepository) => shadow_checkout(cx, roots),
        other => Ok(other?),
    }
}

/// Returns the checkout that can read `tree`. The folder may have become a repository since that
/// snapshot was taken.
pub(crate) fn checkout_with(
    cx: &CallContext,
    folder: &Path,
    tree: &str,
) -> Result<Option<Checkout>> {
    let roots = Roots::open(&[folder])?;
    let own = Some(checkout_of(cx, &roots)?).filter(|it| it.has(tree));
    Ok(if own.is_some() {
        own
    } else {
        Some(shadow_checkout(cx, &roots)?).filter(|it| it.has(tree))
    })
}

fn shadow_checkout(cx: &CallContext, roots: &Roots) -> Result<Checkout> {
    Ok(roots.shadow(&cx.connection.engine.data_file("snapshots")?)?)
}

/// Whether the file `name` is, or is in, what the user has `typed`. Both start at the checkout's top.
pub fn is_within(name: &str, typed: &str) -> bool {
    std::path::Path::new(name).starts_with(typed.trim_start_matches("./"))
}
