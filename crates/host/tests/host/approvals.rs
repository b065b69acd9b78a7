use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use crate::*;
use cairn_sessions::SessionId;

#[test]
fn yes_holds_for_one_run() {
    let mut rig = Rig::new();
    let id = rig.approved_agent(&shell("true"));
    rig.user().send(&id, &shell("true").repeat(2)).waiting();
    rig.yes().resume(&id).completed();
    rig.user().send(&id, &(shell("touch refused") + &shell("touch next"))).waiting();
    rig.crash();
    rig.yes().respond(&id, "No.").completed();
    assert!(!rig.path("refused").exists() && rig.path("next").exists());
}

#[test]
fn a_secret_that_is_an_ordinary_word_garbles_no_other_session() {
    let rig = Rig::new();
    let asking =
        call("ask_user", json!({ "questions": [{ "question": "Password?", "secret": true }] }));
    rig.respond(&rig.waiting_agent(&asking), "test").completed();
    assert_eq!(rig.yes().agent(&shell("echo latest")).text, "Done: latest\n");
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
    let script = fetch(format!("http://{address}/old"))
        + &fetch(format!("http://{address}/away"))
        + &fetch(format!("file://{}", rig.path("cart.py").display()));
    let asked = rig.yes().attend(task(&script));
    let id = asked.session_id.clone();
    assert!(matches!(asked.request(), Request::Host { host, .. } if host == address.to_string()));
    rig.respond(&id, "yes").completed();
    let results = rig.results(&id);
    assert_eq!(results[0], "Tea & cake\n");
    assert_has(&results[1..].concat(), &["redirects to another host", "must start with http"]);
}

#[test]
fn stopping_the_engine_loses_no_waiting_approval() {
    let mut rig = Rig::new();
    let ids: Vec<SessionId> =
        (0..24).map(|it| rig.waiting_agent(&shell(&format!("touch {it}")))).collect();
    rig.0.restart();
    for (number, id) in ids.iter().enumerate() {
        rig.respond(id, "yes").completed();
        assert!(rig.path(number.to_string()).exists());
    }
}
