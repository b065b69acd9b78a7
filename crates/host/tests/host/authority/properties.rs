//! Random sequences of grants, nestings, links, moves and releases, checked against a ledger of
//! what the user has granted.

use std::{cell::RefCell, collections::BTreeMap};

use cairn_host::operations::oversight::granting::RevokeScope;
use cairn_sessions::{Capability::*, SessionId};
use cairn_testkit::seeded;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

use super::{ledger::*, *};

const KINDS: &str = "grant grant lane nest nest nest spawn child link scope-link unlink move worktree release send send";

#[derive(Clone, Debug)]
struct Step {
    kind: &'static str,
    actor: Index,
    target: Index,
    other: Index,
    coverage: usize,
    capabilities: Vec<bool>,
    /// Sessions, depth, worktrees, and thousands of tokens.
    limits: [usize; 4],
}

impl Ledger<'_> {
    /// Returns the scope as asked for, and the arguments that ask for it.
    fn wanted(&self, step: &Step, holder: &str) -> (Granted, Value) {
        let anchor = step.other.get(&self.members);
        let (coverage, name) = [
            (Coverage::Session(SessionId::new(&anchor.id)), "session"),
            (Coverage::Tree(SessionId::new(&anchor.id)), "tree"),
            (Coverage::All, "all"),
        ]
        .into_iter()
        .nth(step.coverage)
        .unwrap_or((Coverage::Workspace(self.world.folder(anchor.workspace)), "workspace"));
        let chosen = Capability::ALL.into_iter().zip(&step.capabilities).filter(|it| *it.1);
        let capabilities: Vec<Capability> = chosen.map(|it| it.0).collect();
        let [sessions, depth, worktrees, thousands] = step.limits;
        let arguments = json!({
            "op": "attenuate", "session_id": holder, "coverage": name, "of": anchor.id, "capabilities": capabilities,
            "max_sessions": sessions, "max_depth": depth, "max_worktrees": worktrees, "max_tokens": thousands * 1000,
        });
        let (holder, limits) = (holder.to_owned(), step.limits);
        (
            Granted {
                holder,
                parent: None,
                coverage,
                capabilities,
                limits,
                used: [0; 4],
                is_live: true,
            },
            arguments,
        )
    }

    /// `None` if it was refused.
    fn take(&mut self, step: &Step, worktrees: &[Value]) -> Option<()> {
        let (world, target) = (self.world, step.target.get(&self.members).clone());
        let actor = if step.kind == "child" {
            &step.actor.get(&self.members).id
        } else {
            step.actor.get(&self.overseers)
        };
        let actor = self.members.iter().find(|it| it.id == *actor)?.clone();
        let (name, before) = (format!("n{}", self.members.len()), world.rig.server.count());
        let call = |tool, mut arguments: Value| {
            if arguments["session_id"].is_null() {
                arguments["session_id"] = target.id.clone().into();
            }
            let reply = world.session(&actor.id).try_tool(tool, arguments).ok().map(|it| it.json);
            world.rest();
            reply
        };
        let requests = || world.rig.server.count() - before;
        match step.kind {
            "grant" => {
                let (mut scope, _) = self.wanted(step, &actor.id);
                scope.limits = scope.limits.map(|it| it + 1);
                let [sessions, depth, worktrees, thousands] = scope.limits.map(Some);
                let terms = Terms {
                    sessions,
                    depth,
                    worktrees,
                    tokens: thousands.map(|it| it * 1000),
                    ..terms(scope.coverage.clone(), &scope.capabilities)
                };
                self.scopes.insert(world.grant(&actor.id, terms, false).ok()?, scope);
            }
            "lane" => {
                let id = world.lane(&actor.id, &name).ok()?;
                self.links.insert((actor.id.clone(), id.clone()), None);
                self.add(id, &actor, actor.workspace, None);
            }
            "nest" => {
                let lane = world.lane(&actor.id, &name).ok()?;
                self.links.insert((actor.id.clone(), lane.clone()), None);
                self.add(lane.clone(), &actor, actor.workspace, None);
                let (mut scope, mut arguments) = self.wanted(step, &lane);
                // Half of them ask for no more than to narrow the capabilities, so that many are granted.
                let inherits = step.capabilities[0];
                if inherits {
                    arguments = json!({ "op": "attenuate", "session_id": lane });
                }
                let reply = call(ADMIN, arguments)?;
                let [id, parent] = ["scope_id", "parent"]
                    .map(|key| reply[key].as_str().expect("an id").to_owned());
                let outer = self.scopes[&parent].clone();
                assert!(
                    outer.holder == actor.id
                        && outer.is_live
                        && outer.capabilities.contains(&Spawn)
                );
                if inherits || scope.capabilities.is_empty() {
                    scope.capabilities = outer.capabilities;
                }
                if inherits {
                    (scope.coverage, scope.limits) = (outer.coverage, outer.limits);
                }
                let is_counted = self.with_parents(&actor.counts_against).contains(&parent);
                self.count(
                    std::slice::from_ref(&parent),
                    [usize::from(!is_counted), actor.above.len() + 1, 0],
                );
                self.scopes.insert(id.clone(), Granted { parent: Some(parent), ..scope });
                self.members.last_mut()?.counts_against.push(id);
                self.overseers.push(lane);
            }
            "spawn" => {
                let id = id_in(&call(
                    ADMIN,
                    json!({ "op": "create", "name": name, "role": "explore" }),
                )?);
                let scope = self.basis(&actor.id).expect("a scope");
                assert!(
                    self.scopes[&scope].holder == actor.id
                        && self.scope_allows(&scope, &target, Spawn)
                );
                self.links.insert((actor.id.clone(), id.clone()), Some(scope.clone()));
                self.add(id, &actor, target.workspace, Some(scope));
            }
            "child" => {
                let id = world.child(&actor.id).ok()?;
                let scopes = self.add(id, &actor, actor.workspace, None);
                self.spend(&scopes, requests());
            }
            "link" => {
                world.link(&actor.id, &target.id).ok()?;
                self.links.insert((actor.id, target.id), None);
            }
            "scope-link" => {
                let end = step.other.get(&self.overseers).clone();
                let was_linked = self.is_linked(&end, &target);
                call(ADMIN, json!({ "op": "link", "overseer_id": end }))?;
                assert!(self.holds(&actor.id, &target, Restructure));
                let link = world
                    .rig
                    .host
                    .sessions
                    .links_from(&SessionId::new(&end))
                    .ok()?
                    .into_iter()
                    .find(|it| *it.target == target.id)?;
                if !was_linked {
                    let scope =
                        link.scope.expect("only the user makes a link that rests on no scope");
                    assert!(
                        [Observe, Control].iter().all(|it| self.scope_allows(&scope, &target, *it))
                    );
                    self.links.insert((end, target.id), Some(scope));
                }
            }
            "unlink" => {
                call(ADMIN, json!({ "op": "unlink" }))?;
                let ends = [(actor.id.clone(), target.id.clone()), (target.id, actor.id)];
                let left = |(from, to): &(String, String)| {
                    world
                        .rig
                        .host
                        .sessions
                        .links_from(&SessionId::new(from))
                        .is_ok_and(|it| it.iter().any(|it| *it.target == *to))
                };
                assert!(ends.iter().any(|it| self.links.contains_key(it)));
                self.links.retain(|it, _| !ends.contains(it) || left(it));
            }
            "move" => {
                // Into the other workspace it must not go at all.
                let workspace = step.coverage % 2;
                call(ADMIN, json!({ "op": "worktree_bind", "worktree": worktrees[workspace] }))?;
                assert!(self.holds(&actor.id, &target, Worktree) && workspace == target.workspace);
            }
            "worktree" => {
                call(ADMIN, json!({ "op": "worktree_create" }))?;
                let scope = self.basis(&actor.id).expect("a scope");
                assert!(self.scope_allows(&scope, &target, Worktree));
                self.count(&[actor.counts_against.clone(), vec![scope]].concat(), [0, 0, 1]);
            }
            "release" => {
                let id =
                    self.scopes.keys().nth(step.other.index(self.scopes.len().max(1)))?.clone();
                match step.coverage % 2 {
                    0 => drop(world.user(0).try_run(RevokeScope { scope_id: id.clone() }).ok()?),
                    _ => {
                        call(ADMIN, json!({ "op": "release_scope", "scope_id": id }))?;
                        assert!(
                            self.chain(&id).iter().any(|it| self.scopes[it].holder == actor.id)
                        );
                    }
                }
                self.scopes.get_mut(&id)?.is_live = false;
            }
            _ => {
                call(LINK, json!({ "op": "send", "message": name }))?;
                assert!(
                    self.is_linked(&actor.id, &target) || self.holds(&actor.id, &target, Control)
                );
                let by_link =
                    self.links.get(&(actor.id.clone(), target.id.clone())).cloned().flatten();
                let scope = self.basis(&actor.id).or(by_link);
                self.spend(
                    &[
                        actor.counts_against.clone(),
                        target.counts_against.clone(),
                        Vec::from_iter(scope),
                    ]
                    .concat(),
                    requests(),
                );
            }
        }
        Some(())
    }

    /// Returns how many calls were allowed. A preview is checked as the call itself is.
    fn probe(&self, step: &Step) -> usize {
        let (actor, target) = (step.other.get(&self.overseers), step.actor.get(&self.members));
        let agent = self.world.session(actor);
        let ops = ["inventory", "rename", "set_effort", "release", "create", "merge_preview"];
        let is_allowed = |(op, capability): &(&str, Capability)| {
            let is_so = agent
                .try_tool(ADMIN, json!({ "op": op, "session_id": target.id, "preview": true }))
                .is_ok();
            assert!(
                !is_so || self.holds(actor, target, *capability),
                "{actor} may {op} {}",
                target.id
            );
            is_so
        };
        if agent.try_tool(LINK, json!({ "op": "read", "session_id": target.id })).is_ok() {
            assert!(self.is_linked(actor, target) || self.holds(actor, target, Observe));
        }
        ops.into_iter().zip(Capability::ALL).filter(is_allowed).count()
    }
}

#[test]
fn no_session_does_more_than_its_user_granted_and_no_shared_limit_is_passed() {
    let world = World::new();
    let worktrees = [0, 1].map(|at| {
        world.user(at).tool("manage_worktree", json!({ "op": "create" })).json["name"].clone()
    });
    let step = (
        select(KINDS.split(' ').collect::<Vec<_>>()),
        any::<[Index; 3]>(),
        0..7usize,
        vec(prop::bool::weighted(0.8), 6),
        [0..4usize, 1..4, 0..2, 1..4],
    );
    let step = step.prop_map(|(kind, [actor, target, other], coverage, capabilities, limits)| {
        Step { kind, actor, target, other, coverage, capabilities, limits }
    });
    let allowed = RefCell::new(BTreeMap::<&str, usize>::new());
    proptest!(ProptestConfig { max_shrink_iters: 0, ..seeded(16) }, |(steps in vec(step, 50))| {
        world.clear();
        let member = |(workspace, oversees)| Member { id: world.start(workspace, oversees), workspace, ..Member::default() };
        let members = Vec::from([(0, true), (1, true), (0, false), (1, false)].map(member));
        let overseers = members[..2].iter().map(|it| it.id.clone()).collect();
        let mut ledger = Ledger { world: &world, members, overseers, scopes: BTreeMap::new(), links: BTreeMap::new() };
        for (number, step) in steps.into_iter().enumerate() {
            let step = Step { kind: if number < 4 { "grant" } else { step.kind }, ..step };
            let taken = usize::from(ledger.take(&step, &worktrees).is_some());
            *allowed.borrow_mut().entry(step.kind).or_default() += taken;
            *allowed.borrow_mut().entry("probe").or_default() += ledger.probe(&step);
        }
    });
    // An engine that refused everything would pass the rest.
    let allowed = allowed.into_inner();
    assert!(allowed.values().all(|it| *it >= 2), "{allowed:?}");
}
