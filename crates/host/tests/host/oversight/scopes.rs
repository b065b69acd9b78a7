//! Asking for scopes, passing them on, and their limits.

use cairn_host::operations::{
    oversight::{
        granting::{ListScopes, RevokeScope},
        linking::UnlinkSessions,
    },
    sessions::managing::SetSession,
};
use cairn_sessions::{Capability::*, Reshelving, Response};

use super::*;

fn request(more: Value) -> String {
    admin("request_scope", "", more)
}

#[test]
fn standing_consent_covers_later_requests_within_it_and_they_share_its_limits() {
    let rig = Rig::with_config(ASLEEP);
    let wanted = || request(json!({ "capabilities": ["spawn"], "max_sessions": 2 }));
    let id = rig.user().attend(oversee(&wanted())).waiting().session_id;
    rig.respond(&id, "always").completed();
    let held = rig.run(ListScopes { id: None }).remove(1).scope_id;
    let create = |name| admin("create", "", json!({ "name": name, "role": "explore" }));
    let release = admin("release_scope", "", json!({ "scope_id": held }));
    let said =
        rig.order(&id, &[create("a"), release, create("b"), wanted(), create("b"), create("c")]);
    for (at, part) in [(2, "no scope"), (3, "You hold"), (4, "is made"), (5, "sessions 2")] {
        assert_has(&said[at], &[part]);
    }
    let wider = request(json!({ "coverage": "all", "capabilities": ["observe", "control"] }));
    let asked = rig.user().send(&id, &wider).request();
    assert!(
        matches!(asked, Request::Scope { grant, .. } if grant.capabilities == [Observe].into())
    );
    rig.respond(&id, "no").completed();
    assert_has(&rig.audit(&id), &["refused", "it was not allowed"]);
}

#[test]
fn a_nested_overseer_narrows_shares_the_tokens_and_ends_with_the_scope_above() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let own_tree = terms(Coverage::Tree(id.clone()), &[Observe, Spawn]);
    let scope = rig.grant(&id, Terms { tokens: Some(1000), ..own_tree }).unwrap();
    let attenuate = |more| admin("attenuate", "deputy", more);
    let lane = link("create_lane", "", json!({ "name": "deputy", "role": "explore" }));
    let work = request(json!({ "capabilities": ["control"] })) + &explorer("inner", "Go");
    let calls = [
        lane,
        attenuate(json!({ "capabilities": ["control"] })),
        attenuate(json!({ "max_tokens": 2000 })),
        attenuate(json!({})),
        send("deputy", &work),
        wait("deputy"),
    ];
    let said = rig.order(&id, &calls);
    for (at, part) in [
        (1, "can only narrow"),
        (2, "can only narrow"),
        (3, "now an overseer"),
        (5, "of its 1000 tokens"),
    ] {
        assert_has(&said[at], &[part]);
    }
    let deputy = rig.lane(&id, "deputy");
    assert_has(&rig.results(&deputy)[0], &["nested overseer, so it has only"]);
    assert_has(&rig.order(&id, &[send("deputy", "More")])[0], &["may spend no more"]);
    rig.run(RevokeScope { scope_id: scope.scope_id });
    assert!(!rig.oversight(&deputy).is_overseer);
}

#[test]
fn lanes_spend_against_their_overseers_cap() {
    let rig = Rig::scripted(QUICK, |request| Script {
        input_tokens: Some(1000),
        ..scripted_model(request)
    });
    let work = call("read_file", json!({ "path": "money.py" })).repeat(6) + "@say Read";
    let start = oversee(&(explorer("a", &work) + "@say Started"));
    let id =
        rig.user().attend(StartSession { max_tokens: Some(5000), ..start }).waiting().session_id;
    let lane = rig.lane(&id, "a");
    rig.await_status(&lane, Status::WaitingForInput).paused(&[&format!("overseer {id} has used")]);
    let raised = SessionInput::Resume { max_tokens: Some(1_000_000), max_cost: None };
    rig.user().tell(&id, raised).completed();
    assert_eq!(rig.report(&lane).text, "Read");
}

#[test]
fn a_link_beyond_what_it_holds_needs_the_user_and_organizing_shows_in_the_list() {
    let rig = Rig::with_config(ASLEEP);
    let [a, b, c] = ["@say A", "@say B", "@say C"]
        .map(|text| rig.user().complete(in_role(Role::Explore, text)).session_id);
    let id = rig.overseer();
    rig.grant(&id, terms(Coverage::All, &[Control])).refused(&["gives only"]);
    rig.grant(&id, terms(Coverage::All, &[Organize, Restructure])).unwrap();
    let name = |name: &str| json!({ "name": name });
    rig.order(
        &id,
        &[
            admin("set_pin", &a, json!({})),
            admin("set_pin", &b, json!({})),
            admin("reorder_pins", "", json!({ "session_ids": [b, a] })),
            admin("set_group", &a, name("Old")),
            admin("rename", &b, json!({ "name": "Unseen", "preview": true })),
            admin("archive", &c, json!({})),
        ],
    );
    let listed = rig.run(listing()).describe();
    assert_eq!(listed.lines().map(|it| &it[..8]).collect::<Vec<_>>(), [&*b, &*a, &*id]);
    assert!(listed.contains("group \"Old\"") && !listed.contains("Unseen"));
    assert_has(&rig.run(FindSessions { with_archived: true, ..listing() }).describe(), &[&c]);
    let shelving = Reshelving { is_archived: Some(false), ..Reshelving::default() };
    assert!(
        !rig.run(SetSession { id: c.into(), shelving, ..SetSession::default() })
            .shelving
            .is_archived
    );

    let asked = rig.user().send(&id, &admin("link", &a, json!({}))).request();
    let Request::Link { summary, .. } = asked else { panic!("{asked:?}") };
    assert_has(&summary, &[&id, &a]);
    rig.respond(&id, "yes").completed();
    assert_eq!(rig.oversight(&a).overseen_by, [id]);
}

#[test]
fn full_access_skips_approvals_and_deletes_only_what_is_not_running() {
    let rig = Rig::with_config(&format!("{ASLEEP}full_access = true"));
    let idle = rig.agent("@say Bye");
    let busy = rig.run(in_role(Role::Explore, "@hang")).session_id;
    let (id, all) =
        (rig.overseer(), json!({ "coverage": "all", "capabilities": ["restructure", "control"] }));
    let said = rig.order(
        &id,
        &[request(all), admin("delete", &busy, json!({})), admin("delete", &idle, json!({}))],
    );
    assert_has(&said.concat(), &["by full access", "is at work", &format!("Deleted {idle}")]);
    assert_has(&rig.audit(&idle), &["granted", "delete"]);
    rig.write(".cairn/config.toml", "oversight.full_access = true");
    rig.trust().unwrap();
    rig.try_run(oversee("Go")).refused(&["only your own config"]);
}

#[test]
fn a_queued_message_is_dropped_when_the_user_takes_back_all_that_allowed_it() {
    let rig = Rig::with_config(ASLEEP);
    let (id, busy) = (rig.overseer(), rig.user().detach("@hang"));
    // Its first message must have left the queue.
    rig.server.await_requests(2);
    let scope = rig.grant(&id, terms(Coverage::Session(busy.clone()), &[Control])).unwrap();
    rig.link(&id, &busy);
    rig.order(&id, &[send(&busy, "Later")]);
    rig.run(UnlinkSessions { id: id.to_string(), other: None });
    assert_eq!(rig.report(&busy).queued, ["Later"]);
    rig.run(RevokeScope { scope_id: scope.scope_id });
    assert!(rig.report(&busy).queued.is_empty());
    assert_has(&rig.events(&busy, "warning")[0].to_string(), &["lost its authority", "Later"]);
}

#[test]
fn a_request_that_the_user_narrows_is_audited_as_what_was_granted() {
    let rig = Rig::with_config(ASLEEP);
    let wanted = request(json!({ "capabilities": ["observe", "control"] }));
    let id = rig.user().attend(oversee(&wanted)).waiting().session_id;
    let narrowing = Box::new(Terms { capabilities: Some([Observe].into()), ..Terms::default() });
    let response = Response { text: Some("yes".into()), narrowing, ..Response::default() };
    rig.user().tell(&id, SessionInput::Response { interaction_id: None, response }).completed();
    assert_has(&rig.audit(&id), &["observe over", "narrowed from observe, control"]);
}
