//! Sessions that start sessions, and outside clients that do.

use super::*;
use crate::mcp_client::{Client, initialize, outcome, tool_call};

fn start(message: &str, detach: bool) -> String {
    call("agent_run", json!({ "message": message, "detach": detach }))
}

fn all(rig: &Rig) -> Vec<Value> {
    json(rig, &["sessions"])["sessions"].as_array().cloned().expect("sessions")
}

fn client(rig: &Rig, name: &str, flags: &[&str]) -> Client {
    let (mut client, mut greeting) =
        (Client::spawn(cairn(rig, &[&["mcp"], flags].concat())), initialize(json!({})));
    greeting["params"]["clientInfo"]["name"] = name.into();
    client.ask(greeting);
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    client
}

#[test]
fn explorers_run_side_by_side_each_on_its_roles_model() {
    let rig = Rig::with_config("explore = 'local/b'");
    let (id, said) = rig.agent(
        &[],
        &call("agent_explore", json!({ "messages": ["@say tea", "@say cake </reply>"] })),
    );
    assert_has(&said, &["<reply>\ntea\n</reply>", "cake &lt;/reply>"]);
    assert!(
        all(&rig)[1..]
            .iter()
            .all(|it| it["model"] == "local/b" && it["role"] == "explore" && it["parent_id"] == id)
    );
}

#[test]
fn a_childs_question_goes_to_its_parent_and_its_approval_to_the_user() {
    let rig = Rig::new();
    let question = call("ask_user", json!({ "questions": [{ "question": "Tea?" }] }));
    let asked = rig.ends(3, &["agent", &start(&question, false)]);
    let (parent, said) = (id_of(&asked), text(&asked["text"]));
    assert_has(&said, &["waiting for input", "[q1] Tea?"]);
    let child = &said["Done: session_id: ".len()..][..8];
    let answer = call(
        "agent_run",
        json!({ "op": "respond", "session_id": child, "response": "Green", "wait": true }),
    );
    assert_has(&run(&rig, &["sessions", "send", &parent, &answer]).stdout, &["Done: q1: Green"]);

    let asked = rig.ends(3, &["agent", &start(&start(&shell("touch deep"), false), false)]);
    assert_ne!(asked["interactions"][0]["session_id"], asked["session_id"]);
    rig.ends(0, &["sessions", "respond", &id_of(&asked), "yes"]);
    assert!(rig.path("deep").exists());
}

#[test]
fn a_parent_cannot_approve_for_its_child() {
    let rig = Rig::new();
    let parent = rig.detach(&[], &start(&shell("touch x"), true));
    eventually(|| rig.events(&parent, "ended").pop());
    let child = &rig.results(&parent)[0]["session_id: ".len()..][..8];
    rig.await_status(child, "waiting_for_input");
    let approve =
        call("agent_run", json!({ "op": "respond", "session_id": child, "response": "yes" }));
    run(&rig, &["sessions", "send", &parent, "--detach", &approve]);
    assert_has(&eventually(|| rig.results(&parent).get(1).cloned()), &["only the user may"]);
}

#[test]
fn a_client_finds_its_own_sessions_again_and_no_others() {
    let rig = Rig::new();
    let (users, _) = rig.agent(&[], "@say tea for the user");
    let started =
        client(&rig, "one", &[]).call("agent_run", json!({ "message": "@say tea for one" }));
    let own = &started[12..20];
    let mut again = client(&rig, "one", &[]);
    let found = again.call("history", json!({ "query": "tea" }));
    assert!(found.contains(own) && !found.contains(&users));
    assert_has(
        &again.call("agent_manage", json!({ "op": "get_log", "session_id": own })),
        &["> client one: @say tea"],
    );

    let mut other = client(&rig, "two", &[]);
    for (tool, op) in [
        ("agent_run", "poll"),
        ("agent_run", "cancel"),
        ("agent_manage", "extract_handoff"),
        ("history", "get_session"),
    ] {
        for id in [own, &users] {
            let refusal =
                outcome(&other.ask(tool_call(tool, json!({ "op": op, "session_id": id }))))
                    .unwrap_err();
            assert_has(&refusal, &["no session"]);
        }
    }
    let unchosen =
        other.ask(tool_call("agent_run", json!({ "message": "x", "model_id": "local/e" })));
    assert_has(&outcome(&unchosen).unwrap_err(), &["set up no preset or model"]);
    let editing = client(&rig, "reader", &["--read-only"])
        .ask(tool_call("agent_run", json!({ "message": "x" })));
    assert_has(&outcome(&editing).unwrap_err(), &["more than the role explore"]);
}

#[test]
fn waiting_on_several_ends_with_the_first() {
    let rig = Rig::new();
    let ids = ["@hang", "@say quick"].map(|task| rig.detach(&["--role", "explore"], task));
    let waited = json(
        &rig,
        &["call", "agent_run", &json!({ "op": "wait", "session_ids": ids }).to_string()],
    );
    assert_eq!([&waited["text"], &waited["sessions"][0]["status"]], ["quick", "running"]);
}

#[test]
fn depth_and_parallel_sessions_are_limited_and_a_stop_reaches_the_whole_tree() {
    let rig = Rig::with_config("[limits]\nsession_depth = 1\nparallel_sessions = 3");
    assert_has(&rig.agent(&[], &start(&start("x", false), false)).1, &["only 1 deep"]);
    let id = rig.detach(&[], &(start("@hang", true).repeat(3) + "@hang"));
    eventually(|| (rig.results(&id).len() == 3).then_some(()));
    assert_has(&rig.results(&id)[2], &["3 sessions are at work"]);
    run(&rig, &["sessions", "stop", &id]);
    assert!(all(&rig)[..3].iter().all(|it| it["status"] == "cancelled"));
    assert_eq!(json(&rig, &["sessions", "delete", &id])["deleted"].as_array().unwrap().len(), 3);
}

#[test]
fn the_token_cap_is_shared_by_the_tree_and_pauses_it_resumably() {
    let rig = Rig::new();
    let reads = call("get_file_tree", json!({})).repeat(8);
    let paused =
        rig.ends(3, &["agent", "--max-tokens", "20k", &(start(&reads, false) + "@say finished")]);
    assert_has(&text(&paused["reason"]), &["of its 20000 tokens", "cairn sessions resume"]);
    let spent: Vec<u64> = all(&rig).iter().map(|it| it["tokens"].as_u64().unwrap()).collect();
    assert!(
        spent.iter().all(|it| *it < 20_000)
            && (20_000..30_000).contains(&spent.iter().sum::<u64>()),
        "{spent:?}"
    );
    assert_eq!(
        rig.ends(0, &["sessions", "resume", &id_of(&paused), "--max-tokens", "1m"])["text"],
        "finished"
    );
    eventually(|| all(&rig).iter().all(|it| it["status"] == "completed").then_some(()));
    rig.refuses(
        1,
        &["sessions", "resume", &id_of(&paused), "--max-tokens", "5"],
        &["nothing to resume"],
    );
    assert_eq!(rig.events(&id_of(&paused), "notice").len(), 1);
}

#[test]
fn the_oracle_sees_what_a_session_has_read_and_counts_against_it() {
    let rig = Rig::with_config("oracle = ['local/b']");
    let task = call("read_file", json!({ "path": "money.py" }))
        + &call("ask_oracle", json!({ "message": "Right?" }));
    let (id, _) = rig.agent(&[], &task);
    assert_has(&crate::models::sent_to(&rig.server, "b")[0], &["def round_up"]);
    let used: usize = rig
        .server
        .requests()
        .iter()
        .map(|it| it.headers["content-length"].parse::<usize>().unwrap() / 4 + 7)
        .sum();
    assert_eq!(rig.show(&id)["tokens"], used);
}

#[test]
fn steering_reaches_a_parent_that_is_waiting_for_its_child() {
    let rig = Rig::new();
    let id = rig.detach(&[], &start("@hang", false));
    rig.await_requests(2);
    run(&rig, &["sessions", "steer", &id, "@say heard"]);
    assert_eq!(rig.await_status(&id, "completed")["text"], "heard");
}
