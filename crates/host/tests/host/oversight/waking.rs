//! Updates, and what wakes an overseer.

use cairn_host::operations::oversight::waking::{SetWaking, WakeNow};
use cairn_sessions::State;
use cairn_testkit::{Received, cued};

use super::*;

fn pending(rig: &Rig, id: &SessionId) -> u64 {
    rig.oversight(id).pending_updates
}

fn waking(id: &str) -> SetWaking {
    SetWaking { id: id.into(), ..SetWaking::default() }
}

fn woken_by(id: &str, lane: &str) -> SetWaking {
    SetWaking { target: Some(lane.into()), auto_wake: Some(true), ..waking(id) }
}

fn idle_lanes<const N: usize>(rig: &Rig, names: [&str; N]) -> (SessionId, [SessionId; N]) {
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
    let mut rig = Rig::with_config(ASLEEP);
    let (id, [a, _]) = idle_lanes(&rig, ["a", "b"]);
    for words in ["@say First", "@say Second"] {
        rig.send(&a, words);
    }
    rig.crash();
    assert_eq!((pending(&rig, &id), rig.wakes(&id)), (2, 0));
    rig.user().send(&id, &question()).waiting();
    let news = rig.heard(&id).into_iter().find(|it| it.starts_with("News")).expect("news");
    assert_has(&news, &["(lane \"a\") is Idle", "new updates: 2", "> Second"]);
    assert_lacks(&news, &["First", "lane \"b\""]);
    assert_eq!(pending(&rig, &id), 2);
    rig.respond(&id, "Green").completed();
    assert_eq!(pending(&rig, &id), 0);
}

#[test]
fn each_wake_control_holds_back_or_lets_through_what_it_should() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [a, b]) = idle_lanes(&rig, ["a", "b"]);
    let has_woken = |count| {
        let is_done = || rig.wakes(&id) == count && rig.report(&id).state == State::Idle;
        rig.until(|| is_done().then_some(()));
    };
    let is_held_back = |count| {
        let state = rig.report(&id).state;
        assert_eq!((rig.wakes(&id), pending(&rig, &id), state), (count, 1, State::Idle));
    };
    rig.run(woken_by(&id, "a"));
    rig.send(&b, "@say Quiet");
    is_held_back(0);
    // A wake that is due keeps the sessions from being at rest.
    assert!(rig.host.sessions.is_at_rest());
    rig.send(&a, "@say Loud");
    has_woken(1);
    let snoozed = SetWaking { auto_wake: Some(true), snooze_seconds: Some(3600), ..waking(&id) };
    let overseer = rig.run(snoozed).overseer;
    assert!(overseer.waking.auto_wake && overseer.snooze.seconds_left() > 0);
    rig.send(&b, "@say Later");
    is_held_back(1);
    rig.run(SetWaking { snooze_seconds: Some(0), ..waking(&id) });
    has_woken(2);
    rig.run(SetWaking { min_interval_seconds: Some(3600), ..waking(&id) });
    rig.send(&b, "@say Too soon");
    is_held_back(2);
    rig.run(SetWaking { auto_wake: Some(false), min_interval_seconds: Some(0), ..waking(&id) });
    rig.run(WakeNow { id: id.to_string() });
    has_woken(3);
    let attention = link("request_attention", "", json!({ "message": "Look" }));
    rig.run(message(&a, &(attention + "@hang")));
    has_woken(4);
    assert_has(&rig.heard(&id).concat(), &["It asks for your attention:\n> Look"]);
    rig.run(SetWaking { idle_seconds: Some(1), automatic_turns: Some(2), ..waking(&id) });
    rig.await_status(&id, Status::WaitingForInput).paused(&["2 automatic turns", "resume"]);
    assert_eq!(rig.wakes(&id), 5);
}

#[test]
fn an_overseer_and_a_lane_that_keep_waking_each_other_pause_for_the_user() {
    let cues =
        [("PONG", send("a", "PING") + "@say Sent"), ("PING", "@delay 100\n@say PONG".to_owned())];
    let cues = cues.map(|(words, script)| (words.to_owned(), script));
    let rig = Rig::scripted(QUICK, cued(cues.into()));
    let (id, [a, _]) = idle_lanes(&rig, ["a", "b"]);
    rig.run(message(&a, "PING"));
    rig.await_status(&id, Status::WaitingForInput).paused(&[&id, &a, "woken each other"]);
    assert_eq!(rig.wakes(&id), 6);
    rig.run(SetWaking { automatic_tokens: Some(1), ..waking(&id) });
    rig.user().resume(&id).paused(&["tokens of automatic turns"]);
}

#[test]
fn a_wake_setting_is_for_a_linked_session_only() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [_]) = idle_lanes(&rig, ["only"]);
    assert_eq!(rig.run(woken_by(&id, "only")).links[0].auto_wake, Some(true));
    let other = rig.agent("@say Hello");
    rig.try_run(woken_by(&id, &other)).refused(&["no link"]);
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
            None => scripted_model(request),
        }
    };
    let rig = Rig::scripted(ASLEEP, script);
    let [a, b] = [rig.overseer(), rig.overseer()];
    rig.link(&a, &b);
    rig.link(&b, &a);
    rig.run(message(&a, &send(&b, "You")));
    let is_paused =
        |id: &&SessionId| rig.report(id).reason.is_some_and(|it| it.contains("woken each other"));
    rig.until(|| [&a, &b].into_iter().find(is_paused));
}
