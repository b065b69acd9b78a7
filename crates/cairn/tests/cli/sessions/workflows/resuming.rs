//! However a run is cut off, it resumes to the same result.

use std::{
    collections::HashSet,
    sync::{
        Mutex,
        mpsc::{self, Sender},
    },
    time::Duration,
};

use cairn_testkit::{Received, Script, assert_has, cued};
use regex::Regex;
use serde_json::Value;

use super::plays::{self, Play, cost};
use crate::sessions::{Rig, eventually, id_of, text};

#[derive(Debug, PartialEq)]
struct Result {
    text: String,
    files: Vec<(String, String)>,
}

impl Rig {
    /// Approves a merge, and resumes after `mend`, until the run has completed.
    fn see_through(&self, id: &str, mut mend: impl FnMut(&Value)) -> Result {
        loop {
            let report: Value =
                serde_json::from_str(&self.attempt(&["--json", "sessions", "follow", id]).stdout)
                    .expect("a report");
            let next: &[&str] = match report["status"].as_str() {
                Some("completed") => return self.result(&report),
                Some("waiting_for_input") if report["interactions"][0].is_object() => {
                    &["respond", id, "yes"]
                }
                _ => &["resume", id],
            };
            mend(&report);
            self.attempt(&[&["sessions"], next, &["--yes", "--detach"]].concat());
        }
    }

    fn result(&self, report: &Value) -> Result {
        // Notes name their run, their time and, in a lesson's name, a hash of that.
        let varying = Regex::new(r"\b([0-9a-f]{8}|[0-9a-f]{6})\b|T[0-9:]+Z").expect("a pattern");
        let steady = |text: &str| varying.replace_all(text, "…").into_owned();
        let files = self.git(&["ls-files", "--cached", "--others"]);
        Result {
            text: text(&report["text"]),
            files: files.lines().map(|it| (steady(it), steady(&self.text_of(it)))).collect(),
        }
    }

    fn start(&self, arguments: &[&str]) -> String {
        id_of(&self.ends(0, &[arguments, &["--detach"]].concat()))
    }
}

/// The journal takes only one more entry at each resume, so the run is cut off after every single
/// thing that it does and before it has noted that. No request may be made twice; only a
/// model's reply that is lost on its very way in would have to be.
fn cut_off_at_every_entry(play: Play, expected: &Result, requests: usize) {
    let (rig, arguments) = play.stage();
    rig.ends(0, &["sessions"]);
    let database =
        rusqlite::Connection::open(rig.home().join("cairn/data/cairn.db")).expect("the database");
    let execute = |sql: &str| database.execute_batch(sql).expect("SQL");
    execute(
        "CREATE TABLE room (most); INSERT INTO room VALUES (1);
         CREATE TRIGGER cut BEFORE INSERT ON run_entries 
         WHEN new.key NOT LIKE '%:reply:%' AND (SELECT sum(key NOT LIKE '%:reply:%') FROM run_entries) >= (SELECT most FROM room)
         BEGIN SELECT RAISE(ABORT, 'cut off'); END",
    );
    let mut cuts = 0;
    let result = rig.see_through(&rig.start(&arguments), |report| {
        if report["status"] == "failed" {
            assert_has(&text(&report["reason"]), &["cut off"]);
            execute("UPDATE room SET most = most + 1");
            cuts += 1;
        }
    });
    assert_eq!(&result, expected);
    assert_eq!(rig.server.requests().len(), requests);
    assert!(cuts >= 10, "{cuts}");
}

/// The engine gets SIGKILL while it waits for each request that the model has not seen before.
fn kill_at_every_request(Play { arguments, config, cues, project }: Play, expected: &Result) {
    let ((sender, first_sights), answer, seen) =
        (mpsc::channel::<Sender<()>>(), cued(cues), Mutex::new(HashSet::new()));
    let script = move |request: &Received| {
        let script = answer(request);
        if seen.lock().expect("no panic").insert(format!(
            "{} {:?}",
            script.text.split(':').next().unwrap_or_default(),
            script.calls
        )) {
            let (killed, wait) = mpsc::channel();
            let _ = sender.send(killed).map(|()| wait.recv());
            return Script { is_cut: true, ..Script::text("") };
        }
        script
    };
    // A kill in the middle of another item's edit would leave it to a model to look what happened.
    let rig = Rig::scripted(project, &(config + "[limits]\nparallel_sessions = 2\n"), script);
    let (id, mut kills) = (rig.start(&arguments), 0);
    let result = std::thread::scope(|threads| {
        let attendant = threads.spawn(|| {
            rig.see_through(&id, |report| assert_ne!(report["status"], "failed", "{report}"))
        });
        while !attendant.is_finished() {
            if let Ok(_killed) = first_sights.recv_timeout(Duration::from_millis(20)) {
                rig.engine().iter().for_each(|pid| rig.kill(pid));
                kills += 1;
            }
        }
        attendant.join().expect("no panic")
    });
    assert_eq!(&result, expected);
    assert!(kills > 0);
}

macro_rules! resumes {
    ($($name:ident: $play:expr),* $(,)?) => {$(
        #[test]
        fn $name() {
            let (clean, arguments) = $play.stage();
            let expected = clean.see_through(&clean.start(&arguments), |report| assert_eq!(report["status"], "waiting_for_input", "{report}"));
            cut_off_at_every_entry($play, &expected, clean.server.requests().len());
            kill_at_every_request($play, &expected);
        }
    )*};
}

resumes! {
    orchestrate: plays::orchestrate(),
    deep_plan: plays::deep_plan(),
    optimize: plays::optimize(&[cost("120"), cost("99.9")]),
    build: plays::build(),
    review: plays::review(),
    refactor: plays::refactor(),
    investigate: plays::investigate(),
    export: plays::export(),
    work: plays::work(),
}

#[test]
fn a_command_that_was_cut_off_is_not_run_again_unless_the_user_resumes_once_more() {
    let rig = Rig::new();
    let command = "echo ran >> log; echo $$ > ~/pid; [ -e ~/go ] || sleep 600";
    rig.add_workflow("deploy", &format!("---\nsteps:\n  - {{ id: first, run: echo first >> log }}\n  - id: deploy\n    run: {command}\n---"));
    let id = rig.start(&["deploy", "x"]);
    let pid = rig.await_pid("pid");
    rig.kill_engine();
    eventually(|| (!rig.is_alive(&pid)).then_some(()));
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
