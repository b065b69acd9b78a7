//! The built-in agent, on the scripted server.

use std::{
    sync::{
        Barrier, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cairn_agents::{Agent, BuiltIn, Limits, Outcome, Stop, Task, ToolReply, ToolServer, Tools};
use cairn_models::{Api, Credential, Message, Provider, Remote, ToolSpec};
use cairn_testkit::{ModelServer, Script};
use serde_json::{Value, json};

const AMPLE: Limits = Limits { turns: 9, tokens: 1_000_000 };

struct Bench {
    /// Two calls of `meet` pass only if they run at the same time.
    meeting: Barrier,
    log: Mutex<Vec<String>>,
    should_pause: AtomicBool,
    is_cancelled: AtomicBool,
}

impl Tools for Bench {
    fn specs(&self) -> Vec<ToolSpec> {
        vec![ToolSpec {
            name: "any".into(),
            description: "Any.".into(),
            schema: json!({ "type": "object" }),
        }]
    }

    fn server(&self) -> ToolServer {
        panic!("only an outside agent needs one")
    }

    fn only_reads(&self, name: &str) -> bool {
        name == "meet"
    }

    fn call(&self, name: &str, _arguments: Value) -> Result<ToolReply, String> {
        match name {
            "meet" => drop(self.meeting.wait()),
            "pause" => self.should_pause.store(true, Ordering::Relaxed),
            "cancel" => self.is_cancelled.store(true, Ordering::Relaxed),
            "fail" => return Err("no such thing".into()),
            "crash" => panic!("on purpose"),
            "flood" => return Ok(ToolReply { text: "word ".repeat(100_000), has_failed: false }),
            "exit_1" => {
                let text = format!("1 failed in {:?}", std::time::Instant::now());
                return Ok(ToolReply { text, has_failed: true });
            }
            _ => {}
        }
        self.log.lock().expect("no panic").push(name.into());
        Ok(ToolReply { text: format!("did {name}"), has_failed: false })
    }
}

fn calls(names: &[&str]) -> Script {
    Script::calls(&names.iter().map(|name| (*name, json!({}))).collect::<Vec<_>>())
}

/// The last script is repeated. Gives the tools that ran, and the texts of the last request.
fn run(scripts: Vec<Script>, limits: Limits) -> (Outcome, Vec<String>, Vec<String>) {
    let server =
        ModelServer::start(move |request| scripts[request.number.min(scripts.len() - 1)].clone());
    let provider =
        Provider::new(Api::OpenaiChat, &server.url, Credential::None, Duration::from_secs(60))
            .expect("an address");
    let model = Box::new(Remote {
        provider,
        name: "a".into(),
        effort: None,
        max_output_tokens: None,
        patience: None,
        images: Default::default(),
    });
    let (log, should_pause, is_cancelled) = Default::default();
    let bench = Bench { meeting: Barrier::new(2), log, should_pause, is_cancelled };
    let outcome = BuiltIn::new(model, 20_000).run(Task {
        system: "Work.",
        messages: vec![Message::User("Go.".into())],
        conversation_id: "c",
        shared_bytes: 0,
        tools: Some(&bench),
        limits,
        should_pause: &|| bench.should_pause.load(Ordering::Relaxed),
        on_event: &|_| {},
        is_cancelled: &|| bench.is_cancelled.load(Ordering::Relaxed),
    });
    (
        outcome,
        bench.log.into_inner().expect("no panic"),
        server.requests().pop().expect("a request").texts(),
    )
}

#[test]
fn reads_run_side_by_side_and_every_call_gets_its_result_in_order() {
    let (outcome, log, sent) = run(
        vec![calls(&["write", "meet", "meet", "fail", "crash", "write"]), Script::text("Done.")],
        AMPLE,
    );
    assert_eq!(
        (outcome.stop, outcome.text.as_str(), outcome.turns, outcome.usage.output),
        (Stop::Completed, "Done.", 2, 14)
    );
    assert_eq!(log, ["write", "meet", "meet", "write"]);
    assert_eq!(
        sent[2..],
        [
            "did write",
            "did meet",
            "did meet",
            "Error: no such thing",
            "Error: the tool crashed",
            "did write"
        ]
    );
}

#[test]
fn a_pause_waits_for_the_calls_of_the_turn() {
    let (outcome, log, _) = run(vec![calls(&["pause", "write"])], AMPLE);
    assert_eq!((outcome.stop, outcome.turns, log.len()), (Stop::Paused, 1, 2));
}

#[test]
fn cancelling_runs_no_further_call() {
    let (outcome, log, _) = run(vec![calls(&["cancel", "write"])], AMPLE);
    assert_eq!((outcome.stop, log), (Stop::Cancelled, vec!["cancel".to_owned()]));
}

#[test]
fn the_calls_of_a_stream_that_was_cut_are_not_run() {
    let cut = Script { is_cut: true, ..calls(&["write"]) };
    let (outcome, log, sent) = run(vec![cut, Script::text("Done.")], AMPLE);
    assert_eq!((outcome.stop, log.len(), sent), (Stop::Completed, 0, vec!["Go.".to_owned()]));
}

#[test]
fn a_call_that_is_repeated_to_no_effect_is_warned_of_and_then_stops_the_agent() {
    let ample = Limits { turns: 200, ..AMPLE };
    for names in [&["fail"][..], &["exit_1"], &["write", "fail", "fail", "fail"]] {
        let (outcome, _, sent) = run(vec![calls(names)], ample);
        assert!(
            matches!(&outcome.stop, Stop::Stuck(why) if why.contains("7 times")),
            "{outcome:?}"
        );
        let first_warning = sent.iter().find(|it| it.contains("Do not repeat it")).unwrap();
        assert!(outcome.turns == 7 && first_warning.contains("3 times"), "{sent:?}");
    }
}

#[test]
fn a_call_that_keeps_giving_the_same_result_gets_a_reminder() {
    let (_, _, sent) = run(vec![calls(&["write"])], Limits { turns: 13, ..AMPLE });
    let warnings: Vec<_> = sent.iter().filter(|it| it.contains("Do not repeat it")).collect();
    assert!(matches!(warnings[..], [one] if one.contains("10 times")), "{sent:?}");
}

#[test]
fn a_command_that_fails_again_after_each_new_edit_is_no_loop() {
    let attempt =
        |number| Script::calls(&[("write", json!({ "n": number })), ("exit_1", json!({}))]);
    let scripts = (0..12).map(attempt).chain([Script::text("Done.")]).collect();
    let (outcome, _, sent) = run(scripts, Limits { turns: 200, ..AMPLE });
    assert!(outcome.stop == Stop::Completed && !sent.concat().contains("Do not repeat it"));
}

#[test]
fn each_limit_is_announced_a_turn_ahead_and_then_holds() {
    let costly = Script { input_tokens: Some(1000), ..calls(&["write"]) };
    for (script, limits, what, turns) in [
        (calls(&["write"]), Limits { turns: 3, ..AMPLE }, "turns", 3),
        (costly, Limits { tokens: 4500, ..AMPLE }, "tokens", 4),
        (calls(&["flood"]), Limits { tokens: 5000, ..AMPLE }, "tokens", 2),
        (calls(&["flood"]), AMPLE, "room in its context window", 2),
    ] {
        let (outcome, log, sent) = run(vec![script], limits);
        assert_eq!((outcome.stop, outcome.turns), (Stop::OutOf(what), turns));
        assert!(outcome.usage.input <= limits.tokens);
        assert!(
            log.len() < turns
                && sent.last().unwrap().contains("one turn left")
                && sent.concat().len() < 60_000
        );
    }
}

#[test]
fn a_quota_or_a_rate_limit_is_told_from_other_failures() {
    for (status, message, is_limit) in [
        (402, "Pay up", true),
        (429, "Slow down", true),
        (429, "Request too large", false),
        (403, "Rate limit exceeded", true),
        (503, "Down", false),
        (400, "Bad line (429)", false),
    ] {
        let error = Script::error(status, "retry-after: 0\r\n", json!({ "message": message }));
        let (text, was_limit) = match run(vec![error], AMPLE).0.stop {
            Stop::UsageLimit(text) => (text, true),
            Stop::Failed(text) | Stop::Unavailable(text) | Stop::TooLong(text) => (text, false),
            other => panic!("{other:?}"),
        };
        assert!(
            was_limit == is_limit && text.contains(&format!("({status}: {message})")),
            "{text}"
        );
    }
}

#[test]
fn a_chain_of_commands_suits_the_oldest_powershell() {
    let translated = cairn_agents::process::for_powershell(
        "cd web && echo 'a && b' \"c `\" && d\" # don't && e\nf&&g 2>&1",
    );
    let stop = "; if (-not $?) { exit 1 };";
    let expected =
        format!("cd web {stop} echo 'a && b' \"c `\" && d\" # don't && e\nf{stop}g 2>&1");
    assert_eq!(translated, expected);
}
