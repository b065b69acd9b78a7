//! What pages show.

use cairn_testkit::{Project, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{Rig, call};

#[test]
fn bad_input_gets_a_reason() {
    let rig = Rig::new();
    let browser = rig.browser();
    for (action, cause) in [
        ("{", "EOF"),
        (r#"{"operation": "nope", "arguments": {}}"#, "nope"),
        (r#"{"operation": "sessions stop", "arguments": {}}"#, "id"),
    ] {
        assert_has(browser.perform(action)["error"].as_str().unwrap(), &[cause]);
    }
    for (path, status, cause) in [
        ("/nope", 404, "no such page"),
        ("/session?id=nope", 400, "nope"),
        ("/workflow?name=..%2Fcart.py", 400, "no workflow"),
        ("/part/folder?path=..", 400, "outside"),
        ("/context?file=..%2Fsecret", 200, "outside"),
        ("/context?file=cart.py&line=18446744073709551615&budget=-1", 200, "cart.py"),
    ] {
        let reply = browser.get(path);
        assert_eq!(reply.status, status, "{path}");
        assert_has(&reply.body, &[cause]);
    }
}

#[test]
fn markdown_loads_nothing_and_runs_nothing() {
    let rig = Rig::new();
    let said = "<b onclick=x>b</b> ![pic](https://shop.example/a.png) [a](JavaScript:x) \
        [b](/do) [c](https://shop.example/\"onclick=\"x)\n\n<script>x</script>\n\n\
        | a |\n|--:|\n| 1 |\n\n```python \"><i>\ndef f(): return '<u>\u{202e}'\n```";
    let id = rig.agent(&format!("Speak\n@quote {}", json!(said))).session_id;
    let page = rig.browser().get(&format!("/session?id={id}")).body;
    let reply = page.split("class=\"prose\"").nth(1).expect("a reply");
    let reply = reply.split("<footer").next().unwrap_or_default();
    assert_has(reply, &["&lt;b onclick", "&lt;script&gt;", ">pic</a>", "t-keyword\">def", "<td>1"]);
    let risks = ["<img", "<script", "<b ", "<u>", "<i>", "style=", "\"onclick", "\u{202e}"];
    assert_lacks(reply, &risks);
    assert_eq!(reply.matches("<a ").count(), 2);
}

#[test]
fn a_long_transcript_comes_in_pieces_with_each_call_once_and_whole() {
    let rig = Rig::new();
    let read = call("read_file", json!({ "path": "cart.py" }));
    let id = rig.agent(&format!("First words\n{}@say Last words", read.repeat(125))).session_id;
    let browser = rig.browser();
    let page = browser.get(&format!("/session?id={id}")).body;
    let before = page.split("before=").nth(1).expect("a way to earlier events");
    let before = before.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
    let earlier = browser.get(&format!("/part/earlier?id={id}&before={before}")).body;
    assert_has(&earlier, &["First words"]);
    assert_lacks(&earlier, &["Show earlier"]);
    let count = |mark| page.matches(mark).count() + earlier.matches(mark).count();
    assert_eq!((count("\"fold done\""), count("\"fold open\"")), (125, 0));
}

#[test]
fn a_call_is_shown_as_failed_only_if_it_failed() {
    let rig = Rig::around(Project::with(&[("log.txt", "Error: this is the file's text\n")]));
    let reads = ["log.txt", "nope"].map(|path| call("read_file", json!({ "path": path })));
    let id = rig.agent(&reads.concat()).session_id;
    let page = rig.browser().page(&format!("/session?id={id}"));
    assert_eq!(["\"fold done\"", "\"fold failed\""].map(|it| page.matches(it).count()), [1, 1]);
}

#[test]
fn a_page_hears_of_new_entries_and_of_the_reply_that_is_coming_until_a_sign_out() {
    let rig = Rig::new();
    let browser = rig.browser();
    let started = browser.run("agent", json!({ "task": "First words\n@hang" }));
    let mut lines = browser.live(&format!("session={}", started["session_id"].as_str().unwrap()));
    let mut next = |kind: &str| {
        lines.find(|it| it.strip_prefix("event: ") == Some(kind)).unwrap();
        serde_json::from_str::<Value>(lines.next().unwrap().trim_start_matches("data: ")).unwrap()
    };
    let entries = next("events");
    let entry = format!("id=\"event-{}\"", entries["after"]);
    assert_has(entries["html"].as_str().unwrap(), &["First words", &entry]);
    assert_has(next("draft").as_str().unwrap(), &["<p>Let"]);
    browser.run("sessions stop", json!({ "id": started["session_id"] }));
    assert_eq!(next("changed"), json!({}));
    rig.client.sign_out().unwrap();
    // This returns only once the stream has ended.
    lines.last();
}

#[test]
fn a_lesson_whose_code_has_changed_or_is_gone_says_so() {
    let rig = Rig::new();
    let browser = rig.browser();
    browser.run("lessons", json!({ "op": "add", "action": "Round once", "paths": ["cart.py"] }));
    rig.write("cart.py", "TOTAL = 0\n");
    assert_has(&browser.page("/lessons"), &["Round once", "has changed"]);
    std::fs::remove_file(rig.path("cart.py")).unwrap();
    assert_has(&browser.page("/lessons"), &["Round once", "py is gone"]);
}

#[cfg(unix)]
#[test]
fn every_page_keeps_the_text_of_users_and_models_as_text() {
    const MARKUP: &str = "<img src=x>'\"";
    let rig = Rig::around(Project::in_git(&[(&format!("{MARKUP}.py"), &format!("# {MARKUP}\n"))]));
    rig.write(".cairn/workflows/mine.md", MARKUP);
    let browser = rig.browser();
    browser.run("todos", json!({ "op": "create", "title": MARKUP, "text": MARKUP }));
    browser.run("lessons", json!({ "op": "add", "action": MARKUP, "context": MARKUP }));
    browser.run("manage_selection", json!({ "op": "add", "paths": ["*.py"] }));
    let ask = json!({ "question": format!("@say {MARKUP}"), "preset": "question", "takes_selection": true });
    let chat = browser.run("ask", ask)["chat_id"].take();
    let create = json!({ "action": "create", "path": "new.py", "content": MARKUP });
    let question = json!({ "questions": [{ "question": MARKUP, "options": [MARKUP] }] });
    let task = format!("{MARKUP}\n{}{}", call("file_actions", create), call("ask_user", question));
    let started = browser.run("agent", json!({ "task": task, "place": { "new_worktree": {} } }));
    let session = rig.await_rest(started["session_id"].as_str().unwrap());
    let id = session.session_id;
    for path in [
        format!("/session?id={id}"),
        format!("/oversight?id={id}"),
        format!("/changes?id={id}"),
        format!("/part/event?id={id}&at=1"),
        format!("/part/merge?worktree={}", session.worktree.unwrap()),
        format!("/oracle?chat={}", chat.as_str().unwrap()),
    ]
    .iter()
    .map(String::as_str)
    .chain(["/", "/sessions?q=img", "/inbox", "/worktrees", "/context?find=img", "/part/folder"])
    .chain(["/findings", "/board", "/lessons", "/settings", "/permissions", "/setup"])
    .chain(["/workflows", "/workflow?name=mine"])
    {
        let page = browser.page(path);
        assert_has(&page, &["img src=x"]);
        assert_lacks(&page, &["<img", "x>'\""]);
    }
}
