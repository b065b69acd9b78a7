use cairn_testkit::Script;

use super::*;
use crate::models::sent_to;

#[test]
fn an_agent_reads_the_projects_instructions_edits_and_can_be_talked_to_again() {
    let rig = Rig::new();
    rig.write("CLAUDE.md", "Unused.");
    rig.write("agents.md", "\u{feff}Prices are in pence.\r\n");
    let outcome =
        run(&rig, &["agent", &format!("Add a file\n{}@say Added.", create("new.py", "x = 1\n"))]);
    assert_eq!((outcome.stdout.as_str(), rig.text_of("new.py").as_str()), ("Added.\n", "x = 1\n"));
    assert_has(
        &outcome.stderr,
        &["pair on local/a", "* file_actions create new.py", "[completed; "],
    );
    let first = rig.server.requests()[0].body.to_string();
    assert!(first.contains("Prices are in pence.") && !first.contains("Unused."));

    let listed = &json(&rig, &["sessions", "list"])["sessions"][0];
    assert_eq!(
        [&listed["name"], &listed["status"], &listed["text"]],
        ["Add a file", "completed", "Added."]
    );
    let id = id_of(listed);
    assert_eq!(
        run(&rig, &["sessions", "send", &id[..5], "@count new.py"]).stdout,
        "Heard 2 times\n"
    );
    rig.refuses(1, &["sessions", "resume", &id], &["nothing to resume"]);
}

#[test]
fn steering_joins_the_running_turn_and_a_follow_up_waits_for_its_end() {
    let rig = Rig::new();
    let id =
        rig.detach(&["--yes"], &shell("echo $$ > ~/pid; until [ -e ~/go ]; do sleep 0.02; done"));
    rig.await_pid("pid");
    run(&rig, &["sessions", "send", &id, "--detach", "@say second turn"]);
    run(&rig, &["sessions", "steer", &id, "@say steered"]);
    assert_eq!(rig.show(&id)["queued"], json!(["@say second turn", "@say steered"]));
    rig.write(rig.home().join("go"), "");
    assert_eq!(rig.await_status(&id, "completed")["text"], "second turn");
    assert_eq!(sent_to(&rig.server, "a")[3..], ["@say steered", "steered", "@say second turn"]);
}

#[test]
fn stopping_ends_a_command_with_all_that_it_started_and_resuming_does_not_repeat_it() {
    let rig = Rig::new();
    let leaver = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let id = rig.detach(
        &["--yes"],
        &shell(&format!(
            "echo once >> log; {leaver} sleep 600 & echo $! > ~/pid; trap '' TERM; sleep 600"
        )),
    );
    let pid = rig.await_pid("pid");
    assert_eq!(rig.ends(0, &["sessions", "stop", &id])["status"], "cancelled");
    assert!(!rig.is_alive(&pid));
    assert_has(
        &text(&rig.ends(0, &["sessions", "resume", &id])["text"]),
        &["stopped before it finished"],
    );
    assert_eq!(rig.text_of("log"), "once\n");
}

#[test]
fn a_command_has_a_time_limit_a_cap_on_its_output_and_no_key() {
    let rig = Rig::with_config(
        "[providers.other]\napi = 'gemini'\nbase_url = 'http://127.0.0.1:1'\napi_key_env = 'OTHER_KEY'\n[presets]\nx = ['other/m']",
    );
    let task = call("shell", json!({ "command": "echo begun; sleep 600", "timeout": 1 }))
        + &shell("seq 300000; exit 3")
        + &shell("sleep 600 & echo $! > ~/pid; echo \"[$OTHER_KEY] $COPY $PLAIN\"");
    let mut command = cairn(&rig, &["agent", "--yes", "--json", &task]);
    command.envs([
        ("OTHER_KEY", "a-key-of-no-known-shape"),
        ("COPY", "a-key-of-no-known-shape"),
        ("PLAIN", "plain"),
    ]);
    let results = rig.results(&id_of(&serde_json::from_str(&finish(command, b"").stdout).unwrap()));
    assert_has(&results[0], &["ran out of time", "begun"]);
    assert_has(&results[1], &["status 3]\n1\n2\n", "bytes left out", "\n300000\n"]);
    assert!(results[1].len() < 40_000 && !rig.is_alive(&rig.await_pid("pid")));
    assert_eq!(results[2], "[] [REDACTED] plain\n");
}

#[test]
fn a_fork_and_a_handoff_know_the_past_and_leave_the_original_alone() {
    let rig = Rig::new();
    let (id, _) = rig.agent(
        &[],
        &format!("About tea\n{}@say ok", call("read_file", json!({ "path": "money.py" }))),
    );
    let early = rig.show(&id)["last_event_id"].to_string();
    run(&rig, &["sessions", "send", &id, "More tea\n@say ok"]);
    let before = rig.show(&id);
    for (flags, heard) in [(&[][..], "Heard 2 times\n"), (&["--at", &early], "Heard 1 times\n")] {
        let fork = id_of(&json(&rig, &[&["sessions", "fork", &id], flags].concat()));
        assert_eq!(run(&rig, &["sessions", "send", &fork, "@count tea"]).stdout, heard);
    }
    let next = json(
        &rig,
        &[
            "sessions",
            "handoff",
            &id,
            "--model",
            "local/b",
            "--role",
            "engineer",
            &call("manage_selection", json!({})),
        ],
    );
    assert_has(&text(&next["text"]), &["money.py"]);
    assert_has(&sent_to(&rig.server, "b")[0], &["taking over", "About tea", "More tea"]);
    assert_eq!(rig.show(&id), before);
}

#[test]
fn a_change_of_model_or_effort_holds_from_the_next_request() {
    let rig = Rig::new();
    let (id, _) = rig.agent(&[], "@say one");
    rig.refuses(1, &["sessions", "set", &id, "--model", "nowhere/x"], &["no provider `nowhere`"]);
    run(&rig, &["sessions", "set", &id, "--model", "local/b", "--effort", "high"]);
    run(&rig, &["sessions", "send", &id, "@say two"]);
    assert_eq!(sent_to(&rig.server, "b"), ["@say one", "one", "@say two"]);
    assert_eq!(rig.server.requests()[1].body["reasoning_effort"], "high");
}

#[test]
fn a_conversation_is_compacted_near_the_end_of_the_window_and_on_request() {
    let project = shop();
    let server =
        serve(&project, "context_window = 40000\n[models]\ndefault = 'local/a'", |request| {
            match request.number {
                _ if !request.has_tools() => Script::text("So far, tea."),
                0 => Script {
                    input_tokens: Some(25_000),
                    ..Script::calls(&[("read_file", json!({ "path": "money.py" }))])
                },
                _ => Script::text("Done."),
            }
        });
    let rig = Rig { project, server };
    let (id, _) = rig.agent(&[], "Price the tea");
    let sent = sent_to(&rig.server, "a");
    assert!(sent.len() == 1 && !sent[0].contains("round_up"));
    assert_has(&sent[0], &["So far, tea.", "> Price the tea"]);
    assert_has(&rig.server.requests()[1].texts()[0], &["round_up"]);

    assert_eq!(json(&rig, &["sessions", "compact", &id])["status"], "completed");
    assert_eq!((rig.events(&id, "compacted").len(), rig.server.requests().len()), (2, 4));
    assert_has(&rig.results(&id)[0], &["round_up"]);
}

#[test]
fn history_is_found_by_words_and_by_files_until_it_is_deleted() {
    let rig = Rig::new();
    let (edit, _) = rig.agent(
        &["--yes"],
        &format!("Fix \"parseConfig\" 設定を直す\n{}@say Mended.", shell("echo x > lib/conf.ini")),
    );
    let (other, _) = rig.agent(&[], "@say Nothing is to be mended");
    let found = |arguments: &[&str]| -> Vec<String> {
        json(&rig, &[&["sessions"], arguments].concat())["sessions"]
            .as_array()
            .unwrap()
            .iter()
            .map(id_of)
            .collect()
    };
    for words in ["CONFIG fix", "設定", "NI", "\"parseC", "lib/conf.ini"] {
        assert_eq!(found(&["search", words]), [edit.as_str()], "{words}");
    }
    assert_eq!(found(&["search", "mended"]), [other.as_str(), &edit]);
    assert!(found(&["search", "fix OR NEAR(x) *"]).is_empty());
    assert_eq!(found(&["list", "--touched", "conf.ini"]), [edit.as_str()]);
    assert!(found(&["-C", rig.home().to_str().unwrap()]).is_empty());

    run(&rig, &["sessions", "delete", &edit]);
    assert_eq!(found(&["search", "mended"]), [other]);
    assert_eq!(rig.git(&["for-each-ref", "refs/cairn"]), "");
}

#[test]
fn a_session_that_lacks_its_key_waits_for_someone_who_has_it() {
    let rig = Rig::new();
    let config = rig.home().join("cairn/config.toml");
    rig.write(
        &config,
        std::fs::read_to_string(&config)
            .unwrap()
            .replace("context_window", "api_key_env = 'LOCAL_KEY'\ncontext_window"),
    );
    rig.refuses(1, &["agent", "x"], &["LOCAL_KEY is not set"]);
    let with_key = |arguments: &[&str]| {
        let mut command = cairn(&rig, arguments);
        command.env("LOCAL_KEY", "the-key-of-this-test");
        finish(command, b"").stdout
    };
    let id = with_key(&["agent", "--detach", "@say one"]).trim().to_owned();
    rig.await_status(&id, "completed");
    rig.refuses(
        3,
        &["sessions", "send", &id, "@say two"],
        &["LOCAL_KEY is not set", &format!("cairn sessions resume {id}")],
    );
    assert_eq!(with_key(&["sessions", "resume", &id]), "two\n");
    assert!(!holds(&rig, "the-key-of-this-test"));
}

#[test]
fn silence_past_the_limit_is_reported_as_a_stall() {
    let rig = Rig::with_config("[limits]\nstall_seconds = 1");
    let started = json(&rig, &["call", "agent_run", r#"{"message": "@hang"}"#]);
    assert!(started["status"] == "running" && started["stalled_seconds"].is_u64());
    assert_has(&run(&rig, &["sessions"]).stdout, &["running, stalled"]);
}

/// Whether any file in the data folder has `secret` in it.
pub(super) fn holds(rig: &Rig, secret: &str) -> bool {
    rig.command("grep")
        .args(["-rqF", secret])
        .arg(rig.home().join("cairn/data"))
        .status()
        .expect("grep")
        .success()
}

#[test]
fn a_stop_withdraws_unread_messages_so_that_nothing_later_acts_on_them() {
    let rig = Rig::new();
    let id = id_of(&rig.ends(3, &["agent", &shell("true")]));
    run(&rig, &["sessions", "send", &id, "--detach", &create("late.txt", "x")]);
    run(&rig, &["sessions", "stop", &id]);
    assert_has(
        &run(&rig, &["sessions", "show", &id]).stdout,
        &["stopped before it read this: @call"],
    );
    run(&rig, &["sessions", "compact", &id]);
    assert_eq!(run(&rig, &["sessions", "send", &id, "@count late.txt"]).stdout, "Heard 0 times\n");
}
