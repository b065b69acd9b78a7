//! Asking for scopes, narrowing them, and their limits.

use super::*;

fn request(more: Value) -> String {
    admin("request_scope", "", more)
}

#[test]
fn a_request_is_shown_whole_outlasts_a_crash_and_can_only_be_narrowed() {
    let rig = Rig::with_config(ASLEEP);
    let [kept, hidden] =
        ["@say Kept", "@say Hidden"].map(|task| rig.agent(&["--role", "explore"], task).0);
    let wanted = json!({ "coverage": "workspace", "capabilities": ["observe", "control"], "max_tokens": 900_000, "reason": "Tidy\nCovers nothing" });
    let calls = [
        request(wanted),
        admin("inventory", "", json!({})),
        admin("inventory", "", json!({ "query": "hidden" })),
        send(&kept, "Go"),
    ];
    let asked = rig.attempt(&["oversee", "--yes", &calls.concat()]);
    assert_eq!(asked.status, Some(3));
    assert_has(
        &asked.stderr,
        &[
            "Covers the sessions in",
            "May control: send",
            "tokens 900000",
            "\"Tidy\\nCovers nothing\"",
            "narrow",
        ],
    );
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    rig.kill_engine();
    for wider in [&["--capabilities", "spawn"][..], &["--all-sessions"], &["--max-tokens", "1m"]] {
        rig.refuses(
            2,
            &[&["sessions", "respond", &id, "yes"], wider].concat(),
            &["can only be narrowed"],
        );
    }
    rig.ends(
        0,
        &["sessions", "respond", &id, "yes", "--capabilities", "observe", "--session", &kept[..6]],
    );
    let said = rig.results(&id);
    assert_has(&said[0], &[&format!("observe over session {kept}")]);
    assert!(said[1].contains(&kept) && !said.concat().contains(&hidden));
    assert_has(&said[3], &["no scope that gives control"]);
}

#[test]
fn standing_consent_covers_later_requests_within_it_and_they_share_its_limits() {
    let rig = Rig::with_config(ASLEEP);
    let wanted = || request(json!({ "capabilities": ["spawn"], "max_sessions": 2 }));
    let id = id_of(&rig.ends(3, &["oversee", &wanted()]));
    rig.ends(0, &["sessions", "respond", &id, "always"]);
    let held = text(&json(&rig, &["sessions", "scopes"])["scopes"][1]["scope_id"]);
    let create = |name| admin("create", "", json!({ "name": name, "role": "explore" }));
    let release = admin("release_scope", "", json!({ "scope_id": held }));
    let said =
        rig.order(&id, &[create("a"), release, create("b"), wanted(), create("b"), create("c")]);
    for (at, part) in [(2, "no scope"), (3, "You hold"), (4, "is made"), (5, "sessions 2")] {
        assert_has(&said[at], &[part]);
    }
    let wider = request(json!({ "coverage": "all", "capabilities": ["observe", "control"] }));
    let asked = rig.ends(3, &["sessions", "send", &id, &wider]);
    assert_eq!(asked["interactions"][0]["capabilities"], json!(["observe"]));
    rig.ends(0, &["sessions", "respond", &id, "no"]);
    assert_has(&rig.audit(&id), &["refused", "it was not allowed"]);
}

#[test]
fn a_nested_overseer_narrows_shares_the_tokens_and_ends_with_the_scope_above() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let scope = json(
        &rig,
        &["sessions", "grant", &id, "--capabilities", "observe,spawn", "--max-tokens", "1k"],
    );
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
    run(&rig, &["sessions", "revoke", &text(&scope["scope_id"])]);
    assert_eq!(rig.show(&deputy)["oversight"]["is_overseer"], false);
}

#[test]
fn lanes_spend_against_their_overseers_cap() {
    let rig = Rig::scripted(shop(), QUICK, |request| Script {
        input_tokens: Some(1000),
        ..puppet(request)
    });
    let work = call("read_file", json!({ "path": "money.py" })).repeat(6) + "@say Read";
    let paused =
        rig.ends(3, &["oversee", "--max-tokens", "5k", &(explorer("a", &work) + "@say Started")]);
    let (id, lane) = (id_of(&paused), rig.lane(&id_of(&paused), "a"));
    assert_has(
        &text(&rig.await_status(&lane, "waiting_for_input")["reason"]),
        &[&format!("overseer {id} has used")],
    );
    rig.ends(0, &["sessions", "resume", &id, "--max-tokens", "1m"]);
    assert_eq!(rig.show(&lane)["text"], "Read");
}

#[test]
fn a_link_beyond_what_it_holds_needs_the_user_and_organizing_shows_in_the_list() {
    let rig = Rig::with_config(ASLEEP);
    let [a, b, c] =
        ["@say A", "@say B", "@say C"].map(|task| rig.agent(&["--role", "explore"], task).0);
    let id = rig.overseer();
    rig.refuses(
        1,
        &["sessions", "grant", &id, "--all-sessions", "--capabilities", "control"],
        &["gives only"],
    );
    run(
        &rig,
        &["sessions", "grant", &id, "--all-sessions", "--capabilities", "organize,restructure"],
    );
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
    let listed = run(&rig, &["sessions"]).stdout;
    assert_eq!(listed.lines().map(|it| &it[..8]).collect::<Vec<_>>(), [&b, &a, &id]);
    assert!(listed.contains("group \"Old\"") && !listed.contains("Unseen"));
    assert_has(&run(&rig, &["sessions", "--archived"]).stdout, &[&c]);
    assert_eq!(json(&rig, &["sessions", "set", &c, "--archive=off"])["is_archived"], false);

    let asked = rig.ends(3, &["sessions", "send", &id, &admin("link", &a, json!({}))]);
    assert_has(&text(&asked["interactions"][0]["summary"]), &[&id, &a]);
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert_eq!(rig.show(&a)["oversight"]["overseen_by"], json!([id]));
}

#[test]
fn full_access_skips_approvals_and_deletes_only_what_is_not_running() {
    let rig = Rig::with_config(&format!("{ASLEEP}full_access = true"));
    let (idle, busy) = (rig.agent(&[], "@say Bye").0, rig.detach(&["--role", "explore"], "@hang"));
    let (id, all) =
        (rig.overseer(), json!({ "coverage": "all", "capabilities": ["restructure", "control"] }));
    let said = rig.order(
        &id,
        &[request(all), admin("delete", &busy, json!({})), admin("delete", &idle, json!({}))],
    );
    assert_has(&said.concat(), &["by full access", "is at work", &format!("Deleted {idle}")]);
    assert_has(&rig.audit(&idle), &["granted", "delete"]);
    rig.write(".cairn/config.toml", "oversight.full_access = true");
    run(&rig, &["trust", "--yes"]);
    rig.refuses(1, &["oversee", "Go"], &["only your own config"]);
}

#[test]
fn a_queued_message_is_dropped_when_the_user_takes_back_all_that_allowed_it() {
    let rig = Rig::with_config(ASLEEP);
    let (id, busy) = (rig.overseer(), rig.detach(&[], "@hang"));
    let grant = ["sessions", "grant", &id, "--session", &busy, "--capabilities", "control"];
    let scope = text(&json(&rig, &grant)["scope_id"]);
    run(&rig, &["sessions", "link", &id, &busy, "--yes"]);
    rig.order(&id, &[send(&busy, "Later")]);
    run(&rig, &["sessions", "unlink", &id]);
    assert_eq!(rig.show(&busy)["queued"], json!(["Later"]));
    run(&rig, &["sessions", "revoke", &scope]);
    assert_eq!(rig.show(&busy)["queued"], json!([]));
    assert_has(&text(&rig.events(&busy, "warning")[0]["text"]), &["lost its authority", "Later"]);
}
