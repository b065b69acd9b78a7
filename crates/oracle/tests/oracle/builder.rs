//! Both stages of the Context Builder, with models.

use cairn_context::{ContextRequest, Format, Preset, count_tokens};
use cairn_oracle::{
    builder::Built,
    commands::{Ask, BuildContext},
};
use cairn_testkit::{Received, Script, assert_has, sent_to, serve};
use serde_json::json;

use crate::{Agent, question::question, shop};

const BOTH: &str = "[models]\ndiscovery = 'local/a'\noracle = ['local/b']\n";
const TASK: &str = "round_up is off by one";

const BUDGET: usize = 60_000;

fn request(preset: Preset, budget: usize) -> BuildContext<'static> {
    let request =
        ContextRequest { task: TASK.into(), budget, preset, format: Format::Xml, compare: None };
    BuildContext { request, uses_models: true, listener: &|_| {} }
}

#[track_caller]
fn build(user: &Agent, preset: Preset) -> Built {
    user.run(request(preset, BUDGET)).expect("a package")
}

/// A model that reads one file, tries to overstep, selects another, and hands over.
fn explorer(request: &Received) -> Script {
    match request.messages().len() {
        _ if !request.has_tools() => Script::text("The plan: see money.py:2."),
        1 => Script::calls(&[
            ("read_file", json!({ "path": "cart.py" })),
            ("apply_edits", json!({ "path": "cart.py", "rewrite": "" })),
            ("oracle_send", json!({ "message": "?" })),
            ("manage_selection", json!({ "op": "set", "paths": ["money.py", "lib/notes.txt:2"] })),
        ]),
        _ => Script::text("## Task\nMend the rounding."),
    }
}

#[test]
fn discovery_curates_with_read_only_tools_and_the_oracle_gets_exactly_that_package() {
    let (shop, user) = shop();
    let (server, before) = (serve(&shop, BOTH, explorer), shop.files());
    let built = build(&user, Preset::Plan);
    let [opening, closing, analysis] = &server.requests()[..] else { panic!("three requests") };
    let offered: Vec<_> = opening.body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["function"]["name"])
        .collect();
    assert_eq!(
        offered,
        [
            "get_file_tree",
            "file_search",
            "read_file",
            "get_code_structure",
            "manage_selection",
            "git"
        ]
    );
    assert_has(
        &opening.texts()[0],
        &[TASK, "Selection: 2 files", "money.py:1-2 round_up", "has room for"],
    );
    assert_has(&opening.body["messages"][0].to_string(), &["Stay neutral"]);
    assert_has(
        &closing.texts().concat(),
        &["class A", "discovery may not write files", "may not go beyond reading and selecting"],
    );

    assert_eq!(analysis.texts(), [built.context.package.text]);
    assert_has(&analysis.texts()[0], &["2\ttwo\n`", "Write a plan", TASK, "Mend the rounding."]);
    assert!(!analysis.texts()[0].contains("class A") && shop.files() == before);
    assert_eq!(built.consultation.unwrap().answers[0].text, "The plan: see money.py:2.");
    assert_eq!(built.discovery.unwrap().turns, 2);
    assert_eq!(
        build(&user, Preset::Question).consultation.unwrap().text(),
        "The plan: see money.py:2.\n"
    );
    assert_eq!(user.text("bind_context", json!({ "op": "list" })), "No contexts yet.\n");
}

#[test]
fn discovery_chooses_among_the_written_up_solutions_and_words_do_if_it_does_not() {
    let (shop, user) = shop();
    shop.write("docs/solutions/a.md", "# round_up is off by one\n\nround_up was off by one.\n");
    shop.write("docs/solutions/b.md", "# Cents drift\n\nSum before any rounding.\n");
    for (choice, lessons) in [
        ("## Solutions\n2, 9\n\n## Selection\n- money.py", &["b"][..]),
        ("## Selection\n- money.py\n## Solutions\nNone", &[]),
        ("", &["a"]),
    ] {
        let server = serve(&shop, BOTH, move |_| Script::text(format!("Notes.\n{choice}")));
        let package = build(&user, Preset::Standard).context.package;
        assert_has(&sent_to(&server, "a")[0], &["1. round_up is off", "2. Cents drift"]);
        assert_eq!(package.lessons, lessons, "{choice}");
        assert!(!package.text.contains("## Solutions"));
    }
}

#[test]
fn discovery_is_shown_the_diff_and_an_agent_keeps_what_it_has_read() {
    let (shop, _) = shop();
    let server = serve(&shop, BOTH, |_| Script::text("Notes.\n## Selection\n- money.py"));
    shop.write("money.py", "def round_up(x):\n    return x + 2\n");
    let agent = Agent::new(&shop, "one");
    agent.text("read_file", json!({ "path": "lib/notes.txt" }));
    agent.text("context_builder", json!({ "instructions": "Review", "response_type": "review" }));
    let [discovery, oracle] =
        [&server.requests()[0], &server.requests()[1]].map(|it| it.texts().concat());
    assert_has(&discovery, &["<diff>", "+    return x + 2"]);
    assert_has(&oracle, &["lib/notes.txt", "1\tone"]);
}

#[test]
fn clarify_stops_after_discovery_and_no_model_asks_none() {
    let (shop, user) = shop();
    let model_free = build(&user, Preset::Standard).context.package.text;
    let server = serve(&shop, BOTH, explorer);
    let without_models = BuildContext { uses_models: false, ..request(Preset::Standard, BUDGET) };
    assert_eq!(user.run(without_models).unwrap().context.package.text, model_free);
    assert!(server.requests().is_empty());
    assert_has(
        &build(&user, Preset::Standard).context.package.text,
        &["```\ntwo\n```", "Mend the rounding."],
    );
    assert!(server.requests().iter().all(Received::has_tools));
    user.run(Ask { explores: false, ..question(&[], TASK) }).unwrap();
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn when_discovery_fails_the_model_free_selection_is_used_and_the_reply_says_so() {
    let (shop, user) = shop();
    let model_free = build(&user, Preset::Standard).context.package.text;
    let clear = || Script::calls(&[("manage_selection", json!({ "op": "clear" }))]);
    for (first, then, why) in [
        (clear(), clear(), "it ran out of turns (3 turns"),
        (clear(), Script::text("Done."), "it left nothing selected"),
        (clear(), Script::error(401, "", json!("no")), "the key was refused"),
        (
            clear(),
            Script { is_at_length_limit: true, ..Script::text("## Ta") },
            "limit on its length",
        ),
    ] {
        let server =
            serve(&shop, &format!("{BOTH}[limits]\ndiscovery_turns = 3\n"), move |request| {
                match request.messages().len() {
                    _ if !request.has_tools() => Script::text("Fine."),
                    1 => first.clone(),
                    _ => then.clone(),
                }
            });
        let fallen = build(&user, Preset::Standard);
        assert_eq!(fallen.context.package.text, model_free);
        assert_has(
            &fallen.discovery.unwrap().to_string(),
            &["so the model-free selection is used", why],
        );
        assert_eq!(user.run(question(&[], TASK)).unwrap().consultation.text(), "Fine.\n");
        assert_has(&sent_to(&server, "b")[0], &["return x + 1"]);
    }
}

#[test]
fn the_engine_holds_the_budget_whatever_discovery_selects() {
    let (shop, user) = shop();
    for number in 0..30 {
        shop.write(
            format!("lib/m{number}.py"),
            format!("def f{number}():\n{}", "    step(1, 2)\n".repeat(10 * number + 1)),
        );
    }
    let server = serve(&shop, BOTH, |request| match request.messages().len() {
        1 if request.has_tools() => {
            Script::calls(&[("manage_selection", json!({ "op": "add", "paths": ["."] }))])
        }
        _ => Script::text("money.py matters.\n".repeat(500)),
    });
    for (budget, preset) in [
        (700, Preset::Standard),
        (3000, Preset::Standard),
        (900, Preset::Question),
        (9000, Preset::Review),
    ] {
        let package = user.run(request(preset, budget)).unwrap().context.package;
        assert!(package.tokens <= budget && package.tokens == count_tokens(&package.text));
        assert_has(&package.text, &["return x + 1", "for lack of room", "[cut for length]"]);
        assert_has(&sent_to(&server, "a")[2], &["over the budget of"]);
    }
}

#[test]
fn an_agent_gets_a_review_of_the_diff_and_goes_on_without_a_new_discovery() {
    let (shop, _) = shop();
    let server = serve(&shop, BOTH, explorer);
    shop.write("money.py", "def round_up(x):\n    return x + 2\n");
    let agent = Agent::new(&shop, "one");
    let reply = agent.text(
        "context_builder",
        json!({ "instructions": TASK, "response_type": "review", "export_response": true }),
    );
    assert!(
        reply.starts_with("The plan: see money.py:2.\n\nchat_id: ") && !reply.contains("<file"),
        "{reply}"
    );
    assert_has(
        &String::from_utf8(shop.read(reply.split_once("Exported to ").unwrap().1.trim())).unwrap(),
        &[TASK, "The plan"],
    );
    let stored = agent.text("bind_context", json!({}));
    let path = stored.split_whitespace().find(|word| word.starts_with("cairn://results/"));
    assert_eq!(agent.text("read_file", json!({ "path": path })), reply);
    assert_has(&agent.text("manage_selection", json!({})), &["lib/notes.txt:2-2"]);

    agent.text("oracle_send", json!({ "message": "Sure?" }));
    let sent = sent_to(&server, "b");
    assert_has(&sent[0], &["+    return x + 2", "1\tdef round_up", "Review the change"]);
    assert_eq!((sent.len(), server.requests().len()), (3, 4));
}
