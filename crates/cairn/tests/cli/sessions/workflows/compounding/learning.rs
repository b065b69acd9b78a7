//! Codifying, where lessons turn up, and generating commands.

use cairn_testkit::assert_has;
use serde_json::json;

use super::{FAULTY, Loop, REVIEWER, say};
use crate::sessions::{call, text, workflows::changes};

#[test]
fn without_a_model_a_lesson_is_stored_as_given_and_joins_only_the_packages_that_it_bears_on() {
    let rig = Loop::new("");
    rig.write(rig.home().join("cairn/config.toml"), "");
    let given = "Amounts are {{ whole }} cents";
    let kept = rig.ends(0, &["codify", given, "--source", "an outage", "--symbols", "round_up"]);
    let (id, path) = (text(&kept["output"]["id"]), text(&kept["output"]["path"]));
    assert_has(
        &rig.text_of(&path),
        &[&format!("\"action\": \"{given}\""), "\"source\": \"an outage\""],
    );
    assert_has(&rig.text_of(".knowledge/AI.md"), &[given]);
    assert_has(
        &text(&rig.ends(0, &["codify", given])["text"]),
        &["Strengthened", "learnt 2 times"],
    );
    rig.ends(0, &["-C", "lib", "codify", "Keep the list in order", "--paths", "notes.txt"]);

    let before = changes(&rig);
    let package = rig.ends(0, &["context", "change round_up", "--budget", "2000"]);
    assert_eq!(package["lessons"], json!([id]));
    assert_has(&text(&package["text"]), &["<lessons>", given]);
    assert_has(
        &text(&rig.ends(0, &["-C", "lib", "pack", "notes.txt"])["text"]),
        &["Keep the list in order"],
    );
    let tight = rig.ends(0, &["context", "change round_up", "--budget", "300"]);
    assert!(
        tight["tokens"].as_u64() <= Some(300)
            && tight["warnings"].to_string().contains("1 of 1 relevant lessons did not fit"),
        "{tight}"
    );
    assert_eq!((changes(&rig), rig.server.requests().len()), (before, 0));

    rig.write("money.py", FAULTY);
    assert_has(
        &text(&rig.ends(0, &["pack", "money.py"])["text"]),
        &["May be out of date: round_up in money.py has changed"],
    );
    assert_has(&rig.attempt(&["lessons", "search", "cent"]).stdout, &[&id, "Flagged: round_up"]);
    rig.ends(0, &["lessons", "edit", "amounts", "--rationale", "Floats drift"]);
    let shown = rig.ends(0, &["call", "lessons", &json!({ "op": "show", "id": id }).to_string()]);
    assert_eq!([&shown["rationale"], &shown["flags"]], [&json!("Floats drift"), &json!([])]);
    assert_eq!(rig.ends(0, &["lessons", "stats"])["lessons"][0]["uses"], 2);
    rig.ends(0, &["lessons", "forget", &id]);
    assert!(!rig.path(&path).exists() && !rig.text_of(".knowledge/AI.md").contains(given));
    rig.ends(0, &["undo"]);
    assert!(rig.path(&path).exists());
}

#[test]
fn a_model_words_a_lesson_which_then_reaches_any_workflow_in_any_worktree() {
    let rig = Loop::new("");
    let lesson = json!({ "context": "Sending invoice mails", "action": "Queue them", "rationale": "SMTP stalls", "category": "Mail", "tags": ["invoice"] });
    rig.on("The user wants this remembered", say(lesson));
    let id = rig.ends(0, &["codify", "smtp hung the checkout again"])["output"]["id"].take();
    assert_eq!(rig.ends(0, &["lessons"])["lessons"][0]["category"], "mail");
    rig.on("The user wants this remembered", say(json!({ "context": "Other", "action": "Words", "category": "x", "tags": [], "same_as": id })));
    assert_eq!(rig.ends(0, &["codify", "invoice mails block"])["output"]["is_new"], false);

    rig.add_workflow("twice", "---\nsteps:\n  - { id: a, agent: self, prompt: First }\n  - { id: b, agent: self, prompt: Second }\n  - { id: c, agent: explore, prompt: Third }\n---");
    rig.ends(0, &["twice", "resend invoice mails", "--worktree"]);
    rig.ends(0, &["twice", "paint the logo"]);
    let has_lesson = |words| {
        rig.prompts_with(words).iter().map(|it| it.contains("Queue them")).collect::<Vec<_>>()
    };
    assert_eq!(
        ["First", "Second", "Third"].map(has_lesson),
        [[true, false], [false, false], [true, false]]
    );

    let add = call("lessons", json!({ "op": "add", "action": "Mine" }));
    assert_has(&rig.agent(&["--role", "explore"], &add).1, &["may not write files"]);
    assert_has(&rig.agent(&[], &add).1, &["Kept .knowledge/learnings/mine"]);
}

#[test]
fn what_is_generated_is_validated_first_and_is_a_command_at_once() {
    let rig = Loop::new("");
    let design = |kind: &str, name: &str, definition: &str| {
        say(json!({ "kind": kind, "name": name, "definition": definition }))
    };
    let workflow = "---\nneeds_task: false\nsteps:\n  - { id: count, run: wc -l < money.py }\n---\n## result\n{{ count.output | trim }} lines";
    rig.on(
        "The user wants a new command",
        design("workflow", "Line Count", &workflow.replace("count.output", "cuont.output")),
    );
    rig.on(
        "That file was refused: line-count:7: no earlier step",
        design("workflow", "Line Count", &format!("```markdown\n{workflow}\n```")),
    );
    assert_has(
        &text(&rig.ends(0, &["generate", "count the lines", "--dry-run"])["text"]),
        &["wc -l", "Nothing was written"],
    );
    assert_eq!(changes(&rig), "");
    rig.ends(0, &["generate-agent", "count the lines"]);
    assert_eq!(
        (changes(&rig).as_str(), &rig.ends(0, &["line-count"])["text"]),
        ("?? .cairn/workflows/line-count.md\n", &json!("2 lines"))
    );

    rig.on(
        "The user wants a new command",
        design("reviewer", "dates", "---\nwords: [tax]\n---\nMind the fiscal year."),
    );
    rig.ends(0, &["generate", "review dates"]);
    rig.write("money.py", FAULTY);
    assert_eq!(rig.ends(0, &["dates"])["output"]["reviewers"], json!(["dates"]));
    assert_has(&rig.prompts_with(REVIEWER)[0], &["Mind the fiscal year."]);

    rig.on("That file was refused", design("reviewer", "dates", "Another."));
    rig.refuses(1, &["generate", "again"], &["there is a command `dates` already"]);
    assert_has(&rig.text_of(".cairn/reviewers/dates.md"), &["fiscal"]);
}

#[test]
fn no_generated_name_may_be_hidden_by_a_command_of_cairns() {
    let rig = Loop::new("");
    let help = rig.attempt(&["--help"]).stdout;
    let lines =
        help.lines().skip_while(|it| *it != "Commands:").skip(1).take_while(|it| !it.is_empty());
    let names: Vec<&str> = lines
        .filter_map(|it| it.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !it.is_empty())
        .collect();
    let step = "{ id: vet, for_each: task | split | list, call: vet_definition, with: { kind: reviewer, name: '{{ item }}', definition: x }, on_failure: continue }";
    rig.add_workflow("vet", &format!("---\nsteps: [{step}]\n---\n## result\n{{{{ vet.each | selectattr('ok') | map(attribute='item') | join }}}}"));
    assert!(names.contains(&"triage"));
    assert_eq!(rig.ends(0, &["vet", &format!("{} free", names.join(" "))])["text"], "free");
}
