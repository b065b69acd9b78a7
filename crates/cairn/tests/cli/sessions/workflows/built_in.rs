//! Each built-in workflow, from its command to its artifacts.

use cairn_testkit::assert_has;
use serde_json::json;

use super::{
    changes, cue,
    plays::{self, cost, today},
    say,
};
use crate::{
    cairn, finish, json, run,
    sessions::{Rig, create, id_of, text, ui::Browser},
    shop,
};

#[test]
fn build_plans_again_for_missed_code_asks_about_a_gap_and_mends_what_fails_the_checks() {
    let (rig, arguments) = plays::build().stage();
    let outcome = run(&rig, &arguments);
    assert_eq!(outcome.stdout, "It adds two now.\n\nChanged: money.py\nChecks passed: test.\n");
    assert_has(
        &outcome.stderr,
        &[
            "▸ scan: Restate",
            "✓ scan (",
            " tokens)",
            "✗ verify (",
            "Checks failed: test",
            "✓ verify#2",
        ],
    );
    assert_eq!(rig.text_of("money.py"), "def round_up(x):\n    return x + 2\n");
    let sessions = json(&rig, &["sessions"])["sessions"].clone();
    assert_eq!(
        (sessions.as_array().unwrap().len(), text(&sessions[0]["name"])),
        (1, "build: round up by two".into())
    );
    assert_has(
        &rig.prompts_with("Write a plan")[0],
        &["Make round_up in money.py add two.", "lib/notes.txt"],
    );
    assert_has(&rig.prompts_with("Implement the plan now")[0], &["Yes, pence."]);
    assert_has(
        &rig.prompts_with("The checks fail after")[0],
        &["money.py:2:    return x + 2  # BROKEN"],
    );

    run(&rig, &["undo", "--session", &id_of(&sessions[0])]);
    assert_eq!(changes(&rig), "");
}

#[test]
fn build_starts_from_a_plan_and_a_selection_and_still_runs_the_builder() {
    let (rig, _) = plays::build().stage();
    rig.write("zebra.txt", "stripes\n");
    let imported = finish(
        cairn(&rig, &["import"]),
        "\u{feff}# Plan: Add two\r\n\r\nMY OWN STEPS for money\r\n".as_bytes(),
    );
    assert_eq!(imported.stdout, "plans/add-two.md\n");
    assert_eq!(
        finish(cairn(&rig, &["import", "--name", "Add two"]), b"other").stdout,
        "plans/add-two-2.md\n"
    );
    rig.refuses(1, &["build", "x", "--selection"], &["nothing is selected"]);
    rig.refuses(1, &["build", "plans/none.md"], &["there is no file plans/none.md"]);
    run(&rig, &["select", "add", "zebra.txt"]);
    rig.ends(0, &["build", "plans/add-two.md", "--selection"]);
    assert_has(&rig.prompts_with("Write a plan")[0], &["MY OWN STEPS", "stripes"]);
}

#[test]
fn orchestrate_verifies_each_item_before_its_dependants_and_merges_only_on_approval() {
    let (rig, arguments) = plays::orchestrate().stage();
    rig.write("mine.txt", "uncommitted\n");
    let waiting = rig.ends(3, &arguments);
    let id = id_of(&waiting);
    assert_has(&rig.artifact(&waiting, "prompt-exports/"), &["THE PLAN"]);
    assert_has(
        &text(&waiting["interactions"][0]["summary"]),
        &["3 files", "fee.py", "tax.py", "total.py"],
    );
    assert!(!rig.path("tax.py").exists());
    assert_has(&rig.prompts_with("RATE = ").concat(), &["TAX_RATE = 1", "FEE_RATE = 2"]);
    let steps = rig.steps(&id);
    let at = |step: &str| steps.iter().position(|it| it == step).expect(step);
    assert!(at("together.work[fee].accepted failed") < at("together.work[fee] done"));
    assert!(
        at("together.work[fee] done").max(at("together.work[tax] done"))
            < at("together.work[total].start done")
    );

    let report = rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert_has(
        &text(&report["text"]),
        &["- fee: it is there (fee.py)", "Checks passed: test.", "The work is merged"],
    );
    assert_eq!(
        [rig.text_of("fee.py"), rig.text_of("mine.txt")],
        ["FEE_RATE = 2\n", "uncommitted\n"]
    );
    assert_eq!(json(&rig, &["worktrees"])["worktrees"], json!([]));
    assert_eq!(rig.git(&["branch", "--list", "cairn/*"]), "");
    let sessions = json(&rig, &["sessions"])["sessions"].as_array().unwrap().clone();
    let folders: std::collections::HashSet<_> = sessions
        .iter()
        .filter(|it| it["role"] == "engineer")
        .map(|it| text(&it["folder"]))
        .collect();
    assert_eq!((sessions.len(), folders.len()), (9, 3));
}

#[test]
fn orchestrate_has_conflicts_between_items_resolved_and_keeps_the_work_if_the_merge_is_refused() {
    // Each waits for the other, so the two really run at once.
    let meet = |own, other| {
        crate::sessions::shell(&format!(
            "touch ~/{own}; until [ -e ~/{other} ]; do sleep 0.02; done"
        ))
    };
    let play = plays::orchestrate().but(vec![
        cue("Your item, tax", meet("tax", "fee") + &create("rates.py", "TAX\n")),
        cue("Your item, fee", meet("fee", "tax") + &create("rates.py", "FEE\n")),
        cue(
            "Resolve the conflict markers && rates.py",
            crate::sessions::shell(
                "grep '<<<<<<< merged work' rates.py && printf 'TAX\\nFEE\\n' > rates.py",
            ),
        ),
    ]);
    let (rig, _) = play.stage();
    rig.write("given.md", "A PLAN OF MINE");
    let id = id_of(&rig.ends(3, &["orchestrate", "--plan", "given.md", "--yes"]));
    assert!(rig.prompts_with("Write a plan").is_empty());
    assert_has(&rig.prompts_with("Your item, tax")[0], &["A PLAN OF MINE"]);
    let report = rig.ends(0, &["sessions", "respond", &id, "no"]);
    assert_has(
        &text(&report["text"]),
        &["The work is not merged", "cairn worktrees preview together-"],
    );
    assert_eq!(changes(&rig), "?? given.md\n");
    run(&rig, &["worktrees", "apply", "--yes"]);
    assert_eq!(rig.text_of("rates.py"), "TAX\nFEE\n");
}

#[test]
fn deep_plan_leaves_a_plan_and_a_critique_and_says_what_it_could_not_research() {
    let (rig, arguments) = plays::deep_plan().stage();
    let report = rig.ends(0, &arguments);
    assert_eq!(
        changes(&rig),
        format!(
            "?? docs/plans/add-tax-to-money-{0}.md\n?? docs/reviews/add-tax-to-money-{0}.md\n",
            today()
        )
    );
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
    let questions =
        say(json!({ "questions": [{ "question": "For whom?", "options": ["shops"] }] }));
    let (rig, _) = plays::deep_plan().but(vec![cue("wants to be asked first", questions)]).stage();
    let id = id_of(&rig.ends(3, &["deep-plan", "add tax to money"]));
    assert_has(&rig.ends(3, &["sessions", "respond", &id, "1"]).to_string(), &["For whom?"]);
    assert!(rig.prompts_with("A plan is being made").is_empty());
    rig.ends(0, &["sessions", "respond", &id, "1"]);
    assert_has(&rig.prompts_with("A plan is being made")[0], &["For whom? shops"]);

    let (rig, _) = plays::deep_plan().stage();
    let id = id_of(&rig.ends(3, &["deep-plan", "add tax to money", "--involvement", "mid-flow"]));
    assert!(rig.prompts_with("which you had no part in").is_empty());
    rig.ends(0, &["sessions", "respond", &id, "--answer", "q1=a fifth", "--answer", "q2=1"]);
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
    let (rig, arguments) = plays::optimize(&rounds).stage();
    let report = rig.ends(0, &arguments);
    assert_eq!(report["artifacts"], json!(["prompt-exports/optimize-cost-of-money-runs.md"]));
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
    let page = Browser::sign_in(&rig).get(&format!("/session?id={}", id_of(&report))).body;
    assert_has(&page, &["round by round: 100, 100, 80, 80, 60, 60", "change 1: 120"]);
    assert_eq!(rig.text_of("cost.py"), "60\n");
    assert_has(&rig.text_of("bench.sh"), &["p95"]);
}

#[test]
fn optimize_stops_at_its_target_or_when_returns_diminish_and_asks_once_before_measuring() {
    let (rig, _) = plays::optimize(&[cost("70"), cost("40"), cost("10")]).stage();
    let waiting = rig.ends(3, &["optimize", "cost of money", "--target", "50"]);
    assert_eq!(waiting["interactions"][0]["command"], "sh bench.sh");
    let report = rig.ends(0, &["sessions", "respond", &id_of(&waiting), "yes"]);
    assert_has(&text(&report["text"]), &["from 100 to 40", "after round 2: the target is met"]);

    let (rig, _) = plays::optimize(&[cost("99"), cost("99.5"), cost("10")]).stage();
    let report =
        rig.ends(0, &["optimize", "cost of money", "--measure", "cat cost.py", "--target", "1"]);
    assert_has(
        &text(&report["text"]),
        &["from 100 to 99.", "undone or gained under 2%, and the target is not met"],
    );
}

#[test]
fn review_settles_its_scope_clarifies_a_finding_and_changes_no_code() {
    let (rig, arguments) = plays::review().stage();
    let report = rig.ends(0, &arguments);
    assert_has(
        &text(&report["text"]),
        &["Review of `uncommitted`, 1 changed file", "It rounds down"],
    );
    assert_has(&rig.prompts_with("Review this change")[0], &["+    return x - 1", "def round_up"]);
    assert_eq!(
        changes(&rig),
        " M money.py\n?? .knowledge/findings.jsonl\n?? todos/001-pending-p1-it-rounds-down.md\n"
    );
    let asked = rig.server.requests().len();
    assert_has(
        &text(&rig.ends(0, &["review", "the staged work"])["text"]),
        &["nothing to review in `staged`"],
    );
    assert_has(&text(&rig.ends(1, &["review", "nope..HEAD"])["reason"]), &["no revision `nope`"]);
    assert_eq!(rig.server.requests().len(), asked);

    rig.commit();
    let id = id_of(&rig.ends(3, &["review"]));
    assert_has(
        &text(&rig.ends(0, &["sessions", "respond", &id, "2"])["text"]),
        &["Review of `HEAD^!`"],
    );
    rig.git(&["branch", "develop", "HEAD~1"]);
    rig.write("cart.py", "dirty\n");
    for (task, scope) in [
        ("races in HEAD~1..HEAD, please", "HEAD~1..HEAD"),
        ("against develop", "the work since develop"),
        ("the last 1 commits", "HEAD~1..HEAD"),
        ("commit HEAD", "HEAD^!"),
    ] {
        assert_has(
            &text(&rig.ends(0, &["review", task])["text"]),
            &[&format!("Review of `{scope}`")],
        );
    }
    rig.ends(3, &["review", "against nowhere"]);
    assert!(
        rig.prompts_with("Review this change").iter().all(|it| it.contains("+    return x - 1"))
    );
}

#[test]
fn refactor_runs_the_checks_before_its_first_step_and_verifies_each() {
    let (rig, arguments) = plays::refactor().stage();
    let report = rig.ends(0, &arguments);
    assert_eq!(
        text(&report["text"]),
        "1. name the step (money.py)\n2. name the class (cart.py)\n\nChecks passed: test."
    );
    let steps = rig.steps(&id_of(&report)).join("\n");
    assert_has(
        &steps,
        &[
            "before done\nscouts",
            "moves[1].start done\nmoves[1].apply done\nmoves[1].checks done",
            "moves[2].checks failed\nmoves[2].apply#2 done",
        ],
    );
    let diffs = rig.prompts_with("It is sound only if");
    assert!(diffs[1].contains("+class Cart:") && !diffs[1].contains("STEP"));
}

#[test]
fn investigate_goes_on_until_the_evidence_is_in_the_code_and_never_overwrites_a_report() {
    let (rig, arguments) = plays::investigate().stage();
    let report = rig.ends(0, &arguments);
    let written = rig.artifact(&report, "docs/investigations/");
    assert_has(
        &written,
        &["One too many.", "SECOND LOOK", "It adds one.", "- money.py:2: `return x + 1`"],
    );
    assert_has(&rig.prompts_with("did not settle it")[0], &["money.py:1 does not hold"]);
    assert_has(&rig.prompts_with("Try to rule each")[0], &["It came with the first commit."]);
    assert_has(&rig.prompts_with("What is the root cause?")[0], &["three\n4\tfour"]);
    assert_eq!(changes(&rig), format!("?? docs/investigations/money-is-too-high-{}.md\n", today()));

    // The script writes to the first report, which is not this run's.
    let second = rig.ends(1, &arguments);
    assert_eq!(
        second["artifacts"],
        json!([format!("docs/investigations/money-is-too-high-{}-2.md", today())])
    );
    assert_eq!(rig.artifact(&report, "docs/investigations/"), written);
}

#[test]
fn export_classifies_with_a_model_or_without_one_and_keeps_to_its_budget() {
    let (rig, arguments) = plays::export().stage();
    assert_has(
        &rig.artifact(&rig.ends(0, &arguments), "prompt-exports/"),
        &["```python", "def round_up", "round_up in money"],
    );
    assert!(rig.path(format!("prompt-exports/{}-question-round-up-in-money.md", today())).exists());

    let bare =
        Rig { project: shop(), server: cairn_testkit::ModelServer::start(super::answering("")) };
    bare.write("big.py", "def round_up_all(money):\n    return money\n\n".repeat(400));
    for (task, intent) in [
        ("why is round_up wrong?", "question"),
        ("add money to round_up", "plan"),
        ("Review money", "review"),
    ] {
        let report = bare.ends(0, &["export", task, "--budget", "900"]);
        assert_has(
            &text(&report["text"]),
            &[&format!("a {intent} prompt of"), "cairn import --paste"],
        );
        assert!(cairn_context::count_tokens(&bare.artifact(&report, "prompt-exports/")) <= 900);
    }
    let again = bare.attempt(&["export", "Review money", "--copy"]);
    assert_has(&again.stderr, &["No clipboard here", "-review-review-money-2.md"]);
    assert_has(&text(&bare.ends(1, &["export", "zzyzx"])["reason"]), &["no code matches"]);
    bare.refuses(1, &["build", "x"], &["no model is set up"]);
}
