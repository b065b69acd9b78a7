//! What a review looks at, and what becomes of its findings.

use cairn_testkit::{assert_has, assert_lacks, call, fake_token, shell};
use serde_json::json;

use crate::{
    harness::{Rig, completed, run, say},
    panel::{FAULTY, REVIEWER, VALIDATOR, finding, findings, report, review_by, rounds_down},
    scenarios,
};

#[test]
fn review_settles_its_scope_clarifies_a_finding_and_changes_no_code() {
    let (rig, review) = scenarios::review().set_up();
    assert_has(
        &rig.completes(&review).text,
        &["Review of `uncommitted`, 1 changed file", "It rounds down"],
    );
    assert_has(&rig.prompts_with("Review this change")[0], &["+    return x - 1", "def round_up"]);
    assert_eq!(
        rig.changes(),
        " M money.py\n?? .knowledge/findings.jsonl\n?? todos/001-pending-p1-it-rounds-down.md\n"
    );
    let asked = rig.request_count();
    assert_has(
        &rig.completes(&run("review", "the staged work")).text,
        &["nothing to review in `staged`"],
    );
    rig.fails_with(&run("review", "nope..HEAD"), &["no revision `nope`"]);
    assert_eq!(rig.request_count(), asked);

    rig.commit();
    let asking = rig.waits(&run("review", ""));
    assert_has(&completed(rig.respond(&asking, "2")).text, &["Review of `HEAD^!`"]);
    rig.git(&["branch", "develop", "HEAD~1"]);
    rig.write("cart.py", "dirty\n");
    for (task, scope) in [
        ("races in HEAD~1..HEAD, please", "HEAD~1..HEAD"),
        ("against develop", "the work since develop"),
        ("the last 1 commits", "HEAD~1..HEAD"),
        ("commit HEAD", "HEAD^!"),
    ] {
        assert_has(&rig.completes(&run("review", task)).text, &[&format!("Review of `{scope}`")]);
    }
    rig.waits(&run("review", "against nowhere"));
    assert!(
        rig.prompts_with("Review this change").iter().all(|it| it.contains("+    return x - 1"))
    );
}

#[test]
fn a_small_change_gets_one_agent_with_every_brief_and_only_the_code_around_it() {
    let rig = Rig::with_panel("");
    let filler: String =
        (0..150).map(|it| format!("def other_{it}(x):\n    return x + {it}\n\n")).collect();
    let fee = |rate| format!("{filler}@cached\ndef late_fee(days):\n    return days * {rate}\n");
    rig.write("fees.py", fee(2));
    rig.write(
        "bill.py",
        format!("from fees import late_fee\n{filler}def bill(d):\n    return late_fee(d)\n"),
    );
    rig.write(
        "tests/test_fees.py",
        format!("{filler}def test_fee():\n    assert late_fee(1) == 2\n"),
    );
    rig.commit();
    rig.write("fees.py", fee(3));
    let mut found = finding("The fee is too high", "p2", "days * 3");
    (found["path"], found["reviewer"]) = ("fees.py".into(), "python".into());
    rig.finds("correctness", &[found]);

    let review = rig.completes(&run("review", ""));
    assert_has(&review.text, &["by correctness, patterns, python", "The fee is too high | python"]);
    assert_eq!(rig.request_count(), 2);
    let prompt = &rig.prompts_with(REVIEWER)[0];
    assert_has(
        prompt,
        &["451\t@cached", "return late_fee(d)", "assert late_fee(1)", "As the tests reviewer"],
    );
    assert_lacks(prompt, &["other_70", "As the security reviewer"]);
    let tools = rig.server.requests()[0].body["tools"].to_string();
    assert_has(&tools, &["read_file"]);
    assert_lacks(&tools, &["ask_oracle", "agent_run", "web_fetch"]);
}

#[test]
fn reviewers_get_what_a_change_calls_and_its_types_tests_but_no_comment_that_has_its_name() {
    let rig = Rig::with_panel("");
    let bag =
        "from parsing import parse_keys\n\nclass Bag:\n    def size(self):\n        return 0\n";
    rig.write("bag.py", bag);
    rig.write("parsing.py", "def parse_keys(text):\n    return text.split('CALLED')\n");
    rig.write("other.py", "def send():\n    # Sent without UNRELATED\n    return 1\n");
    rig.write("tests/test_bag.py", "def test_empty():\n    assert Bag().size() == 0\n");
    rig.commit();
    rig.write(
        "bag.py",
        format!("{bag}\n    def without(self, keys):\n        return parse_keys(keys)\n"),
    );
    rig.completes(&run("review", ""));
    let prompt = &rig.prompts_with("def without")[0];
    assert_has(prompt, &["CALLED", "def test_empty"]);
    assert_lacks(prompt, &["UNRELATED"]);
}

#[test]
fn the_panels_package_is_cached_apart_from_each_brief() {
    let rig = Rig::faulty();
    let config = rig.home().join("cairn/config.toml");
    rig.write(&config, rig.text_of(&config).replace("openai-chat", "anthropic"));
    rig.completes(&run("review", "").with_flag("full"));
    let requests = rig.server.requests();
    let bodies = requests.iter().filter(|it| it.texts()[0].contains(REVIEWER)).map(|it| &it.body);
    let prefixes: Vec<_> =
        bodies.map(|it| (&it["tools"], &it["system"], &it["messages"][0]["content"][0])).collect();
    assert!(prefixes.len() > 2 && prefixes.iter().all(|it| *it == prefixes[0]));
    assert_has(&prefixes[0].2.to_string(), &["+    return x - 1", "cache_control"]);
}

#[test]
fn the_panel_shares_one_package_and_what_is_twice_or_untrue_is_dropped() {
    let rig = Rig::faulty();
    let tax = finding("Tax can be negative", "p2", "return x * 0.2");
    rig.finds("correctness", &[rounds_down(), tax]);
    rig.finds("python", &[finding("Off by two", "p2", "    return x - 1")]);
    let verdicts = json!([{ "number": 1, "stands": true, "reason": "0 gives -1" }, { "number": 2, "stands": false, "reason": "prices are positive" }]);
    rig.on(VALIDATOR, say(json!({ "verdicts": verdicts })));
    let review = rig.completes(&run("review", "").with_flag("full"));
    assert_eq!(findings(&review), ["new Rounding goes down"]);
    assert_has(
        &review.text,
        &[
            "| new    | 001  | p1       | money.py:2 | Rounding goes down | correctness, python |",
            "Dropped 2: 1 merged as duplicate, 1 refuted",
            "prices are positive",
        ],
    );
    assert_has(
        &rig.todo("1").content,
        &["status: pending", "Validated: 0 gives -1", "Also from python: Off by two"],
    );

    let prompts = rig.prompts_with(REVIEWER);
    let package = |prompt: &String| prompt.split("You are a reviewer").next().map(str::to_owned);
    assert!(prompts.len() > 2);
    for prompt in &prompts {
        assert!(package(prompt) == package(&prompts[0]) && !prompt.contains("the rust reviewer"));
    }
    assert_has(&prompts[0], &["+    return x - 1", "2\t    return x - 1"]);

    rig.write("money.py", format!("\n\n{FAULTY}"));
    let again = rig.completes(&review_by("python", ""));
    assert_eq!(findings(&again), ["open Rounding goes down"]);
    assert_eq!(again.output["findings"][0]["line"], 4);
    assert_eq!((rig.todos().len(), &again.output["reviewers"]), (1, &json!(["python"])));
    rig.write("money.py", "x = 1\n");
    assert_eq!(findings(&rig.completes(&review_by("python", ""))), ["fixed Rounding goes down"]);
}

#[test]
fn a_malformed_report_gets_one_repair_and_a_failed_reviewer_is_never_clean() {
    let rig = Rig::faulty();
    rig.on("the correctness reviewer", "@say Looks fine to me.");
    rig.on("the reply has no JSON object", report(&[rounds_down()]));
    assert_eq!(findings(&rig.completes(&review_by("correctness", ""))), ["new Rounding goes down"]);

    rig.write("money.py", "x = 1\n");
    rig.on("the reply has no JSON object", "@say Really, it is fine.");
    rig.write(".cairn/reviewers/dates.md", "---\npath: x\n---\nLook.");
    let failed = rig.fails(&run("review", ""));
    assert_eq!(failed.output["outcome"], "incomplete");
    assert_has(
        &failed.text,
        &[
            "Failed, so this review is incomplete",
            "- correctness: ",
            "dates.md:2: there is no key `path`",
        ],
    );
    assert_eq!(rig.prompts_with("the reply has no JSON object").len(), 2);
    rig.refuses_to_resume(&failed.session_id);
    rig.fails_with(&review_by("secruity", ""), &["did you mean `security`"]);
}

#[test]
fn findings_stand_unconfirmed_if_their_validation_fails() {
    let rig = Rig::faulty();
    rig.finds("correctness", &[rounds_down()]);
    rig.on(VALIDATOR, say(json!({ "verdicts": [] })));
    assert_has(
        &rig.fails(&run("review", "")).text,
        &["the validation, so its findings are unconfirmed"],
    );
    assert_has(&rig.todo("1").content, &["Not validated"]);
}

#[test]
fn what_is_over_the_budget_is_reviewed_in_parts_and_the_rest_is_listed() {
    let rig = Rig::with_panel("");
    for (name, lines) in [("a", 100), ("b", 100), ("c", 100), ("huge", 2000)] {
        let code: String = (0..lines).map(|it| format!("{name}_{it} = {it}\n")).collect();
        rig.write(format!("big/{name}.py"), code);
    }
    rig.write("big/.env", format!("KEY={}\n", fake_token()));
    for review in [review_by("python", ""), review_by("python", "big").with_flag("project")] {
        let review = rig.completes(&review.with("budget", "2000").with("max_parts", "2"));
        assert_eq!(review.output["files"], json!(["big/a.py", "big/b.py"]));
        assert_eq!(review.output["outcome"], "incomplete");
        assert_has(
            &review.text,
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
    let rig = Rig::faulty();
    rig.finds("correctness", &[rounds_down()]);
    rig.git(&["add", "money.py"]);
    rig.write("money.py", "unstaged = True\n");
    assert_eq!(
        findings(&rig.completes(&review_by("correctness", "staged"))),
        ["new Rounding goes down"]
    );

    rig.git(&["checkout", "-q", "money.py"]);
    rig.git(&["checkout", "-qb", "side"]);
    rig.git(&["commit", "-qm", "side"]);
    rig.git(&["checkout", "-q", "-"]);
    let checkout = || (rig.changes(), rig.git(&["branch", "-v"]), rig.text_of("money.py"));
    let before = checkout();
    assert_eq!(
        findings(&rig.completes(&review_by("correctness", "side"))),
        ["open Rounding goes down"]
    );
    assert_has(
        &rig.prompts_with(REVIEWER).pop().unwrap(),
        &["2\t    return x - 1", "at another revision"],
    );
    assert!(rig.prompts_with(REVIEWER).iter().all(|it| !it.contains("unstaged = True")));
    assert_eq!(checkout(), before);
    rig.fails_with(&run("review", "sdie"), &["there is no revision `sdie`"]);
}

#[test]
fn a_pattern_that_recurs_is_codified_and_its_return_is_counted() {
    let rig = Rig::faulty();
    rig.finds("correctness", &[rounds_down(), finding("Tax is a float", "p2", "x * 0.2")]);
    let lesson = |action, cases| json!({ "context": "With money", "action": action, "rationale": "Cents were lost", "category": "money", "tags": [], "paths": ["money.py"], "cases": cases });
    let lessons = [
        lesson("Count in whole cents", json!(["a", "b"])),
        lesson("A rule from one case", json!(["a"])),
    ];
    rig.on("Is one mistake", say(json!({ "lessons": lessons })));
    assert_has(
        &rig.completes(&run("review", "").in_folder("lib")).text,
        &["Kept .knowledge/learnings/count-in-whole-cents"],
    );
    let lessons = rig.lessons();
    assert_eq!((lessons.len(), rig.todos().len()), (1, 2));

    rig.write("money.py", format!("{FAULTY}\nfee = 0.35\n"));
    let mut fee = finding("The fee is inexact", "p2", "fee = 0.35");
    fee["lesson"] = lessons[0].lesson.id.as_str().into();
    rig.finds("correctness", &[fee]);
    rig.on("Is one mistake", "@say {}");
    rig.completes(&run("review", ""));
    let stats = &rig.lesson_uses()[0];
    assert!(stats.recurrences == 1 && stats.uses > 0, "{}", json!(stats));
}

#[test]
fn one_file_that_is_over_the_budget_is_cut_and_every_line_is_seen() {
    let rig = Rig::with_panel("");
    rig.write("big/a.py", (0..400).map(|it| format!("a_{it} = {it}\n")).collect::<String>());
    for review in [review_by("python", ""), review_by("python", "big").with_flag("project")] {
        let review = review.with("budget", "2000");
        let before = rig.prompts_with(REVIEWER).len();
        let output = rig.completes(&review).output;
        assert_eq!([&output["outcome"], &output["files"]], [&json!("clean"), &json!(["big/a.py"])]);
        let seen = rig.prompts_with(REVIEWER)[before..].concat();
        assert!((0..400).all(|it| seen.contains(&format!("a_{it} = {it}\n"))));
        let cut = rig.exits_with(4, &review.with("max_parts", "1").with("fail_on", "p1"));
        assert_has(&cut.text, &["big/a.py: some of it is beyond part 1"]);
    }
    rig.fails_with(&run("review", "bgi").with_flag("project"), &["there is no folder `bgi`"]);
}

#[test]
fn a_finding_keeps_its_todo_through_a_stash_and_an_edit_and_is_fixed_from_any_branch() {
    let rig = Rig::faulty();
    let review = || findings(&rig.completes(&review_by("correctness", "")));
    rig.finds("correctness", &[rounds_down()]);
    review();
    rig.write("money.py", "x = 1\n");
    assert_eq!(review(), ["fixed Rounding goes down"]);
    for code in [FAULTY.to_owned(), FAULTY.replace("- 1", "- 1  # why?")] {
        rig.write("money.py", code);
        assert_eq!(review(), ["open Rounding goes down"]);
        assert_eq!(rig.todos().len(), 1);
    }
    rig.commit();
    rig.git(&["checkout", "-qb", "fixing"]);
    rig.write("money.py", "x = 1\n");
    assert_eq!(review(), ["fixed Rounding goes down"]);
}

#[test]
fn a_reviewer_and_a_validator_may_run_code_and_are_never_a_reason_to_ask() {
    let rig = Rig::faulty();
    if !rig.has_full_sandbox() {
        return;
    }
    let proof = shell("python3 -c 'import money; print(\"gives\", money.round_up(3))'");
    let outside = call("shell", json!({ "command": "true", "outside_sandbox": "why not" }));
    rig.on(REVIEWER, proof.clone() + &outside + &report(&[rounds_down()]));
    let verdicts = json!([{ "number": 1, "stands": true, "reason": "ran" }]);
    rig.on(VALIDATOR, proof + &say(json!({ "verdicts": verdicts })));
    assert_eq!(findings(&rig.completes(&review_by("correctness", ""))), ["new Rounding goes down"]);
    let sent: Vec<String> = rig.server.requests().iter().map(|it| it.body.to_string()).collect();
    for role in [REVIEWER, VALIDATOR] {
        assert!(sent.iter().any(|it| it.contains(role) && it.contains("gives 2")), "{role}");
    }
    assert!(!rig.path("__pycache__").exists());
}
