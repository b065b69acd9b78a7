use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use super::{lifecycle::holds, *};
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
fn yes_holds_for_one_run() {
    let rig = Rig::new();
    let (id, _) = rig.agent(&["--yes"], &shell("true"));
    rig.ends(3, &["sessions", "send", &id, &shell("true").repeat(2)]);
    rig.ends(0, &["sessions", "resume", &id, "--yes"]);
    rig.ends(3, &["sessions", "send", &id, &(shell("touch refused") + &shell("touch next"))]);
    rig.kill_engine();
    rig.ends(0, &["sessions", "respond", &id, "No.", "--yes"]);
    assert!(!rig.path("refused").exists() && rig.path("next").exists());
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
    assert!(!holds(&rig, "tr0ub4dor"));
}

#[test]
fn a_secret_that_is_an_ordinary_word_garbles_no_other_session() {
    let rig = Rig::new();
    let asking =
        call("ask_user", json!({ "questions": [{ "question": "Password?", "secret": true }] }));
    rig.ends(0, &["sessions", "respond", &id_of(&rig.ends(3, &["agent", &asking])), "test"]);
    assert_eq!(rig.agent(&["--yes"], &shell("echo latest")).1, "Done: latest\n");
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
fn each_host_is_approved_once_and_a_redirect_does_not_get_round_that() {
    let rig = Rig::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let reply = match head[0].split(' ').nth(1) {
                Some("/old") => "302 X\r\nlocation: /page\r\n\r\n".to_owned(),
                Some("/away") => format!("302 X\r\nlocation: http://localhost:{}/page\r\n\r\n", address.port()),
                _ => "200 X\r\ncontent-type: text/html\r\n\r\n<script>noise()</script><p>Tea &amp; cake</p>".to_owned(),
            };
            write!(stream, "HTTP/1.0 {reply}").unwrap();
        }
    });
    let fetch = |url: String| call("web_fetch", json!({ "url": url }));
    let task = fetch(format!("http://{address}/old"))
        + &fetch(format!("http://{address}/away"))
        + &fetch("file:///x".into());
    let asked = rig.ends(3, &["agent", "--yes", &task]);
    assert_eq!(asked["interactions"][0]["host"], address.to_string());
    rig.ends(0, &["sessions", "respond", &id_of(&asked), "yes"]);
    let results = rig.results(&id_of(&asked));
    assert_eq!(results[0], "Tea & cake\n");
    assert_has(&results[1..].concat(), &["redirects to another host", "must start with http"]);
}

#[test]
fn stopping_the_engine_loses_no_waiting_approval() {
    let rig = Rig::new();
    let ids: Vec<String> =
        (0..24).map(|it| id_of(&rig.ends(3, &["agent", &shell(&format!("touch {it}"))]))).collect();
    run(&rig, &["serve", "--stop"]);
    for (number, id) in ids.iter().enumerate() {
        rig.ends(0, &["sessions", "respond", id, "yes"]);
        assert!(rig.path(number.to_string()).exists());
    }
}
