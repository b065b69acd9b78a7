use std::collections::HashSet;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use super::*;

/// The host's own tests crash a turn at each of its events.
const KILLS: usize = 6;
const STEPS: usize = 4;

/// Each step leaves a line, and the id of a process that would stay if nothing ended it.
fn counted_steps(name: &str) -> String {
    let step = |number| {
        shell(&format!("sleep 600 & echo $! >> ~/pids; echo {name}-{number} >> ~/log; sleep 0.02"))
            + &create(&format!("{name}-{number}"), "x")
    };
    // The turn cannot end before the kill.
    let last = shell(&format!("until [ -e ~/{name}-killed ]; do sleep 0.02; done"));
    (0..STEPS).map(step).collect::<String>() + &last + "@say finished"
}

fn lines(rig: &Rig, name: &str) -> Vec<String> {
    std::fs::read_to_string(rig.home().join(name))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn killing_the_engine_anywhere_loses_nothing_repeats_nothing_and_leaves_nothing_running() {
    let (rig, mut random) = (Rig::new(), TestRunner::new(cairn_testkit::seeded(1)));

    for round in 0..KILLS {
        // After so many requests to the model, and so many microseconds more.
        let (requests, delay) =
            (1..=2 * STEPS, 0..30_000u64).new_tree(&mut random).unwrap().current();
        let earlier = rig.server.requests().len();
        let id = rig.detach(&["--yes"], &counted_steps(&format!("r{round}")));
        let engine = rig.engine().unwrap();
        rig.server.await_requests(earlier + requests);
        run(&rig, &["sessions", "send", &id, "--detach", "--yes", "A follow-up."]);
        let acknowledged = rig.show(&id)["events"].as_array().unwrap().clone();
        thread::sleep(Duration::from_micros(delay));
        rig.kill(&engine);
        eventually(|| rig.engine().is_none().then_some(()));

        let found = rig.show(&id);
        assert!(found["events"].as_array().unwrap().starts_with(&acknowledged));
        assert_eq!(found["status"], "interrupted");
        rig.write(rig.home().join(format!("r{round}-killed")), "");
        rig.ends(0, &["sessions", "resume", "--yes", &id]);
        let end = rig.show(&id);
        assert_eq!(end["text"], "finished", "{end:#}");
        assert_eq!(
            rig.events(&id, "message").iter().filter(|it| it["text"] == "A follow-up.").count(),
            1
        );
        assert!(rig.events(&id, "call").len() <= 2 * STEPS + 1, "{end:#}");
    }
    let log = lines(&rig, "log");
    assert_eq!(log.iter().collect::<HashSet<_>>().len(), log.len());
    assert!(log.len() >= KILLS * (STEPS - 1), "{} steps", log.len());
    eventually(|| (!rig.is_alive(&lines(&rig, "pids").join(","))).then_some(()));
}

#[test]
fn a_call_that_was_cut_off_comes_back_as_unknown() {
    let rig = Rig::new();
    let task = shell("echo once >> log; echo $$ > ~/pid; sleep 600");
    let attached = cairn(&rig, &["agent", "--yes", "--json", &task]).spawn().unwrap();
    let pid = rig.await_pid("pid");
    rig.kill_engine();
    let output = attached.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["status"]), (Some(1), &json!("interrupted")));
    eventually(|| (!rig.is_alive(&pid)).then_some(()));
    assert_has(
        &run(&rig, &["sessions", "resume", "--yes", &id_of(&report)]).stdout,
        &["Outcome unknown"],
    );
    assert_eq!(rig.text_of("log"), "once\n");
    rig.refuses(3, &["undo", "--session", &id_of(&report)], &["was cut off", "--yes"]);
}

#[test]
fn an_outside_agent_ends_with_the_engine_and_its_own_death_fails_the_turn_resumably() {
    let rig = Rig::new();
    for (name, kills_engine, status) in [("a", true, "interrupted"), ("b", false, "failed")] {
        let task = format!("@run echo $PPID > ~/{name}; echo $$ > ~/{name}-child; sleep 600");
        let id = rig.detach(&["--model", "agent:fake", "--yes"], &task);
        let (agent, child) = (rig.await_pid(name), rig.await_pid(&format!("{name}-child")));
        if kills_engine {
            rig.kill_engine()
        } else {
            rig.kill(&agent)
        }
        let reason = text(&rig.await_status(&id, status)["reason"]);
        assert_has(&reason, &[if kills_engine { "engine ended" } else { "killed by signal 9" }]);
        eventually(|| (!rig.is_alive(&agent) && !rig.is_alive(&child)).then_some(()));
        assert_has(
            &run(&rig, &["sessions", "resume", &id]).stdout,
            &["default: Your turn was cut off"],
        );
    }
}

#[test]
fn eight_commands_at_once_share_one_engine_which_keeps_its_port_and_wants_a_token() {
    let rig = Rig::without_sandbox();
    let task = shell("ps -o ppid= -p $PPID");
    let running: Vec<_> =
        (0..8).map(|_| cairn(&rig, &["agent", "--yes", &task]).spawn().unwrap()).collect();
    let said = running
        .into_iter()
        .map(|it| String::from_utf8(it.wait_with_output().unwrap().stdout).unwrap());
    let engines: HashSet<String> =
        said.map(|it| it.trim_start_matches("Done:").trim().to_owned()).collect();
    assert_eq!(engines, HashSet::from([rig.engine().unwrap()]));
    rig.refuses(1, &["serve"], &["running already"]);

    let port = json(&rig, &["serve", "--status"])["port"].clone();
    for path in ["call", "stop"] {
        let refusal = ureq::post(format!("http://127.0.0.1:{port}/{path}"))
            .header("authorization", "Bearer guess")
            .send("{}");
        assert!(matches!(refusal, Err(ureq::Error::StatusCode(401))));
    }
    let card = rig.home().join("cairn/data/engine.json").metadata().unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&card) & 0o777, 0o600);
    run(&rig, &["serve", "--stop"]);
    run(&rig, &["sessions"]);
    assert_eq!(json(&rig, &["serve", "--status"])["port"], port);
}

#[test]
fn the_engine_exits_when_idle_and_gives_way_to_another_build_only_then() {
    let rig = Rig::new();
    assert!(run(&rig, &["serve", "--idle", "0"]).stdout.starts_with("The engine is process"));
    let newer = rig.home().join("newer");
    // Copied by another process: a file that this one has open for writing could not be run.
    assert!(
        rig.command("cp").arg(env!("CARGO_BIN_EXE_cairn")).arg(&newer).status().unwrap().success()
    );
    let use_newer =
        || assert!(rig.command(&newer).arg("sessions").output().unwrap().status.success());
    let id = rig.detach(&[], "@hang");
    let first = rig.engine();
    use_newer();
    assert_eq!(rig.engine(), first);
    run(&rig, &["sessions", "stop", &id]);
    use_newer();
    assert!(rig.engine().is_some() && rig.engine() != first);
}
