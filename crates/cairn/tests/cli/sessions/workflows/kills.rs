//! A run outlives the engine's process. The `runs` crate cuts each built-in off at every point.

use std::{
    fs::File,
    io,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
};

use cairn_testkit::{Received, Script, WAIT_TIMEOUT, assert_has, cued};

use super::{CHECK, build_cues};
use crate::{
    sessions::{Rig, id_of, text},
    shop,
};

#[test]
fn a_build_that_is_killed_in_the_builder_or_after_an_edit_resumes_to_the_same_result() {
    let points = ["Write a plan", "Implement the plan now"];
    let answer = cued(build_cues());
    let is_at = |request: &Received, words: &str| {
        let texts = request.texts();
        // An agent's second request comes after its edit.
        let at = texts.len().saturating_sub(if words == "Write a plan" { 1 } else { 3 });
        texts[at].contains(words)
    };
    let has_stalled = points.map(|_| AtomicBool::new(false));
    let script = move |request: &Received| match points.iter().position(|it| is_at(request, it)) {
        Some(at) if !has_stalled[at].swap(true, Ordering::Relaxed) => {
            Script { stalls: true, ..Script::text("") }
        }
        _ => answer(request),
    };
    let rig = Rig::scripted(shop(), &format!("discovery = 'none'\n{CHECK}"), script);
    let id = id_of(&rig.ends(0, &["build", "round up by two", "--yes", "--detach"]));
    for words in points {
        rig.server.await_request(|request| is_at(request, words));
        rig.kill_engine();
        rig.ends(0, &["sessions", "resume", &id, "--yes", "--detach"]);
    }
    let report = rig.ends(0, &["sessions", "follow", &id]);
    assert_eq!(report["text"], "It adds two now.\n\nChanged: money.py\nChecks passed: test.");
    assert_eq!(rig.text_of("money.py"), "STEP = 2\n");
}

#[test]
fn a_command_that_was_cut_off_is_not_run_again_unless_the_user_resumes_once_more() {
    let rig = Rig::new();
    let command = "echo ran >> log; [ -e ~/go ] || sleep 600 > ~/pipe";
    rig.add_workflow("deploy", &format!("---\nsteps:\n  - {{ id: first, run: echo first >> log }}\n  - id: deploy\n    run: {command}\n---"));
    let pipe = rig.home().join("pipe");
    assert!(rig.command("mkfifo").arg(&pipe).status().unwrap().success());
    let id = id_of(&rig.ends(0, &["deploy", "x", "--detach"]));
    // The pipe opens when the command has started, and closes when it has died.
    let (sender, events) = mpsc::channel();
    thread::spawn(move || {
        let mut pipe = File::open(pipe).unwrap();
        sender.send(()).unwrap();
        io::copy(&mut pipe, &mut io::sink()).unwrap();
        sender.send(()).unwrap();
    });
    events.recv_timeout(WAIT_TIMEOUT).expect("the command starts");
    rig.kill_engine();
    events.recv_timeout(WAIT_TIMEOUT).expect("the command dies with the engine");
    rig.write(rig.home().join("go"), "");
    assert_has(
        &text(&rig.ends(1, &["sessions", "resume", &id])["reason"]),
        &["deploy: it was cut off, and its outcome is unknown"],
    );
    assert_eq!(rig.text_of("log"), "first\nran\n");
    // The run has its own copy of the file.
    rig.add_workflow("deploy", "broken now");
    rig.ends(0, &["sessions", "resume", &id]);
    assert_eq!(rig.text_of("log"), "first\nran\nran\n");
}

#[test]
fn stopping_a_run_stops_its_steps_and_a_question_outlives_the_engine() {
    let rig = Rig::new();
    let steps = "  - { id: colour, ask: Which colour?, choices: [red, no] }\n  - { id: paint, agent: pair, prompt: \"@hang\" }";
    rig.add_workflow("paint", &format!("---\nsteps:\n{steps}\n---"));
    let id = id_of(&rig.ends(3, &["paint", "x"]));
    rig.kill_engine();
    rig.ends(0, &["sessions", "respond", &id, "2", "--detach"]);
    rig.await_requests(1);
    rig.ends(0, &["sessions", "stop", &id]);
    let sessions = rig.ends(0, &["sessions"])["sessions"].clone();
    assert_eq!([&sessions[0]["status"], &sessions[1]["status"]], ["cancelled"; 2]);
    assert_eq!(rig.events(&id, "answered")[0]["answer"]["answers"]["colour"], "no");
    assert_eq!(rig.events(&id, "asked").len(), 1);
}
