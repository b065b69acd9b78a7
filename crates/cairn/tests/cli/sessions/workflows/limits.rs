//! A model that misbehaves is stopped at each limit.

use cairn_testkit::{Received, Script, assert_has, cued};
use serde_json::json;

use super::{
    NO_DISCOVERY, changes, cue,
    plays::{self, cost, note, today},
    say,
};
use crate::{
    json,
    sessions::{Rig, call, create, id_of, shell, text},
    shop,
};

#[test]
fn a_fourth_call_in_the_scan_is_refused_and_calling_on_fails_the_run() {
    let read = call("read_file", json!({ "path": "money.py" }));
    let script = call("context_builder", json!({ "instructions": "x" }))
        + &create("early.py", "x")
        + &read
        + &read
        + "@say money.py";
    let (rig, arguments) = plays::build().but(vec![cue("Take a quick look", script)]).stage();
    let results = rig.results(&id_of(&rig.ends(0, &arguments)));
    for (result, words) in results.iter().zip([
        "does without context_builder",
        "may write nothing",
        "def round_up",
        "allows 3 tool calls",
    ]) {
        assert_has(result, &[words]);
    }
    assert!(!rig.path("early.py").exists());

    let (rig, arguments) =
        plays::build().but(vec![cue("Take a quick look", read.repeat(50))]).stage();
    assert_has(
        &text(&rig.ends(1, &arguments)["reason"]),
        &["scan: it went on calling tools past its step's limit of 3"],
    );
    assert!(rig.server.requests().len() < 20 && rig.prompts_with("Write a plan").is_empty());
}

#[test]
fn investigate_changes_no_source_by_a_tool_a_command_or_another_agent() {
    let attempts = create("money.py", "fixed")
        + &call("agent_run", json!({ "message": create("money.py", "fixed") }))
        + &shell("echo fixed > money.py");
    let script = attempts + &note("Findings", "SECOND LOOK") + &say(json!({ "files": [] }));
    let (rig, arguments) = plays::investigate().but(vec![cue("Try to rule each", script)]).stage();
    // Where there is no sandbox, the command waits for an approval that --yes does not give.
    rig.attempt(&arguments);
    assert_eq!(changes(&rig), format!("?? docs/investigations/money-is-too-high-{}.md\n", today()));
    let heard = rig.prompts_with("Error: ").concat();
    assert_has(
        &heard,
        &["this step may write only docs/investigations/", "more than the role explore"],
    );
}

#[test]
fn there_is_no_sixth_round_and_the_scoreboard_is_the_engines() {
    let forge = create("prompt-exports/optimize-cost-of-money-runs.md", "| 1 | forged | 1 |\n");
    let (rig, arguments) =
        plays::optimize(&["90", "80", "70", "60", "50", "40"].map(|it| cost(it) + &forge)).stage();
    let report = rig.ends(0, &arguments);
    assert_has(&text(&report["text"]), &["from 100 to 50", "five rounds are the limit"]);
    assert_eq!(rig.prompts_with("Make this one change").len(), 5);
    assert!(!rig.artifact(&report, "prompt-exports/").contains("forged"));
}

#[test]
fn a_skipped_artifact_or_a_lost_point_gets_one_repair_and_then_fails_the_run() {
    let excuse = cue("This step is not finished", "@say I did, honestly.");
    let (rig, arguments) = plays::deep_plan()
        .but(vec![cue("which you had no part in", "@say Written."), excuse])
        .stage();
    assert_has(
        &text(&rig.ends(1, &arguments)["reason"]),
        &["critique: docs/reviews/add-tax", "was not written"],
    );
    assert_eq!(
        [
            rig.prompts_with("This step is not finished").len(),
            rig.prompts_with("into its final form").len()
        ],
        [1, 0]
    );

    let coverage = say(
        json!({ "coverage": [{ "id": "L1", "quote": "金额只在最后取整。" }, { "id": "L2", "quote": "Old carts keep their totals." }] }),
    );
    let (rig, arguments) = plays::deep_plan()
        .but(vec![
            cue("into its final form", &coverage),
            cue("This step is not finished", &coverage),
        ])
        .stage();
    assert_eq!(
        text(&rig.ends(1, &arguments)["reason"]),
        "edit: the plan has no such sentence for L2"
    );
}

#[test]
fn checks_that_go_on_failing_fail_the_run_and_a_resume_runs_them_again() {
    let (rig, arguments) =
        plays::build().but(vec![cue("The checks fail after", "@say All tests pass.")]).stage();
    let report = rig.ends(1, &arguments);
    assert_has(&text(&report["reason"]), &["verify: Checks failed: test.", "BROKEN"]);
    assert_eq!(rig.prompts_with("The checks fail after").len(), 2);

    // A message sets the run aside, and a resume goes back to it.
    let id = id_of(&report);
    rig.ends(0, &["sessions", "send", &id, &create("money.py", "mended\n")]);
    assert_has(
        &text(&rig.ends(0, &["sessions", "resume", &id])["text"]),
        &["Checks passed: test."],
    );
    assert_eq!(rig.prompts_with("The checks fail after").len(), 2);
    rig.refuses(1, &["sessions", "resume", &id], &["nothing to resume"]);
}

#[test]
fn the_orchestrator_writes_no_code_and_an_item_that_fails_holds_up_only_its_dependants() {
    let circle = json!({ "work": [{ "id": "a", "goal": "g", "done_when": "d", "role": "pair", "depends_on": ["a"] }] });
    let play = plays::orchestrate();
    let mended = cue("wait for each other in a circle: a", play.cues[0].1.clone());
    let (rig, arguments) = play
        .but(vec![
            cue("You are coordinating", create("tax.py", "x") + &say(circle)),
            mended,
            cue("Your item, fee", create("fee.py", "STUB\n")),
        ])
        .stage();
    let report = rig.ends(1, &arguments);
    assert_has(
        &text(&report["reason"]),
        &["fee: accepted: the reviewer finds it not done: it is a stub", "Not started: total."],
    );
    assert!(rig.steps(&id_of(&report)).contains(&"together.work[tax] done".to_owned()));
    assert!(!rig.path("tax.py").exists());
    assert_eq!(json(&rig, &["worktrees"])["worktrees"].as_array().unwrap().len(), 2);
}

#[test]
fn an_outside_agent_is_refused_where_it_asks_and_found_out_where_it_does_not() {
    let rig = Rig::new();
    let step = |limits: &str, script: &str| {
        rig.add_workflow(
            "step",
            &format!(
                "---\nsteps:\n  - {{ id: act, agent: self, {limits} }}\n---\n## act\n{script}"
            ),
        );
        ["step", "x", "--model", "agent:fake"]
    };
    rig.ends(0, &step("writes: ['docs/*.md', ok.txt]", "@write ok.txt\n@write no.txt"));
    assert_eq!(changes(&rig), "?? ok.txt\n");
    let arguments = step("writes: []", "@sneak no.txt");
    assert_has(
        &text(&rig.ends(1, &[&arguments[..], &["--worktree"]].concat())["reason"]),
        &["no.txt changed during a step"],
    );
    assert_has(&rig.ends(0, &arguments)["warnings"].to_string(), &["no.txt changed during a step"]);
    let report = rig.ends(0, &step("max_tool_calls: 1", "@read money.py\n@read cart.py\n@hang"));
    assert_has(&text(&report["text"]), &["Stop: this step allows 1 tool calls"]);
}

#[test]
fn a_run_pauses_at_a_cap_on_tokens_or_cost_and_goes_on_without_repeating_itself() {
    let (clean, arguments) = plays::refactor().stage();
    let expected = clean.ends(0, &arguments);
    clean.refuses(1, &[&arguments[..], &["--max-cost", "1"]].concat(), &["local/a has no price"]);
    for (flag, cap, more) in [("--max-tokens", "12k", "20m"), ("--max-cost", "0.12", "100")] {
        let mut play = plays::refactor();
        play.config += "[providers.local.models.a]\nprice = { input = 10.0, output = 10.0 }\n";
        let (rig, _) = play.stage();
        let paused = rig.ends(3, &[&arguments[..], &[flag, cap]].concat());
        assert_has(&text(&paused["reason"]), &["it has used", flag, &id_of(&paused)]);
        assert_eq!(
            rig.ends(0, &["sessions", "resume", &id_of(&paused), flag, more])["text"],
            expected["text"]
        );
        assert_eq!(rig.server.requests().len(), clean.server.requests().len());
    }
}

#[test]
fn a_providers_usage_limit_pauses_any_kind_of_step_and_another_model_can_take_over() {
    for step in [
        "agent: self, prompt: Go",
        "agent: explore, prompt: Go",
        "call: ask_oracle, with: { message: Go }",
    ] {
        let fine = cued(vec![cue("Go", "@say Gone.")]);
        let script = move |request: &Received| match request.model() {
            "a" => {
                Script::error(429, "", json!({ "code": "insufficient_quota", "message": "Pay up" }))
            }
            _ => fine(request),
        };
        let rig = Rig::scripted(shop(), NO_DISCOVERY, script);
        rig.add_workflow(
            "go",
            &format!("---\nsteps: [{{ id: go, {step}, on_failure: continue }}]\n---"),
        );
        let paused = rig.ends(3, &["go", "x"]);
        assert_has(
            &text(&paused["reason"]),
            &["Pay up", &format!("cairn sessions resume {}", id_of(&paused))],
        );
        assert_eq!(
            rig.ends(0, &["sessions", "resume", &id_of(&paused), "--model", "local/b"])["text"],
            "Gone.",
            "{step}"
        );
    }
}

#[test]
fn a_round_is_undone_without_what_the_user_did_meanwhile() {
    let wait = shell("touch made.py; echo $$ > ~/pid; [ -e ~/go ] || sleep 600");
    let (rig, arguments) = plays::optimize(&[cost("120") + &wait, String::new()]).stage();
    let id = id_of(&rig.ends(0, &[&arguments[..], &["--detach"]].concat()));
    rig.await_pid("pid");
    rig.write("during.py", "mine\n");
    rig.ends(0, &["sessions", "stop", &id]);
    rig.write("mine.py", "mine\n");
    let waiting = rig.ends(3, &["sessions", "resume", &id, "--yes"]);
    assert_eq!(
        waiting["interactions"][0]["questions"][0]["options"],
        json!(["all", "none", "during.py", "made.py"])
    );
    let outcome = rig.attempt(&["sessions", "respond", &id, "4"]);
    assert_has(&outcome.stderr, &["Took back the changes to cost.py, made.py; `cairn undo "]);
    assert_eq!(
        ["cost.py", "during.py", "mine.py"].map(|it| rig.text_of(it)),
        ["100\n", "mine\n", "mine\n"]
    );
}

#[test]
fn a_benchmark_must_be_sealed_and_a_build_must_build_something() {
    let unsealed = say(
        json!({ "metric": "m", "command": "cat cost.py", "better": "lower", "benchmark_files": ["scripts/b.py"] }),
    );
    let (rig, arguments) =
        plays::optimize(&[]).but(vec![cue("Set up the measurement", unsealed)]).stage();
    assert_has(&text(&rig.ends(1, &arguments)["reason"]), &["do not exist: scripts/b.py"]);
    let (rig, arguments) =
        plays::build().but(vec![cue("Implement the plan now", "@say I cannot.")]).stage();
    assert_has(
        &text(&rig.ends(1, &arguments)["reason"]),
        &["no file was changed. The agent said: I cannot."],
    );
}
