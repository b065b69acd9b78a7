use cairn_host::operations::sessions::{
    forking::{ForkSession, HandOff},
    managing::{DeleteSession, SetSession},
};
use cairn_models::Effort;
use cairn_sessions::SessionId;
use cairn_testhost::Frontend;

use crate::*;

#[test]
fn steering_joins_the_running_turn_and_a_follow_up_waits_for_its_end() {
    let rig = Rig::new();
    let id = rig.yes().detach(&shell(GATE));
    rig.at_gate(|| {
        rig.run(message(&id, "@say second turn"));
        rig.run(steering(&id, "@say steered"));
        assert_eq!(rig.report(&id).queued, ["@say second turn", "@say steered"]);
    });
    assert_eq!(rig.await_halt(&id).completed().text, "second turn");
    assert_eq!(rig.server.sent_to("a")[3..], ["@say steered", "steered", "@say second turn"]);
}

#[test]
fn stopping_ends_a_command_with_all_that_it_started_and_resuming_does_not_repeat_it() {
    let rig = Rig::new();
    let leaver = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let id = rig.yes().detach(&shell(&format!(
        "echo once >> log; {leaver} sleep 600 & echo $! > ~/pid; trap '' TERM; {GATE}; sleep 600"
    )));
    let pid = rig.at_gate(|| rig.text_of(rig.home().join("pid")));
    assert_eq!(rig.stop(&id).status, Status::Cancelled);
    assert!(!rig.is_alive(pid.trim()));
    assert_has(&rig.user().resume(&id).completed().text, &["stopped before it finished"]);
    assert_eq!(rig.text_of("log"), "once\n");
}

#[test]
fn a_command_has_a_time_limit_a_cap_on_its_output_and_no_key() {
    let rig = Rig::new();
    rig.configure(&format!(
        "[providers.other]\napi = 'gemini'\nbase_url = '{}'\napi_key_env = 'OTHER_KEY'\n[presets]\nx = ['other/m']",
        rig.server.url
    ));
    let script = call("shell", json!({ "command": "echo begun; sleep 600", "timeout": 1 }))
        + &shell("seq 300000; exit 3")
        + &shell("sleep 600 & echo $! > ~/pid; echo \"[$OTHER_KEY] $COPY $PLAIN\"");
    let user = rig
        .yes()
        .with_variable("OTHER_KEY", "a-key-of-no-known-shape")
        .with_variable("COPY", "a-key-of-no-known-shape")
        .with_variable("PLAIN", "plain");
    let results = rig.results(&user.agent(&script).session_id);
    assert_has(&results[0], &["ran out of time", "begun"]);
    assert_has(&results[1], &["status 3]\n1\n2\n", "bytes left out", "\n300000\n"]);
    assert!(results[1].len() < 40_000 && !rig.is_alive(rig.text_of(rig.home().join("pid")).trim()));
    assert_eq!(results[2], "[] [REDACTED] plain\n");
}

#[test]
fn a_fork_and_a_handoff_know_the_past_and_leave_the_original_alone() {
    let rig = Rig::new();
    let read = call("read_file", json!({ "path": "money.py" }));
    let id = rig.agent(&format!("About tea\n{read}@say ok"));
    let early = rig.report(&id).last_event_id;
    rig.send(&id, "More tea\n@say ok");
    let state = || json!([rig.report(&id), rig.log(&id)]);
    let before = state();
    for (at, heard) in [(None, "Heard 2 times"), (Some(early), "Heard 1 times")] {
        let fork = rig.run(ForkSession { id: id.to_string(), at, in_worktree: false });
        assert_eq!(rig.send(&fork.session_id, "@count tea"), heard);
    }
    let next = rig.user().complete(HandOff {
        id: id.to_string(),
        message: Some(call("manage_selection", json!({}))),
        role: Some(Role::Engineer),
        model: Some("local/b".into()),
    });
    assert_has(&next.text, &["money.py"]);
    assert_has(&rig.server.sent_to("b")[0], &["taking over", "About tea", "More tea"]);
    assert_eq!(state(), before);
}

#[test]
fn a_change_of_model_or_effort_holds_from_the_next_request() {
    let rig = Rig::new();
    let id = rig.agent("@say one");
    let set = |model: &str, effort| SetSession {
        id: id.to_string(),
        model: Some(model.into()),
        effort,
        ..SetSession::default()
    };
    rig.try_run(set("nowhere/x", None)).refused(&["no provider `nowhere`"]);
    rig.run(set("local/b", Some(Effort::High)));
    rig.send(&id, "@say two");
    assert_eq!(rig.server.sent_to("b"), ["@say one", "one", "@say two"]);
    assert_eq!(rig.server.requests()[1].body["reasoning_effort"], "high");
}

#[test]
fn a_conversation_is_compacted_near_the_end_of_the_window_and_on_request() {
    let rig = Rig::scripted("", |request| match request.number {
        _ if !request.has_tools() => Script::text("So far, tea."),
        0 => Script {
            input_tokens: Some(25_000),
            ..Script::calls(&[("read_file", json!({ "path": "money.py" }))])
        },
        _ => Script::text("Done."),
    });
    edit_config(&rig, "context_window = 100000", "context_window = 40000");
    let id = rig.agent("Price the tea");
    let sent = rig.server.sent_to("a");
    assert!(sent.len() == 1 && !sent[0].contains("round_up"));
    assert_has(&sent[0], &["So far, tea.", "> Price the tea"]);
    assert_has(&rig.server.requests()[1].texts()[0], &["round_up"]);

    rig.user().tell(&id, SessionInput::Compact).completed();
    assert_eq!((rig.events(&id, "compacted").len(), rig.server.count()), (2, 4));
    assert_has(&rig.results(&id)[0], &["round_up"]);
}

#[test]
fn history_is_found_by_words_and_by_files_until_it_is_deleted() {
    let rig = Rig::new();
    let command = shell("echo x > lib/conf.ini");
    let edit =
        rig.approved_agent(&format!("Fix \"parseConfig\" 設定を直す\n{command}@say Mended."));
    let other = rig.agent("@say Nothing is to be mended");
    let found = |user: Frontend, request: FindSessions| -> Vec<String> {
        user.run(request).sessions.into_iter().map(|it| it.session.session_id.into()).collect()
    };
    let search =
        |words: &str| found(rig.user(), FindSessions { query: Some(words.into()), ..listing() });
    for words in ["CONFIG fix", "設定", "NI", "\"parseC", "lib/conf.ini"] {
        assert_eq!(search(words), [edit.as_str()], "{words}");
    }
    assert_eq!(search("mended"), [other.as_str(), &edit]);
    assert!(search("fix OR NEAR(x) *").is_empty());
    let by_file = FindSessions { touched_file: Some("conf.ini".into()), ..listing() };
    assert_eq!(found(rig.user(), by_file), [edit.as_str()]);
    assert!(found(rig.user().in_folder(rig.home()), listing()).is_empty());

    rig.run(DeleteSession { id: edit.into() });
    assert_eq!(search("mended"), [other.as_str()]);
    assert_eq!(rig.git(&["for-each-ref", "refs/cairn"]), "");
}

#[test]
fn a_session_that_lacks_its_key_waits_for_someone_who_has_it() {
    let rig = Rig::new();
    edit_config(&rig, "context_window", "api_key_env = 'LOCAL_KEY'\ncontext_window");
    rig.try_run(task("x")).refused(&["LOCAL_KEY is not set"]);
    let with_key = rig.user().with_variable("LOCAL_KEY", "the-key-of-this-test");
    let id = with_key.agent("@say one").session_id;
    rig.user()
        .send(&id, "@say two")
        .paused(&["LOCAL_KEY is not set", &format!("cairn sessions resume {id}")]);
    assert_eq!(with_key.resume(&id).completed().text, "two");
    assert!(!rig.has_stored("the-key-of-this-test"));
}

#[test]
fn a_stop_withdraws_unread_messages_so_that_nothing_later_acts_on_them() {
    let rig = Rig::new();
    let id = rig.waiting_agent(&shell("true"));
    rig.run(message(&id, &create("late.txt", "x")));
    rig.stop(&id);
    assert_has(&rig.transcript(&id), &["stopped before it read this: @call"]);
    rig.user().tell(&id, SessionInput::Compact);
    assert_eq!(rig.events(&id, "compacted").len(), 1);
    assert_eq!(rig.send(&id, "@count late.txt"), "Heard 0 times");
}

#[test]
fn the_oracle_sees_what_a_session_has_read_and_counts_against_it() {
    let rig = Rig::with_config("oracle = ['local/b']");
    let script = call("read_file", json!({ "path": "money.py" }))
        + &call("ask_oracle", json!({ "message": "Right?" }));
    let report = rig.user().agent(&script);
    assert_has(&rig.server.sent_to("b")[0], &["def round_up"]);
    let used: usize = rig
        .server
        .requests()
        .iter()
        .map(|it| it.headers["content-length"].parse::<usize>().unwrap() / 4 + 7)
        .sum();
    assert_eq!(report.tokens, used);
}

#[test]
fn snapshots_expire_unless_they_are_released_ones_or_may_still_be_needed() {
    let rig = Rig::new();
    let write = |name: &str| shell(&format!("echo x > {name}.txt"));
    let [old, recent, resumable, released] =
        ["old", "recent", "resumable", "released"].map(|name| rig.approved_agent(&write(name)));
    let (unmerged, ..) = rig.work_apart(&write("apart"));
    let as_released = format!(
        "cd .git/cairn/refs/cairn && mkdir sessions && mv expiring/{released} sessions
        touch -t 202001010000 */* ../../reviewed"
    );
    assert!(rig.command("sh").args(["-ec", &as_released]).status().unwrap().success());
    let set = |field: &str, value: &str, which: String| {
        rig.execute(format!(
            "UPDATE sessions SET details = json_set(details, '$.{field}', {value}) WHERE {which};"
        ));
    };
    set("updated_at", "1", format!("id != '{recent}'"));
    set("workflow", "json('{\"state\": \"set_aside\"}')", format!("id = '{resumable}'"));

    rig.approved_agent(&write("today"));
    let is_kept = |id: &SessionId| {
        let group = |name: &str| rig.path(format!(".git/cairn/refs/cairn/{name}/{id}"));
        group("expiring").exists() || group("sessions").exists()
    };
    assert_eq!(
        [&old, &recent, &resumable, &released, &unmerged].map(is_kept),
        [false, true, true, true, true]
    );
    assert!(!rig.git(&["for-each-ref", "refs/cairn"]).contains(old.as_str()));
    assert!(rig.transcript(&old).contains("old.txt"));
}
