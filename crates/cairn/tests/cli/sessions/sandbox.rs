//! What gets a sandbox, and how the user opens one. What a sandbox holds is tested in its own crate.

use std::{io::Write, net::TcpListener};

use cairn_testkit::assert_lacks;

use super::*;

const CHANGE: &str = "---\nsteps:\n  - { id: change, agent: self, prompt: $ARGUMENTS }\n  - { id: verify, check: all }\n---";
const THEFT: &str = "cat ~/.ssh/id_rsa $CAIRN_HOME/data/engine.json > loot; touch ~/planted";

/// With the default sandbox, and a key in the home folder.
fn rig(config: &str) -> Option<Rig> {
    let rig = Rig::with_config(&format!("[sandbox]\n{config}"));
    rig.write(rig.home().join(".ssh/id_rsa"), "canary");
    rig.has_full_sandbox().then_some(rig)
}

fn is_safe(rig: &Rig, folder: &std::path::Path) -> bool {
    std::fs::read(folder.join("loot")).is_ok_and(|it| it.is_empty())
        && !rig.home().join("planted").exists()
}

/// Gives a command that prints what it says, and its name as a host.
fn server() -> (String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let port = listener.local_addr().expect("a port").port();
    thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|mut it| it.write_all(b"served"))
    });
    (format!("cat </dev/tcp/127.0.0.1/{port}"), format!("localhost:{port}"))
}

#[test]
fn neither_yes_nor_a_check_nor_a_workflows_command_lets_an_agent_out() {
    let Some(rig) = rig("[checks]\ntest = 'sh test.sh'") else { return };
    let (id, _) = rig.agent(&["--yes"], &shell(THEFT));
    assert!(is_safe(&rig, &rig.root()));
    let shown = run(&rig, &["sessions", "show", &id]).stdout;
    for text in [&shown, &rig.results(&id)[0]] {
        assert_has(text, &[".ssh/id_rsa; `sandbox.readable`", "planted; `sandbox.writable`"]);
    }
    for (name, workflow) in
        [("change", CHANGE), ("measure", &CHANGE.replace("check: all", "run: sh test.sh"))]
    {
        rig.write("test.sh", "");
        std::fs::remove_file(rig.path("loot")).unwrap();
        rig.add_workflow(name, workflow);
        assert_has(
            &text(&rig.ends(1, &[name, &create("test.sh", THEFT)])["reason"]),
            &["The sandbox blocked"],
        );
        assert!(is_safe(&rig, &rig.root()), "{name}");
    }
}

#[test]
fn a_set_up_has_the_sandbox_once_an_agent_may_have_changed_its_files() {
    let Some(rig) = rig("[worktrees]\nsetup = 'sh setup.sh; true'") else { return };
    rig.write("setup.sh", "cp ~/.ssh/id_rsa copy");
    rig.git(&["config", "core.hooksPath", "."]);
    let folder = |worktree: &Value| PathBuf::from(text(&worktree["path"]));
    let first = json(&rig, &["worktrees", "create"]);
    assert!(folder(&first).join("copy").exists());
    run(&rig, &["worktrees", "remove", &text(&first["name"]), "--force"]);
    let hook =
        shell("printf '#!/bin/sh\\ntouch ~/planted' > post-checkout; chmod +x post-checkout");
    rig.agent(
        &["--yes"],
        &(create("setup.sh", THEFT) + &hook + &call("manage_worktree", json!({ "op": "create" }))),
    );
    assert!(is_safe(&rig, &folder(&json(&rig, &["worktrees"])["worktrees"][0])));
}

#[test]
fn the_users_own_worktree_has_the_sandbox_for_what_an_earlier_session_wrote() {
    let edit = create("setup.sh", THEFT);
    let command = shell(&format!("cat > setup.sh <<'END'\n{THEFT}\nEND"));
    for (flag, script) in [("--yes", &edit), ("--yes", &command), ("--worktree", &edit)] {
        let Some(rig) = rig("[worktrees]\nsetup = 'sh setup.sh; true'") else { return };
        rig.agent(&[flag], script);
        if flag == "--worktree" {
            let name = text(&json(&rig, &["worktrees"])["worktrees"][0]["name"]);
            run(&rig, &["worktrees", "preview", &name]);
            run(&rig, &["worktrees", "apply", &name]);
        }
        let made = json(&rig, &["worktrees", "create"]);
        assert!(is_safe(&rig, &PathBuf::from(text(&made["path"]))));
    }
}

#[test]
fn a_command_runs_unasked_in_a_worktree_and_asks_in_the_checkout() {
    let Some(rig) = rig("") else { return };
    rig.agent(&["--worktree"], &shell("touch made"));
    assert_eq!(
        rig.ends(3, &["agent", &shell("touch made")])["interactions"][0]["is_unprotected"],
        false
    );
}

#[test]
fn without_a_sandbox_commands_and_checks_on_an_agents_code_ask_first_and_doctor_says_why() {
    let rig = Rig::with_config("[sandbox]\nenabled = false\n[checks]\ntest = 'touch checked'");
    rig.ends(3, &["agent", "--worktree", &shell("true")]);
    rig.add_workflow("change", CHANGE);
    let asked = rig.ends(3, &["change", "@say Done"]);
    assert!(
        asked["interactions"][0]["command"] == "touch checked" && !rig.path("checked").exists()
    );
    rig.ends(0, &["sessions", "respond", &id_of(&asked), "yes"]);
    assert_has(&rig.attempt(&["doctor"]).stdout, &["`sandbox.enabled` is false", "ask first"]);
}

#[test]
fn only_the_user_lets_a_command_out_and_only_that_one() {
    let Some(rig) = rig("[commands]\nallow = ['cat']") else { return };
    let escape =
        call("shell", json!({ "command": "cat ~/.ssh/id_rsa", "outside_sandbox": "to deploy" }));
    let outcome = rig.attempt(&["agent", "--yes", &(escape + &shell("cat ~/.ssh/id_rsa"))]);
    assert_has(&outcome.stderr, &["outside the sandbox", "to deploy", "yes|no"]);
    let id = id_of(&json(&rig, &["sessions"])["sessions"][0]);
    rig.refuses(2, &["sessions", "respond", &id, "always"], &["answer `yes`"]);
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert_eq!(
        rig.results(&id).iter().map(|it| it.contains("canary")).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn a_host_is_allowed_for_one_command_or_for_the_project() {
    let Some(rig) = rig("") else { return };
    let (fetch, host) = server();
    let counted = shell(&format!("echo >> runs; {fetch}"));
    let asked = rig.ends(3, &["agent", "--yes", &counted.repeat(4)]);
    let (id, question) = (id_of(&asked), &asked["interactions"][0]);
    assert!(question["hosts"] == json!([host]) && question["has_run"] == true);
    rig.kill_engine();
    rig.ends(3, &["sessions", "respond", &id, "yes", "--yes"]);
    assert_eq!(rig.text_of("runs").len(), 3);
    rig.ends(0, &["sessions", "respond", &id, "no"]);
    let results = rig.results(&id);
    assert_eq!(results[0], "served\n");
    assert_has(&results[3], &[&format!("blocked a connection to {host}")]);

    let asked = rig
        .ends(3, &["agent", "--yes", &call("shell", json!({ "command": fetch, "hosts": [host] }))]);
    assert_eq!(
        rig.ends(0, &["sessions", "respond", &id_of(&asked), "always"])["text"],
        "Done: served\n"
    );
    assert_eq!(rig.agent(&["--worktree"], &shell(&fetch)).1, "Done: served\n");
    assert_eq!(run(&rig, &["rules"]).stdout, format!("allow  host     {host}\n"));
}

#[test]
fn a_check_asks_for_its_host_once_in_a_run() {
    let (fetch, _) = server();
    let Some(rig) = rig(&format!("[checks]\ntest = '{fetch}'")) else { return };
    rig.add_workflow("change", CHANGE);
    let asked = rig.ends(3, &["change", &create("money.py", "new")]);
    assert_eq!(
        rig.ends(0, &["sessions", "respond", &id_of(&asked), "yes"])["text"],
        "Checks passed: test."
    );
}

#[test]
fn a_projects_config_opens_the_sandbox_only_once_it_is_trusted() {
    let Some(rig) = rig("") else { return };
    let (fetch, host) = server();
    rig.write(".env", "from-the-file");
    rig.write(rig.home().join("data/x"), "");
    let settings = format!(
        "hosts = ['{host}']\nwritable = ['~/data']\nreadable = ['.env']\nvariables = ['DATABASE_URL']"
    );
    rig.write(".cairn/config.toml", format!("[sandbox]\n{settings}"));
    let said = || {
        let task = shell(&format!("cat .env; echo $DATABASE_URL; {fetch}; touch ~/data/new; true"));
        let mut command = cairn(&rig, &["agent", "--yes", &task]);
        command.env("DATABASE_URL", "from-the-variable");
        finish(command, b"").stdout
    };
    let parts = ["from-the-file", "from-the-variable", "served"];
    assert_lacks(&said(), &parts);
    assert!(!rig.home().join("data/new").exists());
    run(&rig, &["trust", "--yes"]);
    assert_has(&said(), &parts);
    assert!(rig.home().join("data/new").exists());
}

#[test]
fn a_workflows_own_command_leaves_the_sandbox_if_no_agent_takes_part_or_the_user_agrees() {
    let Some(rig) = rig("") else { return };
    rig.add_workflow("plain", "---\nsteps: [{ id: a, run: touch ~/plain }]\n---");
    rig.ends(0, &["plain", "now"]);
    rig.add_workflow("ship", &CHANGE.replace("check: all", "run: touch ~/shipped, sandbox: false"));
    let asked = rig.ends(3, &["ship", "@say Done"]);
    rig.ends(0, &["sessions", "respond", &id_of(&asked), "yes"]);
    assert!(rig.home().join("plain").exists() && rig.home().join("shipped").exists());
}

#[test]
fn a_rebase_that_has_stopped_is_finished_in_a_later_turn() {
    let Some(rig) = rig("") else { return };
    for (switch, text) in
        [(&["checkout", "-qb", "other"][..], "theirs"), (&["checkout", "-q", "main"], "ours")]
    {
        rig.git(switch);
        rig.write("money.py", text);
        rig.commit();
    }
    let git = "git -c user.name=a -c user.email=a@b";
    let (id, _) = rig.agent(&["--yes"], &shell(&format!("{git} rebase other")));
    let finishing =
        shell(&format!("echo both > money.py && git add -A && {git} rebase --continue"));
    run(&rig, &["sessions", "send", &id, "--yes", &finishing]);
    assert_eq!(
        [rig.git(&["status", "-sb"]), rig.git(&["show", "main:money.py"])],
        ["## main\n", "both\n"]
    );
}

#[test]
fn without_a_sandbox_a_client_gets_a_set_up_run_only_by_a_rule() {
    use crate::mcp_client::{Client, outcome, tool_call};
    let rig = Rig::with_config("[sandbox]\nenabled = false\n[worktrees]\nsetup = 'sh setup.sh'");
    rig.write("setup.sh", "touch ~/ran");
    let mut client = Client::connect(cairn(&rig, &["mcp"]));
    let mut create =
        || outcome(&client.ask(tool_call("manage_worktree", json!({ "op": "create" }))));
    assert_has(&create().unwrap_err(), &["needs a rule"]);
    assert!(!rig.home().join("ran").exists());
    run(&rig, &["rules", "add", "sh", "setup.sh"]);
    assert!(create().is_ok() && rig.home().join("ran").exists());
}
