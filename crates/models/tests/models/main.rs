//! Each API against the scripted server, over real HTTP.

mod faults;
mod images;
mod reasoning;
mod search;
mod servers;
mod settings;

use std::{cell::RefCell, time::Duration};

use cairn_models::{
    Credential, Effort, End, Event, Failure, Key, Message, Model, Provider, Remote, Request,
    Response, ToolResult, ToolSpec, Usage,
};
use cairn_testkit::{APIS, ModelServer, Script};
use serde_json::{Value, json};

const KEY: &str = "key-0123456789";

fn provider(api: &str, url: &str, key: &str) -> Provider {
    let api = serde_json::from_value(api.into()).expect("an API");
    let key = Credential::Fixed(Key::new(key).expect("a key"));
    Provider::new(api, url, key, cairn_testkit::WAIT_TIMEOUT).expect("an address")
}

fn provider_with(api: &str, url: &str, idle_timeout: Duration) -> Provider {
    let api = serde_json::from_value(api.into()).expect("an API");
    Provider::new(api, url, Credential::None, idle_timeout).expect("an address")
}

fn read_tool() -> ToolSpec {
    let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
    ToolSpec { name: "read".into(), description: "Reads.".into(), schema }
}

fn remote(api: &str, server: &ModelServer, name: &str) -> Remote {
    Remote {
        provider: provider(api, &server.url, KEY),
        name: name.into(),
        effort: None,
        max_output_tokens: None,
        patience: None,
        images: Default::default(),
    }
}

fn respond(model: &Remote, messages: &[Message], with_tools: bool) -> (Response, Vec<String>) {
    let tools = Vec::from_iter(with_tools.then(read_tool));
    send(
        model,
        &Request {
            system: "Be brief.",
            messages,
            tools: &tools,
            conversation_id: "chat-1",
            shared_bytes: 0,
        },
    )
}

/// Gives the response, and each piece of text or notice of a retry. The text `STOP ` cancels.
fn send(model: &Remote, request: &Request) -> (Response, Vec<String>) {
    let events = RefCell::new(Vec::new());
    let on_event = |event: Event| {
        events.borrow_mut().push(match event {
            Event::Alive => return,
            Event::Text(text) => text.to_owned(),
            Event::Retrying { after, .. } => format!("retry in {}", after.as_secs()),
        })
    };
    let response =
        model.respond(request, &on_event, &|| events.borrow().iter().any(|it| it == "STOP "));
    (response, events.take())
}

fn ask(api: &str, server: &ModelServer) -> (Response, Vec<String>) {
    respond(&remote(api, server, "a"), &[Message::User("Why?".into())], false)
}

#[test]
fn text_streams_and_usage_is_counted_alike_in_every_api() {
    for api in APIS {
        let server = ModelServer::start(|_| Script {
            input_tokens: Some(50),
            ..Script::text("Café für 語 three")
        });
        let (response, events) = ask(api, &server);
        assert!(matches!(response.end, End::Done), "{api}: {response:?}");
        assert_eq!((response.reply.text.as_str(), events.len()), ("Café für 語 three", 4), "{api}");
        assert_eq!(
            response.usage,
            Usage { input: 50, cached_input: 3, cache_write: 0, output: 7 },
            "{api}"
        );
        let request = &server.requests()[0];
        assert_eq!((request.model(), request.texts()), ("a", vec!["Why?".to_owned()]), "{api}");
        assert!(
            request.headers.values().any(|it| it.ends_with(KEY)) && !request.path.contains(KEY)
        );
        assert!(request.body.to_string().contains("Be brief."), "{api}");
    }
}

#[test]
fn tool_calls_go_round_with_their_reasoning_and_an_unchanged_prefix() {
    for api in APIS {
        let calls = [("read", json!({ "path": "é.py" })), ("read", json!({ "path": "b.py" }))];
        let expected = calls.clone().map(|(_, arguments)| arguments);
        let server = ModelServer::start(move |_| Script {
            signature: Some("SIGNED".into()),
            ..Script::calls(&calls)
        });
        let (model, mut messages) = (remote(api, &server, "a"), vec![Message::User("Why?".into())]);
        let reply = respond(&model, &messages, true).0.reply;
        assert_eq!(
            reply.calls.iter().map(|call| call.arguments.clone()).collect::<Vec<_>>(),
            expected,
            "{api}"
        );
        let result = |(at, call): (usize, &cairn_models::ToolCall)| ToolResult {
            id: call.id.clone(),
            name: call.name.clone(),
            text: format!("result {at}"),
        };
        let results = Message::Results(reply.calls.iter().enumerate().map(result).collect());
        messages.extend([Message::Assistant(reply), results]);
        respond(&model, &messages, true);

        let [first, second] = &server.requests()[..] else { panic!("two requests") };
        let sent = json!(second.messages()).to_string();
        assert!(
            ["SIGNED", "result 0", "result 1"].map(|it| sent.find(it).expect(it)).is_sorted(),
            "{api}: {sent}"
        );
        assert_eq!(sent.matches("SIGNED").count(), 1, "{api}: {sent}");
        assert!(api != "openai-chat" || sent.contains("\"Hm.\""), "{sent}");
        assert_eq!(
            (&first.messages()[0], &first.body["tools"]),
            (&second.messages()[0], &second.body["tools"])
        );
    }
}

#[test]
fn effort_and_caching_are_asked_for_in_each_providers_words() {
    for (api, name, expected) in [
        (
            "anthropic",
            "claude-opus-5",
            vec![
                ("/output_config/effort", "high"),
                ("/messages/0/content/0/cache_control/type", "ephemeral"),
            ],
        ),
        (
            "openai-responses",
            "gpt-6",
            vec![
                ("/reasoning/effort", "high"),
                ("/prompt_cache_key", "chat-1"),
                ("/include/0", "reasoning.encrypted_content"),
            ],
        ),
        ("openai-chat", "a", vec![("/reasoning_effort", "high")]),
        (
            "gemini",
            "gemini-3-pro",
            vec![("/generationConfig/thinkingConfig/thinkingLevel", "HIGH")],
        ),
    ] {
        let server = ModelServer::start(|_| Script::text("ok"));
        respond(
            &Remote { effort: Some(Effort::High), ..remote(api, &server, name) },
            &[Message::User("Why?".into())],
            true,
        );
        let body = &server.requests()[0].body;
        expected.into_iter().for_each(|(place, value)| {
            assert_eq!(body.pointer(place), Some(&json!(value)), "{body}")
        });
        assert!(body.pointer("/reasoning/summary").is_none());
    }
}

#[test]
fn effort_never_makes_a_request_that_the_model_would_refuse() {
    let server = ModelServer::start(|_| Script::text("ok"));
    for (api, name) in [("anthropic", "claude-haiku-4-5"), ("openai-responses", "gpt-4.1")] {
        let model = Remote {
            effort: Some(Effort::High),
            max_output_tokens: Some(8000),
            ..remote(api, &server, name)
        };
        respond(&model, &[Message::User("Why?".into())], true);
    }
    let [older_claude, gpt_4] = &server.requests()[..] else { panic!("two requests") };
    assert_eq!(older_claude.body["thinking"]["budget_tokens"], 6000);
    assert!(!gpt_4.body.to_string().contains("reasoning"));
}

#[test]
fn a_name_that_ends_like_an_effort_is_sent_as_it_is() {
    for api in ["anthropic", "openai-responses", "openai-chat"] {
        let server = ModelServer::start(|_| Script::text("ok"));
        respond(&remote(api, &server, "mistral-medium"), &[Message::User("Why?".into())], false);
        let request = &server.requests()[0];
        assert_eq!(request.model(), "mistral-medium");
        assert!(
            !["reasoning", "thinking"].iter().any(|it| request.body.to_string().contains(it)),
            "{}",
            request.body
        );
    }
}

#[test]
fn a_stream_that_stops_short_is_incomplete_and_has_no_calls() {
    let start = || Script { text: "Half an".into(), ..Script::calls(&[("read", json!({}))]) };
    for api in APIS {
        for (script, why) in [
            (Script { is_cut: true, ..start() }, "without its end event"),
            (Script { is_at_length_limit: true, ..start() }, "limit on its length"),
            (
                Script {
                    stream_error: Some(
                        json!({ "type": "overloaded_error", "message": "Overloaded" }),
                    ),
                    ..start()
                },
                "Overloaded",
            ),
        ] {
            let server = ModelServer::start(move |_| script.clone());
            let (Response { reply, end, .. }, _) = ask(api, &server);
            assert!(matches!(&end, End::Incomplete(said) if said.contains(why)), "{api}: {end:?}");
            assert_eq!(
                (reply.text.as_str(), reply.calls.len(), server.requests().len()),
                ("Half an", 0, 1),
                "{api}"
            );
        }
    }
}

#[test]
fn an_answer_that_used_up_its_limit_is_incomplete_whatever_the_server_calls_it() {
    let server = ModelServer::start(|_| Script::text("Seven tokens"));
    let model = Remote { max_output_tokens: Some(7), ..remote("openai-responses", &server, "a") };
    assert!(matches!(
        respond(&model, &[Message::User("Why?".into())], false).0.end,
        End::Incomplete(_)
    ));
}

#[test]
fn a_busy_provider_is_retried_when_it_says_and_only_so_often() {
    for api in APIS {
        let server = ModelServer::start(|request| match request.number {
            0 => Script::error(429, "retry-after: 0\r\n", json!({ "type": "rate_limit_error" })),
            1 => Script::error(
                529,
                "retry-after: Wed, 21 Oct 2015 07:28:00 GMT\r\n",
                json!({ "type": "overloaded_error" }),
            ),
            2 => Script::error(429, "", json!({ "details": [{ "retryDelay": "0.01s" }] })),
            _ => Script::text("ok"),
        });
        assert_eq!(ask(api, &server).1, ["retry in 0", "retry in 0", "retry in 0", "ok"], "{api}");
        let server =
            ModelServer::start(|_| Script::error(503, "retry-after: 0\r\n", json!("down")));
        assert!(
            matches!(ask(api, &server).0.end, End::Failed(Failure::Busy { .. }))
                && server.requests().len() == 4
        );
    }
    let server = ModelServer::start(|request| match request.number {
        0 => Script {
            stream_error: Some(json!({ "type": "overloaded_error" })),
            ..Script::default()
        },
        _ => Script::text("ok"),
    });
    assert_eq!(ask("anthropic", &server).1, ["retry in 1", "ok"]);
}

#[test]
fn what_waiting_cannot_mend_fails_at_once_and_never_quotes_the_key() {
    let cases: [(u16, &str, Value, &str); 11] = [
        (
            429,
            "",
            json!({ "code": "insufficient_quota", "message": "No money" }),
            "quota or credit is used up (429: No money)",
        ),
        (
            429,
            "",
            json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
            "quota",
        ),
        (
            429,
            "",
            json!({ "details": [{ "violations": [{ "quotaId": "RequestsPerDayPerProject" }] }, { "retryDelay": "1s" }] }),
            "quota",
        ),
        (400, "", json!({ "message": "Your credit balance is too low" }), "quota"),
        (402, "", json!({}), "quota"),
        (429, "retry-after: 3600\r\n", json!({}), "asks to wait 3600 s"),
        (
            401,
            "",
            json!({ "message": format!("Bad key {KEY}") }),
            "key was refused (401: Bad key [REDACTED])",
        ),
        (400, "", json!({ "message": "prompt is too long: 9 > 8" }), "set its context_window"),
        (404, "", json!({ "message": "no such model" }), "unknown there"),
        (307, "location: /elsewhere\r\n", json!({}), "put its new address in base_url"),
        (400, "", json!({ "message": "odd" }), "(400: odd)"),
    ];
    for api in APIS {
        for (status, headers, error, expected) in cases.clone() {
            let server = ModelServer::start(move |_| Script::error(status, headers, error.clone()));
            let End::Failed(failure) = ask(api, &server).0.end else { panic!("a failure") };
            assert!(
                failure.to_string().contains(expected) && server.requests().len() == 1,
                "{api}: {failure}"
            );
        }
    }
}

#[test]
fn silence_times_out_and_cancelling_keeps_what_came() {
    std::thread::scope(|threads| {
        for api in APIS {
            threads.spawn(move || {
                let server = ModelServer::start(|_| Script { stalls: true, ..Script::default() });
                let provider = provider_with(api, &server.url, Duration::from_millis(300));
                let model = Remote { provider, ..remote(api, &server, "a") };
                let end = respond(&model, &[Message::User("Why?".into())], true).0.end;
                assert!(
                    matches!(end, End::Failed(Failure::Silent(_))) && server.requests().len() == 1,
                    "{api}: {end:?}"
                );
                let server =
                    ModelServer::start(|_| Script { stalls: true, ..Script::text("So STOP ") });
                let (response, _) = ask(api, &server);
                assert!(
                    matches!(response.end, End::Cancelled) && response.reply.text == "So STOP ",
                    "{api}: {response:?}"
                );
            });
        }
    });
}

#[test]
fn models_are_listed_with_their_windows_and_a_dead_server_is_named() {
    let server = ModelServer::start(|_| Script::default());
    for api in APIS {
        let offered = provider(api, &server.url, KEY).offered().unwrap();
        assert_eq!(
            (offered.len(), offered[0].name.as_str(), offered[0].context_window),
            (5, "a", Some(9000)),
            "{api}"
        );
        let refusal = provider(api, &server.url, "wrong-0123456789").offered().unwrap_err();
        assert!(matches!(refusal, Failure::Key(message) if !message.contains("wrong")));
    }
    // The server speaks no TLS, so this shows only that a handshake is tried.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    std::thread::spawn(move || mute.incoming().for_each(drop));
    let failure =
        provider("openai-chat", &format!("https://{address}"), KEY).offered().unwrap_err();
    assert!(
        failure.to_string().starts_with(&format!("cannot reach https://{address}/v1")),
        "{failure}"
    );
}
