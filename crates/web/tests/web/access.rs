//! Who may open pages and run actions.

use cairn_review::todos::ManageTodos;
use cairn_testkit::{assert_has, assert_lacks};
use serde_json::json;

use crate::{Rig, browser::send};

#[test]
fn the_token_works_once_and_its_cookie_until_a_sign_out() {
    let rig = Rig::new();
    let url = rig.sign_in_url(None).unwrap();
    let first = send("GET", &url, &[], "");
    assert_eq!(first.status, 303);
    assert_has(&first.header("set-cookie"), &["HttpOnly", "SameSite=Strict"]);
    assert_lacks(&first.header("location"), &["token"]);
    let again = send("GET", &url, &[], "");
    assert_eq!((again.status, again.header("set-cookie")), (401, String::new()));
    assert_has(&again.body, &["has been used", "cairn ui"]);

    let browser = rig.browser();
    let page = browser.get("/");
    assert_has(&page.body, &["What are we building?"]);
    let policy = page.header("content-security-policy");
    assert_has(&policy, &["default-src 'none'", "img-src 'self'", "frame-ancestors 'none'"]);
    assert_lacks(&policy, &["unsafe"]);
    rig.client.sign_out().unwrap();
    assert_eq!(browser.get("/").status, 401);
}

#[test]
fn the_cookie_that_another_server_on_loopback_gets_is_not_enough_and_neither_is_an_address() {
    let rig = Rig::new();
    let (browser, other) = (rig.browser(), rig.browser());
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
    let browser = rig.browser();
    let action = json!({ "operation": "todos", "arguments": { "op": "create", "title": "Mend" } });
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
        assert_eq!(browser.post(headers, &action.to_string()).status, status, "{headers:?}");
    }
    assert_eq!(json!(rig.run(ManageTodos::default()))["todos"], json!([]));
    browser.perform(&action.to_string());
    assert_eq!(json!(rig.run(ManageTodos::default()))["todos"][0]["title"], "Mend");

    for path in ["/inbox", "/live", "/part/folder"] {
        let url = format!("{}{path}", browser.origin);
        assert_eq!(send("GET", &url, &[], "").status, 401, "{path}");
        assert_eq!(send("GET", &url, &[cookie, ("sec-fetch-site", "cross-site")], "").status, 403);
    }
    let bearer = format!("Bearer {}", browser.cookie.split_once('=').expect("a value").1);
    let stop = format!("{}/stop", browser.origin);
    assert_eq!(send("POST", &stop, &[cookie, origin, ("authorization", &bearer)], "").status, 401);
}
