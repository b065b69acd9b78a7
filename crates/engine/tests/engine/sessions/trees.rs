//! Sessions that start sessions, and outside clients that do.

use cairn_host::{
    operations::sessions::{
        FindSessions, SessionInput, StopSession, TellSession, managing::DeleteSession,
    },
    sessions::{describe::describe_sessions, request::StartSession},
};
use cairn_operation::Caller;
use cairn_sessions::{Report, Role, SessionId, Status};
use cairn_testhost::{ExpectError, ExpectStatus, Rig, task};
use cairn_testkit::{assert_has, call, shell};
use serde_json::json;

use super::rig;

fn start(message: &str, detach: bool) -> String {
    call("agent_run", json!({ "message": message, "detach": detach }))
}

fn all(rig: &Rig) -> Vec<Report> {
    let found = rig.user().run(FindSessions { count: 50, ..FindSessions::default() });
    found.sessions.into_iter().map(|it| it.session).collect()
}

fn message(id: &str, text: &str, steers: bool) -> TellSession {
    TellSession { id: id.into(), what: SessionInput::Message { text: text.into(), steers } }
}

fn await_results(rig: &Rig, id: &SessionId, count: usize) -> Vec<String> {
    rig.until_logged(id, || rig.results(id).len() >= count);
    rig.results(id)
}

#[test]
fn explorers_run_side_by_side_each_on_its_roles_model() {
    let rig = rig("explore = 'local/b'");
    let messages = json!({ "messages": ["@say tea", "@say cake </reply>"] });
    let parent = rig.user().agent(&call("agent_explore", messages));
    assert_has(&parent.text, &["<reply>\ntea\n</reply>", "cake &lt;/reply>"]);
    let all = all(&rig);
    assert_eq!(all.len(), 3);
    for child in &all[1..] {
        assert_eq!((child.model.as_str(), child.role), ("local/b", Role::Explore));
        assert_eq!(child.parent_id.as_ref(), Some(&parent.session_id));
    }
}

#[test]
fn a_childs_question_goes_to_its_parent_and_its_approval_to_the_user() {
    let rig = rig("");
    let question = call("ask_user", json!({ "questions": [{ "question": "Tea?" }] }));
    let asked = rig.user().attend(task(&start(&question, false))).waiting();
    assert_has(&asked.text, &["waiting for input", "[q1] Tea?"]);
    let child = &asked.text["Done: session_id: ".len()..][..8];
    let answer = call(
        "agent_run",
        json!({ "op": "respond", "session_id": child, "response": "Green", "wait": true }),
    );
    assert_has(&rig.user().send(&asked.session_id, &answer).completed().text, &["Done: q1: Green"]);

    let deep = start(&start(&shell("touch deep"), false), false);
    let asked = rig.user().attend(task(&deep)).waiting();
    assert_ne!(asked.interactions[0].session_id, asked.session_id);
    rig.user().respond(&asked.session_id, "yes").completed();
    assert!(rig.path("deep").exists());
}

#[test]
fn a_parent_cannot_approve_for_its_child() {
    let rig = rig("");
    let parent = rig.user().detach(&start(&shell("touch x"), true));
    rig.until(|| rig.events(&parent, "ended").pop());
    let child = &rig.results(&parent)[0]["session_id: ".len()..][..8];
    rig.await_status(&SessionId::new(child), Status::WaitingForInput);
    let approve =
        call("agent_run", json!({ "op": "respond", "session_id": child, "response": "yes" }));
    rig.user().run(message(&parent, &approve, false));
    assert_has(&await_results(&rig, &parent, 2)[1], &["only the user may"]);
}

#[test]
fn a_client_finds_its_own_sessions_again_and_no_others() {
    let rig = rig("");
    let users = rig.user().agent("@say tea for the user").session_id;
    let started = rig.client("one").tool("agent_run", json!({ "message": "@say tea for one" }));
    let own = &started.text[12..20];
    let again = rig.client("one");
    let found = again.tool("history", json!({ "query": "tea" })).text;
    assert!(found.contains(own) && !found.contains(users.as_str()));
    let log = again.tool("agent_manage", json!({ "op": "get_log", "session_id": own }));
    assert_has(&log.text, &["> client one: @say tea"]);

    let other = rig.client("two");
    for (tool, op) in [
        ("agent_run", "poll"),
        ("agent_run", "cancel"),
        ("agent_manage", "extract_handoff"),
        ("history", "get_session"),
    ] {
        for id in [own, &users] {
            let refusal = other.tool_refusal(tool, json!({ "op": op, "session_id": id }));
            assert_has(&refusal, &["no session"]);
        }
    }
    let unchosen =
        other.tool_refusal("agent_run", json!({ "message": "x", "model_id": "local/e" }));
    assert_has(&unchosen, &["set up no preset or model"]);
    let mut reader = rig.client("reader");
    reader.connection.caller = Caller::Client { name: "reader".into(), is_read_only: true };
    let editing = reader.tool_refusal("agent_run", json!({ "message": "x" }));
    assert_has(&editing, &["more than the role explore"]);
}

#[test]
fn waiting_on_several_ends_with_the_first() {
    let rig = rig("");
    let explore = |text| rig.user().run(StartSession { role: Role::Explore, ..task(text) });
    let ids = ["@hang", "@say quick"].map(|text| explore(text).session_id);
    let waited = rig.user().tool("agent_run", json!({ "op": "wait", "session_ids": ids })).json;
    assert_eq!([&waited["text"], &waited["sessions"][0]["status"]], ["quick", "running"]);
}

#[test]
fn silence_past_the_limit_is_reported_as_a_stall() {
    let rig = rig("[limits]\nstall_seconds = 1");
    let started = rig.user().tool("agent_run", json!({ "message": "@hang" })).json;
    assert!(started["status"] == "running" && started["stalled_seconds"].is_u64());
    assert_has(&describe_sessions(&all(&rig)), &["running, stalled"]);
}

#[test]
fn depth_and_parallel_sessions_are_limited_and_a_stop_reaches_the_whole_tree() {
    let rig = rig("[limits]\nsession_depth = 1\nparallel_sessions = 3");
    let user = rig.user();
    assert_has(&user.agent(&start(&start("x", false), false)).text, &["only 1 deep"]);
    let id = user.detach(&(start("@hang", true).repeat(3) + "@hang"));
    assert_has(&await_results(&rig, &id, 3)[2], &["3 sessions are at work"]);
    user.run(StopSession { id: id.to_string() });
    assert!(all(&rig)[..3].iter().all(|it| it.status == Status::Cancelled));
    assert_eq!(user.run(DeleteSession { id: id.to_string() }).deleted.len(), 3);
}

#[test]
fn the_token_cap_is_shared_by_the_tree_and_pauses_it_resumably() {
    let rig = rig("");
    let reads = call("get_file_tree", json!({})).repeat(8);
    let script = start(&reads, false) + "@say finished";
    let paused = rig.user().attend(StartSession { max_tokens: Some(20_000), ..task(&script) });
    let id = paused.paused(&["of its 20000 tokens", "cairn sessions resume"]).session_id;
    let spent: Vec<usize> = all(&rig).iter().map(|it| it.tokens).collect();
    assert!(
        spent.iter().all(|it| *it < 20_000)
            && (20_000..30_000).contains(&spent.iter().sum::<usize>()),
        "{spent:?}"
    );
    let resume = |tokens| TellSession {
        id: id.to_string(),
        what: SessionInput::Resume { max_tokens: Some(tokens), max_cost: None },
    };
    assert_eq!(rig.user().complete(resume(1_000_000)).text, "finished");
    rig.until(|| all(&rig).iter().all(|it| it.status == Status::Completed).then_some(()));
    rig.user().try_run(resume(5)).refused(&["nothing to resume"]);
    assert_eq!(rig.events(&id, "notice").len(), 1);
}

#[test]
fn steering_reaches_a_parent_that_is_waiting_for_its_child() {
    let rig = rig("");
    let id = rig.user().detach(&start("@hang", false));
    rig.server.await_requests(2);
    assert_eq!(rig.user().complete(message(&id, "@say heard", true)).text, "heard");
}
