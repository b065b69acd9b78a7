use cairn_testkit::{assert_has, fake_token};
use serde_json::json;

use super::{FAULTY, Loop, REVIEWER, VALIDATOR, finding, findings, report, rounds_down, say};
use crate::sessions::{id_of, text, workflows::changes};

fn faulty() -> Loop {
    let rig = Loop::new("");
    rig.write("money.py", FAULTY);
    rig
}

#[test]
fn the_panel_shares_one_package_and_what_is_twice_or_untrue_is_dropped() {
    let rig = faulty();
    let tax = finding("Tax can be negative", "p2", "return x * 0.2");
    rig.finds("correctness", &[rounds_down(), tax]);
    rig.finds("python", &[finding("Off by two", "p2", "    return x - 1")]);
    let verdicts = json!([{ "number": 1, "stands": true, "reason": "0 gives -1" }, { "number": 2, "stands": false, "reason": "prices are positive" }]);
    rig.on(VALIDATOR, say(json!({ "verdicts": verdicts })));
    let review = rig.ends(0, &["review"]);
    assert_eq!(findings(&review), ["new Rounding goes down"]);
    assert_has(
        &text(&review["text"]),
        &[
            "| new    | 001  | p1       | money.py:2 | Rounding goes down | correctness, python |",
            "Dropped 2: 1 merged as duplicate, 1 refuted",
            "prices are positive",
        ],
    );
    assert_has(
        &rig.todo("1"),
        &["status: pending", "Validated: 0 gives -1", "Also from python: Off by two"],
    );

    let prompts = rig.prompts_with(REVIEWER);
    let package = |prompt: &String| prompt.split("You are the").next().map(str::to_owned);
    assert!(
        prompts.len() > 2
            && prompts
                .iter()
                .all(|it| package(it) == package(&prompts[0]) && !it.contains("the rust reviewer"))
    );
    assert_has(&prompts[0], &["+    return x - 1", "2\t    return x - 1"]);

    rig.write("money.py", format!("\n\n{FAULTY}"));
    let again = rig.ends(0, &["review", "--agent", "python"]);
    assert_eq!(
        (findings(&again), &again["output"]["findings"][0]["line"]),
        (vec!["open Rounding goes down".to_owned()], &json!(4))
    );
    assert_eq!((rig.todos().len(), &again["output"]["reviewers"]), (1, &json!(["python"])));
    rig.write("money.py", "x = 1\n");
    assert_eq!(findings(&rig.ends(0, &["python"])), ["fixed Rounding goes down"]);
}

#[test]
fn a_malformed_report_gets_one_repair_and_a_failed_reviewer_is_never_clean() {
    let rig = faulty();
    rig.on("the correctness reviewer", "@say Looks fine to me.");
    rig.on("the reply has no JSON object", report(&[rounds_down()]));
    assert_eq!(
        findings(&rig.ends(0, &["review", "--agent", "correctness"])),
        ["new Rounding goes down"]
    );

    rig.write("money.py", "x = 1\n");
    rig.on("the reply has no JSON object", "@say Really, it is fine.");
    rig.write(".cairn/reviewers/dates.md", "---\npath: x\n---\nLook.");
    let failed = rig.ends(1, &["review"]);
    assert_eq!([&failed["status"], &failed["output"]["outcome"]], ["failed", "incomplete"]);
    assert_has(
        &text(&failed["text"]),
        &[
            "Failed, so this review is incomplete",
            "- correctness: ",
            "dates.md:2: there is no key `path`",
        ],
    );
    assert_eq!(rig.prompts_with("the reply has no JSON object").len(), 2);
    rig.refuses(1, &["sessions", "resume", &id_of(&failed)], &["nothing to resume"]);
    rig.refuses(1, &["review", "--agent", "secruity"], &["did you mean `security`"]);
}

#[test]
fn findings_stand_unconfirmed_if_their_validation_fails() {
    let rig = faulty();
    rig.finds("correctness", &[rounds_down()]);
    rig.on(VALIDATOR, say(json!({ "verdicts": [] })));
    assert_has(
        &text(&rig.ends(1, &["review"])["text"]),
        &["the validation, so its findings are unconfirmed"],
    );
    assert_has(&rig.todo("1"), &["Not validated"]);
}

#[test]
fn what_is_over_the_budget_is_reviewed_in_parts_and_the_rest_is_listed() {
    let rig = Loop::new("");
    for (name, lines) in [("a", 100), ("b", 100), ("c", 100), ("huge", 2000)] {
        rig.write(
            format!("big/{name}.py"),
            (0..lines).map(|it| format!("{name}_{it} = {it}\n")).collect::<String>(),
        );
    }
    rig.write("big/.env", format!("KEY={}\n", fake_token()));
    for scope in [&["review"][..], &["review", "--project", "big"]] {
        let review = rig.ends(
            0,
            &[scope, &["--budget", "2000", "--max-parts", "2", "--agent", "python"]].concat(),
        );
        assert_eq!(
            [&review["output"]["files"], &review["output"]["outcome"]],
            [&json!(["big/a.py", "big/b.py"]), &json!("incomplete")]
        );
        assert_has(
            &text(&review["text"]),
            &[
                "in 2 parts",
                "big/c.py: it is beyond part 2",
                "big/huge.py: it is beyond part 2",
                "Left out: big/.env: secret",
            ],
        );
    }
    let prompts = rig.prompts_with(REVIEWER);
    let whole = |name: &str| {
        let (task, end) = (format!("big/{name}.py. "), format!("{name}_99 = 99"));
        prompts.iter().filter(|it| it.contains(&task) && it.contains(&end)).count()
    };
    assert_eq!((["a", "b"].map(whole), prompts.len()), ([2, 2], 4));
    assert!(prompts.iter().all(|it| !it.contains(&fake_token())));
}

#[test]
fn another_revision_is_reviewed_as_it_is_there_and_the_checkout_is_left_alone() {
    let rig = faulty();
    rig.finds("correctness", &[rounds_down()]);
    rig.git(&["add", "money.py"]);
    rig.write("money.py", "unstaged = True\n");
    assert_eq!(
        findings(&rig.ends(0, &["review", "staged", "--agent", "correctness"])),
        ["new Rounding goes down"]
    );

    rig.git(&["checkout", "-q", "money.py"]);
    rig.git(&["checkout", "-qb", "side"]);
    rig.git(&["commit", "-qm", "side"]);
    rig.git(&["checkout", "-q", "-"]);
    let before = (changes(&rig), rig.git(&["branch", "-v"]), rig.text_of("money.py"));
    assert_eq!(
        findings(&rig.ends(0, &["review", "side", "--agent", "correctness"])),
        ["open Rounding goes down"]
    );
    assert_has(
        &rig.prompts_with(REVIEWER).pop().expect("a request"),
        &["2\t    return x - 1", "at another revision"],
    );
    assert!(rig.prompts_with(REVIEWER).iter().all(|it| !it.contains("unstaged = True")));
    assert_eq!((changes(&rig), rig.git(&["branch", "-v"]), rig.text_of("money.py")), before);
    rig.refuses(1, &["review", "sdie"], &["there is no revision `sdie`"]);
}

#[test]
fn a_pattern_that_recurs_is_codified_and_its_return_is_counted() {
    let rig = faulty();
    rig.finds("correctness", &[rounds_down(), finding("Tax is a float", "p2", "x * 0.2")]);
    let lesson = |action, cases| json!({ "context": "With money", "action": action, "rationale": "Cents were lost", "category": "money", "tags": [], "paths": ["money.py"], "cases": cases });
    rig.on("Is one mistake", say(json!({ "lessons": [lesson("Count in whole cents", json!(["a", "b"])), lesson("A rule from one case", json!(["a"]))] })));
    assert_has(
        &text(&rig.ends(0, &["-C", "lib", "review"])["text"]),
        &["Kept .knowledge/learnings/count-in-whole-cents"],
    );
    let lessons = rig.ends(0, &["lessons"]);
    assert_eq!((&lessons["total"], rig.todos().len()), (&json!(1), 2));

    rig.write("money.py", format!("{FAULTY}\nfee = 0.35\n"));
    let mut fee = finding("The fee is inexact", "p2", "fee = 0.35");
    fee["lesson"] = lessons["lessons"][0]["id"].clone();
    rig.finds("correctness", &[fee]);
    rig.on("Is one mistake", "@say {}");
    rig.ends(0, &["review"]);
    let stats = &rig.ends(0, &["lessons", "stats"])["lessons"][0];
    assert!(stats["recurrences"] == 1 && stats["uses"].as_u64() > Some(0), "{stats}");
}

#[test]
fn one_file_that_is_over_the_budget_is_cut_and_every_line_is_seen() {
    let rig = Loop::new("");
    rig.write("big/a.py", (0..400).map(|it| format!("a_{it} = {it}\n")).collect::<String>());
    for scope in [&["review"][..], &["review", "--project", "big"]] {
        let (before, flags) =
            (rig.prompts_with(REVIEWER).len(), ["--budget", "2000", "--agent", "python"]);
        let output = rig.ends(0, &[scope, &flags].concat())["output"].take();
        assert_eq!([&output["outcome"], &output["files"]], [&json!("clean"), &json!(["big/a.py"])]);
        let seen = rig.prompts_with(REVIEWER)[before..].concat();
        assert!((0..400).all(|it| seen.contains(&format!("a_{it} = {it}\n"))));
        let cut = rig.ends(4, &[scope, &flags, &["--max-parts", "1", "--fail-on", "p1"]].concat());
        assert_has(&text(&cut["text"]), &["big/a.py: some of it is beyond part 1"]);
    }
    rig.refuses(1, &["review", "--project", "bgi"], &["there is no folder `bgi`"]);
}

#[test]
fn a_finding_keeps_its_todo_through_a_stash_and_an_edit_and_is_fixed_from_any_branch() {
    let rig = faulty();
    let review = || findings(&rig.ends(0, &["review", "--agent", "correctness"]));
    rig.finds("correctness", &[rounds_down()]);
    review();
    rig.write("money.py", "x = 1\n");
    assert_eq!(review(), ["fixed Rounding goes down"]);
    for code in [FAULTY.to_owned(), FAULTY.replace("- 1", "- 1  # why?")] {
        rig.write("money.py", code);
        assert_eq!((review(), rig.todos().len()), (vec!["open Rounding goes down".to_owned()], 1));
    }
    rig.commit();
    rig.git(&["checkout", "-qb", "mending"]);
    rig.write("money.py", "x = 1\n");
    assert_eq!(review(), ["fixed Rounding goes down"]);
}

#[test]
fn a_reviewer_and_a_validator_may_run_code_and_are_never_a_reason_to_ask() {
    let rig = Loop::new("");
    if !rig.has_full_sandbox() {
        return;
    }
    rig.write("money.py", FAULTY);
    let proof =
        crate::sessions::shell("python3 -c 'import money; print(\"gives\", money.round_up(3))'");
    let escape =
        crate::sessions::call("shell", json!({ "command": "true", "outside_sandbox": "why not" }));
    rig.on(super::REVIEWER, proof.clone() + &escape + &super::report(&[rounds_down()]));
    rig.on(
        VALIDATOR,
        proof
            + &super::say(
                json!({ "verdicts": [{ "number": 1, "stands": true, "reason": "ran" }] }),
            ),
    );
    assert_eq!(
        findings(&rig.ends(0, &["review", "--agent", "correctness"])),
        ["new Rounding goes down"]
    );
    let sent: Vec<String> = rig.server.requests().iter().map(|it| it.body.to_string()).collect();
    for role in [super::REVIEWER, VALIDATOR] {
        assert!(sent.iter().any(|it| it.contains(role) && it.contains("gives 2")), "{role}");
    }
    assert!(!rig.path("__pycache__").exists());
}
