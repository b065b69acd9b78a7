//! Updates, and what wakes an overseer.

use std::io::{BufRead, BufReader};

use cairn_testkit::cued;

use super::*;

fn pending(rig: &Rig, id: &str) -> Value {
    rig.show(id)["oversight"]["pending_updates"].clone()
}

fn idle_lanes<const N: usize>(rig: &Rig, names: [&str; N]) -> (String, [String; N]) {
    let id = rig.overseer();
    rig.order(
        &id,
        &names.map(|name| link("create_lane", "", json!({ "name": name, "role": "explore" }))),
    );
    let lanes = names.map(|name| rig.lane(&id, name));
    (id, lanes)
}

#[test]
fn updates_are_coalesced_outlast_a_crash_and_come_with_the_next_turn() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [a, _]) = idle_lanes(&rig, ["a", "b"]);
    for words in ["@say First", "@say Second"] {
        run(&rig, &["sessions", "send", &a, words]);
    }
    rig.kill_engine();
    assert_eq!((pending(&rig, &id), rig.wakes(&id)), (json!(2), 0));
    run(&rig, &["sessions", "send", &id, "--detach", &question()]);
    rig.await_status(&id, "waiting_for_input");
    let news = rig.heard(&id).into_iter().find(|it| it.starts_with("News")).expect("news");
    assert_has(&news, &["(lane \"a\") is Idle", "new updates: 2", "> Second"]);
    assert!(!news.contains("First") && !news.contains("lane \"b\""));
    assert_eq!(pending(&rig, &id), 2);
    rig.ends(0, &["sessions", "respond", &id, "Green"]);
    assert_eq!(pending(&rig, &id), 0);
}

#[test]
fn each_wake_control_holds_back_or_lets_through_what_it_should() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [a, b]) = idle_lanes(&rig, ["a", "b"]);
    let set = |flags: &[&str]| run(&rig, &[&["sessions", "wake", &id], flags].concat()).stdout;
    let speak = |lane: &str, script: &str| drop(run(&rig, &["sessions", "send", lane, script]));
    let has_woken = |count| {
        eventually(|| (rig.wakes(&id) == count && rig.show(&id)["state"] == "idle").then_some(()))
    };
    let is_held_back = |count| {
        assert_eq!(
            (rig.wakes(&id), pending(&rig, &id), rig.show(&id)["state"].clone()),
            (count, json!(1), json!("idle"))
        )
    };
    set(&["--lane", "a", "--auto", "on"]);
    speak(&b, "@say Quiet");
    is_held_back(0);
    speak(&a, "@say Loud");
    has_woken(1);
    assert_has(&set(&["--auto", "on", "--snooze", "1h"]), &["on, snoozed for"]);
    speak(&b, "@say Later");
    is_held_back(1);
    set(&["--snooze", "0"]);
    has_woken(2);
    set(&["--min-interval", "1h"]);
    speak(&b, "@say Too soon");
    is_held_back(2);
    set(&["--now", "--auto", "off", "--min-interval", "0"]);
    has_woken(3);
    run(
        &rig,
        &[
            "sessions",
            "send",
            &a,
            "--detach",
            &(link("request_attention", "", json!({ "message": "Look" })) + "@hang"),
        ],
    );
    has_woken(4);
    assert_has(&rig.heard(&id).concat(), &["It asks for your attention:\n> Look"]);
    set(&["--idle", "1", "--max-turns", "2"]);
    assert_has(
        &text(&rig.await_status(&id, "waiting_for_input")["reason"]),
        &["2 automatic turns", "resume"],
    );
    assert_eq!(rig.wakes(&id), 5);
}

#[test]
fn an_overseer_and_a_lane_that_keep_waking_each_other_pause_for_the_user() {
    let cues =
        [("PONG", send("a", "PING") + "@say Sent"), ("PING", "@delay 100\n@say PONG".to_owned())];
    let rig = Rig::scripted(
        shop(),
        QUICK,
        cued(cues.map(|(words, script)| (words.to_owned(), script)).into()),
    );
    let (id, [a, _]) = idle_lanes(&rig, ["a", "b"]);
    run(&rig, &["sessions", "send", &a, "PING"]);
    assert_has(
        &text(&rig.await_status(&id, "waiting_for_input")["reason"]),
        &[&id, &a, "woken each other"],
    );
    assert_eq!(rig.wakes(&id), 6);
    run(&rig, &["sessions", "wake", &id, "--max-tokens", "1"]);
    let paused = rig.ends(3, &["sessions", "resume", &id]);
    assert_has(&text(&paused["reason"]), &["tokens of automatic turns"]);
}

#[test]
fn a_wake_setting_is_for_a_linked_session_only() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [_]) = idle_lanes(&rig, ["only"]);
    let set = rig.ends(0, &["sessions", "wake", &id, "--lane", "only", "--auto", "on"]);
    assert_eq!(set["links"][0]["auto_wake"], true);
    let (other, _) = rig.agent(&[], "@say Hello");
    rig.refuses(1, &["sessions", "wake", &id, "--lane", &other, "--auto", "on"], &["no link"]);
}

#[test]
fn two_overseers_that_keep_sending_to_each_other_pause_too() {
    let script = |request: &Received| {
        let last = request.texts().pop().unwrap_or_default();
        match last.split_once("[From overseer ") {
            Some((_, rest)) => Script::calls(&[(
                "agent_session_link",
                json!({ "op": "send", "session_id": rest[..8], "message": format!("No, you {}", request.number) }),
            )]),
            None => puppet(request),
        }
    };
    let rig = Rig::scripted(shop(), ASLEEP, script);
    let [a, b] = [rig.overseer(), rig.overseer()];
    run(&rig, &["sessions", "link", &a, &b, "--yes"]);
    run(&rig, &["sessions", "link", &b, &a, "--yes"]);
    run(&rig, &["sessions", "send", &a, "--detach", &send(&b, "You")]);
    eventually(|| {
        [&a, &b]
            .into_iter()
            .find(|id| rig.show(id)["reason"].to_string().contains("woken each other"))
    });
}

#[test]
fn the_watch_shows_each_state_live_and_never_calls_idle_done() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [a, b]) = idle_lanes(&rig, ["a", "b"]);
    run(&rig, &["sessions", "send", &b, "--detach", "@hang"]);
    rig.kill_engine();
    let mut watch = cairn(&rig, &["sessions", "--watch"]).spawn().expect("it starts");
    let mut lines =
        BufReader::new(watch.stdout.take().expect("a pipe")).lines().map_while(Result::ok);
    let mut shows = |id: &str, parts: &[&str]| {
        let is_it =
            |line: &String| line.starts_with(id) && parts.iter().all(|it| line.contains(it));
        assert!(
            lines.by_ref().inspect(|it| assert!(!it.contains("completed"))).any(|it| is_it(&it))
        );
    };
    shows(&b, &["Unavailable", "interrupted"]);
    run(&rig, &["sessions", "send", &a, "--detach", &question()]);
    shows(&a, &["Waiting for input", "lane of", "new"]);
    run(&rig, &["sessions", "respond", &a, "Green"]);
    shows(&id, &["Idle", "pending updates: 2"]);
    run(&rig, &["sessions", "send", &a, "--detach", "@hang"]);
    shows(&a, &["Running"]);
    watch.kill().and_then(|()| watch.wait()).expect("it ends");
}
