//! Ways round a grant that must stay closed.

use cairn_host::operations::oversight::linking::ListLinks;
use cairn_sessions::{Capability::*, SessionId};

use super::*;

#[track_caller]
fn refused(agent: &Frontend, tool: &str, arguments: Value, part: &str) {
    let said = agent.try_tool(tool, arguments).expect_err("a refusal").to_string();
    assert!(said.contains(part), "{said}");
}

#[test]
fn what_a_session_makes_counts_against_the_scope_that_set_it_going() {
    let world = World::new();
    let (overseer, target) = (world.start(0, true), world.start(0, true));
    let control = terms(Coverage::Session(SessionId::new(&target)), &[Control]);
    let limited = Terms { sessions: Some(1), worktrees: Some(0), ..control };
    world.grant(&overseer, limited, false).expect("a scope");
    world
        .session(&overseer)
        .tool(LINK, json!({ "op": "send", "session_id": target, "message": "Go" }));
    world.rest();
    let driven = world.session(&target);
    world.child(&target).expect("a child");
    world.child(&target).refused(&["sessions 1"]);
    refused(
        &driven,
        LINK,
        json!({ "op": "create_lane", "name": "a", "role": "explore" }),
        "sessions 1",
    );
    refused(&driven, "manage_worktree", json!({ "op": "create" }), "worktrees 0");
}

#[test]
fn a_worktree_is_out_of_reach_while_a_session_outside_the_scope_works_there() {
    let world = World::new();
    let (overseer, member) = (world.start(0, true), world.start(0, false));
    let (other, their_overseer) = (world.start(0, false), world.start(0, true));
    for (holder, id) in [(&overseer, &member), (&their_overseer, &other)] {
        world
            .grant(holder, terms(Coverage::Session(SessionId::new(id)), &[Worktree]), false)
            .expect("a scope");
    }
    let theirs = world.session(&their_overseer);
    let name =
        theirs.tool(ADMIN, json!({ "op": "worktree_create", "session_id": other })).json["worktree"]
            .clone();
    theirs.tool(ADMIN, json!({ "op": "worktree_bind", "session_id": other, "worktree": name }));
    let own = world.session(&overseer);
    for op in ["merge_preview", "worktree_bind"] {
        refused(
            &own,
            ADMIN,
            json!({ "op": op, "session_id": member, "worktree": name }),
            "another session works",
        );
    }
    refused(
        &own,
        LINK,
        json!({ "op": "create_lane", "name": "a", "worktree": name }),
        "another session works",
    );
}

#[test]
fn a_request_can_neither_find_sessions_nor_cover_all_under_another_name() {
    let world = World::new();
    let (own, hidden) = (world.session(&world.start(0, true)), world.start(1, false));
    let request = |of: &str| json!({ "op": "request_scope", "preview": true, "coverage": "workspace", "of": of, "capabilities": ["control"] });
    for start in [&hidden[..4], "zzzz"] {
        refused(&own, ADMIN, request(start), "the whole id");
    }
    let folder = world.folder(1);
    refused(
        &own,
        ADMIN,
        request(&folder.parent().expect("a parent").to_string_lossy()),
        "in no repository",
    );
    own.tool(ADMIN, request(&folder.to_string_lossy()));
    let top = Coverage::Workspace(folder.ancestors().last().expect("a top").to_owned());
    let granted = world.grant(&world.start(0, true), terms(top, &[Control]), false);
    assert!(granted.is_err_and(|it| it.to_string().contains("gives only")));
}

#[test]
fn a_preview_is_refused_as_the_call_would_be_and_uses_nothing_up() {
    let world = World::new();
    let id = world.start(0, true);
    let (own, lane) = (world.session(&id), world.lane(&id, "a").expect("a lane"));
    let preview = |op| json!({ "op": op, "session_id": lane, "name": "b", "role": "explore", "preview": true });
    refused(&own, ADMIN, preview("attenuate"), "no such scope");
    let wide = terms(Coverage::Tree(SessionId::new(&id)), &[Spawn, Worktree]);
    world
        .grant(&id, Terms { sessions: Some(1), worktrees: Some(0), ..wide }, false)
        .expect("a scope");
    for op in ["attenuate", "create"] {
        own.tool(ADMIN, preview(op));
    }
    own.tool(ADMIN, json!({ "op": "create", "name": "c", "role": "explore" }));
    refused(&own, ADMIN, preview("create"), "sessions 1");
    refused(&own, ADMIN, preview("worktree_create"), "worktrees 0");
}

#[test]
fn a_link_made_by_full_access_ends_with_that_setting() {
    let world = World::new();
    world.configure(true);
    let (id, target) = (world.start(0, true), world.start(1, false));
    for some in [&[Restructure, Observe][..], &Capability::ALL] {
        world.grant(&id, terms(Coverage::All, some), false).expect("a scope");
    }
    world.session(&id).tool(ADMIN, json!({ "op": "link", "session_id": target }));
    let count =
        || world.user(0).try_run(ListLinks { id: id.clone() }).expect("links").oversees.len();
    assert_eq!(count(), 1);
    world.configure(false);
    assert_eq!(count(), 0);
}
