//! Streams that break, and streams that never end.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use cairn_models::{End, Failure, Message, Remote, Response};
use cairn_testkit::{APIS, ModelServer, Script, Tail, WAIT_TIMEOUT};
use serde_json::{Value, json};

use crate::{provider_with, remote, respond};

fn half() -> Script {
    Script::text("Half an")
}

fn with_tail(tail: Tail) -> Script {
    Script { tail: Some(tail), ..half() }
}

fn patient(api: &str, server: &ModelServer, seconds: u64) -> Remote {
    let provider = provider_with(api, &server.url, Duration::from_millis(500));
    Remote { provider, patience: Some(Duration::from_secs(seconds)), ..remote(api, server, "a") }
}

fn ask(model: &Remote) -> (Response, Vec<String>) {
    respond(model, &[Message::User("Why?".into())], false)
}

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

#[test]
fn with_patience_a_reply_that_breaks_off_is_discarded_and_asked_for_again() {
    let overloaded =
        json!({ "type": "overloaded_error", "code": "server_error", "message": "Overloaded" });
    let faults = [
        Script { stream_error: Some(overloaded), ..half() },
        Script { is_cut: true, ..half() },
        Script { stalls: true, ..half() },
        with_tail(Tail::Break),
        with_tail(Tail::Text("data: {\"torn\n\n".into())),
        with_tail(Tail::Text("dat".into())),
    ];
    thread::scope(|threads| {
        for (api, fault) in APIS.into_iter().flat_map(|api| faults.clone().map(|it| (api, it))) {
            threads.spawn(move || {
                let server = ModelServer::start(move |it| {
                    if it.number == 0 { fault.clone() } else { Script::text("Whole") }
                });
                let (response, events) = ask(&patient(api, &server, 60));
                assert!(
                    matches!(response.end, End::Done) && response.reply.text == "Whole",
                    "{api}: {response:?}"
                );
                assert_eq!(events[events.len() - 2..], ["retry in 1", "Whole"], "{api}");
            });
        }
    });
}

#[test]
fn patience_outlasts_a_few_retries_and_then_ends_with_no_text() {
    let busy = || Script::error(529, "retry-after: 0\r\n", json!({ "message": "Overloaded" }));
    let server =
        ModelServer::start(move |it| if it.number < 12 { busy() } else { Script::text("Whole") });
    assert_eq!(ask(&patient("anthropic", &server, 600)).0.reply.text, "Whole");

    let server = ModelServer::start(move |_| busy());
    assert!(matches!(
        ask(&patient("anthropic", &server, 600)).0.end,
        End::Failed(Failure::Busy { .. })
    ));
    assert_eq!(server.count(), 21);

    let server = ModelServer::start(|_| with_tail(Tail::Break));
    let (response, _) = ask(&patient("anthropic", &server, 0));
    assert!(
        matches!(&response.end, End::Failed(it) if it.is_passing())
            && response.reply.text.is_empty()
    );
}

#[test]
fn a_server_that_goes_down_is_waited_for_only_if_it_has_answered_before() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let model_at = |path: &str| Remote {
        images: Default::default(),
        provider: provider_with("openai-chat", &format!("{url}/{path}"), WAIT_TIMEOUT),
        name: "a".into(),
        effort: None,
        max_output_tokens: None,
        patience: Some(Duration::from_millis(1500)),
    };
    let server = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.read_exact(&mut [0]).unwrap();
        stream
            .write_all(b"HTTP/1.1 404 X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
        stream
    });
    model_at("used").provider.offered().unwrap_err();
    // While this is open, no other test's server is given the port.
    let _connection = server.join().unwrap();
    assert_eq!(
        (ask(&model_at("used")).1, ask(&model_at("new")).1),
        (vec!["retry in 1".to_owned()], vec![])
    );
}

#[test]
fn a_malformed_call_from_gemini_is_asked_for_again() {
    let malformed = Script { stop_reason: Some("MALFORMED_FUNCTION_CALL"), ..half() };
    let server = ModelServer::start(move |it| {
        if it.number == 0 { malformed.clone() } else { Script::calls(&[("read", json!({}))]) }
    });
    let (response, _) =
        respond(&remote("gemini", &server, "gemini-4-argon"), &[Message::User("Go.".into())], true);
    assert_eq!(
        (response.reply.text.as_str(), response.reply.calls.len(), server.count()),
        ("", 1, 2)
    );
}

#[test]
fn the_code_of_a_failed_response_decides_what_happens() {
    for (code, is_expected) in [
        (
            "rate_limit_exceeded",
            (|it| it.is_usage_limit() && it.is_passing()) as fn(&Failure) -> bool,
        ),
        ("server_error", Failure::is_passing),
        ("insufficient_quota", |it| it.is_usage_limit() && !it.is_passing()),
        ("context_length_exceeded", Failure::is_too_long),
        ("invalid_prompt", |it| matches!(it, Failure::Other(_))),
    ] {
        let error = json!({ "code": code, "message": "No." });
        let server = ModelServer::start(move |_| Script {
            stream_error: Some(error.clone()),
            ..Script::default()
        });
        let end = ask(&patient("openai-responses", &server, 0)).0.end;
        assert!(
            matches!(&end, End::Failed(it) if is_expected(it) && it.to_string().contains(code)),
            "{end:?}"
        );
    }
}

#[test]
fn every_part_of_a_stream_is_bounded_and_a_reply_past_a_bound_is_not_retried() {
    let words = "x".repeat(60_000);
    let chat = |delta: Value| event(&json!({ "choices": [{ "delta": delta }] }));
    let claude =
        |delta: Value| event(&json!({ "type": "content_block_delta", "index": 0, "delta": delta }));
    let gemini =
        |part: Value| event(&json!({ "candidates": [{ "content": { "parts": [part] } }] }));
    let responses =
        |kind: &str| event(&json!({ "type": format!("response.{kind}.delta"), "delta": words }));
    for (api, endless, bound) in [
        ("openai-chat", chat(json!({ "content": words })), "4 MiB"),
        ("openai-chat", chat(json!({ "reasoning_content": words })), "4 MiB"),
        (
            "openai-chat",
            chat(json!({ "reasoning_details": [{ "type": "reasoning.text", "text": words }] })),
            "4 MiB",
        ),
        (
            "openai-chat",
            chat(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": words } }] })),
            "4 MiB",
        ),
        (
            "openai-chat",
            chat(json!({ "tool_calls": [{ "function": { "name": "read" } }] })),
            "1000 blocks",
        ),
        ("anthropic", claude(json!({ "thinking": words })), "4 MiB"),
        ("anthropic", claude(json!({ "signature": words })), "4 MiB"),
        ("anthropic", claude(json!({ "partial_json": words })), "4 MiB"),
        ("openai-responses", responses("reasoning_text"), "4 MiB"),
        ("openai-responses", responses("function_call_arguments"), "4 MiB"),
        ("gemini", gemini(json!({ "text": words, "thought": true })), "4 MiB"),
        ("gemini", gemini(json!({ "functionCall": { "name": "read" } })), "1000 blocks"),
        ("gemini", words.clone(), "8 MiB"),
        ("anthropic", format!("data: {words}\n"), "8 MiB"),
    ] {
        let server = ModelServer::start(move |_| with_tail(Tail::Endless(endless.clone())));
        let model =
            Remote { patience: Some(Duration::from_secs(600)), ..remote(api, &server, "a") };
        let end = ask(&model).0.end;
        assert!(
            matches!(&end, End::Incomplete(why) if why.contains(bound)) && server.count() == 1,
            "{api}: {end:?}"
        );
    }
}

#[test]
fn a_stream_that_never_pauses_can_be_cancelled() {
    let pings = event(&json!({ "type": "ping" })).repeat(1000);
    let server = ModelServer::start(move |_| Script {
        tail: Some(Tail::Endless(pings.clone())),
        ..Script::text("So STOP ")
    });
    assert!(matches!(ask(&remote("anthropic", &server, "a")).0.end, End::Cancelled));
}

#[test]
fn a_page_in_place_of_a_stream_is_quoted_and_not_retried() {
    for (body, expected) in
        [("<html>Sign in</html>", "Sign in"), ("{\"error\": \"No model\"}", "(No model)")]
    {
        let server = ModelServer::start(move |_| Script {
            tail: Some(Tail::Text(body.into())),
            ..Script::default()
        });
        let end = ask(&patient("openai-chat", &server, 600)).0.end;
        assert!(
            matches!(&end, End::Failed(Failure::Other(why)) if why.contains(expected)),
            "{end:?}"
        );
    }
}

#[test]
fn text_and_reasoning_that_a_server_reports_only_at_the_end_are_not_lost() {
    let answer_to = |api, last: Value| {
        let server = ModelServer::start(move |_| Script {
            tail: Some(Tail::Text(event(&last))),
            ..Script::default()
        });
        ask(&remote(api, &server, "a")).0
    };
    let message =
        json!({ "type": "message", "content": [{ "type": "output_text", "text": "Late" }] });
    let late = json!({ "type": "response.completed", "response": { "output": [message] } });
    assert_eq!(answer_to("openai-responses", late).reply.text, "Late");
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 21_010 });
    let last = json!({ "choices": [{ "finish_reason": "stop" }], "usage": usage });
    assert_eq!(answer_to("openai-chat", last).usage.output, 20_010);
}

#[test]
fn calls_are_read_however_a_compatible_server_streams_them() {
    let call = |id: &str, path: &str| json!({ "id": id, "function": { "name": "read", "arguments": format!("{{\"path\":\"{path}\"}}") } });
    let with_index = |mut call: Value| {
        call["index"] = 0.into();
        call
    };
    let signature = json!({ "extra_content": { "google": { "thought_signature": "SIGNED" } } });
    for pieces in [
        vec![call("1", "a"), signature.clone(), call("2", "b")],
        vec![with_index(call("1", "a")), with_index(signature), with_index(call("2", "b"))],
    ] {
        let chunks = pieces.iter().map(|it| event(&json!({ "choices": [{ "delta": { "content": null, "tool_calls": [it] } }], "usage": null })));
        let stream = format!(": keep-alive\r\n\r\n{}data: [DONE]", chunks.collect::<String>());
        let server = ModelServer::start(move |_| Script {
            tail: Some(Tail::Text(stream.clone())),
            ..Script::default()
        });
        let reply = ask(&remote("openai-chat", &server, "a")).0.reply;
        let paths: Vec<&Value> = reply.calls.iter().map(|it| &it.arguments["path"]).collect();
        assert_eq!(paths, ["a", "b"]);
        assert!(reply.verbatim.unwrap().to_string().contains("SIGNED"));
    }
}
