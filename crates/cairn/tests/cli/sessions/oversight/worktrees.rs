//! Worktrees for a target.

use super::*;

#[test]
fn a_bind_waits_until_idle_a_merge_is_the_users_and_a_release_removes_nothing() {
    let (rig, elsewhere) = (Rig::with_config(ASLEEP), shop());
    let (id, there) = (rig.overseer(), elsewhere.root().to_string_lossy().into_owned());
    let target = id_of(&rig.ends(3, &["-C", &there, "agent", &question()]));
    run(
        &rig,
        &[
            "sessions",
            "grant",
            &id,
            "--session",
            &target,
            "--capabilities",
            "worktree",
            "--max-worktrees",
            "1",
        ],
    );
    let make = admin("worktree_create", &target, json!({}));
    assert_has(&rig.order(&id, &[make.clone(), make])[1], &["worktrees 1"]);
    let listed = || json(&rig, &["-C", &there, "worktrees"])["worktrees"][0].clone();
    let name = listed()["name"].clone();
    assert_has(
        &rig.order(&id, &[admin("worktree_bind", &target, json!({ "worktree": name }))])[0],
        &["Once it is"],
    );
    assert_eq!(rig.show(&target)["worktree"], Value::Null);
    assert_eq!(rig.ends(0, &["sessions", "respond", &target, "Green"])["worktree"], name);
    run(&rig, &["sessions", "send", &target, &create("new.txt", "New")]);

    let calls = [
        admin("merge_preview", &target, json!({})),
        admin("merge_apply", &target, json!({})),
        admin("worktree_release", &target, json!({})),
    ];
    let asked = rig.ends(3, &["sessions", "send", &id, "--yes", &calls.concat()]);
    assert!(asked["interactions"][0]["type"] == "merge" && !elsewhere.path("new.txt").exists());
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert!(elsewhere.path("new.txt").exists());
    assert_eq!(
        (&rig.show(&target)["worktree"], &listed()["released_by"]),
        (&Value::Null, &json!(id))
    );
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
