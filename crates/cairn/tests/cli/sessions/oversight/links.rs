//! Activation, lanes and links.

use super::*;

fn tools_of_last_request(rig: &Rig) -> String {
    let tools = rig.server.requests().last().expect("a request").body["tools"].clone();
    tools.as_array().expect("tools").iter().map(|it| text(&it["function"]["name"]) + " ").collect()
}

#[test]
fn only_the_users_own_top_level_session_oversees_and_the_mode_ends_with_its_binding() {
    let rig = Rig::with_config(ASLEEP);
    let (id, said) = rig.agent(&[], &call("agent_explore", json!({ "message": "@say Hi" })));
    assert!(!tools_of_last_request(&rig).contains("session_"));
    rig.refuses(
        1,
        &["sessions", "oversee", &said["Done: session_id: ".len()..][..8]],
        &["is a child of", "fork"],
    );
    let is_on = |id: &str| rig.show(id)["oversight"]["is_overseer"] == true;
    let turn_on = || {
        run(&rig, &["sessions", "oversee", &id]);
        run(&rig, &["sessions", "grant", &id]);
        assert!(is_on(&id));
    };
    let has_ended = |why: &str| {
        assert!(!is_on(&id) && json(&rig, &["sessions", "scopes"])["scopes"] == json!([]));
        rig.refuses(1, &["sessions", "grant", &id], &[why, "cairn sessions oversee"]);
    };
    turn_on();
    rig.order(&id, &[link("create_lane", "", json!({ "name": "a", "role": "explore" }))]);
    assert_has(&tools_of_last_request(&rig), &["agent_session_link session_admin"]);
    rig.refuses(1, &["sessions", "oversee", &rig.lane(&id, "a")], &["made it"]);
    assert!(!is_on(&id_of(&json(&rig, &["sessions", "fork", &id]))));
    rig.kill_engine();
    assert!(is_on(&id) && json(&rig, &["sessions", "scopes"])["scopes"][0]["holder"] == id);
    run(&rig, &["serve", "--stop"]);
    has_ended("the engine was stopped");
    turn_on();
    rig.lane(&id, "a");
    let worktree = text(&json(&rig, &["worktrees", "create"])["name"]);
    run(&rig, &["worktrees", "bind", &worktree, &id]);
    has_ended("moved to another folder");
    turn_on();
    rig.ends(0, &["sessions", "handoff", &id, "@say Mine"]);
    has_ended("took over");
}

#[test]
fn there_are_twelve_lanes_at_most_and_only_an_inactive_one_is_retired() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let lane = |name: &str, key: &str| {
        link("create_lane", "", json!({ "name": name, "role": "explore", "idempotency_key": key }))
    };
    let retire = |name| link("retire_lane", name, json!({}));
    let mut calls: Vec<String> =
        (1..=13).map(|it| lane(&format!("n{it}"), &format!("k{it}"))).collect();
    calls.extend([
        lane("other", "k1"),
        lane("N2", ""),
        send("n1", "@hang"),
        retire("n1"),
        link("unlink", "n1", json!({})),
        lane("n13", ""),
        retire("n2"),
        lane("n13", ""),
    ]);
    let said = rig.order(&id, &calls);
    for (at, part) in [
        (11, "is made"),
        (12, "12 lanes at most"),
        (13, "made before"),
        (14, "made before"),
        (16, "at work"),
        (18, "at most"),
        (19, "retired"),
        (20, "is made"),
    ] {
        assert_has(&said[at], &[part]);
    }
    assert_eq!(json(&rig, &["sessions"])["sessions"].as_array().map(Vec::len), Some(14));
}

#[test]
fn a_link_is_confirmed_reaches_another_workspace_and_gives_only_single_approvals() {
    let (rig, elsewhere) = (Rig::with_config(ASLEEP), shop());
    let (id, there) = (rig.overseer(), elsewhere.root().to_string_lossy().into_owned());
    let (target, _) = rig.agent(&["-C", &there, "--name", "Far away"], "@say Hello");
    let unconfirmed = rig.attempt(&["sessions", "link", &id, &target]);
    assert_eq!(unconfirmed.status, Some(3));
    assert_has(&unconfirmed.stderr, &[&id, "@say Ready", &target, "Far away", "--yes"]);
    assert_has(&rig.order(&id, &[link("read", &target, json!({}))])[0], &["no link"]);
    run(&rig, &["sessions", "link", &id, &target, "--yes"]);
    assert_has(&run(&rig, &["sessions", "links", &target]).stdout, &["overseen by", &id]);

    let secret = call("ask_user", json!({ "questions": [{ "question": "Key?", "secret": true }] }));
    let work = [
        question(),
        shell("touch made"),
        call("web_fetch", json!({ "url": rig.server.url })),
        secret,
    ]
    .concat();
    let respond = |answer| link("respond", &target, json!({ "response": answer }));
    let keyed = |message: &str| {
        link("send", &target, json!({ "message": message, "idempotency_key": "k" }))
    };
    let next = || wait(&target);
    let calls = [
        keyed(&work),
        keyed(&work),
        keyed("Other"),
        next(),
        respond("Green"),
        next(),
        respond("always"),
        respond("yes"),
        next(),
        respond("yes"),
        respond("no"),
        next(),
        respond("hunter2"),
    ];
    // Its own `--yes` must not reach a session that it did not start.
    let shown = run(&rig, &["sessions", "send", &id, "--yes", &calls.concat()]).stderr;
    assert_has(&shown, &["was answered \"yes\" to: Run this command?\n    touch made"]);
    let said = rig.results(&id).split_off(1);
    for (at, part) in [
        (1, "sent before"),
        (2, "another message"),
        (3, "Tea?"),
        (5, "touch made"),
        (6, "only the user"),
        (9, "only the user"),
        (12, "only the user may give a secret"),
    ] {
        assert_has(&said[at], &[part]);
    }
    assert!(elsewhere.path("made").exists());
    assert_has(
        &rig.server.requests().iter().flat_map(|it| it.texts()).collect::<String>(),
        &[&format!("[From overseer {id}, not from the user]")],
    );
    assert_has(
        &rig.audit(&target),
        &["granted", "\"yes\" to: Run this command?\\n    touch made", "refused"],
    );

    let said = rig.order(
        &id,
        &[link("stop", &target, json!({})), link("compact", &target, json!({})), wait(&target)],
    );
    assert_has(&said[0], &["Idle after it was stopped"]);
    assert_eq!(rig.events(&target, "compacted").len(), 1);
    run(&rig, &["sessions", "unlink", &target]);
    assert_has(&rig.order(&id, &[send(&target, "More")])[0], &["no link"]);
}

#[test]
fn what_a_lane_needs_of_the_user_comes_to_them_at_the_overseer() {
    let rig = Rig::with_config(QUICK);
    let lane = link(
        "create_lane",
        "",
        json!({ "name": "a", "worktree": "none", "message": shell("touch made") }),
    );
    let asked = rig.ends(3, &["oversee", &(lane + "@say Yours to decide")]);
    let id = id_of(&asked);
    assert_eq!(asked["interactions"][0]["session_id"], rig.lane(&id, "a"));
    assert_eq!(rig.ends(0, &["sessions", "respond", &id, "yes"])["session_id"], id);
    assert!(rig.path("made").exists());
}

#[test]
fn stopping_an_overseer_stops_its_lanes_until_it_is_resumed() {
    let rig = Rig::with_config(QUICK);
    let (id, other) = (rig.overseer(), rig.detach(&["--role", "explore"], "@hang"));
    run(&rig, &["sessions", "link", &id, &other, "--yes"]);
    rig.order(&id, &[explorer("a", "@hang")]);
    let lane = rig.lane(&id, "a");
    run(&rig, &["sessions", "stop", &id]);
    assert_eq!([&lane, &other].map(|it| text(&rig.show(it)["status"])), ["cancelled", "running"]);
    assert_has(
        &run(&rig, &["sessions", "wake", &id]).stdout,
        &["held since you stopped it", "pending updates: 1"],
    );
    assert_eq!(rig.wakes(&id), 0);
    run(&rig, &["sessions", "resume", &id, "--detach"]);
    assert_eq!(rig.show(&lane)["status"], "running");
}

#[test]
fn a_command_that_an_overseer_runs_has_its_authority_and_no_more() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let command = format!(
        "{} call agent_session_link '{}'",
        env!("CARGO_BIN_EXE_cairn"),
        json!({ "op": "create_lane", "name": "a", "role": "explore" })
    );
    let as_user = format!("{} sessions grant {id} --all-sessions", env!("CARGO_BIN_EXE_cairn"));
    run(&rig, &["sessions", "send", &id, "--yes", &(shell(&command) + &shell(&as_user))]);
    rig.lane(&id, "a");
    assert_has(&rig.results(&id)[1], &["may not act as the user"]);
}
