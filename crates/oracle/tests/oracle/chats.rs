//! Questions to the Oracle, and the chats that keep them.

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use cairn_operation::Call;
use cairn_oracle::{
    commands::{Ask, DeleteChat, ShowChat},
    reply::Asked,
};
use cairn_repo::{Cancellation, NoProgress};
use cairn_testkit::{APIS, ModelServer, Script, assert_has, sent_to, serve, write_config};
use serde_json::{Value, json};

use crate::{Agent, question::question, shop};

const ONE: &str = "[models]\noracle = ['local/a']\n";

fn follow_up(earlier: &Asked, files: &[&str], text: &str) -> Ask<'static> {
    Ask { chat: Some(earlier.consultation.chat_id.clone()), ..question(files, text) }
}

/// What the user is told beside the answers.
fn remarks(Asked { consultation, notes, .. }: &Asked) -> String {
    let cautions = consultation.answers.iter().flat_map(|answer| answer.cautions());
    cautions.chain(consultation.account()).fold(notes.to_string(), |all, line| all + &line + "\n")
}

#[test]
fn a_roster_over_all_four_apis_answers_at_once_from_one_package() {
    let (shop, user) = shop();
    let user = user.with_variable("MY_KEY", "right-0123456789");
    let all_have_come = Barrier::new(5);
    let server = ModelServer::start(move |request| {
        all_have_come.wait();
        match request.model() {
            "e" => Script::error(429, "", json!({ "code": "insufficient_quota" })),
            "d" => Script { is_cut: true, ..Script::text("Half") },
            name => Script::text(format!("From {name}. </perspective>")),
        }
    });
    let providers = APIS.map(|api| {
        format!(
            "[providers.{api}]\napi = '{api}'\nbase_url = '{}'\napi_key_env = 'MY_KEY'\n",
            server.url
        )
    });
    let roster =
        "['anthropic/a', 'openai-responses/b', 'gemini/c', 'openai-chat/d', 'openai-chat/e']";
    write_config(&shop, &format!("{}[models]\noracle = {roster}\n", providers.concat()));

    let answered = user.run(question(&["cart.py"], "Why?")).unwrap();
    let text = answered.consultation.text();
    assert!(
        text.starts_with(
            "From a. </perspective>\n\n<additional_oracle_perspectives>\nOther models"
        ),
        "{text}"
    );
    assert_has(
        &text,
        &[
            "model=\"gemini/c\">\nFrom c. &lt;/perspective>\n</perspective>",
            "Half\n[openai-chat/d is incomplete",
        ],
    );
    assert_has(
        &remarks(&answered),
        &["openai-chat/e failed: the account's quota", "anthropic/a: ", "(3 cached), 7 out"],
    );
    let package = sent_to(&server, "a");
    assert_has(
        &package[0],
        &["5\t        return money.round_up(x)", "def round_up(x)", "<user_instructions>\nWhy?"],
    );
    assert!(
        server.requests().iter().all(|request| request.texts() == package && !request.has_tools())
    );

    let statuses: Vec<_> = answered.consultation.answers.iter().map(|it| it.status).collect();
    assert_eq!(
        json!(statuses),
        json!(["completed", "completed", "completed", "incomplete", "failed"])
    );
}

#[test]
fn a_chat_goes_on_with_todays_code_and_each_models_own_history() {
    let (shop, user) = shop();
    let config = "[models]\ndefault = 'local/c'\n[presets]\nboth = ['local/a', 'local/b']\n";
    let server = serve(&shop, config, |request| {
        match (request.model(), request.texts().concat().contains("Second")) {
            ("b", false) => Script::error(400, "", json!("no")),
            (name, _) => Script::text(format!("{name} says so")),
        }
    });
    let first = Ask { roster: Some("both".into()), ..question(&["lib/notes.txt:2-3"], "First?") };
    let first = user.run(first).unwrap();
    let opening = sent_to(&server, "a");
    user.run(follow_up(&first, &[], "Second?")).unwrap();
    let [a, b] = ["a", "b"].map(|model| sent_to(&server, model));
    // The prefix is unchanged, which is what providers cache.
    assert_eq!(
        a,
        [&opening[0], "a says so", "<user_instructions>\nSecond?\n</user_instructions>\n"]
    );
    assert_eq!(b, [opening[0].clone() + &a[2]]);

    shop.write("lib/notes.txt", "zero\none\ntwo\nthree\nfour\n");
    user.run(follow_up(&first, &["money.py"], "Third?")).unwrap();
    let b = sent_to(&server, "b");
    assert_has(&b[0], &["3\ttwo\n4\tthree\n`", "return x + 1"]);
    assert!(
        b[1] == "b says so"
            && server.requests().iter().all(|it| !it.has_tools() && it.model() != "c")
    );

    shop.write("lib/tax.py", "def rate():\n    return 19\n");
    user.run(follow_up(&first, &[], "And what does rate() give?")).unwrap();
    assert_has(&sent_to(&server, "b")[0], &["2\t    return 19"]);

    assert_has(
        &user.text("oracle_utils", json!({ "op": "sessions" })),
        &["\"First?\": 4 turns with local/a, local/b"],
    );
    let id = &first.consultation.chat_id;
    let turns = user.run(ShowChat { id: id.clone() }).unwrap();
    assert_has(&turns[2].question, &["Third?"]);
    let failed = turns[0].answers.iter().find(|answer| answer.model == "local/b").unwrap();
    assert!(failed.with_cautions().starts_with("[local/b failed"));
    user.run(DeleteChat { id: id.clone() }).unwrap();
    assert_has(
        &user.run(follow_up(&first, &[], "Hm?")).err().unwrap().to_string(),
        &["there is no chat"],
    );
}

#[test]
fn the_oracle_gets_all_that_the_agent_has_read_as_it_is_now() {
    let (shop, _) = shop();
    let server = serve(&shop, ONE, |_| Script::text("Noted."));
    let agent = Agent::new(&shop, "one");
    agent.text("read_file", json!({ "path": "lib/notes.txt", "limit": 1 }));
    agent.text("prompt", json!({ "op": "set", "text": "We sell tea." }));
    let reply = agent.text("oracle_send", json!({ "message": "One?" }));
    assert!(reply.starts_with("Noted.\n\nchat_id: "), "{reply}");
    agent.text("manage_selection", json!({ "op": "set", "paths": ["money.py"] }));
    agent.text("apply_edits", json!({ "path": "money.py", "search": "+ 1", "replace": "+ 2" }));
    agent.text("chat_send", json!({ "message": "Two?", "mode": "plan" }));
    let sent = sent_to(&server, "a");
    assert_has(&sent[0], &["1\tone", "return x + 2", "One?", "We sell tea."]);
    assert_has(&sent[2], &["Write a plan", "Two?"]);

    let exported = agent.text(
        "oracle_send",
        json!({ "message": "Three?", "new_chat": true, "export_response": true }),
    );
    assert!(sent_to(&server, "a").len() == 1 && !sent_to(&server, "a")[0].contains("1\tone"));
    let path = exported.split_once("Exported to ").unwrap().1.trim();
    assert!(
        path.starts_with("prompt-exports/") && shop.read(path).starts_with(b"> Three?\n\nNoted.\n")
    );
    assert_eq!(agent.text("oracle_utils", json!({ "op": "sessions" })).lines().count(), 2);
    assert_has(&agent.text("oracle_utils", json!({ "op": "models" })), &["primary first: local/a"]);
    // A model that the user never chose is not an agent's to spend on.
    let refusal = agent.refusal("oracle_send", json!({ "message": "x", "model": "local/b" }));
    assert_has(&refusal, &["has set up no preset or model `local/b`"]);
}

#[test]
fn the_package_fits_the_smallest_window_and_what_was_reduced_is_named() {
    let (shop, user) = shop();
    let body = "    total = total + step * 2\n".repeat(60);
    shop.write(
        "big.py",
        (0..20).map(|number| format!("def f{number}(total, step):\n{body}")).collect::<String>(),
    );
    shop.write("big.txt", "some words in a line\n".repeat(3000));
    let config = "context_window = 200000\nmodels.b.context_window = 4000\n[models]\noracle = ['local/a', 'local/b']\n";
    let server = serve(&shop, config, |_| Script::text("word ".repeat(600)));
    let asked = user.run(question(&["big.py", "big.txt", "money.py"], "Why?")).unwrap();
    assert_has(
        &remarks(&asked),
        &[
            "context window of local/b (4000 tokens): big.py (only its code map is shown), big.txt (left out)",
        ],
    );
    let sent = sent_to(&server, "a");
    assert_has(
        &sent[0],
        &["def f19(total, step)", "return x + 1", "not shown in full: big.py, big.txt"],
    );
    assert_eq!(sent, sent_to(&server, "b"));

    let later = [0, 1].map(|_| remarks(&user.run(follow_up(&asked, &[], "And?")).unwrap()));
    assert_has(&later[1], &["were not sent this chat's first 1 turn"]);
    assert!(
        server.requests().iter().all(|it| cairn_context::count_tokens(&it.texts().concat()) < 2200)
    );
    let too_long = user.run(question(&["money.py"], &"word ".repeat(5000))).err().unwrap();
    assert_has(
        &too_long.to_string(),
        &["the context window of local/b (4000 tokens) leaves room for"],
    );
}

#[test]
fn a_server_that_cuts_the_prompt_is_found_out_and_cost_is_shown() {
    let (shop, user) = shop();
    shop.write("big.txt", "some words in a line\n".repeat(900));
    let price = "context_window = 32768\nmodels.a.price = { input = 10, cached_input = 1.0, output = 1000 }\n";
    serve(&shop, &format!("{price}{ONE}"), |_| Script {
        input_tokens: Some(2003),
        ..Script::text("ok")
    });
    assert_has(
        &remarks(&user.run(question(&["big.txt"], "Why?")).unwrap()),
        &["the server read 2003 tokens", "7 out, $0.0270"],
    );
    let small = user.run(question(&["money.py"], "Why?")).unwrap();
    assert!(small.consultation.answers[0].cautions().is_empty() && small.notes.warnings.is_empty());
}

#[test]
fn citations_that_do_not_exist_are_flagged_and_nothing_else_is() {
    let (shop, user) = shop();
    shop.write("app/[id]/my page.ts", "let a;\n");
    let answer = "See _cart.py:5_, `money.py:1-2`, (notes.txt:5), ./lib/notes.txt:1, app/[id]/my page.ts:1 and 見てcart.py:2. \
        Not 12:30, localhost:8080, http://example.com:80/a.py, 127.0.0.1:22, self.x:1, Node.js:18 or node:20. \
        But cart.py:6, **money.py:2-9**, lib/ghost.py:3, ghost.rs:1, app/[id]/my page.ts:4, ../home/x.py:1 and cart.py:6 again.";
    serve(&shop, ONE, move |_| Script::text(answer));
    let asked = user.run(question(&["app"], "Why?")).unwrap();
    let reply = json!(asked);
    let flagged: Vec<&Value> = reply["answers"][0]["bad_citations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["citation"])
        .collect();
    assert_eq!(
        flagged,
        [
            "cart.py:6",
            "money.py:2-9",
            "lib/ghost.py:3",
            "ghost.rs:1",
            "app/[id]/my page.ts:4",
            "../home/x.py:1"
        ]
    );
    assert_has(&remarks(&asked), &["local/a cites cart.py:6, but that file's lines are 1 to 5"]);
}

#[test]
fn a_failed_question_and_a_new_prompt_both_reach_the_next_turn() {
    let (shop, _) = shop();
    let server = serve(&shop, ONE, |request| match request.number {
        0 | 1 => Script::error(400, "", json!("no")),
        _ => Script::text("Noted."),
    });
    let agent = Agent::new(&shop, "one");
    for message in ["Why tea?", "Again, please."] {
        assert!(agent.call("oracle_send", json!({ "message": message })).unwrap().has_failed);
    }
    agent.text("oracle_send", json!({ "message": "Once more." }));
    assert!(
        sent_to(&server, "a")[0].contains("Why tea?")
            && !sent_to(&server, "a")[0].contains("Again")
    );
    agent.text("prompt", json!({ "op": "set", "text": "Now it is coffee." }));
    for _ in 0..2 {
        agent.text("oracle_send", json!({ "message": "And?" }));
    }
    assert_eq!(sent_to(&server, "a").concat().matches("Now it is coffee.").count(), 1);

    write_config(
        &shop,
        &String::from_utf8(shop.read("../home/cairn/config.toml"))
            .unwrap()
            .replace("local/a", "local/b"),
    );
    agent.text("oracle_send", json!({ "message": "Still?" }));
    assert_eq!(server.requests().pop().unwrap().model(), "b");
}

#[test]
fn an_older_file_gives_way_to_a_new_one_and_no_model_is_paid_to_see_nothing() {
    let (shop, user) = shop();
    shop.write("old.txt", "some older words\n".repeat(220));
    shop.write("new.txt", "some newer words\n".repeat(200));
    shop.write("huge.txt", "far too many words\n".repeat(2000));
    let server = serve(&shop, &format!("context_window = 4000\n{ONE}"), |_| Script::text("Noted."));
    let first = user.run(question(&["old.txt"], "This?")).unwrap();
    let second = user.run(follow_up(&first, &["new.txt"], "And this?")).unwrap();
    assert_eq!(
        (second.consultation.reduced[0].path.as_str(), second.files[0].path.as_str()),
        ("old.txt", "new.txt")
    );
    assert_has(
        &user.run(question(&["huge.txt"], "Why?")).err().unwrap().to_string(),
        &["no model was asked", "huge.txt:1-100"],
    );
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn an_answer_can_be_fetched_while_a_slow_primary_is_shown_as_pending() {
    let (shop, user) = shop();
    serve(&shop, "[models]\noracle = ['local/a', 'local/b']", |request| Script {
        stalls: request.model() == "a",
        ..Script::text("Mine.\n")
    });
    let fetch = || {
        let chats = user.json("oracle_utils", json!({ "op": "sessions" }));
        let id = chats["chats"][0]["chat_id"].as_str()?;
        Some(user.text("oracle_utils", json!({ "chat_id": id }))).filter(|it| it.contains("Mine."))
    };
    let cancellation = &Cancellation::default();
    let fetched = thread::scope(|threads| {
        threads.spawn(|| {
            let call = Call { connection: &user.0, progress: &NoProgress, cancellation };
            call.run(question(&["money.py"], "Slow?")).is_ok()
        });
        // Nothing signals that a model other than the primary has answered.
        let deadline = Instant::now() + Duration::from_secs(30);
        let mut fetched = None;
        while fetched.is_none() && Instant::now() < deadline {
            thread::yield_now();
            fetched = fetch();
        }
        cancellation.cancel();
        fetched
    });
    assert!(fetched.unwrap().starts_with("[local/a is incomplete: it has not answered yet"));
}

#[test]
fn a_chat_keeps_what_was_sent_with_each_question_and_what_had_to_be_cut() {
    let (shop, user) = shop();
    let _server = serve(&shop, ONE, |_| Script::text("So."));
    shop.write(
        "long.py",
        format!("def long():\n{}", "    print('a long line of code')\n".repeat(2000)),
    );
    let asked = Ask { budget: Some(2000), ..question(&["money.py", "long.py"], "Why?") };
    let id = user.run(asked).unwrap().consultation.chat_id;
    let sent = user.run(ShowChat { id }).unwrap().remove(0).sent.unwrap();
    let mut parts = Vec::from_iter(sent.files.iter().map(|it| format!("{}: {}", it.path, it.part)));
    parts.sort();
    assert_eq!(parts, ["long.py: code map", "money.py: whole"]);
    assert_eq!(Vec::from_iter(sent.reduced.iter().map(|it| &it.0)), ["long.py"]);
}
