//! `cairn mcp --http` and `cairn mcp token`. The transport is tested in the `mcp` crate.

use serde_json::json;

use crate::{
    cairn, finish,
    mcp_client::{Client, outcome, tool_call},
    run, shop,
};

#[test]
fn the_server_takes_the_hosts_and_tokens_that_the_user_gives_and_stays_in_its_root() {
    let shop = shop();
    let arguments = ["mcp", "--http", "0", "--allow-host", "box.example"];
    let mut server = Client::spawn(cairn(&shop, &arguments));
    let url = server.line().trim().to_owned();
    assert!(url.starts_with("http://127.0.0.1:"));
    let issue = ["mcp", "token", "issue", "reader", "--read-only"];
    let bearer = format!("Bearer {}", run(&shop, &issue).stdout.trim());
    assert!(finish(cairn(&shop, &issue), b"").stderr.contains("already"));
    let listing = run(&shop, &["mcp", "token", "list"]).stdout;
    assert_eq!(listing, "reader  (read-only, issued just now)\n");

    let other = crate::shop();
    let mut call = tool_call("bind_context", json!({ "working_dirs": [other.root()] }));
    call["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let post = || {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let request = agent
            .post(&url)
            .content_type("application/json")
            .header("accept", "application/json, text/event-stream")
            .header("host", "box.example:80")
            .header("authorization", &bearer)
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", "bind_context");
        request.send(call.to_string())
    };
    let body = post().unwrap().body_mut().read_to_string().unwrap();
    let reply =
        body.lines().find_map(|it| serde_json::from_str(it.trim_start_matches("data:")).ok());
    assert!(outcome(&reply.unwrap()).unwrap_err().contains("the user confined it"));
    run(&shop, &["mcp", "token", "revoke", "reader"]);
    assert!(matches!(post(), Err(ureq::Error::StatusCode(401))));
}
