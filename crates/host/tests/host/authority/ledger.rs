//! What the user has granted, and what has been used of it. It knows nothing of how the engine decides.

use std::collections::BTreeMap;

use cairn_sessions::Capability::*;

use super::*;

#[derive(Clone, Default)]
pub(super) struct Member {
    pub(super) id: String,
    pub(super) workspace: usize,
    /// Those that started or made it, outermost first.
    pub(super) above: Vec<String>,
    pub(super) counts_against: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Granted {
    pub(super) holder: String,
    pub(super) parent: Option<String>,
    pub(super) coverage: Coverage,
    pub(super) capabilities: Vec<Capability>,
    pub(super) limits: [usize; 4],
    pub(super) used: [usize; 4],
    pub(super) is_live: bool,
}

pub(super) struct Ledger<'a> {
    pub(super) world: &'a World,
    pub(super) members: Vec<Member>,
    pub(super) overseers: Vec<String>,
    pub(super) scopes: BTreeMap<String, Granted>,
    /// By both ends, with the scope that it rests on.
    pub(super) links: BTreeMap<(String, String), Option<String>>,
}

impl Ledger<'_> {
    pub(super) fn chain(&self, id: &str) -> Vec<String> {
        std::iter::successors(Some(id.to_owned()), |id| self.scopes[id].parent.clone()).collect()
    }

    /// The user's grant at the top, and each step down from it, must allow it.
    pub(super) fn scope_allows(&self, id: &str, target: &Member, capability: Capability) -> bool {
        self.chain(id).iter().map(|id| &self.scopes[id]).all(|scope| {
            let is_member = match &scope.coverage {
                Coverage::Session(id) => target.id == **id,
                Coverage::Tree(id) => target.id == **id || target.above.contains(&id.to_string()),
                Coverage::Workspace(folder) => self.world.folder(target.workspace) == *folder,
                Coverage::All => matches!(capability, Observe | Organize | Restructure),
            };
            scope.is_live && is_member && scope.capabilities.contains(&capability)
        })
    }

    pub(super) fn holds(&self, actor: &str, target: &Member, capability: Capability) -> bool {
        self.scopes
            .iter()
            .any(|(id, it)| it.holder == actor && self.scope_allows(id, target, capability))
    }

    pub(super) fn is_linked(&self, actor: &str, target: &Member) -> bool {
        let link = self.links.get(&(actor.to_owned(), target.id.clone()));
        link.is_some_and(|scope| {
            scope.iter().flat_map(|id| self.chain(id)).all(|id| self.scopes[&id].is_live)
        })
    }

    /// The scope that the audit log names for its last call.
    pub(super) fn basis(&self, actor: &str) -> Option<String> {
        let basis = self.world.audit(actor).into_iter().rev().find_map(|it| it.basis)?;
        basis.strip_prefix("scope ").map(str::to_owned)
    }

    pub(super) fn with_parents(&self, scopes: &[String]) -> std::collections::BTreeSet<String> {
        scopes.iter().flat_map(|id| self.chain(id)).collect()
    }

    pub(super) fn count(&mut self, scopes: &[String], [sessions, depth, worktrees]: [usize; 3]) {
        for id in self.with_parents(scopes) {
            let Granted { used, limits, .. } = self.scopes.get_mut(&id).expect("a scope");
            (used[0], used[1], used[2]) =
                (used[0] + sessions, used[1].max(depth), used[2] + worktrees);
            assert!((0..3).all(|at| used[at] <= limits[at]), "{id} has {used:?} of {limits:?}");
        }
    }

    /// A request may pass the limit, but none may start once that is reached.
    pub(super) fn spend(&mut self, scopes: &[String], requests: usize) {
        for id in self.with_parents(scopes).into_iter().filter(|_| requests > 0) {
            let Granted { used, limits, .. } = self.scopes.get_mut(&id).expect("a scope");
            assert!(used[3] < limits[3], "{id} has spent on, at {used:?} of {limits:?}");
            used[3] += requests;
        }
    }

    pub(super) fn add(
        &mut self,
        id: String,
        maker: &Member,
        workspace: usize,
        scope: Option<String>,
    ) -> Vec<String> {
        let above = [maker.above.clone(), vec![maker.id.clone()]].concat();
        let counts_against: Vec<String> =
            maker.counts_against.iter().cloned().chain(scope).collect();
        self.count(&counts_against, [1, above.len(), 0]);
        self.members.push(Member { id, workspace, above, counts_against: counts_against.clone() });
        counts_against
    }
}
