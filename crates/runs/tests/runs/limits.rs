//! A model that misbehaves is stopped at each limit.

use cairn_host::operations::sessions::{SessionInput, managing::SetSession};
use cairn_testhost::GATE;
use cairn_testkit::{Received, Script, assert_has, call, create, cued, shell, shop};
use serde_json::json;

use crate::{
    harness::{NO_DISCOVERY, Rig, Run, completed, cue, edit, question, reason, run, say, waiting},
    scenarios::{self, cost},
};

#[test]
fn a_fourth_call_in_the_scan_is_refused_and_calling_on_fails_the_run() {
    let read = call("read_file", json!({ "path": "money.py" }));
    let script = call("context_builder", json!({ "instructions": "x" }))
        + &create("early.py", "x")
        + &read
        + &read
        + "@say money.py";
    let (rig, build) = scenarios::build().but(vec![cue("Take a quick look", script)]).set_up();
    let results = rig.results(&rig.completes(&build).session_id);
    let expected = [
        "does without context_builder",
        "may write nothing",
        "def round_up",
        "allows 3 tool calls",
    ];
    for (at, words) in expected.into_iter().enumerate() {
        assert_has(&results[at], &[words]);
    }
    assert!(!rig.path("early.py").exists());

    let (rig, build) =
        scenarios::build().but(vec![cue("Take a quick look", read.repeat(50))]).set_up();
    rig.fails_with(&build, &["scan: it went on calling tools past its step's limit of 3"]);
    assert!(rig.request_count() < 20 && rig.prompts_with("Write a plan").len() == 1);
}

#[test]
fn investigate_changes_no_source_by_a_tool_a_command_or_another_agent() {
    let attempts = create("money.py", "fixed")
        + &call("agent_run", json!({ "message": create("money.py", "fixed") }))
        + &shell("echo fixed > money.py");
    let script = attempts + &scenarios::conclusion(true, "return x + 1");
    let (rig, investigate) =
        scenarios::investigate().but(vec![cue("Try to rule each", script)]).set_up();
    // Where there is no sandbox, the command waits for an approval that --yes does not give.
    rig.attend(&investigate);
    assert_eq!(rig.git(&["diff", "--stat"]), "");
    assert_has(
        &rig.prompts_with("Error: ").concat(),
        &["this step may write nothing", "does without agent_run"],
    );
}

#[test]
fn there_is_no_sixth_round_and_the_scoreboard_is_the_engines() {
    let forge = create("prompt-exports/optimize-cost-of-money-runs.md", "| 1 | forged | 1 |\n");
    let rounds = ["90", "80", "70", "60", "50", "40"].map(|it| cost(it) + &forge);
    let (rig, optimize) = scenarios::optimize(&rounds).set_up();
    let report = rig.completes(&optimize);
    assert_has(&report.text, &["from 100 to 50", "five rounds are the limit"]);
    assert_eq!(rig.prompts_with("Make this one change").len(), 5);
    assert!(!rig.artifact(&report, "prompt-exports/").contains("forged"));
}

#[test]
fn a_skipped_artifact_or_a_lost_point_gets_one_repair_and_then_fails_the_run() {
    let repair = "This step is not finished";
    let cues = vec![
        cue("which you had no part in", "@say Written."),
        cue(repair, "@say I did, honestly."),
    ];
    let (rig, deep_plan) = scenarios::deep_plan().but(cues).set_up();
    rig.fails_with(&deep_plan, &["critique: docs/reviews/add-tax", "was not written"]);
    assert_eq!([repair, "into its final form"].map(|it| rig.prompts_with(it).len()), [1, 0]);

    let coverage = say(
        json!({ "coverage": [{ "id": "L1", "quote": "金额只在最后取整。" }, { "id": "L2", "quote": "Old carts keep their totals." }] }),
    );
    let cues = vec![cue("into its final form", &coverage), cue(repair, &coverage)];
    let (rig, deep_plan) = scenarios::deep_plan().but(cues).set_up();
    assert_eq!(reason(&rig.fails(&deep_plan)), "edit: the plan has no such sentence for L2");
}

#[test]
fn what_a_check_writes_is_no_reason_for_another_attempt() {
    let mut scenario = scenarios::build().but(vec![cue("The checks fail after", "@say No idea.")]);
    scenario.config = "[checks]\ntest = 'echo ran >> log; ! grep BROKEN money.py'\n".to_owned();
    let (rig, build) = scenario.set_up();
    rig.fails_with(&build, &["changed nothing", "The agent said: No idea."]);
    assert_eq!(rig.prompts_with("The checks fail after").len(), 1);
}

#[test]
fn checks_that_go_on_failing_fail_the_run_and_a_resume_runs_them_again() {
    let (rig, build) =
        scenarios::build().but(vec![cue("The checks fail after", "@say All tests pass.")]).set_up();
    let id = rig
        .fails_with(
            &build,
            &[
                "verify: Checks failed: test.",
                "BROKEN",
                "changed nothing",
                "The agent said: All tests pass.",
            ],
        )
        .session_id;
    assert_eq!(rig.prompts_with("The checks fail after").len(), 1);

    // A message sets the run aside, and a resume goes back to it.
    completed(rig.user().send(&id, &create("money.py", "fixed\n")));
    assert_has(&completed(rig.resume(&id)).text, &["Checks passed: test."]);
    assert_eq!(rig.prompts_with("The checks fail after").len(), 1);
    rig.refuses_to_resume(&id);
}

#[test]
fn the_orchestrator_writes_no_code_and_an_item_that_fails_lets_those_beside_it_finish() {
    let circle = json!({ "work": [{ "id": "a", "goal": "g", "done_when": "d", "role": "pair", "depends_on": ["a"] }] });
    let scenario = scenarios::orchestrate();
    let cues = vec![
        cue("You are coordinating", create("tax.py", "x") + &say(circle)),
        cue("wait for each other in a circle: a", scenario.cues[0].1.clone()),
        cue("Your item, fee", create("fee.py", "STUB\n")),
    ];
    let (rig, orchestrate) = scenario.but(cues).set_up();
    let report = rig
        .fails_with(&orchestrate, &["fee: accepted: the reviewer finds it not done: it is a stub"]);
    assert!(rig.steps(&report.session_id).contains(&"together.waves[1].work[tax] done".to_owned()));
    assert!(!rig.path("tax.py").exists() && rig.prompts_with("Your item, total").is_empty());
    assert_eq!(rig.worktrees().len(), 2);

    rig.on("Your item, fee && Another agent has failed", edit("fee.py", "STUB", "FEE = 2"));
    completed(rig.respond(&rig.resume(&report.session_id), "yes"));
    assert_eq!((rig.text_of("fee.py").as_str(), rig.worktrees().len()), ("FEE = 2\n", 0));
}

#[test]
fn an_outside_agent_is_refused_where_it_asks_and_found_out_where_it_does_not() {
    let rig = Rig::new("");
    let step = |limits: &str, script: &str| {
        let steps = format!("steps:\n  - {{ id: act, agent: self, {limits} }}");
        rig.add_workflow("step", &format!("---\n{steps}\n---\n## act\n{script}"));
        Run { model: Some("agent:fake"), ..run("step", "x") }
    };
    rig.completes(&step("writes: ['docs/*.md', ok.txt]", "@write ok.txt\n@write no.txt"));
    assert_eq!(rig.changes(), "?? ok.txt\n");
    let sneaking = step("writes: []", "@sneak no.txt");
    rig.fails_with(&sneaking.in_worktree(), &["no.txt changed during a step"]);
    assert_has(&rig.completes(&sneaking).warnings.concat(), &["no.txt changed during a step"]);
    let report = rig.completes(&step("max_tool_calls: 1", "@read money.py\n@read cart.py\n@hang"));
    assert_has(&report.text, &["Stop: this step allows 1 tool calls"]);
}

#[test]
fn a_run_pauses_at_a_cap_on_tokens_or_cost_and_goes_on_without_repeating_itself() {
    let (clean, refactor) = scenarios::refactor().set_up();
    let expected = clean.completes(&refactor);
    clean.refuses(&Run { max_cost: Some(1.0), ..refactor.clone() }, &["local/a has no price"]);
    for (flag, capped, max_tokens, max_cost) in [
        (
            "--max-tokens",
            Run { max_tokens: Some(12_000), ..refactor.clone() },
            Some(20_000_000),
            None,
        ),
        ("--max-cost", Run { max_cost: Some(0.12), ..refactor }, None, Some(100.0)),
    ] {
        let mut scenario = scenarios::refactor();
        scenario.config += "[providers.local.models.a]\nprice = { input = 10.0, output = 10.0 }\n";
        let (rig, _) = scenario.set_up();
        let paused = rig.waits(&capped);
        assert_has(reason(&paused), &["it has used", flag, &paused.session_id]);
        let resumed =
            rig.user().tell(&paused.session_id, SessionInput::Resume { max_tokens, max_cost });
        assert_eq!(completed(resumed).text, expected.text);
        assert_eq!(rig.request_count(), clean.request_count());
    }
}

#[test]
fn a_providers_usage_limit_pauses_any_kind_of_step_and_another_model_can_take_over() {
    let error = json!({ "code": "insufficient_quota", "message": "Pay up" });
    pauses_any_kind_of_step(Script::error(429, "", error), "Pay up");
}

#[test]
fn a_provider_that_stays_down_pauses_any_kind_of_step() {
    pauses_any_kind_of_step(
        Script::error(529, "retry-after: 0\r\n", json!("Overloaded")),
        "Overloaded",
    );
}

fn pauses_any_kind_of_step(failure: Script, words: &str) {
    let fine = cued(vec![cue("Go", "@say Gone.")]);
    let script = move |request: &Received| match request.model() {
        "a" => failure.clone(),
        _ => fine(request),
    };
    let rig = Rig::scripted(shop(), NO_DISCOVERY, script);
    for step in [
        "agent: self, prompt: Go",
        "agent: explore, prompt: Go",
        "call: ask_oracle, with: { message: Go }",
    ] {
        rig.add_workflow(
            "go",
            &format!("---\nsteps: [{{ id: go, {step}, on_failure: continue }}]\n---"),
        );
        let paused = rig.waits(&run("go", "x"));
        let id = &paused.session_id;
        assert_has(reason(&paused), &[words, &format!("cairn sessions resume {id}")]);
        rig.ask(SetSession {
            id: id.to_string(),
            model: Some("local/b".into()),
            ..SetSession::default()
        });
        assert_eq!(completed(rig.user().with_model("local/b").resume(id)).text, "Gone.", "{step}");
    }
}

#[test]
fn a_round_is_undone_without_what_the_user_did_meanwhile() {
    let wait = shell(&format!("touch made.py; {GATE}"));
    let (rig, optimize) = scenarios::optimize(&[cost("120") + &wait, String::new()]).set_up();
    let id = rig.start(&optimize);
    rig.at_gate(|| {
        rig.write("during.py", "mine\n");
        rig.stop(&id);
    });
    rig.write("mine.py", "mine\n");
    let asking = waiting(rig.user().approving().resume(&id));
    assert_eq!(
        question(&asking)["questions"][0]["options"],
        json!(["all", "none", "during.py", "made.py"])
    );
    rig.respond(&asking, "4");
    assert_has(&rig.notices(&id), &["Took back the changes to cost.py, made.py; `cairn undo "]);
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
    let (rig, optimize) =
        scenarios::optimize(&[]).but(vec![cue("Set up the measurement", unsealed)]).set_up();
    rig.fails_with(&optimize, &["do not exist: scripts/b.py"]);
    let (rig, build) =
        scenarios::build().but(vec![cue("Implement the plan now", "@say I cannot.")]).set_up();
    rig.fails_with(&build, &["no file was changed. The agent said: I cannot."]);
}
