use cairn_testkit::{Tail, assert_has};

use crate::*;

#[test]
fn each_api_is_asked_to_use_its_own_search() {
    for (api, field, expected) in [
        (
            "anthropic",
            "tools",
            json!([{ "type": "web_search_20250305", "name": "web_search", "max_uses": 3 }]),
        ),
        ("openai-responses", "tools", json!([{ "type": "web_search" }])),
        ("openai-chat", "web_search_options", json!({})),
        ("gemini", "tools", json!([{ "googleSearch": {} }])),
    ] {
        let server = ModelServer::start(|_| Script::text("It is 3.1."));
        let text = remote(api, &server, "a-search").search("Which version?", &|| false).reply.text;
        assert_has(&text, &["It is 3.1.", "named no page"]);
        assert_eq!(server.requests()[0].body[field], expected);
        assert_eq!(remote(api, &server, "a").can_search(), api != "openai-chat");
        ask(api, &server);
        assert_eq!(server.requests()[1].body.get(field), None);
    }
}

#[test]
fn a_search_lists_each_source_once() {
    let page =
        json!({ "type": "web_search_result", "url": "https://example.com/a", "title": "Notes" });
    let start = |index: u32, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta = |index: u32, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let anthropic = vec![
        start(
            0,
            json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} }),
        ),
        delta(0, json!({ "type": "input_json_delta", "partial_json": "{\"query\":\"x\"}" })),
        start(
            1,
            json!({ "type": "web_search_tool_result", "tool_use_id": "s", "content": [page] }),
        ),
        start(2, json!({ "type": "text", "text": "" })),
        delta(2, json!({ "type": "text_delta", "text": "It is " })),
        start(3, json!({ "type": "text", "text": "" })),
        delta(3, json!({ "type": "citations_delta", "citation": page })),
        delta(3, json!({ "type": "text_delta", "text": "3.1." })),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
        json!({ "type": "message_stop" }),
    ];
    let gemini = vec![json!({ "candidates": [{
        "content": { "parts": [{ "text": "It is 3.1." }] },
        "finishReason": "STOP",
        "groundingMetadata": { "groundingChunks": [{ "web": { "uri": "https://example.com/a", "title": "Notes" } }] },
    }] })];
    for (api, events) in [("anthropic", anthropic), ("gemini", gemini)] {
        let body: String = events.iter().map(|it| format!("data: {it}\n\n")).collect();
        let server = ModelServer::start(move |_| Script {
            tail: Some(Tail::Text(body.clone())),
            ..Script::default()
        });
        let Response { reply, end, .. } =
            remote(api, &server, "a").search("Which version?", &|| false);
        assert!(matches!(end, End::Done), "{end:?}");
        assert_eq!(reply.text, "It is 3.1.\n\nSources:\n- Notes https://example.com/a\n");
    }
}
