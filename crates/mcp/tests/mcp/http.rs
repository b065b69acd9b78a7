//! Streamable HTTP: tokens, hosts, origins and sessions.

use std::thread::JoinHandle;

use cairn_engine::tokens::{IssueToken, ListTokens, RevokeToken};
use cairn_mcp::{Listener, Server};
use cairn_operation::Reach;
use cairn_testkit::Project;
use cairn_tools::undo::ListChanges;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{FILES, as_user, initialize, outcome, request, runtime, server, tool_call};

struct HttpServer {
    url: String,
    /// Dropping the sender stops the server.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Reply {
    status: u16,
    session: String,
    message: Value,
}

impl HttpServer {
    fn start(project: &Project, other_hosts: &[String]) -> Self {
        let server = Server { reach: Reach::Start, ..server(project) };
        let listener = Listener::bind("0").expect("a port");
        let url = listener.url();
        let other_hosts = other_hosts.to_vec();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            runtime().block_on(async {
                tokio::select! {
                    outcome = server.serve_listener(listener, &other_hosts) => outcome.expect("no error"),
                    _ = stopped => {}
                }
            })
        });
        Self { url, running: Some((stop, thread)) }
    }

    fn post(&self, headers: &[(&str, &str)], message: &Value) -> Reply {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let post = agent
            .post(&self.url)
            .content_type("application/json")
            .header("accept", "application/json, text/event-stream");
        let post = headers.iter().fold(post, |post, (name, value)| post.header(*name, *value));
        let mut response = post.send(message.to_string()).expect("a response");
        let body = response.body_mut().read_to_string().expect("a body");
        let message = body
            .lines()
            .find_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
        let session = response.headers().get("mcp-session-id").and_then(|id| id.to_str().ok());
        Reply {
            status: response.status().as_u16(),
            session: session.unwrap_or_default().into(),
            message: message.unwrap_or_default(),
        }
    }

    /// Returns a function that calls tools in a new session.
    fn connect(&self, bearer: &str) -> impl Fn(&str, Value) -> Reply {
        let session = self.post(&[("authorization", bearer)], &initialize(json!({}))).session;
        let post = move |message: &Value| {
            self.post(&[("authorization", bearer), ("mcp-session-id", &session)], message)
        };
        post(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        move |tool, arguments| post(&tool_call(tool, arguments))
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            assert!(thread.join().is_ok() || std::thread::panicking());
        }
    }
}

fn issue(project: &Project, name: &str, is_read_only: bool) -> cairn_operation::Result<String> {
    let token = as_user(&server(project), project, IssueToken { name: name.into(), is_read_only })?;
    Ok(format!("Bearer {token}"))
}

#[test]
fn a_request_needs_a_token_a_known_host_and_no_foreign_origin() {
    let shop = Project::with(&FILES);
    let server = HttpServer::start(&shop, &["box.example".into()]);
    let token = issue(&shop, "one", false).unwrap();
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let valid = ("authorization", token.as_str());
    let cases: [(&[(&str, &str)], u16); 10] = [
        (&[valid], 200),
        (&[], 401),
        (&[("authorization", "Bearer cairn_0000")], 401),
        (&[("authorization", &token.replace("Bearer", "Basic"))], 401),
        (&[valid, ("host", "other.example")], 403),
        (&[valid, ("host", "box.example:80")], 200),
        (&[valid, ("origin", "http://other.example")], 403),
        (&[valid, ("origin", "http://127.0.0.1:1")], 403),
        (&[valid, ("origin", "null")], 403),
        (&[valid, ("origin", server.url.trim_end_matches("/mcp"))], 200),
    ];
    for (headers, status) in cases {
        assert_eq!(server.post(headers, &initialize(json!({}))).status, status, "{headers:?}");
    }
}

#[test]
fn each_token_has_its_own_authority_until_it_is_revoked() {
    let shop = Project::with(&FILES);
    let server = HttpServer::start(&shop, &[]);
    let tokens = [issue(&shop, "writer", false), issue(&shop, "reader", true)].map(Result::unwrap);
    let [writer, reader] = tokens.each_ref().map(|token| server.connect(token));
    let edit = json!({ "path": "money.py", "search": "1", "replace": "2" });
    assert!(
        outcome(&reader("apply_edits", edit.clone()).message)
            .unwrap_err()
            .contains("may not write")
    );
    outcome(&writer("apply_edits", edit).message).unwrap();
    let user = crate::server(&shop);
    assert_eq!(as_user(&user, &shop, ListChanges { count: 1 }).unwrap()[0].caller, "client writer");

    assert!(issue(&shop, "writer", false).unwrap_err().to_string().contains("already"));
    as_user(&user, &shop, RevokeToken { name: "writer".into() }).unwrap();
    assert_eq!(
        [writer("prompt", json!({})).status, reader("prompt", json!({})).status],
        [401, 200]
    );
    let left = as_user(&user, &shop, ListTokens).unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|it| (&*it.name, it.read_only))), [("reader", true)]);
    for entry in std::fs::read_dir(shop.home().join("data")).unwrap() {
        let stored = String::from_utf8_lossy(&shop.read(entry.unwrap().path())).into_owned();
        assert!(!stored.contains(&tokens[1]["Bearer ".len()..]));
    }
}

#[test]
fn each_session_has_its_own_context_and_stays_in_the_roots() {
    let (shop, other) = (Project::with(&FILES), Project::with(&FILES));
    let server = HttpServer::start(&shop, &[]);
    let token = issue(&shop, "one", false).unwrap();
    let (first, second) = (server.connect(&token), server.connect(&token));
    first("read_file", json!({ "path": "money.py" }));
    let selection = |reply: Reply| outcome(&reply.message).unwrap().contains("money.py");
    assert_eq!(
        [&first, &second].map(|call| selection(call("manage_selection", json!({})))),
        [true, false]
    );
    let refusal =
        outcome(&first("bind_context", json!({ "working_dirs": [other.root()] })).message);
    assert!(refusal.unwrap_err().contains("the user confined it"));
}

#[test]
fn without_sessions_the_token_keeps_the_context() {
    let shop = Project::with(&FILES);
    let server = HttpServer::start(&shop, &[]);
    let token = issue(&shop, "one", false).unwrap();
    let call = |arguments: Value| {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
        let headers = [
            ("authorization", &*token),
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", "prompt"),
        ];
        let message = request(
            "tools/call",
            json!({ "name": "prompt", "arguments": arguments, "_meta": meta }),
        );
        outcome(&server.post(&headers, &message).message).unwrap()
    };
    call(json!({ "op": "set", "text": "remembered" }));
    assert!(call(json!({})).contains("remembered"));
}
