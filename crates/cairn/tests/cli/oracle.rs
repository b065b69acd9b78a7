//! `ask`, `chats` and `context` with models: their flags, what they print, and their processes.

use std::sync::Barrier;

use cairn_testkit::{Script, assert_has, sent_to, serve};
use serde_json::{Value, json};

use crate::{
    cairn, finish, json,
    mcp_client::{Client, tool_call},
    run, shop,
};

const TASK: &str = "round_up is off by one";
const ONE: &str = "[models]\noracle = ['local/a']\n";

fn chat_id(reply: &Value) -> &str {
    reply["chat_id"].as_str().expect("a chat")
}

#[test]
fn ask_prints_the_answers_and_its_remarks_apart_and_chats_keeps_them() {
    let shop = shop();
    let config = "[presets]\nboth = ['local/a', 'local/b']\n";
    let server = serve(&shop, config, |request| match request.model() {
        "a" => Script::text("See cart.py:6."),
        _ => Script::error(400, "", json!("no")),
    });
    let first = finish(cairn(&shop, &["ask", "--preset", "both", "-f", "cart.py", "-"]), b"First?");
    assert!(first.stdout.starts_with("See cart.py:6.\n\n<additional_oracle_perspectives>\nOther"));
    assert_has(&first.stderr, &["warning: local/b failed", "local/a: ", "(3 cached), 7 out"]);
    let id = first.stderr.split_once("--chat ").unwrap().1.split(' ').next().unwrap();

    let second = run(&shop, &["-q", "--json", "ask", "--chat", id, "Second?"]);
    assert_has(&second.stderr, &["local/a cites cart.py:6, but that file's lines are 1 to 5"]);
    let reply: Value = serde_json::from_str(&second.stdout).unwrap();
    assert_eq!([0, 1].map(|at| &reply["answers"][at]["status"]), ["completed", "failed"]);
    assert_eq!((chat_id(&reply), sent_to(&server, "a").len()), (id, 3));

    assert_has(&run(&shop, &["chats"]).stdout, &["\"First?\": 2 turns with local/a, local/b"]);
    assert_has(
        &run(&shop, &["chats", "show", id]).stdout,
        &["Second?", "# local/b\n[local/b failed"],
    );
    run(&shop, &["chats", "delete", id]);
    assert_eq!(json(&shop, &["chats"])["chats"], json!([]));
}

#[test]
fn flags_decide_whether_a_model_explores_and_whether_one_answers() {
    let shop = shop();
    let config = "[models]\ndiscovery = 'local/a'\noracle = ['local/b']\n";
    let server = serve(&shop, config, |request| match request.model() {
        "a" => Script::error(401, "", json!("no")),
        _ => Script::text("Fine."),
    });
    let model_free = run(&shop, &["context", TASK]).stdout;
    let forbidden = run(&shop, &["context", "--discover", "--model=local/a", "--no-model", TASK]);
    assert_eq!(forbidden.stdout, model_free);
    assert_eq!(server.count(), 0);
    let fallen = run(&shop, &["context", "--discover", TASK]);
    assert_eq!((fallen.stdout, server.count()), (model_free, 1));
    assert_has(&fallen.stderr, &["so the model-free selection is used", "the key was refused"]);
    assert_eq!(run(&shop, &["context", "--for", "question", TASK]).stdout, "Fine.\n");
    let built = json(&shop, &["context", "--for", "plan", TASK]);
    assert_eq!(sent_to(&server, "b"), [built["text"].as_str().unwrap()]);
    assert!(built["answers"][0]["text"] == "Fine." && built["discovery"]["model"] == "local/a");
    assert_eq!(run(&shop, &["ask", "--no-discovery", TASK]).stdout, "Fine.\n");
    assert_eq!(server.count(), 6);
    assert_eq!(json(&shop, &["context", "--model=local/a", TASK])["discovery"]["model"], "local/a");
}

#[test]
fn a_key_reaches_its_provider_and_nothing_else() {
    const KEY: &str = "plain0key0with0no0shape";
    let shop = shop();
    shop.write("settings.txt", format!("key: {KEY}\n"));
    let config =
        "api_key_env = 'MY_KEY'\n[models]\ndefault = 'local/a'\noracle = ['local/a', 'local/b']\n";
    let server = serve(&shop, config, |request| match request.model() {
        _ if request.has_tools() && request.messages().len() == 1 => {
            Script::calls(&[("read_file", json!({ "path": "settings.txt" }))])
        }
        "a" => Script::text(format!("You sent {}", request.headers["authorization"])),
        _ => Script::error(401, "", json!({ "message": format!("bad key {KEY}") })),
    });
    let mut command =
        cairn(&shop, &["--json", "ask", "--export", &format!("Is {KEY} right in settings.txt?")]);
    command.env("MY_KEY", KEY);
    let said = finish(command, b"");
    let mut streaming = cairn(&shop, &["ask", "-f", "money.py", "Why?"]);
    streaming.env("MY_KEY", KEY);
    assert!(finish(streaming, b"").stdout.starts_with("You sent Bearer [REDACTED]\n"));
    assert_eq!(said.status, Some(0), "{}", said.stderr);
    assert!(
        server
            .requests()
            .iter()
            .all(|it| it.headers["authorization"].ends_with(KEY)
                && !it.body.to_string().contains(KEY))
    );
    let written = [shop.home().join("cairn/data"), shop.path("prompt-exports")]
        .map(|it| std::fs::read_dir(it).unwrap());
    let written = written
        .into_iter()
        .flatten()
        .map(|it| String::from_utf8_lossy(&shop.read(it.unwrap().path())).into_owned());
    assert!(written.chain([said.stdout, said.stderr]).all(|text| !text.contains(KEY)));
}

#[test]
fn a_client_that_timed_out_fetches_the_answer_but_one_that_cancels_stops_it() {
    for (reason, is_finished) in
        [("MCP error -32001: Request timed out", true), ("the user pressed Escape", false)]
    {
        let (shop, gate) = (shop(), std::sync::Arc::new(Barrier::new(2)));
        let server_side = gate.clone();
        serve(&shop, ONE, move |_| {
            server_side.wait();
            server_side.wait();
            Script { stalls: !is_finished, ..Script::text("Worth the wait.") }
        });
        let mut agent = Client::connect(cairn(&shop, &["mcp"]));
        let mut slow = tool_call("oracle_send", json!({ "message": "Why?" }));
        slow["id"] = 9.into();
        agent.send(slow);
        gate.wait();
        agent.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 9, "reason": reason } }));
        std::thread::sleep(std::time::Duration::from_millis(400));
        gate.wait();
        let id = agent
            .call("oracle_utils", json!({ "op": "sessions" }))
            .split(' ')
            .next()
            .unwrap()
            .to_owned();
        let fetch = |_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            Some(agent.call("oracle_utils", json!({ "chat_id": id })))
                .filter(|it| it.contains("chat_id"))
        };
        assert_has(
            &(0..600).find_map(fetch).unwrap(),
            &[if is_finished { "Worth the wait.\n\n" } else { "it was cancelled" }],
        );
    }
}

#[cfg(unix)]
#[test]
fn the_answer_streams_and_an_interrupt_keeps_what_came() {
    let shop = shop();
    serve(&shop, ONE, |_| Script { stalls: true, ..Script::text("So far\n") });
    let mut asking = Client::spawn(cairn(&shop, &["ask", "-f", "money.py", "Why?"]));
    assert_eq!(asking.line(), "So far\n");
    shop.command("sh").args(["-c", &format!("kill -INT {}", asking.server.id())]).status().unwrap();
    assert_eq!(asking.server.wait().unwrap().code(), Some(130));
    let chats = json(&shop, &["chats"]);
    assert_has(
        &run(&shop, &["chats", "show", chat_id(&chats["chats"][0])]).stdout,
        &["So far\n[local/a is incomplete"],
    );
}

#[test]
fn an_answer_is_not_lost_to_a_bad_output_path() {
    let shop = shop();
    serve(&shop, ONE, |_| Script::text("The plan."));
    let unwritten =
        finish(cairn(&shop, &["context", "--for", "plan", "cart", "-o", "no/such/file"]), b"");
    assert_eq!((unwritten.status, unwritten.stdout.as_str()), (Some(1), "The plan.\n"));
}

#[test]
fn with_no_model_context_works_and_ask_says_in_one_line_what_to_do() {
    let shop = shop();
    assert_has(&run(&shop, &["context", "--for", "plan", TASK]).stdout, &["Write a plan"]);
    let mut command = cairn(&shop, &["ask", TASK]);
    command.env("OPENAI_API_KEY", "only-detected");
    let refused = finish(command, b"");
    assert_eq!((refused.status, refused.stderr.lines().count()), (Some(1), 1));
    assert_has(
        &refused.stderr,
        &["run `cairn setup`", "OPENAI_API_KEY is set, but is not used until you choose"],
    );
}
