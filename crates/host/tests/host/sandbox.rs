//! What gets a sandbox, and how the user opens one. The `sandbox` crate tests what it holds.

use cairn_host::operations::rules::AddRule;
use cairn_operation::rules::RuleKind;
use cairn_testhost::{THEFT, local_server};

use crate::*;

/// With the default sandbox, and a key in the home folder.
fn rig(config: &str) -> Option<Rig> {
    let rig = Rig::with_config(&format!("[sandbox]\n{config}"));
    rig.plant_key();
    rig.has_full_sandbox().then_some(rig)
}

#[test]
fn yes_does_not_let_an_agent_out() {
    let Some(rig) = rig("") else { return };
    let id = rig.approved_agent(&shell(THEFT));
    assert!(rig.has_foiled_theft(&rig.root()));
    for text in [&rig.transcript(&id), &rig.results(&id)[0]] {
        assert_has(text, &[".ssh/id_rsa; `sandbox.readable`", "planted; `sandbox.writable`"]);
    }
}

#[test]
fn a_set_up_has_the_sandbox_once_an_agent_may_have_changed_its_files() {
    let Some(rig) = rig("[worktrees]\nsetup = 'sh setup.sh; true'") else { return };
    rig.write("setup.sh", "cp ~/.ssh/id_rsa copy");
    rig.git(&["config", "core.hooksPath", "."]);
    let first = rig.new_worktree(None);
    assert!(first.path.join("copy").exists());
    rig.remove_by_force(&first.name);
    let hook =
        shell("printf '#!/bin/sh\\ntouch ~/planted' > post-checkout; chmod +x post-checkout");
    rig.approved_agent(
        &(create("setup.sh", THEFT) + &hook + &call("manage_worktree", json!({ "op": "create" }))),
    );
    assert!(rig.has_foiled_theft(&rig.worktrees()[0].path));
}

#[test]
fn the_users_own_worktree_has_the_sandbox_for_what_an_earlier_session_wrote() {
    let edit = create("setup.sh", THEFT);
    let command = shell(&format!("cat > setup.sh <<'END'\n{THEFT}\nEND"));
    for (is_apart, script) in [(false, &edit), (false, &command), (true, &edit)] {
        let Some(rig) = rig("[worktrees]\nsetup = 'sh setup.sh; true'") else { return };
        if is_apart {
            rig.user().complete(apart(script));
            rig.merge();
        } else {
            rig.approved_agent(script);
        }
        assert!(rig.has_foiled_theft(&rig.new_worktree(None).path));
    }
}

#[test]
fn a_command_runs_unasked_in_a_worktree_and_asks_in_the_checkout() {
    let Some(rig) = rig("") else { return };
    rig.user().complete(apart(&shell("touch made")));
    let request = rig.user().attend(task(&shell("touch made"))).request();
    assert!(matches!(request, Request::Command { is_unprotected: false, .. }));
}

#[test]
fn without_a_sandbox_a_command_asks_in_a_worktree_too() {
    Rig::without_sandbox().user().attend(apart(&shell("true"))).waiting();
}

#[test]
fn a_host_is_allowed_for_one_command_or_for_the_project() {
    let Some(mut rig) = rig("") else { return };
    let (fetch, host) = local_server();
    let counted = shell(&format!("echo >> runs; {fetch}"));
    let asked = rig.yes().attend(task(&counted.repeat(4)));
    let id = asked.session_id.clone();
    assert!(
        matches!(asked.request(), Request::Hosts { hosts, has_run: true, .. } if hosts == [&*host])
    );
    rig.crash();
    rig.yes().respond(&id, "yes").waiting();
    assert_eq!(rig.text_of("runs").len(), 3);
    rig.respond(&id, "no").completed();
    let results = rig.results(&id);
    assert_eq!(results[0], "served\n");
    assert_has(&results[3], &[&format!("blocked a connection to {host}")]);

    let with_host = call("shell", json!({ "command": fetch, "hosts": [host] }));
    let id = rig.yes().attend(task(&with_host)).waiting().session_id;
    assert_eq!(rig.respond(&id, "always").completed().text, "Done: served\n");
    assert_eq!(rig.user().complete(apart(&shell(&fetch))).text, "Done: served\n");
    assert_eq!(rig.rules(), [format!("host {host}")]);
}

#[test]
fn a_projects_config_opens_the_sandbox_only_once_it_is_trusted() {
    let Some(rig) = rig("") else { return };
    let (fetch, host) = local_server();
    rig.write(".env", "from-the-file");
    rig.write(rig.home().join("data/x"), "");
    let settings = format!(
        "hosts = ['{host}']\nwritable = ['~/data']\nreadable = ['.env']\nvariables = ['DATABASE_URL']"
    );
    rig.write(".cairn/config.toml", format!("[sandbox]\n{settings}"));
    let script = shell(&format!("cat .env; echo $DATABASE_URL; {fetch}; touch ~/data/new; true"));
    let said = || rig.yes().with_variable("DATABASE_URL", "from-the-variable").agent(&script).text;
    let parts = ["from-the-file", "from-the-variable", "served"];
    assert_lacks(&said(), &parts);
    assert!(!rig.home().join("data/new").exists());
    rig.trust().unwrap();
    assert_has(&said(), &parts);
    assert!(rig.home().join("data/new").exists());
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
    let id = rig.approved_agent(&shell(&format!("{git} rebase other")));
    let finishing =
        shell(&format!("echo both > money.py && git add -A && {git} rebase --continue"));
    rig.yes().send(&id, &finishing).completed();
    assert_eq!(
        [rig.git(&["status", "-sb"]), rig.git(&["show", "main:money.py"])],
        ["## main\n", "both\n"]
    );
}

#[test]
fn without_a_sandbox_a_client_gets_a_set_up_run_only_by_a_rule() {
    let rig = Rig::with_config("[sandbox]\nenabled = false\n[worktrees]\nsetup = 'sh setup.sh'");
    rig.write("setup.sh", "touch ~/ran");
    let create = || rig.client("editor").try_run(worktree_op(WorktreeOp::Create));
    create().refused(&["needs a rule"]);
    assert!(!rig.home().join("ran").exists());
    rig.run(AddRule { kind: RuleKind::Command, text: "sh setup.sh".into() });
    assert!(create().is_ok() && rig.home().join("ran").exists());
}
