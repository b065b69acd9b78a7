//! Every operation against every kind of caller and grant.

use std::collections::BTreeSet;

use cairn_host::operations::{
    manage_worktree::RemoveWorktree,
    oversight::{
        granting::RevokeScope,
        linking::UnlinkSessions,
        waking::{SetWaking, WakeNow},
    },
    sessions::managing::{DeleteSession, SetSession},
};
use cairn_operation::{Error, ToolOutput};
use cairn_sessions::{Capability::*, Reshelving, SessionId, Verdict};

use super::*;

/// Those whose mode is on. Each is named after what it holds over the target.
const OVERSEERS: &str = "nothing link lane observe organize control restructure spawn worktree everything \
    other-workspace other-session other-tree all-sessions consent revoked link-of-link nested full-access full-access-off";
const OTHERS: &str = "user client read-only-client discovery session child target turned-off";
const LOOK: &str = "link lane observe everything all-sessions nested full-access";
const DRIVE: &str = "link lane control everything full-access";
const ORGANIZE: &str = "organize everything all-sessions full-access";
const RESTRUCTURE: &str = "restructure everything all-sessions full-access";
const CONTROL: &str = "control everything full-access";
const WORKTREE: &str = "worktree everything full-access";
const HOLDERS: &str = "observe organize control restructure spawn worktree everything other-workspace \
    other-session other-tree all-sessions nested full-access";

/// The tool, the operation, and who may. The rest are refused. Those that undo a grant come last.
const TABLE: &[(&str, &str, &str)] = &[
    (LINK, "list", "OVERSEERS target"),
    (LINK, "poll", LOOK),
    (LINK, "wait", LOOK),
    (LINK, "read", LOOK),
    (LINK, "send", DRIVE),
    (LINK, "steer", DRIVE),
    (LINK, "respond", DRIVE),
    (LINK, "stop", DRIVE),
    (LINK, "compact", DRIVE),
    (LINK, "create_lane", "OVERSEERS"),
    (LINK, "snooze_auto_wake", "link lane"),
    (LINK, "request_attention", "target"),
    (ADMIN, "scope_status", "OVERSEERS"),
    // Without asking the user.
    (ADMIN, "request_scope", "control everything consent full-access"),
    (ADMIN, "inventory", "observe everything all-sessions nested full-access"),
    (ADMIN, "rename", ORGANIZE),
    (ADMIN, "set_pin", ORGANIZE),
    (ADMIN, "reorder_pins", ORGANIZE),
    (ADMIN, "set_group", ORGANIZE),
    (ADMIN, "archive", ORGANIZE),
    (ADMIN, "unarchive", ORGANIZE),
    (ADMIN, "set_model", CONTROL),
    (ADMIN, "set_effort", CONTROL),
    (ADMIN, "create", "spawn everything full-access"),
    // It also takes a view of the session.
    (ADMIN, "fork", "everything full-access"),
    (ADMIN, "attenuate", "spawn everything other-workspace other-session other-tree full-access"),
    (ADMIN, "worktree_create", WORKTREE),
    (ADMIN, "worktree_bind", WORKTREE),
    (ADMIN, "merge_preview", WORKTREE),
    (ADMIN, "merge_apply", WORKTREE),
    (ADMIN, "worktree_release", WORKTREE),
    // Without asking the user, since it holds all that a link gives.
    (ADMIN, "link", "everything full-access"),
    (ADMIN, "release_scope", HOLDERS),
    (LINK, "unlink", "link lane target"),
    (ADMIN, "unlink", "link lane"),
    (LINK, "retire_lane", "lane"),
    (ADMIN, "release", RESTRUCTURE),
    (ADMIN, "retire", RESTRUCTURE),
    (ADMIN, "delete", "full-access"),
];

/// A caller, and what its calls are about.
struct Case {
    agent: Frontend,
    own: Option<String>,
    target: String,
    scope: String,
}

fn arrange(world: &World, kind: &str) -> Case {
    world.clear();
    world.configure(kind.starts_with("full-access"));
    let (overseer, mut target) = (world.start(0, true), world.start(0, false));
    let (here, mut own) = (Coverage::Workspace(world.folder(0)), overseer.clone());
    let grant = |coverage, some: &[Capability]| {
        world.grant(&overseer, terms(coverage, some), false).expect("a scope")
    };
    let mut scope = "none".to_owned();
    match kind {
        "link" | "turned-off" => world.link(&overseer, &target).expect("a link"),
        "lane" => target = world.lane(&overseer, "target").expect("a lane"),
        "everything" | "revoked" => scope = grant(here, &Capability::ALL),
        "other-workspace" => scope = grant(Coverage::Workspace(world.folder(1)), &Capability::ALL),
        "other-session" => {
            scope =
                grant(Coverage::Session(SessionId::new(world.start(0, false))), &Capability::ALL)
        }
        "other-tree" => scope = grant(Coverage::Tree(SessionId::new(&overseer)), &Capability::ALL),
        "all-sessions" => scope = grant(Coverage::All, &[Observe, Organize, Restructure]),
        "full-access" | "full-access-off" => scope = grant(Coverage::All, &Capability::ALL),
        "consent" => {
            scope = world.grant(&overseer, terms(here, &Capability::ALL), true).expect("consent")
        }
        "link-of-link" => {
            let between = world.start(0, true);
            world.link(&overseer, &between).and(world.link(&between, &target)).expect("two links");
        }
        "nested" => {
            grant(here, &Capability::ALL);
            own = world.lane(&overseer, "nested").expect("a lane");
            let part = json!({ "op": "attenuate", "session_id": own, "capabilities": ["observe"] });
            scope = world.session(&overseer).tool(ADMIN, part).json["scope_id"]
                .as_str()
                .expect("an id")
                .into();
        }
        // Its overseer holds everything, and is what it calls about.
        "child" | "target" => {
            scope = grant(here, &Capability::ALL);

            own = match kind {
                "child" => world.child(&overseer).expect("a child"),
                _ => world.lane(&overseer, "own").expect("a lane"),
            };
            target = overseer.clone();
        }
        "session" => own = world.start(0, false),
        _ => {
            if let Some(one) = Capability::ALL.into_iter().find(|it| it.name() == kind) {
                scope = grant(Coverage::Session(SessionId::new(&target)), &[one]);
            }
        }
    }
    match kind {
        "revoked" => {
            drop(world.user(0).try_run(RevokeScope { scope_id: scope.clone() }).expect("it ends"))
        }
        "turned-off" => world.set_overseer(&overseer, false).expect("it is off"),
        "full-access-off" => world.configure(false),
        _ => {}
    }
    let client = |is_read_only| Caller::Client { name: "editor".into(), is_read_only };
    let outsider = match kind {
        "user" => Caller::User,
        "client" => client(false),
        "read-only-client" => client(true),
        "discovery" => Caller::Discovery { budget: 1000, is_numbered: false },
        _ => return Case { agent: world.session(&own), own: Some(own), target, scope },
    };
    Case { agent: world.agent(outsider, world.folder(0)), own: None, target, scope }
}

fn arguments(op: &str, case: &Case, worktree: &str) -> Value {
    let more = match op {
        "wait" => json!({ "timeout": 0.01 }),
        "send" | "steer" | "request_attention" => json!({ "message": op }),
        "respond" => json!({ "response": "yes" }),
        "create_lane" | "create" | "fork" => json!({ "name": op, "role": "explore" }),
        "request_scope" => json!({ "coverage": "session", "capabilities": ["control"] }),
        "release_scope" => json!({ "scope_id": case.scope }),
        "attenuate" => json!({ "session_id": "create_lane" }),
        "rename" | "set_group" => json!({ "name": "new" }),
        "reorder_pins" => json!({ "session_ids": [case.target] }),
        "set_model" => json!({ "model_id": "local/a" }),
        "set_effort" => json!({ "effort": "low" }),
        "worktree_bind" => json!({ "worktree": worktree }),
        _ => json!({}),
    };
    let mut all = json!({ "op": op, "session_id": case.target });
    more.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
    all
}

fn is_allowed(outcome: Result<ToolOutput>) -> bool {
    match outcome {
        // It was let through to find that nothing is being asked.
        Ok(_) | Err(Error::Session(cairn_sessions::Error::NotAsked(_))) => true,
        Err(Error::Session(error)) if error.is_denial() => false,
        Err(error) => {
            let is_known = ["has no tool", "only a session at work"]
                .iter()
                .any(|it| error.to_string().contains(it));
            assert!(is_known, "neither allowed nor refused: {error}");
            false
        }
    }
}

fn check(kinds: &str) {
    let world = World::new();
    let worktree =
        world.user(0).tool("manage_worktree", json!({ "op": "create" })).json["name"].clone();
    let mut wrong = Vec::new();
    for kind in kinds.split_whitespace() {
        let mut case = arrange(&world, kind);
        for (tool, op, allowed) in TABLE {
            let state = || {
                let session = world.rig.host.sessions.get(&case.target).ok();
                let events = world
                    .rig
                    .host
                    .sessions
                    .events(&SessionId::new(&case.target), 0, u32::MAX)
                    .expect("events");
                json!([session, events, world.rig.server.count()])
            };
            let before = state();
            let outcome =
                case.agent.try_tool(tool, arguments(op, &case, worktree.as_str().expect("a name")));
            world.rest();
            let (said, was_allowed) =
                (format!("{:?}", outcome.as_ref().map(|it| &it.text)), is_allowed(outcome));
            if was_allowed
                != allowed.replace("OVERSEERS", OVERSEERS).split_whitespace().any(|it| it == kind)
            {
                wrong.push(format!("{kind}, {tool} {op}: {said}"));
            }
            assert!(
                was_allowed || state() == before,
                "{kind}: a refused {op} has changed its target"
            );
            if let Some(own) = &case.own {
                let entry = world
                    .audit(own)
                    .into_iter()
                    .rfind(|it| it.operation != "revoke" && it.operation != "oversee")
                    .expect("an entry");
                // A link that the user would have had to confirm was within its scope.
                let is_granted =
                    entry.verdict != Verdict::Refused && !(*op == "link" && entry.reason.is_some());
                assert_eq!((entry.operation.as_str(), is_granted), (*op, was_allowed), "{kind}");
            }
            let changes_grants =
                "request_scope link release_scope unlink retire_lane release retire";
            if was_allowed && changes_grants.split(' ').any(|it| it == *op) {
                case = arrange(&world, kind);
                let _ = case
                    .own
                    .as_ref()
                    .filter(|_| *op == "request_scope")
                    .map(|it| world.lane(it, "create_lane"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_overseer_does_exactly_what_its_links_and_scopes_allow() {
    check(OVERSEERS);
}

#[test]
fn no_other_caller_has_an_overseers_authority() {
    check(OTHERS);
}

#[test]
fn the_table_has_every_operation() {
    for tool in [LINK, ADMIN] {
        let schema = (OPERATIONS.find_tool(tool).expect("a tool").schema)();
        let ops = schema["properties"]["op"]["enum"].as_array().expect("ops").iter();
        let listed = TABLE.iter().filter(|it| it.0 == tool).map(|it| it.1);
        assert_eq!(ops.filter_map(Value::as_str).collect::<BTreeSet<_>>(), listed.collect());
    }
}

#[test]
fn what_is_always_the_users_stays_so_even_with_full_access() {
    let world = World::new();
    for kind in ["full-access", "lane", "target", "client"] {
        let Case { agent, target: id, scope, .. } = arrange(&world, kind);
        let id = || id.clone();
        let outcomes = [
            agent
                .try_run(StartSession {
                    task: "Go".into(),
                    oversees: true,
                    ..StartSession::default()
                })
                .map(drop),
            agent.try_run(SetOverseer { id: id(), is_on: true }).map(drop),
            agent
                .try_run(LinkSessions { overseer: id(), target: id(), is_confirmed: true })
                .map(drop),
            agent.try_run(UnlinkSessions { id: id(), other: None }).map(drop),
            agent
                .try_run(GrantScope { id: id(), terms: Terms::default(), is_standing: true })
                .map(drop),
            agent.try_run(RevokeScope { scope_id: scope }).map(drop),
            agent.try_run(SetWaking { id: id(), ..SetWaking::default() }).map(drop),
            agent.try_run(WakeNow { id: id() }).map(drop),
            agent.try_run(ReadAudit { id: None, count: 1 }).map(drop),
            agent
                .try_run(SetSession {
                    id: id(),
                    shelving: Reshelving::default(),
                    ..SetSession::default()
                })
                .map(drop),
            agent.try_run(DeleteSession { id: id() }).map(drop),
            agent.try_run(RemoveWorktree { name: "any".into(), is_forced: true }).map(drop),
        ];
        for outcome in outcomes {
            assert!(matches!(outcome, Err(Error::Forbidden { .. })), "{kind}: {outcome:?}");
        }
    }
}
