//! What has been used of the limits that nested scopes share. It is stored, so its serialised form
//! must stay readable.

use cairn_store::Transaction;
use serde::{Deserialize, Serialize};

use super::{Delegation, scopes_behind};
use crate::{Error, Result, Session, Sessions};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub sessions: usize,
    pub worktrees: usize,
    pub tokens: usize,
}

impl Sessions {
    /// Fails if one more worktree would pass a limit.
    pub fn check_room_for_worktree(&self, scopes: &[String]) -> Result<()> {
        self.dry_run(|tx| reserve(tx, scopes, Usage { worktrees: 1, ..Usage::default() }, 0))
    }

    /// Counts a worktree against those scopes and its maker's while `make` runs, and for good if
    /// it succeeds.
    pub fn count_worktree<T, E: From<Error>>(
        &self,
        maker: Option<&Session>,
        scopes: &[String],
        make: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let one = Usage { worktrees: 1, ..Usage::default() };
        let behind = maker.map(|maker| self.store.read(|tx| scopes_behind(tx, maker)));
        let scopes = &[&behind.transpose()?.unwrap_or_default(), scopes].concat();
        self.store.write(|tx| reserve(tx, scopes, one, 0))?;
        let give_back = |tx: &Transaction| {
            for mut scope in Delegation::with_parents(tx, scopes)? {
                scope.used.worktrees -= 1;
                scope.save(tx)?;
            }
            Ok::<_, Error>(())
        };
        make().inspect_err(|_| drop(self.store.write(give_back)))
    }
}

/// Counts what is about to be made, `depth` levels down, against those scopes and all above them.
pub(crate) fn reserve(tx: &Transaction, ids: &[String], more: Usage, depth: usize) -> Result<()> {
    for mut scope in Delegation::with_parents(tx, ids)? {
        let (used, limits) = (&mut scope.used, scope.grant.limits);
        used.sessions += more.sessions;
        used.worktrees += more.worktrees;
        let passed = [
            ("sessions", more.sessions > 0 && used.sessions > limits.sessions, limits.sessions),
            (
                "worktrees",
                more.worktrees > 0 && used.worktrees > limits.worktrees,
                limits.worktrees,
            ),
            ("depth", depth > limits.depth, limits.depth),
        ];
        if let Some((name, _, most)) = passed.into_iter().find(|(_, is_passed, _)| *is_passed) {
            return Err(Error::Denied(format!(
                "that would pass a limit of scope {}, which all under it share: {name} {most}",
                scope.scope_id
            )));
        }
        scope.save(tx)?;
    }
    Ok(())
}

/// Whether the scope has reached one of its limits that is not zero.
pub(super) fn is_used_up(Delegation { used, grant, .. }: &Delegation) -> bool {
    let limits = grant.limits;
    [
        (used.sessions, limits.sessions),
        (used.worktrees, limits.worktrees),
        (used.tokens, limits.tokens),
    ]
    .iter()
    .any(|(used, most)| *most > 0 && used >= most)
}
