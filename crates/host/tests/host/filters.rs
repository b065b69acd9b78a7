//! Git's filters and attributes change nothing that a session, a merge or an undo writes.

use cairn_testkit::add_filters;

use crate::*;

const NOTEBOOK: &str = "cell one\nout: 1\ncell two\nout: 2\ncell three\n";

#[test]
fn a_notebook_keeps_its_outputs_through_an_undo_a_merge_and_a_conflict() {
    let rig = Rig::new();
    add_filters(&rig);
    rig.write("a.nb", NOTEBOOK);
    rig.commit();
    let edit = shell("sed s/one/ONE/ a.nb > b; mv b a.nb");
    rig.run(undo_all(&rig.approved_agent(&edit)));
    assert_eq!(rig.text_of("a.nb"), NOTEBOOK);

    let (_, name, _) = rig.work_apart(&edit);
    rig.write("a.nb", NOTEBOOK.replace("out: 2", "out: 22"));
    let merged = rig.merge().changed;
    assert_eq!(rig.text_of("a.nb"), "cell ONE\nout: 1\ncell two\nout: 22\ncell three\n");
    rig.undo_change(merged.change_id);
    rig.write("a.nb", NOTEBOOK.replace("one", "1"));
    rig.merge_with_conflicts();
    assert_eq!(
        rig.text_of("a.nb"),
        NOTEBOOK.replace(
            "cell one",
            &format!("<<<<<<< here\ncell 1\n=======\ncell ONE\n>>>>>>> {name}")
        )
    );
}

#[test]
fn a_notebook_keeps_its_outputs_when_an_agents_stash_strips_them() {
    let rig = Rig::without_sandbox();
    add_filters(&rig);
    rig.write("a.nb", NOTEBOOK.replace("cell three", "a\nb\ncell three"));
    rig.commit();
    let before = rig.text_of("a.nb");
    let stashing = shell("git -c user.name=a -c user.email=a@b stash -q; git stash pop -q");
    let (_, _, folder) =
        rig.work_apart(&(create("a.nb", &before.replace("three", "3")) + &stashing));
    assert_eq!(rig.read(folder.join("a.nb")), b"cell one\ncell two\na\nb\ncell 3\n");
    rig.merge();
    assert_eq!(rig.text_of("a.nb"), before.replace("three", "3"));
}

#[test]
fn a_worktrees_wider_or_narrower_cone_is_no_work() {
    for (users, agents) in [("init --cone", "disable"), ("disable", "init --cone")] {
        let rig = Rig::without_sandbox();
        rig.git(&[&["sparse-checkout"], &users.split(' ').collect::<Vec<_>>()[..]].concat());
        let (_, _, folder) = rig.work_apart(&shell(&format!("git sparse-checkout {agents}")));
        assert_eq!(folder.join("lib/notes.txt").exists(), agents == "disable");
        assert_eq!(json!(rig.preview().files), json!([]));
    }
}

#[test]
fn an_encrypted_file_is_plain_in_a_worktree_and_nowhere_that_a_push_reaches() {
    let rig = Rig::new();
    add_filters(&rig);
    rig.write("keys.secret", "swordfish\n");
    rig.commit();
    let base = rig.new_worktree(Some("HEAD"));
    assert_eq!(rig.text_of(base.path.join("keys.secret")), "swordfish\n");
    rig.approved_agent(&shell("echo here > here.secret"));
    let (id, name, _) = rig.work_apart(&shell("git status --short; echo hunter >> keys.secret"));
    assert_eq!(rig.results(&id), ["[It succeeded, and printed nothing]\n"]);
    rig.run(named_op(WorktreeOp::Preview, &name));
    assert!(rig.apply(named_op(WorktreeOp::Apply, &name)).conflicts.is_empty());
    assert_eq!(rig.text_of("keys.secret"), "swordfish\nhunter\n");
    rig.remove(&name).unwrap();
    assert_eq!(
        rig.git(&["show", &format!("refs/cairn/removed/{name}:keys.secret")]),
        "fjbeqsvfu\nuhagre\n"
    );
    assert_lacks(&rig.all_that_git_can_push(), &["swordfish", "hunter", "here\n"]);
}

#[test]
fn edits_outside_a_sparse_checkouts_cone_are_merged_and_undone() {
    let rig = Rig::new();
    rig.git(&["sparse-checkout", "init", "--cone"]);
    let script = "mkdir -p lib; echo edited > lib/notes.txt; echo new > lib/new.txt";
    rig.run(undo_all(&rig.approved_agent(&shell(script))));
    assert!(!rig.path("lib").exists());
    rig.work_apart(&shell(script));
    rig.merge();
    assert_eq!([rig.text_of("lib/notes.txt"), rig.text_of("lib/new.txt")], ["edited\n", "new\n"]);
}
