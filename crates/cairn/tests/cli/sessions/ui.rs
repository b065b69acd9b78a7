//! `cairn ui`. The pages and their guards are tested in the `web` crate.

use std::net::TcpListener;

use cairn_testkit::assert_has;
use ureq::{Body, http::Response};

use super::{Rig, shell, text};
use crate::json;

pub(super) struct Browser {
    origin: String,
    cookie: String,
    key: String,
}

pub(super) struct Reply {
    status: u16,
    pub(super) body: String,
}

impl Browser {
    pub(super) fn sign_in(rig: &Rig) -> Self {
        Self::from_address(&address(rig, &[]))
    }

    fn from_address(url: &str) -> Self {
        let response = get(url, "");
        let header = |name: &str| response.headers()[name].to_str().expect("text");
        Self {
            origin: url.split("/?").next().expect("an origin").into(),
            cookie: header("set-cookie").split(';').next().expect("a cookie").into(),
            key: header("location").rsplit_once("k=").expect("a key").1.into(),
        }
    }

    pub(super) fn get(&self, path: &str) -> Reply {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut response =
            get(&format!("{}{path}{joint}k={}", self.origin, self.key), &self.cookie);
        let body = response.body_mut().read_to_string().expect("a body");
        Reply { status: response.status().as_u16(), body }
    }
}

fn address(rig: &Rig, flags: &[&str]) -> String {
    text(&json(rig, &[&["ui"], flags].concat())["url"])
}

fn get(url: &str, cookie: &str) -> Response<Body> {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
    config
        .proxy(None)
        .build()
        .new_agent()
        .get(url)
        .header("cookie", cookie)
        .call()
        .expect("a response")
}

#[test]
fn a_login_outlasts_the_engine_but_not_a_sign_out() {
    let rig = Rig::new();
    let browser = Browser::sign_in(&rig);
    rig.kill_engine();
    json(&rig, &["sessions"]);
    assert_has(&browser.get("/").body, &["What are we building?"]);
    json(&rig, &["ui", "--sign-out"]);
    assert_eq!(browser.get("/").status, 401);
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
