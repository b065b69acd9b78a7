//! The commands that look after workflows' files, and the flags that a workflow brings.

use cairn_testkit::assert_has;
use serde_json::Value;

use crate::{
    json, run,
    sessions::{Rig, text},
};

fn names(listed: &Value) -> Vec<String> {
    listed["workflows"].as_array().expect("a list").iter().map(|it| text(&it["name"])).collect()
}

#[test]
fn the_built_ins_are_listed_in_order_and_a_bad_or_clashing_file_stops_no_other() {
    let rig = Rig::new();
    rig.add_workflow("bad", "---\nsteps:\n  - id: one\n    call: context_bilder\n---");
    rig.add_workflow("search", "@say Searched for $ARGUMENTS");
    rig.add_workflow("loop", "---\nsteps:\n  - { id: again, workflow: loop }\n---");
    let listed = json(&rig, &["workflows", "list"]);
    let built_in = [
        "orchestrate",
        "deep-plan",
        "optimize",
        "build",
        "review",
        "refactor",
        "investigate",
        "export",
        "work",
        "plan",
        "codify",
        "generate",
    ];
    assert_eq!(names(&listed), [&built_in[..], &["bad", "loop", "search"]].concat());
    assert_has(
        &listed["warnings"].to_string(),
        &["search clashes with the command", "cairn run search"],
    );

    let checked = rig.attempt(&["workflows", "check"]);
    assert_eq!(checked.status, Some(1));
    assert_has(
        &checked.stdout,
        &[
            "bad.md:3: there is no operation `context_bilder`; did you mean `context_builder`?",
            "loop.md:3: `loop` would run itself",
        ],
    );
    run(&rig, &[&["workflows", "check"], &built_in[..]].concat());
    rig.refuses(1, &["bad", "x"], &["bad.md:3:"]);
    assert_eq!(rig.ends(0, &["run", "search", "cats"])["text"], "Searched for cats");
    for mistyped in [&["biuld", "x"][..], &["run", "biuld", "x"]] {
        let outcome = rig.attempt(mistyped);
        assert_eq!(outcome.status, Some(2));
        assert_has(&outcome.stderr, &["biuld", "'build'"]);
    }
}

#[test]
fn a_clone_is_the_real_thing_and_a_projects_takes_a_built_ins_place_only_once_trusted() {
    let rig = Rig::new();
    let path = run(&rig, &["workflows", "clone", "export", "Hand Out", "--project"]).stdout;
    assert_eq!(
        std::fs::read_to_string(path.trim()).unwrap(),
        run(&rig, &["workflows", "show", "export"]).stdout.replacen("Export", "\"Hand out\"", 1)
    );
    assert_has(
        &text(&rig.ends(0, &["hand-out", "money", "--for", "plan"])["text"]),
        &["a plan prompt"],
    );
    run(&rig, &["workflows", "new", "fresh"]);
    assert_has(&text(&rig.ends(0, &["fresh", "x"])["text"]), &["No checks are set up"]);

    rig.write(".cairn/workflows/Review.md", "@say Looks fine.");
    let built_in = rig.ends(0, &["review", "staged"]);
    assert_has(&built_in.to_string(), &["nothing to review", "Review.md is not used"]);
    run(&rig, &["trust", "--yes"]);
    assert_eq!(rig.ends(0, &["review"])["text"], "Looks fine.");

    run(&rig, &["workflows", "disable", "review"]);
    rig.refuses(1, &["review"], &["cairn workflows enable review"]);
    assert!(
        !names(&json(&rig, &["call", "agent_manage", r#"{"op":"list_workflows"}"#]))
            .contains(&"review".to_owned())
    );
    run(&rig, &["workflows", "enable", "review"]);
    rig.ends(0, &["review"]);
}

#[test]
fn a_workflow_has_flags_of_its_own_and_can_run_another() {
    let rig = Rig::new();
    let options =
        "options:\n  times: { kind: number, default: 1 }\n  loud: { kind: flag }\n  model: Clashes";
    rig.add_workflow("greet", &format!("---\n{options}\nsteps: [{{ id: sum, value: \"{{{{ options.times + 1 }}}}\" }}]\n---\n## result\n{{{{ task }}}} {{{{ sum.value }}}} {{{{ options.loud }}}} {{{{ options.model }}}}"));
    rig.add_workflow("outer", "---\nsteps: [{ id: inner, workflow: greet, with: { task: \"dear {{ task }}\", times: 6 } }]\n---");
    let elsewhere = |arguments: &[&str]| {
        let mut command = crate::cairn(&rig, arguments);
        command.current_dir(rig.home());
        crate::finish(command, b"you").stdout
    };
    let root = rig.root().display().to_string();
    assert_eq!(
        elsewhere(&[
            "greet",
            "-",
            "--times",
            "-3",
            "--loud",
            "--option-model",
            "T",
            "-C",
            &root,
            "-q"
        ])
        .to_lowercase(),
        "you -2 true t\n"
    );
    assert_eq!(elsewhere(&["-C", &root, "run", "outer", "you"]), "dear you 7\n");
    rig.refuses(2, &["greet", "x", "--times", "often"], &["`times` must be a number"]);
    rig.refuses(2, &["greet"], &["give a task"]);
    assert_has(
        &run(&rig, &["greet", "--help"]).stdout,
        &["--times <N>", "--max-cost", "--worktree"],
    );
    assert_has(&run(&rig, &["help", "greet"]).stdout, &["--times <N>"]);
}

#[test]
fn a_dry_run_shows_the_steps_and_an_estimate_and_starts_nothing() {
    let rig = Rig::with_config("[providers.local.models.a]\nprice = { input = 1.0, output = 5.0 }");
    let shown = run(&rig, &["build", "x", "--dry-run"]).stdout;
    assert_has(
        &shown,
        &[
            "at most 3 tool calls, writes nothing",
            "    plan: Context Builder plan; calls context_builder",
            "back to implement up to 2 times",
            " tokens, $",
        ],
    );
    let most = |flags: &[&str]| {
        json(&rig, &[&["review", "--dry-run"], flags].concat())["tokens"][1].as_u64().unwrap()
    };
    rig.write("money.py", "x = 1\n");
    assert!(most(&[]) < 30_000 && most(&["--full"]) > 4 * most(&[]));
    rig.write(".cairn/workflows/sly.md", "---\nsteps: [{ id: a, check: all }]\n---");
    assert_has(
        &run(&rig, &["sly", "--dry-run"]).stdout,
        &["runs the checks", "It cannot start yet"],
    );
    assert!(rig.engine().is_none() && rig.server.requests().is_empty());
}

#[test]
fn several_files_are_imported_at_once_and_one_is_shown_as_a_skill() {
    let rig = Rig::new();
    rig.write("Security Audit.md", "---\ndescription: Look closely\n---\nAudit $ARGUMENTS\n");
    rig.write("skills/tidy/SKILL.md", "Tidy it all.\n");
    run(&rig, &["workflows", "import", "Security Audit.md", "skills/tidy/SKILL.md"]);
    rig.refuses(1, &["workflows", "import", "Security Audit.md"], &["exists already"]);
    assert_eq!(json(&rig, &["workflows", "show", "security-audit"])["description"], "Look closely");
    assert_eq!(
        run(&rig, &["workflows", "show", "tidy", "--skill"]).stdout,
        "Tidy it all.\n\n$ARGUMENTS\n"
    );
}
