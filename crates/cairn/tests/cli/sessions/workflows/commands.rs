//! What the commands of the built-in workflows print, and how they exit.

use cairn_testkit::{assert_has, create};
use serde_json::{Value, json};

use super::{CHECK, build_cues, changes, cue, say};
use crate::{
    cairn, finish, json, run,
    sessions::{Rig, id_of, text, ui::Browser},
};

#[test]
fn a_run_shows_its_steps_on_stderr_and_its_result_on_stdout() {
    let rig = Rig::cued(CHECK, build_cues());
    let outcome = run(&rig, &["build", "round up by two", "--yes"]);
    assert_eq!(outcome.stdout, "It adds two now.\n\nChanged: money.py\nChecks passed: test.\n");
    assert_has(
        &outcome.stderr,
        &[
            "▸ implement: Implement",
            "✓ implement (",
            "Change money.py:2",
            " tokens)",
            "✗ verify (",
            "Checks failed: test",
            "✓ verify#2",
        ],
    );
    run(&rig, &["undo", "--session", &id_of(&json(&rig, &["sessions"])["sessions"][0])]);
    assert_eq!(changes(&rig), "");
    rig.refuses(1, &["build", "x", "--selection"], &["nothing is selected"]);
    rig.refuses(1, &["build", "x", "--max-cost", "1"], &["local/a has no price"]);
}

#[test]
fn a_run_can_be_detached_capped_answered_and_resumed_from_the_command_line() {
    let questions =
        json!({ "questions": [{ "question": "Which cart?" }, { "question": "When?" }] });
    let rig = Rig::cued("", vec![cue("wants to be asked", say(questions))]);
    rig.add_workflow("fix", "---\nsteps: [{ id: a, agent: self, prompt: '@say Fixed.' }]\n---");
    let flags = ["--interview", "--worktree", "--max-tokens", "1k", "--detach"];
    let id = id_of(&rig.ends(0, &[&["fix", "the cart"], &flags[..]].concat()));
    assert!(rig.ends(3, &["sessions", "follow", &id])["worktree"].is_string());
    let paused =
        rig.ends(3, &["sessions", "respond", &id, "--answer", "q1=red", "--answer", "q2=now"]);
    assert_has(&text(&paused["reason"]), &["it has used", "--max-tokens"]);
    let resume = ["sessions", "resume", &id, "--max-tokens", "20m", "--model", "local/b"];
    assert_eq!(rig.ends(0, &resume)["text"], "Fixed.");
    assert_has(&rig.server.sent_to("b").concat(), &["Fixed."]);
}

#[test]
fn an_export_is_copied_and_the_answer_to_it_is_imported() {
    let rig = Rig::new();
    let exported = rig.attempt(&[
        "export",
        "round_up in money",
        "--for",
        "review",
        "--budget",
        "2k",
        "--copy",
    ]);
    assert_has(&exported.stderr, &["No clipboard here", "-review-round-up-in-money.md"]);
    let import = |flags: &[&str], answer: &str| {
        finish(cairn(&rig, &[&["import"], flags].concat()), answer.as_bytes()).stdout
    };
    assert_eq!(import(&[], "\u{feff}# Plan: Add two\r\n\r\nSteps\r\n"), "plans/add-two.md\n");
    assert_eq!(import(&["--name", "Add two"], "other"), "plans/add-two-2.md\n");

    let before = changes(&rig);
    let (id, _) = rig.agent(&[], "@say Noted.");
    assert_eq!(import(&["--session", &id], "/cairn-build no\n@say Read it."), "Read it.\n");
    assert_eq!(changes(&rig), before);
}

#[test]
fn the_page_of_an_optimize_run_charts_its_rounds() {
    let metric = json!({ "metric": "cost in ms", "command": "cat cost.py", "better": "lower", "benchmark_files": [] });
    let round = |number: u32, cost: &str| {
        create("cost.py", cost) + &say(json!({ "change": format!("change {number}") }))
    };
    let rig = Rig::cued(
        CHECK,
        vec![
            cue("Set up the measurement", say(metric)),
            cue("Make this one change && SECOND IDEA", round(2, "80\n")),
            cue("Make this one change", round(1, "120\n")),
            cue("Round 1 was", "@say TRY ANOTHER"),
            cue("Plan exactly one change && TRY ANOTHER", "@say SECOND IDEA"),
        ],
    );
    rig.write("cost.py", "100\n");
    let report = rig.ends(
        0,
        &["optimize", "cost of money", "--measure", "cat cost.py", "--target", "90", "--yes"],
    );
    let page = Browser::sign_in(&rig).get(&format!("/session?id={}", id_of(&report))).body;
    assert_has(&page, &["round by round: 100, 100, 80", "change 1: 120"]);
}

#[test]
fn a_reviewer_is_a_command_and_a_review_in_ci_exits_with_its_outcome() {
    let finding = json!({
        "title": "It rounds down", "priority": "p1", "path": "money.py", "line": 2, "quote": "return x - 1",
        "problem": "Always.", "suggestion": "Add.", "confidence": "high",
    });
    let reviewer = json!({ "kind": "reviewer", "name": "dates", "definition": "Mind the year." });
    let rig = Rig::cued(
        "",
        vec![
            cue("The user wants a new command", say(reviewer)),
            cue("the dates reviewer", say(json!({ "summary": "None.", "findings": [] }))),
            cue(
                "the correctness reviewer",
                say(json!({ "summary": "One.", "findings": [finding] })),
            ),
            cue(
                "Try to refute",
                say(json!({ "verdicts": [{ "number": 1, "stands": true, "reason": "It does." }] })),
            ),
            cue("Look at the code behind", "@say {}"),
        ],
    );
    assert_eq!(rig.ends(5, &["review", "--ci"])["output"]["outcome"], "empty");
    rig.ends(0, &["generate-agent", "review dates"]);
    rig.write("money.py", "def round_up(x):\n    return x - 1\n");
    assert_eq!(rig.ends(0, &["dates"])["output"]["reviewers"], json!(["dates"]));
    assert_eq!(rig.ends(4, &["python", "--ci"])["output"]["outcome"], "incomplete");
    let outcome = rig.attempt(&["correctness", "--ci", "--fail-on", "p1", "--format", "sarif"]);
    let sarif: Value = serde_json::from_str(&outcome.stdout).expect("only SARIF on stdout");
    assert_eq!((outcome.status, &sarif["version"]), (Some(1), &json!("2.1.0")));
}

#[test]
fn work_has_its_own_meaning_for_the_flags_that_every_workflow_has() {
    let audit = say(json!({ "resolved": true, "reason": "It is there." }));
    let rig = Rig::cued(
        "",
        vec![
            cue("Resolve todo 001", create("a.py", "x = 1\n")),
            cue("Another agent has worked", audit),
        ],
    );
    rig.write("todos/001-ready-p2-x.md", "# Thing\n");
    let dry = rig.ends(0, &["work", "--dry-run", "--worktree"]);
    assert_has(&text(&dry["text"]), &["1 item, in worktrees"]);
    assert!(dry["worktree"].is_null());
    rig.refuses(1, &["work", "--parallel", "--in-place"], &["do not go together"]);
    let id = id_of(&rig.ends(3, &["work", "--worktree"]));
    rig.ends(0, &["sessions", "respond", &id, "no"]);
    assert_has(
        &text(&rig.ends(0, &["worktrees", "apply", "--yes"])["summary"]),
        &["001 is complete but unverified"],
    );
}

#[test]
fn no_generated_name_may_be_hidden_by_a_command_of_cairns() {
    let rig = Rig::new();
    let help = rig.attempt(&["--help"]).stdout;
    let lines = help.lines().take_while(|it| *it != "Options:");
    let names: Vec<&str> = lines
        .filter_map(|it| it.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !it.is_empty())
        .collect();
    let step = "{ id: vet, for_each: task | split | list, call: vet_definition, with: { kind: reviewer, name: '{{ item }}', definition: x }, on_failure: continue }";
    rig.add_workflow("vet", &format!("---\nsteps: [{step}]\n---\n## result\n{{{{ vet.each | selectattr('ok') | map(attribute='item') | join }}}}"));
    assert!(names.contains(&"triage"));
    assert_eq!(rig.ends(0, &["vet", &format!("{} free", names.join(" "))])["text"], "free");
}
