use super::*;
use crate::mcp_client::{Client, outcome, tool_call};

#[test]
fn a_command_waits_for_approval_once_always_or_never() {
    let rig = Rig::new();
    let task = ["a", "b", "c", "d"].map(|name| shell(&format!("touch {name}"))).concat();
    let outcome = rig.attempt(&["agent", &task]);
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(3), ""));
    assert_has(
        &outcome.stderr,
        &["    touch a", &format!("cairn sessions respond {id} yes|always|no")],
    );
    rig.refuses(2, &["sessions", "respond", &id, "maybe"], &["answer `yes`"]);
    rig.ends(3, &["sessions", "respond", &id, "no,", "use", "a", "tool"]);
    rig.ends(3, &["sessions", "respond", &id, "Y"]);
    rig.ends(0, &["sessions", "respond", &id, "always"]);
    assert_eq!(["a", "b", "c", "d"].map(|name| rig.path(name).exists()), [false, true, true, true]);
    assert_has(&rig.results(&id)[0], &["not allowed", "use a tool"]);
    rig.refuses(1, &["sessions", "respond", &id, "yes"], &["waits for no such answer"]);
}

#[test]
fn an_approval_outlives_the_engine_and_its_command_runs_once() {
    for stop in [Rig::kill_engine, |rig: &Rig| drop(run(rig, &["serve", "--stop"]))] {
        let rig = Rig::new();
        let asked = rig.ends(3, &["agent", &(shell("echo once >> log") + "@say finished")]);
        stop(&rig);
        let id = id_of(&asked);
        assert_eq!(
            rig.await_status(&id, "waiting_for_input")["interactions"],
            asked["interactions"]
        );
        assert_eq!(rig.ends(0, &["sessions", "respond", &id, "yes"])["text"], "finished");
        assert_eq!((rig.text_of("log").as_str(), rig.server.requests().len()), ("once\n", 2));
    }
}

#[test]
fn a_secret_reaches_commands_and_neither_the_model_nor_the_transcript() {
    let rig = Rig::new();
    let questions = json!([
        { "id": "db", "question": "Which?", "options": ["sqlite", "postgres"] },
        { "id": "pw", "question": "Password?", "secret": true },
    ]);
    let task = call("ask_user", json!({ "questions": questions }))
        + &shell("cat $CAIRN_HOME/data/scratch/*/secret-* | tee ~/got");
    let id = id_of(&rig.ends(3, &["agent", "--yes", &task]));
    rig.refuses(2, &["sessions", "respond", &id, "sqlite"], &["db, pw"]);
    let answering =
        cairn(&rig, &["sessions", "respond", &id, "--answer", "db=2", "--answer", "pw=-"]);
    assert_eq!(finish(answering, b"tr0ub4dor\n").stdout, "Done: [REDACTED]\n");
    assert_has(&rig.results(&id)[0], &["db: postgres", "pw: a secret"]);
    assert_eq!(rig.read(rig.home().join("got")), b"tr0ub4dor");
    assert!(
        rig.server.requests().iter().all(|request| !request.body.to_string().contains("tr0ub4dor"))
    );
    run(&rig, &["serve", "--stop"]);
    assert!(!rig.has_stored("tr0ub4dor"));
}

#[test]
fn a_client_may_allow_a_command_once_unless_it_is_confined() {
    let rig = Rig::new();
    for (flags, may) in [(&["mcp"][..], true), (&["mcp", "--root", "."], false)] {
        let mut client = Client::connect(cairn(&rig, flags));
        let asked = client.call("agent_run", json!({ "message": shell("true") }));
        let mut respond = |response| {
            let arguments = json!({ "op": "respond", "session_id": &asked[12..20], "response": response, "wait": true });
            outcome(&client.ask(tool_call("agent_run", arguments)))
        };
        assert_has(&respond("always").unwrap_err(), &["only the user may"]);
        assert_eq!(respond("yes").is_ok_and(|reply| reply.contains("status: completed")), may);
    }
}

#[test]
fn only_the_user_lets_a_command_out_and_only_that_one() {
    let rig = Rig::with_config("[sandbox]\n[commands]\nallow = ['cat']");
    rig.write(rig.home().join(".ssh/id_rsa"), "canary");
    if !rig.has_full_sandbox() {
        return;
    }
    let escape =
        call("shell", json!({ "command": "cat ~/.ssh/id_rsa", "outside_sandbox": "to deploy" }));
    let outcome = rig.attempt(&["agent", "--yes", &(escape + &shell("cat ~/.ssh/id_rsa"))]);
    assert_has(&outcome.stderr, &["outside the sandbox", "to deploy", "yes|no"]);
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    rig.refuses(2, &["sessions", "respond", &id, "always"], &["answer `yes`"]);
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert_eq!(
        rig.results(&id).iter().map(|it| it.contains("canary")).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn a_question_names_its_project_worktree_and_step() {
    let rig = Rig::without_sandbox();
    rig.write(
        rig.home().join("cairn/workflows/fix.md"),
        "---\nsteps: [{ id: mend, agent: engineer, worktree: true, prompt: $ARGUMENTS }]\n---",
    );
    let outcome = rig.attempt(&["fix", &shell("make all")]);
    let name = text(&json(&rig, &["worktrees"])["worktrees"][0]["name"]);
    let place = format!("(project, worktree {name}, step ");
    assert_has(&outcome.stderr, &[&place, "mend", "No full sandbox", "`always` allows `make all`"]);
    assert_has(&rig.attempt(&["doctor"]).stdout, &["`sandbox.enabled` is false", "ask first"]);
}
