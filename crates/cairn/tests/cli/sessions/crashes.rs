//! Worktrees and merges that are cut off by a kill of the engine.

use std::fs;

use super::*;

const APART: &str = "---\nsteps: [{ id: a, worktree: true, run: 'for n in $(seq 150); do echo $n > $n.txt; done' }]\n---";

fn merged_files(rig: &Rig) -> usize {
    (1..=150).filter(|it| rig.path(format!("{it}.txt")).exists()).count()
}

#[test]
fn a_kill_while_a_worktree_is_checked_out_ends_git_and_costs_no_file() {
    let rig = Rig::new();
    rig.write(rig.home().join("cairn/workflows/apart.md"), APART);
    rig.write(".gitattributes", "money.py filter=slow\n");
    rig.commit();
    rig.git(&[
        "config",
        "filter.slow.smudge",
        "[ -e ~/pid ] || { echo $$,$PPID > ~/pid; sleep 600; }; cat",
    ]);
    let id = id_of(&rig.ends(0, &["apart", "x", "--detach"]));
    let git = rig.await_pid("pid");
    rig.kill_engine();
    eventually(|| (!rig.is_alive(&git)).then_some(()));
    rig.refuses(1, &["worktrees", "apply", "--yes"], &["was cut off", "cairn worktrees remove"]);
    rig.ends(3, &["sessions", "resume", &id]);
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert!(merged_files(&rig) == 150 && rig.git(&["diff", "--name-only"]).is_empty());
    assert_eq!(rig.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_merge_that_is_cut_off_is_taken_back_and_leaves_nothing_for_git_to_add() {
    let rig = Rig::new();
    rig.write(
        rig.home().join("cairn/workflows/apart.md"),
        APART.replace("done'", "done; echo x > lib/z'"),
    );
    let id = id_of(&rig.ends(3, &["apart", "x"]));
    // A write waits for the lock on its folder.
    let lock = fs::File::open(rig.path("lib")).unwrap();
    lock.lock().unwrap();
    run(&rig, &["sessions", "respond", &id, "yes", "--detach"]);
    eventually(|| (merged_files(&rig) == 150).then_some(()));
    rig.kill_engine();
    drop(lock);
    rig.write("notes.md", "mine\n");
    rig.ends(3, &["sessions", "resume", &id]);
    assert_eq!(rig.git(&["status", "--short", "-uall"]), "?? notes.md\n");
    rig.ends(0, &["sessions", "respond", &id, "yes"]);
    assert!(merged_files(&rig) == 150 && rig.path("lib/z").exists());
}
