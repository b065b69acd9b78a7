//! The web UI over HTTP. What needs a browser is in `scripts/node/ui`.

use std::net::TcpListener;

use cairn_testkit::{assert_has, assert_lacks};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::{Rig, call, shell, text};
use crate::json;

pub(super) struct Browser {
    origin: String,
    cookie: String,
    key: String,
}

pub(super) struct Reply {
    status: u16,
    headers: HeaderMap,
    pub(super) body: String,
}

impl Browser {
    pub(super) fn sign_in(rig: &Rig) -> Self {
        Self::from_address(&address(rig, &[]))
    }

    fn from_address(url: &str) -> Self {
        let reply = send("GET", url, &[], "");
        let (set, next) = (reply.header("set-cookie"), reply.header("location"));
        let key = next.rsplit_once("k=").expect("a key").1.to_owned();
        let (origin, cookie) = (url.split("/?").next(), set.split(';').next());
        Self {
            origin: origin.expect("an origin").into(),
            cookie: cookie.expect("a cookie").into(),
            key,
        }
    }

    pub(super) fn get(&self, path: &str) -> Reply {
        let joint = if path.contains('?') { '&' } else { '?' };
        send(
            "GET",
            &format!("{}{path}{joint}k={}", self.origin, self.key),
            &[("cookie", &self.cookie)],
            "",
        )
    }

    fn post(&self, headers: &[(&str, &str)], body: &str) -> Reply {
        send("POST", &format!("{}/do?k={}", self.origin, self.key), headers, body)
    }

    /// Gives the last line of the reply.
    fn perform(&self, order: &str) -> Value {
        let body = self.post(&[("cookie", &self.cookie), ("origin", &self.origin)], order).body;
        serde_json::from_str(body.lines().last().unwrap_or_default()).expect(&body)
    }
}

impl Reply {
    fn header(&self, name: &str) -> String {
        self.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned()
    }
}

fn address(rig: &Rig, flags: &[&str]) -> String {
    text(&json(rig, &[&["ui"], flags].concat())["url"])
}

fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let agent = config.proxy(None).build().new_agent();
    let mut response = agent.run(request.body(body).expect("a request")).expect("a response");
    let body = response.body_mut().read_to_string().expect("a body");
    Reply { status: response.status().as_u16(), headers: response.headers().clone(), body }
}

#[test]
fn the_token_works_once_and_its_cookie_outlasts_the_engine_but_not_a_sign_out() {
    let rig = Rig::new();
    let url = address(&rig, &[]);
    let first = send("GET", &url, &[], "");
    assert_eq!(first.status, 303);
    assert_has(&first.header("set-cookie"), &["HttpOnly", "SameSite=Strict"]);
    assert_lacks(&first.header("location"), &["token"]);
    let again = send("GET", &url, &[], "");
    assert_eq!((again.status, again.header("set-cookie")), (401, String::new()));
    assert_has(&again.body, &["has been used", "cairn ui"]);

    let browser = Browser::sign_in(&rig);
    rig.kill_engine();
    json(&rig, &["sessions"]);
    let page = browser.get("/");
    assert_has(&page.body, &["What are we building?"]);
    let policy = page.header("content-security-policy");
    assert_has(&policy, &["default-src 'none'", "img-src 'self'", "frame-ancestors 'none'"]);
    assert_lacks(&policy, &["unsafe"]);
    json(&rig, &["ui", "--sign-out"]);
    assert_eq!(browser.get("/").status, 401);
}

#[test]
fn the_cookie_that_another_server_on_loopback_gets_is_not_enough_and_neither_is_an_address() {
    let rig = Rig::new();
    let (browser, other) = (Browser::sign_in(&rig), Browser::sign_in(&rig));
    let (cookie, origin) = (("cookie", &*browser.cookie), ("origin", &*browser.origin));
    let value = browser.cookie.split_once('=').unwrap().1;
    for query in
        [String::new(), format!("k={value}"), format!("k={}", other.key), "token=used".into()]
    {
        for (method, path) in
            [("GET", "/"), ("GET", "/live"), ("GET", "/part/paths"), ("POST", "/do")]
        {
            let reply =
                send(method, &format!("{}{path}?{query}", browser.origin), &[cookie, origin], "");
            assert!(matches!(reply.status, 401 | 303), "{path}?{query}");
            assert_lacks(&(reply.header("location") + &reply.body), &[&browser.key]);
        }
    }
    assert_eq!(send("GET", &format!("{}/?k={}", browser.origin, browser.key), &[], "").status, 401);
    assert_eq!(browser.get("/").status, 200);
}

#[test]
fn an_action_needs_the_cookie_and_cairns_own_host_and_origin() {
    let rig = Rig::new();
    let browser = Browser::sign_in(&rig);
    let order = json!({ "operation": "todos", "arguments": { "op": "create", "title": "Mend" } });
    let (cookie, origin) = (("cookie", &*browser.cookie), ("origin", &*browser.origin));
    let renamed = browser.origin.replace("127.0.0.1", "shop.example");
    let guessed = format!("{}0", browser.cookie);
    let cases: [(&[(&str, &str)], u16); 7] = [
        (&[origin], 401),
        (&[origin, ("cookie", &guessed)], 401),
        (&[cookie], 403),
        (&[cookie, ("origin", "null")], 403),
        (&[cookie, ("origin", "http://127.0.0.1:1")], 403),
        (&[cookie, origin, ("sec-fetch-site", "same-site")], 403),
        (&[cookie, ("origin", &renamed), ("host", renamed.trim_start_matches("http://"))], 403),
    ];
    for (headers, status) in cases {
        assert_eq!(browser.post(headers, &order.to_string()).status, status, "{headers:?}");
    }
    assert_eq!(json(&rig, &["todos"])["todos"], json!([]));
    browser.perform(&order.to_string());
    assert_eq!(json(&rig, &["todos"])["todos"][0]["title"], "Mend");

    for path in ["/inbox", "/live", "/part/folder"] {
        let url = format!("{}{path}", browser.origin);
        assert_eq!(send("GET", &url, &[], "").status, 401, "{path}");
        assert_eq!(send("GET", &url, &[cookie, ("sec-fetch-site", "cross-site")], "").status, 403);
    }
    let pass = format!("Bearer {}", browser.cookie.split_once('=').expect("a value").1);
    let stop = format!("{}/stop", browser.origin);
    assert_eq!(send("POST", &stop, &[cookie, origin, ("authorization", &pass)], "").status, 401);
}

#[test]
fn bad_input_gets_a_reason() {
    let rig = Rig::new();
    let browser = Browser::sign_in(&rig);
    for (order, cause) in [
        ("{", "EOF"),
        (r#"{"operation": "nope", "arguments": {}}"#, "nope"),
        (r#"{"operation": "sessions stop", "arguments": {}}"#, "id"),
    ] {
        assert_has(&text(&browser.perform(order)["error"]), &[cause]);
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
fn a_port_can_be_chosen_and_a_session_may_not_sign_in() {
    let rig = Rig::new();
    let taken = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = taken.local_addr().expect("an address").port().to_string();
    rig.refuses(1, &["ui", "--no-open", "--port", &port], &[&port]);
    drop(taken);
    let browser = Browser::from_address(&address(&rig, &["--port", &port]));
    assert_eq!(browser.origin, format!("http://127.0.0.1:{port}"));
    assert_eq!(browser.get("/inbox").status, 200);

    let command = format!("{} ui --no-open", env!("CARGO_BIN_EXE_cairn"));
    let (id, _) = rig.agent(&["--yes"], &shell(&command));
    assert_has(&rig.results(&id)[0], &["may not open the web UI"]);
}

#[test]
fn markdown_loads_nothing_and_runs_nothing() {
    let rig = Rig::new();
    let said = "<b onclick=x>b</b> ![pic](https://shop.example/a.png) [a](JavaScript:x) \
        [b](/do) [c](https://shop.example/\"onclick=\"x)\n\n<script>x</script>\n\n\
        | a |\n|--:|\n| 1 |\n\n```python \"><i>\ndef f(): return '<u>\u{202e}'\n```";
    let (id, _) = rig.agent(&[], &format!("Speak\n@quote {}", json!(said)));
    let page = Browser::sign_in(&rig).get(&format!("/session?id={id}")).body;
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
    let (id, _) = rig.agent(&[], &format!("First words\n{}@say Last words", read.repeat(125)));
    let browser = Browser::sign_in(&rig);
    let page = browser.get(&format!("/session?id={id}")).body;
    let before = page.split("before=").nth(1).expect("a way to earlier events");
    let before = before.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
    let earlier = browser.get(&format!("/part/earlier?id={id}&before={before}")).body;
    assert_has(&earlier, &["First words"]);
    assert_lacks(&earlier, &["Show earlier"]);
    let count = |mark| page.matches(mark).count() + earlier.matches(mark).count();
    assert_eq!((count("\"fold done\""), count("\"fold open\"")), (125, 0));
}
