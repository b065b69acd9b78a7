//! Each built-in workflow, from its start to its artifacts.

use std::collections::HashSet;

use cairn_host::operations::sessions::SessionInput;
use cairn_operation::clock::today;
use cairn_runs::operations::import::ImportPlan;
use cairn_sessions::{Response, Role};
use cairn_testkit::{Cue, assert_has, assert_lacks, create, shell};
use serde_json::{Value, json};

use crate::{
    harness::{
        MEETING, Rig, Run, Scenario, completed, cue, edit, question, run, say, text, waiting,
    },
    scenarios::{self, cost},
};

#[test]
fn build_plans_again_for_missed_code_and_fixes_what_fails_the_checks() {
    let (rig, build) = scenarios::build().set_up();
    let report = rig.completes(&build);
    assert_eq!(report.text, "It adds two now.\n\nChanged: money.py\nChecks passed: test.");
    assert_has(
        &rig.steps(&report.session_id).join("\n"),
        &["planning[1].scan skipped", "planning[2].scan done", "verify failed", "verify#2 done"],
    );
    assert_eq!(rig.text_of("money.py"), "def round_up(x):\n    return x + 2\n");
    let names: Vec<String> = rig.sessions().into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["build: round up by two"]);
    assert_has(
        &rig.prompts_with("Write a plan")[1],
        &["Make round_up in money.py add two.", "lib/notes.txt"],
    );
    assert_has(&rig.prompts_with("The selection to start from")[0], &["2\t    return x + 1"]);
    assert_has(
        &rig.prompts_with("Implement the plan now")[0],
        &["SECOND PLAN", "round up by two", "2\t    return x + 1", "- `! grep -rn BROKEN"],
    );
    assert_has(
        &rig.prompts_with("The checks fail after")[0],
        &["money.py:2:    return x + 2  # BROKEN"],
    );

    assert!(rig.prompts_with("The plan still lacks").is_empty());

    rig.undo_session(&report.session_id);
    assert_eq!(rig.changes(), "");
}

#[test]
fn an_attended_build_waits_for_its_plan_to_be_approved_or_amended() {
    let (rig, build) = scenarios::build().set_up();
    let build = Run { is_attended: true, ..build };
    rig.on("The user wants the plan changed", "@say THE NEW PLAN");
    let asked_again = waiting(rig.respond(&rig.waits(&build), "no, don't do this"));
    assert_has(
        &completed(rig.respond(&asked_again, "No.")).text,
        &["You did not approve the plan"],
    );
    assert!(rig.changes().is_empty() && rig.prompts_with("Implement the plan now").is_empty());

    let asked_again = waiting(rig.respond(&rig.waits(&build), "call it STEP"));
    completed(rig.respond(&asked_again, "Yes"));
    let prompt = &rig.prompts_with("Implement the plan now")[0];
    assert_has(prompt, &["THE NEW PLAN", "comes first: call it STEP"]);
}

#[test]
fn a_blocked_agent_ends_a_build_and_a_fix_may_leave_a_lesson() {
    let blocked = "@say Blocked: the database needs a password";
    let (rig, build) =
        scenarios::build().but(vec![cue("Implement the plan now", blocked)]).set_up();
    rig.fails_with(&build, &["the agent is blocked", "the database needs a password"]);

    let fix =
        edit("money.py", "  # BROKEN", "") + "@say Lesson: In money.py, leave no BROKEN marker";
    let (rig, build) = scenarios::build().but(vec![cue("The checks fail after", fix)]).set_up();
    assert_has(&rig.completes(&build).text, &["Kept a lesson in .knowledge/learnings/"]);
    assert_has(&rig.text_of(".knowledge/AI.md"), &["leave no BROKEN marker"]);
}

#[test]
fn refactor_orchestrate_and_optimize_keep_a_lesson_only_if_an_agent_names_one() {
    let lesson = "Amounts in money.py are whole cents";
    let named = format!("@say Lesson: {lesson}");
    let renamed = edit("cart.py", "BROKEN", "Cart") + &named;
    let mended = create("fee.py", "FEE = 2\n") + &named;
    let faster = create("cost.py", "50\n") + &say(json!({ "change": "less", "lesson": lesson }));
    let optimize = || {
        let mut scenario = scenarios::optimize(&[create("cost.py", "50\n")]);
        scenario.run = scenario.run.with("target", "60");
        scenario
    };
    let cases: [(&dyn Fn() -> Scenario, Cue); 3] = [
        (&scenarios::refactor, cue("name the class && was sent back", renamed)),
        (&scenarios::orchestrate, cue("Your item, fee, was sent back", mended)),
        (&optimize, cue("Make this one change", faster)),
    ];
    for (scenario, cue) in cases {
        for cues in [vec![], vec![cue]] {
            let has_lesson = !cues.is_empty();
            let (rig, run) = scenario().but(cues).set_up();
            let mut report = rig.attend(&run);
            while !report.interactions.is_empty() {
                report = rig.respond(&report, "yes");
            }
            let digest = std::fs::read_to_string(rig.path(".knowledge/AI.md")).unwrap_or_default();
            assert_eq!(digest.contains(lesson), has_lesson, "{}", completed(report).text);
        }
    }
}

#[test]
fn build_starts_from_a_plan_and_a_selection_and_still_runs_the_builder() {
    let (rig, _) = scenarios::build().set_up();
    rig.write("zebra.txt", "stripes\n");
    let import = |text: &str, name: Option<&str>| {
        rig.ask(ImportPlan { text: text.into(), name: name.map(str::to_owned) }).to_string()
    };
    assert_eq!(
        import("# Plan: Add two\r\n\r\nMY OWN STEPS for money\r\n", None),
        "plans/add-two.md"
    );
    assert_eq!(import("other", Some("Add two")), "plans/add-two-2.md");
    let from_selection = |task| Run { takes_selection: true, ..run("build", task) };
    rig.refuses(&from_selection("x"), &["nothing is selected"]);
    rig.refuses(&run("build", "plans/none.md"), &["there is no file plans/none.md"]);
    rig.user().tool("manage_selection", json!({ "op": "add", "paths": ["zebra.txt"] }));
    rig.completes(&from_selection("plans/add-two.md"));
    assert_has(&rig.prompts_with("Write a plan")[0], &["MY OWN STEPS", "stripes"]);
}

#[test]
fn a_run_in_a_worktree_leaves_the_checkout_alone() {
    let (rig, build) = scenarios::build().set_up();
    let report = rig.completes(&build.in_worktree());
    assert_eq!(rig.changes(), "");
    assert_eq!(report.worktree.as_ref(), Some(&rig.worktrees()[0].name));
    assert_has(&rig.preview().1, &["+    return x + 2\n"]);
}

#[test]
fn orchestrate_verifies_each_item_before_its_dependants_and_merges_only_on_approval() {
    let (rig, orchestrate) = scenarios::orchestrate().set_up();
    rig.write("mine.txt", "uncommitted\n");
    let waiting = rig.waits(&orchestrate);
    assert_has(&rig.artifact(&waiting, "prompt-exports/"), &["THE PLAN"]);
    assert_has(text(&question(&waiting)["summary"]), &["3 files", "fee.py", "tax.py", "total.py"]);
    assert!(!rig.path("tax.py").exists());
    assert_has(&rig.prompts_with("RATE = ").concat(), &["TAX_RATE = 1", "FEE_RATE = 2"]);
    let steps = rig.steps(&waiting.session_id);
    let at = |step: &str| steps.iter().position(|it| it == step).expect(step);
    assert!(
        at("together.waves[1].work[fee].accepted failed") < at("together.waves[1].work[fee] done")
    );
    assert!(
        at("together.waves[1].work[fee] done").max(at("together.waves[1].work[tax] done"))
            < at("together.waves[2].work[total].start done")
    );

    let report = completed(rig.respond(&waiting, "yes"));
    assert_has(
        &report.text,
        &["- fee: it is there (fee.py)", "Checks passed: test.", "The work is merged"],
    );
    assert_eq!(
        [rig.text_of("fee.py"), rig.text_of("mine.txt")],
        ["FEE_RATE = 2\n", "uncommitted\n"]
    );
    assert!(rig.worktrees().is_empty());
    assert_eq!(rig.git(&["branch", "--list", "cairn/*"]), "");
    let sessions = rig.sessions();
    let folders: HashSet<_> =
        sessions.iter().filter(|it| it.role == Role::Engineer).map(|it| &it.folder).collect();
    assert_eq!((sessions.len(), folders.len()), (10, 3));
}

#[test]
fn the_orchestrator_sees_each_result_and_can_change_what_is_left() {
    let sum = json!({ "id": "sum", "goal": "write sum.py", "done_when": "it is there", "role": "engineer", "depends_on": ["tax"] });
    let scenario = scenarios::orchestrate().but(vec![
        cue(
            "These are left && NO TOTAL NEEDED",
            say(json!({ "changed": true, "reason": "A sum will do.", "work": [sum] })),
        ),
        cue("Your item, tax", create("tax.py", "TAX = 1\n") + "@say NO TOTAL NEEDED"),
        cue("Your item, sum", create("sum.py", "import tax\n")),
    ]);
    let (rig, orchestrate) = scenario.set_up();
    let report = completed(rig.respond(&rig.waits(&orchestrate), "yes"));
    assert_has(&report.text, &["and dropped total. A sum will do."]);
    assert!(rig.path("sum.py").exists() && !rig.path("total.py").exists());
    assert_has(
        &rig.prompts_with("Your item, sum")[0],
        &["add tax to money", "NO TOTAL NEEDED", "+TAX = 1"],
    );
}

#[test]
fn the_orchestrator_sees_a_failed_item_and_can_have_it_tried_once_more_or_drop_it() {
    let fee =
        json!({ "id": "fee", "goal": "USE CENTS", "done_when": "it is there", "role": "pair" });
    let start = |work: Value, again: String| {
        let scenario = scenarios::orchestrate().but(vec![
            cue(
                "The item fee has failed && which unit",
                say(json!({ "changed": true, "work": work })),
            ),
            cue("Your item, fee: USE CENTS && so build on it", again),
            cue("Your item, fee", create("fee.py", "FEE = 0\n") + "@say Blocked: which unit?"),
        ]);
        scenario.set_up()
    };
    let (rig, orchestrate) = start(json!([fee]), edit("fee.py", "0", "200"));
    let report = completed(rig.respond(&rig.waits(&orchestrate), "yes"));
    assert_lacks(&report.text, &["failed", "dropped fee"]);
    assert_eq!((rig.text_of("fee.py").as_str(), rig.worktrees().len()), ("FEE = 200\n", 0));

    let (rig, orchestrate) = start(json!([fee]), "@say Blocked: still unclear".into());
    rig.fails_with(&orchestrate, &["still unclear"]);
    assert_eq!(rig.prompts_with("You direct some work").len(), 1);

    let (rig, orchestrate) = start(json!([]), String::new());
    let report = completed(rig.respond(&rig.waits(&orchestrate), "yes"));
    assert_has(&report.text, &["- fee failed", "worktree fee-"]);
    assert!(rig.path("tax.py").exists() && !rig.path("fee.py").exists());
}

#[test]
fn orchestrate_has_conflicts_between_items_resolved_and_keeps_the_work_if_the_merge_is_refused() {
    let resolve = shell("grep '<<<<<<< merged work' rates.py && printf 'TAX\\nFEE\\n' > rates.py");
    // Each item waits for the other, so the two really run at once.
    let scenario = scenarios::orchestrate().but(vec![
        cue("Your item, tax", shell(MEETING[0]) + &create("rates.py", "TAX\n")),
        cue("Your item, fee", shell(MEETING[1]) + &create("rates.py", "FEE\n")),
        cue("Resolve the conflict markers && rates.py", resolve),
    ]);
    let (rig, _) = scenario.set_up();
    rig.write("given.md", "A PLAN OF MINE for round_up");
    let waiting = rig.waits(&run("orchestrate", "").with("plan", "given.md").approving());
    assert!(rig.prompts_with("Write a plan").is_empty());
    assert_has(&rig.prompts_with("Your item, tax")[0], &["A PLAN OF MINE", "def round_up"]);
    let report = completed(rig.respond(&waiting, "no"));
    assert_has(&report.text, &["The work is not merged", "cairn worktrees preview together-"]);
    assert_eq!(rig.changes(), "?? given.md\n");
    rig.merge();
    assert_eq!(rig.text_of("rates.py"), "TAX\nFEE\n");
}

#[test]
fn deep_plan_leaves_a_plan_and_a_critique_and_says_what_it_could_not_research() {
    let (rig, deep_plan) = scenarios::deep_plan().set_up();
    let report = rig.completes(&deep_plan);
    let name = format!("add-tax-to-money-{}.md", today());
    assert_eq!(rig.changes(), format!("?? docs/plans/{name}\n?? docs/reviews/{name}\n"));
    let parts = [
        "Round once",
        "No outside research could be done",
        "- seams: money.py",
        "| L2 | old carts | Old carts keep their totals. |",
    ];
    assert_has(&rig.artifact(&report, "docs/plans/"), &parts);
    assert_has(&rig.prompts_with("Write a plan")[0], &["SEAM at money.py:1", "coverage ledger"]);
    assert_has(&rig.prompts_with("into its final form")[0], &["Twice is wrong.", "L2: old carts"]);
}

#[test]
fn deep_plan_asks_before_exploring_or_before_the_critique_as_the_user_chooses() {
    let deep_plan = run("deep-plan", "add tax to money");
    let questions =
        say(json!({ "questions": [{ "question": "For whom?", "options": ["shops"] }] }));
    let (rig, _) =
        scenarios::deep_plan().but(vec![cue("wants to be asked first", questions)]).set_up();
    let asking = waiting(rig.respond(&rig.waits(&deep_plan), "1"));
    assert_has(&question(&asking).to_string(), &["For whom?"]);
    assert!(rig.prompts_with("A plan is being made").is_empty());
    completed(rig.respond(&asking, "1"));
    assert_has(&rig.prompts_with("A plan is being made")[0], &["For whom? shops"]);

    let (rig, _) = scenarios::deep_plan().set_up();
    let id = rig.waits(&deep_plan.with("involvement", "mid-flow")).session_id;
    assert!(rig.prompts_with("which you had no part in").is_empty());
    let answers = [("q1".into(), "a fifth".into()), ("q2".into(), "1".into())].into();
    let response = Response { answers, ..Response::default() };
    completed(rig.user().tell(&id, SessionInput::Response { interaction_id: None, response }));
    assert_has(&rig.prompts_with("into its final form")[0], &["Which rate? a fifth"]);
}

#[test]
fn optimize_keeps_a_gain_and_undoes_a_round_that_is_worse_breaks_the_checks_or_alters_the_benchmark()
 {
    let rounds = [
        cost("120"),
        cost("80"),
        cost("10\nBROKEN"),
        cost("60"),
        cost("50") + &create("bench.sh", "echo 1\n"),
    ];
    let (rig, optimize) = scenarios::optimize(&rounds).set_up();
    let report = rig.completes(&optimize);
    assert_eq!(report.artifacts, ["prompt-exports/optimize-cost-of-money-runs.md"]);
    assert_has(
        &rig.artifact(&report, "prompt-exports/"),
        &[
            "| 0 | baseline | 100 | 100 | 100, 100, 100 |\n| 1 | change 1 | 120 | 100 | undone: worse |\n",
            "| 2 | change 2 | 80 | 80 | kept, 20.0% better |",
            "| 3 | change 3 |  | 80 | undone: the checks failed |",
            "| 5 | change 5 |  | 60 | undone: it altered the benchmark |",
            "went from 100 to 60",
            "ADVICE 5",
        ],
    );
    assert_eq!(rig.text_of("cost.py"), "60\n");
    assert_has(&rig.text_of("bench.sh"), &["p95"]);
}

#[test]
fn optimize_stops_at_its_target_or_when_returns_diminish_and_asks_once_before_measuring() {
    let optimize = run("optimize", "cost of money");
    let (rig, _) = scenarios::optimize(&[cost("70"), cost("40"), cost("10")]).set_up();
    let waiting = rig.waits(&optimize.with("target", "50"));
    assert_eq!(question(&waiting)["command"], "sh bench.sh");
    let report = completed(rig.respond(&waiting, "yes"));
    assert_has(&report.text, &["from 100 to 40", "after round 2: the target is met"]);

    let (rig, _) = scenarios::optimize(&[cost("99"), cost("99.5"), cost("10")]).set_up();
    let report = rig.completes(&optimize.with("measure", "cat cost.py").with("target", "1"));
    assert_has(
        &report.text,
        &["from 100 to 99.", "undone or gained under 2%, and the target is not met"],
    );
}

#[test]
fn refactor_runs_the_checks_before_its_first_step_and_verifies_each() {
    let (rig, refactor) = scenarios::refactor().set_up();
    let report = rig.completes(&refactor);
    assert_eq!(
        report.text,
        "1. name the step (money.py)\n2. name the class (cart.py)\n\nChecks passed: test."
    );
    assert_has(
        &rig.steps(&report.session_id).join("\n"),
        &[
            "before done\nscouts",
            "moves[1].apply done\nmoves[1].checks done",
            "moves[2].checks failed\nmoves[2].apply#2 done",
        ],
    );
    let diffs = rig.prompts_with("It is sound only if");
    assert!(diffs[1].contains("+class Cart:") && !diffs[1].contains("STEP"));
}

#[test]
fn investigate_goes_on_until_the_evidence_is_in_the_code_and_never_overwrites_a_report() {
    let (rig, investigate) = scenarios::investigate().set_up();
    let report = rig.completes(&investigate);
    let written = rig.artifact(&report, "docs/investigations/");
    assert_has(&written, &["One too many.", "1. It adds one.", "- money.py:2: `return x + 1`"]);
    assert_has(&rig.prompts_with("Try to rule each")[0], &["5\t        return money.round_up"]);
    let later = rig.prompts_with("did not settle it");
    assert_has(&later[0], &["It came with the first commit."]);
    assert_has(&later[1], &["money.py:1 does not hold"]);
    assert_has(&rig.prompts_with("What is the root cause?")[0], &["three\n4\tfour"]);
    assert_has(&rig.text_of(".knowledge/AI.md"), &["use the ceiling"]);

    let asked = rig.request_count();
    rig.on("Try to rule each", scenarios::conclusion(true, "return x + 1"));
    let stem = format!("docs/investigations/money-is-too-high-{}", today());
    assert_eq!(rig.completes(&investigate).artifacts, [format!("{stem}-2.md")]);
    assert_eq!(rig.request_count(), asked + 1);
    assert_eq!(rig.artifact(&report, "docs/investigations/"), written);
}

#[test]
fn export_classifies_with_a_model_or_without_one_and_keeps_to_its_budget() {
    let (rig, export) = scenarios::export().set_up();
    assert_has(
        &rig.artifact(&rig.completes(&export), "prompt-exports/"),
        &["```python", "def round_up", "round_up in money"],
    );
    assert!(rig.path(format!("prompt-exports/{}-question-round-up-in-money.md", today())).exists());

    let bare = Rig::new("");
    bare.write(bare.home().join("cairn/config.toml"), "");
    bare.write("big.py", "def round_up_all(money):\n    return money\n\n".repeat(400));
    for (task, intent) in [
        ("why is round_up wrong?", "question"),
        ("add money to round_up", "plan"),
        ("Review money", "review"),
    ] {
        let report = bare.completes(&run("export", task).with("budget", "900"));
        assert_has(&report.text, &[&format!("a {intent} prompt of"), "cairn import --paste"]);
        assert!(cairn_context::count_tokens(&bare.artifact(&report, "prompt-exports/")) <= 900);
    }
    assert_has(
        &bare.completes(&run("export", "Review money")).artifacts[0],
        &["-review-review-money-2.md"],
    );
    bare.fails_with(&run("export", "zzyzx"), &["no code matches"]);
    bare.refuses(&run("build", "x"), &["no model is set up"]);
}
