//! Worktrees for a target.

use super::*;

#[test]
fn a_bind_waits_until_idle_a_merge_is_the_users_and_a_release_removes_nothing() {
    let checks = "[checks]\nold = 'test ! -e new.txt'\nnew = 'test -e new.txt'\n";
    let (rig, elsewhere) = (Rig::with_config(&format!("{ASLEEP}\n{checks}")), shop());
    let id = rig.overseer();
    let there = rig.user().in_folder(elsewhere.root());
    let target = there.attend(task(&question())).waiting().session_id;
    let over_target = terms(Coverage::Session(target.clone()), &[Capability::Worktree]);
    rig.grant(&id, Terms { worktrees: Some(1), ..over_target }).unwrap();
    let make = admin("worktree_create", &target, json!({}));
    assert_has(&rig.order(&id, &[make.clone(), make])[1], &["worktrees 1"]);
    let name = worktrees_of(&there).remove(0).name;
    let bind = admin("worktree_bind", &target, json!({ "worktree": name }));
    assert_has(&rig.order(&id, &[bind])[0], &["Once it is"]);
    assert_eq!(rig.report(&target).worktree, None);
    assert_eq!(rig.respond(&target, "Green").completed().worktree, Some(name));
    rig.send(&target, &create("new.txt", "New"));

    let calls = ["merge_preview", "merge_apply", "worktree_release"]
        .map(|op| admin(op, &target, json!({})));
    let asked = rig.yes().send(&id, &calls.concat()).request();
    assert!(matches!(asked, Request::Merge { .. }));
    let outcomes = ["new passed", "old FAILED"];
    assert_has(
        &asked.to_string(),
        if rig.has_full_sandbox() { &outcomes } else { &["were not run"] },
    );
    assert!(!elsewhere.path("new.txt").exists());
    rig.respond(&id, "yes").completed();
    assert!(elsewhere.path("new.txt").exists());
    assert_eq!(rig.report(&target).worktree, None);
    assert_eq!(worktrees_of(&there)[0].released_by, Some(id.into()));
}

#[test]
fn a_lanes_name_stands_for_its_worktree() {
    let rig = Rig::with_config(ASLEEP);
    let id = rig.overseer();
    let terms = terms(Coverage::Tree(id.clone()), &[Capability::Worktree]);
    rig.grant(&id, terms).unwrap();
    let lane = json!({ "op": "create_lane", "name": "Tax", "message": create("tax.py", "x") });
    let preview = admin("merge_preview", "Tax", json!({ "worktree": "Tax" }));
    let results = rig.order(&id, &[call("agent_session_link", lane), wait("Tax"), preview]);
    assert_has(&results[2], &["would change 1 file", "tax.py"]);
}

#[test]
fn among_several_repositories_one_must_be_named() {
    let project = Project::with(&[("api/a.txt", "a\n"), ("web/b.txt", "b\n")]);
    for folder in ["api", "web"] {
        for words in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "First"]] {
            project.git(&[&["-C", folder], words].concat());
        }
    }
    let rig = Rig::around(project, ASLEEP);
    let id = rig.overseer();
    let lane = |repository| {
        link(
            "create_lane",
            "",
            json!({ "name": "a", "repository": repository, "message": call("read_file", json!({ "path": "b.txt" })) }),
        )
    };
    let said = rig.order(&id, &[lane(""), lane("web"), wait("a")]);
    assert_has(&said[0], &["`repository`: api, web"]);
    assert_has(&said[2], &["worktree a-", "b"]);
    assert!(!said[2].contains("Error"));
}
