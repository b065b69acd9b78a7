//! Overseer mode through the command line, and across a kill or a stop of the engine.

use std::io::{BufRead, BufReader};

use cairn_testkit::cued;

use super::*;

const GOAL: &str = "investigate the flaky test, fix it, and have the fix reviewed independently";
const QUICK: &str = "[oversight]\nmin_interval_seconds = 0\n";
const ASLEEP: &str = "[oversight]\nauto_wake = false\nmin_interval_seconds = 0\n";

impl Rig {
    /// Starts an overseer, and leaves it idle.
    fn overseer(&self) -> String {
        id_of(&self.ends(0, &["oversee", "@say Ready"]))
    }

    /// Has the overseer make those calls, and returns their results.
    #[track_caller]
    fn order(&self, id: &str, calls: &[String]) -> Vec<String> {
        let before = self.results(id).len();
        run(self, &["sessions", "send", id, "--detach", &(calls.concat() + "@say Done")]);
        let results =
            eventually(|| Some(self.results(id)).filter(|it| it.len() >= before + calls.len()));
        eventually(|| (self.show(id)["status"] != "running").then_some(()));
        results[before..].to_vec()
    }

    fn lane(&self, overseer: &str, name: &str) -> String {
        let links = json(self, &["sessions", "links", overseer]);
        let mut all = links["oversees"].as_array().expect("links").iter();
        text(&all.find(|it| it["link"]["lane"] == name).expect("a lane")["link"]["target"])
    }

    fn audit(&self, id: &str) -> String {
        run(self, &["sessions", "audit", id]).stdout
    }

    /// What the session was told, apart from tools' results.
    fn heard(&self, id: &str) -> Vec<String> {
        self.events(id, "message").iter().map(|it| text(&it["text"])).collect()
    }
}

fn link(op: &str, target: &str, mut more: Value) -> String {
    (more["op"], more["session_id"]) = (op.into(), target.into());
    call("agent_session_link", more)
}

fn admin(op: &str, target: &str, more: Value) -> String {
    link(op, target, more).replacen("agent_session_link", "session_admin", 1)
}

fn send(target: &str, message: &str) -> String {
    link("send", target, json!({ "message": message }))
}

fn question() -> String {
    call("ask_user", json!({ "questions": [{ "question": "Tea?" }] }))
}

fn cues() -> Vec<(String, String)> {
    let lane = |name: &str, more: Value| {
        let mut wanted = json!({ "name": name, "message": format!("Your part: {name}") });
        for (key, value) in more.as_object().into_iter().flatten() {
            wanted[key] = value.clone();
        }
        link("create_lane", "", wanted)
    };
    let read = call("read_file", json!({ "path": "money.py" }));
    let edit =
        call("apply_edits", json!({ "path": "money.py", "search": "x + 1", "replace": "x + 2" }));
    let fix = lane("fix", json!({ "role": "engineer" }));
    let also = link(
        "send",
        "fix",
        json!({ "message": "Also say what you ran", "idempotency_key": "also" }),
    );
    let retire = |name| link("retire_lane", name, json!({}));
    let merge = call("manage_worktree", json!({ "op": "apply" }));
    [
        (GOAL, lane("investigate", json!({ "role": "explore" })) + "@say Looking"),
        ("Your part: investigate", read.clone() + "@say CAUSE: round_up"),
        ("CAUSE", [fix.clone(), fix, also.clone(), also].concat() + "@say Fixing"),
        ("Your part: fix", edit + &shell("echo $$ > ~/checking; sleep 600") + "@say Edited"),
        ("Also say", "@say FIXED, and I ran the check".to_owned()),
        (
            "FIXED",
            lane("review", json!({ "role": "explore", "worktree": "fix" })) + "@say Reviewing",
        ),
        ("Your part: review", read + "@say SOUND"),
        (
            "SOUND",
            [merge, retire("investigate"), retire("fix"), retire("review")].concat()
                + "@say Merged",
        ),
    ]
    .map(|(words, script)| (words.to_owned(), script))
    .into()
}

#[test]
fn three_lanes_reach_the_goal_through_a_kill_of_the_engine() {
    let rig = Rig::scripted(shop(), QUICK, cued(cues()));
    let attach = cairn(&rig, &["--json", "--yes", "oversee", GOAL]).spawn().expect("it starts");
    let check = rig.await_pid("checking");
    let listed = json(&rig, &["sessions"]);
    let mut all = listed["sessions"].as_array().expect("sessions").iter();
    let id = id_of(all.find(|it| it["oversight"]["is_overseer"] == true).expect("an overseer"));
    eventually(|| Some(rig.show(&id)).filter(|it| it["text"] == "Fixing" && it["state"] == "idle"));
    assert_has(&run(&rig, &["sessions"]).stdout, &[&format!("{id}  idle"), "1 at work for it"]);
    rig.kill_engine();
    let lost = attach.wait_with_output().expect("it ends");
    assert_has(&String::from_utf8_lossy(&lost.stderr), &[&format!("cairn sessions resume {id}")]);
    eventually(|| (!rig.is_alive(&check)).then_some(()));

    let fix = rig.lane(&id, "fix");
    let shown = rig.show(&fix);
    assert_eq!(
        (&shown["state"], &shown["queued"]),
        (&json!("unavailable"), &json!(["Also say what you ran"]))
    );
    let asked = rig.ends(3, &["sessions", "resume", &id]);
    assert_eq!(asked["interactions"][0]["type"], "merge");
    assert_has(&rig.text_of("money.py"), &["x + 1"]);
    let review = rig.lane(&id, "review");
    assert_has(&rig.results(&review)[0], &["x + 2"]);
    assert!(!rig.heard(&review).concat().contains("FIXED"));

    assert_eq!(rig.ends(0, &["sessions", "respond", &id, "yes"])["text"], "Merged");
    assert_has(&rig.text_of("money.py"), &["x + 2"]);
    assert_eq!(rig.heard(&fix), ["Your part: fix", "Also say what you ran"]);
    assert_has(&rig.results(&fix)[0], &["money.py"]);
    let listed = json(&rig, &["sessions"]);
    let lanes =
        listed["sessions"].as_array().expect("sessions").iter().filter(|it| it["made_by"] == id);
    assert_eq!(
        lanes.map(|it| (&it["parent_id"], &it["is_retired"])).collect::<Vec<_>>(),
        [(&Value::Null, &json!(true)); 3]
    );
    assert_eq!(json(&rig, &["worktrees"])["worktrees"].as_array().map(Vec::len), Some(1));
    assert_has(&rig.audit(&id), &[&format!("retire_lane {fix}, by lane fix"), "a repeat"]);
}

fn tools_of_last_request(rig: &Rig) -> String {
    let tools = rig.server.requests().last().expect("a request").body["tools"].clone();
    tools.as_array().expect("tools").iter().map(|it| text(&it["function"]["name"]) + " ").collect()
}

#[test]
fn only_the_users_own_top_level_session_oversees_and_the_mode_ends_with_its_binding() {
    let rig = Rig::with_config(ASLEEP);
    let (id, said) = rig.agent(&[], &call("agent_explore", json!({ "message": "@say Hi" })));
    assert!(!tools_of_last_request(&rig).contains("session_"));
    rig.refuses(
        1,
        &["sessions", "oversee", &said["Done: session_id: ".len()..][..8]],
        &["is a child of", "fork"],
    );
    let is_on = |id: &str| rig.show(id)["oversight"]["is_overseer"] == true;
    let turn_on = || {
        run(&rig, &["sessions", "oversee", &id]);
        run(&rig, &["sessions", "grant", &id]);
        assert!(is_on(&id));
    };
    let has_ended = |why: &str| {
        assert!(!is_on(&id) && json(&rig, &["sessions", "scopes"])["scopes"] == json!([]));
        rig.refuses(1, &["sessions", "grant", &id], &[why, "cairn sessions oversee"]);
    };
    turn_on();
    rig.order(&id, &[link("create_lane", "", json!({ "name": "a", "role": "explore" }))]);
    assert_has(&tools_of_last_request(&rig), &["agent_session_link session_admin"]);
    rig.refuses(1, &["sessions", "oversee", &rig.lane(&id, "a")], &["made it"]);
    assert!(!is_on(&id_of(&json(&rig, &["sessions", "fork", &id]))));
    rig.kill_engine();
    assert!(is_on(&id) && json(&rig, &["sessions", "scopes"])["scopes"][0]["holder"] == id);
    run(&rig, &["serve", "--stop"]);
    has_ended("the engine was stopped");
    turn_on();
    rig.lane(&id, "a");
    let worktree = text(&json(&rig, &["worktrees", "create"])["name"]);
    run(&rig, &["worktrees", "bind", &worktree, &id]);
    has_ended("moved to another folder");
    turn_on();
    rig.ends(0, &["sessions", "handoff", &id, "@say Mine"]);
    has_ended("took over");
}

#[test]
fn a_command_that_an_overseer_runs_has_its_authority_and_no_more() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let command = format!(
        "{} call agent_session_link '{}'",
        env!("CARGO_BIN_EXE_cairn"),
        json!({ "op": "create_lane", "name": "a", "role": "explore" })
    );
    let as_user = format!("{} sessions grant {id} --all-sessions", env!("CARGO_BIN_EXE_cairn"));
    run(&rig, &["sessions", "send", &id, "--yes", &(shell(&command) + &shell(&as_user))]);
    rig.lane(&id, "a");
    assert_has(&rig.results(&id)[1], &["may not act as the user"]);
}

fn request(more: Value) -> String {
    admin("request_scope", "", more)
}

#[test]
fn a_request_is_shown_whole_outlasts_a_crash_and_can_only_be_narrowed() {
    let rig = Rig::with_config(ASLEEP);
    let [kept, hidden] =
        ["@say Kept", "@say Hidden"].map(|task| rig.agent(&["--role", "explore"], task).0);
    let wanted = json!({ "coverage": "workspace", "capabilities": ["observe", "control"], "max_tokens": 900_000, "reason": "Tidy\nCovers nothing" });
    let calls = [
        request(wanted),
        admin("inventory", "", json!({})),
        admin("inventory", "", json!({ "query": "hidden" })),
        send(&kept, "Go"),
    ];
    let asked = rig.attempt(&["oversee", "--yes", &calls.concat()]);
    assert_eq!(asked.status, Some(3));
    assert_has(
        &asked.stderr,
        &[
            "Covers the sessions in",
            "May control: send",
            "tokens 900000",
            "\"Tidy\\nCovers nothing\"",
            "narrow",
        ],
    );
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    rig.kill_engine();
    for wider in [&["--capabilities", "spawn"][..], &["--all-sessions"], &["--max-tokens", "1m"]] {
        rig.refuses(
            2,
            &[&["sessions", "respond", &id, "yes"], wider].concat(),
            &["can only be narrowed"],
        );
    }
    rig.ends(
        0,
        &["sessions", "respond", &id, "yes", "--capabilities", "observe", "--session", &kept[..6]],
    );
    let said = rig.results(&id);
    assert_has(&said[0], &[&format!("observe over session {kept}")]);
    assert!(said[1].contains(&kept) && !said.concat().contains(&hidden));
    assert_has(&said[3], &["no scope that gives control"]);
}

fn idle_lanes<const N: usize>(rig: &Rig, names: [&str; N]) -> (String, [String; N]) {
    let id = rig.overseer();
    rig.order(
        &id,
        &names.map(|name| link("create_lane", "", json!({ "name": name, "role": "explore" }))),
    );
    let lanes = names.map(|name| rig.lane(&id, name));
    (id, lanes)
}

#[test]
fn the_watch_shows_each_state_live_and_never_calls_idle_done() {
    let rig = Rig::with_config(ASLEEP);
    let (id, [a, b]) = idle_lanes(&rig, ["a", "b"]);
    run(&rig, &["sessions", "send", &b, "--detach", "@hang"]);
    rig.kill_engine();
    let mut watch = cairn(&rig, &["sessions", "--watch"]).spawn().expect("it starts");
    let mut lines =
        BufReader::new(watch.stdout.take().expect("a pipe")).lines().map_while(Result::ok);
    let mut shows = |id: &str, parts: &[&str]| {
        let is_it =
            |line: &String| line.starts_with(id) && parts.iter().all(|it| line.contains(it));
        assert!(
            lines.by_ref().inspect(|it| assert!(!it.contains("completed"))).any(|it| is_it(&it))
        );
    };
    shows(&b, &["Unavailable", "interrupted"]);
    run(&rig, &["sessions", "send", &a, "--detach", &question()]);
    shows(&a, &["Waiting for input", "lane of", "new"]);
    run(&rig, &["sessions", "respond", &a, "Green"]);
    shows(&id, &["Idle", "pending updates: 2"]);
    run(&rig, &["sessions", "send", &a, "--detach", "@hang"]);
    shows(&a, &["Running"]);
    watch.kill().and_then(|()| watch.wait()).expect("it ends");
}

#[test]
fn links_scopes_and_wake_settings_are_made_shown_and_ended() {
    let rig = Rig::with_config(ASLEEP);
    let said = |arguments: &[&str]| run(&rig, &[&["sessions"], arguments].concat()).stdout;
    let (id, (target, _)) = (rig.overseer(), rig.agent(&["--name", "Far away"], "@say Hello"));
    let parts = [&id, "@say Ready", &target, "Far away", "--yes"];
    rig.refuses(3, &["sessions", "link", &id, &target], &parts);
    assert_eq!(said(&["links", &target]), "");
    said(&["link", &id, &target, "--yes"]);
    assert_has(&said(&["links", &target]), &["overseen by", &id]);

    let set = json(&rig, &["sessions", "wake", &id, "--lane", &target, "--auto", "on"]);
    assert_eq!(set["links"][0]["auto_wake"], true);
    let limits = ["--min-interval", "1h", "--idle", "2h", "--max-turns", "2", "--max-tokens", "1k"];
    assert_has(
        &said(&[&["wake", &id, "--auto", "on", "--snooze", "1h"], &limits[..]].concat()),
        &["on, snoozed for", "interval: 3600 s", "timer: 7200 s", "0 of 2, and 0 of 1000 tokens"],
    );
    said(&["stop", &id]);
    said(&["send", &target, "@say News"]);
    assert_has(&said(&["wake", &id]), &["held since you stopped it", "pending updates: 1"]);
    said(&["wake", &id, "--now"]);
    assert!(rig.heard(&id).iter().any(|it| it.starts_with("Cairn has woken you")));
    assert_has(&said(&["unlink", &target]), &["no longer oversees"]);

    let grant =
        ["sessions", "grant", &id, "--capabilities", "observe,spawn", "--max-worktrees", "1"];
    let scope = json(&rig, &grant);
    assert!(
        scope["capabilities"] == json!(["observe", "spawn"]) && scope["limits"]["worktrees"] == 1
    );
    assert_has(&said(&["revoke", &text(&scope["scope_id"])]), &["with all under it"]);
}
