//! A database that stops taking writes. The tests of the binary kill the engine's process.

use std::collections::HashSet;

use crate::*;

#[test]
fn a_crash_at_any_event_loses_nothing_repeats_nothing_and_leaves_nothing_running() {
    const STEPS: usize = 2;
    let mut rig = Rig::new();
    let mut crashes = 0;
    let mut commands = 0;
    for round in 0.. {
        let step = |number| {
            shell(&format!("sleep 600 & echo $! >> ~/pids; echo {round}-{number} >> ~/log"))
                + &create(&format!("{round}-{number}"), "x")
        };
        let script = (0..STEPS).map(step).collect::<String>() + "@say finished";
        let question = call("ask_user", json!({ "questions": [{ "question": "Now?" }] }));
        let id = rig.waiting_agent(&(question + &script));
        rig.run(message(&id, "A follow-up."));
        // The answer is the last event before this round's. The end of a turn is an event too, so
        // a turn that cannot store one stays as a killed process would leave it.
        let last = rig.report(&id).last_event_id + 1 + round;
        rig.fail_writes(&[format!("INSERT ON events WHEN (SELECT max(id) FROM events) >= {last}")]);
        let has_crashed = rig.yes().respond(&id, "Now").status != Status::Completed;
        let acknowledged = json!(rig.log(&id));
        rig.allow_writes();
        if has_crashed {
            crashes += 1;
            rig.0.restart();
            rig.report(&id).because(Status::Interrupted, &["the engine ended"]);
            assert_eq!(json!(rig.log(&id)), acknowledged);
            rig.yes().resume(&id).completed();
        }
        assert_eq!(rig.report(&id).text, "finished", "{}", rig.transcript(&id));
        let messages = rig.events(&id, "message");
        assert_eq!(messages.iter().filter(|it| it["text"] == "A follow-up.").count(), 1);
        // The follow-up takes the place of a call that had not begun.
        let calls = rig.events(&id, "call");
        assert!((2 * STEPS..=1 + 2 * STEPS).contains(&calls.len()), "{}", rig.transcript(&id));
        commands += calls.iter().filter(|it| it["name"] == "shell").count();
        if !has_crashed {
            break;
        }
    }
    // Each call has three events: the reply, the call and its result.
    assert!(crashes > 2 * STEPS * 3, "{crashes} crashes");
    let log = rig.text_of(rig.home().join("log"));
    assert_eq!(log.lines().collect::<HashSet<_>>().len(), log.lines().count());
    assert_eq!(log.lines().count(), commands);
    assert!(!rig.is_alive(&rig.text_of(rig.home().join("pids")).trim().replace('\n', ",")));
}

#[test]
fn with_an_unwritable_database_nothing_is_run_or_acknowledged_and_the_session_resumes_later() {
    let rig = Rig::new();
    let id = rig.yes().detach(&(shell(GATE) + &shell("echo once >> log")));
    rig.at_gate(|| {
        rig.fail_writes(&[
            "INSERT ON events",
            "INSERT ON sessions",
            "UPDATE ON sessions",
            "INSERT ON inbox",
        ]);
        rig.try_run(message(&id, "lost?")).refused(&["disk is full"]);
    });
    rig.await_halt(&id).because(Status::Interrupted, &["could be stored", "disk is full"]);
    rig.try_run(resumption(&id)).refused(&["disk is full"]);
    rig.try_run(task("x")).refused(&["disk is full"]);
    assert!(!rig.path("log").exists());

    rig.allow_writes();
    rig.yes().resume(&id).completed();
    assert_eq!(rig.text_of("log"), "once\n");
}
